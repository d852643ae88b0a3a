package accumulate

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// A moment is the count and mean of some values, and the sum of their squared distances from that mean.
type moment struct{ count, mean, squares float64 }

// plus is Chan's formula. It never subtracts large sums, so 1e9+1, 1e9+2 and 1e9+3 have a variance of exactly 1.
func (a moment) plus(b moment) moment {
	if a.count == 0 {
		return b
	} else if b.count == 0 {
		return a
	}
	count, gap := a.count+b.count, b.mean-a.mean
	step := gap * (b.count / count)
	return moment{count, a.mean + step, a.squares + b.squares + gap*step*a.count}
}

// spread is a variance or a standard deviation. It takes values, or a Partial's count, mean and population variance.
type spread struct {
	output
	sample, root bool
	moments      []moment
}

func (s *spread) Add(groups int, ids []int32, args []arrow.Array) error {
	s.moments = recycle.Extend(s.moments, groups)
	last := args[len(args)-1]
	values, nulls := keys.Values[float64](last), keys.ValidityOf(last)
	of := func(i int) moment { return moment{1, values[i], values[i] * 0} } // an infinity has no variance
	if len(args) == 3 {
		counts, means := keys.Values[int64](args[0]), keys.Values[float64](args[1])
		of = func(i int) moment { return moment{float64(counts[i]), means[i], values[i] * float64(counts[i])} }
	}
	for i, id := range ids {
		if !nulls.IsNull(i) {
			s.moments[id] = s.moments[id].plus(of(i))
		}
	}
	return nil
}

func (s *spread) Result(from, to int) (arrow.Array, error) {
	values, present := make([]float64, to-from), make([]bool, to-from)
	for i, m := range s.moments[from:to] {
		if s.sample {
			m.count--
		}
		if values[i], present[i] = math.Abs(m.squares/m.count), m.count > 0; s.root {
			values[i] = math.Sqrt(values[i])
		}
		if math.IsInf(values[i], 0) {
			values[i] = math.NaN() // which of the two an overflow gives would depend on the order of the rows
		}
	}
	return copyOf(s.output, values, present)
}

func (s *spread) Bytes() int64 { return 24 * int64(cap(s.moments)) }

func (s *spread) Release() { release(&s.moments) }

func (s *spread) carry(continues []bool) error {
	for i := range s.moments {
		if continues[i] {
			s.moments[i] = s.moments[i-1].plus(s.moments[i])
		}
	}
	return nil
}

package accumulate

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// A summer is a sum that can also give its average.
type summer interface {
	Accumulator
	// divided returns the sums from the given group on, each divided by its count.
	divided(from int, counts []int64) (arrow.Array, error)
}

type floatSum struct {
	output
	sums    []float64
	present presence
}

func (s *floatSum) Add(groups int, ids []int32, args []arrow.Array) error {
	nulls := keys.ValidityOf(args[0])
	s.sums = recycle.Extend(s.sums, groups)
	s.present.add(groups, ids, nulls)
	if args[0].DataType().ID() == arrow.FLOAT32 {
		addNumbers(s.sums, ids, keys.Values[float32](args[0]), nulls)
	} else {
		addNumbers(s.sums, ids, keys.Values[float64](args[0]), nulls)
	}
	return nil
}

func (s *floatSum) Result(from, to int) (arrow.Array, error) {
	return copyOf(s.output, s.sums[from:to], s.present.slice(from, to))
}

func (s *floatSum) divided(from int, counts []int64) (arrow.Array, error) {
	return build(s.output, len(counts), s.present.slice(from, from+len(counts)), func(means []float64) error {
		for i, n := range counts {
			means[i] = s.sums[from+i] / float64(max(n, 1))
		}
		return nil
	})
}

func (s *floatSum) Bytes() int64 { return int64(8*cap(s.sums) + cap(s.present.seen)) }

func (s *floatSum) Release() {
	release(&s.sums)
	s.present.release()
}

func (s *floatSum) carry(continues []bool) error {
	carrySums(s.sums, continues)
	s.present.carry(continues)
	return nil
}

// average takes one argument, or a Partial's sum and count.
type average struct {
	total summer
	count count
}

func (a *average) Add(groups int, ids []int32, args []arrow.Array) error {
	if err := a.total.Add(groups, ids, args[:1]); err != nil {
		return err
	}
	return a.count.Add(groups, ids, args[len(args)-1:])
}

func (a *average) Result(from, to int) (arrow.Array, error) {
	return a.total.divided(from, a.count.counts[from:to])
}

func (a *average) Bytes() int64 { return a.total.Bytes() + a.count.Bytes() }

func (a *average) Release() {
	a.total.Release()
	a.count.Release()
}

func (a *average) carry(continues []bool) error {
	carrySums(a.count.counts, continues)
	return a.total.carry(continues)
}

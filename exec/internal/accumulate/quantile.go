package accumulate

import (
	"errors"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// quantile is quantile_cont or quantile_disc. A negative fraction counts from the top.
type quantile struct {
	collected
	sorted []int32
	frames *rankSet // nil unless groups overlap
}

func newQuantile(out output) *quantile {
	return &quantile{collected: collected{output: out, keep: []int{0}}}
}

func (q *quantile) fraction() float64 { return q.measure.Args[1].(*plan.Literal).Value().Float() }

func (q *quantile) ready() (err error) {
	if q.starts == nil {
		q.sorted, err = q.finish([]keys.Order{{Descending: q.fraction() < 0}})
	}
	return err
}

func (q *quantile) carry(continues []bool) error {
	err := q.ready()
	if q.widen(continues); q.running {
		q.frames = newRankSet(q.rows, q.sorted)
	}
	return err
}

// slidingQuantile takes O(n log n) however wide the frames are.
func slidingQuantile(out output, args []arrow.Array, starts, ends []int32) (arrow.Array, error) {
	q, rows := newQuantile(out), args[0].Len()
	defer q.Release()
	// With a group for each row, the groups' bounds say where each row lies once the nulls are gone.
	if err := errors.Join(q.Add(rows+1, upTo(rows), args), q.ready()); err != nil {
		return nil, err
	}
	place := q.starts
	q.frames, q.starts, q.ends = newRankSet(q.rows, q.sorted), make([]int32, len(starts)), make([]int32, len(starts))
	for i := range starts {
		q.starts[i], q.ends[i] = place[starts[i]], place[ends[i]]
	}
	return q.Result(0, len(starts))
}

// nth returns the row of group g that has n others before it in order.
func (q *quantile) nth(g int, n int32) int32 {
	if q.frames == nil {
		return q.rows[q.starts[g]+n]
	}
	q.frames.cover(q.starts[g], q.ends[g])
	return q.sorted[q.frames.nth(n)]
}

func (q *quantile) Result(from, to int) (arrow.Array, error) {
	if err := q.ready(); err != nil {
		return nil, err
	}
	values, fraction := q.chunks[0][0], math.Abs(q.fraction())
	lows, highs, weights, present := make([]int32, to-from), make([]int32, to-from), make([]float64, to-from), make([]bool, to-from)
	discrete := q.measure.Func == "quantile_disc"
	for i := range lows {
		count := q.ends[from+i] - q.starts[from+i]
		if present[i] = count > 0; !present[i] {
			lows[i] = -1
		} else if discrete {
			lows[i] = q.nth(from+i, max(shareOf(count, fraction), 1)-1)
		} else {
			below, weight := math.Modf(fraction * float64(count-1))
			lows[i], highs[i], weights[i] = q.nth(from+i, int32(below)), q.nth(from+i, int32(math.Ceil(below+weight))), weight
		}
	}
	switch {
	case discrete:
		return column.TryTake(q.mem, values, lows)
	case values.DataType().ID() == arrow.TIMESTAMP:
		return interpolated(q.output, keys.Values[int64](values), lows, highs, present, func(i int, low, high int64) int64 {
			if low > high {
				return low - int64(uint64(math.Round(float64(uint64(low-high))*weights[i])))
			}
			return low + int64(uint64(math.Round(float64(uint64(high-low))*weights[i])))
		})
	}
	return interpolated(q.output, keys.Values[float64](values), lows, highs, present, func(i int, low, high float64) float64 {
		return float64((1-weights[i])*low) + float64(weights[i]*high)
	})
}

func interpolated[T int64 | float64](out output, values []T, lows, highs []int32, present []bool, between func(i int, low, high T) T) (arrow.Array, error) {
	results := make([]T, len(lows))
	for i := range results {
		if !present[i] {
			continue
		}
		if results[i] = values[lows[i]]; results[i] != values[highs[i]] {
			results[i] = between(i, results[i], values[highs[i]])
		}
	}
	return copyOf(out, results, present)
}

// shareOf rounds count × fraction up, with the fraction as it was written: in floats 100 × 0.07 is above 7.
func shareOf(count int32, fraction float64) int32 {
	const unit = 1e15
	high, low := bits.Mul64(uint64(count), uint64(math.Round(fraction*unit)))
	share, rest := bits.Div64(high, low, unit)
	return int32(share + min(rest, 1))
}

// A rankSet holds the ranks of a span of rows in a Fenwick tree, which finds the nth of them in O(log n).
type rankSet struct {
	ranks    []int32 // of each row that the span may cover
	tree     []int32
	from, to int32
}

func newRankSet(rows, sorted []int32) *rankSet {
	s, ranks := &rankSet{ranks: make([]int32, len(rows)), tree: make([]int32, len(rows)+1)}, ranksOf(sorted)
	for i, row := range rows {
		s.ranks[i] = ranks[row]
	}
	return s
}

func (s *rankSet) change(at, by int32) {
	for i := int(s.ranks[at]) + 1; i < len(s.tree); i += i & -i {
		s.tree[i] += by
	}
}

// cover moves the span, in time proportional to how far its ends go.
func (s *rankSet) cover(from, to int32) {
	for ; s.to < to; s.to++ {
		s.change(s.to, 1)
	}
	for ; s.from > from; s.from-- {
		s.change(s.from-1, 1)
	}
	for ; s.to > to; s.to-- {
		s.change(s.to-1, -1)
	}
	for ; s.from < from; s.from++ {
		s.change(s.from, -1)
	}
}

func (s *rankSet) nth(n int32) int {
	at := 0
	for step := 1 << bits.Len(uint(len(s.ranks))); step > 0; step >>= 1 {
		if at+step < len(s.tree) && s.tree[at+step] <= n {
			at += step
			n -= s.tree[at]
		}
	}
	return at
}

package estimate

import (
	"bytes"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/layout"
)

// dependence says how many times more pairs of rows agree on several keys than would if the keys were independent.
// An order's line names a part and one of its four suppliers, and not any part and any supplier.
func dependence(left, right []*Column) float64 {
	factor := 1.0
	for len(left) > 1 {
		a, b, covered := commonSources(left, right)
		if len(covered) < 2 {
			break
		}
		var keys [2][]*Column
		var rest [2][]*Column
		for i := range left {
			into := &rest
			if slices.Contains(covered, i) {
				into = &keys
			}
			into[0], into[1] = append(into[0], left[i]), append(into[1], right[i])
		}
		factor, left, right = factor*compoundFactor(a, b, keys[0], keys[1]), rest[0], rest[1]
	}
	return factor
}

// commonSources finds the two tables, or the one grouping, that supply the most keys to both sides.
func commonSources(left, right []*Column) (a, b *source, covered []int) {
	for i := range len(left) - 1 {
		for _, x := range left[i].origins {
			for _, y := range right[i].origins {
				if (x.source.table == nil || y.source.table == nil) && x.source.id != y.source.id {
					continue
				}
				both := make([]int, 0, 8)
				for k := i; k < len(left); k++ {
					_, inLeft := left[k].originIn(x.source)
					if _, inRight := right[k].originIn(y.source); inLeft && inRight {
						both = append(both, k)
					}
				}
				if len(both) > len(covered) || len(both) == len(covered) && x.source.rows+y.source.rows < a.rows+b.rows {
					a, b, covered = x.source, y.source, append(covered[:0], both...)
				}
			}
		}
	}
	return a, b, covered
}

// compoundFactor takes the keys to be a foreign key into the smaller source, unless samples show otherwise.
func compoundFactor(a, b *source, left, right []*Column) float64 {
	independent := 1.0
	var positions [2][]int
	for i := range left {
		x, _ := left[i].originIn(a)
		y, _ := right[i].originIn(b)
		positions[0], positions[1] = append(positions[0], x.position), append(positions[1], y.position)
		if a.table == nil {
			independent /= min(left[i].Distinct, right[i].Distinct)
		} else {
			independent *= a.table.equated.of(a.table.column(x.position), b.table.column(y.position), false).selectivity
		}
	}
	together := 1 / max(min(a.rows, b.rows), 1)
	if a.table != nil && a.table.Statistics().Sample != nil && b.table.Statistics().Sample != nil {
		together = sampledSelectivity(a.table, b.table, positions, together)
	}
	return min(max(together/independent, 1), mostRows)
}

// A tally compares the rows of two samples, or of one with itself, by some columns. It leaves out rows with a null there.
type tally struct {
	rows, values float64 // of the first sample
	matches      float64 // pairs of equal rows
}

func tallyOf(a, b *table, positions [2][]int) tally {
	key := b.id
	for _, side := range positions {
		for _, position := range side {
			key = key.with(fingerprint(position))
		}
	}
	return a.memo.tallies.get(key, mostSummaries, func() tally { return compareSamples(a, b, positions) })
}

// tally compares the sample with itself, for which the order of the columns does not matter.
func (t *table) tally(positions []int) tally {
	positions = slices.Clone(positions)
	slices.Sort(positions)
	return tallyOf(t, t, [2][]int{positions, positions})
}

func compareSamples(a, b *table, positions [2][]int) tally {
	found, out := countsOf(a.hashed(positions[0]))
	if a != b || !slices.Equal(positions[0], positions[1]) {
		out.matches = 0
		for _, h := range b.hashed(positions[1]) {
			out.matches += float64(found.slot(h).rows)
		}
	}
	return out
}

// counts is an open-addressed table of hashes. It is never full, and its length is a power of two.
type counts []count

// A count has the half of a hash that does not choose its slot.
type count struct{ tag, rows uint32 }

// countsOf also compares the hashes with themselves.
func countsOf(hashes []uint64) (counts, tally) {
	found, values, others := make(counts, 2<<bits.Len(uint(len(hashes)))), 0, 0
	for _, h := range hashes {
		slot := found.slot(h)
		values, others = values+1-min(int(slot.rows), 1), others+int(slot.rows)
		slot.tag, slot.rows = uint32(h>>32), slot.rows+1
	}
	return found, tally{rows: float64(len(hashes)), values: float64(values), matches: float64(len(hashes) + 2*others)}
}

func (c counts) slot(hash uint64) *count {
	for i := hash; ; i++ {
		if slot := &c[i&uint64(len(c)-1)]; slot.rows == 0 || slot.tag == uint32(hash>>32) {
			return slot
		}
	}
}

// mostHashed bounds the rows of a sample that are compared. A sample is in random order, so its first rows are one too.
const mostHashed = 20_000

func (t *table) hashedRows() float64 {
	if batch := t.Statistics().Sample; batch != nil {
		return float64(min(batch.NumRows(), mostHashed))
	}
	return 0
}

// hashed returns a hash for each row of the sample that has no null in some columns.
func (t *table) hashed(positions []int) []uint64 {
	sample := t.Statistics().Sample
	hashes := make([]uint64, int(t.hashedRows()))
	valid := bytes.Repeat([]byte{0xff}, len(hashes)/8+1)
	for _, position := range positions {
		values := array.NewSlice(sample.Column(position), 0, int64(len(hashes)))
		defer values.Release()
		if hash.XXH64(hashes, values) != nil || values.NullN() == len(hashes) {
			return nil
		}
		if values.NullN() > 0 {
			bitutil.BitmapAnd(valid, values.NullBitmapBytes(), 0, int64(values.Data().Offset()), valid, 0, int64(len(hashes)))
		}
	}
	kept := 0
	for row, h := range hashes {
		hashes[kept] = h
		kept += int(valid[row/8] >> (row % 8) & 1)
	}
	return hashes[:kept]
}

// repetition returns how many rows of the table agree with a typical row in some columns, that row included.
func (t *table) repetition(positions []int) float64 {
	const enoughPairs = 8
	n := t.hashedRows()
	if n < 2 {
		return 1
	}
	own := t.tally(positions)
	if own.matches-own.rows < enoughPairs {
		return 1
	}
	return 1 + (own.matches-own.rows)/own.rows*max(t.rows-1, 0)/(n-1)
}

// combinations counts the distinct values that some columns have together.
func (t *table) combinations(positions []int) float64 {
	n := t.hashedRows()
	if n < 2 {
		return t.rows
	}
	own := t.tally(positions)
	if n >= t.rows {
		return own.values + min(n-own.rows, own.values) // rows with nulls are few, or few kinds
	}
	return max(t.rows/t.repetition(positions), own.values)
}

// sampledSelectivity joins two samples. Where no rows match, it gives what was expected if that was next to none anyway, and else 0.
func sampledSelectivity(a, b *table, positions [2][]int, expected float64) float64 {
	n, m := a.hashedRows(), b.hashedRows()
	alike := func(i, j int) bool { return layout.HashAlike(a.Columns()[i].Type(), b.Columns()[j].Type()) }
	if n < 2 || m < 2 || !slices.EqualFunc(positions[0], positions[1], alike) {
		return expected
	}
	switch both := tallyOf(a, b, positions); {
	case a == b && slices.Equal(positions[0], positions[1]): // a row matches itself in the sample as in the table
		return (both.matches-both.rows)/(n*(n-1)) + both.rows/n/max(a.rows, 1)
	case both.matches >= 3:
		return both.matches / (n * m)
	case n*m/max(a.rows, b.rows, 1) < 8:
		return min(expected, 3/(n*m))
	}
	return 0
}

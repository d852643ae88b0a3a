package keyset

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// mostRanges bounds what a scan is asked to compare each block's statistics with.
const mostRanges = 32

// A Range is the values from Low to High, both included.
type Range struct{ Low, High layout.Value }

// An extent encloses the values of one column of a hashed key, of which the hashes tell nothing.
// Only integers and strings have one.
type extent struct {
	integers []int64  // the least and the greatest
	texts    []string // ascending: all of them, or if wide only the least and the greatest
	wide     bool
}

func (e *extent) add(s *Scratch, col arrow.Array, rows []int32) {
	if rows = withoutNulls(&s.places, rows, col); len(rows) == 0 {
		return
	}
	if IsInteger(col.DataType()) {
		words := s.integers(col, rows)
		e.merge(extent{integers: []int64{slices.Min(words), slices.Max(words)}})
	} else if col.DataType().ID() == arrow.STRING {
		values := keys.StringsOf(col)
		for _, row := range rows {
			if text := values.At(int(row)); !e.wide || string(text) < e.texts[0] || string(text) > e.texts[1] {
				e.addText(string(text))
			}
		}
	}
}

func (e *extent) addText(text string) {
	if at, found := slices.BinarySearch(e.texts, text); !found {
		e.texts = slices.Insert(e.texts, at, text)
	}
	if e.wide = e.wide || len(e.texts) > mostRanges; e.wide {
		e.texts = []string{e.texts[0], e.texts[len(e.texts)-1]}
	}
}

func (e *extent) merge(other extent) {
	if both := slices.Concat(e.integers, other.integers); len(both) > 0 {
		e.integers = []int64{slices.Min(both), slices.Max(both)}
	}
	e.wide = e.wide || other.wide
	for _, text := range other.texts {
		e.addText(text)
	}
}

func (e extent) bytes() int64 {
	n := 8 * len(e.integers)
	for _, text := range e.texts {
		n += 1 + len(text)
	}
	return int64(n)
}

func (e extent) ranges(t arrow.DataType) (ranges []Range) {
	switch {
	case len(e.integers) > 0:
		return []Range{{valueOf(e.integers[0], t), valueOf(e.integers[1], t)}}
	case e.wide:
		return []Range{{layout.String(e.texts[0]), layout.String(e.texts[1])}}
	}
	for _, text := range e.texts {
		ranges = append(ranges, Range{layout.String(text), layout.String(text)})
	}
	return ranges
}

// rangesOf encloses ascending words in at most so many ranges, which leave out the widest gaps.
func rangesOf(words []int64, most int, t arrow.DataType) (ranges []Range) {
	gap := func(i int) uint64 { return uint64(words[i] - words[i-1]) }
	var starts []int // of the ranges after the first, by descending gap
	least := uint64(1)
	if len(words) > most {
		// Among many keys, a gap that is a small part of their span is unlikely to hold a whole block.
		least = max(uint64(words[len(words)-1]-words[0])/uint64(2*most), 1)
	}
	for i := 1; i < len(words) && most > 1; i++ {
		if gap(i) <= least {
			continue
		}
		at, _ := slices.BinarySearchFunc(starts, i, func(a, b int) int { return cmp.Compare(gap(b), gap(a)) })
		if starts = slices.Insert(starts, at, i); len(starts) >= most {
			starts = starts[:most-1]
			least = gap(starts[most-2])
		}
	}
	slices.Sort(starts)
	from := 0
	for _, to := range append(starts, len(words)) {
		ranges, from = append(ranges, Range{valueOf(words[from], t), valueOf(words[to-1], t)}), to
	}
	return ranges
}

func valueOf(word int64, t arrow.DataType) layout.Value {
	switch t := t.(type) {
	case *arrow.Date32Type:
		return layout.Date(int32(word))
	case *arrow.Decimal128Type:
		return layout.Decimal(decimal128.FromI64(word), t.Scale)
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return layout.Instant(word)
		}
		return layout.Timestamp(word)
	}
	return layout.Int(word)
}

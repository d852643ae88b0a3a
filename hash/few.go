package hash

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

const (
	// fewLists is the most rows that are hashed without a walk, where no pass would repay it.
	fewLists = 7
	// fewFields is the most fields of their elements.
	fewFields = 4
)

// foldFewLists takes lists of a plain field, or of a struct of them. It gives up on others, and on
// bad offsets, for the walk to report.
func foldFewLists[H state](h []H, lists *array.List) bool {
	offsets, first := lists.Offsets(), lists.Offset()
	if lists.Len() != len(h) || first < 0 || first >= len(offsets)-len(h) {
		return false
	}
	offsets = offsets[first:][:len(h)+1]
	if ints, ok := lists.ListValues().(*array.Int32); ok && lists.Data().NullN() == 0 && ints.Data().NullN() == 0 {
		values := as[uint32](arrow.GetBytes(ints.Int32Values()))
		if !ascend(offsets, len(values)) {
			return false
		}
		foldIntLists(h, offsets, values)
		return true
	}
	return foldFieldLists(h, offsets, lists)
}

// ascend reports whether offsets never fall, from 0 or more to at most limit.
func ascend(offsets []int32, limit int) bool {
	last := int32(0)
	for _, offset := range offsets {
		if offset < last {
			return false
		}
		last = offset
	}
	return int(last) <= limit
}

// foldIntLists takes rows in pairs, so that one's multiplications fill the waits of the other's.
func foldIntLists[H state](h []H, offsets []int32, values []uint32) {
	row := 0
	for ; row+1 < len(h) && isMurmur3(h[row]); row += 2 {
		a, b := values[offsets[row]:offsets[row+1]], values[offsets[row+1]:offsets[row+2]]
		ha, hb, both := uint32(h[row]), uint32(h[row+1]), min(len(a), len(b))
		for i := range both {
			ha, hb = murmurFinish(murmurMix(ha, a[i]), 4), murmurFinish(murmurMix(hb, b[i]), 4)
		}
		h[row], h[row+1] = H(murmurRowInts(ha, a[both:])), H(murmurRowInts(hb, b[both:]))
	}
	for ; row < len(h); row++ {
		h[row] = rowInts(h[row], values[offsets[row]:offsets[row+1]])
	}
}

func foldFieldLists[H state](h []H, offsets []int32, lists *array.List) bool {
	var room [fewFields]plainField
	var rowValid, elementValid bitmap
	fields, elements := room[:1], lists.ListValues()
	if !rowValid.load(lists.Data().(*array.Data), lists.NullBitmapBytes()) || !ascend(offsets, elements.Len()) {
		return false
	}
	if s, ok := elements.(*array.Struct); !ok {
		if !fields[0].load(elements, elements.Len()) {
			return false
		}
	} else {
		if s.NumField() == 0 || s.NumField() > fewFields || !elementValid.load(s.Data().(*array.Data), s.NullBitmapBytes()) {
			return false
		}
		fields = room[:s.NumField()]
		for i := range fields {
			if !fields[i].load(s.Field(i), s.Len()) {
				return false
			}
		}
	}
	for row := range h {
		if rowValid.bytes != nil && rowValid.bit(row) == 0 {
			continue
		}
		var ok bool
		if h[row], ok = foldPlainFields(h[row], elementValid, fields, int(offsets[row]), int(offsets[row+1])); !ok {
			return false
		}
	}
	return true
}

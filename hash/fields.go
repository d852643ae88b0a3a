package hash

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// A plainField is an int32, int64 or string column, in the form that is quickest to set up and to read.
type plainField struct {
	kind         kind
	valid        bitmap
	values, data []byte
}

// load sets b to the validity of d, and reports whether it covers d.
func (b *bitmap) load(d *array.Data, validity []byte) bool {
	if d.NullN() == 0 || len(validity) == 0 {
		return true
	}
	*b = bitmap{validity, d.Offset()}
	return d.Offset() >= 0 && d.Offset()+d.Len() <= 8*len(validity)
}

// load sets f to col, and reports whether col is plain and has length elements.
func (f *plainField) load(col arrow.Array, length int) bool {
	switch a := col.(type) {
	case *array.Int32:
		f.kind, f.values = kindInt, arrow.GetBytes(a.Int32Values())
		return len(f.values) >= 4*length && f.valid.load(a.Data().(*array.Data), a.NullBitmapBytes())
	case *array.Int64:
		f.kind, f.values = kindLong, arrow.GetBytes(a.Int64Values())
		return len(f.values) >= 8*length && f.valid.load(a.Data().(*array.Data), a.NullBitmapBytes())
	case *array.String:
		if a.Len() == 0 { // it may have no offsets at all
			return false
		}
		d := a.Data().(*array.Data)
		f.kind, f.values, f.data = kindString, arrow.GetBytes(a.ValueOffsets()), window{d, 0}.buffer(2)
		return len(f.values) > 4*length && f.valid.load(d, a.NullBitmapBytes())
	}
	return false
}

// foldPlainFields hashes the valid structs from start up to end into one row. It gives up on bad
// offsets. The fields must reach to end: reads are unchecked and in line, to keep up with a loop written for one type.
func foldPlainFields[H state](h H, valid bitmap, fields []plainField, start, end int) (_ H, ok bool) {
	for p := start; p < end; p++ {
		if valid.bytes != nil && valid.bit(p) == 0 {
			continue
		}
		for i := range fields {
			f := &fields[i]
			if f.valid.bytes != nil && f.valid.bit(p) == 0 {
				continue
			}
			values := textAt(f.values, 0)
			switch f.kind {
			case kindInt:
				if v := values.word(4 * p); isMurmur3(h) {
					h = H(murmurFinish(murmurMix(uint32(h), v), 4))
				} else {
					h = H(xxFinish(xxMix4(uint64(h)+(prime5+4), v)))
				}
			case kindLong:
				if v := values.long(8 * p); isMurmur3(h) {
					h = H(murmurFinish(murmurMix(murmurMix(uint32(h), uint32(v)), uint32(v>>32)), 8))
				} else {
					h = H(xxFinish(xxMix8(uint64(h)+(prime5+8), v)))
				}
			default:
				from, to := int(int32(values.word(4*p))), int(int32(values.word(4*p+4)))
				if uint(to) > uint(len(f.data)) || uint(from) > uint(to) {
					return h, false
				}
				if !isMurmur3(h) {
					h = H(xxBytes(uint64(h), f.data[from:to]))
					continue
				}
				m, t, n, i := uint32(h), textAt(f.data, uint32(from)), to-from, 0
				for ; i < n&^3; i += 4 {
					m = murmurMix(m, t.word(i))
				}
				for ; i < n; i++ {
					m = murmurMix(m, uint32(int8(t.byte(i))))
				}
				h = H(murmurFinish(m, uint32(n)))
			}
		}
	}
	return h, true
}

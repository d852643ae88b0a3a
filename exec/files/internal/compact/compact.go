// Package compact reads Thrift's compact protocol from memory, without allocating.
//
// It is for what Parquet repeats for every column chunk and every page. The library's decoder takes ten times
// as long over those, which is most of the time that declaring a table takes.
package compact

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed reports bytes that end early, or that hold another type than was asked for.
var ErrMalformed = errors.New("malformed Thrift")

// The types of values, as the protocol numbers them. A field's type holds its value if that is a boolean.
const (
	kindStop = iota
	kindTrue
	kindFalse
	kindByte
	kindI16
	kindI32
	kindI64
	kindDouble
	kindBinary
	kindList
	kindSet
	kindMap
	kindStruct
	kindUUID
)

// maxDepth bounds the nesting of what is skipped. Parquet's own is under ten.
const maxDepth = 64

// A Field is a member of a struct, or an element of a list, whose value comes next. The zero Field starts a struct.
type Field struct {
	ID   int16
	kind uint8
}

// A Reader stops at its first error: it then gives zeros and no more fields, and Err reports it.
type Reader struct {
	data   []byte
	at     int
	failed bool
}

// NewReader reads data from an offset.
func NewReader(data []byte, offset int) Reader { return Reader{data: data, at: offset} }

// Offset is that of the next byte.
func (r *Reader) Offset() int { return r.at }

// Err returns [ErrMalformed] or nil.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

func (r *Reader) fail() { r.failed, r.at = true, len(r.data) }

func (r *Reader) byte() byte {
	if r.at >= len(r.data) {
		r.fail()
		return 0
	}
	r.at++
	return r.data[r.at-1]
}

func (r *Reader) unsigned() uint64 {
	v, n := binary.Uvarint(r.data[r.at:])
	if r.at += n; n <= 0 {
		r.fail()
	}
	return v
}

func (r *Reader) signed() int64 {
	v := r.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}

// count returns a length, if so many bytes are left. Nothing takes less than a byte.
func (r *Reader) count(n uint64) int {
	if n > uint64(len(r.data)-r.at) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *Reader) take(length uint64) []byte {
	n := r.count(length)
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

func (r *Reader) expect(ok bool) bool {
	if !ok {
		r.fail()
	}
	return ok
}

// Next moves f to the next field of its struct, and reports whether there is one. The caller reads or skips its value.
func (r *Reader) Next(f *Field) bool {
	head := r.byte()
	if f.kind = head & 15; f.kind == kindStop {
		return false
	}
	if head>>4 == 0 {
		f.ID = int16(r.signed())
	} else {
		f.ID += int16(head >> 4)
	}
	return !r.failed
}

// Int reads an integer of any width.
func (r *Reader) Int(f Field) int64 {
	r.expect(f.kind >= kindI16 && f.kind <= kindI64)
	return r.signed()
}

// Int32 is Int for a value that must fit.
func (r *Reader) Int32(f Field) int32 {
	v := r.Int(f)
	r.expect(v == int64(int32(v)))
	return int32(v)
}

// Bool reads a boolean member of a struct.
func (r *Reader) Bool(f Field) bool {
	return r.expect(f.kind == kindTrue || f.kind == kindFalse) && f.kind == kindTrue
}

// Bytes returns a string, as a part of the data.
func (r *Reader) Bytes(f Field) []byte {
	r.expect(f.kind == kindBinary)
	return r.take(r.unsigned())
}

// List returns the length of a list, and what to read each element as.
func (r *Reader) List(f Field) (n int, element Field) {
	r.expect(f.kind == kindList || f.kind == kindSet)
	head := r.byte()
	length := uint64(head >> 4)
	if length == 15 {
		length = r.unsigned()
	}
	return r.count(length), Field{kind: head & 15}
}

// Struct returns the Field with which to start on the members of f.
func (r *Reader) Struct(f Field) Field {
	r.expect(f.kind == kindStruct)
	return Field{}
}

// IsStruct reports whether f is a struct. Some writers gave numbers that the format has since taken to fields of their own.
func (f Field) IsStruct() bool { return f.kind == kindStruct }

// Skip passes over the value of a member.
func (r *Reader) Skip(f Field) { r.skip(f, maxDepth) }

func (r *Reader) skip(f Field, depth int) {
	r.expect(depth > 0)
	switch f.kind {
	case kindTrue, kindFalse:
	case kindByte:
		r.byte()
	case kindI16, kindI32, kindI64:
		r.unsigned()
	case kindDouble:
		r.take(8)
	case kindUUID:
		r.take(16)
	case kindBinary:
		r.take(r.unsigned())
	case kindList, kindSet:
		n, element := r.List(f)
		r.skipElements(n, depth-1, element.kind)
	case kindMap:
		if n := r.count(r.unsigned()); n > 0 {
			kinds := r.byte()
			r.skipElements(n, depth-1, kinds>>4, kinds&15)
		}
	case kindStruct:
		for member := (Field{}); r.Next(&member); {
			r.skip(member, depth-1)
		}
	default:
		r.fail()
	}
}

func (r *Reader) skipElements(n, depth int, kinds ...uint8) {
	for ; n > 0 && !r.failed; n-- {
		for _, kind := range kinds {
			if kind == kindTrue || kind == kindFalse {
				kind = kindByte // outside a struct a boolean has a byte of its own
			}
			r.skip(Field{kind: kind}, depth)
		}
	}
}

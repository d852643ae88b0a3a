// Package keys defines when two rows of Arrow columns are the same key, and which comes first.
//
// Joins, groups, sorts, exchanges and comparisons must agree on this, or a row is lost between them:
//
//   - -0.0 equals 0.0; NaN equals NaN and is above every other number.
//   - Strings and binaries order by bytes; intervals by months, then days, then nanoseconds.
//   - Lists and structs compare element by element, and a list comes before any that extends it.
//     A null element equals a null element and comes before any other.
//   - A map compares as the list of its entries, sorted by key.
//   - A null key equals a null key. Its place is set by [Order], whatever the direction.
//
// Comparison and encoding take the types that plans hold; [Locate] and [SortMaps] take any.
package keys

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/unshuffle-go/unshuffle/layout"
)

// Order is the direction of one key and the place of its nulls.
type Order = layout.Order

// elementOrder is the order inside a nested value.
var elementOrder = Order{NullsFirst: true}

// orderAt lets callers that only test equality pass no orders.
func orderAt(orders []Order, i int) Order {
	if orders == nil {
		return elementOrder
	}
	return orders[i]
}

// Validity tells which rows of an array are null. Unlike Array.IsNull it is right for the null type,
// needs no dynamic call, and writes nothing to an array that goroutines share.
type Validity struct {
	bits    []byte
	offset  int
	allNull bool
}

// ValidityOf returns the validity of arr, which must outlive it.
func ValidityOf(arr arrow.Array) Validity {
	data := arr.Data()
	if data.DataType().ID() == arrow.NULL {
		return Validity{allNull: true}
	}
	if data.NullN() == 0 || len(arr.NullBitmapBytes()) == 0 {
		return Validity{}
	}
	bits := arr.NullBitmapBytes()
	if data.NullN() < 0 && bitutil.CountSetBits(bits, data.Offset(), data.Len()) == data.Len() {
		return Validity{}
	}
	return Validity{bits: bits, offset: data.Offset()}
}

// HasNulls reports whether any row may be null.
func (v Validity) HasNulls() bool { return v.bits != nil || v.allNull }

// IsNull reports whether row i is null.
func (v Validity) IsNull(i int) bool {
	if v.bits == nil {
		return v.allNull
	}
	at := uint(v.offset + i)
	return v.bits[at>>3]&(1<<(at&7)) == 0
}

// Fill sets the entries of dst whose rows are null. It takes time by the nulls, and not by the rows.
func Fill[T any](dst []T, nulls Validity, value T) {
	done := 0
	if nulls.bits != nil {
		const step = 56 // the bits that one load gives at any offset
		for at := nulls.offset; done+step <= len(dst) && at/8+8 <= len(nulls.bits); done, at = done+step, at+step {
			for word := ^binary.LittleEndian.Uint64(nulls.bits[at/8:]) >> (at % 8) & (1<<step - 1); word != 0; word &= word - 1 {
				dst[done+bits.TrailingZeros64(word)] = value
			}
		}
	}
	for ; done < len(dst) && nulls.HasNulls(); done++ {
		if nulls.IsNull(done) {
			dst[done] = value
		}
	}
}

// Values returns the rows of a fixed-width array as T, which must have the width of its type.
func Values[T arrow.FixedWidthType](arr arrow.Array) []T {
	if arr.Len() == 0 {
		return nil
	}
	return arrow.GetValues[T](arr.Data(), 1)
}

// Strings reads a string or binary array without copying.
type Strings struct {
	Offsets []int32 // one more than the rows, and absolute in Data
	Data    []byte
}

// StringsOf returns the rows of a string or binary array.
func StringsOf(arr arrow.Array) Strings {
	if arr.Len() == 0 {
		return Strings{}
	}
	s := Strings{Offsets: offsetsOf(arr)}
	if data := arr.Data().Buffers()[2]; data != nil {
		s.Data = data.Bytes()
	}
	return s
}

// At returns row i.
func (s Strings) At(i int) []byte { return s.Data[s.Offsets[i]:s.Offsets[i+1]] }

func offsetsOf(arr arrow.Array) []int32 {
	if arr.Len() == 0 {
		return nil
	}
	return arrow.GetOffsets[int32](arr.Data(), 1)
}

const signBit = 1 << 63

// FloatWord maps a float to an integer that orders and equals as the float does as a key.
func FloatWord(f float64) uint64 {
	switch {
	case f != f:
		return math.MaxUint64
	case f == 0:
		return signBit
	}
	bits := math.Float64bits(f)
	return bits ^ (uint64(int64(bits)>>63) | signBit)
}

func unsupported(t arrow.DataType) error {
	return fmt.Errorf("values of type %v cannot be compared", t)
}

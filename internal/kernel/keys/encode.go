package keys

import (
	"encoding/binary"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// An Encoder appends the encoding of row i of its columns to dst. Under bytes.Compare, the encodings of
// any two rows of the same types and orders compare as the rows do, so equal keys have equal bytes.
// No encoding is a prefix of another. An Encoder is valid while its columns are.
type Encoder func(dst []byte, i int) []byte

// NewEncoder encodes rows of cols. With nil orders every key is ascending with nulls first.
func NewEncoder(cols []arrow.Array, orders []Order) (Encoder, error) {
	columns := make([]Encoder, len(cols))
	for k, col := range cols {
		var err error
		if columns[k], err = encodeColumn(col, orderAt(orders, k)); err != nil {
			return nil, err
		}
	}
	if len(columns) == 1 {
		return columns[0], nil
	}
	return func(dst []byte, i int) []byte {
		for _, column := range columns {
			dst = column(dst, i)
		}
		return dst
	}, nil
}

// Rows holds the encodings of a batch's rows. The zero value is ready, and Encode reuses its memory.
type Rows struct {
	data    []byte
	offsets []int
}

// Encode replaces the contents with the n rows of cols, as [NewEncoder] encodes them.
func (r *Rows) Encode(n int, cols []arrow.Array, orders []Order) error {
	encode, err := NewEncoder(cols, orders)
	if err != nil {
		return err
	}
	r.data, r.offsets = r.data[:0], append(r.offsets[:0], 0)
	for i := range n {
		r.data = encode(r.data, i)
		r.offsets = append(r.offsets, len(r.data))
	}
	return nil
}

// Row returns the encoding of row i, valid until the next Encode.
func (r *Rows) Row(i int) []byte { return r.data[r.offsets[i]:r.offsets[i+1]] }

// The first byte of a value places nulls. In a sequence endMark takes that byte's place, below them all.
const (
	endMark = iota
	nullFirstMark
	valueMark
	nullLastMark
)

func encodeColumn(col arrow.Array, order Order) (Encoder, error) {
	encode, err := encodeValues(col)
	if err != nil {
		return nil, err
	}
	nulls, nullMark := ValidityOf(col), byte(nullLastMark)
	if order.NullsFirst {
		nullMark = nullFirstMark
	}
	return func(dst []byte, i int) []byte {
		if nulls.IsNull(i) {
			return append(dst, nullMark)
		}
		start := len(dst) + 1
		dst = encode(append(dst, valueMark), i)
		if order.Descending {
			// Inverting reverses the order because no encoding is a prefix of another.
			for k := start; k < len(dst); k++ {
				dst[k] = ^dst[k]
			}
		}
		return dst
	}, nil
}

// encodeValues encodes rows that are not null, ascending.
func encodeValues(col arrow.Array) (Encoder, error) {
	switch col.DataType().ID() {
	case arrow.NULL:
		return func(dst []byte, _ int) []byte { return dst }, nil
	case arrow.BOOL:
		values := col.(*array.Boolean)
		return func(dst []byte, i int) []byte { return append(dst, boolByte(values.Value(i))) }, nil
	case arrow.INT8:
		return encodeIntegers[int8](col, signBit), nil
	case arrow.INT16:
		return encodeIntegers[int16](col, signBit), nil
	case arrow.INT32, arrow.DATE32:
		return encodeIntegers[int32](col, signBit), nil
	case arrow.INT64, arrow.TIMESTAMP:
		return encodeIntegers[int64](col, signBit), nil
	case arrow.UINT8:
		return encodeIntegers[uint8](col, 0), nil
	case arrow.UINT16:
		return encodeIntegers[uint16](col, 0), nil
	case arrow.UINT32:
		return encodeIntegers[uint32](col, 0), nil
	case arrow.UINT64:
		return encodeIntegers[uint64](col, 0), nil
	case arrow.FLOAT32:
		return encodeFloats[float32](col), nil
	case arrow.FLOAT64:
		return encodeFloats[float64](col), nil
	case arrow.DECIMAL128:
		values := Values[decimal128.Num](col)
		return func(dst []byte, i int) []byte {
			return appendWords(dst, uint64(values[i].HighBits())^signBit, values[i].LowBits())
		}, nil
	case arrow.INTERVAL_MONTH_DAY_NANO:
		values := Values[arrow.MonthDayNanoInterval](col)
		return func(dst []byte, i int) []byte {
			v := values[i]
			monthsAndDays := uint64(uint32(v.Months)^1<<31)<<32 | uint64(uint32(v.Days)^1<<31)
			return appendWords(dst, monthsAndDays, uint64(v.Nanoseconds)^signBit)
		}, nil
	case arrow.STRING, arrow.BINARY:
		values := StringsOf(col)
		return func(dst []byte, i int) []byte { return appendString(dst, values.At(i)) }, nil
	case arrow.STRUCT:
		return NewEncoder(fieldsOf(col), nil)
	case arrow.LIST, arrow.MAP:
		return encodeSequences(col)
	}
	return nil, unsupported(col.DataType())
}

func encodeIntegers[T arrow.IntType | arrow.UintType](col arrow.Array, flip uint64) Encoder {
	values := Values[T](col)
	unused := 8 - int(unsafe.Sizeof(T(0)))
	return func(dst []byte, i int) []byte {
		dst = binary.BigEndian.AppendUint64(dst, uint64(values[i])<<(8*unused)^flip)
		return dst[:len(dst)-unused]
	}
}

func encodeFloats[T float32 | float64](col arrow.Array) Encoder {
	values := Values[T](col)
	return func(dst []byte, i int) []byte {
		return binary.BigEndian.AppendUint64(dst, FloatWord(float64(values[i])))
	}
}

func appendWords(dst []byte, high, low uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, high), low)
}

// appendString ends a string with 0, and writes its own 0 and 1 bytes as 1 1 and 1 2.
func appendString(dst, s []byte) []byte {
	plain := 0
	for i, b := range s {
		if b <= 1 {
			dst = append(append(dst, s[plain:i]...), 1, b+1)
			plain = i + 1
		}
	}
	return append(append(dst, s[plain:]...), 0)
}

func encodeSequences(col arrow.Array) (Encoder, error) {
	s, err := sequencesOf(col)
	if err != nil {
		return nil, err
	}
	element, err := encodeColumn(s.elements, elementOrder)
	if err != nil {
		return nil, err
	}
	return func(dst []byte, i int) []byte {
		for at := s.offsets[i]; at < s.offsets[i+1]; at++ {
			dst = element(dst, s.element(at))
		}
		return append(dst, endMark)
	}, nil
}

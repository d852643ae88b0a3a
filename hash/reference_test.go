package hash

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/cespare/xxhash/v2"
)

// referenceFold hashes a row at a time through arrow-go's own accessors. It shares no code with the kernels.
func referenceFold[H uint32 | uint64](hashes []H, cols []arrow.Array, hash func(H, []byte) H) error {
	for c, col := range cols {
		if col.Len() != len(hashes) {
			return fmt.Errorf("hash: column %d has %d rows, but there are %d hashes", c, col.Len(), len(hashes))
		}
		for i := range hashes {
			if err := eachLeaf(col, i, func(b []byte) { hashes[i] = hash(hashes[i], b) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func referenceMurmur3(h uint32, b []byte) uint32 {
	length := uint32(len(b))
	for len(b) > 0 {
		k, size := uint32(int8(b[0])), 1
		if len(b) >= 4 {
			k, size = binary.LittleEndian.Uint32(b), 4
		}
		h ^= bits.RotateLeft32(k*0xcc9e2d51, 15) * 0x1b873593
		h = bits.RotateLeft32(h, 13)*5 + 0xe6546b64
		b = b[size:]
	}
	h ^= length
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

func referenceXXH64(h uint64, b []byte) uint64 {
	var d xxhash.Digest
	d.ResetWithSeed(h)
	_, _ = d.Write(b)
	return d.Sum64()
}

// eachLeaf passes emit the bytes of each leaf value in row i, depth first.
func eachLeaf(col arrow.Array, i int, emit func([]byte)) error {
	if col.IsNull(i) {
		return nil
	}
	switch a := col.(type) {
	case *array.Null:
	case *array.Struct:
		for f := range a.NumField() {
			if err := eachLeaf(a.Field(f), i, emit); err != nil {
				return err
			}
		}
	case array.ListLike:
		start, end := a.ValueOffsets(i)
		for e := start; e < end; e++ {
			if err := eachLeaf(a.ListValues(), int(e), emit); err != nil {
				return err
			}
		}
	case *array.Dictionary:
		return eachLeaf(array.MakeFromData(a.Data().Dictionary()), a.GetValueIndex(i), emit)
	case *array.RunEndEncoded:
		return eachLeaf(a.Values(), a.GetPhysicalIndex(i), emit)
	case *array.MonthDayNanoInterval:
		emit(le64(a.Value(i).Nanoseconds / 1000))
		emit(le32(a.Value(i).Months))
	default:
		b, ok := leafBytes(col, i)
		if !ok {
			return fmt.Errorf("hash: unsupported type %s", col.DataType())
		}
		emit(b)
	}
	return nil
}

func leafBytes(col arrow.Array, i int) ([]byte, bool) {
	switch a := col.(type) {
	case *array.Boolean:
		if a.Value(i) {
			return le32(1), true
		}
		return le32(0), true
	case *array.Int8:
		return le32(int32(a.Value(i))), true
	case *array.Int16:
		return le32(int32(a.Value(i))), true
	case *array.Int32:
		return le32(a.Value(i)), true
	case *array.Uint8:
		return le32(int32(a.Value(i))), true
	case *array.Uint16:
		return le32(int32(a.Value(i))), true
	case *array.Int64:
		return le64(a.Value(i)), true
	case *array.Uint32:
		return le64(int64(a.Value(i))), true
	case *array.Uint64:
		return decimalBytes(new(big.Int).SetUint64(a.Value(i)), 20), true
	case *array.Float32:
		switch v := a.Value(i); {
		case math.IsNaN(float64(v)):
			return le32(0x7fc00000), true
		case v == 0:
			return le32(0), true
		default:
			return le32(int32(math.Float32bits(v))), true
		}
	case *array.Float64:
		switch v := a.Value(i); {
		case math.IsNaN(v):
			return le64(0x7ff8000000000000), true
		case v == 0:
			return le64(0), true
		default:
			return le64(int64(math.Float64bits(v))), true
		}
	case interface{ Value(int) string }:
		return []byte(a.Value(i)), true
	case interface{ Value(int) []byte }:
		return a.Value(i), true
	case *array.Decimal32:
		return le64(int64(a.Value(i))), true
	case *array.Decimal64:
		return le64(int64(a.Value(i))), true
	case *array.Decimal128:
		return decimalBytes(a.Value(i).BigInt(), a.DataType().(arrow.DecimalType).GetPrecision()), true
	case *array.Decimal256:
		return decimalBytes(a.Value(i).BigInt(), a.DataType().(arrow.DecimalType).GetPrecision()), true
	case *array.Date32:
		return le32(int32(a.Value(i))), true
	case *array.Date64:
		return le32(int32(divideDown(int64(a.Value(i)), 86_400_000))), true
	case *array.Timestamp:
		return le64(microseconds(int64(a.Value(i)), a.DataType())), true
	case *array.Duration:
		return le64(microseconds(int64(a.Value(i)), a.DataType())), true
	case *array.Time32:
		return le64(int64(a.Value(i)) * nanosPerTick(a.DataType())), true
	case *array.Time64:
		return le64(int64(a.Value(i)) * nanosPerTick(a.DataType())), true
	case *array.MonthInterval:
		return le32(int32(a.Value(i))), true
	case *array.DayTimeInterval:
		return le64((int64(a.Value(i).Days)*86_400_000 + int64(a.Value(i).Milliseconds)) * 1000), true
	}
	return nil, false
}

func le32(v int32) []byte { return binary.LittleEndian.AppendUint32(nil, uint32(v)) }
func le64(v int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(v)) }

func nanosPerTick(t arrow.DataType) int64 {
	return int64(t.(arrow.TemporalWithUnit).TimeUnit().Multiplier())
}

func microseconds(v int64, t arrow.DataType) int64 {
	if nanos := nanosPerTick(t); nanos > 1 {
		return v * (nanos / 1000)
	}
	return divideDown(v, 1000)
}

func divideDown(v, by int64) int64 { return new(big.Int).Div(big.NewInt(v), big.NewInt(by)).Int64() }

// decimalBytes is Java's BigInteger.toByteArray above 18 digits.
func decimalBytes(v *big.Int, precision int32) []byte {
	if precision <= 18 {
		return le64(v.Int64())
	}
	negative := v.Sign() < 0
	if negative {
		v.Not(v)
	}
	b := v.FillBytes(make([]byte, v.BitLen()/8+1))
	if negative {
		for i := range b {
			b[i] = ^b[i]
		}
	}
	return b
}

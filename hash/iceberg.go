package hash

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
)

// Iceberg sets hashes[i] to the 32-bit hash that Iceberg's specification gives row i, and to 0 for a null.
// That is standard Murmur3 with seed 0, over a long for every signed integer, date and timestamp, over the fewest
// big-endian bytes of a decimal's unscaled value, and over the bytes of a string or binary. Other types are refused.
func Iceberg(hashes []uint32, col arrow.Array) error {
	if col == nil || col.Len() != len(hashes) {
		return fmt.Errorf("hash: length mismatch: the column does not have %d rows", len(hashes))
	}
	clear(hashes)
	switch col := col.(type) {
	case *array.Int64, *array.Timestamp:
		return Murmur3(hashes, col) // Spark's differs only in its seed
	case *array.Int32:
		icebergLongs(hashes, col.Int32Values())
	case *array.Int16:
		icebergLongs(hashes, col.Int16Values())
	case *array.Int8:
		icebergLongs(hashes, col.Int8Values())
	case *array.Date32:
		icebergLongs(hashes, col.Date32Values())
	case *array.Decimal128:
		for i, v := range col.Values() {
			hashes[i] = icebergDecimal(v)
		}
	case *array.String:
		for i := range hashes {
			hashes[i] = standardMurmur3(col.Value(i))
		}
	case *array.Binary:
		for i := range hashes {
			hashes[i] = standardMurmur3(col.Value(i))
		}
	default:
		return fmt.Errorf("hash: Iceberg has no hash of %v", col.DataType())
	}
	if len(col.NullBitmapBytes()) > 0 {
		for i := range hashes {
			if col.IsNull(i) {
				hashes[i] = 0
			}
		}
	}
	return nil
}

func icebergLongs[T ~int8 | ~int16 | ~int32](hashes []uint32, values []T) {
	for i, v := range values {
		hashes[i] = murmurFinish(murmurMix(murmurMix(0, uint32(v)), uint32(int64(v)>>32)), 8)
	}
}

func icebergDecimal(v decimal128.Num) uint32 {
	var wide [16]byte
	binary.BigEndian.PutUint64(wide[:], uint64(v.HighBits()))
	binary.BigEndian.PutUint64(wide[8:], v.LowBits())
	b := wide[:]
	for len(b) > 1 && int8(b[0]) == int8(b[1])>>7 { // the byte only repeats the sign
		b = b[1:]
	}
	return standardMurmur3(b)
}

func standardMurmur3[T string | []byte](b T) uint32 {
	var h, rest uint32
	whole := len(b) &^ 3
	for i := 0; i < whole; i += 4 {
		h = murmurMix(h, uint32(b[i])|uint32(b[i+1])<<8|uint32(b[i+2])<<16|uint32(b[i+3])<<24)
	}
	for i := len(b) - 1; i >= whole; i-- {
		rest = rest<<8 | uint32(b[i])
	}
	return murmurFinish(h^bits.RotateLeft32(rest*0xcc9e2d51, 15)*0x1b873593, uint32(len(b)))
}

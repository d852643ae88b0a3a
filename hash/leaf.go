package hash

import (
	"encoding/binary"
	"fmt"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
)

const (
	maxLongDigits    = 18 // Spark keeps decimals up to this precision in a long
	maxDecimalDigits = 38
	millisPerDay     = 86_400_000
)

func unsupported(t arrow.DataType) error {
	return fmt.Errorf("unsupported type %s: Spark defines no hash for it", t)
}

// leafForms gives each leaf type's kind, and the bytes that an element has in buffer 1.
var leafForms = [...]struct {
	kind  kind
	width int
}{
	arrow.BOOL:              {kindToInt, 0},
	arrow.INT8:              {kindToInt, 1},
	arrow.INT16:             {kindToInt, 2},
	arrow.INT32:             {kindInt, 4},
	arrow.INT64:             {kindLong, 8},
	arrow.UINT8:             {kindToInt, 1},
	arrow.UINT16:            {kindToInt, 2},
	arrow.UINT32:            {kindToLong, 4},
	arrow.UINT64:            {kindBigInteger, 8},
	arrow.FLOAT32:           {kindToInt, 4},
	arrow.FLOAT64:           {kindToLong, 8},
	arrow.DECIMAL32:         {kindToLong, 4},
	arrow.DECIMAL64:         {kindLong, 8},
	arrow.DECIMAL128:        {kindToLong, 16},
	arrow.DECIMAL256:        {kindToLong, 32},
	arrow.DATE32:            {kindInt, 4},
	arrow.DATE64:            {kindToInt, 8},
	arrow.TIMESTAMP:         {kindToLong, 8},
	arrow.DURATION:          {kindToLong, 8},
	arrow.TIME32:            {kindToLong, 4},
	arrow.TIME64:            {kindToLong, 8},
	arrow.INTERVAL_MONTHS:   {kindInt, 4},
	arrow.INTERVAL_DAY_TIME: {kindToLong, 8},
	arrow.STRING:            {kindString, 4},
	arrow.BINARY:            {kindString, 4},
	arrow.LARGE_STRING:      {kindLargeString, 8},
	arrow.LARGE_BINARY:      {kindLargeString, 8},
	arrow.STRING_VIEW:       {kindStringView, arrow.ViewHeaderSizeBytes},
	arrow.BINARY_VIEW:       {kindStringView, arrow.ViewHeaderSizeBytes},
	arrow.FIXED_SIZE_BINARY: {kindFixedBytes, 0},
}

func (n *node) describeLeaf(w window) (err error) {
	if int(n.id) >= len(leafForms) || leafForms[n.id].kind == kindNothing {
		return unsupported(n.typ)
	}
	n.kind, n.width = leafForms[n.id].kind, leafForms[n.id].width
	extra := 0
	switch n.id {
	case arrow.BOOL:
		n.values, n.offset = w.buffer(1), w.first
		return n.checkBits(bitmap{n.values, n.offset})
	case arrow.STRING, arrow.BINARY, arrow.LARGE_STRING, arrow.LARGE_BINARY:
		n.data, extra = w.buffer(2), 1
	case arrow.STRING_VIEW, arrow.BINARY_VIEW:
		n.buffers = w.Buffers()[min(2, len(w.Buffers())):]
	case arrow.FIXED_SIZE_BINARY:
		n.width = n.typ.(*arrow.FixedSizeBinaryType).ByteWidth
	case arrow.DECIMAL128, arrow.DECIMAL256:
		digits := n.typ.(arrow.DecimalType).GetPrecision()
		if digits > maxDecimalDigits {
			return unsupported(n.typ)
		}
		if digits > maxLongDigits {
			n.kind = kindBigInteger
		}
	case arrow.TIME32, arrow.TIME64:
		n.scale = nanosPerUnit(n.typ)
	case arrow.TIMESTAMP, arrow.DURATION:
		n.scale = nanosPerUnit(n.typ) / 1000
	}
	if n.scale == 1 {
		n.kind = kindLong
	}
	n.values, err = n.entries(w, 1, extra)
	return err
}

func nanosPerUnit(t arrow.DataType) int64 {
	return int64(t.(arrow.TemporalWithUnit).TimeUnit().Multiplier())
}

// toInts sets out[i] to the 4 bytes that Spark hashes for element base+pos[i].
func (n *node) toInts(out []uint32, base int, pos []int) {
	out = out[:len(pos)]
	switch n.id {
	case arrow.BOOL:
		values := bitmap{n.values, n.offset + base}
		for i, p := range pos {
			out[i] = uint32(values.bit(p))
		}
	case arrow.INT8:
		widen(out, as[int8](n.values)[base:], pos)
	case arrow.INT16:
		widen(out, as[int16](n.values)[base:], pos)
	case arrow.UINT8:
		widen(out, n.values[base:], pos)
	case arrow.UINT16:
		widen(out, as[uint16](n.values)[base:], pos)
	case arrow.FLOAT32:
		normalizeFloats(out, as[uint32](n.values)[base:], pos, 0x7f800000, 0x7fc00000)
	case arrow.DATE64:
		values := as[int64](n.values)[base:]
		for i, p := range pos {
			out[i] = uint32(datetime.FloorDiv(values[p], millisPerDay))
		}
	case arrow.INTERVAL_MONTH_DAY_NANO:
		values := as[arrow.MonthDayNanoInterval](n.values)[base:]
		for i, p := range pos {
			out[i] = uint32(values[p].Months)
		}
	}
}

// toLongs sets out[i] to the 8 bytes that Spark hashes for element base+pos[i].
func (n *node) toLongs(out []uint64, base int, pos []int) {
	out = out[:len(pos)]
	switch n.id {
	case arrow.UINT32:
		widen(out, as[uint32](n.values)[base:], pos)
	case arrow.DECIMAL32:
		widen(out, as[int32](n.values)[base:], pos)
	case arrow.DECIMAL128, arrow.DECIMAL256:
		words, perValue := as[uint64](n.values[base*n.width:]), n.width/8
		for i, p := range pos {
			out[i] = words[p*perValue]
		}
	case arrow.FLOAT64:
		normalizeFloats(out, as[uint64](n.values)[base:], pos, 0x7ff0000000000000, 0x7ff8000000000000)
	case arrow.TIME32:
		rescale(out, as[int32](n.values)[base:], pos, n.scale)
	case arrow.TIME64, arrow.TIMESTAMP, arrow.DURATION:
		rescale(out, as[int64](n.values)[base:], pos, n.scale)
	case arrow.INTERVAL_DAY_TIME:
		values := as[arrow.DayTimeInterval](n.values)[base:]
		for i, p := range pos {
			out[i] = uint64((int64(values[p].Days)*millisPerDay + int64(values[p].Milliseconds)) * 1000)
		}
	case arrow.INTERVAL_MONTH_DAY_NANO:
		values := as[arrow.MonthDayNanoInterval](n.values)[base:]
		for i, p := range pos {
			out[i] = uint64(values[p].Nanoseconds / 1000) // toward zero, as Spark's Arrow reader does
		}
	}
}

func widen[W uint32 | uint64 | int, V arrow.IntType | arrow.UintType](out []W, values []V, pos []int) {
	out = out[:len(pos)]
	for i, p := range pos {
		out[i] = W(values[p])
	}
}

// normalizeFloats gives the bits of floats, with one zero and one NaN.
func normalizeFloats[W uint32 | uint64](out, values []W, pos []int, infinity, nan W) {
	out = out[:len(pos)]
	for i, p := range pos {
		v := values[p]
		magnitude := v << 1 >> 1
		if magnitude == 0 {
			v = 0
		}
		if magnitude > infinity {
			v = nan
		}
		out[i] = v
	}
}

// rescale multiplies times by scale. A scale of 0 takes nanoseconds to microseconds.
func rescale[V int32 | int64](out []uint64, values []V, pos []int, scale int64) {
	for i, p := range pos {
		if v := int64(values[p]); scale == 0 {
			out[i] = uint64(datetime.FloorDiv(v, 1000))
		} else {
			out[i] = uint64(v * scale)
		}
	}
}

// bigIntegerSize is the room that bytesAt needs for a big integer.
const bigIntegerSize = 16

// bytesAt returns the bytes that Spark hashes for element p, or false if they lie
// outside their buffer. The result's capacity is readable. A big integer is written to room.
func (n *node) bytesAt(p int, room []byte) ([]byte, bool) {
	switch n.kind {
	case kindString, kindLargeString:
		return between(n.data, entry(n.values, n.width, p), entry(n.values, n.width, p+1))
	case kindFixedBytes:
		return n.values[p*n.width:][:n.width], true
	case kindStringView:
		view := &as[arrow.ViewHeader](n.values)[p]
		if view.IsInline() {
			return between(n.values[p*n.width:][:n.width], 4, 4+int64(view.Len()))
		}
		i, start := int(view.BufferIndex()), int64(view.BufferOffset())
		if i < 0 || i >= len(n.buffers) || n.buffers[i] == nil {
			return nil, false
		}
		b := n.buffers[i].Bytes()
		return between(b[:len(b):len(b)], start, start+int64(view.Len()))
	}
	words := as[uint64](n.values[p*n.width:])
	low, high := words[0], uint64(0)
	if n.id != arrow.UINT64 {
		high = words[1] // 38 digits fit two words
	}
	binary.BigEndian.PutUint64(room, high)
	binary.BigEndian.PutUint64(room[8:], low)
	sign := uint64(int64(high) >> 63)
	magnitude := bits.Len64(low ^ sign)
	if high != sign {
		magnitude = 64 + bits.Len64(high^sign)
	}
	return room[bigIntegerSize-1-magnitude/8 : bigIntegerSize], true
}

// meanLength is that of a node of strings. Whatever the offsets hold, it is from 1 to 2^28.
func (n *node) meanLength() int {
	if n.mean == 0 { // a division in every pass would show
		size := entry(n.values, n.width, n.length) - entry(n.values, n.width, 0)
		n.mean = int(min(max(size/int64(n.length), 1), 1<<28))
	}
	return n.mean
}

func between(b []byte, start, end int64) ([]byte, bool) {
	if start < 0 || start > end || end > int64(len(b)) {
		return nil, false
	}
	return b[start:end], true
}

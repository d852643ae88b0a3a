package parquetfile

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Stats is what a footer proves about one column of one block. The zero Stats proves nothing.
type Stats struct {
	// Min and Max enclose the values other than null and NaN. They need not occur. Each is null when unknown.
	Min, Max layout.Value
	// NoNulls and AllNull are set only when proven.
	NoNulls, AllNull bool
	// NullsCounted says that, unless NoNulls is set, there is a null.
	NullsCounted bool
	// MayBeNaN is set for floats unless the footer counts no NaN. NaN sorts above Max.
	MayBeNaN bool

	// These are only for estimates, and are 0 when unknown. Bytes adds up the lengths of a string column's values.
	Nulls, Distinct, Bytes int64
}

// Upper returns a bound that holds for NaN too, or null.
func (s Stats) Upper() layout.Value {
	if s.MayBeNaN {
		return layout.Float(math.NaN())
	}
	return s.Max
}

// Stats returns nothing for a nested column.
func (f *File) Stats(block, column int) Stats {
	leaf, ok := f.flatLeaf(column)
	if !ok {
		return Stats{}
	}
	group := f.groups[f.blocks[block].group]
	chunk := &group.chunks[leaf]
	raw := chunk.readStatistics(f.footer)
	s := f.proven(&raw, group.rows, column, leaf)
	s.Nulls, s.Distinct = max(raw.nulls, 0), max(raw.distinct, 0)
	const lengthBytes = 4
	switch values := chunk.values - s.Nulls; {
	case chunk.physical != parquet.Types.ByteArray:
	case chunk.textBytes >= 0:
		s.Bytes = chunk.textBytes
	default: // a dictionary makes the chunk smaller than its values, of which only the bounds are then known
		s.Bytes = max(chunk.uncompressed-lengthBytes*values, values*int64(len(s.Min.Text())+len(s.Max.Text()))/2)
	}
	return s
}

func (f *File) proven(raw *statistics, rows int64, column, leaf int) Stats {
	descriptor, t := f.meta.Schema.Column(leaf), f.meanings[column].dataType
	s := Stats{NoNulls: descriptor.MaxDefinitionLevel() == 0, MayBeNaN: arrow.IsFloating(t.ID()) && raw.nans != 0}
	s.NullsCounted = s.NoNulls
	if !s.NoNulls && raw.nulls >= 0 {
		s.NullsCounted, s.NoNulls, s.AllNull = true, raw.nulls == 0, raw.nulls == rows
	}
	low, high := raw.min, raw.max
	switch order := f.orders[leaf]; {
	case order == untrusted:
		return s
	case order == signed && low == nil && high == nil:
		low, high = raw.deprecatedMin, raw.deprecatedMax
	}
	s.Min = decodeBound(low, descriptor, t, false)
	s.Max = decodeBound(high, descriptor, t, true)
	if raw.maxIsInexact {
		s.Max = domain.AfterPrefix(s.Max) // a writer that shortens a maximum should round it up, but may not have
	}
	if isNaN(s.Min) || isNaN(s.Max) || !s.Max.IsNull() && s.Min.Compare(s.Max) > 0 {
		s.Min, s.Max = layout.Null(), layout.Null()
	}
	if legacy := f.meanings[column].legacy; legacy != nil {
		s.Min, s.Max = legacy.rebaseBound(s.Min, -1), legacy.rebaseBound(s.Max, 1)
	}
	return s
}

func isNaN(v layout.Value) bool { return v.Kind() == layout.KindFloat && math.IsNaN(v.Float()) }

// A boundOrder says how the writer compared a leaf's values to find their bounds.
type boundOrder uint8

const (
	untrusted boundOrder = iota
	// byType is as their logical type does. The writer says so, and is not one of the versions known to have done it wrongly.
	byType
	// signed is as signed numbers, which is right for those types alone. The deprecated bounds were always found so.
	signed
)

func (c *columns) boundOrder(leaf int) boundOrder {
	orders, column := c.meta.GetColumnOrders(), c.meta.Schema.Column(leaf)
	if c.int96[leaf] || slices.Contains(c.unordered, leaf) {
		return untrusted
	}
	switch column.PhysicalType() {
	case parquet.Types.Int32, parquet.Types.Int64, parquet.Types.Float, parquet.Types.Double:
		if column.SortOrder() == schema.SortSIGNED {
			return signed
		}
	}
	if leaf < len(orders) && orders[leaf].IsSetTYPE_ORDER() && column.SortOrder() != schema.SortUNKNOWN &&
		c.meta.WriterVersion().HasCorrectStatistics(column.PhysicalType(), column.LogicalType(), metadata.EncodedStatistics{}, column.SortOrder()) {
		return byType
	}
	return untrusted
}

func decodeBound(raw []byte, column *schema.Column, t arrow.DataType, upper bool) layout.Value {
	stored, id := column.PhysicalType(), t.ID()
	switch {
	case raw == nil:
	case stored == parquet.Types.Boolean && len(raw) == 1:
		return layout.Bool(raw[0] != 0)
	case stored == parquet.Types.Int32 && len(raw) == 4 && arrow.IsUnsignedInteger(id):
		return layout.Uint(uint64(binary.LittleEndian.Uint32(raw)))
	case stored == parquet.Types.Int32 && len(raw) == 4:
		return integerBound(int64(int32(binary.LittleEndian.Uint32(raw))), t, upper)
	case stored == parquet.Types.Int64 && len(raw) == 8 && id == arrow.UINT64:
		return layout.Uint(binary.LittleEndian.Uint64(raw))
	case stored == parquet.Types.Int64 && len(raw) == 8:
		return integerBound(int64(binary.LittleEndian.Uint64(raw)), t, upper)
	case stored == parquet.Types.Float && len(raw) == 4:
		return layout.Float32(math.Float32frombits(binary.LittleEndian.Uint32(raw)) + 0) // -0 + 0 is 0
	case stored == parquet.Types.Double && len(raw) == 8:
		return layout.Float(math.Float64frombits(binary.LittleEndian.Uint64(raw)) + 0)
	case id == arrow.DECIMAL128 && (stored == parquet.Types.FixedLenByteArray || stored == parquet.Types.ByteArray):
		return decimalBound(raw, column, t.(*arrow.Decimal128Type))
	case id == arrow.STRING:
		return layout.String(string(raw))
	case id == arrow.BINARY || id == arrow.FIXED_SIZE_BINARY:
		return layout.Binary(raw)
	}
	return layout.Null()
}

// decimalBound reads big-endian two's complement. A value of another length than the column's was cut short.
func decimalBound(raw []byte, column *schema.Column, t *arrow.Decimal128Type) layout.Value {
	if column.PhysicalType() == parquet.Types.FixedLenByteArray && len(raw) != column.TypeLength() || len(raw) == 0 || len(raw) > 16 {
		return layout.Null()
	}
	var wide [16]byte
	for i := range wide {
		wide[i] = byte(int8(raw[0]) >> 7)
	}
	copy(wide[16-len(raw):], raw)
	return layout.Decimal(decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:])), t.Scale)
}

func integerBound(n int64, t arrow.DataType, upper bool) layout.Value {
	switch t := t.(type) {
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		return layout.Int(n)
	case *arrow.Date32Type:
		return layout.Date(int32(n))
	case *arrow.Decimal128Type:
		return layout.Decimal(decimal128.FromI64(n), t.Scale)
	case *arrow.TimestampType:
		micros, ok := boundMicros(n, t.Unit, upper)
		switch {
		case ok && t.TimeZone == "":
			return layout.Timestamp(micros)
		case ok:
			return layout.Instant(micros)
		}
	}
	return layout.Null()
}

// boundMicros rounds outwards, so the bound holds however the rows themselves are rounded.
func boundMicros(n int64, unit arrow.TimeUnit, upper bool) (int64, bool) {
	if unit != arrow.Nanosecond {
		factor := int64(unit.Multiplier()) / 1000
		return n * factor, n*factor/factor == n
	}
	switch rest := n % 1000; {
	case rest > 0 && upper:
		return n/1000 + 1, true
	case rest < 0 && !upper:
		return n/1000 - 1, true
	}
	return n / 1000, true
}

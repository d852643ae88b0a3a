package parquetfile

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/pages"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// meaning is what a column's stored values stand for, where the Parquet type alone does not say.
// The library decodes them as they are stored.
type meaning struct {
	dataType arrow.DataType
	children []meaning
	// differs is set if the stored values, here or below, need another type or other values.
	differs bool
	legacy  *calendar // set for a leaf that has to be rebased
}

// meaningOf is given the type that the column had in the writer's Arrow schema, or nil.
func (c *columns) meaningOf(field pqarrow.SchemaField, origin arrow.DataType, int96 map[int]bool) meaning {
	if origin != nil {
		if origin = column.Storage(origin); origin.ID() == arrow.DICTIONARY {
			origin = origin.(*arrow.DictionaryType).ValueType
		}
	}
	if field.IsLeaf() {
		return c.leafMeaning(field, origin, int96[field.ColIndex])
	}
	m := meaning{dataType: field.Field.Type}
	nested, _ := origin.(arrow.NestedType)
	fields := make([]arrow.Field, len(field.Children))
	for i, child := range field.Children {
		var part arrow.DataType
		if nested != nil && nested.NumFields() == len(fields) {
			part = nested.Fields()[i].Type
		}
		inner := c.meaningOf(child, part, int96)
		fields[i] = *child.Field
		m.children, m.differs, fields[i].Type = append(m.children, inner), m.differs || inner.differs, inner.dataType
	}
	switch id := m.dataType.ID(); {
	case !m.differs:
	case id == arrow.MAP:
		entry := fields[0].Type.(*arrow.StructType)
		m.dataType = arrow.MapOfFields(entry.Field(0), entry.Field(1))
	case id == arrow.LIST:
		m.dataType = arrow.ListOfField(fields[0])
	default:
		m.dataType = arrow.StructOf(fields...)
	}
	return m
}

func (c *columns) leafMeaning(field pqarrow.SchemaField, origin arrow.DataType, int96 bool) meaning {
	stored := field.Field.Type
	m, legacy := meaning{dataType: stored}, false
	switch logical := c.meta.Schema.Column(field.ColIndex).LogicalType().(type) {
	case schema.IntervalLogicalType:
		m.dataType = arrow.FixedWidthTypes.MonthDayNanoInterval
	case schema.DateLogicalType:
		legacy = c.calendar.dates
	case schema.TimestampLogicalType:
		legacy = c.calendar.dates && logical.IsAdjustedToUTC() && logical.TimeUnit() != schema.TimeUnitNanos
	}
	if int96 {
		m.dataType, legacy = arrow.FixedWidthTypes.Timestamp_us, c.calendar.int96
	}
	switch origin := origin.(type) {
	case *arrow.DurationType:
		if stored.ID() == arrow.INT64 {
			m.dataType = origin
		}
	case *arrow.TimestampType:
		// The writer may have changed the unit, as it must for seconds. The zone holds all the same.
		if t, ok := m.dataType.(*arrow.TimestampType); ok && t.TimeZone != "" && origin.TimeZone != "" {
			m.dataType = &arrow.TimestampType{Unit: t.Unit, TimeZone: origin.TimeZone}
		}
	}
	if legacy {
		m.legacy = &c.calendar
	}
	m.differs = legacy || !arrow.TypeEqual(m.dataType, stored)
	return m
}

// apply returns decoded values in their meaning. It allocates on the Go heap, as the library's reader does.
func (m meaning) apply(d arrow.ArrayData) (_ arrow.ArrayData, err error) {
	if !m.differs {
		d.Retain()
		return d, nil
	}
	children := make([]arrow.ArrayData, len(m.children))
	for i, child := range m.children {
		if children[i], err = child.apply(d.Children()[i]); err != nil {
			return nil, err
		}
		defer children[i].Release()
	}
	buffers := d.Buffers()
	if len(children) == 0 && d.Len() > 0 {
		values, err := m.leafValues(d)
		if err != nil {
			return nil, err
		}
		buffers = []*memory.Buffer{buffers[0], values}
	}
	return array.NewData(m.dataType, d.Len(), buffers, children, d.NullN(), d.Offset()), nil
}

func (m meaning) leafValues(d arrow.ArrayData) (*memory.Buffer, error) {
	values, n := d.Buffers()[1], d.Offset()+d.Len()
	switch id := m.dataType.ID(); {
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		return intervalsOf(d)
	case d.DataType().ID() == arrow.FIXED_SIZE_BINARY:
		micros := make([]int64, n)
		pages.MicrosOfInt96(micros, values.Bytes())
		values = memory.NewBufferBytes(arrow.GetBytes(micros))
	}
	if m.legacy == nil {
		return values, nil
	}
	stamp, ok := m.dataType.(*arrow.TimestampType)
	if !ok {
		return mapped(values, n, func(day int32) int32 { return int32(rebaseDay(int64(day))) }), nil
	}
	unit := int64(stamp.Unit.Multiplier()) / 1000
	return mapped(values, n, func(t int64) int64 {
		if t*unit/unit != t {
			return t // refused later, as out of range
		}
		return m.legacy.rebaseInstant(t*unit) / unit
	}), nil
}

func mapped[T int32 | int64](values *memory.Buffer, n int, f func(T) T) *memory.Buffer {
	out := make([]T, n)
	for i, v := range arrow.GetData[T](values.Bytes())[:n] {
		out[i] = f(v)
	}
	return memory.NewBufferBytes(arrow.GetBytes(out))
}

// intervalsOf reads Parquet's INTERVAL: unsigned months, days and milliseconds.
func intervalsOf(d arrow.ArrayData) (*memory.Buffer, error) {
	const millisPerDay = microsPerDay / 1000
	out, valid := make([]arrow.MonthDayNanoInterval, d.Offset()+d.Len()), d.Buffers()[0]
	for i := d.Offset(); i < len(out); i++ {
		if d.NullN() > 0 && !bitutil.BitIsSet(valid.Bytes(), i) {
			continue
		}
		part := func(k int) int64 { return int64(binary.LittleEndian.Uint32(d.Buffers()[1].Bytes()[12*i+4*k:])) }
		days := part(1) + part(2)/millisPerDay
		if max(part(0), days) > math.MaxInt32 {
			return nil, errors.New("an interval is out of range")
		}
		out[i] = arrow.MonthDayNanoInterval{Months: int32(part(0)), Days: int32(days), Nanoseconds: part(2) % millisPerDay * 1_000_000}
	}
	return memory.NewBufferBytes(arrow.GetBytes(out)), nil
}

// meantColumn gives another reader's values in their meaning.
type meantColumn struct {
	columnReader
	meaning meaning
}

func (c meantColumn) Next(rows int, picks []int32, mem memory.Allocator) (arrow.Array, error) {
	stored, err := c.columnReader.Next(rows, picks, mem)
	if err != nil {
		return nil, err
	}
	defer stored.Release()
	data, err := c.meaning.apply(stored.Data())
	if err != nil {
		return nil, err
	}
	defer data.Release()
	return array.MakeFromData(data), nil
}

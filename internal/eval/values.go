package eval

import (
	"fmt"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// ValueAt returns a copy of one row of an array of one of a plan's scalar types. For any other type it returns null.
func ValueAt(arr arrow.Array, i int) layout.Value {
	if arr.IsNull(i) {
		return layout.Null()
	}
	switch arr := arr.(type) {
	case *array.Boolean:
		return layout.Bool(arr.Value(i))
	case *array.Int8:
		return layout.Int(int64(arr.Value(i)))
	case *array.Int16:
		return layout.Int(int64(arr.Value(i)))
	case *array.Int32:
		return layout.Int(int64(arr.Value(i)))
	case *array.Int64:
		return layout.Int(arr.Value(i))
	case *array.Uint8:
		return layout.Uint(uint64(arr.Value(i)))
	case *array.Uint16:
		return layout.Uint(uint64(arr.Value(i)))
	case *array.Uint32:
		return layout.Uint(uint64(arr.Value(i)))
	case *array.Uint64:
		return layout.Uint(arr.Value(i))
	case *array.Float32:
		return layout.Float32(arr.Value(i))
	case *array.Float64:
		return layout.Float(arr.Value(i))
	case *array.Decimal128:
		return layout.Decimal(arr.Value(i), int32(scaleOf(arr.DataType())))
	case *array.String:
		return layout.String(strings.Clone(arr.Value(i)))
	case *array.Binary:
		return layout.Binary(arr.Value(i))
	case *array.Date32:
		return layout.Date(int32(arr.Value(i)))
	case *array.Timestamp:
		if datetime.IsZoned(arr.DataType()) {
			return layout.Instant(int64(arr.Value(i)))
		}
		return layout.Timestamp(int64(arr.Value(i)))
	case *array.MonthDayNanoInterval:
		return layout.Interval(arr.Value(i))
	}
	return layout.Null()
}

// ArrayOf returns values as an array of type t, which must hold each exactly. The caller releases it.
func ArrayOf(mem memory.Allocator, t arrow.DataType, values []layout.Value) (arrow.Array, error) {
	c := &call{mem: mem, typ: t, rows: len(values)}
	defer c.release()
	exact := make([]layout.Value, len(values))
	for i, v := range values {
		var ok bool
		if exact[i], ok = v.As(t); !ok {
			return nil, fmt.Errorf("%v is not a value of type %s", v, plan.TypeName(t))
		}
		if v.IsNull() {
			c.setNull(i)
		}
	}
	switch t.ID() {
	case arrow.BOOL:
		return c.trueAt(keepIf(allRows(c.rows), true, func(i int) bool { return exact[i].Bool() })), nil
	case arrow.INT8, arrow.UINT8:
		return eachRow(c, func(i int) (uint8, fault) { return uint8(exact[i].Uint()), fine })
	case arrow.INT16, arrow.UINT16:
		return eachRow(c, func(i int) (uint16, fault) { return uint16(exact[i].Uint()), fine })
	case arrow.INT32, arrow.UINT32, arrow.DATE32:
		return eachRow(c, func(i int) (uint32, fault) { return uint32(exact[i].Uint()), fine })
	case arrow.INT64, arrow.UINT64, arrow.TIMESTAMP:
		return eachRow(c, func(i int) (uint64, fault) { return exact[i].Uint(), fine })
	case arrow.FLOAT32:
		return eachRow(c, func(i int) (float32, fault) { return float32(exact[i].Float()), fine })
	case arrow.FLOAT64:
		return eachRow(c, func(i int) (float64, fault) { return exact[i].Float(), fine })
	case arrow.DECIMAL128:
		return eachRow(c, func(i int) (decimal, fault) {
			unscaled, _ := exact[i].Decimal()
			return unscaled, fine
		})
	case arrow.INTERVAL_MONTH_DAY_NANO:
		return eachRow(c, func(i int) (interval, fault) { return exact[i].Interval(), fine })
	case arrow.STRING, arrow.BINARY:
		return eachText(c, func(dst []byte, i int) []byte { return append(dst, exact[i].Text()...) })
	}
	return column.Nulls(mem, t, len(values)), nil
}

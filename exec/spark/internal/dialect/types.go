package dialect

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Wire returns the type in which Spark holds values of a plan's type.
func Wire(t arrow.DataType) arrow.DataType {
	switch t := t.(type) {
	case *arrow.Uint8Type:
		return arrow.PrimitiveTypes.Int16
	case *arrow.Uint16Type:
		return arrow.PrimitiveTypes.Int32
	case *arrow.Uint32Type:
		return arrow.PrimitiveTypes.Int64
	case *arrow.Uint64Type:
		return &arrow.Decimal128Type{Precision: 20}
	case *arrow.TimestampType:
		if t.TimeZone != "" {
			return arrow.FixedWidthTypes.Timestamp_us
		}
	case *arrow.MonthDayNanoIntervalType:
		return arrow.StructOf(
			arrow.Field{Name: "months", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
			arrow.Field{Name: "days", Type: arrow.PrimitiveTypes.Int32, Nullable: true},
			arrow.Field{Name: "micros", Type: arrow.PrimitiveTypes.Int64, Nullable: true})
	case arrow.ListLikeType:
		return arrow.ListOf(Wire(t.Elem()))
	case *arrow.StructType:
		fields := t.Fields()
		for i, f := range fields {
			fields[i] = arrow.Field{Name: f.Name, Type: Wire(f.Type), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return t
}

var typeNames = map[arrow.Type]string{
	arrow.NULL: "VOID", arrow.BOOL: "BOOLEAN", arrow.INT8: "TINYINT", arrow.INT16: "SMALLINT", arrow.INT32: "INT", arrow.INT64: "BIGINT",
	arrow.FLOAT32: "FLOAT", arrow.FLOAT64: "DOUBLE", arrow.STRING: "STRING", arrow.BINARY: "BINARY", arrow.DATE32: "DATE",
}

// Type names the type in which Spark holds values of a plan's type.
func (w *Writer) Type(t arrow.DataType) string { return w.FileType(Wire(t)) }

// FileType names the type in which Spark reads a Parquet column. Nanoseconds come as a bare count.
func (w *Writer) FileType(t arrow.DataType) string {
	switch t := t.(type) {
	case *arrow.MapType:
		return "MAP<" + w.FileType(t.KeyType()) + ", " + w.FileType(t.ItemType()) + ">"
	case *arrow.ListType:
		return "ARRAY<" + w.FileType(t.Elem()) + ">"
	case *arrow.StructType:
		fields := make([]string, t.NumFields())
		for i, f := range t.Fields() {
			fields[i] = w.Identifier(f.Name) + ": " + w.FileType(f.Type)
		}
		return "STRUCT<" + strings.Join(fields, ", ") + ">"
	case *arrow.TimestampType:
		if t.Unit == arrow.Nanosecond {
			return "BIGINT"
		}
		if t.TimeZone == "" {
			return "TIMESTAMP_NTZ"
		}
		return "TIMESTAMP"
	}
	if d, ok := Wire(t).(*arrow.Decimal128Type); ok {
		return fmt.Sprintf("DECIMAL(%d, %d)", d.Precision, d.Scale)
	}
	return typeNames[Wire(t).ID()]
}

func holds(t arrow.DataType, id arrow.Type) bool {
	nested, ok := t.(arrow.NestedType)
	return t.ID() == id || ok && slices.ContainsFunc(nested.Fields(), func(f arrow.Field) bool { return holds(f.Type, id) })
}

// rebuilt returns a struct of field's results for the fields of a struct value.
func (w *Writer) rebuilt(value string, from, to *arrow.StructType, field func(i int, value string) string) string {
	return w.let(value, func(v string) string {
		var args []string
		for i, f := range from.Fields() {
			args = append(args, Quote(to.Field(i).Name), field(i, v+"."+w.Identifier(f.Name)))
		}
		return unlessNull(v, call("named_struct", args...))
	})
}

// aroundMaps rebuilds a value, with before applied to each map in it, and after to the map's rebuilt entries.
func (w *Writer) aroundMaps(value string, t arrow.DataType, before, after string) string {
	if !holds(t, arrow.MAP) {
		return value
	}
	if s, ok := t.(*arrow.StructType); ok {
		return w.rebuilt(value, s, s, func(i int, v string) string { return w.aroundMaps(v, s.Field(i).Type, before, after) })
	}
	if t.ID() == arrow.MAP && before != "" {
		value = call(before, value)
	}
	if elem := t.(arrow.ListLikeType).Elem(); holds(elem, arrow.MAP) {
		value = w.each(value, func(v string) string { return w.aroundMaps(v, elem, before, after) })
	}
	if t.ID() == arrow.MAP && after != "" {
		value = call(after, value)
	}
	return value
}

// Readable reports whether Spark can read a Parquet column of type t: one of a plan's, or a timestamp in nanoseconds.
func Readable(t arrow.DataType) bool {
	if ts, ok := t.(*arrow.TimestampType); ok {
		return ts.Unit >= arrow.Microsecond
	}
	canonical, err := plan.CanonicalType(t)
	return err == nil && arrow.TypeEqual(canonical, t) && !holds(t, arrow.NULL) && !holds(t, arrow.INTERVAL_MONTH_DAY_NANO)
}

// Loaded returns a column of a Parquet view as a value of a plan's type.
func (w *Writer) Loaded(stored arrow.Field, t arrow.DataType) string {
	if stored.Type.ID() == arrow.NULL {
		return cast("NULL", w.Type(t))
	}
	if !Readable(stored.Type) {
		return w.Refuse("reading column %s, which Parquet stores as %v,", text.Quote(stored.Name), stored.Type)
	}
	value, from := w.Identifier(stored.Name), stored.Type
	if ts, ok := from.(*arrow.TimestampType); ok && ts.Unit == arrow.Nanosecond {
		from = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: ts.TimeZone}
		value = cast(call("timestamp_micros", fmt.Sprintf("(%s - pmod(%[1]s, 1000)) div 1000", value)), w.Type(from))
	}
	value = w.aroundMaps(value, from, "map_entries", "")
	exact := isNumeric(t) && !arrow.IsFloating(t.ID()) || t.ID() == arrow.DATE32 || arrow.IsNested(t.ID())
	if !exact || from.ID() == arrow.STRING || plan.Widens(from, t) {
		return w.cast(value, from, t)
	}
	// A declared type must not round what is stored.
	declared := w.cast(value, from, t)
	return guarded(infix("<>", w.cast(declared, t, from), value), value, "", " does not fit the declared type "+plan.TypeName(t), declared)
}

// Stored returns a column in the form in which it is written to Parquet.
func (w *Writer) Stored(c *plan.Column) string {
	if !Readable(c.Type()) {
		return w.Refuse("writing column %v, which is %s,", c, plan.TypeName(c.Type()))
	}
	return w.aroundMaps(w.Column(c), c.Type(), "", "map_from_entries")
}

// Literal writes a constant with exactly its type.
func (w *Writer) Literal(v layout.Value, t arrow.DataType) string {
	switch v.Kind() {
	case layout.KindBool:
		return v.String()
	case layout.KindExact:
		return w.exactLiteral(v, t)
	case layout.KindFloat:
		f := v.Float()
		if t.ID() == arrow.FLOAT64 && f > 0 && !math.IsInf(f, 0) {
			return strconv.FormatFloat(f, 'g', -1, 64) + "D"
		}
		return cast("'"+strings.Trim(v.String(), "'")+"'", w.Type(t))
	case layout.KindString:
		return Quote(v.Text())
	case layout.KindBinary:
		return fmt.Sprintf("X'%x'", v.Text())
	case layout.KindDate:
		if at := time.Unix(v.Int()*86_400, 0).UTC(); isPlainYear(at) {
			return "DATE '" + at.Format(time.DateOnly) + "'"
		}
		return fmt.Sprintf("date_from_unix_date(%d)", v.Int())
	case layout.KindTimestamp, layout.KindInstant:
		if at := time.UnixMicro(v.Int()).UTC(); isPlainYear(at) {
			return w.Type(t) + " '" + at.Format(time.DateTime+".999999") + "'"
		}
		return cast(fmt.Sprintf("timestamp_micros(%dL)", v.Int()), w.Type(t))
	case layout.KindInterval:
		i := v.Interval()
		return interval(fmt.Sprint(i.Months), fmt.Sprint(i.Days), fmt.Sprintf("%dL", i.Nanoseconds/1000))
	}
	if t.ID() == arrow.NULL {
		return "NULL"
	}
	return cast("NULL", w.Type(t))
}

func isPlainYear(t time.Time) bool { return t.Year() >= 1 && t.Year() <= 9999 }

func (w *Writer) exactLiteral(v layout.Value, t arrow.DataType) string {
	suffix, integer := map[arrow.Type]string{arrow.INT8: "Y", arrow.INT16: "S", arrow.INT32: "", arrow.INT64: "L"}[Wire(t).ID()]
	if !integer {
		return cast(v.String()+"BD", w.Type(t))
	}
	if v.Int() < 0 {
		return "(" + v.String() + suffix + ")"
	}
	return v.String() + suffix
}

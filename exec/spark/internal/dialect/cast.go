package dialect

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/datetime"
	"github.com/unshuffle-go/unshuffle/plan"
)

func isTime(t arrow.DataType) bool { return t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP }

func (w *Writer) cast(value string, from, to arrow.DataType) string {
	switch f := from.ID(); {
	case arrow.TypeEqual(from, to) || datetime.IsZoned(from) && datetime.IsZoned(to):
		return value
	case f == arrow.NULL:
		return cast("NULL", w.Type(to))
	case f == arrow.BINARY && to.ID() == arrow.STRING:
		return call("validate_utf8", cast(value, "STRING"))
	case to.ID() == arrow.STRING:
		return w.text(value, from)
	case f == arrow.STRING:
		return w.parsed(value, to)
	case arrow.IsNested(f) && f == to.ID() && from.(arrow.NestedType).NumFields() == to.(arrow.NestedType).NumFields():
		return w.castNested(value, from, to)
	case isTime(from) && isTime(to):
		return w.fromWallClock(w.wallClock(value, from), to)
	case !isNumeric(from) || !isNumeric(to):
		return w.Refuse("a cast from %s to %s", plan.TypeName(from), plan.TypeName(to))
	case arrow.IsFloating(f):
		return w.castFloat(value, to)
	case f == arrow.DECIMAL128 && arrow.IsUnsignedInteger(to.ID()):
		return w.unsigned(w.let(value, truncated), to)
	case f == arrow.BOOL || plan.Widens(from, to):
		return cast(value, w.Type(to))
	}
	return w.narrowed(value, to)
}

func isNumeric(t arrow.DataType) bool {
	return t.ID() == arrow.BOOL || arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || t.ID() == arrow.DECIMAL128
}

func (w *Writer) castNested(value string, from, to arrow.DataType) string {
	if s, ok := from.(*arrow.StructType); ok {
		target := to.(*arrow.StructType)
		return w.rebuilt(value, s, target, func(i int, v string) string { return w.cast(v, s.Field(i).Type, target.Field(i).Type) })
	}
	value = w.each(value, func(v string) string {
		return w.cast(v, from.(arrow.ListLikeType).Elem(), to.(arrow.ListLikeType).Elem())
	})
	if m, ok := from.(*arrow.MapType); ok && !arrow.TypeEqual(m.KeyType(), to.(*arrow.MapType).KeyType()) {
		return call("map_entries", call("map_from_entries", value)) // fails if two keys have become one
	}
	return value
}

// castFloat fails where Spark would give null for NaN, or the largest int64 for 2^63.
func (w *Writer) castFloat(value string, to arrow.DataType) string {
	limit := "CAST('Infinity' AS DOUBLE)"
	switch to.ID() {
	case arrow.BOOL, arrow.FLOAT32, arrow.FLOAT64:
		return cast(value, w.Type(to))
	case arrow.INT64:
		limit = "9223372036854775808D"
	}
	return w.let(value, func(v string) string {
		result := cast(v, w.Type(to))
		if to.ID() == arrow.UINT64 {
			// In two halves, since a cast to decimal keeps only 17 digits.
			result = w.unsigned(fmt.Sprintf("(CAST(%s / 4294967296D AS BIGINT) * 4294967296BD + CAST(%[1]s %% 4294967296D AS BIGINT))", v), to)
		} else if arrow.IsUnsignedInteger(to.ID()) {
			result = w.unsigned(cast(v, "BIGINT"), to)
		}
		bad := fmt.Sprintf("(%s + 0D >= %s OR %[1]s + 0D = CAST('-Infinity' AS DOUBLE))", v, limit)
		return guarded(bad, v, "cannot cast ", " to "+plan.TypeName(to)+": overflow", result)
	})
}

// parsed casts from string. Spark also takes forms that a plan does not, such as 1d, 0x1p3 and today.
func (w *Writer) parsed(value string, to arrow.DataType) string {
	const (
		moment = `^\s*[+-]?\d{4,7}(-\d\d?(-\d\d?([ T]\d.*)?)?)?\s*$`
		zoned  = `\d[ T]\d+(:\d+){0,2}(\.\d*)?\s*[^\d:.\s]`
	)
	matching := func(pattern string, result func(v string) string) string {
		return w.let(value, func(v string) string {
			return guarded(v+" NOT RLIKE "+Quote(pattern), v, "cannot cast '", "' to "+plan.TypeName(to), result(v))
		})
	}
	plain := func(v string) string { return cast(v, w.Type(to)) }
	switch id := to.ID(); {
	case id == arrow.INTERVAL_MONTH_DAY_NANO:
		return w.Refuse("a cast from string to interval, other than of a constant,")
	case arrow.IsUnsignedInteger(id):
		return matching(`^\s*[+-]?\d+\s*$`, func(v string) string { return w.unsigned(cast(v, "DECIMAL(38, 0)"), to) })
	case arrow.IsFloating(id):
		return matching(`(?i)^\s*([-+.\de]+|[-+]?inf(inity)?|nan)\s*$`, plain)
	case datetime.IsZoned(to):
		return matching(moment, func(v string) string {
			return call("if", v+" RLIKE "+Quote(zoned), plain(v), w.fromWallClock(cast(v, "TIMESTAMP_NTZ"), to))
		})
	case isTime(to):
		return matching(moment, plain)
	}
	return plain(value)
}

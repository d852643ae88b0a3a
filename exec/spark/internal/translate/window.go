package translate

import (
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (t *translator) window(w *plan.Window, r request) relation {
	rel := t.together(w.Input(), r)
	group := slice.Map(w.PartitionBy(), t.Key)
	// Spark has no distinct in a window. A value's first row is in the frame of every row that has the value in its frame.
	q, firsts := t.markFirsts(rel.query, w.Measures(), group, t.SortKeys(w.OrderBy()))
	var items []string
	for i, m := range w.Measures() {
		order, frame := w.OrderBy(), ""
		if m.Func.ReadsFrame() && m.Frame != (plan.Frame{}) {
			order, frame = t.frame(m, order)
		}
		terms := t.SortKeys(order)
		if len(terms) == 0 {
			terms = []string{"0"} // ranking needs an order, and under a constant every row ties
		}
		over := " OVER (" + words(clause("PARTITION BY", group), clause("ORDER BY", terms), frame) + ")"
		items = append(items, t.Measure(m, plan.Complete, firsts[i], over)+" AS "+t.Column(m.Column))
	}
	rel.query = q.adding(items...)
	return rel
}

// frame writes a measure's frame, and the order that Spark needs for it.
func (t *translator) frame(m plan.Measure, order []plan.SortKey) ([]plan.SortKey, string) {
	f, unit := m.Frame, "RANGE"
	if m.Distinct && (f.Start.Kind != plan.UnboundedPreceding || f.Unit == plan.FrameRows && f.End.Kind != plan.UnboundedFollowing) {
		t.Refuse("a distinct aggregate over the frame %v", f)
	}
	if c := f.Start.Offset.Compare(f.End.Offset); f.Start.Kind == f.End.Kind && (f.End.Kind == plan.Preceding && c < 0 || f.End.Kind == plan.Following && c > 0) {
		t.Refuse("the frame %v, which is always empty,", f)
	}
	offsetOf := func(v layout.Value) string {
		rows, _ := v.As(arrow.PrimitiveTypes.Int64)
		return fmt.Sprint(min(rows.Int(), math.MaxInt32/2)) // Spark adds it to a row's number, in 32 bits
	}
	if f.Unit == plan.FrameRows {
		unit = "ROWS"
	} else if offsets := offsetsOf(f); len(offsets) > 0 {
		order = slices.Clone(order)
		order[0].Expr, offsetOf = t.measured(order[0].Expr, offsets)
	}
	bound := func(b plan.FrameBound) string {
		switch b.Kind {
		case plan.Preceding:
			return offsetOf(b.Offset) + " PRECEDING"
		case plan.Following:
			return offsetOf(b.Offset) + " FOLLOWING"
		case plan.UnboundedPreceding:
			return "UNBOUNDED PRECEDING"
		case plan.UnboundedFollowing:
			return "UNBOUNDED FOLLOWING"
		}
		return "CURRENT ROW"
	}
	return order, fmt.Sprintf("%s BETWEEN %s AND %s", unit, bound(f.Start), bound(f.End))
}

func offsetsOf(f plan.Frame) (offsets []layout.Value) {
	for _, b := range []plan.FrameBound{f.Start, f.End} {
		if b.Kind == plan.Preceding || b.Kind == plan.Following {
			offsets = append(offsets, b.Offset)
		}
	}
	return offsets
}

// measured returns a range frame's key, in a type that holds its offsets, to which Spark casts them, and how to write one.
func (t *translator) measured(key plan.Expr, offsets []layout.Value) (plan.Expr, func(layout.Value) string) {
	to, write := key.Type(), layout.Value.String
	hasMonths := slices.ContainsFunc(offsets, func(v layout.Value) bool { return v.Kind() == layout.KindInterval && v.Interval().Months > 0 })
	switch from := key.Type(); {
	case arrow.IsFloating(from.ID()):
		to = arrow.PrimitiveTypes.Float64
	case from.ID() != arrow.DATE32 && from.ID() != arrow.TIMESTAMP:
		wide := &arrow.Decimal128Type{Precision: decimal128.MaxPrecision}
		if d, ok := from.(*arrow.Decimal128Type); ok {
			wide.Scale = d.Scale
		}
		for _, v := range offsets {
			_, scale := v.Decimal()
			wide.Scale = max(wide.Scale, scale)
		}
		if to = wide; !plan.Widens(from, to) {
			t.Refuse("a range frame whose offset is finer than its key, %v,", key)
		}
	case hasMonths:
		// Spark takes it that a later row's frame never starts earlier, which holds of months only for dates.
		write = func(v layout.Value) string {
			if span := v.Interval(); from.ID() != arrow.DATE32 || v != layout.Interval(arrow.MonthDayNanoInterval{Months: span.Months}) {
				t.Refuse("a range frame of months, other than of whole months over dates,")
			}
			return fmt.Sprintf("INTERVAL %d MONTHS", v.Interval().Months)
		}
	default:
		stamp, _ := from.(*arrow.TimestampType)
		if stamp == nil {
			to = &arrow.TimestampType{Unit: arrow.Microsecond}
		}
		write = func(v layout.Value) string {
			days, micros := int64(v.Interval().Days), v.Interval().Nanoseconds/1000
			if whole, ok := v.As(arrow.PrimitiveTypes.Int64); ok {
				days, micros = whole.Int(), 0
			}
			if days > 0 && stamp != nil && stamp.TimeZone != "" && stamp.TimeZone != "UTC" {
				t.Refuse("a range frame of days in the time zone %s", stamp.TimeZone)
			}
			return fmt.Sprintf("INTERVAL %d DAYS %d MICROSECONDS", days, micros)
		}
	}
	cast, err := plan.NewCast(key, to)
	if err != nil {
		t.Refuse("a range frame over %v", key)
		return key, write
	}
	return cast, write
}

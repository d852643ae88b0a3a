package dialect

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Measure writes an aggregate or, given an OVER clause, a window function.
// If first is not empty, it names a column that picks one row for each distinct value.
func (w *Writer) Measure(m plan.Measure, phase plan.Phase, first, over string) string {
	t := m.Column.Type()
	apply := func(name string, args ...string) string { return call(name, args...) + over }
	switch {
	case m.Func == plan.Lag || m.Func == plan.Lead:
		return apply(string(m.Func), w.Expr(m.Args[0]), cast(w.Expr(m.Args[1]), "INT"), w.Expr(m.Args[2]))
	case m.Func == plan.Ntile:
		return cast(apply("ntile", countOf(m.Args[0])), "BIGINT")
	case m.Func == plan.NthValue:
		return apply("nth_value", w.Expr(m.Args[0]), countOf(m.Args[1]))
	case m.Func == plan.FirstValue || m.Func == plan.LastValue || m.Func == plan.PercentRank || m.Func == plan.CumeDist:
		return apply(string(m.Func), slice.Map(m.Args, w.Expr)...)
	case !m.Func.IsAggregate():
		return cast(apply(string(m.Func)), "BIGINT")
	case len(m.Args) == 0:
		return apply("count", "*")
	}

	from, value := m.Args[0].Type(), w.Expr(m.Args[0])
	if m.Func == plan.Min || m.Func == plan.Max {
		if holds(from, arrow.MAP) {
			return apply(string(m.Func)+"_by", value, w.Key(m.Args[0]))
		}
		return apply(string(m.Func), value)
	}
	prefix := ""
	if m.Distinct {
		if value = w.Key(m.Args[0]); first != "" {
			value = call("if", first, value, "NULL")
		} else {
			prefix = "DISTINCT "
		}
	}
	count := apply("count", prefix+value)
	total := func() string {
		if arrow.IsInteger(from.ID()) && from.(arrow.FixedWidthDataType).BitWidth() == 64 {
			// Only the total may overflow, whatever the order of the rows.
			value = cast(value, "DECIMAL(28, 0)")
			count = apply("count", prefix+value)
		}
		return apply("sum", prefix+value)
	}
	switch {
	case m.Func == plan.Count && phase == plan.Final:
		return call("coalesce", apply("sum", value), "0L")
	case m.Func == plan.Count:
		return count
	case m.Func == plan.Sum && arrow.IsFloating(t.ID()):
		return total()
	case m.Func == plan.Sum && from.ID() == arrow.INT64 && prefix == "":
		// Two halves are nearly as safe from overflow on the way as decimals, and much faster.
		high, low := apply("sum", value+" div 4294967296"), apply("sum", value+" % 4294967296")
		return call("if", high+" = 0", low, cast(high+" * 4294967296BD + "+low, w.Type(t)))
	case m.Func == plan.Sum:
		return w.narrowed(total(), t)
	case m.Func != plan.Avg:
		return w.otherAggregate(aggregation{m, value, prefix, over}, phase)
	case t.ID() == arrow.DECIMAL128 && phase == plan.Final:
		return w.Refuse("the final phase of a decimal avg (optimize without partial aggregation, which Spark does itself)")
	case t.ID() == arrow.DECIMAL128:
		return cast(apply("avg", prefix+value), w.Type(t))
	}
	sum := cast(total(), "DOUBLE")
	if phase == plan.Final {
		count = apply("sum", w.Expr(m.Args[1]))
	}
	return call("try_divide", sum, count)
}

// countOf writes a constant number of rows in 32 bits, which hold all that a window can have.
func countOf(e plan.Expr) string {
	return fmt.Sprint(min(e.(*plan.Literal).Value().Int(), math.MaxInt32))
}

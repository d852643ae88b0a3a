package dialect

import (
	"fmt"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An aggregation is one use of an aggregate: its first argument, the word DISTINCT if it needs it, and any OVER clause.
type aggregation struct {
	plan.Measure
	value, prefix, over string
}

func (a aggregation) of(name, value string, others ...string) string {
	return call(name, append([]string{a.prefix + value}, others...)...) + a.over
}

// otherAggregate writes any aggregate but count, sum, avg, min and max.
func (w *Writer) otherAggregate(a aggregation, phase plan.Phase) string {
	entry := function.MeasureNamed(a.Func)
	switch {
	case a.Function != nil:
		return w.Refuse("%s, which is written in Go,", a.Func)
	case phase != plan.Complete && entry.Help == "" || phase == plan.Final && entry.Rollup != entry.Name:
		return w.Refuse("%s in two phases (optimize without partial aggregation, which Spark does itself)", a.Func)
	case entry.Spark != "":
		return a.of(entry.Spark, a.value)
	case a.Func == "approx_count_distinct":
		return a.of("approx_count_distinct", w.Key(a.Args[0]), "0.01D")
	case a.Func == "quantile_cont" || a.Func == "quantile_disc":
		return w.quantile(a)
	case a.Func == "string_agg":
		return w.stringAgg(a)
	}
	return w.Refuse("the aggregate %s", a.Func)
}

// quantile sorts a list of the values, since Spark's percentile_disc takes only numbers, and gives a float.
func (w *Writer) quantile(a aggregation) string {
	t, fraction := a.Args[0].Type(), a.Args[1].(*plan.Literal).Value().Float()
	if holds(t, arrow.MAP) || a.Func == "quantile_cont" && t.ID() != arrow.FLOAT64 {
		return w.Refuse("%s of %s", a.Func, plan.TypeName(t))
	}
	sorted := call("sort_array", a.of("collect_list", a.value), strconv.FormatBool(fraction >= 0))
	return w.each(call("array", sorted), func(list string) string {
		if a.Func == "quantile_disc" {
			share := fmt.Sprintf("ceil(size(%s) * %.15fBD)", list, math.Abs(fraction))
			return call("try_element_at", list, call("greatest", "1", cast(share, "INT")))
		}
		at := fmt.Sprintf("(%sD * greatest(size(%s) - 1, 0))", strconv.FormatFloat(math.Abs(fraction), 'f', -1, 64), list)
		low, high := call("get", list, cast(call("floor", at), "INT")), call("get", list, cast(call("ceil", at), "INT"))
		return fmt.Sprintf("if(%s = %s, %[1]s, (1D - %[3]s %% 1D) * %[1]s + (%[3]s %% 1D) * %[2]s)", low, high, at)
	}) + "[0]"
}

// stringAgg sorts a list of the values with their keys, since Spark's listagg takes no order in a window's frame.
func (w *Writer) stringAgg(a aggregation) string {
	args, order := a.Ordering()
	list := a.of("collect_list", a.value)
	if order != nil {
		left, right, fields := w.Fresh("l"), w.Fresh("r"), []string{"'value'", a.value}
		var branches []string
		for i, key := range order {
			name, ascending, nulls := fmt.Sprint("k", i), "-1", "1"
			if key.Order.Descending {
				ascending = "1"
			}
			if key.Order.NullsFirst {
				nulls = "-1"
			}
			l, r := left+"."+name, right+"."+name
			fields = append(fields, Quote(name), w.Key(key.Expr))
			branches = append(branches, "NOT "+infix("<=>", l, r), fmt.Sprintf("CASE WHEN %s IS NULL THEN %s WHEN %s IS NULL THEN - (%[2]s) WHEN %[1]s < %[3]s THEN %[4]s ELSE - (%[4]s) END", l, nulls, r, ascending))
		}
		rows := call("collect_list", unlessNull(a.value, call("named_struct", fields...))) + a.over
		list = call("array_sort", rows, fmt.Sprintf("(%s, %s) -> %s", left, right, caseOf(append(branches, "0")))) + ".value"
		if a.Distinct {
			list = call("array_distinct", list)
		}
	}
	return call("if", a.of("count", a.value)+" = 0", "NULL", call("array_join", list, w.Expr(args[1])))
}

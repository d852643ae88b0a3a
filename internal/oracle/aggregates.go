package oracle

import (
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func init() { addStage(2, (*generator).statistics) }

// spreadDigits are those of a variance that do not depend on the order of its rows.
const spreadDigits = 3

// otherMeasure draws an aggregate besides count, sum, avg, min and max, whose value is exact.
func (g *generator) otherMeasure(r *relation, arg plan.Expr) (plan.MeasureFunc, []plan.Expr) {
	fraction := plan.LiteralOf(layout.Float(pick(g, 0, 0.25, 0.5, 0.75, 1, -0.25)))
	switch choice := g.IntN(6); {
	case choice < 2:
		return pick[plan.MeasureFunc](g, "bool_and", "bool_or", "count_if"), []plan.Expr{g.test(r, arg)}
	case choice < 3 || !isScalar(arg):
		return "approx_count_distinct", []plan.Expr{arg}
	case choice < 5 && isNumber(arg):
		return "quantile_cont", []plan.Expr{arg, fraction}
	}
	return "quantile_disc", []plan.Expr{arg, fraction}
}

// statistics draws the aggregates that need more than their arguments: a rounding after them, or an order.
func (g *generator) statistics(r *relation) *relation {
	keys := mapped(g.keys(r)[:g.IntN(2)], func(e plan.Expr) plan.Projection { return plan.As(e, nameOf(e)) })
	number := g.columnWhere(r, func(c *plan.Column) bool { return isNumber(c) })
	m := must(plan.NewMeasure("v", pick[plan.MeasureFunc](g, "var_pop", "var_samp", "stddev_pop", "stddev_samp"), number))
	m.Distinct = g.chance(0.15)
	output := call(plan.OpRound, m.Column, intLiteral(spreadDigits))
	if g.chance(0.4) {
		x := g.columnWhere(r, func(c *plan.Column) bool { return c.Type().ID() == arrow.STRING || arrow.IsInteger(c.Type().ID()) })
		m = must(plan.NewMeasure("v", "string_agg", x, stringLiteral("-")))
		order := []plan.SortKey{{Expr: x, Order: g.order()}}
		if m.Distinct = g.chance(0.3); !m.Distinct {
			order = append(g.sortKeys(r), order...)
		}
		m, output = must(m.OrderedBy(order...)), m.Column
	}
	other := g.measure(r)
	grouped := g.add(must(plan.NewAggregate(r.node, keys, other, m)), r)
	kept := plan.Keep(grouped.node.Columns()[:len(keys)+1]...)
	return g.add(must(plan.NewProject(grouped.node, append(kept, plan.As(output, "v"))...)), grouped)
}

// otherAggregate takes the sorted values that are not null, of which there is at least one, and all the rows.
func otherAggregate(m plan.Measure, values []value, args []row) value {
	switch m.Func {
	case "bool_and":
		return boolean(!slices.ContainsFunc(values, func(v value) bool { return !v.isTrue() }))
	case "bool_or":
		return boolean(slices.ContainsFunc(values, value.isTrue))
	case "var_pop", "var_samp", "stddev_pop", "stddev_samp":
		return spread(string(m.Func), values)
	case "quantile_disc", "quantile_cont":
		return blur(quantile(m.Func == "quantile_cont", values, args[0][1].float))
	case "string_agg":
		return joined(m, args)
	}
	panic(rejection{errUnknown})
}

func isModest(v value) bool { return math.Abs(v.float) <= 1e4 }

func spread(name string, values []value) value {
	n := int64(len(values))
	divisor := n
	if strings.HasSuffix(name, "samp") {
		divisor--
	}
	if divisor == 0 {
		return value{}
	}
	mean, squares := new(big.Rat), new(big.Rat)
	for _, v := range values {
		rejectIf(!isModest(v), errAmbiguous)
		mean.Add(mean, new(big.Rat).SetFloat64(v.float))
	}
	mean.Quo(mean, big.NewRat(n, 1))
	for _, v := range values {
		gap := new(big.Rat).Sub(new(big.Rat).SetFloat64(v.float), mean)
		squares.Add(squares, gap.Mul(gap, gap))
	}
	result, _ := squares.Quo(squares, big.NewRat(divisor, 1)).Float64()
	if strings.HasPrefix(name, "stddev") {
		result = math.Sqrt(result)
	}
	_, rest := math.Modf(result * math.Pow10(spreadDigits))
	rejectIf(math.Abs(rest-0.5) < 0.01, errAmbiguous)
	return float(result)
}

func quantile(continuous bool, values []value, fraction float64) value {
	if fraction < 0 {
		slices.Reverse(values)
		fraction = -fraction
	}
	if !continuous {
		for i, v := range values {
			if float64(i+1) >= fraction*float64(len(values)) {
				return v
			}
		}
	}
	at := fraction * float64(len(values)-1)
	low, high := values[int(at)], values[int(math.Ceil(at))]
	if compare(low, high) == 0 {
		return low
	}
	for _, v := range []value{low, high} {
		rejectIf(!isModest(v) || math.Mod(v.float, 1.0/64) != 0, errAmbiguous) // another formula would round otherwise
	}
	return float(low.float + (high.float-low.float)*(at-math.Floor(at)))
}

// joined needs an order that ends with the value, so that rows which tie are alike.
func joined(m plan.Measure, args []row) value {
	_, keys := m.Ordering()
	keysOf := func(r row) row {
		return mapped(slices.Collect(slices.Chunk(r[2:], 2)), func(pair row) value { return pair[0] })
	}
	rows := slices.DeleteFunc(slices.Clone(args), func(r row) bool { return r[0].isNull() })
	slices.SortFunc(rows, func(a, b row) int {
		return compareKeys(keysOf(a), keysOf(b), mapped(keys, func(k plan.SortKey) layout.Order { return k.Order }))
	})
	parts := mapped(rows, func(r row) string { return r[0].text })
	if m.Distinct {
		parts = slices.Compact(parts)
	}
	return text(strings.Join(parts, rows[0][1].text))
}

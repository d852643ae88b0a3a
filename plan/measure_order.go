package plan

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
)

// directions spells each order, for the literal that follows a sort key among a measure's arguments.
var directions = map[layout.Order]string{
	{}: "asc nulls last", {NullsFirst: true}: "asc nulls first",
	{Descending: true}: "desc nulls last", {Descending: true, NullsFirst: true}: "desc nulls first",
}

// OrderedBy returns an aggregate that takes its rows in an order, as in string_agg(x, ',' order by k) or
// percentile_disc(0.1) within group (order by x desc). One whose value cannot depend on the order is returned as it is.
//
// The keys are appended to Args, each before a literal that gives its direction, so whatever rewrites Args keeps them.
func (m Measure) OrderedBy(keys ...SortKey) (Measure, error) {
	entry := function.MeasureNamed(m.Func)
	switch err := errors.Join(m.check(), present(sortExprs(keys))); {
	case err != nil || len(keys) == 0:
		return m, err
	case entry.WindowOnly:
		return m, fmt.Errorf("%s takes its order from its window", m.Func)
	case entry.Typing == function.Quantile && keys[0].Order.Descending:
		// A negative fraction counts from the top, where 0 is the end of the way up.
		fraction := -m.Args[1].(*Literal).value.Float()
		m.Args = []Expr{m.Args[0], floatLiteral(cmp.Or(fraction, 1))}
	case entry.Ordered:
		m.Args = slices.Clone(m.Args)
		read := ColumnsOf(m.Args[0])
		for _, key := range keys {
			if m.Distinct && slices.ContainsFunc(ColumnsOf(key.Expr), func(c *Column) bool { return !slices.Contains(read, c) }) {
				return m, fmt.Errorf("%s(distinct …) can be ordered only by its value, not by %s", m.Func, brief(key.Expr))
			}
			m.Args = append(m.Args, key.Expr, textLiteral(directions[key.Order]))
		}
	}
	return m, nil
}

// Ordering splits Args into the function's own arguments, and the keys that [Measure.OrderedBy] added.
func (m Measure) Ordering() (args []Expr, keys []SortKey) {
	entry := function.MeasureNamed(m.Func)
	if entry == nil || !entry.Ordered || len(m.Args) <= entry.Most {
		return m.Args, nil
	}
	for pair := range slices.Chunk(m.Args[entry.Most:], 2) {
		spelled, _ := constantOf(pair[len(pair)-1], layout.KindString)
		before := len(keys)
		for order, direction := range directions {
			if len(pair) == 2 && direction == spelled.Text() {
				keys = append(keys, SortKey{Expr: pair[0], Order: order})
			}
		}
		if len(keys) == before {
			return m.Args, nil // these are just too many arguments
		}
	}
	return m.Args[:entry.Most], keys
}

func resolveStringAgg(f Op, args []Expr) (_ arrow.DataType, err error) {
	if _, constant := args[1].(*Literal); !constant && (len(ColumnsOf(args[1])) > 0 || IsVolatile(args[1])) {
		return nil, fmt.Errorf("%s needs a constant separator, not %s", f, brief(args[1]))
	}
	if args[1], err = asArgument(string(f), 1, args[1], stringType); err != nil {
		return nil, err
	}
	return stringType, castAll(args[:1], stringType)
}

func resolveQuantile(f Op, args []Expr) (_ arrow.DataType, err error) {
	fraction := math.NaN()
	if l, constant := args[1].(*Literal); constant && isNumber(l.typ) && !l.value.IsNull() {
		fraction, _ = strconv.ParseFloat(l.value.String(), 64)
	}
	if !(math.Abs(fraction) <= 1) {
		return nil, fmt.Errorf("%s needs a constant fraction from 0 to 1, not %s", f, brief(args[1]))
	}
	args[1] = floatLiteral(fraction)
	switch t := args[0].Type(); {
	case f == "quantile_disc" || t.ID() == arrow.TIMESTAMP:
		return t, nil
	case t.ID() == arrow.DATE32:
		return timestampType, castAll(args[:1], timestampType)
	}
	args[0], err = asArgument(string(f), 0, args[0], float64Type)
	return float64Type, err
}

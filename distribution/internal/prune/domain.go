package prune

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/distribution/internal/monotone"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A domain holds every value that a key can have in a row for which a condition is true.
type domain struct {
	intervals []interval // ascending and disjoint
	null      bool
}

type interval struct{ low, high edge }

// An edge with a null value is no limit.
type edge struct {
	value layout.Value
	open  bool
}

var anyValue = domain{intervals: []interval{{}}, null: true}

// compareEdges orders two low edges (side -1) or two high edges (side 1) along the number line.
func compareEdges(a, b edge, side int) int {
	rank := func(e edge) int {
		if e.value.IsNull() {
			return 1
		} else if e.open {
			return -1
		}
		return 0
	}
	if !a.value.IsNull() && !b.value.IsNull() {
		if c := a.value.Compare(b.value); c != 0 {
			return c
		}
	} else if a.value.IsNull() == b.value.IsNull() {
		return 0
	}
	return (rank(a) - rank(b)) * side
}

func (i interval) isEmpty() bool {
	if i.low.value.IsNull() || i.high.value.IsNull() {
		return false
	}
	c := i.low.value.Compare(i.high.value)
	return c > 0 || c == 0 && (i.low.open || i.high.open)
}

func (d domain) intersect(other domain) domain {
	out := domain{null: d.null && other.null}
	for x, y := d.intervals, other.intervals; len(x) > 0 && len(y) > 0; {
		both := x[0]
		if compareEdges(y[0].low, both.low, -1) > 0 {
			both.low = y[0].low
		}
		if compareEdges(y[0].high, both.high, 1) < 0 {
			both.high, y = y[0].high, y[1:]
		} else {
			x = x[1:]
		}
		if !both.isEmpty() {
			out.intervals = append(out.intervals, both)
		}
	}
	return out
}

// intersectionOf halves its work, so that a long list of k <> 1 and k <> 3 is not quadratic.
func intersectionOf(domains []domain) domain {
	if len(domains) == 1 {
		return domains[0]
	}
	return intersectionOf(domains[:len(domains)/2]).intersect(intersectionOf(domains[len(domains)/2:]))
}

func unionOf(domains []domain) domain {
	var out domain
	var pieces []interval
	for _, d := range domains {
		out.null, pieces = out.null || d.null, append(pieces, d.intervals...)
	}
	slices.SortFunc(pieces, func(x, y interval) int { return compareEdges(x.low, y.low, -1) })
	for _, next := range pieces {
		if n := len(out.intervals) - 1; n < 0 || (interval{next.low, out.intervals[n].high}).isEmpty() {
			out.intervals = append(out.intervals, next)
		} else if compareEdges(next.high, out.intervals[n].high, 1) > 0 {
			out.intervals[n].high = next.high
		}
	}
	return out
}

// values lists the domain, if it has only single values.
func (d domain) values() ([]layout.Value, bool) {
	var values []layout.Value
	for _, i := range d.intervals {
		if i.low.value.IsNull() || i.low.value.Compare(i.high.value) != 0 {
			return nil, false
		}
		values = append(values, i.low.value)
	}
	if d.null {
		values = append(values, layout.Null())
	}
	return values, true
}

// counted breaks a few short intervals into their values, where those of the type can be counted.
func (d domain) counted(t arrow.DataType) domain {
	const most = 64
	out := domain{null: d.null}
	for _, i := range d.intervals {
		v, ok := i.low.value.As(t)
		if !ok || v.IsNull() || i.high.value.IsNull() {
			return d
		}
		for v.Compare(i.high.value) <= 0 {
			out.intervals = append(out.intervals, interval{edge{value: v}, edge{value: v}})
			if v, ok = monotone.Step(v, 1); !ok || len(out.intervals) > most {
				return d
			}
		}
	}
	return out
}

// keyDomain is domainOf, with what the condition says of x if the key is a bin of x.
func keyDomain(condition, key plan.Expr) domain {
	d, columns := domainOf(condition, key), plan.ColumnsOf(key)
	if _, computed := key.(*plan.Call); !computed || len(columns) != 1 {
		return d
	}
	calls := monotone.BinsBetween(key, columns[0])
	if calls == nil {
		return d
	}
	// Bins never decrease, so those of an interval lie between those of its ends.
	binned := func(e edge) edge {
		if v, ok := calls.Of(e.value); ok {
			return edge{value: v}
		}
		return edge{}
	}
	values := domainOf(condition, columns[0])
	bins := domain{null: values.null}
	for _, i := range values.intervals {
		bins.intervals = append(bins.intervals, interval{binned(i.low), binned(i.high)})
	}
	return d.intersect(unionOf([]domain{bins}))
}

var mirrored = map[plan.Op]plan.Op{
	plan.OpEqual: plan.OpEqual, plan.OpNotDistinct: plan.OpNotDistinct, plan.OpNotEqual: plan.OpNotEqual,
	plan.OpLess: plan.OpGreater, plan.OpLessEqual: plan.OpGreaterEqual, plan.OpGreater: plan.OpLess, plan.OpGreaterEqual: plan.OpLessEqual,
}

var negated = map[plan.Op]plan.Op{
	plan.OpEqual: plan.OpNotEqual, plan.OpNotEqual: plan.OpEqual,
	plan.OpLess: plan.OpGreaterEqual, plan.OpGreaterEqual: plan.OpLess, plan.OpGreater: plan.OpLessEqual, plan.OpLessEqual: plan.OpGreater,
}

// domainOf returns anyValue for whatever it does not understand.
func domainOf(condition, key plan.Expr) domain { return domainWhere(condition, true, key) }

// domainWhere is the key's domain in the rows for which a condition has the given value, and so is not null.
func domainWhere(condition plan.Expr, is bool, key plan.Expr) domain {
	isKey := func(e plan.Expr) bool { return plan.Equal(monotone.Uncast(e), monotone.Uncast(key)) }
	if isKey(condition) {
		return compared(key, plan.OpEqual, plan.LiteralOf(layout.Bool(is)))
	}
	c, ok := condition.(*plan.Call)
	if !ok {
		return anyValue
	}
	op, args := c.Op(), c.Args()
	if !is && mirrored[op] != "" {
		op = negated[op]
	}
	var parts []domain
	switch {
	case op == plan.OpAnd || op == plan.OpOr:
		for _, arg := range args {
			parts = append(parts, domainWhere(arg, is, key))
		}
		if is == (op == plan.OpOr) {
			return unionOf(parts)
		}
		return intersectionOf(parts)
	case op == plan.OpIn && is && isKey(args[0]):
		for _, option := range args[1:] {
			parts = append(parts, compared(key, plan.OpEqual, option))
		}
		return unionOf(parts)
	case op == plan.OpIsNull && is && isKey(args[0]):
		return domain{null: true}
	case (op == plan.OpIsNull || op == plan.OpIn) && isKey(args[0]):
		return domain{intervals: anyValue.intervals}
	case op == plan.OpNot:
		return domainWhere(args[0], !is, key)
	case mirrored[op] != "" && isKey(args[0]):
		return compared(key, op, args[1])
	case mirrored[op] != "" && isKey(args[1]):
		return compared(key, mirrored[op], args[0])
	}
	return anyValue
}

func compared(key plan.Expr, op plan.Op, operand plan.Expr) domain {
	l, ok := operand.(*plan.Literal)
	if !ok {
		return anyValue
	}
	v := l.Value()
	if v.IsNull() {
		return domain{null: op == plan.OpNotDistinct}
	}
	// k > 19 is k >= 20 where values can be counted, and that rules out a partition that ends at 20.
	beyond := func(by int64) edge {
		if exact, ok := v.As(key.Type()); ok {
			if next, ok := monotone.Step(exact, by); ok {
				return edge{value: next}
			}
		}
		return edge{value: v, open: true}
	}
	switch at := (edge{value: v}); op {
	case plan.OpLess:
		return domain{intervals: []interval{{high: beyond(-1)}}}
	case plan.OpLessEqual:
		return domain{intervals: []interval{{high: at}}}
	case plan.OpGreater:
		return domain{intervals: []interval{{low: beyond(1)}}}
	case plan.OpGreaterEqual:
		return domain{intervals: []interval{{low: at}}}
	case plan.OpNotEqual:
		return domain{intervals: []interval{{high: beyond(-1)}, {low: beyond(1)}}}
	default:
		return domain{intervals: []interval{{at, at}}}
	}
}

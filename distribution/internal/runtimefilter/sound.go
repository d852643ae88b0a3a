package runtimefilter

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// MayFilter reports whether the rows of a join's input (0 is the left) that match nothing can be dropped before it.
// That is not so of a side whose unmatched rows are output.
func MayFilter(kind plan.JoinKind, input int) bool {
	return !joinkind.KeepsUnmatched(kind, input)
}

// A trail is a join's keys on one of its sides, followed down to some node. Every row that reaches the join from
// that side comes from rows of the node with the same keys. So the node's keys include all that reach the join,
// and its rows with other keys than those of the join's other side can be dropped.
type trail struct {
	// keys has an expression for each of the join's keys, or nil where that is lost.
	keys []plan.Expr
	// forked says that a union lies above, so other rows reach the join too.
	forked bool
	// mayFail says that something above can fail.
	mayFail bool
	// fragile says that a key's rows must be dropped all or none. Below an aggregate or a window, dropping some changes
	// its values. The join drops those too, but x / (count(*) - 1) could fail on them first.
	fragile bool
	// pastNullTests takes a filter of only "is not null" tests for no guard. Rules add those once filters are placed.
	pastNullTests bool
}

// trailFrom starts at one input of a join.
func trailFrom(join *plan.HashJoin, input int) trail {
	var t trail
	for _, key := range join.Spec().Keys {
		e := inspect.Side(key, input)
		t.keys, t.mayFail = append(t.keys, usable(e)), t.mayFail || canFail(e)
	}
	return t
}

// usable returns a key only if the row fixes it, and it is cheap to compute once more.
func usable(key plan.Expr) plan.Expr {
	if _, plain := key.(*plan.Column); plain || key != nil && isCheap(key) && !plan.IsVolatile(key) {
		return key
	}
	return nil
}

// isCheap reports whether an expression is small, and reads a column.
func isCheap(key plan.Expr) bool {
	const mostParts = 16
	parts, reads := 0, false
	for part := range plan.WalkExpr(key) {
		_, isColumn := part.(*plan.Column)
		if parts, reads = parts+1, reads || isColumn; parts > mostParts {
			return false
		}
	}
	return reads
}

func canFail(exprs ...plan.Expr) bool {
	return slices.ContainsFunc(exprs, func(e plan.Expr) bool { return scalar.AnyCall(e, trait.CanFail) })
}

// A way is what every trail needs to know of a node, to get to one of its inputs.
type way struct {
	translate func(plan.Expr) plan.Expr // nil if there is no way
	canFail   bool
}

func (s *site) way(input int) way {
	if s.ways == nil {
		s.ways = make([]way, len(s.inputs))
		for i := range s.ways {
			if translate, exprs := passage(s.node, i); !slices.ContainsFunc(exprs, plan.IsVolatile) {
				s.ways[i] = way{translate, canFail(exprs...)}
			}
		}
	}
	return s.ways[input]
}

// into follows a trail at a site's output to one of its inputs. It reports whether any key is left.
func (t trail) into(s *site, input int) (trail, bool) {
	node, way := s.node, s.way(input)
	if way.translate == nil {
		return t, false
	}
	next, found := t, false
	keys := make([]plan.Expr, 0, 4)
	for _, key := range t.keys {
		var below plan.Expr
		// A key that can fail must meet no row that it would not have met.
		if key != nil && (keepsEveryRow(node) || !canFail(key) || t.pastNullTests && dropsOnlyNulls(node)) {
			below = usable(way.translate(key))
		}
		keys, found = append(keys, below), found || below != nil
	}
	if found && !slices.Equal(keys, t.keys) {
		next.keys = slices.Clone(keys)
	}
	var measures []plan.Measure
	switch n := node.(type) {
	case *plan.Union:
		// Its inputs are not all filtered alike.
		next.forked, found = true, found && !t.fragile
	case *plan.HashAggregate:
		measures = n.Measures()
	case *plan.Window:
		measures = n.Measures()
	case *plan.HashJoin:
		next.mayFail = t.mayFail || n.Kind() == plan.Single
	case plan.FilterPasser:
		// Its promise is about conditions, which keep all of a key's rows or none.
		next.fragile, next.mayFail = true, true
	}
	if len(measures) > 0 {
		next.fragile = t.fragile || t.mayFail || mayFailOnPart(measures)
	}
	next.mayFail = next.mayFail || way.canFail
	return next, found
}

// keepsEveryRow is true of a receiver too, since what it drops it may as well keep.
func keepsEveryRow(node plan.Node) bool {
	switch node.(type) {
	case *plan.Exchange, *plan.Project, *plan.Union, *plan.SendFilter, *plan.ApplyFilter:
		return true
	}
	return false
}

func dropsOnlyNulls(node plan.Node) bool {
	filter, ok := node.(*plan.Filter)
	return ok && !slices.ContainsFunc(plan.Conjuncts(filter.Condition()), func(e plan.Expr) bool {
		not, ok := e.(*plan.Call)
		if !ok || not.Op() != plan.OpNot {
			return true
		}
		test, ok := not.Args()[0].(*plan.Call)
		return !ok || test.Op() != plan.OpIsNull
	})
}

// passage returns how an expression of a node's output is written over one input, giving nil where it cannot be, and
// the expressions that the node computes. There is no way through a node whose other rows depend on those dropped,
// such as a limit.
func passage(node plan.Node, input int) (translate func(plan.Expr) plan.Expr, exprs []plan.Expr) {
	columns := node.Inputs()[input].Columns()
	same := func(key plan.Expr) plan.Expr { return over(key, columns) }
	switch n := node.(type) {
	case *plan.Exchange:
		return same, slices.Concat(n.Spec().Target.Keys, inspect.SortExprs(n.Spec().Order))
	case *plan.SendFilter, *plan.ApplyFilter:
		return same, nil
	case *plan.Filter:
		return same, []plan.Expr{n.Condition()}
	case *plan.Unnest:
		return same, []plan.Expr{n.List()}
	case *plan.PartitionSort:
		if _, limited := n.Top(); !limited {
			return same, inspect.SortExprs(n.Keys())
		}
	case *plan.Project:
		return func(key plan.Expr) plan.Expr { return defined(key, n.Columns(), n.Exprs()) }, n.Exprs()
	case *plan.Union:
		return func(key plan.Expr) plan.Expr { return defined(key, n.Columns(), columns) }, nil
	case *plan.HashAggregate:
		groups := inspect.Projected(n.Keys())
		return func(key plan.Expr) plan.Expr {
			return defined(sameForEqual(key), n.Columns()[:len(groups)], groups)
		}, inspect.WithArgs(groups, n.Measures())
	case *plan.Window:
		return func(key plan.Expr) plan.Expr { return fixedBy(same(key), n.PartitionBy()) },
			inspect.WithArgs(slices.Concat(n.PartitionBy(), inspect.SortExprs(n.OrderBy())), n.Measures())
	case *plan.GroupLimit:
		return func(key plan.Expr) plan.Expr { return fixedBy(same(key), n.Spec().PartitionBy) },
			slices.Concat(n.Spec().PartitionBy, inspect.SortExprs(n.Spec().OrderBy))
	case *plan.HashJoin:
		return joinPassage(n, input)
	case plan.FilterPasser:
		return func(key plan.Expr) plan.Expr {
			if !scalar.ReadsOnly(key, n.PassedColumns()) {
				return nil
			}
			return same(key)
		}, nil
	}
	return nil, nil
}

// joinPassage never enters a side that is padded: dropping a row there would pad its partner, and make a new row.
// Where every output row has a match, a key also crosses to the other side's equal key.
func joinPassage(join *plan.HashJoin, input int) (translate func(plan.Expr) plan.Expr, exprs []plan.Expr) {
	kind, keys := join.Kind(), join.Spec().Keys
	if !MayFilter(kind, 1-input) {
		return nil, nil
	}
	return func(key plan.Expr) plan.Expr {
		if own := over(key, join.Inputs()[input].Columns()); own != nil || !MayFilter(kind, input) {
			return own
		}
		for _, equal := range keys {
			from, to := inspect.Side(equal, 1-input), inspect.Side(equal, input)
			if plan.Equal(key, from) {
				return to
			}
			if c, ok := from.(*plan.Column); ok {
				if crossed := defined(sameForEqual(key), []*plan.Column{c}, []plan.Expr{to}); crossed != nil {
					return crossed
				}
			}
		}
		return nil
	}, inspect.JoinExprs(join.Spec())
}

func over(key plan.Expr, columns []*plan.Column) plan.Expr {
	if c, plain := key.(*plan.Column); plain && slices.Contains(columns, c) || !plain && scalar.ReadsOnly(key, columns) {
		return key
	}
	return nil
}

// defined puts in place of each column of a key its definition, if all have one.
func defined[E plan.Expr](key plan.Expr, columns []*plan.Column, definitions []E) plan.Expr {
	if key == nil {
		return nil
	}
	if c, plain := key.(*plan.Column); plain {
		if at := slices.Index(columns, c); at >= 0 {
			return definitions[at]
		}
		return nil
	}
	with := map[*plan.Column]plan.Expr{}
	for _, c := range plan.ColumnsOf(key) {
		at := slices.Index(columns, c)
		if at < 0 {
			return nil
		}
		with[c] = definitions[at]
	}
	replaced, err := plan.Substitute(key, with)
	if err != nil {
		return nil // too large
	}
	return replaced
}

// sameForEqual returns a key unless it could tell equal columns apart, as a cast to string does 0.0 and -0.0.
func sameForEqual(key plan.Expr) plan.Expr {
	if _, plain := key.(*plan.Column); plain || !slices.ContainsFunc(plan.ColumnsOf(key), func(c *plan.Column) bool { return scalar.HasEqualVariants(c.Type()) }) {
		return key
	}
	return nil
}

// fixedBy returns a key if rows that are equal on some expressions are equal on it.
func fixedBy(key plan.Expr, exprs []plan.Expr) plan.Expr {
	among := func(e plan.Expr) bool { return scalar.Index(exprs, e) >= 0 }
	if key == nil || among(key) {
		return key
	}
	if slices.ContainsFunc(plan.ColumnsOf(key), func(c *plan.Column) bool { return !among(c) }) {
		return nil
	}
	return sameForEqual(key)
}

// mayFailOnPart reports whether a measure could fail on part of a group and not on the whole, as a sum whose
// terms cancel can overflow. One of 38 digits is taken not to, as it is when a partial phase sums part of a group.
func mayFailOnPart(measures []plan.Measure) bool {
	return slices.ContainsFunc(measures, func(m plan.Measure) bool {
		return m.Func == plan.Sum && arrow.IsInteger(m.Column.Type().ID()) || !slices.Contains([]plan.MeasureFunc{plan.Sum, plan.Count, plan.Min, plan.Max, plan.Avg}, m.Func)
	})
}

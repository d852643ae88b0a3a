package rules

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// mergeLimits takes the slice of a slice.
var mergeLimits = New("MergeLimits", "joins limits that follow each other", func(outer *plan.Limit) (plan.Node, error) {
	inner, ok := outer.Input().(*plan.Limit)
	if !ok || outer.Offset() > math.MaxInt64-inner.Offset() {
		return outer, nil
	}
	count := outer.Count()
	if inner.Count() != math.MaxInt64 {
		count = min(count, max(inner.Count()-outer.Offset(), 0))
	}
	return plan.NewLimit(inner.Input(), count, inner.Offset()+outer.Offset())
})

// pushLimitThroughProject is sound because a projection keeps the number and order of rows. A limit gathers its
// rows into one partition, so it must stay above partition_id().
var pushLimitThroughProject = New("PushLimitThroughProject", "limits before a projection", func(l *plan.Limit) (plan.Node, error) {
	p, ok := l.Input().(*plan.Project)
	// Under an offset alone, nearly every row would be gathered and then computed on one core.
	if !ok || l.Count() == math.MaxInt64 || slices.ContainsFunc(p.Exprs(), plan.IsVolatile) {
		return l, nil
	}
	below, err := l.WithInputs(p.Input())
	if err != nil {
		return nil, err
	}
	return p.WithInputs(below)
})

// topK has a sort keep only the rows that the limit over it looks at: those it skips, and those it returns.
var topK = New("TopK", "makes a sort under a limit keep only its first rows", func(l *plan.Limit) (plan.Node, error) {
	s, ok := l.Input().(*plan.Sort)
	if !ok || l.End() == math.MaxInt64 {
		return l, nil
	}
	if top, limited := s.Top(); !limited || top > l.End() {
		s = s.WithTop(l.End())
	}
	if l.Offset() == 0 {
		return s, nil
	}
	return inspect.WithInputs(l, s)
})

// limitInputs is sound because a union or a join promises no order, so any rows will do, and each row of these
// inputs gives at least one of the output. A limit gathers its rows, so one is added only where it cuts most.
var limitInputs = define("LimitInputs", "limits the inputs of a union, and the kept side of an outer join, under a limit", func(r *run, l *plan.Limit) (_ plan.Node, err error) {
	const leastCut = 100
	j, isJoin := l.Input().(*plan.Join)
	_, isUnion := l.Input().(*plan.Union)
	if !isJoin && !isUnion || l.End() == 0 || r.impure(l.Input()) {
		return l, nil
	}
	inputs := slices.Clone(l.Input().Inputs())
	for side, input := range inputs {
		if r.rows(input) <= leastCut*float64(l.End()) || isJoin && (!keepsEveryRow(j.Kind(), side) || j.Kind() == plan.Full) {
			continue
		}
		if inputs[side], err = plan.NewLimit(input, l.End(), 0); err != nil {
			return nil, err
		}
	}
	input, err := inspect.WithInputs(l.Input(), inputs...)
	if err != nil {
		return nil, err
	}
	return inspect.WithInputs(l, input)
})

// dropUnseenSort removes a sort whose order ends at a node that neither needs nor keeps it. A limit, a write and
// a planner's own node can see the order, and a top-k chooses rows by it.
var dropUnseenSort = define("DropUnseenSort", "removes a sort whose order nothing can see", func(r *run, node plan.Node) (plan.Node, error) {
	switch node.(type) {
	case *plan.Join, *plan.Aggregate, *plan.Window, *plan.Unnest, *plan.Union, *plan.Sort, *plan.Repartition:
	default:
		return node, nil
	}
	if r.impure(node) {
		return node, nil
	}
	return inspect.MapInputs(node, r.withoutSort)
})

func (r *run) withoutSort(node plan.Node) (plan.Node, error) {
	switch n := node.(type) {
	case *plan.Sort:
		if _, limited := n.Top(); !limited {
			return r.withoutSort(n.Input())
		}
	case *plan.Filter, *plan.Project:
		input, err := r.withoutSort(n.Inputs()[0])
		if err != nil || r.impure(n) {
			return n, err
		}
		return inspect.WithInputs(n, input)
	}
	return node, nil
}

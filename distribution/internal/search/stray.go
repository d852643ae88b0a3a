package search

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// withNullsMoved lays out a partial aggregate whose keys are in place except where they are null, as an outer join's
// padded key is. Only the groups with a null move: the rows are read twice, once for each kind.
func (e *searcher) withNullsMoved(partial *alternative) *alternative {
	const leastRows = 1000 // fewer are not worth three more nodes
	if e.DisableSharing || e.DisableRelationships || partial.rows() < leastRows || !partial.HasStrayNulls() {
		return nil
	}
	// An engine with no sharing runs the subplan for each use. If their rows differed, one could be in both or in neither.
	if rows := partial.node.(*plan.HashAggregate); !facts.Repeatable(rows.Input()) || slices.ContainsFunc(proof.GroupKeys(rows), plan.IsVolatile) {
		return nil
	}
	layouts := e.VisibleProperties(partial.node, partial.State).Partitionings
	at := slices.IndexFunc(layouts, func(p plan.Partitioning) bool { return p.StrayNulls && len(p.Keys) > 0 })
	if at < 0 {
		return nil
	}
	e.subplans++
	subplan := &plan.Subplan{Name: fmt.Sprint("groups", e.subplans), Root: partial.node}
	placed, _ := e.useOf(subplan, layouts[at], false)
	strays, target := e.useOf(subplan, layouts[at], true)
	if placed == nil || strays == nil {
		return nil
	}
	spec := plan.ExchangeSpec{Target: target, Mapping: e.allToAll(strays, partial.Partitions), Reason: "the aggregate needs equal keys together, and only the null ones are not"}
	spec.Kind = kindOf(spec, proof.Route{})
	moved := e.addExchange(strays, spec)
	if moved == nil {
		return nil
	}
	u, err := plan.NewUnionOf(partial.node.Columns(), placed.node, moved.node)
	if err != nil {
		return nil
	}
	alt := e.place(u.Interleave(), placed, moved)
	if alt != nil {
		alt.estimate, alt.largest = partial.estimate, partial.largest
		alt.cost = partial.cost.Plus(e.Model.Process(partial.rows())).
			Plus(e.Model.Exchange(strays.size(), cost.Route{Routed: 1, Targets: partial.Partitions, Channels: spec.Mapping.Channels()}))
	}
	return e.inPlace(alt, partial)
}

// useOf reads the rows of a subplan that have a null in some key of a layout, or the others. It restates the layout over them.
func (e *searcher) useOf(subplan *plan.Subplan, p plan.Partitioning, nulls bool) (*alternative, plan.Partitioning) {
	var columns []*plan.Column
	var ordinals []int
	renamed := map[*plan.Column]plan.Expr{}
	for i, c := range subplan.Root.Columns() {
		columns, ordinals = append(columns, plan.NewColumn(c.Qualifier(), c.Name(), c.Type())), append(ordinals, i)
		renamed[c] = columns[i]
	}
	var use plan.Node
	use, err := plan.NewShared(subplan, columns, ordinals)
	if err == nil && !nulls { // the first use defines the subplan
		use, err = use.WithInputs(subplan.Root)
	}
	if err != nil {
		return nil, p
	}
	state, err := e.Verify(e.ctx, use)
	call := func(op plan.Op, args ...plan.Expr) (result plan.Expr) {
		if err == nil {
			result, err = plan.NewCall(op, args...)
		}
		return result
	}
	target, tests := plan.Partitioning{Layout: layout.WithoutBounds(p.Layout), Keys: make([]plan.Expr, len(p.Keys))}, make([]plan.Expr, len(p.Keys))
	for i := 0; err == nil && i < len(p.Keys); i++ {
		target.Keys[i], err = plan.Substitute(p.Keys[i], renamed)
		if tests[i] = call(plan.OpIsNull, target.Keys[i]); !nulls {
			tests[i] = call(plan.OpNot, tests[i])
		}
	}
	condition := tests[0]
	if len(tests) > 1 && nulls {
		condition = call(plan.OpOr, tests...)
	} else if len(tests) > 1 {
		condition = call(plan.OpAnd, tests...)
	}
	if err != nil {
		return nil, p
	}
	input := &alternative{node: use, State: state, estimate: e.estimator.Of(use)}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewFilter(n, condition) }), target
}

// Package sorted gives joins and aggregates their forms that need no hash table, wherever their inputs are proven sorted.
//
// It runs on a finished plan and adds no sort. So nothing but another such form depends on the order that these give,
// and an engine may run them all as the hash forms.
package sorted

import (
	"context"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Use returns a physical plan with merge joins and streaming aggregates where they can run.
func Use(ctx context.Context, root plan.Node) (plan.Node, error) {
	if !inspect.Has(root, beginsOrder) || !hasOrderBelowUser(root) {
		return root, nil
	}
	root, _, err := use(ctx, proof.NewAnalysis(), root)
	return root, err
}

// hasOrderBelowUser reports whether an order may reach a join or an aggregate. Most plans sort only their result.
func hasOrderBelowUser(node plan.Node) bool {
	if inspect.Is[*plan.HashJoin](node) || inspect.Is[*plan.HashAggregate](node) {
		return inspect.Has(node, beginsOrder) || inspect.Has(node, inspect.Is[*plan.Shared])
	}
	return slices.ContainsFunc(node.Inputs(), hasOrderBelowUser)
}

func beginsOrder(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Scan:
		return len(n.Table().Order()) > 0
	case *plan.PartitionSort, plan.Deriver:
		return true
	}
	return false
}

func use(ctx context.Context, a *proof.Analysis, node plan.Node) (_ plan.Node, _ proof.State, err error) {
	inputs := slices.Clone(node.Inputs())
	in := make([]proof.State, len(inputs))
	for i := range inputs {
		if inputs[i], in[i], err = use(ctx, a, inputs[i]); err != nil {
			return nil, proof.State{}, err
		}
	}
	if node, err = inspect.WithInputs(node, inputs...); err != nil {
		return nil, proof.State{}, err
	}
	var form plan.Node
	switch n := node.(type) {
	case *plan.Shared:
		state, err := a.Verify(ctx, n)
		return n, state, err
	case *plan.HashJoin:
		form = merging(n, in[0], in[1])
	case *plan.HashAggregate:
		if streaming, err := n.Streamed(); err == nil && len(in[0].Order) > 0 {
			form = streaming
		}
	}
	if form != nil && a.Unmet(form, in) == "" {
		node = form
	}
	out := a.Terms.DeriveFacts(node, in)
	return node, proof.State{Props: a.DeriveProps(node, out, in), Facts: out}, ctx.Err()
}

// merging lists a join's keys in an order by which both inputs are sorted. It returns nil if there is none.
func merging(join *plan.HashJoin, left, right proof.State) plan.Node {
	spec := join.Spec()
	if len(spec.Keys) == 0 || len(left.Order) == 0 || len(right.Order) == 0 {
		return nil
	}
	spec.Keys, spec.Sorted = slices.Clone(spec.Keys), nil
	for len(spec.Sorted) < len(spec.Keys) {
		if !sortByOneMore(&spec, left, right) {
			return nil
		}
	}
	merge, err := plan.NewHashJoin(join.Left(), join.Right(), spec)
	if err != nil {
		return nil
	}
	return merge
}

// sortByOneMore finds the key that follows those already in spec.Sorted, and moves it there.
func sortByOneMore(spec *plan.JoinSpec, left, right proof.State) bool {
	at := len(spec.Sorted)
	for k := at; k < len(spec.Keys); k++ {
		spec.Keys[at], spec.Keys[k] = spec.Keys[k], spec.Keys[at]
		for _, order := range []layout.Order{{}, {NullsFirst: true}, {Descending: true}, {Descending: true, NullsFirst: true}} {
			if spec.Sorted = append(spec.Sorted[:at], order); proof.CanMerge(*spec, left, right) {
				return true
			}
		}
	}
	return false
}

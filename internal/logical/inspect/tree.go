package inspect

import (
	"iter"
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Is reports whether a node is an N.
func Is[N plan.Node](node plan.Node) bool {
	_, ok := node.(N)
	return ok
}

// Has reports whether some node of a plan passes a test.
func Has(root plan.Node, holds func(plan.Node) bool) bool {
	return holds(root) || slices.ContainsFunc(root.Inputs(), func(input plan.Node) bool { return Has(input, holds) })
}

// IsBroadcast reports whether a node is an exchange that gives every partition all the rows.
func IsBroadcast(n plan.Node) bool {
	x, ok := n.(*plan.Exchange)
	return ok && x.Spec().Kind == plan.ExchangeBroadcast
}

// ReadsBroadcast reports whether a node is a broadcast, or only filters and projects one.
func ReadsBroadcast(n plan.Node) bool {
	switch n.(type) {
	case *plan.Filter, *plan.Project:
		return ReadsBroadcast(n.Inputs()[0])
	}
	return IsBroadcast(n)
}

// IsPlaced reports whether a node's meaning depends on how its input is partitioned, so that the input must stay as it is.
func IsPlaced(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Exchange, *plan.PartitionSort, *plan.PartitionLimit:
		return true
	case *plan.HashAggregate:
		return n.Phase() == plan.Partial || n.Streams()
	case *plan.HashJoin:
		return len(n.Spec().Sorted) > 0
	case *plan.Union:
		return n.Interleaved()
	}
	return false
}

// Scans yields the scans of a plan, in the order of [plan.Walk].
func Scans(root plan.Node) iter.Seq[*plan.Scan] {
	return func(yield func(*plan.Scan) bool) {
		for node := range plan.Walk(root) {
			if scan, ok := node.(*plan.Scan); ok && !yield(scan) {
				return
			}
		}
	}
}

// BelowRuntimeFilters returns the first node, from this one down, that neither sends nor applies a runtime filter.
func BelowRuntimeFilters(node plan.Node) plan.Node {
	for Is[*plan.SendFilter](node) || Is[*plan.ApplyFilter](node) {
		node = node.Inputs()[0]
	}
	return node
}

// WithInputs is [plan.Node.WithInputs], but gives the node itself for its own inputs.
func WithInputs(node plan.Node, inputs ...plan.Node) (plan.Node, error) {
	if slices.Equal(inputs, node.Inputs()) {
		return node, nil
	}
	return node.WithInputs(slices.Clone(inputs)...) // the copy lets a caller keep its list on the stack
}

// InputsOf returns a copy of a node's inputs, for the caller to change.
func InputsOf(node plan.Node) []plan.Node { return append(make([]plan.Node, 0, 2), node.Inputs()...) }

// MapInputs is [WithInputs] with f of each input.
func MapInputs(node plan.Node, f func(plan.Node) (plan.Node, error)) (plan.Node, error) {
	inputs := InputsOf(node)
	for i, input := range inputs {
		var err error
		if inputs[i], err = f(input); err != nil {
			return nil, err
		}
	}
	return WithInputs(node, inputs...)
}

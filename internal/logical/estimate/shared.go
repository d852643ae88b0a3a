package estimate

import "github.com/unshuffle-go/unshuffle/plan"

// findSenders notes the runtime filters that are sent in the part of a plan that has not been estimated.
func (e *Estimator) findSenders(node plan.Node) {
	if e.relations[node] != nil {
		return
	}
	if send, ok := node.(*plan.SendFilter); ok {
		e.senders[send.Spec().Filter] = send
	}
	for _, input := range node.Inputs() {
		e.findSenders(input)
	}
}

// applyFilter goes by the filter's own estimate where its sender has not been seen.
func (e *Estimator) applyFilter(n *plan.ApplyFilter, in *Relation) *Relation {
	spec := n.Spec()
	send := e.senders[spec.Filter]
	if send == nil {
		return in.Limit(in.Rows * spec.EstimatedShare)
	}
	delete(e.senders, spec.Filter) // an unsound plan may have a cycle
	sent := e.of(send)
	e.senders[spec.Filter] = send
	keys := make([]plan.JoinKey, len(spec.Keys))
	for i, key := range spec.Keys {
		keys[i] = plan.JoinKey{Left: key, Right: send.Spec().Keys[i], NullsMatch: spec.Filter.NullsMatch[i]}
	}
	return in.Reduce(sent, keys)
}

// shared estimates a use of a subplan. A leaf goes by the subplan as it was first made.
func (e *Estimator) shared(n *plan.Shared, in []*Relation) *Relation {
	root := n.Subplan().Root
	if len(n.Inputs()) > 0 {
		root = n.Inputs()[0]
	} else {
		in = []*Relation{e.Of(root)}
	}
	projections := make([]plan.Projection, len(n.Columns()))
	for i, c := range n.Columns() {
		projections[i] = plan.Projection{Column: c, Expr: root.Columns()[n.Ordinals()[i]]}
	}
	return in[0].Project(projections)
}

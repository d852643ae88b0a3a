package share

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A broadcast is the rows of one table that several joins are sent.
type broadcast struct {
	uses []*plan.Exchange
	// merged has the columns and the filters' senders of all the uses, and names the renaming of each but the first.
	merged plan.Node
	names  []renaming
}

// Broadcasts sends once the rows of a table that a finished plan broadcasts to several joins, as each channel of a
// union does its calendar. Their runtime filters stay, since a sender in the shared subplan sees the keys of every use.
func Broadcasts(root plan.Node, estimator *estimate.Estimator) (plan.Node, error) {
	if !mayRepeat(root) {
		return root, nil
	}
	found := repeatedBroadcasts(root, estimator)
	if len(found) == 0 {
		return root, nil
	}
	r := reuser{leaves: map[plan.Node]*plan.Shared{}, defined: map[*plan.Subplan]bool{}, received: map[*plan.RuntimeFilter]bool{}}
	for i, b := range found {
		x, err := b.uses[0].WithInputs(b.merged)
		if err != nil {
			return nil, err
		}
		subplan := &plan.Subplan{Name: fmt.Sprint("b", i+1), Root: x}
		for k, use := range b.uses {
			if r.leaves[use], err = useOf(subplan, use.Columns(), b.names, k); err != nil {
				return nil, err
			}
		}
	}
	r.noteReceivers(root)
	return r.rebuilt(root)
}

func repeatedBroadcasts(root plan.Node, estimator *estimate.Estimator) (found []*broadcast) {
	const mostTried = 16
	byTable, sendsSlices := map[*plan.Table][]*broadcast{}, sendersOfSlices(root)
	for node := range plan.Walk(root) {
		if !inspect.Is[*plan.HashJoin](node) {
			continue
		}
		for _, input := range node.Inputs() {
			if !inspect.IsBroadcast(input) || facts.Replicated(input) {
				continue
			}
			x := input.(*plan.Exchange)
			rows, table := unreceived(x.Input())
			if rows == nil || len(x.Spec().Order) > 0 || inspect.Has(rows, sendsSlices) || rows != x.Input() && isCut(root, x.Input(), rows, estimator) {
				continue
			}
			others := byTable[table]
			if !slices.ContainsFunc(others[max(len(others)-mostTried, 0):], func(b *broadcast) bool { return b.add(x, rows) }) {
				found = append(found, &broadcast{uses: []*plan.Exchange{x}, merged: rows})
				byTable[table] = append(others, found[len(found)-1])
			}
		}
	}
	return slices.DeleteFunc(found, func(b *broadcast) bool { return len(b.uses) == 1 })
}

// sendersOfSlices finds the senders whose columns must stay as they are, since their receivers' slices are stated over them.
func sendersOfSlices(root plan.Node) func(plan.Node) bool {
	var sliced smallmap.Set[*plan.RuntimeFilter]
	for node := range plan.Walk(root) {
		if apply, ok := node.(*plan.ApplyFilter); ok && apply.Spec().Slices.Layout != nil {
			sliced.Add(apply.Spec().Filter)
		}
	}
	return func(node plan.Node) bool {
		send, ok := node.(*plan.SendFilter)
		return ok && sliced.Has(send.Spec().Filter)
	}
}

// unreceived returns a plan that only filters and projects a table, without the receivers in it. It gives nil for any other,
// and for one with a volatile call: no filter may pass that, and an engine with no sharing would repeat it for each use.
func unreceived(node plan.Node) (plan.Node, *plan.Table) {
	switch n := node.(type) {
	case *plan.Scan:
		return n, n.Table()
	case *plan.ApplyFilter:
		return unreceived(n.Input())
	case *plan.Filter, *plan.Project, *plan.SendFilter:
		if input, table := unreceived(n.Inputs()[0]); input != nil && !slices.ContainsFunc(inspect.Exprs(n), plan.IsVolatile) {
			rebuilt, _ := inspect.WithInputs(n, input) // it has the same columns
			return rebuilt, table
		}
	}
	return nil, nil
}

// isCut reports whether receivers leave clearly fewer rows, so that the filters sent above them would be weaker without.
func isCut(root, received, whole plan.Node, estimator *estimate.Estimator) bool {
	const leastKept = 0.9
	estimator.Of(root) // so that every filter's sender is known
	return estimator.Of(received).Rows < leastKept*estimator.Of(whole).Rows
}

// add reports whether an exchange, which broadcasts some rows, has become one more use.
func (b *broadcast) add(x *plan.Exchange, rows plan.Node) bool {
	if plan.Partitions(x) != plan.Partitions(b.uses[0]) {
		return false
	}
	merged, names, err := merge(b.merged, rows)
	if err == nil {
		b.uses, b.merged, b.names = append(b.uses, x), merged, append(b.names, names)
	}
	return err == nil
}

// A reuser puts uses in the place of broadcasts.
type reuser struct {
	leaves   map[plan.Node]*plan.Shared
	defined  map[*plan.Subplan]bool
	received map[*plan.RuntimeFilter]bool // by what is left of the plan
}

func (r reuser) noteReceivers(node plan.Node) {
	if r.leaves[node] != nil {
		return
	}
	if apply, ok := node.(*plan.ApplyFilter); ok {
		r.received[apply.Spec().Filter] = true
	}
	for _, input := range node.Inputs() {
		r.noteReceivers(input)
	}
}

// rebuilt puts each subplan below its first use, and leaves out the senders that have lost their receivers.
func (r reuser) rebuilt(node plan.Node) (_ plan.Node, err error) {
	if send, ok := node.(*plan.SendFilter); ok && !r.received[send.Spec().Filter] {
		return r.rebuilt(send.Input())
	}
	if use := r.leaves[node]; use != nil {
		subplan := use.Subplan()
		if r.defined[subplan] {
			return use, nil
		}
		r.defined[subplan] = true
		if subplan.Root, err = r.rebuilt(subplan.Root); err != nil {
			return nil, err
		}
		return use.WithInputs(subplan.Root)
	}
	inputs, err := slice.TryMap(node.Inputs(), r.rebuilt)
	if err != nil {
		return nil, err
	}
	return inline.WithInputs(node, inputs)
}

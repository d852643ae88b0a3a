package proof

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// RequirementsOf returns what a node asks for, with at most one of Broadcast, AnyPartitioning and Keys set for each input.
// Where one partition is all that could meet them jointly, it asks that of every input.
func RequirementsOf(node plan.Node) []plan.Requirement {
	needs := make([]plan.Requirement, len(node.Inputs()))
	if r, ok := node.(plan.Requirer); ok {
		copy(needs, r.Requirements())
	}
	var keys []plan.Expr
	spread, joint := false, true
	for i, need := range needs {
		if need.Broadcast {
			needs[i] = plan.Requirement{Broadcast: true, Order: need.Order}
			continue
		}
		if spread = true; need.AnyPartitioning {
			needs[i].Keys = nil
			continue
		}
		if keys == nil {
			keys = need.Keys
		}
		joint = joint && len(need.Keys) > 0 && slices.EqualFunc(need.Keys, keys, func(x, y plan.Expr) bool { return arrow.TypeEqual(x.Type(), y.Type()) })
	}
	for i := 0; (!spread || !joint) && i < len(needs); i++ {
		needs[i] = plan.Requirement{Order: needs[i].Order}
	}
	return needs
}

func (a *Analysis) unmetByStated(node plan.Node, in []State) string {
	var keyed []Side
	for i, need := range RequirementsOf(node) {
		switch s := in[i]; {
		case s.Replicated && !need.Broadcast:
			return "each row once"
		case !s.IsSortedBy(s.OrderOf(need.Order)):
			return fmt.Sprintf("its input sorted by %v", need.Order)
		case need.Broadcast && !s.Replicated && s.Partitions > 1:
			return fmt.Sprintf("a broadcast of input %d", i+1)
		case !need.Broadcast && !need.AnyPartitioning && len(need.Keys) == 0 && s.Partitions > 1:
			return "one partition"
		case s.Partitions != in[0].Partitions:
			return "equally many partitions"
		case len(need.Keys) > 0:
			keyed = append(keyed, a.sideOn(s, need.Keys))
		}
	}
	return unless(keyed == nil || a.Colocated(keyed), "rows with equal keys in one partition")
}

// stated returns those of a foreign node's claims that a run can check, or else an error for one that cannot hold.
func (a *Analysis) stated(node plan.Deriver, in []State) (plan.Properties, error) {
	given := make([]plan.Properties, len(in))
	for i, input := range node.Inputs() {
		given[i] = a.VisibleProperties(input, in[i])
	}
	claimed, partitions := node.Properties(given), plan.Partitions(node)
	switch {
	case claimed.Replicated && partitions > 1:
		return plan.Properties{}, fmt.Errorf("%v claims to have every row in each of %d partitions, so its rows would be repeated", node, partitions)
	case len(claimed.Empty) > 0 && len(claimed.Empty) != partitions:
		return plan.Properties{}, fmt.Errorf("%v has %d partitions, but says of %d whether they are empty", node, partitions, len(claimed.Empty))
	case slices.Contains(inspect.SortExprs(claimed.Order), nil):
		return plan.Properties{}, fmt.Errorf("%v claims an order with a key missing", node)
	}
	// A partition that is taken for empty is never read. A run checks that claim beforehand, which it can where there are no input rows.
	checkable := func(p int) bool { return slice.Every(in, func(s State) bool { return s.isEmpty(p) }) }
	out, empty := plan.Properties{Order: claimed.Order}, make([]bool, partitions)
	copy(empty, claimed.Empty)
	for _, p := range claimed.Partitionings {
		p, err := checkedLayout(p, partitions, len(in) == 0)
		if err != nil {
			return plan.Properties{}, fmt.Errorf("%v claims a layout that it cannot have: %w", node, err)
		}
		if slices.ContainsFunc(p.Keys, func(key plan.Expr) bool { return !scalar.ReadsOnly(key, node.Columns()) }) {
			continue
		}
		if r, ok := p.Layout.(*layout.Range); ok && !p.StrayNulls {
			for i, bounds := range r.Bounds() {
				if empty[i] = empty[i] || bounds.Empty; bounds.Empty && !checkable(i) {
					p.Layout = layout.WithoutBounds(p.Layout)
				}
			}
		} else {
			p.Layout = layout.WithoutBounds(p.Layout)
		}
		out.Partitionings = append(out.Partitionings, p)
	}
	out.Empty = emptyWhere(partitions, func(p int) bool { return empty[p] && checkable(p) })
	return out, nil
}

func checkedLayout(p plan.Partitioning, partitions int, leaf bool) (plan.Partitioning, error) {
	p, err := plan.ByProduct(p) // which checks a lone field's keys against its layout
	if err != nil {
		return p, err
	}
	if n := p.Layout.Partitions(); n != partitions {
		return p, fmt.Errorf("%v has %d partitions, and the node has %d", p, n, partitions)
	}
	if layout.IsDeferred(p.Layout) && leaf {
		return p, errors.New("a leaf's range needs split points")
	}
	return p, nil
}

// statedProps claims nothing of a node whose claims cannot hold. The verifier refuses it.
func (a *Analysis) statedProps(node plan.Deriver, out *Facts, in []State) *Props {
	stated, _ := a.stated(node, in)
	p := &Props{Partitions: plan.Partitions(node), Order: out.OrderOf(stated.Order), Empty: stated.Empty}
	for _, c := range stated.Partitionings {
		p.add(a.claimOf(c, out, ""))
	}
	return p
}

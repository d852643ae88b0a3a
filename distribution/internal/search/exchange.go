package search

import (
	"cmp"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// exchange makes a move. It keeps the given order, which holds of the input, and otherwise any order that is free to keep.
func (e *searcher) exchange(consumer plan.Node, m move, t proof.Target, order []plan.SortKey) *alternative {
	if m.stays {
		staying := *m.from
		staying.cost = m.cost
		return &staying
	}
	partitioning, ok := m.side.Partitioning(t)
	if !ok {
		return nil
	}
	partitioning.StrayNulls = m.route.Stray
	spec := plan.ExchangeSpec{Target: partitioning, Mapping: m.route.Mapping, Order: order}
	separate := proof.FeedsOneEach(spec.Mapping)
	// Between related ranges an output has only a few neighbouring inputs, so reading them in turn costs little.
	ranged := layout.IsFixed(t.Layout) && layoutinfo.Ordering(t.Layout) != nil
	if len(order) == 0 && (m.route.Routed == 0 || separate || ranged && m.route.View != nil) {
		spec.Order = proof.SpellerOf(m.from.node, m.from.Facts).SpellOrder(m.from.Order)
	}
	spec.InTurn = len(spec.Order) > 0 && (separate || e.AscendsInTurn(m.from.State, spec.Order))
	if len(order) == 0 && !spec.InTurn {
		spec.Order = nil
	}
	spec.Kind, spec.Reason = kindOf(spec, m.route), e.reason(consumer, m, t)
	alt := e.addExchange(m.from, spec)
	if alt != nil {
		alt.cost, alt.largest, alt.Claims[0].Owner = m.cost, m.largest, cmp.Or(t.Owner, alt.Claims[0].Owner)
	}
	return alt
}

func (e *searcher) addExchange(input *alternative, spec plan.ExchangeSpec) *alternative {
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewExchange(n, spec) })
}

func kindOf(spec plan.ExchangeSpec, r proof.Route) plan.ExchangeKind {
	switch single := spec.Mapping.Targets() == 1; {
	case single && len(spec.Order) > 0 && !spec.InTurn:
		return plan.ExchangeMerge
	case single:
		return plan.ExchangeGather
	case len(spec.Target.Keys) == 0:
		return plan.ExchangeRoundRobin
	case r.View != nil && r.Routed == 0:
		return plan.ExchangeGroup
	case r.View != nil && r.Kind == layout.TargetFiner:
		return plan.ExchangeSplit
	case !layoutinfo.IsRanged(spec.Target.Layout):
		return plan.ExchangeHash
	}
	return plan.ExchangeRange
}

// allToAll pairs every partition that may have rows with each of so many targets.
func (e *searcher) allToAll(input *alternative, targets int) layout.Mapping {
	m := e.AllToAll(input.Partitions, targets)
	if e.DisableRelationships {
		return m
	}
	return m.Without(input.Empty)
}

// gather brings an input to one partition. It merges by order, or reads the partitions in turn if that keeps
// the order or there is none: a sort's order may be on columns that are no longer there.
func (e *searcher) gather(input *alternative, order []plan.SortKey, reason string) *alternative {
	if input == nil || input.Partitions == 1 {
		return input
	}
	spec := plan.ExchangeSpec{Target: plan.Partitioning{Layout: layout.Single{}}, Mapping: e.allToAll(input, 1), Order: order, Reason: reason}
	spec.InTurn = len(order) == 0 || e.AscendsInTurn(input.State, order)
	spec.Kind = kindOf(spec, proof.Route{})
	return e.addExchange(input, spec).charge(e.Model.Exchange(input.size(), cost.Route{Targets: 1, Channels: spec.Mapping.Channels()}))
}

// broadcast keeps an order only of an input in one partition.
func (e *searcher) broadcast(input *alternative, partitions int, order []plan.SortKey, reason string) *alternative {
	everywhere, err := layout.NewRoundRobin(partitions)
	if err != nil {
		return nil
	}
	m := e.allToAll(input, partitions)
	price := e.Model.Broadcast(input.size(), m.Channels()/partitions, partitions)
	if facts.Replicated(input.node) {
		price, reason = e.Model.Replicas(input.rows(), partitions), "every worker has these rows, so none moves"
	}
	return e.addExchange(input, plan.ExchangeSpec{
		Kind: plan.ExchangeBroadcast, Target: plan.Partitioning{Layout: everywhere}, Mapping: m, Order: order, InTurn: len(order) > 0, Reason: reason,
	}).charge(price)
}

// sorted returns the input with each partition in order, and cut to its first top rows unless top is negative.
func (e *searcher) sorted(input *alternative, top int64, keys []plan.SortKey) *alternative {
	if input == nil {
		return nil
	}
	if input.IsSortedBy(input.OrderOf(keys)) {
		return e.limitEach(input, top)
	}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewPartitionSort(n, top, keys...) })
}

func (e *searcher) limitEach(input *alternative, count int64) *alternative {
	if count < 0 {
		return input
	}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewPartitionLimit(n, count) })
}

// reason says what a node needs and, where rows are routed, what stood in the way of doing less.
func (e *searcher) reason(consumer plan.Node, m move, t proof.Target) string {
	var needs string
	who := operatorName(consumer)
	_, asked := consumer.(*plan.Repartition)
	_, isUnion := consumer.(*plan.Union)
	switch {
	case asked:
		needs = "repartition asks for this layout"
	case t.Layout.Partitions() == 1 && len(m.side.Exprs) == 0:
		needs = who + " has no keys to partition by"
	case t.Layout.Partitions() == 1 && e.Model.Workers == 1:
		needs = who + " needs equal keys together, and the target is one partition"
	case t.Layout.Partitions() == 1 && m.side.IsPrunedToOne():
		needs = who + " needs equal keys together, and only one partition can have rows"
	case t.Layout.Partitions() == 1:
		needs = who + " needs equal keys together, and its other input is in one partition"
	case t.Owner != "" && (m.route.View == nil || t.Owner != m.route.View.Owner):
		needs = who + " needs " + t.Owner + "'s layout"
	case isUnion:
		needs = "the union keeps a layout for what is above it"
	default:
		needs = who + " needs equal keys together"
	}
	switch {
	case t.Layout.Partitions() == 1 || len(t.Keys) == 0:
		return needs
	case e.DisableRelationships && e.BestRoute(m.side, t).View != nil:
		return needs + ", and layout relationships are off"
	}
	return needs + ", and " + m.side.Obstacle(m.route, t)
}

func operatorName(node plan.Node) string {
	switch node.(type) {
	case *plan.HashJoin:
		return "the join"
	case *plan.HashAggregate:
		return "the aggregate"
	case *plan.Union:
		return "the union"
	case *plan.Window:
		return "the window"
	}
	return inspect.Name(node)
}

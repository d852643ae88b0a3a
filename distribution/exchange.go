package distribution

import (
	"cmp"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// exchange makes a move. It keeps the given order, which holds of the input, and otherwise any order that is free to keep.
func (e *enforcer) exchange(who string, m move, t target, order []plan.SortKey) *alternative {
	if m.stays {
		staying := *m.from
		staying.cost = m.cost
		return &staying
	}
	partitioning, ok := m.side.partitioning(t)
	if !ok {
		return nil
	}
	partitioning.StrayNulls = m.route.stray
	spec := plan.ExchangeSpec{Target: partitioning, Mapping: m.route.mapping, Order: order}
	separate := feedsOneEach(spec.Mapping)
	// Between related ranges an output has only a few neighbouring inputs, so reading them in turn costs little.
	_, ranged := t.layout.(*layout.Range)
	if len(order) == 0 && (m.route.routed == 0 || separate || ranged && m.route.view != nil) {
		spec.Order = spellerOf(m.from.node, m.from.facts).spellOrder(m.from.order)
	}
	spec.InTurn = len(spec.Order) > 0 && (separate || e.ascendsInTurn(m.from.state, spec.Order))
	if len(order) == 0 && !spec.InTurn {
		spec.Order = nil
	}
	spec.Kind, spec.Reason = kindOf(spec, m.route), e.reason(who, m, t)
	alt := e.addExchange(m.from, spec)
	if alt != nil {
		alt.cost, alt.claims[0].owner = m.cost, cmp.Or(t.owner, alt.claims[0].owner)
	}
	return alt
}

func (e *enforcer) addExchange(input *alternative, spec plan.ExchangeSpec) *alternative {
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewExchange(n, spec) })
}

func kindOf(spec plan.ExchangeSpec, r route) plan.ExchangeKind {
	_, hashed := spec.Target.Layout.(*layout.Hash)
	switch single := spec.Mapping.Targets() == 1; {
	case single && len(spec.Order) > 0 && !spec.InTurn:
		return plan.ExchangeMerge
	case single:
		return plan.ExchangeGather
	case len(spec.Target.Keys) == 0:
		return plan.ExchangeRoundRobin
	case r.view != nil && r.routed == 0:
		return plan.ExchangeGroup
	case r.view != nil && r.kind == layout.TargetFiner:
		return plan.ExchangeSplit
	case hashed:
		return plan.ExchangeHash
	}
	return plan.ExchangeRange
}

// allToAll pairs every partition that may have rows with each of so many targets.
func (e *enforcer) allToAll(input *alternative, targets int) layout.Mapping {
	m := layout.AllToAll(input.partitions, targets)
	if e.DisableRelationships {
		return m
	}
	return m.Without(input.empty)
}

// gather brings an input to one partition. It merges by order, or reads the partitions in turn if that keeps
// the order or there is none: a sort's order may be on columns that are no longer there.
func (e *enforcer) gather(input *alternative, order []plan.SortKey, reason string) *alternative {
	if input == nil || input.partitions == 1 {
		return input
	}
	spec := plan.ExchangeSpec{Target: plan.Partitioning{Layout: layout.Single{}}, Mapping: e.allToAll(input, 1), Order: order, Reason: reason}
	spec.InTurn = len(order) == 0 || e.ascendsInTurn(input.state, order)
	spec.Kind = kindOf(spec, route{})
	alt := e.addExchange(input, spec)
	if alt != nil {
		alt.cost = alt.cost.plus(cost{exchanges: 1, channels: spec.Mapping.Channels()})
	}
	return alt
}

func (e *enforcer) broadcast(input *alternative, partitions int, reason string) *alternative {
	everywhere, err := layout.NewRoundRobin(partitions)
	if e.fail(err) {
		return nil
	}
	m := e.allToAll(input, partitions)
	alt := e.addExchange(input, plan.ExchangeSpec{Kind: plan.ExchangeBroadcast, Target: plan.Partitioning{Layout: everywhere}, Mapping: m, Reason: reason})
	if alt != nil {
		alt.cost = alt.cost.plus(broadcastCost(input.rows, m))
	}
	return alt
}

// sorted returns the input with each partition in order, and cut to its first top rows unless top is negative.
func (e *enforcer) sorted(input *alternative, top int64, keys []plan.SortKey) *alternative {
	if input == nil {
		return nil
	}
	if input.isSortedBy(input.orderOf(keys)) {
		return e.limitEach(input, top)
	}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewPartitionSort(n, top, keys...) })
}

func (e *enforcer) limitEach(input *alternative, count int64) *alternative {
	if count < 0 {
		return input
	}
	return e.add(input, func(n plan.Node) (plan.Node, error) { return plan.NewPartitionLimit(n, count) })
}

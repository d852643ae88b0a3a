package distribution

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Verify checks, from the plan alone, that every node of a physical plan has its inputs partitioned and sorted
// as it needs, and that no exchange leaves out a pair of partitions that could carry a row.
func Verify(root plan.Node) error {
	return newAnalysis().verifyPlan(context.Background(), root, nil)
}

func (a *analysis) verifyPlan(ctx context.Context, root plan.Node, visit func(plan.Node, state)) error {
	s, err := a.siteOf(ctx, root)
	if err != nil {
		return err
	}
	p, err := a.verify(s, visit)
	if err == nil && p.replicated {
		return errors.New("the plan's result is broadcast, so it would repeat every row")
	}
	return err
}

func (a *analysis) verify(s *site, visit func(plan.Node, state)) (*props, error) {
	in := make([]state, len(s.inputs))
	for i, input := range s.inputs {
		p, err := a.verify(input, visit)
		if err != nil {
			return nil, err
		}
		in[i] = state{p, input.facts}
	}
	if need := a.unmet(s.node, in); need != "" {
		return nil, unmetError(s.node, need, in)
	}
	p := a.deriveProps(s.node, s.facts, in)
	if visit != nil {
		visit(s.node, state{p, s.facts})
	}
	return p, nil
}

func unmetError(node plan.Node, need string, in []state) error {
	var has []string
	for i, input := range node.Inputs() {
		has = append(has, describe(input, in[i]))
	}
	return fmt.Errorf("%v needs %s, but is given %s", node, need, strings.Join(has, " and "))
}

func describe(node plan.Node, s state) string {
	p := s.properties(node)
	text := fmt.Sprintf("%d partitions with no known layout", s.partitions)
	switch {
	case s.replicated:
		text = fmt.Sprintf("a broadcast to %d partitions", s.partitions)
	case s.partitions == 1:
		text = "one partition"
	case len(p.Partitionings) > 0 && p.Partitionings[0].StrayNulls:
		text = p.Partitionings[0].String() + " with nulls anywhere"
	case len(p.Partitionings) > 0:
		text = p.Partitionings[0].String()
	}
	if len(p.Order) > 0 {
		text += fmt.Sprintf(" sorted by %v", p.Order)
	}
	return text
}

// unmet names what a node needs of its inputs and does not have. It is empty if the node can run on them.
func (a *analysis) unmet(node plan.Node, in []state) string {
	switch n := node.(type) {
	case *plan.Filter, *plan.Project:
		return ""
	case *plan.HashJoin:
		return a.unmetByJoin(n, in)
	}
	if slices.ContainsFunc(in, func(s state) bool { return s.replicated }) {
		return "each row once"
	}
	switch n := node.(type) {
	case *plan.Sort, *plan.Repartition:
		return "to be replaced by Enforce"
	case *plan.PartitionSort, *plan.PartitionLimit:
		return ""
	case *plan.Union:
		return unless(!n.Interleaved() || all(in, func(s state) bool { return s.partitions == in[0].partitions }), "equally many partitions")
	case *plan.HashAggregate:
		if len(n.Keys()) == 0 {
			return unless(n.Phase() == plan.Partial || in[0].partitions == 1, "one partition")
		}
		return unless(n.Phase() == plan.Partial || a.colocated([]side{sideOf(in[0], groupKeys(n))}), "each group in one partition")
	case *plan.Window:
		s := sideOf(in[0], n.PartitionBy())
		if !a.colocated([]side{s}) {
			return "each window in one partition"
		}
		return unless(s.isSortedWithin(s.cores, s.orderOf(n.OrderBy())), "its input sorted by its keys")
	case *plan.Exchange:
		return a.unmetByExchange(n, in[0])
	case *plan.Write:
		claimed := n.Partitioning()
		if len(claimed.Keys) > 0 && !a.hasLayout(in[0], claimed) {
			return "the layout that it records"
		}
		return unless(in[0].isSortedBy(in[0].orderOf(n.Order())), "the order that it records")
	}
	return a.unmetByStated(node, in)
}

func unless(met bool, need string) string {
	if met {
		return ""
	}
	return need
}

func sideOf(in state, keys []plan.Expr) side { return side{in, keysOf(in.facts, keys, false)} }

func groupKeys(a *plan.HashAggregate) []plan.Expr {
	keys := make([]plan.Expr, len(a.Keys()))
	for i, k := range a.Keys() {
		keys[i] = k.Expr
	}
	return keys
}

// mayBroadcast is false for a side whose unmatched rows are kept, or whose rows are output once however many match:
// every partition would output them.
func mayBroadcast(kind plan.JoinKind, input int) bool {
	if input == 0 {
		return kind == plan.Inner || kind == plan.Right
	}
	return kind != plan.Right && kind != plan.Full
}

func (a *analysis) unmetByJoin(join *plan.HashJoin, in []state) string {
	for i, s := range in {
		if s.replicated {
			other := in[1-i]
			return unless(mayBroadcast(join.Kind(), i) && !other.replicated && other.partitions == s.partitions,
				"a broadcast of one side whose rows it does not preserve, to every partition of the other")
		}
	}
	return unless(a.colocated(joinSides(join, in)), "rows with equal keys in the same partition of both sides")
}

func (a *analysis) sideAndTarget(in state, p plan.Partitioning) (viewed, target) {
	s := side{in, keysOf(in.facts, p.Keys, p.StrayNulls)}
	return a.view(s), target{layout: a.withoutBounds(p.Layout), slots: positions(len(p.Keys))}
}

func (a *analysis) hasLayout(in state, p plan.Partitioning) bool {
	keys := in.termsOf(p.Keys)
	return slices.ContainsFunc(in.claims, func(c claim) bool {
		return c.layout == p.Layout && slices.Equal(c.keys, keys) && (p.StrayNulls || !c.stray || all(keys, in.neverNull))
	}) || a.bestRoute(a.sideAndTarget(in, p)).mapping.IsIdentity()
}

func (a *analysis) unmetByExchange(e *plan.Exchange, in state) string {
	spec := e.Spec()
	if !slices.ContainsFunc(a.routes(a.sideAndTarget(in, spec.Target)), func(r route) bool { return spec.Mapping.Covers(r.mapping) }) {
		return "an input that is proven to send rows only where the mapping goes"
	}
	order := in.orderOf(spec.Order)
	if !in.isSortedBy(order) {
		return "sorted inputs"
	}
	return unless(len(order) == 0 || !spec.InTurn || feedsOneEach(spec.Mapping) || a.ascendsInTurn(in, spec.Order), "inputs whose rows are in order from one to the next")
}

// feedsOneEach reports whether no target has two sources.
func feedsOneEach(m layout.Mapping) bool {
	reached := 0
	for _, r := range m.Reached() {
		if r {
			reached++
		}
	}
	return reached == m.Channels()
}

// requirementsOf returns what a node asks for, or a single partition where it asks for nothing that can be met jointly.
func requirementsOf(node plan.Node) []plan.Requirement {
	needs := make([]plan.Requirement, len(node.Inputs()))
	if r, ok := node.(plan.Requirer); ok {
		copy(needs, r.Requirements())
	}
	joint := !slices.ContainsFunc(needs, func(need plan.Requirement) bool {
		return need.AnyPartitioning && len(needs) > 1 ||
			!slices.EqualFunc(need.Keys, needs[0].Keys, func(x, y plan.Expr) bool { return arrow.TypeEqual(x.Type(), y.Type()) })
	})
	for i := 0; !joint && i < len(needs); i++ {
		needs[i] = plan.Requirement{Order: needs[i].Order}
	}
	return needs
}

func (a *analysis) unmetByStated(node plan.Node, in []state) string {
	needs := requirementsOf(node)
	sides := make([]side, len(in))
	for i, need := range needs {
		if !in[i].isSortedBy(in[i].orderOf(need.Order)) {
			return fmt.Sprintf("its input sorted by %v", need.Order)
		}
		if !need.AnyPartitioning && len(need.Keys) == 0 && in[i].partitions > 1 {
			return "one partition"
		}
		sides[i] = sideOf(in[i], need.Keys)
	}
	return unless(len(in) == 0 || needs[0].AnyPartitioning || a.colocated(sides), "rows with equal keys in one partition")
}

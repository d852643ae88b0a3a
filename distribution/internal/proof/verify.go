package proof

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// VerifyPlan verifies a whole plan. visit, if set, is given what is proven of each node.
func (a *Analysis) VerifyPlan(ctx context.Context, root plan.Node, visit func(plan.Node, State)) error {
	if err := CheckLowered(root); err != nil {
		return err
	}
	a.definitions, a.visit = plan.Definitions(root), visit
	defer func() { a.definitions, a.visit = nil, nil }()
	clear(a.subplans)
	proven, err := a.Verify(ctx, root)
	if err == nil && proven.Replicated {
		return errors.New("the plan's result is broadcast, so it would repeat every row")
	}
	return err
}

// CheckLowered refuses a plan that no exchanges could make physical.
func CheckLowered(node plan.Node) error {
	switch node.(type) {
	case nil:
		return errors.New("the plan is missing a node")
	case *plan.Join, *plan.Aggregate:
		return fmt.Errorf("%v is a logical node: lower the plan first, as rules.Optimize does", node)
	}
	for _, input := range node.Inputs() {
		if _, writes := input.(*plan.Write); writes {
			return errors.New("write must be the last step of a plan")
		}
		if err := CheckLowered(input); err != nil {
			return err
		}
	}
	return nil
}

// Verify checks a lowered subplan, and returns what is proven of its output.
func (a *Analysis) Verify(ctx context.Context, node plan.Node) (proven State, err error) {
	if use, ok := node.(*plan.Shared); ok {
		proven, err = a.shared(ctx, use)
	} else {
		proven, err = a.overInputs(ctx, node)
	}
	if err == nil && a.visit != nil {
		a.visit(node, proven)
	}
	return proven, cmp.Or(err, ctx.Err())
}

func (a *Analysis) overInputs(ctx context.Context, node plan.Node) (State, error) {
	in := make([]State, 0, 2)
	for _, input := range node.Inputs() {
		proven, err := a.Verify(ctx, input)
		if err != nil {
			return State{}, err
		}
		in = append(in, proven)
	}
	if need := a.Unmet(node, in); need != "" {
		return State{}, unmetError(node, need, in)
	}
	if d, ok := node.(plan.Deriver); ok {
		if _, err := a.stated(d, in); err != nil {
			return State{}, err
		}
	}
	out := a.Terms.DeriveFacts(node, in)
	return State{a.DeriveProps(node, out, in), out}, nil
}

func unmetError(node plan.Node, need string, in []State) error {
	var has []string
	for i, input := range node.Inputs() {
		has = append(has, describe(input, in[i]))
	}
	return fmt.Errorf("%v needs %s, but is given %s", node, need, strings.Join(has, " and "))
}

func describe(node plan.Node, s State) string {
	p := s.properties(node)
	text := fmt.Sprintf("%d partitions with no known layout", s.Partitions)
	switch {
	case s.Replicated:
		text = fmt.Sprintf("a broadcast to %d partitions", s.Partitions)
	case s.Partitions == 1:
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

// Unmet names what a node needs of its inputs and does not have. It is empty if the node can run on them.
func (a *Analysis) Unmet(node plan.Node, in []State) string {
	switch n := node.(type) {
	case *plan.Scan, *plan.Filter, *plan.Project, *plan.Shared:
		return ""
	case *plan.HashJoin:
		return a.unmetByJoin(n, in)
	case plan.Requirer:
		return a.unmetByStated(n, in)
	}
	if slices.ContainsFunc(in, func(s State) bool { return s.Replicated }) {
		return "each row once"
	}
	switch n := node.(type) {
	case *plan.Sort, *plan.Repartition:
		return "to be replaced by Enforce"
	case *plan.SendFilter, *plan.ApplyFilter, *plan.PartitionSort, *plan.PartitionLimit:
		return ""
	case *plan.Union:
		return unless(!n.Interleaved() || slice.Every(in, func(s State) bool { return s.Partitions == in[0].Partitions }), "equally many partitions")
	case *plan.HashAggregate:
		if len(n.Keys()) == 0 {
			return unless(n.Phase() == plan.Partial || in[0].Partitions == 1, "one partition")
		}
		if n.Streams() && !in[0].IsSortedWithin(a.sideOn(in[0], GroupKeys(n)).Cores, nil) {
			return "its input sorted by its keys"
		}
		return unless(n.Phase() == plan.Partial || a.Colocated([]Side{a.sideOn(in[0], GroupKeys(n))}), "each group in one partition")
	case *plan.Window:
		s := a.sideOn(in[0], n.PartitionBy())
		if !a.Colocated([]Side{s}) {
			return "each window in one partition"
		}
		return unless(s.IsSortedWithin(s.Cores, s.OrderOf(n.OrderBy())), "its input sorted by its keys")
	case *plan.Exchange:
		return a.unmetByExchange(n, in[0])
	case *plan.Write:
		claimed := n.Partitioning()
		if len(claimed.Keys) > 0 && !a.hasLayout(in[0], claimed) {
			return "the layout that it records"
		}
		return unless(in[0].IsSortedBy(in[0].OrderOf(n.Order())), "the order that it records")
	}
	return a.unmetByStated(node, in)
}

func unless(met bool, need string) string {
	if met {
		return ""
	}
	return need
}

func GroupKeys(a *plan.HashAggregate) []plan.Expr {
	return inspect.Projected(a.Keys())
}

// MayBroadcast is false for a side whose unmatched rows are kept, or whose rows are output once however many match:
// every partition would output them.
func MayBroadcast(kind plan.JoinKind, input int) bool {
	if input == 0 {
		return kind == plan.Inner || kind == plan.Right
	}
	return kind != plan.Right && kind != plan.Full
}

func (a *Analysis) unmetByJoin(join *plan.HashJoin, in []State) string {
	if len(join.Spec().Sorted) > 0 && (in[0].Replicated || in[1].Replicated || !CanMerge(join.Spec(), in[0], in[1])) {
		return "both inputs sorted by its keys, and neither broadcast"
	}
	for i, s := range in {
		if s.Replicated {
			other := in[1-i]
			return unless(MayBroadcast(join.Kind(), i) && !other.Replicated && other.Partitions == s.Partitions,
				"a broadcast of one side whose rows it does not preserve, to every partition of the other")
		}
	}
	return unless(a.Colocated(a.joinSides(join, in)), "rows with equal keys in the same partition of both sides")
}

func (a *Analysis) sideAndTarget(in State, p plan.Partitioning) (Side, Target) {
	return a.SideOf(in, KeysOf(in.Facts, p.Keys, slices.Repeat([]bool{p.StrayNulls}, len(p.Keys)))), Target{Layout: layout.WithoutBounds(p.Layout), Keys: Positions(len(p.Keys))}
}

func (a *Analysis) hasLayout(in State, p plan.Partitioning) bool {
	keys := in.termsOf(p.Keys)
	return slices.ContainsFunc(in.Claims, func(c Claim) bool {
		return c.Layout == p.Layout && slices.Equal(c.Keys, keys) && (p.StrayNulls || !c.stray || slice.Every(keys, in.neverNull))
	}) || a.BestRoute(a.sideAndTarget(in, p)).Mapping.IsIdentity()
}

func (a *Analysis) unmetByExchange(e *plan.Exchange, in State) string {
	spec := e.Spec()
	if spec.Kind == plan.ExchangeGroup && len(spec.Target.Keys) == 0 {
		// It claims nothing of where a row goes, so long as each goes somewhere.
		for p := range in.Partitions {
			if spec.Mapping.Fanout(p) == 0 && !in.isEmpty(p) {
				return "an output for every input that may have rows"
			}
		}
	} else if !a.covers(spec, in) {
		return "an input that is proven to send rows only where the mapping goes"
	}
	order := in.OrderOf(spec.Order)
	if !in.IsSortedBy(order) {
		return "sorted inputs"
	}
	return unless(len(order) == 0 || !spec.InTurn || FeedsOneEach(spec.Mapping) || a.AscendsInTurn(in, spec.Order), "inputs whose rows are in order from one to the next")
}

// covers reports whether an exchange's mapping has every pair of some proven route.
func (a *Analysis) covers(spec plan.ExchangeSpec, in State) bool {
	if spec.Mapping.Sources() == in.Partitions && spec.Mapping.Channels() == in.Partitions*spec.Target.Layout.Partitions() {
		return true // it has all the pairs that there are
	}
	s, t := a.sideAndTarget(in, spec.Target)
	return slices.ContainsFunc(a.routes(make([]Route, 0, 2), s, t), func(r Route) bool { return spec.Mapping.Covers(r.Mapping) })
}

// FeedsOneEach reports whether no target has two sources.
func FeedsOneEach(m layout.Mapping) bool { return slice.CountTrue(m.Reached()) == m.Channels() }

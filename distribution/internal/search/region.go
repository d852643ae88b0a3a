package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/cost"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joingraph"
	"github.com/unshuffle-go/unshuffle/distribution/internal/joinorder"
	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A region is a tree of joins that is being planned as a whole.
type region struct {
	*searcher
	graph     *joingraph.Graph
	preferred []preference
	offers    map[plan.Node][]*alternative // for each input
	choices   [][]*alternative             // the same by index, and what the search adds to them
	own       []joinorder.Layout           // those of the inputs
	aggregate *plan.HashAggregate          // nil, or the one above the joins, restated over the columns of their inputs
	problem   joinorder.Problem
	built     map[*joinorder.Plan]*alternative
	splits    map[*joinorder.Plan]*eager.Split
}

// planJoins is plan for a tree of joins, or an aggregate over one. It gives nothing for any other node, and for a lone join.
func (e *searcher) planJoins(node plan.Node, preferred []preference) ([]*alternative, error) {
	root, joins := node, math.MaxInt
	aggregate, _ := node.(*plan.HashAggregate)
	if aggregate != nil {
		if aggregate.Phase() != plan.Complete || e.DisableEagerAggregation {
			return nil, nil
		}
		root = aggregate.Input()
	}
	if e.KeepJoinOrder {
		joins = 1
	}
	flat, err := joingraph.Flatten(root, joins)
	if flat == nil || len(flat.Inputs) == 2 && aggregate == nil {
		return nil, err
	}
	r := &region{
		searcher: e, preferred: preferred, offers: map[plan.Node][]*alternative{},
		built: map[*joinorder.Plan]*alternative{}, splits: map[*joinorder.Plan]*eager.Split{},
	}
	if aggregate != nil {
		r.preferred = e.preferredBelow(aggregate, preferred)
	}
	if err := r.planInputs(flat); err != nil {
		return nil, err
	}
	r.graph = joingraph.New(flat)
	r.describe(aggregate)
	var result joinorder.Result
	if len(flat.Inputs) > 2 || r.aggregate != nil {
		if result, err = joinorder.Search(e.ctx, r.problem, e.Trace != nil); err != nil {
			return nil, err
		}
		r.traceOrders(result)
	}
	// A lone join has only its layouts to choose, and there the proof itself sees more than the records do.
	joined := r.winners(result.Plans)
	if len(joined) == 0 {
		if joined, err = e.planOver(root, r.preferred, r.offers); err != nil {
			return nil, err
		}
	}
	if aggregate == nil {
		return joined, nil
	}
	out, err := e.planOver(aggregate, preferred, map[plan.Node][]*alternative{root: joined})
	if err != nil {
		return nil, err
	}
	early, err := r.earlyWinners(result.Plans, out[0], preferred)
	return ranked(slices.Concat(out, early)), err
}

func (r *region) planInputs(flat *joingraph.Region) (err error) {
	keys := flat.KeyColumns()
	for _, input := range flat.Inputs {
		preferred := r.preferred
		for _, c := range input.Node.Columns() {
			if keys[c] {
				hashed, _ := r.invented([]plan.Expr{c})
				preferred = r.prefer(preference{Layout: hashed.Layout, Keys: []*plan.Column{r.families.find(c)}}, preferred)
			}
		}
		if r.offers[input.Node], err = r.plan(input.Node, preferred); err != nil {
			return err
		}
		input.Estimate = r.offers[input.Node][0].estimate
	}
	return nil
}

// describe states the region as a problem for package joinorder.
func (r *region) describe(aggregate *plan.HashAggregate) {
	g := r.graph
	r.problem = joinorder.Problem{
		Graph: g, Model: r.Model, Targets: r.targets, Relate: r.relate, BroadcastRows: float64(r.BroadcastRows), DisableRuntimeFilters: r.DisableRuntimeFilters,
		Wanted: map[*joingraph.Class]bool{}, Scans: map[*joingraph.Value]joinorder.Source{},
	}
	for _, p := range g.Output {
		family := r.families.familyOf(p.Column)
		if slices.ContainsFunc(r.preferred, func(w preference) bool { return slices.Contains(w.Keys, family) }) {
			r.problem.Wanted[g.ValueOf(p.Expr).Class] = true
		}
	}
	if aggregate != nil {
		r.describeAggregate(aggregate)
	}
	r.choices = make([][]*alternative, len(g.Inputs))
	for i, input := range g.Inputs {
		r.choices[i] = r.withCoalesced(r.withDeduplicated(input.Spec.Kind, r.offers[input.Node]))
		values := g.ValuesOf(i)
		values = slices.DeleteFunc(values, func(v *joingraph.Value) bool { return slices.Contains(plan.ColumnsOf(v.Expr), input.Spec.Mark) })
		offers := slice.Map(r.choices[i], func(alt *alternative) joinorder.Offer { return r.offerOf(alt, values) })
		r.problem.Offers = append(r.problem.Offers, offers)
		for _, v := range values {
			r.problem.Scans[v] = joinorder.Source{
				Cost: costBelow(r.choices[i][0], v.Expr), Partitions: offers[0].Partitions,
				LaidOut: slices.ContainsFunc(offers[0].Layouts, func(l joinorder.Layout) bool { return l.Keys[0] == v.Class }),
			}
		}
	}
}

// offerOf restates what is proven of an alternative over the graph's values.
func (r *region) offerOf(alt *alternative, values []*joingraph.Value) joinorder.Offer {
	offer := joinorder.Offer{Cost: alt.cost, Rows: alt.rows(), Partitions: alt.Partitions, Largest: alt.largest, Replicated: facts.Replicated(alt.node)}
	exprs := slice.Map(values, func(v *joingraph.Value) plan.Expr { return v.Expr })
	onClasses := func(t proof.Target) (joinorder.Layout, bool) {
		l := joinorder.Layout{Layout: t.Layout, Owner: t.Owner}
		for _, slot := range t.Keys {
			l.Keys = append(l.Keys, values[slot.Position].Class)
		}
		return l, !slices.ContainsFunc(t.Keys, proof.Slot.IsConstant)
	}
	s := r.SideOf(alt.State, proof.KeysOf(alt.Facts, exprs, slices.Repeat([]bool{true}, len(exprs))))
	for _, view := range s.Views {
		if l, ok := onClasses(view.Target); ok {
			offer.Layouts = append(offer.Layouts, l)
		}
	}
	for _, t := range r.OwnTargets(nil, []proof.Side{s}) {
		if l, ok := onClasses(t); ok {
			r.own = append(r.own, l)
		}
	}
	return offer
}

// areNested reports whether there are two targets of which one is finer, and so has nothing new in common with the other.
func (r *region) areNested(list []proof.Target) bool {
	return len(list) == 2 && r.Relate(list[0].Layout, list[1].Layout, len(list[0].Keys)).Kind != layout.Unproven
}

func (r *region) relate(source, target layout.Layout, keys int) cost.Route {
	relationship := r.Relate(source, target, keys)
	if r.DisableRelationships && relationship.Kind != layout.Equal {
		relationship.Mapping = r.AllToAll(source.Partitions(), target.Partitions())
	}
	return cost.RouteOf(relationship.Mapping, proof.RouteOf(relationship.Mapping).Routed)
}

// targets lists the layouts worth costing for a join on some keys, as targetsFor does for a lone one.
func (r *region) targets(keys []joingraph.Key) []joinorder.Target {
	const mostOwn = 6
	list, like := make([]proof.Target, 0, mostOwn), make([]layout.Layout, 0, mostOwn)
	for _, l := range r.own {
		t := proof.Target{Layout: l.Layout, Owner: l.Owner}
		for _, class := range l.Keys {
			if i := slices.IndexFunc(keys, func(k joingraph.Key) bool { return k.Left.Class == class || k.Right.Class == class }); i >= 0 {
				t.Keys = proof.AppendSlot(t.Keys, i)
			}
		}
		if len(t.Keys) < len(l.Keys) || t.Layout.Partitions() == 1 {
			continue
		}
		if len(list) < mostOwn {
			list = r.AddTarget(list, t)
		}
		if slices.Equal(t.Keys, list[0].Keys) && layout.Similar(t.Layout, list[0].Layout) && len(like) < mostJointLayouts {
			like = append(like, t.Layout)
		}
	}
	if len(list) > 1 && len(like) > 1 && !r.DisableRelationships && !r.areNested(list) {
		fine, _ := layout.Refine(like[:2]...)
		for _, common := range []layout.Layout{layout.Coarsen(like...), layout.Coarsen(like[:2]...), fine} {
			if common != nil && common.Partitions() > 1 {
				list = r.AddTarget(list, proof.Target{Layout: common, Keys: list[0].Keys})
			}
		}
	}
	exprs := slice.Map(keys, func(k joingraph.Key) plan.Expr { return k.Left.Expr })
	if hashed, ok := r.invented(exprs); ok {
		list = r.AddTarget(list, hashed)
		// A hash of one key may serve other joins too.
		for i := 0; len(keys) > 1 && i < min(len(keys), mostOwn); i++ {
			if one, ok := r.invented(exprs[i : i+1]); ok {
				list = r.AddTarget(list, proof.Target{Layout: one.Layout, Keys: proof.AppendSlot(nil, i)})
			}
		}
	}
	families := r.families.familiesOf(exprs)
	list = r.preferredTargets(r.preferredTargets(list, families, r.preferred), families, r.families.tableLayouts(families))
	out := make([]joinorder.Target, 0, len(list)+1)
	for _, t := range list {
		if r.CanPlace(proof.Keyset{Exprs: exprs}, t) {
			out = append(out, joinorder.Target{Target: t, Largest: r.families.largest.Get(t.Layout)})
		}
	}
	return out
}

// describeAggregate leaves the problem without an aggregate if no part of it can run early.
func (r *region) describeAggregate(a *plan.HashAggregate) {
	var err error
	inline := func(e plan.Expr) plan.Expr {
		inlined, failure := r.graph.Inline(e)
		err = cmp.Or(err, failure)
		return inlined
	}
	keys, measures := slices.Clone(a.Keys()), slices.Clone(a.Measures())
	for i, k := range keys {
		keys[i].Expr = inline(k.Expr)
	}
	var args []plan.Expr
	for i, m := range measures {
		measures[i].Args = slice.Map(m.Args, inline)
		args = append(args, measures[i].Args...)
	}
	if err != nil {
		return
	}
	args = append(args, inspect.Projected(keys)...)
	columns := plan.ColumnsOf(args...)
	restated, err := plan.NewAggregate(plan.NewEmpty(columns...), keys, measures...)
	if err != nil {
		return
	}
	split, ok := eager.NewSplit(plan.NewHashAggregate(restated), columns, false)
	if !ok {
		return
	}
	r.aggregate, r.problem.Aggregate = plan.NewHashAggregate(restated), &joinorder.Aggregate{Reads: map[*joingraph.Column]bool{}}
	for _, c := range r.graph.ColumnsOf(inspect.AsExprs(split.Reads())...) {
		r.problem.Aggregate.Reads[c] = true
	}
	for _, m := range measures {
		r.problem.Aggregate.Measures = append(r.problem.Aggregate.Measures, r.graph.ColumnsOf(m.Args...))
	}
}

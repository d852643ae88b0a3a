package search

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

func statesOf(alts []*alternative) []proof.State {
	states := make([]proof.State, len(alts))
	for i, alt := range alts {
		states[i] = alt.State
	}
	return states
}

func keysetsOf(sides []proof.Side) []proof.Keyset {
	keys := make([]proof.Keyset, len(sides))
	for i, s := range sides {
		keys[i] = s.Keyset
	}
	return keys
}

func (e *searcher) join(s *proof.Site, j *plan.HashJoin, in [][]*alternative, preferred []preference) []*alternative {
	n := need{node: j, inputs: in, keys: keysetsOf(e.JoinSides(j, statesOf(cheapestOf(in)))), preferred: preferred}
	// Beside a broadcast, a side can keep any layout that was asked for.
	if !e.canBroadcast(j, in, 0) && !e.canBroadcast(j, in, 1) {
		n = e.withoutUndone(n)
	}
	out, candidates := e.satisfy(n, nil, func(inputs []*alternative) *alternative { return e.place(s, inputs...) })
	groups := func(a candidate) bool {
		for i, m := range a.moves {
			if m.route.Routed > 0 || compareWork(m.from.cost.work, in[i][0].cost.work) > 0 {
				return false
			}
		}
		return a.target.Layout.Partitions() > 1
	}
	// Eliding and grouping beat broadcasting.
	if len(candidates) == 0 || slices.ContainsFunc(candidates, groups) {
		return out
	}
	for _, small := range []int{1, 0} {
		out = append(out, e.broadcasts(s, j, in, small)...)
	}
	return out
}

func (e *searcher) canBroadcast(j *plan.HashJoin, in [][]*alternative, small int) bool {
	return proof.MayBroadcast(j.Kind(), small) && (len(j.Spec().Keys) == 0 || e.BroadcastRows > 0 && in[small][0].rows <= float64(e.BroadcastRows))
}

// broadcasts joins each alternative of one side, where it is, with a copy of the whole of the small side.
func (e *searcher) broadcasts(s *proof.Site, j *plan.HashJoin, in [][]*alternative, small int) []*alternative {
	if !e.canBroadcast(j, in, small) {
		return nil
	}
	copied, spec := in[small][0], j.Spec()
	reason := "this side of the join is small, about " + text.Count(int64(math.RoundToEven(copied.rows)), "row")
	if len(spec.Keys) == 0 {
		reason = "the join has no equality to partition by"
	}
	// An explicit repartition is charged even when the broadcast makes it pointless, as in addExchanges.
	if copied.bypass != nil {
		direct := *copied.bypass
		direct.cost, copied = copied.cost, &direct
	}
	spec.BuildLeft = small == 0
	building, err := plan.NewHashJoin(j.Left(), j.Right(), spec)
	if err != nil {
		return nil
	}
	return each(in[1-small], func(stays *alternative) *alternative {
		if stays.Partitions == 1 {
			return nil
		}
		inputs := []*alternative{stays, stays}
		inputs[small] = e.broadcast(copied, stays.Partitions, reason)
		return e.inPlace(e.placeAs(building, s.Facts, inputs...), stays)
	})
}

// union offers its inputs as they are and, unless they share a layout, the layouts to which they could be brought,
// for a node above that would have had to move them anyway.
func (e *searcher) union(s *proof.Site, u *plan.Union, in [][]*alternative, preferred []preference) []*alternative {
	cheapest := cheapestOf(in)
	united := e.unite(s, u, cheapest)
	if united == nil {
		return nil
	}
	if direct := each(cheapest, func(alt *alternative) *alternative { return cmp.Or(alt.bypass, alt) }); !slices.Equal(direct, cheapest) {
		united.bypass = e.unite(s, u, direct)
	}
	out := []*alternative{united}
	if united.parts == nil {
		return out
	}
	n := need{node: u, inputs: in, keys: keysetsOf(e.UnionSides(u, statesOf(cheapest))), preferred: preferred}
	for _, a := range e.candidates(n, false) {
		if a.target.Layout.Partitions() == 1 {
			continue
		}
		if inputs := e.addExchanges(n, a, nil); inputs != nil {
			out = append(out, e.interleave(s, u, inputs))
		}
	}
	return out
}

// unite interleaves inputs that share a layout, and otherwise lists their partitions one after another.
func (e *searcher) unite(s *proof.Site, u *plan.Union, inputs []*alternative) *alternative {
	sides := e.UnionSides(u, statesOf(inputs))
	single := proof.All(inputs, func(alt *alternative) bool { return alt.Partitions == 1 })
	if single || e.fits(need{keys: keysetsOf(sides)}, inputs) && len(e.SharedTargets(sides)) > 0 {
		return e.interleave(s, u, inputs)
	}
	listed := e.place(s, inputs...)
	if listed != nil {
		listed.parts = inputs
	}
	return listed
}

func (e *searcher) interleave(s *proof.Site, u *plan.Union, inputs []*alternative) *alternative {
	node, err := plan.NewUnionOf(u.Columns(), nodesOf(inputs)...)
	if err != nil {
		return nil
	}
	return e.placeAs(node.Interleave(), s.Facts, inputs...)
}

func nodesOf(alts []*alternative) []plan.Node {
	nodes := make([]plan.Node, len(alts))
	for i, alt := range alts {
		nodes[i] = alt.node
	}
	return nodes
}

// stated plans a node from another module.
func (e *searcher) stated(s *proof.Site, in [][]*alternative, preferred []preference) []*alternative {
	needs := proof.RequirementsOf(s.Node)
	n := need{node: s.Node, inputs: in, preferred: preferred}
	for i, r := range needs {
		n.keys = append(n.keys, proof.KeysOf(in[i][0].Facts, r.Keys, false))
	}
	place := func(inputs []*alternative) *alternative {
		inputs = slices.Clone(inputs)
		for i, r := range needs {
			inputs[i] = e.sorted(inputs[i], -1, r.Order)
		}
		return e.place(s, inputs...)
	}
	if needs[0].AnyPartitioning {
		return each(in[0], func(input *alternative) *alternative { return place([]*alternative{input}) })
	}
	if len(needs[0].Keys) == 0 {
		// Gathering in turn hands such a node the order of a sort below it.
		gathered := cheapestOf(in)
		for i, r := range needs {
			gathered[i] = e.gather(e.sorted(gathered[i], -1, r.Order), r.Order, operatorName(s.Node)+" needs one partition")
		}
		return []*alternative{place(gathered)}
	}
	out, _ := e.satisfy(n, nil, place)
	return out
}

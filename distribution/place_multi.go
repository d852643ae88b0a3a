package distribution

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

func statesOf(alts []*alternative) []state {
	states := make([]state, len(alts))
	for i, alt := range alts {
		states[i] = alt.state
	}
	return states
}

func keysetsOf(sides []side) []keyset {
	keys := make([]keyset, len(sides))
	for i, s := range sides {
		keys[i] = s.keyset
	}
	return keys
}

func (e *enforcer) join(s *site, j *plan.HashJoin, in [][]*alternative, wishes []wish) []*alternative {
	n := need{who: "the join", node: j, inputs: in, keys: keysetsOf(joinSides(j, statesOf(cheapestOf(in)))), wishes: wishes}
	// Beside a broadcast, a side can keep any layout that was asked for.
	if !e.canBroadcast(j, in, 0) && !e.canBroadcast(j, in, 1) {
		n = e.withoutUndone(n)
	}
	out, arrangements := e.satisfy(n, nil, func(inputs []*alternative) *alternative { return e.place(s, inputs...) })
	groups := func(a arrangement) bool {
		for i, m := range a.moves {
			if m.route.routed > 0 || compareWork(m.from.cost.work, in[i][0].cost.work) > 0 {
				return false
			}
		}
		return a.target.layout.Partitions() > 1
	}
	// Eliding and grouping beat broadcasting.
	if len(arrangements) == 0 || slices.ContainsFunc(arrangements, groups) {
		return out
	}
	for _, small := range []int{1, 0} {
		out = append(out, e.broadcasts(s, j, in, small)...)
	}
	return out
}

func (e *enforcer) canBroadcast(j *plan.HashJoin, in [][]*alternative, small int) bool {
	return mayBroadcast(j.Kind(), small) && (len(j.Spec().Keys) == 0 || e.BroadcastRows > 0 && in[small][0].rows <= float64(e.BroadcastRows))
}

// broadcasts joins each alternative of one side, where it is, with a copy of the whole of the small side.
func (e *enforcer) broadcasts(s *site, j *plan.HashJoin, in [][]*alternative, small int) []*alternative {
	if !e.canBroadcast(j, in, small) {
		return nil
	}
	copied, spec := in[small][0], j.Spec()
	reason := "this side of the join is small, about " + text.Count(int64(math.RoundToEven(copied.rows)), "row")
	if len(spec.Keys) == 0 {
		reason = "the join has no equality to partition by"
	}
	// An explicit repartition is charged even when the broadcast makes it pointless, as in carryOut.
	if copied.bypass != nil {
		direct := *copied.bypass
		direct.cost, copied = copied.cost, &direct
	}
	spec.BuildLeft = small == 0
	building, err := plan.NewHashJoin(j.Left(), j.Right(), spec)
	if e.fail(err) {
		return nil
	}
	return each(in[1-small], func(stays *alternative) *alternative {
		if stays.partitions == 1 {
			return nil
		}
		inputs := []*alternative{stays, stays}
		inputs[small] = e.broadcast(copied, stays.partitions, reason)
		return e.inPlace(e.placeAs(building, s.facts, inputs...), stays)
	})
}

// union offers its inputs as they are and, unless they share a layout, the layouts to which they could be brought,
// for a node above that would have had to move them anyway.
func (e *enforcer) union(s *site, u *plan.Union, in [][]*alternative, wishes []wish) []*alternative {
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
	n := need{who: "the union", node: u, inputs: in, keys: keysetsOf(unionSides(u, statesOf(cheapest))), wishes: wishes}
	for _, a := range e.arrangements(n, false) {
		if a.target.layout.Partitions() == 1 {
			continue
		}
		if inputs := e.carryOut(n, a, nil); inputs != nil {
			out = append(out, e.interleave(s, u, inputs))
		}
	}
	return out
}

// unite interleaves inputs that share a layout, and otherwise lists their partitions one after another.
func (e *enforcer) unite(s *site, u *plan.Union, inputs []*alternative) *alternative {
	sides := unionSides(u, statesOf(inputs))
	single := all(inputs, func(alt *alternative) bool { return alt.partitions == 1 })
	if single || e.fits(need{keys: keysetsOf(sides)}, inputs) && len(e.sharedTargets(sides)) > 0 {
		return e.interleave(s, u, inputs)
	}
	listed := e.place(s, inputs...)
	if listed != nil {
		listed.parts = inputs
	}
	return listed
}

func (e *enforcer) interleave(s *site, u *plan.Union, inputs []*alternative) *alternative {
	node, err := plan.NewUnionOf(u.Columns(), nodesOf(inputs)...)
	if e.fail(err) {
		return nil
	}
	return e.placeAs(node.Interleave(), s.facts, inputs...)
}

func nodesOf(alts []*alternative) []plan.Node {
	nodes := make([]plan.Node, len(alts))
	for i, alt := range alts {
		nodes[i] = alt.node
	}
	return nodes
}

// stated plans a node from another module.
func (e *enforcer) stated(s *site, in [][]*alternative, wishes []wish) []*alternative {
	needs := requirementsOf(s.node)
	name, _, _ := strings.Cut(s.node.String(), " ")
	n := need{who: name, node: s.node, inputs: in, wishes: wishes}
	for i, r := range needs {
		for _, c := range plan.ColumnsOf(slices.Concat(r.Keys, sortExprs(r.Order))...) {
			if !slices.Contains(in[i][0].node.Columns(), c) {
				e.fail(fmt.Errorf("%v requires column %v, which its input does not have", s.node, c))
				return nil
			}
		}
		n.keys = append(n.keys, keysOf(in[i][0].facts, r.Keys, false))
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
			gathered[i] = e.gather(e.sorted(gathered[i], -1, r.Order), r.Order, name+" needs one partition")
		}
		return []*alternative{place(gathered)}
	}
	out, _ := e.satisfy(n, nil, place)
	return out
}

func sortExprs(keys []plan.SortKey) []plan.Expr {
	exprs, _ := plan.SplitSortKeys(keys)
	return exprs
}

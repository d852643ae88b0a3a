package search

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// union offers its inputs as they are and, unless they share a layout, the layouts to which they could be brought,
// for a node above that would have had to move them anyway.
func (e *searcher) union(u *plan.Union, in [][]*alternative, preferred []preference) []*alternative {
	cheapest := cheapestOf(in)
	united := e.unite(u, cheapest)
	if united == nil {
		return nil
	}
	if direct := slice.Map(cheapest, func(alt *alternative) *alternative { return cmp.Or(alt.bypass, alt) }); !slices.Equal(direct, cheapest) {
		united.bypass = e.unite(u, direct)
	}
	out := []*alternative{united}
	if united.parts == nil {
		return out
	}
	n := need{node: u, inputs: in, keys: columnsOf(u), preferred: preferred}
	for _, a := range e.candidates(n, false) {
		if a.target.Layout.Partitions() == 1 {
			continue
		}
		if inputs := e.addExchanges(n, a, nil); inputs != nil {
			out = append(out, e.interleave(u, inputs))
		}
	}
	return out
}

// unite interleaves inputs that share a layout, and otherwise lists their partitions one after another.
func (e *searcher) unite(u *plan.Union, inputs []*alternative) *alternative {
	sides := e.UnionSides(u, statesOf(inputs))
	single := slice.Every(inputs, func(alt *alternative) bool { return alt.Partitions == 1 })
	if single || e.fits(need{keys: columnsOf(u)}, inputs) && len(e.SharedTargets(sides)) > 0 {
		return e.interleave(u, inputs)
	}
	listed := e.place(u, inputs...)
	if listed != nil {
		listed.parts = inputs
	}
	return listed
}

func (e *searcher) interleave(u *plan.Union, inputs []*alternative) *alternative {
	node, err := plan.NewUnionOf(u.Columns(), nodesOf(inputs)...)
	if err != nil {
		return nil
	}
	return e.place(node.Interleave(), inputs...)
}

// columnsOf takes all the columns of each input for its keys.
func columnsOf(u *plan.Union) [][]plan.Expr {
	return slice.Map(u.Inputs(), func(input plan.Node) []plan.Expr { return inspect.AsExprs(input.Columns()) })
}

// Package proof derives where the rows of a physical plan are, and checks that each node has its inputs as it needs them.
//
// A term names a value, so that renames and equalities need no rules of their own. A [Claim] says that a layout places
// rows by some terms. A view restates a claim over the keys that a node wants, and a [Route] is the mapping from a view
// to a [Target]. Nothing here reads an estimate, and nothing depends on the search whose plans it checks.
package proof

import (
	"github.com/unshuffle-go/unshuffle/distribution/internal/monotone"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Analysis holds the terms of one plan, and remembers work that takes time in proportion to split points.
type Analysis struct {
	Terms     *terms
	relations smallmap.Map[relationKey, *layout.Relationship]
	placeable smallmap.Map[placeKey, bool]
	dense     smallmap.Map[[2]int, layout.Mapping]
	binned    map[binKey]monotone.BinnedRange
	narrow    smallmap.Map[narrowKey, *layout.Range]

	// definitions and visit are those of the plan being verified. Before that, a subplan is its Root.
	definitions map[*plan.Subplan]plan.Node
	visit       func(plan.Node, State)
	subplans    map[plan.Node]State
}

type narrowKey struct {
	scan      *plan.Scan
	condition plan.Expr
}

type relationKey struct {
	source, target layout.Layout
	keys           int
}

func NewAnalysis() *Analysis {
	return &Analysis{
		Terms:  new(terms),
		binned: map[binKey]monotone.BinnedRange{},

		subplans: map[plan.Node]State{},
	}
}

// AllToAll is [layout.AllToAll], remembered.
func (a *Analysis) AllToAll(sources, targets int) layout.Mapping {
	m, ok := a.dense.Lookup([2]int{sources, targets})
	if !ok {
		m = layout.AllToAll(sources, targets)
		a.dense.Set([2]int{sources, targets}, m)
	}
	return m
}

func (a *Analysis) Relate(source, target layout.Layout, keys int) layout.Relationship {
	// Small layouts relate faster than they are looked up.
	if source.Partitions()+target.Partitions() < 10 {
		return layout.RelateLeading(source, target, keys)
	}
	key := relationKey{source, target, keys}
	r := a.relations.Get(key)
	if r == nil {
		r = new(layout.RelateLeading(source, target, keys))
		a.relations.Set(key, r)
	}
	return *r
}

package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// placedLike returns r with the keys by which a node's rows are partitioned. It is a guess, and far less thorough than
// the proofs of package distribution: it only tells whether a partial aggregate sees whole groups.
func (r *Relation) placedLike(node plan.Node, in []*Relation) *Relation {
	const most = 4
	var placed [][]*plan.Column
	switch n := node.(type) {
	case *plan.Scan:
		if r.taken {
			return r
		}
		var keys []*plan.Column
		for _, c := range plan.ColumnsOf(n.Table().Partitioning().Keys...) {
			keys = append(keys, inspect.ScanColumn(n, c))
		}
		placed = [][]*plan.Column{keys}
	case *plan.Exchange:
		placed = [][]*plan.Column{plan.ColumnsOf(n.Spec().Target.Keys...)}
	case *plan.Repartition:
		placed = [][]*plan.Column{plan.ColumnsOf(n.Target().Keys...)}
	case *plan.Union, *plan.Shared:
	default:
		for _, input := range in {
			if placed == nil {
				placed = input.placed
			} else if len(placed) < most && len(input.placed) > 0 {
				placed = slices.Concat(placed, input.placed)
			}
		}
	}
	if len(placed) == 1 && len(placed[0]) == 0 {
		placed = nil
	}
	if !r.taken || slices.EqualFunc(placed, r.placed, slices.Equal) {
		r.placed, r.taken = placed, true
		return r
	}
	// Other nodes have r too. The copy learns of its columns from r.
	out := *r
	out.placed, out.derive, out.derived = placed, r.find, nil
	out.columns, out.equated = smallmap.Map[*plan.Column, *Column]{}, equalities{}
	return &out
}

// keepsTogether reports whether rows with equal keys are likely to be in one partition.
func (r *Relation) keepsTogether(keys []plan.Expr) bool {
	return slices.ContainsFunc(r.placed, func(by []*plan.Column) bool {
		return !slices.ContainsFunc(by, func(c *plan.Column) bool { return !slices.Contains(keys, plan.Expr(c)) })
	})
}

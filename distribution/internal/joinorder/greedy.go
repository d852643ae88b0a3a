package joinorder

import (
	"cmp"
	"slices"
)

// A merge is a join that the greedy search could make next.
type merge struct {
	parts  [2]*entry
	joined *entry
	score  float64
}

// greedy joins the parts two at a time, always those whose join adds the least cost and leaves the fewest rows.
// With very many parts, each is tried with only a few of its neighbors, the smallest.
func (s *search) greedy(parts []*entry) *entry {
	mostPartners := max(budget/4/len(parts), 4)
	var merges []merge
	propose := func(x *entry, others []*entry, crossed bool) {
		tried := 0
		for _, y := range slices.Backward(others) {
			if tried == mostPartners {
				break
			}
			if !crossed && !x.IsNeighbor(y.Group) {
				continue
			}
			if joined := s.join(x, y, nil); joined != nil {
				added := cheapest(joined).Cost.Total - cheapest(x).Cost.Total - cheapest(y).Cost.Total
				tried, merges = tried+1, append(merges, merge{[2]*entry{x, y}, joined, added + joined.Rows*s.Model.Row/4})
			}
		}
	}
	larger := func(x, y *entry) int { return cmp.Compare(y.Rows, x.Rows) }
	parts = slices.Clone(parts)
	slices.SortStableFunc(parts, larger)
	for len(parts) > 1 && s.ctx.Err() == nil {
		// Two parts with core inputs can always be joined, and once all have been, so can the first attached one.
		for _, crossed := range []bool{false, true} {
			if len(merges) == 0 {
				for i, x := range parts {
					propose(x, parts[:i], crossed)
				}
			}
		}
		next := slices.MinFunc(merges, func(x, y merge) int { return cmp.Compare(x.score, y.score) })
		used := func(e *entry) bool { return e == next.parts[0] || e == next.parts[1] }
		parts = slices.DeleteFunc(parts, used)
		merges = slices.DeleteFunc(merges, func(m merge) bool { return used(m.parts[0]) || used(m.parts[1]) })
		propose(next.joined, parts, false)
		at, _ := slices.BinarySearchFunc(parts, next.joined, larger)
		parts = slices.Insert(parts, at, next.joined)
	}
	return parts[0]
}

func cheapest(e *entry) (best *Plan) {
	for _, p := range e.plans {
		if p.Early == nil && (best == nil || p.Cost.Compare(best.Cost) < 0) {
			best = p
		}
	}
	return best
}

// improve tries every tree that has the inputs in the greedy tree's order from left to right, which includes that tree
// (Neumann and Radke, 2018). That takes cubic time, so it is skipped for many inputs.
func (s *search) improve(greedy *entry, leaves []*entry) *entry {
	n := len(leaves)
	if n*n*n/6 > budget || s.ctx.Err() != nil {
		return greedy
	}
	runs := make([][]*entry, 0, n) // by first input and length less one
	var list func(p *Plan)
	list = func(p *Plan) {
		if p.Step != Read {
			list(p.Inputs[0])
			list(p.Inputs[1])
			return
		}
		runs = append(runs, append(make([]*entry, 0, n), leaves[p.Group.Inputs.First()]))
	}
	list(cheapest(greedy))
	for length := 2; length <= n; length++ {
		for first := range n - length + 1 {
			var joined *entry
			if length == n {
				joined = greedy
			}
			for cut := 1; cut < length; cut++ {
				if x, y := runs[first][cut-1], runs[first+cut][length-cut-1]; x != nil && y != nil && x.IsNeighbor(y.Group) {
					joined = s.join(x, y, joined)
				}
			}
			runs[first] = append(runs[first], joined)
		}
	}
	return greedy
}

package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinUse is what the plan above a join takes from it.
type joinUse struct {
	// unread says of each side that none of its columns is read.
	unread [2]bool
	// markUnread is true only of a mark join.
	markUnread bool
	// asSet says that the result is the same however often each row comes.
	asSet bool
}

// joinRule returns a rule that may replace a join by a node with only the columns that are read.
// It works from the root down, so that a join that goes frees the columns of those below it.
func joinRule(name, summary string, concerns func(*plan.Join) bool, rewrite func(*run, *plan.Join, joinUse) (plan.Node, error)) Rule {
	return define(name, summary, func(r *run, root plan.Node) (plan.Node, error) {
		if !inspect.Has(root, func(n plan.Node) bool { j, ok := n.(*plan.Join); return ok && concerns(j) }) {
			return root, nil
		}
		p := newPruner(r, root)
		p.onJoin = func(j *plan.Join, asSet bool) (plan.Node, error) {
			if !concerns(j) || r.impure(j) {
				return j, nil
			}
			use := joinUse{asSet: asSet, markUnread: j.Mark() != nil && !p.isUsed(j.Mark())}
			for side, input := range j.Inputs() {
				use.unread[side] = !slices.ContainsFunc(input.Columns(), p.isUsed)
			}
			return rewrite(r, j, use)
		}
		next, err := p.prune(root, false)
		if err != nil {
			return nil, err
		}
		return selected(next, root.Columns())
	})
}

// takesAsSet reports whether repeating rows of a node's input changes nothing that is seen, given the same of its output.
func (r *run) takesAsSet(node plan.Node, side int, asSet bool) bool {
	if r.impure(node) {
		return false
	}
	switch n := node.(type) {
	case *plan.Filter, *plan.Project, *plan.Unnest:
		return asSet
	case *plan.Aggregate:
		return slice.Every(n.Measures(), eager.IgnoresDuplicates)
	case *plan.Join:
		if side == right && (joinkind.TestsExistence(n.Kind()) || n.Kind() == plan.Single) {
			return n.Kind() != plan.Single
		}
		return asSet
	}
	return false
}

// matchesOnce reports whether a row of the other side is proven to match at most one of this side.
func (r *run) matchesOnce(j *plan.Join, side int) bool {
	return r.facts.MatchesOnce(j.Inputs()[side], scalar.SpecOf(j).Keys, side)
}

// dropUnusedJoin removes a join that keeps every row of one side and adds no column that is read.
// All that it could still do is repeat rows.
var dropUnusedJoin = joinRule("DropUnusedJoin", "removes an outer join whose other side is not read and repeats no row that counts", keepsASide, func(r *run, j *plan.Join, use joinUse) (plan.Node, error) {
	if use.markUnread {
		r.because("nothing reads the mark of the join on %s", conditionOf(j))
		return j.Left(), nil
	}
	for side, input := range j.Inputs() {
		kept := j.Inputs()[1-side]
		switch outer := joinkind.Pads(j.Kind(), side) && j.Kind() != plan.Full; {
		case !use.unread[side]:
		case j.Kind() == plan.Inner && j.Condition() == nil && hasOneRow(input):
			r.because("a cross join adds one row, of which nothing is read")
			return kept, nil
		case outer && r.matchesOnce(j, side):
			r.because("the join on %s adds no column that is read, and has at most one match for each row", conditionOf(j))
			return kept, nil
		case outer && use.asSet && j.Kind() != plan.Single:
			r.because("the join on %s adds no column that is read, and repeated rows do not change the result", conditionOf(j))
			return kept, nil
		}
	}
	return j, nil
})

func isInner(j *plan.Join) bool { return j.Kind() == plan.Inner }

// keepsASide reports whether a join may give every row of one side, whatever the other has.
func keepsASide(j *plan.Join) bool {
	return keepsEveryRow(j.Kind(), left) || keepsEveryRow(j.Kind(), right) || j.Condition() == nil
}

func conditionOf(j *plan.Join) string {
	if j.Condition() == nil {
		return "true"
	}
	return j.Condition().String()
}

func hasOneRow(node plan.Node) bool {
	if p, ok := node.(*plan.Project); ok {
		return hasOneRow(p.Input())
	}
	a, ok := node.(*plan.Aggregate)
	return ok && len(a.Keys()) == 0
}

// innerToSemi is sound where a side is there only to be matched, and its matches repeat no row that counts.
// A semi join's left cannot be broadcast, and it fits fewer join orders. So a join that repeats no row becomes one
// only if it is on keys alone, and with the smaller side.
var innerToSemi = joinRule("InnerToSemi", "makes an inner join a semi join when one side is only matched", isInner, func(r *run, j *plan.Join, use joinUse) (plan.Node, error) {
	for _, side := range []int{right, left} {
		if !use.unread[side] {
			continue
		}
		switch matched, kept, once := j.Inputs()[side], j.Inputs()[1-side], r.matchesOnce(j, side); {
		case once && scalar.SpecOf(j).Residual == nil && r.rows(matched) <= r.rows(kept):
			r.because("the join on %s adds no column that is read, and has at most one match for each row", conditionOf(j))
		case !once && use.asSet:
			r.because("the join on %s adds no column that is read, and repeated rows do not change the result", conditionOf(j))
		default:
			continue
		}
		return plan.NewJoin(plan.Semi, j.Inputs()[1-side], j.Inputs()[side], j.Condition())
	}
	return j, nil
})

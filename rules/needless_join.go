package rules

import (
	"github.com/unshuffle-go/unshuffle/internal/logical/eager"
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
func joinRule(name, summary string, rewrite func(*run, *plan.Join, joinUse) (plan.Node, error)) Rule {
	return define(name, summary, func(r *run, root plan.Node) (plan.Node, error) {
		fired := false
		p := pruner{run: r, uses: map[*plan.Column]int{}}
		p.onJoin = func(j *plan.Join, asSet bool) (plan.Node, error) {
			if r.impure(j) {
				return j, nil
			}
			use := joinUse{asSet: asSet, markUnread: j.Mark() != nil && p.uses[j.Mark()] == 0}
			for side, input := range j.Inputs() {
				use.unread[side] = len(p.used(input.Columns())) == 0
			}
			next, err := rewrite(r, j, use)
			fired = fired || next != plan.Node(j)
			return next, err
		}
		p.count(root.Columns(), 1)
		next, err := p.prune(root, false)
		if err != nil || !fired {
			return root, err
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
var dropUnusedJoin = joinRule("DropUnusedJoin", "removes an outer join whose other side is not read and repeats no row that counts", func(r *run, j *plan.Join, use joinUse) (plan.Node, error) {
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
var innerToSemi = joinRule("InnerToSemi", "makes an inner join a semi join when one side is only matched", func(r *run, j *plan.Join, use joinUse) (plan.Node, error) {
	if j.Kind() != plan.Inner {
		return j, nil
	}
	for _, side := range []int{right, left} {
		matched, kept := j.Inputs()[side], j.Inputs()[1-side]
		once, smaller := r.matchesOnce(j, side), r.rows(matched) <= r.rows(kept)
		switch onKeys := len(scalar.SpecOf(j).Keys) == len(plan.Conjuncts(j.Condition())); {
		case !use.unread[side]:
			continue
		case once && smaller && onKeys:
			r.because("the join on %s adds no column that is read, and has at most one match for each row", conditionOf(j))
		case !once && use.asSet:
			r.because("the join on %s adds no column that is read, and repeated rows do not change the result", conditionOf(j))
		default:
			continue
		}
		return plan.NewJoin(plan.Semi, kept, matched, j.Condition())
	}
	return j, nil
})

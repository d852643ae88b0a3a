// Package share finds the subplans that a lowered plan has more than once, and runs each once where that is cheaper.
//
// The binder gives each use of a "with" or a "let" columns of its own, and rules then prune each to what it needs. So
// uses are found by their shapes, and merged into one plan with the columns of all. That is planned alone, and the
// search sees each use as a leaf with its layouts. No filter reaches into it, which is why sharing can cost more.
package share

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Planner makes physical plans.
type Planner struct {
	// Search plans a lowered plan whose leaves may be uses of subplans.
	Search func(plan.Node) (plan.Node, error)
	// Finish adds to a whole plan what is placed last.
	Finish    func(plan.Node) (plan.Node, error)
	Estimator *estimate.Estimator
	Workers   int
}

// Best returns the cheapest of at most three physical plans: with all that repeats shared, with nothing, and with
// all but the subplans that each use could do better by itself.
func (p Planner) Best(root plan.Node) (plan.Node, error) {
	if !mayRepeat(root) {
		return p.Unshared(root)
	}
	top := formOf(root)
	all := p.sharerOf(top, nil)
	if len(all.merged) == 0 {
		return p.Unshared(root)
	}
	best, err := all.physical()
	if err != nil {
		return nil, err
	}
	none, err := p.Unshared(root)
	if err != nil {
		return nil, err
	}
	// Estimates are rough, and what sharing saves is sure. So it takes a wide margin to give up on a subplan
	// that one of its uses computes whole, as a better join order may yet call for.
	const narrow, wide = 0.9, 0.5
	least := p.costOf(best)
	consider := func(other plan.Node, margin float64) {
		if cost := p.costOf(other); cost < margin*least {
			best, least = other, cost
		}
	}
	some := p.sharerOf(top, filteredApart(top, none))
	if len(some.merged) == 0 {
		consider(none, narrow)
		return best, nil
	}
	if !slices.EqualFunc(some.merged, all.merged, sameShape) {
		mixed, err := some.physical()
		if err != nil {
			return nil, err
		}
		consider(mixed, narrow)
	}
	consider(none, wide)
	return best, nil
}

// mayRepeat reports whether a plan scans some table twice, as every subplan that can be shared has a scan.
func mayRepeat(root plan.Node) bool {
	var scanned smallmap.Set[*plan.Table]
	for scan := range inspect.Scans(root) {
		if scanned.Has(scan.Table()) {
			return true
		}
		scanned.Add(scan.Table())
	}
	return false
}

func sameShape(a, b *class) bool { return a.merged.shape == b.merged.shape }

// Unshared plans each use of a subplan by itself.
func (p Planner) Unshared(root plan.Node) (plan.Node, error) {
	physical, err := p.Search(root)
	if err != nil {
		return nil, err
	}
	return p.Finish(physical)
}

// A span is some scans, numbered in the order of the lowered plan, in which those of a subplan are adjacent.
type span struct{ first, last int }

var noScans = span{first: math.MaxInt, last: -1}

func (s span) with(other span) span { return span{min(s.first, other.first), max(s.last, other.last)} }

// filteredApart returns the shapes whose every use, in a plan that shares nothing, has a scan that is cut by a
// filter from outside that use, and the open joins. Where one use is computed whole, the others may as well read it.
func filteredApart(top *form, physical plan.Node) map[shape]bool {
	// A scan keeps its table's columns through every rewrite.
	numbers := map[*plan.Column]int{}
	spanOf := func(n plan.Node) span {
		scan, ok := n.(*plan.Scan)
		if !ok || len(scan.TableColumns()) == 0 {
			return noScans
		}
		if _, ok := numbers[scan.TableColumns()[0]]; !ok {
			numbers[scan.TableColumns()[0]] = len(numbers)
		}
		return span{numbers[scan.TableColumns()[0]], numbers[scan.TableColumns()[0]]}
	}
	for n := range plan.Walk(top.node) {
		spanOf(n)
	}

	const mostKept = 0.5
	senders, receives := map[*plan.RuntimeFilter]span{}, map[int][]*plan.RuntimeFilter{}
	var survey func(plan.Node) span
	survey = func(n plan.Node) span {
		scans := spanOf(n)
		for _, input := range n.Inputs() {
			scans = scans.with(survey(input))
		}
		switch n := n.(type) {
		case *plan.SendFilter:
			senders[n.Spec().Filter] = scans
		case *plan.ApplyFilter:
			if n.Spec().EstimatedShare <= mostKept && isAtScan(n) {
				receives[scans.first] = append(receives[scans.first], n.Spec().Filter)
			}
		}
		return scans
	}
	survey(physical)

	apart := map[shape]bool{}
	// judge returns a form's scans, and those together with the senders of their filters.
	var judge func(*form) (own, needed span)
	judge = func(f *form) (own, needed span) {
		own = spanOf(f.node)
		needed = own
		for _, filter := range receives[own.first] {
			needed = needed.with(senders[filter])
		}
		for _, input := range f.inputs {
			scans, more := judge(input)
			own, needed = own.with(scans), needed.with(more)
		}
		if before, seen := apart[f.shape]; !f.unique {
			apart[f.shape] = f.isOpenJoin() || needed != own && (before || !seen)
		}
		return own, needed
	}
	judge(top)
	return apart
}

// isOpenJoin reports whether a form's rows come straight from a join, which each use could reorder with its own
// joins, or aggregate below.
func (f *form) isOpenJoin() bool {
	switch f.node.(type) {
	case *plan.Project, *plan.Filter:
		return f.inputs[0].isOpenJoin()
	case *plan.HashJoin:
		return true
	}
	return false
}

func isAtScan(n plan.Node) bool {
	switch n.(type) {
	case *plan.Scan:
		return true
	case *plan.ApplyFilter, *plan.SendFilter, *plan.Filter, *plan.Project:
		return isAtScan(n.Inputs()[0])
	}
	return false
}

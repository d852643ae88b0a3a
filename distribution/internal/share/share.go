package share

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A class is the uses of one shape.
type class struct {
	uses []*form
	// merged has the columns of all the uses, and names the renaming of each but the first.
	merged *form
	names  []renaming
}

type sharer struct {
	Planner
	top      *form
	merged   []*class // largest first
	repeated map[shape]bool
	classes  map[shape]*class
	pending  []*class
	leaves   map[*form]plan.Node
}

// sharerOf merges the uses of all that repeats, but for some shapes.
func (p Planner) sharerOf(top *form, unshared map[shape]bool) *sharer {
	s := &sharer{Planner: p, top: top, repeated: repeatedIn(top, unshared, p.Estimator), classes: map[shape]*class{}, leaves: map[*form]plan.Node{}}
	// A class has all its uses once the larger ones that could hold some are merged.
	for s.collect(top, 0); len(s.pending) > 0; {
		c := slices.MaxFunc(s.pending, func(a, b *class) int { return cmp.Compare(a.uses[0].size, b.uses[0].size) })
		if s.pending = slices.DeleteFunc(s.pending, func(other *class) bool { return other == c }); s.merge(c) {
			s.merged = append(s.merged, c)
			s.collect(c.merged, c.merged.shape)
			continue
		}
		for _, use := range c.uses {
			s.collect(use, use.shape)
		}
	}
	return s
}

// physical plans each subplan after those that it uses, and then the whole.
func (s *sharer) physical() (plan.Node, error) {
	for _, c := range slices.Backward(s.merged) {
		if err := s.plan(c); err != nil {
			return nil, err
		}
	}
	physical, err := s.withLeaves(s.top)
	if err == nil {
		physical, err = s.Search(physical)
	}
	if err == nil {
		physical, err = expose(physical, map[*plan.Subplan]bool{})
	}
	if err != nil {
		return nil, err
	}
	return s.Finish(physical)
}

// repeatedIn does not count what repeats only because something that holds it does.
func repeatedIn(top *form, unshared map[shape]bool, estimator *estimate.Estimator) map[shape]bool {
	seen, repeated := map[shape]bool{}, map[shape]bool{}
	scanned := sync.OnceValue(func() (rows float64) {
		for scan := range inspect.Scans(top.node) {
			rows += estimator.Of(scan).Rows
		}
		return rows
	})
	var visit func(f *form, above shape)
	visit = func(f *form, above shape) {
		if !f.unique && f.shape != above && !unshared[f.shape] {
			if seen[f.shape] && (repeated[f.shape] || worthHolding(f, scanned(), estimator)) {
				repeated[f.shape] = true
				return
			}
			seen[f.shape] = true
		}
		for _, input := range f.inputs {
			visit(input, f.above())
		}
	}
	visit(top, 0)
	return repeated
}

// above is the shape that a form's inputs have only by being projected.
func (f *form) above() shape {
	if f.unique {
		return 0
	}
	return f.shape
}

// worthHolding is false where reading a table again is no dearer than holding its rows, or is too little of
// all that the plan scans to repay planning it twice.
func worthHolding(f *form, scanned float64, estimator *estimate.Estimator) bool {
	const leastRows, leastShare, mostKept = 1000, 0.05, 0.5
	if !f.scansOnly() {
		return true
	}
	scan := f
	for len(scan.inputs) > 0 {
		scan = scan.inputs[0]
	}
	rows := estimator.Of(scan.node).Rows
	return rows >= max(leastRows, leastShare*scanned) && estimator.Of(f.node).Rows <= mostKept*rows
}

// collect adds the topmost uses within a form to their classes. A use starts at the top of its projections.
func (s *sharer) collect(f *form, above shape) {
	if f.unique || f.shape == above || !s.repeated[f.shape] {
		for _, input := range f.inputs {
			s.collect(input, f.above())
		}
		return
	}
	if s.classes[f.shape] == nil {
		s.classes[f.shape] = new(class)
		s.pending = append(s.pending, s.classes[f.shape])
	}
	s.classes[f.shape].uses = append(s.classes[f.shape].uses, f)
}

func (s *sharer) merge(c *class) bool {
	if len(c.uses) < 2 {
		return false
	}
	node := c.uses[0].node
	for _, use := range c.uses[1:] {
		next, names, err := merge(node, use.node)
		if err != nil {
			return false
		}
		node, c.names = next, append(c.names, names)
	}
	c.merged = formOf(node)
	return true
}

// plan searches a merged plan, and makes the leaves that stand for its uses.
func (s *sharer) plan(c *class) error {
	root, err := s.searchFor(c)
	if err != nil {
		return err
	}
	subplan := &plan.Subplan{Root: root}
	for i, use := range c.uses {
		if s.leaves[use], err = useOf(subplan, use.node.Columns(), c.names, i); err != nil {
			return err
		}
	}
	return nil
}

// useOf returns the leaf for one of the plans that were merged into a subplan. names has the renaming of each but the first.
func useOf(subplan *plan.Subplan, columns []*plan.Column, names []renaming, use int) (*plan.Shared, error) {
	position := map[plan.Expr]int{}
	for i, column := range subplan.Root.Columns() {
		position[column] = i
	}
	return plan.NewShared(subplan, columns, slice.Map(columns, func(column *plan.Column) int {
		if use == 0 {
			return position[column]
		}
		return position[names[use-1][column]]
	}))
}

func (s *sharer) withLeaves(f *form) (_ plan.Node, err error) {
	if leaf := s.leaves[f]; leaf != nil {
		return leaf, nil
	}
	if len(s.leaves) == 0 || len(f.inputs) == 0 {
		return f.node, nil
	}
	inputs, err := slice.TryMap(f.inputs, s.withLeaves)
	if err != nil {
		return nil, err
	}
	return inspect.WithInputs(f.node, inputs...)
}

// expose names each subplan, and puts it below its first use.
func expose(node plan.Node, exposed map[*plan.Subplan]bool) (_ plan.Node, err error) {
	inputs := slices.Clone(node.Inputs())
	if use, ok := node.(*plan.Shared); ok && !exposed[use.Subplan()] {
		exposed[use.Subplan()] = true
		use.Subplan().Name, inputs = fmt.Sprint("s", len(exposed)), []plan.Node{use.Subplan().Root}
	}
	for i, input := range inputs {
		if inputs[i], err = expose(input, exposed); err != nil {
			return nil, err
		}
	}
	return inline.WithInputs(node, inputs)
}

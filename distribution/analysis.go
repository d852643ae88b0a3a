package distribution

import (
	"context"
	"errors"
	"fmt"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// analysis holds the terms of one plan, and remembers work that takes time in proportion to split points.
type analysis struct {
	terms     *terms
	relations map[relationKey]layout.Relationship
	bare      map[*layout.Range]*layout.Range
	binned    map[binKey]binnedRange
	narrow    map[*plan.Filter]*layout.Range
}

type relationKey struct {
	source, target layout.Layout
	keys           int
}

func newAnalysis() *analysis {
	return &analysis{
		terms:     &terms{interned: map[termKey]*term{}},
		relations: map[relationKey]layout.Relationship{},
		bare:      map[*layout.Range]*layout.Range{},
		binned:    map[binKey]binnedRange{},
		narrow:    map[*plan.Filter]*layout.Range{},
	}
}

func (a *analysis) relate(source, target layout.Layout, keys int) layout.Relationship {
	// Small layouts relate faster than they are looked up.
	if source.Partitions()+target.Partitions() < 32 {
		return layout.RelateLeading(source, target, keys)
	}
	key := relationKey{source, target, keys}
	r, ok := a.relations[key]
	if !ok {
		r = layout.RelateLeading(source, target, keys)
		a.relations[key] = r
	}
	return r
}

func (a *analysis) withoutBounds(l layout.Layout) layout.Layout {
	r, ok := l.(*layout.Range)
	if !ok || r.Bounds() == nil {
		return l
	}
	if a.bare[r] == nil {
		a.bare[r], _ = r.WithBounds(nil) // removing bounds cannot fail
	}
	return a.bare[r]
}

// A site is one use of a node in a plan.
type site struct {
	node   plan.Node
	inputs []*site
	facts  *facts
}

func (a *analysis) siteOf(ctx context.Context, node plan.Node) (*site, error) {
	if node == nil {
		return nil, errors.New("the plan is missing a node")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	switch node.(type) {
	case *plan.Join, *plan.Aggregate:
		return nil, fmt.Errorf("%v is a logical node: lower the plan first, as rules.Optimize does", node)
	}
	s := &site{node: node}
	in := make([]*facts, len(node.Inputs()))
	for i, input := range node.Inputs() {
		if _, writes := input.(*plan.Write); writes {
			return nil, errors.New("write must be the last step of a plan")
		}
		child, err := a.siteOf(ctx, input)
		if err != nil {
			return nil, err
		}
		s.inputs, in[i] = append(s.inputs, child), child.facts
	}
	s.facts = a.terms.deriveFacts(node, in)
	return s, nil
}

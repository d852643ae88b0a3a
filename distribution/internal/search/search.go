// Package search chooses the cheapest of the physical plans that package proof accepts. It works from estimates, so
// a mistake here costs time and never a row.
package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Each node passes up at most so many alternatives, which keeps the search linear in the plan.
const mostAlternatives = 6

// An alternative is one physical plan for a node, with every requirement in it met.
type alternative struct {
	node plan.Node
	proof.State
	rows float64
	cost cost
	// bypass is the same rows without an explicit repartition that nothing has looked at yet.
	// An exchange that would follow that repartition may start from here instead.
	bypass *alternative
	// parts are the inputs of a union that lists their partitions one after another.
	parts []*alternative
}

// Options mirror distribution.Options, which says what each means.
type Options struct {
	TargetPartitions          int
	BroadcastRows             int64
	DisableRelationships      bool
	DisablePartialAggregation bool
}

type searcher struct {
	*proof.Analysis
	Options
	ctx      context.Context
	families *columnFamilies
}

// Best returns the cheapest physical plan for a lowered one.
func Best(ctx context.Context, a *proof.Analysis, root plan.Node, options Options) (plan.Node, error) {
	top, err := a.SiteOf(ctx, root)
	if err != nil {
		return nil, err
	}
	e := &searcher{Analysis: a, Options: options, ctx: ctx, families: familiesIn(root)}
	alternatives, err := e.plan(top, nil)
	if err != nil {
		return nil, err
	}
	return alternatives[0].node, nil
}

// plan returns the alternatives for a site, cheapest first. preferred are the layouts that nodes above could use, nearest first.
// The functions that it calls give nil for an alternative that cannot be built or proven.
func (e *searcher) plan(s *proof.Site, preferred []preference) (_ []*alternative, err error) {
	if IsPlaced(s.Node) {
		p, err := e.Verify(s, nil)
		return []*alternative{{node: s.Node, State: proof.State{Props: p, Facts: s.Facts}, rows: rowsOf(s.Node)}}, err
	}
	below := e.preferredBelow(s.Node, preferred)
	in := make([][]*alternative, len(s.Inputs))
	for i, input := range s.Inputs {
		if in[i], err = e.plan(input, below); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(e.ctx.Err(), checkRequirements(s.Node)); err != nil {
		return nil, err
	}
	out := slices.DeleteFunc(e.alternativesFor(s, in, preferred), func(alt *alternative) bool { return alt == nil })
	if len(out) == 0 {
		_, err := s.Node.WithInputs(nodesOf(cheapestOf(in))...)
		return nil, cmp.Or(err, fmt.Errorf("found no way to give %v its inputs", s.Node))
	}
	slices.SortStableFunc(out, func(x, y *alternative) int { return x.cost.compare(y.cost) })
	return out[:min(len(out), mostAlternatives)], nil
}

func checkRequirements(node plan.Node) error {
	for i, r := range proof.RequirementsOf(node) {
		for _, c := range plan.ColumnsOf(slices.Concat(r.Keys, proof.SortExprs(r.Order))...) {
			if !slices.Contains(node.Inputs()[i].Columns(), c) {
				return fmt.Errorf("%v requires column %v, which its input does not have", node, c)
			}
		}
	}
	return nil
}

func (e *searcher) alternativesFor(s *proof.Site, in [][]*alternative, preferred []preference) []*alternative {
	switch n := s.Node.(type) {
	case *plan.Filter:
		return e.passThrough(s, in[0], plan.IsVolatile(n.Condition()))
	case *plan.Project:
		return e.passThrough(s, in[0], slices.ContainsFunc(n.Exprs(), plan.IsVolatile))
	case *plan.Repartition:
		return e.repartition(n, in[0])
	case *plan.Sort:
		return each(in[0], func(alt *alternative) *alternative { return e.sort(n, alt) })
	case *plan.Limit:
		return each(in[0][:1], func(alt *alternative) *alternative { return e.limit(n, alt) })
	case *plan.Write:
		return each(in[0][:1], func(alt *alternative) *alternative { return e.write(n, alt) })
	case *plan.HashJoin:
		return e.join(s, n, in, preferred)
	case *plan.HashAggregate:
		return e.aggregate(s, n, in[0], preferred)
	case *plan.Window:
		return e.window(s, n, in[0], preferred)
	case *plan.Union:
		return e.union(s, n, in, preferred)
	}
	if len(in) == 0 {
		return []*alternative{e.place(s)}
	}
	return e.stated(s, in, preferred)
}

func each(alts []*alternative, f func(*alternative) *alternative) []*alternative {
	out := make([]*alternative, len(alts))
	for i, alt := range alts {
		out[i] = f(alt)
	}
	return out
}

func rowsOf(node plan.Node) float64 {
	var inputRows []float64
	for _, input := range node.Inputs() {
		inputRows = append(inputRows, rowsOf(input))
	}
	return estimate.Rows(node, inputRows)
}

// passThrough plans a filter or a projection. One that can see where rows are pins the repartition below it.
func (e *searcher) passThrough(s *proof.Site, in []*alternative, seesPartitions bool) []*alternative {
	return each(in, func(input *alternative) *alternative {
		alt := e.place(s, input)
		if alt != nil && input.bypass != nil && !seesPartitions {
			alt.bypass = e.place(s, input.bypass)
		}
		return alt
	})
}

// place puts a site's node over inputs. It returns nil if they do not meet the node's requirement.
func (e *searcher) place(s *proof.Site, inputs ...*alternative) *alternative {
	return e.placeAs(s.Node, s.Facts, inputs...)
}

func (e *searcher) placeAs(node plan.Node, out *proof.Facts, inputs ...*alternative) *alternative {
	if slices.Contains(inputs, nil) {
		return nil
	}
	alt := &alternative{node: node}
	nodes, states, rows := make([]plan.Node, len(inputs)), make([]proof.State, len(inputs)), make([]float64, len(inputs))
	for i, input := range inputs {
		nodes[i], states[i], rows[i] = input.node, input.State, input.rows
		alt.cost = alt.cost.plus(input.cost)
	}
	if e.Unmet(node, states) != "" {
		return nil
	}
	if !slices.Equal(nodes, node.Inputs()) {
		var err error
		if alt.node, err = node.WithInputs(nodes...); err != nil {
			return nil
		}
	}
	alt.State, alt.rows = proof.State{Props: e.DeriveProps(alt.node, out, states), Facts: out}, estimate.Rows(alt.node, rows)
	return alt
}

// add puts a node that enforcement made over its input, whose columns it keeps.
func (e *searcher) add(input *alternative, build func(plan.Node) (plan.Node, error)) *alternative {
	if input == nil {
		return nil
	}
	node, err := build(input.node)
	if err != nil {
		return nil
	}
	return e.placeAs(node, input.Facts, input)
}

// IsPlaced reports whether a node's meaning depends on how its input is partitioned, so that the input must stay as it is.
func IsPlaced(node plan.Node) bool {
	switch n := node.(type) {
	case *plan.Exchange, *plan.PartitionSort, *plan.PartitionLimit:
		return true
	case *plan.HashAggregate:
		return n.Phase() == plan.Partial
	case *plan.Union:
		return n.Interleaved()
	}
	return false
}

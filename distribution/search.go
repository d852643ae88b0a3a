package distribution

import (
	"context"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Each node passes up at most so many alternatives, which keeps the search linear in the plan.
const mostAlternatives = 6

// An alternative is one physical plan for a node, with every requirement in it met.
type alternative struct {
	node plan.Node
	state
	rows float64
	cost cost
	// bypass is the same rows without an explicit repartition that nothing has looked at yet.
	// An exchange that would follow that repartition may start from here instead.
	bypass *alternative
	// parts are the inputs of a union that lists their partitions one after another.
	parts []*alternative
}

type enforcer struct {
	*analysis
	Options
	ctx   context.Context
	hints *hints
	// err is the first failure. After it, alternatives may be nil and are not used.
	err error
}

// plan returns the alternatives for a site, cheapest first. wishes are the layouts that nodes above could use, nearest first.
func (e *enforcer) plan(s *site, wishes []wish) []*alternative {
	if isPlaced(s.node) {
		return e.keep(s)
	}
	below := e.wishesBelow(s.node, wishes)
	in := make([][]*alternative, len(s.inputs))
	for i, input := range s.inputs {
		if in[i] = e.plan(input, below); e.err != nil {
			return nil
		}
	}
	if e.fail(e.ctx.Err()) {
		return nil
	}
	out := slices.DeleteFunc(e.alternativesFor(s, in, wishes), func(alt *alternative) bool { return alt == nil })
	if len(out) == 0 {
		e.fail(fmt.Errorf("found no way to give %v its inputs", s.node))
	}
	slices.SortStableFunc(out, func(x, y *alternative) int { return x.cost.compare(y.cost) })
	return out[:min(len(out), mostAlternatives)]
}

func (e *enforcer) alternativesFor(s *site, in [][]*alternative, wishes []wish) []*alternative {
	switch n := s.node.(type) {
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
		return e.join(s, n, in, wishes)
	case *plan.HashAggregate:
		return e.aggregate(s, n, in[0], wishes)
	case *plan.Window:
		return e.window(s, n, in[0], wishes)
	case *plan.Union:
		return e.union(s, n, in, wishes)
	}
	if len(in) == 0 {
		return []*alternative{e.place(s)}
	}
	return e.stated(s, in, wishes)
}

func each(alts []*alternative, f func(*alternative) *alternative) []*alternative {
	out := make([]*alternative, len(alts))
	for i, alt := range alts {
		out[i] = f(alt)
	}
	return out
}

func (e *enforcer) fail(err error) bool {
	if e.err == nil {
		e.err = err
	}
	return e.err != nil
}

// keep returns a subtree as it is.
func (e *enforcer) keep(s *site) []*alternative {
	p, err := e.verify(s, nil)
	if e.fail(err) {
		return nil
	}
	return []*alternative{{node: s.node, state: state{p, s.facts}, rows: rowsOf(s.node)}}
}

func rowsOf(node plan.Node) float64 {
	var inputRows []float64
	for _, input := range node.Inputs() {
		inputRows = append(inputRows, rowsOf(input))
	}
	return estimate.Rows(node, inputRows)
}

// passThrough plans a filter or a projection. One that can see where rows are pins the repartition below it.
func (e *enforcer) passThrough(s *site, in []*alternative, seesPartitions bool) []*alternative {
	return each(in, func(input *alternative) *alternative {
		alt := e.place(s, input)
		if alt != nil && input.bypass != nil && !seesPartitions {
			alt.bypass = e.place(s, input.bypass)
		}
		return alt
	})
}

// place puts a site's node over inputs. It returns nil if they do not meet the node's requirement.
func (e *enforcer) place(s *site, inputs ...*alternative) *alternative {
	return e.placeAs(s.node, s.facts, inputs...)
}

func (e *enforcer) placeAs(node plan.Node, out *facts, inputs ...*alternative) *alternative {
	if e.err != nil || slices.Contains(inputs, nil) {
		return nil
	}
	alt := &alternative{node: node}
	nodes, states, rows := make([]plan.Node, len(inputs)), make([]state, len(inputs)), make([]float64, len(inputs))
	for i, input := range inputs {
		nodes[i], states[i], rows[i] = input.node, input.state, input.rows
		alt.cost = alt.cost.plus(input.cost)
	}
	if e.unmet(node, states) != "" {
		return nil
	}
	if !slices.Equal(nodes, node.Inputs()) {
		var err error
		if alt.node, err = node.WithInputs(nodes...); e.fail(err) {
			return nil
		}
	}
	alt.state, alt.rows = state{e.deriveProps(alt.node, out, states), out}, estimate.Rows(alt.node, rows)
	return alt
}

// add puts a node that enforcement made over its input, whose columns it keeps.
func (e *enforcer) add(input *alternative, build func(plan.Node) (plan.Node, error)) *alternative {
	if input == nil {
		return nil
	}
	node, err := build(input.node)
	if e.fail(err) {
		return nil
	}
	return e.placeAs(node, input.facts, input)
}

package stages

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Cut verifies a physical plan, and returns its stages, numbered from 0.
//
// A runtime filter within one task stays in the plan. One between stages is an output of the first and an input of the
// second. A range whose points are sampled is gathered first, so that one task sees all the rows from which to choose them.
func Cut(physical plan.Node) (*Graph, error) {
	g, err := cut(physical, 0)
	if err == nil {
		g.spare = len(g.Stages)
	}
	return g, err
}

func cut(root plan.Node, firstID int) (_ *Graph, err error) {
	if root == nil {
		return nil, errors.New("there is no plan to cut into stages")
	}
	g := &Graph{root: root, readers: map[plan.Node]*Input{}}
	if g.proven, err = distribution.Derive(root); err != nil {
		return nil, err
	}
	if write, ok := root.(*plan.Write); ok {
		g.Write, root = write, write.Input()
	}
	c := cutter{Graph: g, firstID: firstID, received: map[*plan.RuntimeFilter]bool{}}
	if c.outline, err = outlineOf(root); err != nil {
		return nil, err
	}
	for _, p := range c.order {
		for _, receiver := range p.receivers {
			if _, dropped := c.senderOf(p, receiver); dropped == "" {
				c.received[receiver.Spec().Filter] = true
			} else {
				g.Dropped = append(g.Dropped, fmt.Sprintf("filter %s on %v: %s", receiver.Spec().Filter.Name, receiver.Spec().Keys, dropped))
			}
		}
	}
	for _, p := range c.order {
		if err := c.build(p); err != nil {
			return nil, err
		}
	}
	g.all = g.Stages
	return g, nil
}

type cutter struct {
	*Graph
	*outline
	firstID  int
	received map[*plan.RuntimeFilter]bool
}

func (c cutter) newStage() *Stage {
	s := &Stage{ID: c.firstID + len(c.Stages)}
	c.Stages = append(c.Stages, s)
	return s
}

func (c cutter) build(p *piece) (err error) {
	p.stage = c.newStage()
	if p.stage.Plan, err = c.node(p, p.root); err != nil {
		return err
	}
	tasks, proven := p.stage.Tasks(), c.proven[p.top()]
	spec := plan.ExchangeSpec{Target: anywhere(tasks), Mapping: identity(tasks).Without(proven.Empty), InTurn: true}
	if len(proven.Partitionings) > 0 {
		spec.Target = proven.Partitionings[0]
	}
	if p.exchange != nil {
		spec = p.exchange.Spec()
	}
	writer := p.stage
	if layout.IsDeferred(spec.Target.Layout) && p.exchange != nil && tasks > 1 {
		gather := spec
		gather.Kind, gather.Target, gather.Mapping = plan.ExchangeGather, anywhere(1), layoutinfo.ToOne(spec.Mapping)
		all := writer.write(gather, nil, p.root.Columns())
		all.standIn = estimate.StandingFor(c.root, p.root)
		writer = c.newStage()
		writer.Plan, writer.Inputs, spec.Mapping = all, []*Input{all}, layout.AllToAll(1, spec.Mapping.Targets())
	}
	p.reader = writer.write(spec, nil, p.root.Columns())
	p.reader.standIn = estimate.StandingFor(c.root, p.root)
	p.reader.proven = plan.Properties{Order: proven.Order, Empty: proven.Empty}
	for _, claim := range proven.Partitionings {
		if !layout.IsDeferred(claim.Layout) { // only the task that chose the points knows them
			p.reader.proven.Partitionings = append(p.reader.proven.Partitionings, claim)
		}
	}
	if p != c.order[len(c.order)-1] {
		c.readers[p.top()] = p.reader
	}
	return nil
}

// write adds an output to a stage, and returns the input that reads it.
func (s *Stage) write(spec plan.ExchangeSpec, filter *plan.RuntimeFilter, columns []*plan.Column) *Input {
	out := Output{Kind: spec.Kind, Target: spec.Target, Mapping: spec.Mapping, Filter: filter}
	in := &Input{Stage: s.ID, Output: len(s.Outputs), Fields: columns, Mapping: spec.Mapping, Broadcast: spec.Kind == plan.ExchangeBroadcast}
	if !spec.InTurn {
		in.Merge = spec.Order
	}
	if in.Broadcast {
		out.Target, out.Mapping = anywhere(1), layoutinfo.ToOne(spec.Mapping)
		if i := slices.IndexFunc(s.Outputs, func(o Output) bool { return o.Filter == filter && o.Kind == spec.Kind }); i >= 0 {
			in.Output = i // the receivers of a whole filter share it
			return in
		}
	}
	s.Outputs = append(s.Outputs, out)
	return in
}

// node returns a node of p with what other stages compute replaced by inputs.
func (c cutter) node(p *piece, node plan.Node) (_ plan.Node, err error) {
	if from := c.source(p, node); from != nil {
		in, rows, err := from.reader.as(node)
		p.stage.Inputs = append(p.stage.Inputs, in)
		return rows, err
	}
	inputs, err := slice.TryMap(node.Inputs(), func(input plan.Node) (plan.Node, error) { return c.node(p, input) })
	if err != nil {
		return nil, err
	}
	switch n := node.(type) {
	case *Input: // of a stage that ran before the plan was made again
		p.stage.Inputs = append(p.stage.Inputs, n)
	case *plan.SendFilter:
		if !c.received[n.Spec().Filter] {
			return inputs[0], nil
		}
	case *plan.ApplyFilter:
		return c.receiver(p, n, inputs[0])
	}
	return inline.WithInputs(node, inputs)
}

// as returns a copy of the input, and a node over that with the columns of the node that it replaces.
func (in Input) as(node plan.Node) (*Input, plan.Node, error) {
	use, shared := node.(*plan.Shared)
	if !shared {
		return &in, &in, nil
	}
	own, err := in.renamed()
	if err != nil {
		return nil, nil, err
	}
	projections := plan.Keep(use.Columns()...)
	for i, at := range use.Ordinals() {
		projections[i].Expr = own.Fields[at]
	}
	project, err := plan.NewProject(own, projections...)
	return own, project, err
}

func (c cutter) receiver(p *piece, n *plan.ApplyFilter, input plan.Node) (plan.Node, error) {
	from, dropped := c.senderOf(p, n)
	if dropped != "" {
		return input, nil
	}
	spec := n.Spec()
	sliced := spec.Slices
	if spec.Slices = (plan.Partitioning{}); from.piece == p {
		return plan.NewApplyFilter(input, spec)
	}
	s, partitions := from.piece.stage, plan.Partitions(n)
	delivery := plan.ExchangeSpec{Kind: plan.ExchangeBroadcast, Mapping: layout.AllToAll(s.Tasks(), partitions).Without(layoutinfo.Idle(s.Outputs[0].Mapping))}
	if sliced.Layout != nil {
		delivery.Kind, delivery.Target = plan.ExchangeRange, sliced
		if slices.ContainsFunc(sliced.Fields(), func(field plan.Partitioning) bool { return field.SortKeys() == nil }) {
			delivery.Kind = plan.ExchangeHash
		}
	}
	keys := make([]*plan.Column, len(spec.Keys))
	for i, key := range spec.Keys {
		keys[i] = plan.NewColumn("", fmt.Sprint("key", i+1), key.Type())
	}
	in := s.write(delivery, spec.Filter, keys)
	spec.Filter = new(*spec.Filter) // each receiver has an input of its own
	in.Filter, p.stage.Inputs = spec.Filter, append(p.stage.Inputs, in)
	return plan.NewApplyFilter(input, spec)
}

func identity(partitions int) layout.Mapping {
	same, _ := layout.NewHash(partitions, arrow.PrimitiveTypes.Int64) // some node has so many
	return layout.Relate(same, same).Mapping
}

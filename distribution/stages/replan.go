package stages

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An Outcome is what a stage that has run wrote to its first output.
type Outcome struct {
	// Rows counts them, a broadcast's once. It only guides the choice of a plan.
	Rows int64
	// Target is set if the engine placed the rows otherwise than planned, as by another number of partitions. It is over
	// the columns of the stage's plan, and is trusted. Each task that ran then has a part for each of its partitions.
	// Only a hash, range or round robin that keeps no order may be changed.
	Target plan.Partitioning
}

// Replan plans again what is left once some stages, given by their IDs, have run. It may reorder the joins, broadcast
// an input that turned out small, and leave out exchanges. The new stages have IDs above g's, and read the parts of those
// that ran. Work on any other stage of g is not used, unless that stage is listed again. Replanning at most doubles
// the number of stages that run, so it may follow every one.
//
// The result has the same rows in the same order. Its layout is kept only for a write. A plan that depends on where its
// rows are, through partition_id() or a sorted write, keeps the stages that are left as they are.
func (g *Graph) Replan(ctx context.Context, done map[int]Outcome, options distribution.Options) (*Graph, error) {
	last := g.Stages[len(g.Stages)-1].ID
	for _, id := range slices.Sorted(maps.Keys(done)) {
		switch {
		case id < 0 || id > last:
			return nil, fmt.Errorf("there is no stage %d: the last is %d", id, last)
		case id == last:
			return nil, fmt.Errorf("stage %d is the last, so nothing is left to plan", id)
		case done[id].Rows < 0:
			return nil, fmt.Errorf("stage %d cannot have written %d rows", id, done[id].Rows)
		}
	}
	known, asPlanned := maps.Collect(maps.All(g.done)), true
	maps.Copy(known, done)
	r := &replanner{Graph: g, ctx: ctx, options: options, definitions: plan.Definitions(g.root), finished: map[plan.Node]*Input{}}
	r.fixed = g.Write != nil && len(g.Write.Order()) > 0 || inspect.Has(g.root, readsPartitionID)
	for node, reader := range g.readers {
		outcome, ran := known[reader.Stage]
		if !ran {
			continue
		}
		in, s := *reader, g.all[reader.Stage-g.all[0].ID]
		in.standIn = estimate.Counted(in.standIn, outcome.Rows)
		if outcome.Target.Layout != nil {
			asPlanned = false
			if err := r.relayOut(&in, s, outcome.Target); err != nil {
				return nil, fmt.Errorf("the layout of stage %d: %w", s.ID, err)
			}
		}
		r.finished[node] = &in
	}
	left := g.without(known)
	if r.fixed {
		return left, nil
	}
	rest, err := r.rest()
	if err != nil {
		return nil, err
	}
	again, err := cut(rest, last+1)
	if err != nil {
		return nil, err
	}
	added := max(len(again.Stages)-len(left.Stages), 0)
	if again.spare = max(g.spare-added, 0); added > g.spare && asPlanned {
		return left, nil
	}
	return again, nil
}

// without returns the graph with only the stages that have yet to run.
func (g Graph) without(done map[int]Outcome) *Graph {
	g.Stages = slices.DeleteFunc(slices.Clone(g.Stages), func(s *Stage) bool { _, ran := done[s.ID]; return ran })
	g.done = done
	return &g
}

type replanner struct {
	*Graph
	ctx         context.Context
	options     distribution.Options
	definitions map[*plan.Subplan]plan.Node
	finished    map[plan.Node]*Input
	fixed       bool // rows must stay where the plan put them
}

func (r *replanner) relayOut(in *Input, s *Stage, target plan.Partitioning) error {
	free := []plan.ExchangeKind{plan.ExchangeHash, plan.ExchangeRange, plan.ExchangeSplit, plan.ExchangeRoundRobin}
	if r.fixed || !slices.Contains(free, s.Outputs[0].Kind) || len(in.proven.Order)+len(in.Merge) > 0 {
		return fmt.Errorf("the plan relies on %v, so it cannot be %v", s.Outputs[0].Target, target)
	}
	if _, err := plan.NewRepartition(s.Plan, target); err != nil {
		return err
	}
	in.Mapping = layout.AllToAll(s.Tasks(), target.Layout.Partitions()).Without(layoutinfo.Idle(in.Mapping))
	in.proven = plan.Properties{Partitionings: []plan.Partitioning{target}}
	return nil
}

func (r *replanner) rest() (_ plan.Node, err error) {
	rows := r.root
	if r.Write != nil {
		rows = r.Write.Input()
	}
	if rows, err = r.lowered(rows, demand{order: true}); err == nil && r.Write != nil {
		if stored := r.Write.Partitioning(); len(stored.Keys) > 0 {
			rows, err = plan.NewRepartition(rows, stored)
		}
		if err == nil {
			rows, err = r.Write.WithInputs(rows)
		}
	}
	if err != nil {
		return nil, err
	}
	return distribution.Enforce(r.ctx, rows, r.options)
}

// written returns the rows of a node whose stage has run, or nil. Those of a broadcast come once, in one partition.
func (r *replanner) written(node plan.Node) (plan.Node, error) {
	top := node
	if use, ok := node.(*plan.Shared); ok {
		top = r.definitions[use.Subplan()]
	}
	if r.finished[top] == nil {
		return nil, nil
	}
	in := *r.finished[top]
	if in.Broadcast {
		in.Mapping, in.proven = layoutinfo.ToOne(in.Mapping), plan.Properties{Order: in.proven.Order}
	}
	_, rows, err := in.as(node)
	return rows, err
}

// Package stages cuts an optimized plan into stages, for an engine that ships tasks to workers.
//
// [Cut] ends a stage at each exchange that moves rows, and at each shared subplan. A stage has one task for each
// partition of its plan. A task reads the parts that earlier tasks wrote and writes parts of its own, and [Stage.Task]
// names exactly those that can have rows. substrait.ExportStage turns a stage into bytes, exec.RunTask runs one task,
// and [Graph.Replan] plans the rest again once some stages have run. Scheduling is the engine's.
package stages

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Graph is a plan in stages. Nothing in it may be changed.
type Graph struct {
	// Stages lists each stage after those that it reads. The result is the parts that the last writes, in the order of its tasks.
	Stages []*Stage
	// Write is nil unless the plan ends in one. It is in no stage: the engine stores each part of the result as a partition, and commits.
	Write *plan.Write
	// Dropped names the runtime filters that could not be shipped to a receiver, and says why. No result depends on them.
	Dropped []string

	root    plan.Node
	proven  map[plan.Node]plan.Properties
	readers map[plan.Node]*Input // how the rows of each node at which the plan was cut are read
	all     []*Stage             // those of root, which include any that have run
	done    map[int]Outcome
	spare   int // how many stages replanning may still add
}

// A Stage is a piece of a plan, whose tasks need nothing of each other.
type Stage struct {
	ID int
	// Plan has a partition for each task. Its only exchanges are groups, and broadcasts of rows that each task reads for itself.
	Plan plan.Node
	// Inputs has those that are leaves of the plan, and those that bring runtime filters.
	Inputs []*Input
	// Outputs has the plan's rows first, and then the keys of runtime filters for other stages.
	Outputs []Output
}

// Tasks returns the number of tasks.
func (s *Stage) Tasks() int { return plan.Partitions(s.Plan) }

// An Output says how a stage's tasks divide what they write.
type Output struct {
	// Kind is that of the exchange, or empty where each task keeps its rows as the partition of its own number.
	Kind plan.ExchangeKind
	// Target places each row. Where a key belongs to none of its task's partitions, as a stray null may, any of them will do.
	Target plan.Partitioning
	// Mapping pairs each task with the partitions that it writes. A broadcast is written once, as partition 0.
	Mapping layout.Mapping
	// Filter is nil for the plan's rows. Otherwise the rows are the distinct keys that pass that filter's [plan.SendFilter],
	// and Target is over that node's columns.
	Filter *plan.RuntimeFilter
}

// An Input reads one output of an earlier stage. It is a leaf of a stage's plan, unless it brings a filter.
type Input struct {
	Stage, Output int
	// Fields are the columns of the output, by position.
	Fields []*plan.Column
	// Mapping pairs the tasks of that stage with the partitions of the input.
	Mapping layout.Mapping
	// Broadcast says that every partition reads partition 0.
	Broadcast bool
	// Merge is the order of each part, if they are to be merged. Otherwise they are read one after another.
	Merge []plan.SortKey
	// Filter is nil, or the filter of the [plan.ApplyFilter] whose partitions these are.
	Filter *plan.RuntimeFilter

	standIn
	proven plan.Properties
}

type standIn = estimate.StandIn

// Inputs implements [plan.Node].
func (in *Input) Inputs() []plan.Node { return nil }

// Columns implements [plan.Node].
func (in *Input) Columns() []*plan.Column { return in.Fields }

// WithInputs implements [plan.Node].
func (in *Input) WithInputs(inputs ...plan.Node) (plan.Node, error) {
	if len(inputs) > 0 {
		return nil, fmt.Errorf("%v takes no input, and was given %d", in, len(inputs))
	}
	return in, nil
}

// Properties implements [plan.Deriver]. A stage that was read from bytes knows only the number of partitions.
func (in *Input) Properties([]plan.Properties) plan.Properties {
	p := in.proven
	if len(p.Partitionings) == 0 {
		p.Partitionings = []plan.Partitioning{anywhere(in.Mapping.Targets())}
	}
	return p
}

func (in *Input) String() string {
	text := fmt.Sprintf("Input from stage %d", in.Stage)
	if in.Broadcast {
		text += ", broadcast"
	}
	for i, key := range in.Merge {
		text += [...]string{", merged by ", ", "}[min(i, 1)] + key.String()
	}
	return text
}

// Parts lists what one partition of the input reads, in order.
func (in *Input) Parts(partition int) (parts []Part) {
	for _, task := range in.Mapping.SourcesOf(partition) {
		part := Part{Stage: in.Stage, Task: task, Output: in.Output}
		if !in.Broadcast {
			part.Partition = partition
		}
		parts = append(parts, part)
	}
	return parts
}

// renamed returns the input with other columns, so that it can stand in a plan twice.
func (in Input) renamed() (_ *Input, err error) {
	with := map[*plan.Column]plan.Expr{}
	in.Fields = slices.Clone(in.Fields)
	for i, c := range in.Fields {
		in.Fields[i] = plan.NewColumn(c.Qualifier(), c.Name(), c.Type())
		with[c] = in.Fields[i]
	}
	rename := func(e *plan.Expr) {
		if err == nil {
			*e, err = plan.Substitute(*e, with)
		}
	}
	for _, order := range []*[]plan.SortKey{&in.Merge, &in.proven.Order} {
		*order = slices.Clone(*order)
		for i := range *order {
			rename(&(*order)[i].Expr)
		}
	}
	in.proven.Partitionings = slices.Clone(in.proven.Partitionings)
	for i := range in.proven.Partitionings {
		p := &in.proven.Partitionings[i]
		p.Keys = slices.Clone(p.Keys)
		for k := range p.Keys {
			rename(&p.Keys[k])
		}
	}
	return &in, err
}

func anywhere(partitions int) plan.Partitioning {
	if partitions == 1 {
		return plan.Partitioning{Layout: layout.Single{}}
	}
	dealt, _ := layout.NewRoundRobin(partitions) // some node has so many
	return plan.Partitioning{Layout: dealt}
}

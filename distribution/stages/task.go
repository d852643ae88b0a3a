package stages

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// A Part is the rows that one task writes to one partition of one of its stage's outputs.
type Part struct{ Stage, Task, Output, Partition int }

// A Task is what one partition of a stage reads and writes. One that is proven to give no rows has nothing, and need not run.
type Task struct {
	Reads, Writes []Part
	Scans         []Scan
}

// A Scan is one partition of a table.
type Scan struct {
	Table     *plan.Table
	Partition int
	// Files is what the table's source lists, if it has the method Files(partition int) []string, as that of package files does.
	// Under a round robin, partitions may each have a share of one file.
	Files []string
}

// Task describes the task of a number below [Stage.Tasks]. It takes time in proportion to what it lists.
func (s *Stage) Task(task int) Task {
	w := taskWalk{stage: s, seen: map[place]bool{}, read: map[Part]bool{}}
	for i, output := range s.Outputs {
		for _, partition := range output.Mapping.TargetsOf(task) {
			w.Writes = append(w.Writes, Part{s.ID, task, i, partition})
		}
	}
	if w.Writes != nil {
		w.visit(s.Plan, task)
	}
	return w.Task
}

// A place is one partition of a node or a table.
type place struct {
	node      plan.Node
	table     *plan.Table
	partition int
}

type taskWalk struct {
	Task
	stage *Stage
	seen  map[place]bool
	read  map[Part]bool
}

func (w *taskWalk) visit(node plan.Node, partition int) {
	switch n := node.(type) {
	case *Input:
		for _, part := range n.Parts(partition) {
			if !w.read[part] {
				w.Reads, w.read[part] = append(w.Reads, part), true
			}
		}
	case *plan.Scan:
		w.scan(n, partition)
	case *plan.Exchange:
		for _, source := range n.Spec().Mapping.SourcesOf(partition) {
			if at := (place{node: n, partition: source}); !w.seen[at] {
				w.seen[at] = true
				w.visit(n.Input(), source)
			}
		}
		return
	case *plan.ApplyFilter:
		if i := slices.IndexFunc(w.stage.Inputs, func(in *Input) bool { return in.Filter == n.Spec().Filter }); i >= 0 {
			w.visit(w.stage.Inputs[i], partition)
		}
	case *plan.Union:
		for i := 0; !n.Interleaved(); i++ {
			input := n.Inputs()[i]
			if partition < plan.Partitions(input) {
				w.visit(input, partition)
				return
			}
			partition -= plan.Partitions(input)
		}
	}
	for _, input := range node.Inputs() {
		w.visit(input, partition)
	}
}

func (w *taskWalk) scan(n *plan.Scan, partition int) {
	at := place{table: n.Table(), partition: partition}
	if !n.Reads(partition) || w.seen[at] {
		return
	}
	scan := Scan{Table: n.Table(), Partition: partition}
	if source, ok := n.Table().Source().(interface{ Files(partition int) []string }); ok {
		scan.Files = source.Files(partition)
	}
	w.Scans, w.seen[at] = append(w.Scans, scan), true
}

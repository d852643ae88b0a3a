// Package advice says how to lay tables out for a workload of queries, with the optimizer as the judge.
//
// A key is what a query joins, groups or filters a table by. Keys that joins tie together form a family, and a scheme
// is a layout that a family's keys can share: a hash, or one list of split points. A move gives some tables a key each,
// under one scheme. [Advise] tries the most promising moves, replans the queries that read those tables, and keeps
// a move if fewer rows are then estimated to move. It reads no data: all that it knows is in the tables' statistics.
package advice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// MaxWeight is the largest [Query.Weight], and its inverse the smallest.
const MaxWeight = 1e12

// Query is one query of a workload.
type Query struct {
	// Name appears in errors and in the advice.
	Name string
	// Plan is a logical plan.
	Plan plan.Node
	// Weight is how often the query runs. Zero stands for 1.
	Weight float64
}

// Options tunes [Advise].
type Options struct {
	// Optimizer plans the queries, from several goroutines at once. Its TargetPartitions is the number of workers.
	// Its traces are not called.
	Optimizer rules.Options
	// Progress, if set, is told from time to time how many plans have been made, and what the best layouts so far move.
	Progress func(plans int, moved distribution.Volume)
}

// Advice is the layouts that were found, and what they are estimated to do.
type Advice struct {
	// Tables and Queries are in the order given.
	Tables  []Table
	Queries []Outcome
	// Before and After are what the workload moves, with each query counted by its weight.
	Before, After distribution.Volume
	// Rewrite is the size of the tables that change, which must be read, moved and written once.
	Rewrite distribution.Volume
	// Notes say what was assumed.
	Notes []string
	// Interrupted says that the context ended the search, so that better layouts may exist.
	Interrupted bool
}

// Table is the advice for one table.
type Table struct {
	// Advised is Current itself, or else a table with its columns, another layout, no order and no source.
	Current, Advised *plan.Table
	// Reason is for people.
	Reason string
}

// Outcome is what one run of a query moves.
type Outcome struct {
	// Query has its weight filled in.
	Query         Query
	Before, After distribution.Volume
}

// Advise searches layouts for all of the tables together. Any other table that the workload reads stays as it is.
//
// A layout that it proposes has at least one partition for each worker, and none with more than twice a worker's share
// of the rows. The work is bounded by a count of plans, so the same input gives the same advice on any machine.
// If ctx ends once the workload has been costed, Advise returns the best so far and no error.
func Advise(ctx context.Context, tables []*plan.Table, workload []Query, options Options) (*Advice, error) {
	o := &options.Optimizer
	o.Trace, o.Reason, o.Distribution.Trace = nil, nil, nil
	o.Distribution.TargetPartitions = cmp.Or(o.Distribution.TargetPartitions, runtime.GOMAXPROCS(0))
	if err := check(tables, workload, o.Distribution.TargetPartitions); err != nil {
		return nil, err
	}
	s, err := newSearch(ctx, tables, workload, options)
	if err != nil {
		return nil, err
	}
	before, err := s.start(ctx)
	if err != nil {
		return nil, err
	}
	s.improve(ctx)

	a := &Advice{Notes: s.notes(), Interrupted: ctx.Err() != nil}
	a.Before, a.After = s.total(before), s.total(s.costs)
	for i, q := range s.queries {
		a.Queries = append(a.Queries, Outcome{q.Query, before[i].moved, s.costs[i].moved})
	}
	for _, t := range s.tables {
		advised := t.Table
		if chosen := s.chosen[t.index]; chosen.rewrites {
			advised = chosen.Table
			a.Rewrite = distribution.Volume{Rows: a.Rewrite.Rows + t.size.Rows, Bytes: a.Rewrite.Bytes + t.size.Bytes}
		}
		a.Tables = append(a.Tables, Table{t.Table, advised, s.reason(t)})
	}
	return a, nil
}

func check(tables []*plan.Table, workload []Query, workers int) error {
	if workers < 1 || workers > layout.MaxPartitions {
		return fmt.Errorf("the target number of partitions must be 1 to %d, not %d", layout.MaxPartitions, workers)
	}
	if len(workload) == 0 {
		return errors.New("the workload has no query")
	}
	seen := map[*plan.Table]bool{nil: true}
	for i, t := range tables {
		if seen[t] {
			return fmt.Errorf("table %d is missing, or is listed twice", i+1)
		}
		seen[t] = true
	}
	for _, q := range workload {
		if q.Plan == nil {
			return fmt.Errorf("query %s has no plan", q.Name)
		}
		if w := cmp.Or(q.Weight, 1); math.IsNaN(w) || w < 1/MaxWeight || w > MaxWeight {
			return fmt.Errorf("query %s has the weight %g; expected from %g to %g", q.Name, w, 1/MaxWeight, float64(MaxWeight))
		}
		if inspect.Has(q.Plan, inspect.Is[*plan.Exchange]) {
			return fmt.Errorf("query %s has exchanges, which fit only today's layouts; expected a logical plan, as export portable writes", q.Name)
		}
	}
	return nil
}

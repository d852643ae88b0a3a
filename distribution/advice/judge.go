package advice

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// A query is a [Query] and what is known of its costs.
type query struct {
	Query
	index int
	// weight is relative to the workload's lightest query.
	weight float64
	tables []*table
	scans  int
	costs  map[string]cost // by the variants of tables
}

// A cost is what one run of a query is estimated to do.
type cost struct {
	moved   distribution.Volume
	scanned float64
	err     error
}

// An assignment has a variant for each table.
type assignment []*variant

func (q *query) signature(a assignment) string {
	var ids []byte
	for _, t := range q.tables {
		ids = binary.AppendUvarint(ids, uint64(a[t.index].id))
	}
	return string(ids)
}

// A judge plans queries, once for each choice of layouts for the tables that they read.
type judge struct {
	options rules.Options
	byTable map[*plan.Table]*table
	plans   int
	// spent counts the scans in all that was planned. Planning time grows with those.
	spent int
}

// cost returns each query's cost. Its error is that of the first query that cannot be planned.
func (j *judge) cost(ctx context.Context, queries []*query, a assignment) ([]cost, error) {
	costs := make([]cost, len(queries))
	var unknown []int
	for i, q := range queries {
		var known bool
		if costs[i], known = q.costs[q.signature(a)]; !known {
			unknown = append(unknown, i)
		}
	}
	var workers sync.WaitGroup
	var taken atomic.Int64
	for range min(len(unknown), runtime.GOMAXPROCS(0)) {
		workers.Go(func() {
			for next := int(taken.Add(1)); next <= len(unknown) && ctx.Err() == nil; next = int(taken.Add(1)) {
				costs[unknown[next-1]] = j.plan(ctx, queries[unknown[next-1]], a)
			}
		})
	}
	if workers.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	for _, i := range unknown {
		q := queries[i]
		q.costs[q.signature(a)], j.plans, j.spent = costs[i], j.plans+1, j.spent+q.scans
	}
	for i, c := range costs {
		if c.err != nil {
			return nil, fmt.Errorf("query %s: %w", queries[i].Name, c.err)
		}
	}
	return costs, nil
}

func (j *judge) plan(ctx context.Context, q *query, a assignment) cost {
	root, err := j.over(q.Plan, a)
	if err == nil {
		root, err = rules.Optimize(ctx, root, j.options)
	}
	if err != nil {
		return cost{err: err}
	}
	estimates := distribution.Estimate(root, j.options.Distribution.TargetPartitions)
	c := cost{moved: estimates.Moved()}
	for scan := range inspect.Scans(root) {
		c.scanned += estimates.Output(scan).Rows
	}
	return c
}

// over returns a plan that scans the assigned variants.
func (j *judge) over(node plan.Node, a assignment) (plan.Node, error) {
	if scan, ok := node.(*plan.Scan); ok {
		if t := j.byTable[scan.Table()]; t != nil && a[t.index].Table != t.Table {
			return scan.WithTable(a[t.index].Table)
		}
	}
	return inspect.MapInputs(node, func(input plan.Node) (plan.Node, error) { return j.over(input, a) })
}

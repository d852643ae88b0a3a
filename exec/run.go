package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/exec/internal/spool"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Result is an [array.RecordReader] of a running plan: the rows of partition 0, then those of
// partition 1, and so on.
//
// Work goes on only a little ahead of Next. When Next returns false, Err says whether all rows were
// read. By then, or once the last Release returns, every goroutine has ended and every buffer and
// spill file is gone.
type Result struct {
	recordReader
	query *query
}

type recordReader = array.RecordReader

// Stats returns what a node of the plan has done so far. It may be called after Release.
// The figures of a node that stands in the plan more than once are summed.
func (r *Result) Stats(node plan.Node) Stats {
	var total Stats
	for _, s := range r.query.stages[node] {
		s.addTo(&total)
	}
	return total
}

// Run verifies a physical plan, checks the tables that it scans, and starts it. It runs until ctx ends.
// The caller releases the result. A [plan.Write] is complete when Run returns, and gives no rows.
//
// A panic in a source, a sink or a node is returned as an error.
func Run(ctx context.Context, root plan.Node, opts Options) (_ *Result, err error) {
	if root == nil {
		return nil, errors.New("there is no plan to run")
	}
	q, err := newQuery(ctx, opts)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			q.close()
		}
	}()
	defer stream.Recover(&err, "the plan")

	q.derive = sync.OnceValues(func() (map[plan.Node]plan.Properties, error) { return distribution.Derive(root) })
	q.sendNodes = sync.OnceValue(func() map[*plan.RuntimeFilter]*plan.SendFilter { return sendNodesOf(root) })
	q.definitions = sync.OnceValue(func() map[*plan.Subplan]plan.Node { return plan.Definitions(root) })
	q.uses = sync.OnceValue(func() map[*plan.Subplan]int { return usesOf(root, q.definitions()) })
	var rows stream.Stream
	if w, ok := root.(*plan.Write); ok {
		rows, err = stream.Of(), q.write(w)
		ctx = context.WithoutCancel(ctx) // a write that was committed has happened, whatever ctx says now
		q.close()
	} else {
		rows, err = q.start(root)
	}
	if err != nil {
		return nil, err
	}
	return &Result{stream.ToReader(ctx, plan.Schema(root), &queryStream{rows, q}), q}, nil
}

// query is the state of one run.
type query struct {
	Options
	ctx       context.Context
	cancel    context.CancelFunc
	budget    *stream.Budget
	derive    func() (map[plan.Node]plan.Properties, error)
	stages    map[plan.Node][]*stage
	tables    []*plan.Table
	claimants []*stage // those of added operators whose claims are checked
	sampled   map[sampledKey]*exchange.SharedPoints
	closers   []func()     // run last to first, so that a consumer stops before what it reads
	task      *runningTask // nil unless one task of a stage is run

	sendNodes   func() map[*plan.RuntimeFilter]*plan.SendFilter
	senders     map[*plan.RuntimeFilter]*runtimefilter.Sender
	definitions func() map[*plan.Subplan]plan.Node
	uses        func() map[*plan.Subplan]int
	spools      map[*plan.Subplan][]*spool.Spool
}

func newQuery(ctx context.Context, opts Options) (*query, error) {
	switch {
	case opts.MemoryLimit < 0:
		return nil, fmt.Errorf("the memory limit is %d bytes, and cannot be negative", opts.MemoryLimit)
	case opts.Parallelism < 0:
		return nil, fmt.Errorf("the parallelism is %d, and cannot be negative", opts.Parallelism)
	case opts.CheckLayouts > CheckOff:
		return nil, fmt.Errorf("unknown layout check %d", opts.CheckLayouts)
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	if opts.Allocator == nil {
		opts.Allocator = memory.DefaultAllocator
	}
	opts.Parallelism = cmp.Or(opts.Parallelism, defaultParallelism(opts.MemoryLimit))
	q := &query{
		Options: opts,
		budget:  stream.NewBudget(opts.MemoryLimit),
		stages:  map[plan.Node][]*stage{},
		sampled: map[sampledKey]*exchange.SharedPoints{},
		senders: map[*plan.RuntimeFilter]*runtimefilter.Sender{},
		spools:  map[*plan.Subplan][]*spool.Spool{},
	}
	q.ctx, q.cancel = context.WithCancel(ctx)
	return q, nil
}

// defaultParallelism leaves room for what the limit does not count: each running partition's
// reader, and the batches on their way through it.
func defaultParallelism(memoryLimit int64) int {
	const perPartition = 16 << 20
	if memoryLimit == 0 {
		return runtime.GOMAXPROCS(0)
	}
	return int(min(int64(runtime.GOMAXPROCS(0)), max(memoryLimit/perPartition, 2)))
}

// prepare builds the stages of a plan, verifies it, and checks its tables.
func (q *query) prepare(root plan.Node) (*stage, error) {
	s, err := q.build(root, nil)
	if err != nil {
		return nil, err
	}
	if _, err := q.derive(); err != nil {
		return nil, err
	}
	if err := q.checkTables(); err != nil {
		return nil, err
	}
	return s, q.checkEmptyClaims()
}

// start returns the root's partitions as one stream.
func (q *query) start(root plan.Node) (stream.Stream, error) {
	s, err := q.prepare(root)
	if err != nil {
		return nil, err
	}
	schema := plan.Schema(root)
	gather := q.newExchange(q.newSpill(), exchange.Config{Schema: schema, Inputs: s, Mapping: layout.AllToAll(s.partitions, 1), InOrder: true})
	return q.conform(gather.Open(0), schema), nil
}

// conform gives the batches of s the names and the canonical types of schema.
func (q *query) conform(s stream.Stream, schema *arrow.Schema) stream.Stream {
	return stream.Map(s, func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		return column.ConvertBatch(q.Allocator, batch, schema)
	})
}

func (q *query) newSpill() *stream.Spill {
	spill := stream.NewSpill(q.Allocator, q.SpillDir)
	q.closers = append(q.closers, spill.Close)
	return spill
}

func (q *query) newExchange(spill *stream.Spill, config exchange.Config) *exchange.Exchange {
	x := exchange.New(q.ctx, exchange.Env{Allocator: q.Allocator, Budget: q.budget, Spill: spill, Parallelism: q.Parallelism}, config)
	q.closers = append(q.closers, x.Close)
	return x
}

// eachPartition works on n partitions in parallel, and stops at the first error.
func (q *query) eachPartition(what string, n int, work func(ctx context.Context, partition int) error) error {
	group, ctx := errgroup.WithContext(q.ctx)
	group.SetLimit(q.Parallelism)
	for p := 0; p < n && ctx.Err() == nil; p++ {
		group.Go(func() (err error) {
			defer stream.Recover(&err, what)
			return work(ctx, p)
		})
	}
	return cmp.Or(group.Wait(), q.ctx.Err())
}

func (q *query) close() {
	q.cancel()
	for _, closer := range slices.Backward(q.closers) {
		closer()
	}
	q.closers = nil
	for _, points := range q.sampled {
		points.Release()
	}
}

// queryStream ends its query when it is closed.
type queryStream struct {
	stream.Stream
	query *query
}

func (s *queryStream) Close() {
	s.query.cancel()
	s.Stream.Close()
	s.query.close()
}

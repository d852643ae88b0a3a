// Package exchange moves rows from the partitions of one layout to those of another.
//
// A mapping says which inputs may send rows to which outputs. An output that shares none of its
// inputs pulls them itself. Otherwise each input is read by a producer goroutine, started when an
// output first needs it, which routes its batches and queues the segments. See backpressure.go for why
// this cannot deadlock.
package exchange

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Partitions is a set of streams. Its user calls at most one of the methods for each partition,
// from any goroutine. Neither may block or do I/O.
type Partitions interface {
	Open(partition int) stream.Stream
	// Skip says that the partition will never be opened, so that no rows are kept for it.
	Skip(partition int)
}

// Env is what the exchanges of one query share.
type Env struct {
	Allocator memory.Allocator
	Budget    *stream.Budget
	Spill     *stream.Spill
	// Parallelism is how many inputs are read at once on behalf of one output.
	Parallelism int
	// Capacity is how many bytes an input may queue before it waits; 0 picks a default.
	// An input may always queue one batch.
	Capacity int64
}

// Config describes one exchange.
type Config struct {
	Schema  *arrow.Schema
	Inputs  Partitions
	Mapping layout.Mapping
	// Routing places the rows of an input that has several targets.
	Routing Routing
	// InOrder makes an output give its inputs' rows one input after another, not as they arrive.
	InOrder bool
	// Merge, if set, makes one sorted stream of an output's sorted inputs.
	Merge func(inputs []stream.Stream) stream.Stream
	// Pull makes every output that shares no input pull, even where that leaves cores idle.
	Pull bool
}

// An Exchange is the Partitions of its target layout.
type Exchange struct {
	Config
	env        Env
	ctx        context.Context
	cancel     context.CancelFunc
	threads    sync.WaitGroup
	sampler    *sampler
	builders   []builder // nil, or one for each output
	enoughRows int
	routed     atomic.Int64
	busy       atomic.Int64 // nanoseconds

	mu       sync.Mutex
	err      error // the first failure, which ends every output
	inputs   []input
	outputs  []output
	running  []*producer
	waiting  []*output
	filled   []*queue // the queues that may hold segments in memory
	resident int64    // the bytes that those segments keep alive
}

// A class is the inputs that have the same targets. Keeping state for classes, not for channels,
// makes an all-to-all exchange cost its inputs plus its outputs, not their product.
type class struct {
	targets    span
	inputs     []int32
	unstarted  []int32 // a suffix of inputs; an ordered output may have started some out of turn
	unfinished int
	readers    int // targets that are not closed
}

// A span is the targets first, first+stride, and so on. Routers count within it, from 0.
type span struct{ first, stride, count int }

func (s span) at(i int) int { return s.first + i*s.stride }

func (s span) index(target int) int { return (target - s.first) / s.stride }

func (s span) has(target int) bool {
	return target >= s.first && target <= s.at(s.count-1) && (s.stride == 1 || (target-s.first)%s.stride == 0)
}

type input struct {
	class   *class // nil if the input has no target
	started bool
	passed  int // how many of its leading targets will get no more rows from it
}

// New returns an exchange, which runs until ctx ends or Close is called. It reads nothing yet.
func New(ctx context.Context, env Env, config Config) *Exchange {
	m := config.Mapping
	x := &Exchange{Config: config, env: env, inputs: make([]input, m.Sources()), outputs: make([]output, m.Targets())}
	x.ctx, x.cancel = context.WithCancel(ctx)
	x.InOrder = x.InOrder || x.Merge != nil
	x.env.Capacity, x.enoughRows = x.capacity(), enoughRows(m.Targets())
	if !x.InOrder && m.Targets() <= maxBuilders {
		x.builders = make([]builder, m.Targets())
	}
	if routing, ok := x.Routing.(*Sampled); ok && m.Targets() > 1 {
		x.sampler = newSampler(x, routing)
		x.Inputs = x.sampler
	}

	for t := range x.outputs {
		x.outputs[t].id = t
	}
	classes := map[span]*class{}
	for i := range x.inputs {
		if m.Fanout(i) == 0 {
			x.Inputs.Skip(i)
			continue
		}
		targets := span{first: m.Target(i, 0), stride: 1, count: m.Fanout(i)}
		if targets.count > 1 {
			targets.stride = m.Target(i, 1) - targets.first
		}
		c := classes[targets]
		if c == nil {
			c = &class{targets: targets, readers: targets.count}
			classes[targets] = c
			for k := range targets.count {
				o := &x.outputs[targets.at(k)]
				o.classes = append(o.classes, c)
				o.unfinished++
			}
		}
		c.inputs = append(c.inputs, int32(i))
		c.unstarted = c.inputs
		c.unfinished++
		x.inputs[i].class = c
	}
	x.Pull = x.Pull || len(classes) >= env.Parallelism
	return x
}

func (x *Exchange) capacity() int64 {
	if x.env.Capacity > 0 {
		return x.env.Capacity
	}
	// Small queues stay in the cache. Only inputs that wait for their turn need room to work ahead.
	capacity := int64(2 << 20)
	if x.InOrder && x.Merge == nil {
		capacity = 32 << 20
	}
	if limit := x.env.Budget.Limit(); limit > 0 {
		capacity = min(capacity, limit/4/int64(x.env.Parallelism)+1)
	}
	return capacity
}

// Open returns an output.
func (x *Exchange) Open(target int) stream.Stream {
	o := &x.outputs[target]
	pulls := len(o.classes) == 0
	if len(o.classes) == 1 && o.classes[0].targets.count == 1 {
		pulls = x.Pull || len(o.classes[0].inputs) == 1
	}
	switch {
	case pulls:
		return x.combine(x.Inputs, o.sources())
	case x.InOrder:
		queues := &queuesOf{x: x, output: o, sources: o.sources()}
		return &outputStream{x.combine(queues, queues.sources), x, o}
	}
	return &outputStream{&queueStream{x: x, output: o, input: anyInput}, x, o}
}

// sources lists the output's inputs in order. The caller must not change them.
func (o *output) sources() []int32 {
	if len(o.classes) == 1 {
		return o.classes[0].inputs
	}
	var sources []int32
	for _, c := range o.classes {
		sources = append(sources, c.inputs...)
	}
	slices.Sort(sources)
	return sources
}

// Skip discards an output's rows.
func (x *Exchange) Skip(target int) { x.closeOutput(&x.outputs[target]) }

// RowsRouted returns how many rows have been placed by their keys.
func (x *Exchange) RowsRouted() int64 { return x.routed.Load() }

// Busy returns the time spent in routing, copying and spilling rows.
func (x *Exchange) Busy() time.Duration { return time.Duration(x.busy.Load()) }

func (x *Exchange) workedSince(start time.Time) { x.busy.Add(int64(time.Since(start))) }

// Close stops the producers, waits for them, and releases what is queued.
// The streams that Open returned must have been closed.
func (x *Exchange) Close() {
	x.cancel()
	x.threads.Wait()
	if x.sampler != nil {
		x.sampler.close()
	}
	for t := range x.outputs {
		x.mu.Lock()
		x.drop(&x.outputs[t])
		x.mu.Unlock()
		x.dropBuilder(t)
	}
}

// outputStream tells the exchange when an output with queues is closed.
type outputStream struct {
	stream.Stream
	x      *Exchange
	output *output
}

func (s *outputStream) Close() {
	s.Stream.Close()
	s.x.closeOutput(s.output)
}

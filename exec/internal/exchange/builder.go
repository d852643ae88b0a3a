package exchange

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// A builder holds an output's next batch while producers fill it. Flat rows are gathered straight into it and so are
// copied once, where segments are copied twice: to permute, and to coalesce. Its lock is taken before the exchange's.
type builder struct {
	mu     sync.Mutex
	filler *column.Filler
}

// Builders are not counted against the memory limit, so only exchanges with few outputs have them.
const maxBuilders = 256

// loadFlat finds the buffers of a batch, and reports whether its rows may go into builders.
func (s *scatter) loadFlat(batch arrow.RecordBatch) bool {
	return s.x.builders != nil && s.producer.fansOut && !s.leftBuilders &&
		(s.usedBuilders || batch.NumRows() >= stream.BatchRows/4) && s.flat.Load(batch)
}

// builderRows returns the rows of a builder that is started with a batch, or 0 if the batch should travel as segments.
func (s *scatter) builderRows(batch arrow.RecordBatch) int {
	x, rows := s.x, int(batch.NumRows())
	bytes := int64(batchBytes)
	if limit := x.env.Budget.Limit(); limit > 0 {
		bytes = min(bytes, limit/8/int64(len(x.builders)))
	}
	capacity := int(min(int64(x.enoughRows), bytes*int64(rows)/max(column.Size(batch), 1)))
	if capacity < 256 {
		return 0
	}
	return capacity
}

// fillBuilders appends each target's rows to its builder.
func (s *scatter) fillBuilders(r *routes, capacity int) error {
	s.usedBuilders = true
	for _, c := range r.cuts {
		if err := s.fillBuilder(s.producer.class.targets.at(int(c.target)), r.order[c.from:c.to], capacity); err != nil {
			return err
		}
	}
	return nil
}

func (s *scatter) fillBuilder(target int, rows []int32, capacity int) error {
	x, b := s.x, &s.x.builders[target]
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(rows) > 0 {
		if b.filler == nil {
			if !x.announceRows(&x.outputs[target]) {
				return nil
			}
			b.filler = column.NewFiller(x.env.Allocator, &s.flat, rows[0], capacity)
		}
		if rows = rows[b.filler.Append(&s.flat, rows):]; len(rows) > 0 || b.filler.Full() {
			if err := x.queueBuilt(target, s.producer); err != nil {
				return err
			}
		}
	}
	return nil
}

// announceRows tells an output that rows are on their way, unless it is closed.
func (x *Exchange) announceRows(o *output) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	o.building = !o.closed
	if o.wants != nil && !o.lingering {
		x.wake(o)
	}
	return o.building
}

// queueBuilt moves a builder, whose lock is held, to the end of its output's queue.
func (x *Exchange) queueBuilt(target int, from *producer) error {
	b, o := &x.builders[target], &x.outputs[target]
	if b.filler == nil {
		return nil
	}
	batch := b.filler.Finish(x.Schema)
	b.filler = nil
	rb := newRoutedBatch(batch, from, untouched)
	x.mu.Lock()
	defer x.mu.Unlock()
	o.building = false
	x.enqueue(o, segment{rb, 0, int32(batch.NumRows())})
	return x.settle(rb)
}

// flushBuilder is queueBuilt for a caller that holds no lock.
func (x *Exchange) flushBuilder(target int, from *producer) error {
	x.builders[target].mu.Lock()
	defer x.builders[target].mu.Unlock()
	return x.queueBuilt(target, from)
}

// leaveBuilders queues the rows that the input has in builders, so that its segments cannot overtake them.
// The input does not go back, since each change makes a small batch for every output.
func (s *scatter) leaveBuilders() error {
	if !s.usedBuilders {
		return nil
	}
	s.usedBuilders, s.leftBuilders = false, true
	for k, targets := 0, s.producer.class.targets; k < targets.count; k++ {
		if err := s.x.flushBuilder(targets.at(k), s.producer); err != nil {
			return err
		}
	}
	return nil
}

// dropBuilder discards the builder of a closed output. The caller holds no lock.
func (x *Exchange) dropBuilder(target int) {
	if x.builders != nil {
		_ = x.flushBuilder(target, new(producer)) // only spilling can fail, and nothing is queued
	}
}

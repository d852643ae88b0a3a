package exchange

import (
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// A tail is the batch that an output gets next, while it is being filled. Producers gather flat rows
// straight into it, so those are copied once, where pieces are permuted and then coalesced.
// Its lock is taken before the exchange's.
type tail struct {
	mu     sync.Mutex
	filler *column.Filler
}

// Tails are not counted against the memory limit, so only exchanges with few outputs have them.
const mostTails = 256

// loadForTails lays a batch open, and reports whether its rows may go into tails.
func (s *scatter) loadForTails(batch arrow.RecordBatch) bool {
	return s.x.tails != nil && s.producer.overflows && !s.leftTails &&
		(s.usedTails || batch.NumRows() >= stream.BatchRows/4) && s.flat.Load(batch)
}

// tailRows returns the rows of a tail that is started with a batch, or 0 if the batch should travel as pieces.
func (s *scatter) tailRows(batch arrow.RecordBatch) int {
	x, rows := s.x, int(batch.NumRows())
	bytes := int64(batchBytes)
	if limit := x.env.Budget.Limit(); limit > 0 {
		bytes = min(bytes, limit/8/int64(len(x.tails)))
	}
	capacity := int(min(int64(x.enoughRows), bytes*int64(rows)/max(column.Size(batch), 1)))
	if capacity < 256 {
		return 0
	}
	return capacity
}

// fillTails appends each target's rows to its tail.
func (s *scatter) fillTails(r *routes, capacity int) error {
	s.usedTails = true
	for _, c := range r.cuts {
		if err := s.fillTail(s.producer.class.targets.at(int(c.target)), r.order[c.from:c.to], capacity); err != nil {
			return err
		}
	}
	return nil
}

func (s *scatter) fillTail(target int, rows []int32, capacity int) error {
	x, t := s.x, &s.x.tails[target]
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(rows) > 0 {
		if t.filler == nil {
			if !x.announceTail(&x.outputs[target]) {
				return nil
			}
			t.filler = column.NewFiller(x.env.Allocator, &s.flat, rows[0], capacity)
		}
		if rows = rows[t.filler.Append(&s.flat, rows):]; len(rows) > 0 || t.filler.Full() {
			if err := x.queueTail(target, s.producer); err != nil {
				return err
			}
		}
	}
	return nil
}

// announceTail tells an output that rows are on their way, unless it is closed.
func (x *Exchange) announceTail(o *output) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	o.hasTail = !o.closed
	if o.wants != nil && !o.lingering {
		x.wake(o)
	}
	return o.hasTail
}

// queueTail moves a tail, whose lock is held, to the end of its output's lane.
func (x *Exchange) queueTail(target int, from *producer) error {
	t, o := &x.tails[target], &x.outputs[target]
	if t.filler == nil {
		return nil
	}
	batch := t.filler.Finish(x.Schema)
	t.filler = nil
	pc := newParcel(batch, from, untouched)
	x.mu.Lock()
	defer x.mu.Unlock()
	o.hasTail = false
	x.enqueue(o, piece{pc, 0, int32(batch.NumRows())})
	return x.settle(pc)
}

// flushTail is queueTail for a caller that holds no lock.
func (x *Exchange) flushTail(target int, from *producer) error {
	x.tails[target].mu.Lock()
	defer x.tails[target].mu.Unlock()
	return x.queueTail(target, from)
}

// leaveTails queues the rows that the input has in tails, so that its pieces cannot overtake them.
// The input does not go back, since each change makes a small batch for every output.
func (s *scatter) leaveTails() error {
	if !s.usedTails {
		return nil
	}
	s.usedTails, s.leftTails = false, true
	for k, targets := 0, s.producer.class.targets; k < targets.count; k++ {
		if err := s.x.flushTail(targets.at(k), s.producer); err != nil {
			return err
		}
	}
	return nil
}

// dropTail discards the tail of a closed output. The caller holds no lock.
func (x *Exchange) dropTail(target int) {
	if x.tails != nil {
		_ = x.flushTail(target, new(producer)) // only spilling can fail, and nothing is queued
	}
}

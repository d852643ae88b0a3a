package exchange

import (
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// batchBytes bounds a coalesced batch of wide rows.
const batchBytes = 4 << 20

// enoughRows is how many rows an output waits for. With many outputs it is less than a full batch,
// so that the rows which wait for all of them together stay in the cache.
func enoughRows(outputs int) int {
	return min(max(16*stream.BatchRows/max(outputs, 1), 1024), stream.BatchRows)
}

// A routedBatch has the rows of each target side by side.
type routedBatch struct {
	batch    arrow.RecordBatch
	from     *producer
	bytes    int64
	rowBytes int64
	handling handling
	queued   int          // segments in queues
	refs     atomic.Int32 // those, and the segments being copied out
}

// newRoutedBatch takes over a batch.
func newRoutedBatch(batch arrow.RecordBatch, from *producer, h handling) *routedBatch {
	bytes := column.Size(batch)
	return &routedBatch{batch: batch, from: from, bytes: bytes, rowBytes: bytes / max(batch.NumRows(), 1), handling: h}
}

type handling uint8

const (
	sliceOrCopy handling = iota // large segments are handed on as slices, and small ones coalesced
	untouched                   // a whole batch, for one target
	mustCopy                    // its memory is recycled, so no output may see it
)

// A segment is the rows of a routed batch that go to one target.
type segment struct {
	source   *routedBatch
	from, to int32
}

func (p segment) rows() int { return int(p.to - p.from) }

func (p segment) bytes() int64 { return p.source.rowBytes * int64(p.rows()) }

// standsAlone reports whether the segment is worth handing on as it is.
func (p segment) standsAlone() bool {
	return p.source.handling == untouched || p.source.handling == sliceOrCopy && p.rows() >= stream.BatchRows/4
}

func (p *routedBatch) release() {
	if p.refs.Add(-1) == 0 {
		p.batch.Release()
	}
}

func releaseSegments(segments []segment) {
	for _, p := range segments {
		p.source.release()
	}
	clear(segments)
}

// A queue holds the rows for one output: first those on disk, then those in memory.
type queue struct {
	input    int
	spilled  []*stream.Spilled
	segments []segment
	rows     int
	bytes    int64
	whole    int  // segments that stand alone
	listed   bool // in Exchange.filled
}

func (x *Exchange) ready(q *queue) bool {
	return len(q.spilled) > 0 || q.whole > 0 || q.rows >= x.enoughRows || q.bytes >= batchBytes
}

// count adds a segment to the queue's totals, or with sign -1 takes it off.
func (q *queue) count(p segment, sign int) {
	q.rows += sign * p.rows()
	q.bytes += int64(sign) * p.bytes()
	if p.standsAlone() {
		q.whole += sign
	}
}

// push queues a routed batch's segments and takes over its batch.
func (x *Exchange) push(rb *routedBatch, r *routes) error {
	p := rb.from
	for _, c := range r.cuts {
		x.enqueue(&x.outputs[p.class.targets.at(int(c.target))], segment{rb, c.from, c.to})
	}
	if r.passed > x.inputs[p.input].passed {
		x.pass(p, r.passed)
	}
	return x.settle(rb)
}

func (x *Exchange) enqueue(o *output, added segment) {
	if o.closed {
		return
	}
	from := added.source.from
	q := x.queue(o, from.input)
	q.segments = append(q.segments, added)
	q.count(added, 1)
	added.source.queued++
	// An output is also woken for its first rows, to start the clock on them.
	if o.wants == q && (x.ready(q) || !o.lingering) {
		x.wake(o)
	}
	if !q.listed && from.fansOut && x.env.Budget.Limit() > 0 {
		q.listed, x.filled = true, append(x.filled, q)
	}
}

// settle accounts for a routed batch whose segments have been queued.
func (x *Exchange) settle(rb *routedBatch) error {
	if rb.queued == 0 {
		rb.batch.Release()
		return nil
	}
	rb.refs.Store(int32(rb.queued))
	rb.bytes += int64(rb.queued) * int64(unsafe.Sizeof(segment{}))
	x.charge(rb, rb.bytes)
	if rb.from.fansOut && x.mustSpill() {
		return x.spill()
	}
	return nil
}

func (x *Exchange) charge(rb *routedBatch, bytes int64) {
	x.env.Budget.Hold(bytes)
	x.resident += bytes
	rb.from.queued += bytes
}

// mustSpill leaves half the limit to other operators, and writes no tiny files when they hold it all.
func (x *Exchange) mustSpill() bool {
	limit := x.env.Budget.Limit()
	return limit > 0 && (x.resident > limit/2 || x.resident > limit/8 && x.env.Budget.Exceeded())
}

// pop moves segments for one batch from the queue's head to taken. The caller releases them.
func (x *Exchange) pop(q *queue, taken []segment) []segment {
	n, rows, bytes := 0, 0, int64(0)
	for _, p := range q.segments {
		alone := p.standsAlone()
		if n > 0 && (alone || rows >= stream.BatchRows || bytes >= batchBytes) {
			break
		}
		n, rows, bytes = n+1, rows+p.rows(), bytes+p.bytes()
		q.count(p, -1)
		rb := p.source
		if rb.queued--; rb.queued == 0 {
			x.charge(rb, -rb.bytes)
			if rb.from.blocked && !x.full(rb.from) {
				signal(rb.from.wake)
			}
		}
		if alone {
			break
		}
	}
	taken = append(taken[:0], q.segments[:n]...)
	if len(q.segments) <= 2*n {
		q.segments = slices.Delete(q.segments, 0, n) // keeps the queue's memory in use
	} else {
		clear(q.segments[:n])
		q.segments = q.segments[n:]
	}
	return taken
}

// assemble turns popped segments into batches, normally one, and releases them. It needs no lock.
func (x *Exchange) assemble(segments []segment) ([]arrow.RecordBatch, error) {
	defer releaseSegments(segments)
	first := segments[0].source
	if first.handling == untouched {
		first.batch.Retain()
		return []arrow.RecordBatch{first.batch}, nil
	}
	spans := make([]column.Span, len(segments))
	recycled := false
	for i, p := range segments {
		spans[i] = column.Span{Batch: p.source.batch, From: int(p.from), To: int(p.to)}
		recycled = recycled || p.source.handling == mustCopy
	}
	if len(segments) > 1 || recycled {
		batch, err := column.ConcatSpans(x.env.Allocator, x.Schema, spans)
		if err == nil {
			return []arrow.RecordBatch{batch}, nil
		}
		if recycled {
			return nil, err
		}
		// Unions, and dictionaries that cannot be merged, travel in small batches.
	}
	batches := make([]arrow.RecordBatch, len(spans))
	for i, s := range spans {
		batches[i] = s.Batch.NewSlice(int64(s.From), int64(s.To))
	}
	return batches, nil
}

// spill writes every queue to disk, since a routed batch's memory is free only when all its segments are
// gone. It keeps the lock, which holds the other producers back meanwhile.
func (x *Exchange) spill() error {
	var segments []segment
	for _, q := range x.filled {
		for len(q.segments) > 0 {
			segments = x.pop(q, segments)
			if err := x.spillSegments(q, segments); err != nil {
				x.fail(err) // before the lock lets a reader see a queue with rows missing
				return err
			}
		}
		q.listed = false
	}
	clear(x.filled)
	x.filled = x.filled[:0]
	for _, o := range slices.Backward(x.waiting) {
		if x.ready(o.wants) {
			x.wake(o)
		}
	}
	return nil
}

func (x *Exchange) spillSegments(q *queue, segments []segment) (err error) {
	defer stream.Recover(&err, "an exchange")
	batches, err := x.assemble(segments)
	if err != nil {
		return err
	}
	defer stream.Release(batches)
	for _, batch := range batches {
		spilled, err := x.env.Spill.Write(batch)
		if err != nil {
			return err
		}
		q.spilled = append(q.spilled, spilled)
	}
	return nil
}

// drop closes an output and releases its rows.
func (x *Exchange) drop(o *output) {
	empty := func(q *queue) {
		for len(q.segments) > 0 {
			releaseSegments(x.pop(q, nil))
		}
		q.spilled = nil
	}
	if o.shared != nil {
		empty(o.shared)
	}
	for _, q := range o.ordered {
		empty(q)
	}
	o.closed, o.shared, o.ordered = true, nil, nil
}

// queueStream reads one queue.
type queueStream struct {
	x        *Exchange
	output   *output
	input    int
	ahead    []int32 // the inputs to start at the first read
	segments []segment
	batches  []arrow.RecordBatch
}

func (s *queueStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if len(s.batches) == 0 {
		spilled, err := s.next(ctx)
		if err != nil {
			return nil, err
		}
		defer s.x.workedSince(time.Now())
		if spilled != nil {
			return s.x.env.Spill.Read(spilled)
		}
		if s.batches, err = s.x.assemble(s.segments); err != nil {
			return nil, err
		}
	}
	batch := s.batches[0]
	s.batches = s.batches[1:]
	return batch, nil
}

// next takes the queue's head: a spilled batch, or else segments.
func (s *queueStream) next(ctx context.Context) (*stream.Spilled, error) {
	x, o := s.x, s.output
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, i := range s.ahead {
		x.start(int(i))
	}
	s.ahead = nil
	q := x.queue(o, s.input)
	if err := x.await(ctx, o, q); err != nil {
		return nil, err
	}
	if len(q.spilled) > 0 {
		spilled := q.spilled[0]
		q.spilled[0], q.spilled = nil, q.spilled[1:]
		return spilled, nil
	}
	if len(q.segments) == 0 {
		delete(o.ordered, s.input)
		return nil, io.EOF
	}
	s.segments = x.pop(q, s.segments)
	return nil, nil
}

func (s *queueStream) Close() {
	stream.Release(s.batches)
	s.batches = nil
}

// queuesOf presents the queues of an ordered output as its inputs.
type queuesOf struct {
	x       *Exchange
	output  *output
	sources []int32
}

func (q *queuesOf) Open(input int) stream.Stream {
	at, _ := slices.BinarySearch(q.sources, int32(input))
	ahead := q.sources[at:][:min(q.x.env.Parallelism, len(q.sources)-at)]
	return &queueStream{x: q.x, output: q.output, input: input, ahead: ahead}
}

// Skip has nothing to do: closing the output drops all its queues.
func (q *queuesOf) Skip(int) {}

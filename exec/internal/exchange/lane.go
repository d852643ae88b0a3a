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

// A parcel is one routed batch, with the rows of each target side by side.
type parcel struct {
	batch    arrow.RecordBatch
	from     *producer
	bytes    int64
	rowBytes int64
	handling handling
	queued   int          // pieces in lanes
	refs     atomic.Int32 // those, and the pieces being copied out
}

// newParcel takes over a batch.
func newParcel(batch arrow.RecordBatch, from *producer, h handling) *parcel {
	bytes := column.Size(batch)
	return &parcel{batch: batch, from: from, bytes: bytes, rowBytes: bytes / max(batch.NumRows(), 1), handling: h}
}

type handling uint8

const (
	sliceOrCopy handling = iota // large pieces are handed on as slices, and small ones coalesced
	untouched                   // a whole batch, for one target
	mustCopy                    // its memory is recycled, so no output may see it
)

// A piece is the rows of a parcel that go to one target.
type piece struct {
	parcel   *parcel
	from, to int32
}

func (p piece) rows() int { return int(p.to - p.from) }

func (p piece) bytes() int64 { return p.parcel.rowBytes * int64(p.rows()) }

// standsAlone reports whether the piece is worth handing on as it is.
func (p piece) standsAlone() bool {
	return p.parcel.handling == untouched || p.parcel.handling == sliceOrCopy && p.rows() >= stream.BatchRows/4
}

func (p *parcel) release() {
	if p.refs.Add(-1) == 0 {
		p.batch.Release()
	}
}

func releasePieces(pieces []piece) {
	for _, p := range pieces {
		p.parcel.release()
	}
	clear(pieces)
}

// A lane is a queue of rows for one output: first those on disk, then those in memory.
type lane struct {
	input   int
	spilled []*stream.Spilled
	pieces  []piece
	rows    int
	bytes   int64
	whole   int  // pieces that stand alone
	listed  bool // in Exchange.filled
}

func (x *Exchange) ready(l *lane) bool {
	return len(l.spilled) > 0 || l.whole > 0 || l.rows >= x.enoughRows || l.bytes >= batchBytes
}

// count adds a piece to the lane's totals, or with sign -1 takes it off.
func (l *lane) count(p piece, sign int) {
	l.rows += sign * p.rows()
	l.bytes += int64(sign) * p.bytes()
	if p.standsAlone() {
		l.whole += sign
	}
}

// push queues a parcel's pieces and takes over its batch.
func (x *Exchange) push(pc *parcel, r *routes) error {
	p := pc.from
	for _, c := range r.cuts {
		x.enqueue(&x.outputs[p.class.targets.at(int(c.target))], piece{pc, c.from, c.to})
	}
	if r.passed > x.inputs[p.input].passed {
		x.pass(p, r.passed)
	}
	return x.settle(pc)
}

func (x *Exchange) enqueue(o *output, added piece) {
	if o.closed {
		return
	}
	from := added.parcel.from
	l := x.lane(o, from.input)
	l.pieces = append(l.pieces, added)
	l.count(added, 1)
	added.parcel.queued++
	// An output is also woken for its first rows, to start the clock on them.
	if o.wants == l && (x.ready(l) || !o.lingering) {
		x.wake(o)
	}
	if !l.listed && from.overflows && x.env.Budget.Limit() > 0 {
		l.listed, x.filled = true, append(x.filled, l)
	}
}

// settle accounts for a parcel whose pieces have been queued.
func (x *Exchange) settle(pc *parcel) error {
	if pc.queued == 0 {
		pc.batch.Release()
		return nil
	}
	pc.refs.Store(int32(pc.queued))
	pc.bytes += int64(pc.queued) * int64(unsafe.Sizeof(piece{}))
	x.charge(pc, pc.bytes)
	if pc.from.overflows && x.mustSpill() {
		return x.spill()
	}
	return nil
}

func (x *Exchange) charge(pc *parcel, bytes int64) {
	x.env.Budget.Hold(bytes)
	x.resident += bytes
	pc.from.queued += bytes
}

// mustSpill leaves half the limit to other operators, and writes no crumbs when they hold it all.
func (x *Exchange) mustSpill() bool {
	limit := x.env.Budget.Limit()
	return limit > 0 && (x.resident > limit/2 || x.resident > limit/8 && x.env.Budget.Exceeded())
}

// pop moves pieces for one batch from the lane's head to taken. The caller releases them.
func (x *Exchange) pop(l *lane, taken []piece) []piece {
	n, rows, bytes := 0, 0, int64(0)
	for _, p := range l.pieces {
		alone := p.standsAlone()
		if n > 0 && (alone || rows >= stream.BatchRows || bytes >= batchBytes) {
			break
		}
		n, rows, bytes = n+1, rows+p.rows(), bytes+p.bytes()
		l.count(p, -1)
		pc := p.parcel
		if pc.queued--; pc.queued == 0 {
			x.charge(pc, -pc.bytes)
			if pc.from.blocked && !x.full(pc.from) {
				signal(pc.from.wake)
			}
		}
		if alone {
			break
		}
	}
	taken = append(taken[:0], l.pieces[:n]...)
	if len(l.pieces) <= 2*n {
		l.pieces = slices.Delete(l.pieces, 0, n) // keeps the lane's memory in use
	} else {
		clear(l.pieces[:n])
		l.pieces = l.pieces[n:]
	}
	return taken
}

// assemble turns popped pieces into batches, normally one, and releases them. It needs no lock.
func (x *Exchange) assemble(pieces []piece) ([]arrow.RecordBatch, error) {
	defer releasePieces(pieces)
	first := pieces[0].parcel
	if first.handling == untouched {
		first.batch.Retain()
		return []arrow.RecordBatch{first.batch}, nil
	}
	spans := make([]column.Span, len(pieces))
	recycled := false
	for i, p := range pieces {
		spans[i] = column.Span{Batch: p.parcel.batch, From: int(p.from), To: int(p.to)}
		recycled = recycled || p.parcel.handling == mustCopy
	}
	if len(pieces) > 1 || recycled {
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

// spill writes every lane to disk, since a parcel's memory is free only when all its pieces are
// gone. It keeps the lock, which holds the other producers back meanwhile.
func (x *Exchange) spill() error {
	var pieces []piece
	for _, l := range x.filled {
		for len(l.pieces) > 0 {
			pieces = x.pop(l, pieces)
			if err := x.spillPieces(l, pieces); err != nil {
				x.fail(err) // before the lock lets a reader see a lane with rows missing
				return err
			}
		}
		l.listed = false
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

func (x *Exchange) spillPieces(l *lane, pieces []piece) (err error) {
	defer stream.Recover(&err, "an exchange")
	batches, err := x.assemble(pieces)
	if err != nil {
		return err
	}
	defer stream.Release(batches)
	for _, batch := range batches {
		spilled, err := x.env.Spill.Write(batch)
		if err != nil {
			return err
		}
		l.spilled = append(l.spilled, spilled)
	}
	return nil
}

// drop closes an output and releases its rows.
func (x *Exchange) drop(o *output) {
	empty := func(l *lane) {
		for len(l.pieces) > 0 {
			releasePieces(x.pop(l, nil))
		}
		l.spilled = nil
	}
	if o.shared != nil {
		empty(o.shared)
	}
	for _, l := range o.ordered {
		empty(l)
	}
	o.closed, o.shared, o.ordered = true, nil, nil
}

// laneStream reads one lane.
type laneStream struct {
	x       *Exchange
	output  *output
	input   int
	ahead   []int32 // the inputs to start at the first read
	pieces  []piece
	batches []arrow.RecordBatch
}

func (s *laneStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if len(s.batches) == 0 {
		spilled, err := s.next(ctx)
		if err != nil {
			return nil, err
		}
		defer s.x.workedSince(time.Now())
		if spilled != nil {
			return s.x.env.Spill.Read(spilled)
		}
		if s.batches, err = s.x.assemble(s.pieces); err != nil {
			return nil, err
		}
	}
	batch := s.batches[0]
	s.batches = s.batches[1:]
	return batch, nil
}

// next takes the lane's head: a spilled batch, or else pieces.
func (s *laneStream) next(ctx context.Context) (*stream.Spilled, error) {
	x, o := s.x, s.output
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, i := range s.ahead {
		x.start(int(i))
	}
	s.ahead = nil
	l := x.lane(o, s.input)
	if err := x.await(ctx, o, l); err != nil {
		return nil, err
	}
	if len(l.spilled) > 0 {
		spilled := l.spilled[0]
		l.spilled[0], l.spilled = nil, l.spilled[1:]
		return spilled, nil
	}
	if len(l.pieces) == 0 {
		delete(o.ordered, s.input)
		return nil, io.EOF
	}
	s.pieces = x.pop(l, s.pieces)
	return nil, nil
}

func (s *laneStream) Close() {
	stream.Release(s.batches)
	s.batches = nil
}

// lanesOf presents the lanes of an ordered output as its inputs.
type lanesOf struct {
	x       *Exchange
	output  *output
	sources []int32
}

func (l *lanesOf) Open(input int) stream.Stream {
	at, _ := slices.BinarySearch(l.sources, int32(input))
	ahead := l.sources[at:][:min(l.x.env.Parallelism, len(l.sources)-at)]
	return &laneStream{x: l.x, output: l.output, input: input, ahead: ahead}
}

// Skip has nothing to do: closing the output drops all its lanes.
func (l *lanesOf) Skip(int) {}

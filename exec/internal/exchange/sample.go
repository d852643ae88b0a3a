package exchange

import (
	"cmp"
	"context"
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Sampled routes by split points that it chooses from the rows. No row can move before all are
// seen, so the exchange first buffers its inputs, in memory or on disk.
type Sampled struct {
	Keys     KeyFunc
	Ordering layout.Ordering
	// Shared, if set, holds the points for every exchange to the same layout.
	Shared *SharedPoints

	routing *Range // once sampled
}

// SharedPoints makes exchanges agree: all use the points of the one that finishes sampling first.
type SharedPoints struct {
	mu     sync.Mutex
	points []arrow.Array
}

// adopt takes over points, and returns those to use.
func (s *SharedPoints) adopt(points []arrow.Array) []arrow.Array {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.points == nil {
		s.points = points
	} else {
		column.Release(points)
	}
	return s.points
}

// Points returns the points, or nil before they are chosen.
func (s *SharedPoints) Points() []arrow.Array {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.points
}

// Release drops the points, once the exchanges are closed.
func (s *SharedPoints) Release() {
	column.Release(s.points)
	s.points = nil
}

func (s *Sampled) router(input int, targets span) router {
	return s.routing.router(input, targets)
}

// sampler stands between an exchange and its inputs. The first read buffers them all.
type sampler struct {
	x       *Exchange
	routing *Sampled
	inputs  Partitions
	own     SharedPoints
	prepare func() error

	mu      sync.Mutex
	claimed []bool // opened or skipped upstream
	buffers []*stream.Buffer
	sample  sample
}

func newSampler(x *Exchange, routing *Sampled) *sampler {
	const perPartition, least, most = 200, 20_000, 2_000_000
	n := x.Mapping.Sources()
	s := &sampler{x: x, routing: routing, inputs: x.Inputs, claimed: make([]bool, n), buffers: make([]*stream.Buffer, n)}
	s.sample = sample{x: x, limit: min(max(perPartition*x.Mapping.Targets(), least), most)}
	s.prepare = sync.OnceValue(s.bufferAll)
	return s
}

func (s *sampler) claim(input int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	free := !s.claimed[input]
	s.claimed[input] = true
	return free
}

func (s *sampler) Skip(input int) {
	if s.claim(input) {
		s.inputs.Skip(input)
	}
}

func (s *sampler) Open(input int) stream.Stream { return &replay{s, input} }

func (s *sampler) bufferAll() error {
	defer s.sample.release()
	group, ctx := errgroup.WithContext(s.x.ctx)
	group.SetLimit(s.x.env.Parallelism)
	for input := range s.buffers {
		s.buffers[input] = stream.NewBuffer(s.x.env.Budget, s.x.env.Spill)
		if ctx.Err() == nil && s.claim(input) {
			group.Go(func() error { return s.buffer(ctx, input) })
		}
	}
	if err := group.Wait(); err != nil || len(s.sample.batches) == 0 {
		return cmp.Or(err, s.x.ctx.Err())
	}
	points, err := s.sample.points(s.routing.Ordering, s.x.Mapping.Targets())
	if err != nil {
		return err
	}
	shared := s.routing.Shared
	if shared == nil {
		shared = &s.own
	}
	s.routing.routing = &Range{Keys: s.routing.Keys, Ordering: s.routing.Ordering, Points: shared.adopt(points)}
	return s.x.ctx.Err()
}

func (s *sampler) buffer(ctx context.Context, input int) (err error) {
	defer stream.Recover(&err, "an exchange")
	in := s.inputs.Open(input)
	defer in.Close()
	position := uint64(input) << 40
	return stream.Each(ctx, in, func(batch arrow.RecordBatch) error {
		if batch.NumRows() == 0 {
			return nil
		}
		cols, err := s.routing.Keys(batch)
		if err != nil {
			return err
		}
		defer column.Release(cols)
		s.sample.add(cols, position)
		position += uint64(batch.NumRows())
		return s.buffers[input].Add(batch)
	})
}

// close is called once the producers have ended.
func (s *sampler) close() {
	for _, b := range s.buffers {
		if b != nil {
			b.Close()
		}
	}
	s.own.Release()
}

// replay reads one input back from its buffer.
type replay struct {
	sampler *sampler
	input   int
}

func (r *replay) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := r.sampler.prepare(); err != nil {
		return nil, err
	}
	return r.sampler.buffers[r.input].Read(ctx)
}

func (r *replay) Close() { r.sampler.Skip(r.input) }

// sample keeps the keys of a uniform choice of rows. Each row draws a ticket from its position, and
// the tickets that are kept halve whenever there are too many. So the choice does not depend on timing.
type sample struct {
	x     *Exchange
	limit int

	mu      sync.Mutex
	level   int // a ticket is kept if it has this many trailing zeros
	rows    int
	batches []sampled
}

type sampled struct {
	keys    []arrow.Array
	tickets []uint32
}

// ticket is the finalizer of SplitMix64.
func ticket(position uint64) uint32 {
	z := position + 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return uint32(z ^ z>>31)
}

func (s *sample) add(cols []arrow.Array, position uint64) {
	tickets := make([]uint32, cols[0].Len())
	for i := range tickets {
		tickets[i] = ticket(position + uint64(i))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keep(sampled{cols, tickets})
	for s.rows > s.limit {
		old := s.batches
		s.level, s.rows, s.batches = s.level+1, 0, nil
		for _, b := range old {
			s.keep(b)
			column.Release(b.keys)
		}
	}
}

func (s *sample) keep(b sampled) {
	var rows []int32
	var kept sampled
	mask := uint32(1)<<s.level - 1
	for i, t := range b.tickets {
		if t&mask == 0 {
			rows, kept.tickets = append(rows, int32(i)), append(kept.tickets, t)
		}
	}
	if len(rows) > 0 {
		kept.keys = s.take(b.keys, rows)
		s.batches, s.rows = append(s.batches, kept), s.rows+len(rows)
	}
}

func (s *sample) take(cols []arrow.Array, rows []int32) []arrow.Array {
	return slice.Map(cols, func(c arrow.Array) arrow.Array { return column.Take(s.x.env.Allocator, c, rows) })
}

// points returns up to partitions-1 distinct keys that cut the sample evenly.
func (s *sample) points(ordering layout.Ordering, partitions int) ([]arrow.Array, error) {
	cols := make([]arrow.Array, len(ordering))
	for k := range cols {
		parts := make([]arrow.Array, len(s.batches))
		for i, b := range s.batches {
			parts[i] = b.keys[k]
		}
		var err error
		if cols[k], err = column.Concat(s.x.env.Allocator, parts); err != nil {
			return nil, err
		}
		defer cols[k].Release()
	}
	order, err := keys.Sort(s.x.ctx, s.rows, cols, ordering)
	if err != nil {
		return nil, err
	}
	compare, err := keys.NewComparator(cols, cols, ordering)
	if err != nil {
		return nil, err
	}
	var chosen []int32
	for left := partitions; left > 1; left-- {
		// What is left is shared among the partitions that are left, so a heavy key costs only its own.
		share := max(len(order)/left, 1)
		last := int(order[share-1])
		order = order[share:]
		order = order[sort.Search(len(order), func(i int) bool { return compare(int(order[i]), last) > 0 }):]
		if len(order) == 0 {
			break
		}
		chosen = append(chosen, order[0])
	}
	return s.take(cols, chosen), nil
}

func (s *sample) release() {
	for _, b := range s.batches {
		column.Release(b.keys)
	}
	s.batches = nil
}

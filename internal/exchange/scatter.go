package exchange

import (
	"math/bits"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/column"
	"github.com/unshuffle-go/unshuffle/internal/stream"
)

// A cut is the rows from..to of a routed batch, and their target, counted within the input's span.
type cut struct{ target, from, to int32 }

// routes is a router's answer for one batch, together with its working memory.
type routes struct {
	order  []int32 // the rows, target by target; empty if they already lie that way
	cuts   []cut
	passed int  // how many leading targets later batches of the input cannot reach
	byKey  bool // whether keys were looked at

	targets []int32
	hashes  []uint32
	counts  []int32 // all zero between batches
}

var routesPool = sync.Pool{New: func() any { return new(routes) }}

// sized returns a slice of length n with undefined content, reusing s.
func sized[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// group sets order and cuts from each row's target, by a stable counting sort.
func (r *routes) group(targets []int32, fanout int) {
	if len(r.counts) < fanout {
		r.counts = make([]int32, fanout)
	}
	counts := r.counts[:fanout]
	if fanout <= len(targets) {
		for _, t := range targets {
			counts[t]++
		}
		for t, n := range counts {
			if n > 0 {
				r.cuts = append(r.cuts, cut{target: int32(t)})
			}
		}
	} else {
		// With more targets than rows, visit only the targets that occur.
		for _, t := range targets {
			if counts[t]++; counts[t] == 1 {
				r.cuts = append(r.cuts, cut{target: t})
			}
		}
	}
	var at int32
	for i := range r.cuts {
		c := &r.cuts[i]
		c.from, c.to = at, at+counts[c.target]
		counts[c.target], at = at, c.to
	}
	if len(r.cuts) > 1 {
		placeRows(sized(&r.order, len(targets)), targets, counts)
	}
	for _, c := range r.cuts {
		counts[c.target] = 0
	}
}

func placeRows(order, targets, next []int32) {
	for row, t := range targets {
		at := next[t]
		next[t] = at + 1
		order[at] = int32(row)
	}
}

// scatter turns the batches of one input into parcels.
type scatter struct {
	x        *Exchange
	producer *producer
	router   router
	routes   *routes
}

func newScatter(x *Exchange, p *producer) *scatter {
	return &scatter{x: x, producer: p, routes: routesPool.Get().(*routes)}
}

func (s *scatter) close() {
	if s.routes != nil {
		routesPool.Put(s.routes)
	}
}

// split routes a batch. The parcel holds its own reference.
func (s *scatter) split(batch arrow.RecordBatch) (*parcel, *routes, error) {
	defer s.x.workedSince(time.Now())
	r := s.routes
	s.routes = nil // a panic may leave counts behind, and they must not reach the pool
	r.order, r.cuts, r.passed, r.byKey = r.order[:0], r.cuts[:0], 0, false
	pc := &parcel{batch: batch, from: s.producer}
	if targets := s.producer.class.targets; targets.count == 1 {
		pc.handling = untouched
		r.cuts = append(r.cuts, cut{to: int32(batch.NumRows())})
	} else if err := s.route(batch, targets, r); err != nil {
		return nil, nil, err
	}
	s.routes = r

	if len(r.order) == 0 {
		if len(r.cuts) > 1 {
			column.CountNulls(batch)
		}
		batch.Retain()
	} else {
		mem := s.x.env.Allocator
		if s.recycles(batch, len(r.cuts)) {
			mem, pc.handling = recycler{}, mustCopy
		}
		var err error
		if pc.batch, err = column.Permute(mem, batch, r.order); err != nil {
			return nil, nil, err
		}
		if pc.handling != mustCopy {
			column.CountNulls(pc.batch) // a dictionary is still the input's
		}
	}
	pc.bytes = column.Size(pc.batch)
	pc.rowBytes = pc.bytes / batch.NumRows()
	return pc, r, nil
}

func (s *scatter) route(batch arrow.RecordBatch, targets span, r *routes) (err error) {
	if s.router == nil {
		s.router = s.x.Routing.router(s.producer.input, targets)
	}
	if err = s.router(batch, r); err == nil && r.byKey {
		s.x.routed.Add(batch.NumRows())
	}
	return err
}

// recycles reports whether the permuted batch should use recycled memory: its pieces are small
// enough to be coalesced anyway, and the caller has no allocator of its own that should see it.
func (s *scatter) recycles(batch arrow.RecordBatch, pieces int) bool {
	if _, standard := s.x.env.Allocator.(*memory.GoAllocator); !standard || int(batch.NumRows())/pieces >= stream.BatchRows/4 {
		return false
	}
	return !slices.ContainsFunc(batch.Columns(), func(c arrow.Array) bool { return !column.IsPlain(c.DataType()) })
}

// recycler is an allocator that neither clears memory nor leaves it to the garbage collector.
type recycler struct{}

// recycled holds free memory, in eight size classes for each power of two.
var recycled [bits.UintSize * 8]sync.Pool

func sizeClass(size int) (class, capacity int) {
	shift := max(bits.Len(uint(size))-4, 6)
	steps := (size + 1<<shift - 1) >> shift
	return (shift-6)*8 + steps, steps << shift
}

func (recycler) Allocate(size int) []byte {
	class, capacity := sizeClass(size)
	if free, ok := recycled[class].Get().(*byte); ok {
		return unsafe.Slice(free, capacity)[:size]
	}
	return make([]byte, size, capacity)
}

func (r recycler) Reallocate(size int, b []byte) []byte {
	grown := r.Allocate(size)
	copy(grown, b)
	r.Free(b)
	return grown
}

func (recycler) Free(b []byte) {
	if cap(b) > 0 {
		class, _ := sizeClass(cap(b))
		recycled[class].Put(unsafe.SliceData(b))
	}
}

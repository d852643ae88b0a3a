package exchange

import (
	"slices"
	"sync"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// A cut is the rows from..to of a routed batch, and their target, counted within the input's span.
type cut struct{ target, from, to int32 }

// routes is a router's answer for one batch, together with its working memory.
type routes struct {
	order  []int32 // the rows, target by target; empty if they already lie that way
	cuts   []cut
	passed int  // how many leading targets later batches of the input cannot reach
	byKey  bool // whether keys were looked at

	payload column.Prefetcher // of the batch, whose columns are gathered next
	targets []int32
	ranks   []int32
	counts  []int32 // all zero between batches
}

var routesPool = sync.Pool{New: func() any { return new(routes) }}

// sized returns a slice of length n with undefined content, reusing s.
func sized[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// Sorting touches little memory, so it fetches a share of the batch every stepRows rows, in both passes.
const stepRows = 64

// group sets order and cuts from each row's target, by a stable counting sort.
func (r *routes) group(targets []int32, fanout int) {
	if len(r.counts) < fanout {
		r.counts = make([]int32, fanout)
	}
	counts := r.counts[:fanout]
	ranks := sized(&r.ranks, len(targets))
	for row := 0; row < len(targets); row += stepRows {
		r.payload.Step()
		rankRows(ranks[row:], targets[row:min(row+stepRows, len(targets))], counts)
	}
	if fanout <= len(targets) {
		for t, n := range counts {
			if n > 0 {
				r.cuts = append(r.cuts, cut{target: int32(t)})
			}
		}
	} else {
		// With more targets than rows, visit only the targets that occur.
		for row, t := range targets {
			if ranks[row] == 0 {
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
		order := sized(&r.order, len(targets))
		for row := 0; row < len(targets); row += stepRows {
			r.payload.Step()
			placeRows(order, targets[:min(row+stepRows, len(targets))], ranks, counts, row)
		}
	}
	for _, c := range r.cuts {
		counts[c.target] = 0
	}
}

// rankRows counts the rows of each target, and notes how many came before each row.
func rankRows(ranks, targets, counts []int32) {
	ranks = ranks[:len(targets)]
	for row, t := range targets {
		n := counts[t]
		counts[t], ranks[row] = n+1, n
	}
}

// placeRows puts the rows from row on in order. It only reads starts: advancing a cursor for each target
// would make every store's address wait for the store before.
func placeRows(order, targets, ranks, starts []int32, row int) {
	for ; row+4 <= len(targets); row += 4 {
		t, r := (*[4]int32)(targets[row:row+4]), (*[4]int32)(ranks[row:row+4])
		a, b, c, d := starts[t[0]]+r[0], starts[t[1]]+r[1], starts[t[2]]+r[2], starts[t[3]]+r[3]
		order[a], order[b], order[c], order[d] = int32(row), int32(row+1), int32(row+2), int32(row+3)
	}
	for ; row < len(targets); row++ {
		order[starts[targets[row]]+ranks[row]] = int32(row)
	}
}

// scatter turns the batches of one input into routed batches.
type scatter struct {
	x                          *Exchange
	producer                   *producer
	router                     router
	routes                     *routes
	flat                       column.Flat
	usedBuilders, leftBuilders bool
}

func newScatter(x *Exchange, p *producer) *scatter {
	return &scatter{x: x, producer: p, routes: routesPool.Get().(*routes)}
}

func (s *scatter) close() {
	if s.routes != nil {
		routesPool.Put(s.routes)
	}
}

// send routes a batch that has rows, and queues them.
func (s *scatter) send(batch arrow.RecordBatch) error {
	defer s.x.workedSince(time.Now())
	r := s.routes
	s.routes = nil // a panic may leave counts behind, and they must not reach the pool
	r.order, r.cuts, r.passed, r.byKey = r.order[:0], r.cuts[:0], 0, false
	flat := s.loadFlat(batch)
	if flat {
		r.payload.Start(&s.flat, 2*int(batch.NumRows())/stepRows+1)
	}
	if !s.producer.fansOut {
		r.cuts = append(r.cuts, cut{to: int32(batch.NumRows())})
	} else if err := s.route(batch, s.producer.class.targets, r); err != nil {
		return err
	}
	r.payload.Stop()
	s.routes = r

	if flat && len(r.order) > 0 {
		if capacity := s.builderRows(batch); capacity > 0 {
			return s.fillBuilders(r, capacity)
		}
	}
	if err := s.leaveBuilders(); err != nil {
		return err
	}
	rb, err := s.pack(batch, r)
	if err != nil {
		return err
	}
	s.x.mu.Lock()
	defer s.x.mu.Unlock()
	return s.x.push(rb, r)
}

// pack returns a routed batch of the batch's rows, in the order of their routes.
func (s *scatter) pack(batch arrow.RecordBatch, r *routes) (*routedBatch, error) {
	mem, h := s.x.env.Allocator, sliceOrCopy
	if len(r.order) == 0 {
		if !s.producer.fansOut {
			h = untouched
		}
		batch.Retain()
	} else {
		if s.recycles(batch, len(r.cuts)) {
			mem, h = recycle.Allocator{}, mustCopy
		}
		var err error
		if batch, err = column.Permute(mem, batch, r.order); err != nil {
			return nil, err
		}
	}
	if len(r.cuts) > 1 {
		column.CountNulls(batch) // several outputs will share it
	}
	return newRoutedBatch(batch, s.producer, h), nil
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

// recycles reports whether the permuted batch should use recycled memory: its segments are small
// enough to be coalesced anyway, and the caller has no allocator of its own that should see it.
func (s *scatter) recycles(batch arrow.RecordBatch, segments int) bool {
	if _, standard := s.x.env.Allocator.(*memory.GoAllocator); !standard || int(batch.NumRows())/segments >= stream.BatchRows/4 {
		return false
	}
	return !slices.ContainsFunc(batch.Columns(), func(c arrow.Array) bool { return !column.IsPlain(c.DataType()) })
}

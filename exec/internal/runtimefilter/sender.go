// Package runtimefilter collects the keys of one side of a join, and drops the rows of the other that lack them.
//
// A receiver that needs a filter has the sender's rows read ahead into spools, so it waits for nothing but the
// sender's input, which the verifier has shown not to depend on it. Whatever goes wrong in making a filter, from a
// failed input to a lack of memory, only switches it off: the rows' own reader still meets the input's error.
//
// A partition whose reader closes early contributes the keys read so far. The rest of its rows never reach the join.
package runtimefilter

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/spool"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
)

// mostPartBytes bounds what one partition collects. So large a filter would cost more than it saves.
const mostPartBytes = 256 << 20

// A Sender is the exchange.Partitions of its input's rows. Until Connect is called, it offers no filter.
type Sender struct {
	env         spool.Env
	parallelism int
	shape       keyset.Shape
	keys        exchange.KeyFunc
	parts       []part
	slicings    []slicing
	unsliced    bool // some receiver wants a partition's keys all together
	sent, held  atomic.Int64

	start   sync.Once
	drained chan struct{}
	whole   func() *keyset.Set
}

type slicing struct {
	routing    exchange.Routing
	partitions int
}

// A part is what one partition collects. It is written only by the reads of its spool, and read once that is drained.
type part struct {
	spool    *spool.Spool
	builders map[slot]*keyset.Builder
	scratch  keyset.Scratch
	held     int64
	off      bool
	finish   sync.Once
	lists    map[slot]keyset.List
}

// A slot names one slice of one slicing.
type slot struct{ slicing, partition int }

var allKeys = slot{slicing: -1}

// NewSender returns the sender of one filter.
func NewSender(env spool.Env, parallelism int) *Sender {
	s := &Sender{env: env, parallelism: parallelism, drained: make(chan struct{})}
	s.whole = sync.OnceValue(func() *keyset.Set {
		lists, ok := s.lists(s.everyPart(), allKeys)
		if !ok {
			return nil
		}
		s.count(lists)
		set := keyset.NewSet(s.shape, keyset.Union(lists...))
		s.env.Budget.Hold(set.Memory())
		s.held.Add(set.Memory())
		return set
	})
	return s
}

// Connect gives the sender its rows, and the spill that takes those that are read ahead.
func (s *Sender) Connect(input exchange.Partitions, partitions int, spill *stream.Spill, shape keyset.Shape, keys exchange.KeyFunc) {
	s.env.Spill, s.shape, s.keys, s.parts = spill, shape, keys, make([]part, partitions)
	for i := range s.parts {
		p := &s.parts[i]
		p.spool = spool.New(s.env, stream.Map(input.Open(i), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
			if !p.off && s.collect(p, batch) != nil {
				p.off, p.builders = true, nil
				s.env.Budget.Free(p.held)
				s.held.Add(-p.held)
			}
			batch.Retain()
			return batch, nil
		}), 1)
	}
}

// Open returns a partition's rows.
func (s *Sender) Open(partition int) stream.Stream { return s.parts[partition].spool.Reader() }

// Skip says that a partition's rows are not wanted.
func (s *Sender) Skip(partition int) { s.Open(partition).Close() }

// BytesSent counts the lists collected and the copies delivered so far.
func (s *Sender) BytesSent() int64 { return s.sent.Load() }

var errTooLarge = errors.New("the filter is too large")

func (s *Sender) collect(p *part, batch arrow.RecordBatch) (err error) {
	defer stream.Recover(&err, "a runtime filter")
	cols, err := s.keys(batch)
	if err != nil {
		return err
	}
	defer column.Release(cols)
	all, growth := keyset.All(int(batch.NumRows())), int64(0)
	add := func(at slot, rows []int32) error {
		if p.builders == nil {
			p.builders = map[slot]*keyset.Builder{}
		}
		if p.builders[at] == nil {
			p.builders[at] = new(keyset.Builder)
		}
		b := p.builders[at]
		before := b.Memory()
		err := b.Add(&p.scratch, s.shape, cols, rows)
		growth += b.Memory() - before
		return err
	}
	if s.unsliced {
		err = add(allKeys, all)
	}
	for i, by := range s.slicings {
		err = errors.Join(err, exchange.Split(by.routing, by.partitions, batch, all, func(partition int, rows []int32) error {
			return add(slot{i, partition}, rows)
		}))
	}
	if err != nil || growth == 0 {
		return err
	}
	// Filters may take a quarter of the limit each, and rows that can spill make way for them.
	if limit := s.env.Budget.Limit(); p.held+growth > mostPartBytes || limit > 0 && s.held.Load()+growth > limit/4 {
		return errTooLarge
	}
	s.env.Budget.Hold(growth)
	s.held.Add(growth)
	p.held += growth
	return nil
}

// drain reads one partition to its end. It returns only the context's error.
func (s *Sender) drain(ctx context.Context, partition int) error {
	p := &s.parts[partition]
	err := p.spool.Drain(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p.finish.Do(func() {
		if err == nil && !p.off {
			p.lists = make(map[slot]keyset.List, len(p.builders))
			for at, b := range p.builders {
				p.lists[at] = b.List()
			}
		}
		p.builders, p.scratch = nil, keyset.Scratch{}
	})
	return nil
}

// drainAll does not run under ctx, since other receivers may still need the filter when that ends.
func (s *Sender) drainAll(ctx context.Context) error {
	s.start.Do(func() {
		var next atomic.Int64
		var workers sync.WaitGroup
		for range min(s.parallelism, len(s.parts)) {
			workers.Go(func() {
				for p := int(next.Add(1) - 1); p < len(s.parts) && s.drain(s.env.Context, p) == nil; {
					p = int(next.Add(1) - 1)
				}
			})
		}
		go func() {
			workers.Wait()
			close(s.drained)
		}()
	})
	select {
	case <-s.drained:
		return s.env.Context.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Sender) everyPart() []int {
	all := make([]int, len(s.parts))
	for i := range all {
		all[i] = i
	}
	return all
}

// lists returns what drained partitions have for a slot, or false if one of them failed to collect it.
func (s *Sender) lists(partitions []int, at slot) (lists []keyset.List, ok bool) {
	for _, i := range partitions {
		p := &s.parts[i]
		if p.lists == nil {
			return nil, false
		}
		if list, ok := p.lists[at]; ok {
			lists = append(lists, list)
		}
	}
	return lists, true
}

func (s *Sender) count(lists []keyset.List) {
	for _, list := range lists {
		s.sent.Add(list.Bytes())
	}
}

// Close waits for the sender's work, once the query's context has ended, and frees its memory.
func (s *Sender) Close() {
	s.start.Do(func() { close(s.drained) })
	<-s.drained
	for i := range s.parts {
		s.parts[i].spool.Close()
	}
	s.env.Budget.Free(s.held.Swap(0))
}

// Package spool lets several readers take the rows of one stream, each at its own pace.
//
// Nobody ever waits for a reader. Whoever needs a batch that has not been read has it read, and it is kept, in memory
// and then on disk, for those who have not had it. So a wait here is only a wait for the input, and spools add no
// deadlock to a plan that has no cycle.
package spool

import (
	"context"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// Env is what a spool runs with.
type Env struct {
	// Context is the query's. The input is not read under a reader's own, which may end while others go on.
	Context context.Context
	Budget  *stream.Budget
	Spill   *stream.Spill
}

// A Spool is safe for concurrent use.
type Spool struct {
	env   Env
	input stream.Stream

	mu      sync.Mutex
	readers int     // that are not closed, whether or not they have been opened
	entries []entry // that some reader has yet to take
	dropped int     // entries that came before those
	pulling chan struct{}
	cancel  context.CancelFunc // of the input's reads, once they have begun
	ctx     context.Context
	err     error // how the input ended
}

type entry struct {
	batch   arrow.RecordBatch // nil once spilled
	bytes   int64
	spilled *stream.Spilled
	pending int // readers
}

// New returns a spool of an input, which it takes over, for so many calls of Reader.
func New(env Env, input stream.Stream, readers int) *Spool {
	return &Spool{env: env, input: input, readers: readers}
}

// Reader returns all the rows. When every reader is closed, so is the input.
func (s *Spool) Reader() stream.Stream { return &reader{spool: s} }

// Drain reads the input ahead of the readers, until it ends or they are all closed.
func (s *Spool) Drain(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.err == nil || s.pulling != nil {
		if err := s.await(ctx); err != nil {
			return err
		}
	}
	if stream.IsEnd(s.err) {
		return nil
	}
	return s.err
}

// await has one more batch read, or waits for the read that is under way. Like all below that is not
// exported, it is called with the lock held.
func (s *Spool) await(ctx context.Context) error {
	if s.pulling == nil {
		if s.ctx == nil {
			s.ctx, s.cancel = context.WithCancel(s.env.Context)
		}
		s.pulling = make(chan struct{})
		go s.pull(s.spillNewest())
	}
	pulled := s.pulling
	s.mu.Unlock()
	defer s.mu.Lock()
	select {
	case <-pulled:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// spillNewest runs only when another batch is wanted, so readers that keep in step spill nothing.
// It leaves half the limit to other operators.
func (s *Spool) spillNewest() (err error) {
	defer stream.Recover(&err, "spilling")
	if limit := s.env.Budget.Limit(); len(s.entries) == 0 || limit == 0 || s.env.Budget.Used() <= limit/2 {
		return nil
	}
	e := &s.entries[len(s.entries)-1]
	if e.spilled, err = s.env.Spill.Write(e.batch); err == nil {
		s.free(e)
	}
	return err
}

// pull takes the lock. The input turns its own panics into errors.
func (s *Spool) pull(err error) {
	var batch arrow.RecordBatch
	if err == nil {
		stream.GrowStack()
		batch, err = s.input.Read(s.ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.err != nil && err == nil:
		batch.Release()
	case err == nil:
		column.CountNulls(batch) // goroutines share it
		s.entries = append(s.entries, entry{batch: batch, bytes: column.Size(batch), pending: s.readers})
		s.env.Budget.Hold(s.entries[len(s.entries)-1].bytes)
	case s.err == nil:
		s.err = err
	}
	if s.err != nil {
		s.closeInput()
	}
	close(s.pulling)
	s.pulling = nil
}

// stop ends the input where it is.
func (s *Spool) stop(cause error) {
	if s.err != nil {
		return
	}
	if s.err = cause; s.pulling != nil {
		s.cancel() // pull closes the input
	} else {
		s.closeInput()
	}
}

func (s *Spool) closeInput() {
	if s.input.Close(); s.cancel != nil {
		s.cancel()
	}
}

// pass records that a reader no longer needs some entries.
func (s *Spool) pass(entries []entry) {
	for i := range entries {
		entries[i].pending--
	}
	for len(s.entries) > 0 && s.entries[0].pending == 0 {
		s.free(&s.entries[0])
		s.entries, s.dropped = s.entries[1:], s.dropped+1
	}
}

func (s *Spool) free(e *entry) {
	if e.batch != nil {
		e.batch.Release()
		s.env.Budget.Free(e.bytes)
		e.batch = nil
	}
}

// Close stops the input, waits for it, and releases what is kept. No reader may be used afterwards.
func (s *Spool) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop(context.Canceled); s.pulling != nil {
		_ = s.await(context.Background()) // that context never ends
	}
	for i := range s.entries {
		s.free(&s.entries[i])
	}
	s.entries, s.readers = nil, 0
}

type reader struct {
	spool  *Spool
	next   int
	closed bool
}

func (r *reader) Read(ctx context.Context) (arrow.RecordBatch, error) {
	e, err := r.take(ctx)
	if err != nil || e.batch != nil {
		return e.batch, err
	}
	return r.spool.env.Spill.Read(e.spilled)
}

func (r *reader) take(ctx context.Context) (entry, error) {
	s := r.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	for r.next-s.dropped >= len(s.entries) {
		if s.err != nil {
			return entry{}, s.err
		}
		if err := s.await(ctx); err != nil {
			return entry{}, err
		}
	}
	at := r.next - s.dropped
	e := s.entries[at]
	if r.next++; e.batch != nil {
		e.batch.Retain()
	}
	s.pass(s.entries[at : at+1])
	return e, nil
}

func (r *reader) Close() {
	s := r.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if r.closed || s.readers == 0 {
		return
	}
	r.closed = true
	s.pass(s.entries[r.next-s.dropped:])
	if s.readers--; s.readers == 0 {
		s.stop(io.EOF)
	}
}

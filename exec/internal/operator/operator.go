// Package operator runs the physical operators of a plan, each over one partition.
//
// A constructor takes over its input streams and does no work: errors, even in compiling
// expressions, come from Read. An operator closes its inputs and frees its memory as soon as it
// ends or fails, without waiting for Close.
package operator

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Env is what an operator runs with.
type Env struct {
	Allocator memory.Allocator
	Budget    *stream.Budget
	// Spill takes rows past the memory limit. The caller closes it.
	Spill     *stream.Spill
	Partition int
	// Unread holds output columns that the consumer never reads. A filter, a join or an unnest does not copy
	// them, and puts a column of the null type in the place of each.
	Unread map[*plan.Column]bool
	// AnyOrder says that the consumer does not depend on the order of the rows.
	AnyOrder bool
	// Programs is shared by an operator's partitions. It may be nil.
	Programs *Programs

	cuts int // how often the rows have been cut into buckets
}

func (e Env) forEval() eval.Env { return eval.Env{Allocator: e.Allocator, Partition: e.Partition} }

// steps is an operator's own logic.
type steps interface {
	// start runs once, before next.
	start(ctx context.Context) error
	// next does a bounded amount of work. It returns a batch, or nil if it has none yet, or io.EOF.
	next(ctx context.Context) (arrow.RecordBatch, error)
	// release runs once, even if start did not run or failed.
	release()
}

// driver makes a Stream of steps. The stream has no empty batch.
type driver struct {
	steps   steps
	started bool
	err     error // set once the steps are released
}

func drive(s steps) stream.Stream { return &driver{steps: s} }

func (d *driver) Read(ctx context.Context) (arrow.RecordBatch, error) {
	for d.err == nil {
		switch batch, err := d.step(ctx); {
		case err != nil:
			d.end(err)
		case batch == nil:
		case batch.NumRows() == 0:
			batch.Release()
		default:
			return batch, nil
		}
	}
	return nil, d.err
}

func (d *driver) step(ctx context.Context) (arrow.RecordBatch, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if !d.started {
		d.started = true
		return nil, d.steps.start(ctx)
	}
	return d.steps.next(ctx)
}

func (d *driver) Close() {
	if d.err == nil {
		d.end(io.EOF)
	}
}

func (d *driver) end(err error) {
	steps := d.steps
	d.steps, d.err = nil, err
	steps.release()
}

// A pin is memory that an operator cannot give up once it has it.
type pin struct {
	budget *stream.Budget
	owner  plan.Node
	bytes  int64
}

func newPin(env Env, node plan.Node) pin { return pin{budget: env.Budget, owner: node} }

// describe names an operator in an error, in the plan language's word and as explain shows it.
func describe(node plan.Node) string {
	stage := "window"
	switch node.(type) {
	case *plan.HashJoin:
		stage = "join"
	case *plan.HashAggregate:
		stage = "aggregate"
	}
	return fmt.Sprintf("the %s (%.120s)", stage, node)
}

// set changes the pinned size, or fails naming the operator and the setting.
func (p *pin) set(bytes int64) error {
	if bytes <= p.bytes {
		p.budget.Unpin(p.bytes - bytes)
	} else if err := p.budget.Pin(bytes - p.bytes); err != nil {
		return fmt.Errorf("%s %w", describe(p.owner), err)
	}
	p.bytes = bytes
	return nil
}

// grow changes the pinned size whatever the limit, and reports whether the operator may go on growing. A quarter of the limit is left to
// queues and sorts, and an operator may always have a small share, or a full one below it would leave it no room to work in.
func (p *pin) grow(bytes int64) bool {
	const guaranteedShare = 16
	limit, all := p.budget.Limit(), p.budget.PinAnyway(bytes-p.bytes)
	p.bytes = bytes
	return limit == 0 || all <= limit-limit/4 || bytes <= limit/guaranteedShare
}

func (p *pin) release() {
	if p.bytes > 0 {
		p.budget.Unpin(p.bytes)
		p.bytes = 0
	}
}

// A hold is memory that an operator can give up, by spilling or by emitting early.
type hold struct {
	budget *stream.Budget
	bytes  int64
	// overdrawn says that the latest growth went past the limit.
	overdrawn bool
}

// set changes the held size, and reports whether the operator may go on growing. It may always
// have a small share of the limit, since runs of a single batch would help no one.
func (h *hold) set(bytes int64) bool {
	const guaranteedShare = 32
	growth := bytes - h.bytes
	h.bytes = bytes
	if growth <= 0 {
		h.budget.Free(-growth)
		return true
	}
	if h.overdrawn = !h.budget.TryHold(growth); !h.overdrawn {
		return true
	}
	h.budget.Hold(growth)
	return bytes < h.budget.Limit()/guaranteedShare
}

func (h *hold) release() { h.set(0) }

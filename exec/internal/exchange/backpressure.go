package exchange

// Backpressure. A producer waits only while it has queued more than its capacity and no output is waiting for rows
// that it could supply, and a waiting output always has one of its unfinished inputs running. So no order of reading
// can deadlock: if output 1 is read to its end before output 0, the producers go on for it, and the rows that they
// queue for output 0 count against the memory limit, and then spill.

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
)

// anyInput names the queue of an output that takes rows as they arrive.
const anyInput = -1

// linger is how long an output that has a few rows waits for enough to fill a batch.
const linger = 20 * time.Millisecond

type output struct {
	id         int
	classes    []*class
	exhausted  int // how many leading classes have no input left to start
	unfinished int // classes that may still send rows
	closed     bool
	building   bool
	shared     *queue         // for rows as they arrive
	ordered    map[int]*queue // by input, when order matters

	// While it waits:
	wants     *queue
	lingering bool // its clock has started
	place     int  // in Exchange.waiting
	wake      chan struct{}
}

type producer struct {
	input   int
	class   *class
	queued  int64 // bytes of its batches that are still in some queue
	blocked bool
	// Only an input with several targets can pass its capacity: a lone target that waits has emptied its queue.
	fansOut bool
	wake    chan struct{}
	cancel  context.CancelFunc
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (x *Exchange) queue(o *output, input int) *queue {
	if !x.InOrder {
		if o.shared == nil {
			o.shared = &queue{input: anyInput}
		}
		return o.shared
	}
	q := o.ordered[input]
	if q == nil {
		if o.ordered == nil {
			o.ordered = map[int]*queue{}
		}
		q = &queue{input: input}
		o.ordered[input] = q
	}
	return q
}

// ended reports whether the queue will be given no more rows.
func (x *Exchange) ended(o *output, q *queue) bool {
	if q.input == anyInput {
		return o.unfinished == 0
	}
	in := &x.inputs[q.input]
	return in.class.targets.index(o.id) < in.passed
}

// feeds reports whether p can supply what a waiting output wants.
func (p *producer) feeds(o *output) bool {
	return o.wants.input == p.input || o.wants.input == anyInput && p.class.targets.has(o.id)
}

// await waits until the queue has a batch's worth of rows, has had fewer for a while, or has ended.
// Like everything below that does not say otherwise, it is called with the lock held.
func (x *Exchange) await(ctx context.Context, o *output, q *queue) error {
	var timeout <-chan time.Time
	for lingered := false; ; {
		if err := cmp.Or(x.err, ctx.Err(), x.ctx.Err()); err != nil {
			return err
		}
		last := lingered || x.ended(o, q)
		switch {
		case x.ready(q), last && q.rows > 0:
			return nil
		case last && o.building:
			x.mu.Unlock()
			err := x.flushBuilder(o.id, new(producer))
			x.mu.Lock()
			if err != nil {
				return err
			}
			continue
		case x.ended(o, q):
			return nil
		case timeout == nil && (q.rows > 0 || o.building):
			timeout = time.After(linger)
		}
		o.lingering = timeout != nil && !lingered
		if o.wake == nil {
			o.wake = make(chan struct{}, 1)
		}
		o.wants, o.place, x.waiting = q, len(x.waiting), append(x.waiting, o)
		x.supply(o)
		for _, p := range x.running {
			if p.blocked && p.feeds(o) {
				signal(p.wake)
			}
		}
		x.mu.Unlock()
		select {
		case <-o.wake:
		case <-timeout:
			lingered = true
		case <-ctx.Done():
		case <-x.ctx.Done():
		}
		x.mu.Lock()
		x.stopWaiting(o)
	}
}

func (x *Exchange) stopWaiting(o *output) {
	if o.wants != nil {
		last := x.waiting[len(x.waiting)-1]
		x.waiting[o.place], last.place = last, o.place
		x.waiting, o.wants = x.waiting[:len(x.waiting)-1], nil
	}
}

func (x *Exchange) wake(o *output) {
	x.stopWaiting(o)
	signal(o.wake)
}

// supply starts inputs for an output that waits for any of them. Only the output's own inputs
// count against the parallelism, so a stalled input cannot hold up an output it does not feed.
func (x *Exchange) supply(o *output) {
	if o.wants.input != anyInput || o.exhausted == len(o.classes) {
		return
	}
	free := x.env.Parallelism
	for _, p := range x.running {
		if p.feeds(o) {
			free--
		}
	}
	for free > 0 && o.exhausted < len(o.classes) {
		c := o.classes[o.exhausted]
		if len(c.unstarted) == 0 {
			o.exhausted++
			continue
		}
		x.start(int(c.unstarted[0]))
		c.unstarted = c.unstarted[1:]
		free--
	}
}

func (x *Exchange) start(i int) {
	in := &x.inputs[i]
	if in.started || x.ctx.Err() != nil {
		return
	}
	in.started = true
	ctx, cancel := context.WithCancel(x.ctx)
	p := &producer{input: i, class: in.class, fansOut: in.class.targets.count > 1, wake: make(chan struct{}, 1), cancel: cancel}
	x.running = append(x.running, p)
	x.threads.Go(func() {
		defer cancel()
		stream.GrowStack()
		err := x.produce(ctx, p)
		x.mu.Lock()
		defer x.mu.Unlock()
		x.finish(p, err)
	})
}

// produce reads one input to its end. It runs without the lock.
func (x *Exchange) produce(ctx context.Context, p *producer) (err error) {
	defer stream.Recover(&err, "an exchange")
	in := x.Inputs.Open(p.input)
	defer in.Close()
	scatter := newScatter(x, p)
	defer scatter.close()
	return stream.Each(ctx, in, func(batch arrow.RecordBatch) error {
		if batch.NumRows() == 0 {
			return ctx.Err()
		}
		if err := scatter.send(batch); err != nil {
			return err
		}
		x.mu.Lock()
		defer x.mu.Unlock()
		return x.pause(ctx, p)
	})
}

// pause holds a producer back while its rows are not being taken and nobody is short of them.
func (x *Exchange) pause(ctx context.Context, p *producer) error {
	for ctx.Err() == nil && x.full(p) && !slices.ContainsFunc(x.waiting, p.feeds) {
		p.blocked = true
		x.mu.Unlock()
		select {
		case <-p.wake:
		case <-ctx.Done():
		}
		x.mu.Lock()
		p.blocked = false
	}
	return ctx.Err()
}

func (x *Exchange) full(p *producer) bool {
	return p.queued >= x.env.Capacity || p.queued > 0 && x.env.Budget.Exceeded()
}

func (x *Exchange) finish(p *producer, err error) {
	x.running = slices.DeleteFunc(x.running, func(q *producer) bool { return q == p })
	switch {
	case p.class.readers == 0:
		// It was stopped because no output wants its rows.
	case err != nil:
		x.fail(err)
	default:
		p.class.unfinished--
		x.pass(p, p.class.targets.count)
		for _, o := range x.waiting {
			x.supply(o)
		}
	}
}

func (x *Exchange) fail(err error) {
	if x.err == nil && x.ctx.Err() == nil {
		x.err = err
		x.cancel()
	}
}

// pass records that p has no more rows for its first n targets.
func (x *Exchange) pass(p *producer, n int) {
	in, c := &x.inputs[p.input], p.class
	from := in.passed
	in.passed = n
	if x.InOrder {
		for _, o := range slices.Backward(x.waiting) {
			if p.feeds(o) && x.ended(o, o.wants) {
				x.wake(o)
			}
		}
		return
	}
	if len(c.inputs) > 1 {
		if c.unfinished > 0 {
			return
		}
		from = 0
	}
	for k := from; k < n; k++ {
		o := &x.outputs[c.targets.at(k)]
		if o.unfinished--; o.unfinished == 0 && o.wants != nil {
			x.wake(o)
		}
	}
}

// closeOutput drops an output's rows, and stops the inputs that fed nothing else. It takes the lock.
func (x *Exchange) closeOutput(o *output) {
	defer x.dropBuilder(o.id)
	x.mu.Lock()
	defer x.mu.Unlock()
	if o.closed {
		return
	}
	x.drop(o)
	for _, c := range o.classes {
		if c.readers--; c.readers > 0 {
			continue
		}
		for _, i := range c.unstarted {
			if in := &x.inputs[i]; !in.started {
				in.started = true
				x.Inputs.Skip(int(i))
			}
		}
	}
	for _, p := range x.running {
		if p.class.readers == 0 {
			p.cancel()
		}
	}
}

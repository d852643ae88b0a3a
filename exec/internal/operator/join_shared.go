package operator

import (
	"context"
	"sync"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A SharedBuild is the build side of a join, held once for all the partitions it is broadcast to.
type SharedBuild struct {
	shape joinShape
	input stream.Stream
	env   Env

	once   sync.Once
	cancel context.CancelFunc
	done   chan struct{} // closed once table and err are set
	table  joinTable
	err    error
}

// NewSharedBuild returns a build of input, which starts when a probe first needs it.
func NewSharedBuild(node *plan.HashJoin, input stream.Stream, env Env) *SharedBuild {
	return &SharedBuild{shape: shapeOf(node), input: input, env: env, cancel: func() {}, done: make(chan struct{})}
}

// Probe joins one partition of the other side to the build.
func (b *SharedBuild) Probe(input stream.Stream, env Env) stream.Stream {
	env.Unread = b.env.Unread // the table lacks those columns
	return drive(&join{shape: b.shape, input: input, env: env, obtain: b.wait, giveUp: func() {}})
}

func (b *SharedBuild) wait(ctx context.Context) (*joinTable, error) {
	b.once.Do(func() {
		// The partition that asks first may be cancelled while the others still need the table.
		var buildCtx context.Context
		buildCtx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
		go func() {
			defer close(b.done)
			defer stream.Recover(&b.err, describe(b.shape.node))
			stream.GrowStack()
			b.err = b.table.fill(buildCtx, b.shape, b.input, b.env)
		}()
	})
	select {
	case <-b.done:
		return &b.table, b.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Close stops the build and frees it. No probe may be read afterwards.
func (b *SharedBuild) Close() {
	b.once.Do(func() { close(b.done) })
	b.cancel()
	<-b.done
	b.input.Close()
	b.table.release()
}

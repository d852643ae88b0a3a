package operator

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// A join or an aggregate that outgrows memory writes its rows to buckets by a hash of their keys, and then takes one bucket at a time.
// One that is still too large is cut again, by another hash.
const bucketBits = 4

// A bucket is rows on disk. It can be read any number of times, and by several goroutines at once.
type bucket struct {
	spill   *stream.Spill
	batches []*stream.Spilled
	rows    int64
}

func (b *bucket) add(env Env, batch arrow.RecordBatch) error {
	spilled, err := env.Spill.Write(batch)
	if err == nil {
		b.spill, b.batches, b.rows = env.Spill, append(b.batches, spilled), b.rows+batch.NumRows()
	}
	return err
}

// read joins the small batches that scattering made into ones that are a small part of the memory limit.
func (b *bucket) read(env Env) stream.Stream {
	left, most := b.batches, min(env.Budget.Limit()/64, 1<<20)
	return drive(generator(func(ctx context.Context) (arrow.RecordBatch, error) {
		if len(left) == 0 {
			return nil, io.EOF
		}
		n, bytes := 1, left[0].Bytes()
		for ; n < len(left) && n < 1<<bucketBits && bytes+left[n].Bytes() <= most; n++ {
			bytes += left[n].Bytes()
		}
		pieces, err := stream.Collect(ctx, b.spill.Stream(left[:n]))
		if left = left[n:]; err != nil {
			return nil, err
		}
		defer stream.Release(pieces)
		return column.ConcatBatches(env.Allocator, pieces[0].Schema(), pieces)
	}))
}

// generator is steps that hold nothing.
type generator func(context.Context) (arrow.RecordBatch, error)

func (generator) start(context.Context) error                           { return nil }
func (g generator) next(ctx context.Context) (arrow.RecordBatch, error) { return g(ctx) }
func (generator) release()                                              {}

type buckets [1 << bucketBits]bucket

// scatter adds a batch's rows to the buckets of their keys: all of them, or those that wanted accepts.
func (bs *buckets) scatter(env Env, batch arrow.RecordBatch, keyColumns []arrow.Array, wanted func(row int) bool) error {
	// The seed is neither an exchange's nor that of an earlier cut, under which these rows already agree.
	hashes := slices.Repeat([]uint64{0x9e3779b97f4a7c15 * uint64(env.cuts+1)}, int(batch.NumRows()))
	for _, col := range keyColumns {
		sorted, err := keys.SortMaps(env.Allocator, col)
		if err != nil {
			return err
		}
		err = hash.XXH64(hashes, sorted)
		if sorted.Release(); err != nil {
			return err
		}
	}
	var rows [len(bs)][]int32
	for row, h := range hashes {
		if b := h >> (64 - bucketBits); wanted == nil || wanted(row) {
			rows[b] = append(rows[b], int32(row))
		}
	}
	for b, picked := range rows {
		if len(picked) == 0 {
			continue
		}
		part, err := column.TryTakeBatch(env.Allocator, batch, picked)
		if err != nil {
			return err
		}
		err = bs[b].add(env, part)
		if part.Release(); err != nil {
			return err
		}
	}
	return nil
}

// inTurn reads streams one after another, each opened when the one before it has ended.
type inTurn struct {
	// open returns nil when there are no more.
	open    func(context.Context) (stream.Stream, error)
	current stream.Stream
}

func (s *inTurn) Read(ctx context.Context) (batch arrow.RecordBatch, err error) {
	for {
		if s.current == nil {
			if s.current, err = s.open(ctx); err != nil {
				return nil, err
			}
			if s.current == nil {
				return nil, io.EOF
			}
		}
		if batch, err = s.current.Read(ctx); !stream.IsEnd(err) {
			return batch, err
		}
		s.Close()
	}
}

func (s *inTurn) Close() {
	if s.current != nil {
		s.current.Close()
		s.current = nil
	}
}

// eachBucket reads what open makes of every bucket. open may return nil to pass over one.
func eachBucket(open func(b int) stream.Stream) stream.Stream {
	next := 0
	return &inTurn{open: func(context.Context) (s stream.Stream, _ error) {
		for ; s == nil && next < 1<<bucketBits; next++ {
			s = open(next)
		}
		return s, nil
	}}
}

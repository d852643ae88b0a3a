package operator

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A build side that does not fit is cut into buckets, and so is each probe side; equal keys then meet in one pair of buckets.
// A bucket that hashing hardly shrank has a hot key, or no keys. It is joined a block at a time, each against the whole probe bucket.

// tableBytesPerRow is about what a row takes in the table beside its columns: its key, slot, place and mark.
const tableBytesPerRow = 48

// readBlock takes batches for as long as a table of them would fit, and reports whether it took the last.
// It takes at least two, since spilling a lone batch would free nothing.
func readBlock(ctx context.Context, input stream.Stream, memory *pin) (block []arrow.RecordBatch, ended bool, err error) {
	for bytes, fits := int64(0), true; fits || len(block) < 2; {
		batch, err := input.Read(ctx)
		if stream.IsEnd(err) {
			return block, true, nil
		}
		if err != nil {
			stream.Release(block)
			return nil, false, err
		}
		// Joining the batches holds a column twice.
		block, bytes = append(block, batch), bytes+column.Size(batch)*3/2+tableBytesPerRow*batch.NumRows()
		fits = memory.grow(bytes)
	}
	return block, false, nil
}

// fill reads and closes input, into the table or else into buckets. The caller releases the table even after an error.
func (t *joinTable) fill(ctx context.Context, shape joinShape, input stream.Stream, env Env) error {
	defer input.Close()
	if t.memory = newPin(env, shape.node); env.Budget.Limit() == 0 {
		return t.build(ctx, shape, input, env)
	}
	block, ended, err := readBlock(ctx, input, &t.memory)
	held := stream.Of(block...)
	defer held.Close()
	if err != nil {
		return err
	}
	if ended {
		return t.build(ctx, shape, held, env)
	}
	t.overflow = new(buckets)
	err = t.overflow.addSide(ctx, shape.build, held, env)
	if t.memory.release(); err != nil {
		return err
	}
	return t.overflow.addSide(ctx, shape.build, input, env)
}

func (bs *buckets) addSide(ctx context.Context, side joinSide, input stream.Stream, env Env) error {
	program, err := eval.Compile(side.keys, side.columns)
	if err != nil {
		return err
	}
	return stream.Each(ctx, input, func(batch arrow.RecordBatch) error {
		keys, err := program.Eval(env.forEval(), batch)
		if err != nil {
			return err
		}
		defer column.Release(keys)
		return bs.scatter(env, batch, keys, nil)
	})
}

// joinBuckets cuts the probe side as the build side was cut, and joins each pair.
func (j *join) joinBuckets(ctx context.Context) (stream.Stream, error) {
	shape, built, probing, env := j.shape, j.table.overflow, new(buckets), j.env
	if err := probing.addSide(ctx, shape.probe, j.input, env); err != nil {
		return nil, err
	}
	j.input.Close()
	env.cuts++
	var total int64
	for b := range built {
		total += built[b].rows
	}
	return eachBucket(func(b int) stream.Stream {
		switch build, probe := &built[b], &probing[b]; {
		case build.rows == 0 && !shape.probe.keepsUnmatched, probe.rows == 0 && !shape.build.keepsUnmatched:
			return nil
		case 4*build.rows > 3*total:
			return joinBlocks(shape, build, probe, env)
		default:
			return joinOf(shape, build.read(env), probe.read(env), env)
		}
	}), nil
}

// blockPass is one reading of the probe side, against one block of the build side.
type blockPass struct {
	matched []byte // a bit for each probe row that has matched in any block so far
	row     int    // the next to be probed
	isLast  bool
}

// combine adds the matches of a probe batch to those of earlier blocks, and returns them all in its argument.
func (p *blockPass) combine(node *plan.HashJoin, matched []bool) error {
	for i, now := range matched {
		before := bitutil.BitIsSet(p.matched, p.row+i)
		if now && before && node.Kind() == plan.Single {
			return secondRow(node)
		}
		matched[i] = now || before
		bitutil.SetBitTo(p.matched, p.row+i, matched[i])
	}
	p.row += len(matched)
	return nil
}

func secondRow(node *plan.HashJoin) error {
	return fmt.Errorf("a scalar subquery gives more than one row, in %s", describe(node))
}

// joinBlocks is right because each build row meets every probe row in its own pass, and a probe row's fate is settled only in the last.
func joinBlocks(shape joinShape, build, probe *bucket, env Env) stream.Stream {
	rest, matched, ended := build.read(env), make([]byte, bitutil.BytesForBits(probe.rows)), false
	left := build.rows
	return &inTurn{open: func(ctx context.Context) (stream.Stream, error) {
		if ended {
			return nil, nil
		}
		table := &joinTable{memory: newPin(env, shape.node)}
		block, _, err := readBlock(ctx, rest, &table.memory)
		for _, batch := range block {
			left -= batch.NumRows()
		}
		if ended = left == 0; err == nil {
			err = table.build(ctx, shape, stream.Of(block...), env)
		}
		if err != nil {
			table.release()
			return nil, err
		}
		return drive(&join{
			shape: shape, input: probe.read(env), env: env, pass: &blockPass{matched: matched, isLast: ended},
			obtain: func(context.Context) (*joinTable, error) { return table, nil }, giveUp: table.release,
		}), nil
	}}
}

package operator

import (
	"context"
	"io"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A merge join cuts both sorted inputs at the same keys, and joins one key range after another. A range is a batch of the
// build side, which needs no hash table. A key that goes on into the next batch may have any number of rows, so it is
// a range of its own, for the hash join, which can spill.
//
// The side whose lone rows are kept is the probe side, so its order is kept too.
type mergeJoin struct {
	shape        joinShape
	env          Env
	build, probe sortedInput

	output    stream.Stream // of the current range
	last      []arrow.Array // the key at which that range ends
	continues bool          // the last key is left to the next range
	ended     bool
}

func mergeJoinOf(node *plan.HashJoin, left, right stream.Stream, env Env) stream.Stream {
	kind := node.Kind()
	shape := shapeBuilding(node, kind == plan.Right || kind == plan.Inner && node.Spec().BuildLeft)
	build, probe := right, left
	if shape.buildsLeft {
		build, probe = left, right
	}
	if env.Programs == nil {
		env.Programs = new(Programs)
	}
	order := node.Spec().Sorted
	return drive(&mergeJoin{
		shape: shape, env: env,
		build: sortedInput{input: build, side: shape.build, order: order, env: env},
		probe: sortedInput{input: probe, side: shape.probe, order: order, env: env},
	})
}

func (m *mergeJoin) start(context.Context) error { return nil }

func (m *mergeJoin) next(ctx context.Context) (arrow.RecordBatch, error) {
	if m.output == nil {
		return nil, m.nextRange(ctx)
	}
	batch, err := m.output.Read(ctx)
	if stream.IsEnd(err) {
		m.output.Close()
		m.output = nil
		return nil, nil
	}
	return batch, err
}

func (m *mergeJoin) nextRange(ctx context.Context) error {
	if m.ended || m.probe.ended && !m.shape.build.keepsUnmatched {
		return io.EOF
	}
	if m.continues {
		m.continues = false
		m.output = joinOf(m.shape, m.build.upTo(m.last, true), m.probe.upTo(m.last, true), m.env)
		return nil
	}
	if err := m.build.fill(ctx); err != nil {
		return err
	}
	table := &joinTable{memory: newPin(m.env, m.shape.node)}
	column.Release(m.last)
	m.last, m.ended = nil, m.build.ended
	if !m.ended {
		if err := m.load(ctx, table); err != nil {
			table.release()
			return err
		}
	}
	m.output = drive(&join{
		shape: m.shape, input: m.probe.upTo(m.last, !m.continues), env: m.env,
		obtain: func(context.Context) (*joinTable, error) { return table, nil }, giveUp: table.release,
	})
	return nil
}

// load makes a table of the build batch in hand, without its last key if the next batch has that too.
func (m *mergeJoin) load(ctx context.Context, t *joinTable) error {
	in, mem := &m.build, m.env.Allocator
	n := int(in.batch.NumRows()) - in.row
	keyColumns := sliceArrays(in.keys, in.row, in.row+n)
	defer column.Release(keyColumns)
	ids := recycle.Dirty[int32](n)
	defer recycle.Free(ids)
	t.starts = recycle.Dirty[int32](n + 1)
	starts, err := keys.Runs(keyColumns, ids, t.starts)
	if err != nil {
		return err
	}
	m.last = sliceArrays(keyColumns, n-1, n)
	if m.continues, err = in.nextBeginsWith(ctx, m.last); err != nil {
		return err
	}
	if m.continues {
		n, starts = int(starts[len(starts)-1]), starts[:len(starts)-1]
	}
	t.rows, t.keyCount, t.columns = n, len(starts), sliceArrays(in.batch.Columns(), in.row, in.row+n)
	in.row += n
	if t.keyCount == n {
		recycle.Free(t.starts)
		t.starts, t.sortedKeys = nil, sliceArrays(keyColumns, 0, n)
	} else {
		t.starts = append(starts, int32(n))
		for _, col := range keyColumns {
			t.sortedKeys = append(t.sortedKeys, column.Take(mem, col, starts))
		}
	}
	for _, col := range t.columns {
		t.widest += widestRow(col)
	}
	t.memory.grow(sizeOf(t.columns))
	return nil
}

func (m *mergeJoin) release() {
	if m.output != nil {
		m.output.Close()
	}
	column.Release(m.last)
	m.build.close()
	m.probe.close()
}

func sliceArrays(arrs []arrow.Array, from, to int) []arrow.Array {
	sliced := make([]arrow.Array, len(arrs))
	for i, arr := range arrs {
		if to-from == arr.Len() {
			sliced[i] = retained(arr)
		} else {
			sliced[i] = array.NewSlice(arr, int64(from), int64(to))
		}
	}
	return sliced
}

// A keyedBatch is a batch with its join keys. The zero value is no batch.
type keyedBatch struct {
	batch arrow.RecordBatch
	keys  []arrow.Array
}

func (b *keyedBatch) release() {
	drop(&b.batch)
	column.Release(b.keys)
	b.keys = nil
}

// A sortedInput is one side of a merge join, read a key range at a time.
type sortedInput struct {
	input stream.Stream
	side  joinSide
	order layout.Ordering
	env   Env

	keyedBatch
	row            int // the first that has not been taken
	ahead          keyedBatch
	drained, ended bool // the input has no more batches; and every row has been taken
}

func (s *sortedInput) readAhead(ctx context.Context) error {
	for s.ahead.batch == nil && !s.drained {
		batch, err := s.input.Read(ctx)
		if s.drained = stream.IsEnd(err); s.drained {
			return nil
		}
		if err != nil {
			return err
		}
		if batch.NumRows() == 0 {
			batch.Release()
			continue
		}
		s.ahead.batch = batch
		program, err := s.env.Programs.compile(s.side.keys, s.side.columns)
		if err == nil {
			s.ahead.keys, err = program.Eval(s.env.forEval(), batch)
		}
		return err
	}
	return nil
}

// fill leaves a row in hand, or sets ended.
func (s *sortedInput) fill(ctx context.Context) error {
	if s.batch != nil && s.row < int(s.batch.NumRows()) {
		return nil
	}
	s.release()
	if err := s.readAhead(ctx); err != nil {
		return err
	}
	s.keyedBatch, s.ahead, s.row = s.ahead, keyedBatch{}, 0
	s.ended = s.batch == nil
	return nil
}

func (s *sortedInput) nextBeginsWith(ctx context.Context, key []arrow.Array) (bool, error) {
	if err := s.readAhead(ctx); err != nil || s.ahead.batch == nil {
		return false, err
	}
	compare, err := keys.NewComparator(s.ahead.keys, key, s.order)
	return err == nil && compare(0, 0) == 0, err
}

// upTo returns the rows that come before a key, or all rows if it is nil. Closing them leaves the input open.
func (s *sortedInput) upTo(key []arrow.Array, inclusive bool) stream.Stream {
	return keyRange{s, key, inclusive}
}

func (s *sortedInput) close() {
	s.release()
	s.ahead.release()
	s.input.Close()
}

type keyRange struct {
	*sortedInput
	end       []arrow.Array
	inclusive bool
}

func (r keyRange) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if err := r.fill(ctx); err != nil {
		return nil, err
	}
	if r.ended {
		return nil, io.EOF
	}
	from, n := r.row, int(r.batch.NumRows())-r.row
	if r.end != nil {
		compare, err := keys.NewComparator(r.keys, r.end, r.order)
		if err != nil {
			return nil, err
		}
		n = sort.Search(n, func(i int) bool {
			c := compare(from+i, 0)
			return c > 0 || c == 0 && !r.inclusive
		})
	}
	if r.row += n; n == 0 {
		return nil, io.EOF
	}
	if n == int(r.batch.NumRows()) {
		r.batch.Retain()
		return r.batch, nil
	}
	return r.batch.NewSlice(int64(from), int64(from+n)), nil
}

func (keyRange) Close() {}

package exchange

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
)

var (
	keySchema = arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	ascending = layout.Ordering{{}}
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func int64s(mem memory.Allocator, values []int64) arrow.Array {
	b := array.NewInt64Builder(mem)
	defer b.Release()
	b.AppendValues(values, nil)
	return b.NewArray()
}

func keyBatch(mem memory.Allocator, keys []int64) arrow.RecordBatch {
	col := int64s(mem, keys)
	defer col.Release()
	return array.NewRecordBatch(keySchema, []arrow.Array{col}, -1)
}

func sequence(from, to int) []int64 {
	keys := make([]int64, to-from)
	for i := range keys {
		keys[i] = int64(from + i)
	}
	return keys
}

func firstColumn(b arrow.RecordBatch) ([]arrow.Array, error) {
	b.Column(0).Retain()
	return b.Columns()[:1], nil
}

func splits(points ...int64) *layout.Range {
	list := make([]layout.Point, len(points))
	for i, p := range points {
		list[i] = layout.Point{layout.Int(p)}
	}
	return must(layout.NewRange(ascending, list...))
}

func byRange(points ...int64) *Range {
	return &Range{Keys: firstColumn, Ordering: ascending, Points: []arrow.Array{int64s(memory.DefaultAllocator, points)}}
}

// inputs makes partitions from a function, and records how they are used.
type inputs struct {
	read func(ctx context.Context, input, n int) (arrow.RecordBatch, error) // the input's nth batch

	opened, skipped, open, batches atomic.Int64
	mu                             sync.Mutex
	mostOpen                       int64
}

// keyInputs serves each input's keys in batches of the given size.
func keyInputs(mem memory.Allocator, size int, keys ...[]int64) *inputs {
	return &inputs{read: func(_ context.Context, input, n int) (arrow.RecordBatch, error) {
		rest := keys[input][min(n*size, len(keys[input])):]
		if len(rest) == 0 {
			return nil, io.EOF
		}
		return keyBatch(mem, rest[:min(size, len(rest))]), nil
	}}
}

func (in *inputs) Skip(int) { in.skipped.Add(1) }

func (in *inputs) Open(i int) stream.Stream {
	in.opened.Add(1)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.mostOpen = max(in.mostOpen, in.open.Add(1))
	return &inputStream{inputs: in, input: i}
}

type inputStream struct {
	*inputs
	input, n int
	closed   bool
}

func (s *inputStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	s.n++
	s.batches.Add(1)
	return s.read(ctx, s.input, s.n-1)
}

func (s *inputStream) Close() {
	if !s.closed {
		s.closed = true
		s.open.Add(-1)
	}
}

// testEnv has the least capacity there is, and checks at the end that nothing is still held.
func testEnv(t *testing.T, limit int64) Env {
	mem := columntest.Allocator(t)
	env := Env{Allocator: mem, Budget: stream.NewBudget(limit), Spill: stream.NewSpill(mem, t.TempDir()), Parallelism: 2, Capacity: 1}
	t.Cleanup(func() {
		env.Spill.Close()
		if used := env.Budget.Used(); used != 0 {
			t.Errorf("%d bytes are still counted", used)
		}
	})
	return env
}

func start(t *testing.T, env Env, config Config) *Exchange {
	config.Schema = cmp.Or(config.Schema, keySchema)
	x := New(t.Context(), env, config)
	t.Cleanup(func() {
		x.Close()
		if open := config.Inputs.(*inputs).open.Load(); open != 0 {
			t.Errorf("%d inputs are still open", open)
		}
	})
	return x
}

func keysOf(batch arrow.RecordBatch) []int64 { return batch.Column(0).(*array.Int64).Int64Values() }

func readKeys(ctx context.Context, s stream.Stream) ([]int64, error) {
	defer s.Close()
	var keys []int64
	err := stream.Each(ctx, s, func(b arrow.RecordBatch) error {
		keys = append(keys, keysOf(b)...)
		return nil
	})
	return keys, err
}

func drain(t *testing.T, s stream.Stream) []int64 {
	t.Helper()
	keys, err := readKeys(t.Context(), s)
	if err != nil {
		t.Error(err)
	}
	return keys
}

// mergeKeys is the plainest merge: it reads a batch only when it has used up that input's last.
func mergeKeys(inputs []stream.Stream) stream.Stream {
	return &keyMerge{inputs: inputs, heads: make([][]int64, len(inputs)), ended: make([]bool, len(inputs))}
}

type keyMerge struct {
	inputs []stream.Stream
	heads  [][]int64
	ended  []bool
}

func (m *keyMerge) Read(ctx context.Context) (arrow.RecordBatch, error) {
	var merged []int64
	for len(merged) < 100 {
		least := -1
		for i, in := range m.inputs {
			if len(m.heads[i]) == 0 && !m.ended[i] {
				batch, err := in.Read(ctx)
				if m.ended[i] = stream.IsEnd(err); err == nil {
					m.heads[i] = slices.Clone(keysOf(batch))
					batch.Release()
				} else if !m.ended[i] {
					return nil, err
				}
			}
			if len(m.heads[i]) > 0 && (least < 0 || m.heads[i][0] < m.heads[least][0]) {
				least = i
			}
		}
		if least < 0 {
			break
		}
		merged, m.heads[least] = append(merged, m.heads[least][0]), m.heads[least][1:]
	}
	if len(merged) == 0 {
		return nil, io.EOF
	}
	return keyBatch(memory.DefaultAllocator, merged), nil
}

func (m *keyMerge) Close() {
	for _, in := range m.inputs {
		in.Close()
	}
}

func hashInto(n int) Hash {
	return Hash{firstColumn, must(layout.NewHash(n, arrow.PrimitiveTypes.Int64))}
}

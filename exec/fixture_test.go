package exec_test

import (
	"context"
	"io"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var keySchema = arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)

// null stands for a null key in these tests.
const null = -999

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sequence(from, to int) []int64 {
	keys := make([]int64, to-from)
	for i := range keys {
		keys[i] = int64(from + i)
	}
	return keys
}

func keyBatch(mem memory.Allocator, keys []int64) arrow.RecordBatch {
	b := array.NewRecordBuilder(mem, keySchema)
	defer b.Release()
	for _, k := range keys {
		if k == null {
			b.Field(0).AppendNull()
		} else {
			b.Field(0).(*array.Int64Builder).Append(k)
		}
	}
	return b.NewRecordBatch()
}

// source serves batches of keys from a function, and counts its readers.
type source struct {
	keys         func(ctx context.Context, partition, batch int) ([]int64, error)
	opened, open atomic.Int64
	mostOpen     atomic.Int64
}

// fixed serves one batch in each partition.
func fixed(partitions ...[]int64) *source {
	return &source{keys: func(_ context.Context, p, batch int) ([]int64, error) {
		if batch > 0 {
			return nil, io.EOF
		}
		return partitions[p], nil
	}}
}

func (s *source) Open(ctx context.Context, r plan.ScanRequest) (array.RecordReader, error) {
	s.opened.Add(1)
	if open := s.open.Add(1); open > s.mostOpen.Load() {
		s.mostOpen.Store(open)
	}
	return stream.ToReader(ctx, keySchema, &sourceStream{source: s, request: r}), nil
}

type sourceStream struct {
	*source
	request plan.ScanRequest
	batches int
}

func (s *sourceStream) Read(ctx context.Context) (arrow.RecordBatch, error) {
	s.batches++
	keys, err := s.keys(ctx, s.request.Partition, s.batches-1)
	if err != nil {
		return nil, err
	}
	if len(s.request.Columns) == 0 {
		return array.NewRecordBatch(arrow.NewSchema(nil, nil), nil, int64(len(keys))), nil
	}
	return keyBatch(s.request.Allocator, keys), nil
}

func (s *sourceStream) Close() { s.open.Add(-1) }

func points(at ...int64) []layout.Point {
	list := make([]layout.Point, len(at))
	for i, p := range at {
		list[i] = layout.Point{layout.Int(p)}
	}
	return list
}

// A placer makes a partitioning on a key.
type placer func(key plan.Expr) plan.Partitioning

func byRange(at ...int64) placer {
	return func(k plan.Expr) plan.Partitioning {
		return must(plan.ByRange([]plan.SortKey{{Expr: k}}, points(at...)...))
	}
}

func byHash(n int) placer {
	return func(k plan.Expr) plan.Partitioning { return must(plan.ByHash(n, k)) }
}

func bySample(n int) placer {
	sampled := must(layout.NewSampled(layout.Ordering{{}}, n))
	return func(k plan.Expr) plan.Partitioning { return plan.Partitioning{Layout: sampled, Keys: []plan.Expr{k}} }
}

func anyhow(n int) placer {
	return func(plan.Expr) plan.Partitioning { return plan.Partitioning{Layout: must(layout.NewRoundRobin(n))} }
}

func keyTable(place placer, src plan.Source) *plan.Table {
	t := must(plan.NewTable("t", keySchema))
	return must(t.WithPartitioning(place(t.Column("k")))).WithSource(src)
}

func scan(place placer, src plan.Source) *plan.Scan { return plan.NewScan(keyTable(place, src), "") }

func key(n plan.Node) *plan.Column { return n.Columns()[0] }

// shuffle wires every partition of the input to every one of the target.
func shuffle(input plan.Node, kind plan.ExchangeKind, place placer, order ...plan.SortKey) *plan.Exchange {
	target := place(key(input))
	mapping := layout.AllToAll(plan.Partitions(input), target.Layout.Partitions())
	return must(plan.NewExchange(input, plan.ExchangeSpec{Kind: kind, Target: target, Mapping: mapping, Order: order}))
}

func appendKeys(keys []int64, batch arrow.RecordBatch) []int64 {
	col := batch.Column(0).(*array.Int64)
	for i, k := range col.Int64Values() {
		if col.IsNull(i) {
			k = null
		}
		keys = append(keys, k)
	}
	return keys
}

func readKeys(r array.RecordReader) (keys []int64, err error) {
	for r.Next() {
		keys = appendKeys(keys, r.RecordBatch())
	}
	return keys, r.Err()
}

// run returns the first column of a plan's rows, and fails the test if the run leaks memory.
func run(t *testing.T, root plan.Node, opts exec.Options) ([]int64, *exec.Result, error) {
	opts.Allocator = columntest.Allocator(t)
	result, err := exec.Run(t.Context(), root, opts)
	if err != nil {
		return nil, nil, err
	}
	defer result.Release()
	keys, err := readKeys(result)
	return keys, result, err
}

func mustRun(t *testing.T, root plan.Node, opts exec.Options) ([]int64, *exec.Result) {
	t.Helper()
	keys, result, err := run(t, root, opts)
	if err != nil {
		t.Fatal(err)
	}
	return keys, result
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

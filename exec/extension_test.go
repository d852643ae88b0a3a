package exec_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// opaque is a node from another module that does not say how it runs.
type opaque struct{ input plan.Node }

func (n opaque) Inputs() []plan.Node                           { return []plan.Node{n.input} }
func (n opaque) Columns() []*plan.Column                       { return n.input.Columns() }
func (n opaque) String() string                                { return "Reverse" }
func (n opaque) WithInputs(in ...plan.Node) (plan.Node, error) { return opaque{in[0]}, nil }

// reverse reverses each partition, and takes no notice of its input's errors.
type reverse struct{ opaque }

func (reverse) Requirements() []plan.Requirement { return []plan.Requirement{{AnyPartitioning: true}} }

func (reverse) Run(ctx context.Context, r exec.RunRequest) (array.RecordReader, error) {
	keys, _ := readKeys(r.Inputs[0])
	if slices.Contains(keys, 13) {
		panic("unlucky")
	}
	slices.Reverse(keys)
	return stream.ToReader(ctx, keySchema, stream.Of(keyBatch(r.Allocator, keys))), nil
}

func failing(err error) *source {
	return &source{keys: func(_ context.Context, p, batch int) ([]int64, error) {
		if batch > 0 {
			return nil, err
		}
		return []int64{int64(p)}, nil
	}}
}

func TestRunner(t *testing.T) {
	root := reverse{opaque{scan(anyhow(2), fixed([]int64{1, 2}, []int64{3, 4}))}}
	if got, result := mustRun(t, root, exec.Options{}); !slices.Equal(got, []int64{2, 1, 4, 3}) || result.Stats(root).Rows != 4 {
		t.Errorf("got %v", got)
	}
	_, _, err := run(t, reverse{opaque{scan(anyhow(1), fixed([]int64{13}))}}, exec.Options{})
	expectError(t, err, "Reverse panicked: unlucky")
	_, _, err = run(t, reverse{opaque{scan(anyhow(1), failing(errors.New("torn page")))}}, exec.Options{})
	expectError(t, err, "torn page")
}

// sink records a write, with the fault that it is given.
type sink struct {
	fault string

	mu         sync.Mutex
	partitions map[int][]int64
	ends       []string
}

func (s *sink) Begin(context.Context, *plan.Write) (exec.Transaction, error) {
	s.partitions = map[int][]int64{}
	return s, nil
}

func (s *sink) WritePartition(_ context.Context, p int, rows array.RecordReader) error {
	switch s.fault {
	case "did not read all":
		return nil
	case "Write panicked":
		panic("no")
	}
	keys, _ := readKeys(rows)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions[p] = keys
	return nil
}

func (s *sink) Commit(context.Context) error {
	if s.fault == "cannot rename" {
		return errors.New(s.fault)
	}
	s.ends = append(s.ends, "commit")
	return nil
}

func (s *sink) Abort() { s.ends = append(s.ends, "abort") }

func TestAWriteIsAllOrNothing(t *testing.T) {
	write := func(src *source) plan.Node {
		return must(plan.NewWrite(shuffle(scan(anyhow(1), src), plan.ExchangeRange, byRange(2, 3, 9)), "out", false))
	}
	good := &sink{}
	got, _ := mustRun(t, write(fixed(sequence(0, 5))), exec.Options{Sink: good})
	if len(got) != 0 || len(good.partitions) != 4 || !slices.Equal(good.partitions[2], []int64{3, 4}) || !slices.Equal(good.ends, []string{"commit"}) {
		t.Errorf("got rows %v, partitions %v, %v", got, good.partitions, good.ends)
	}
	for _, fault := range []string{"did not read all", "Write panicked", "cannot rename", "torn page"} {
		bad, src := &sink{fault: fault}, fixed(sequence(0, 5))
		if fault == "torn page" {
			src = failing(errors.New(fault))
		}
		_, _, err := run(t, write(src), exec.Options{Sink: bad})
		if expectError(t, err, fault); !slices.Equal(bad.ends, []string{"abort"}) {
			t.Errorf("%s: ended with %v", fault, bad.ends)
		}
	}
}

// lateSink is interrupted while it commits.
type lateSink struct {
	sink
	interrupt func()
}

func (s *lateSink) Begin(ctx context.Context, w *plan.Write) (exec.Transaction, error) {
	_, err := s.sink.Begin(ctx, w)
	return s, err
}

func (s *lateSink) Commit(context.Context) error {
	s.interrupt()
	return nil
}

func TestACommittedWriteIsNoFailure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	write := must(plan.NewWrite(scan(anyhow(1), fixed(sequence(0, 5))), "out", false))
	result := must(exec.Run(ctx, write, exec.Options{Sink: &lateSink{interrupt: cancel}}))
	defer result.Release()
	if result.Next() || result.Err() != nil {
		t.Errorf("got %v", result.Err())
	}
}

type selfChecking struct {
	*source
	checks int
	err    error
}

func (s *selfChecking) CheckLayout(context.Context, *plan.Table) error {
	s.checks++
	return s.err
}

func TestASourceChecksItselfOnce(t *testing.T) {
	src := &selfChecking{source: fixed([]int64{1}, []int64{6})}
	table := keyTable(byRange(5), src)
	root := must(plan.NewUnion(plan.NewScan(table, "a"), plan.NewScan(table, "b")))
	if mustRun(t, root, exec.Options{}); src.checks != 1 || src.opened.Load() != 4 {
		t.Errorf("%d checks and %d reads", src.checks, src.opened.Load())
	}
	src.err = errors.New("b.parquet crosses 5")
	_, err := exec.Run(t.Context(), root, exec.Options{})
	expectError(t, err, "table t: b.parquet crosses 5")
}

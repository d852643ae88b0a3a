package operator_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestFilterProjectAndLimit(t *testing.T) {
	eachSeed(t, 100, 0, func(f fixture) {
		input, bound := f.table(f.keyType(), f.IntN(100), 5), f.Int64N(22)
		filter := must(plan.NewFilter(input.node, call(plan.OpLess, input.v, literal(bound))))
		project := must(plan.NewProject(filter, plan.As(input.k, "key"), plan.As(call(plan.OpAdd, input.id, literal(1)), "next")))
		var want []row
		for _, r := range input.rows {
			if r[atV] != null && r[atV] < bound {
				want = append(want, row{r[atK], r[atID] + 1})
			}
		}
		count, offset := f.IntN(60), f.IntN(20)
		want = want[min(offset, len(want)):min(offset+count, len(want))]
		filterEnv := f.env
		filterEnv.Unread = operator.Unread(project)
		projected := operator.Project(project, operator.Filter(filter, f.stream(input), filterEnv), f.env)
		f.wantInOrder(project, f.read(operator.Limit(projected, int64(count), int64(offset))), want)
	})
}

// faulty is an input that calls fault in place of one read, and records being closed.
type faulty struct {
	stream.Stream
	readsLeft int
	fault     func() error
	closed    bool
}

func (s *faulty) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if s.readsLeft--; s.readsLeft == -1 {
		return nil, s.fault()
	}
	return s.Stream.Read(ctx)
}

func (s *faulty) Close() {
	s.closed = true
	s.Stream.Close()
}

// everyOperator builds each operator over the given input, and over other where it takes two.
func everyOperator(f fixture, t, other table) map[string]func(stream.Stream) stream.Stream {
	join := func(buildLeft bool) *plan.HashJoin {
		keys := []plan.JoinKey{{Left: t.id, Right: other.id}}
		return must(plan.NewHashJoin(t.node, other.node, plan.JoinSpec{Kind: plan.Full, Keys: keys, BuildLeft: buildLeft}))
	}
	aggregate := aggregateNode(t, []int{atID}, t.measures(false)...)
	return map[string]func(stream.Stream) stream.Stream{
		"filter": func(in stream.Stream) stream.Stream {
			return operator.Filter(must(plan.NewFilter(t.node, call(plan.OpLess, t.v, literal(9)))), in, f.env)
		},
		"join":  func(in stream.Stream) stream.Stream { return operator.Join(join(true), in, f.stream(other), f.env) },
		"probe": func(in stream.Stream) stream.Stream { return operator.Join(join(false), in, f.stream(other), f.env) },
		"aggregate": func(in stream.Stream) stream.Stream {
			return operator.Aggregate(aggregate, in, f.env)
		},
		"partial": func(in stream.Stream) stream.Stream { return inTwoPhases(aggregate, in, f.env, f.env) },
		"sort": func(in stream.Stream) stream.Stream {
			return operator.Sort(must(plan.NewPartitionSort(t.node, -1, plan.SortKey{Expr: t.k})), in, f.env)
		},
		"merge": func(in stream.Stream) stream.Stream {
			return operator.Merge([]stream.Stream{f.stream(other), in}, []int{atID}, nil, f.env.Allocator)
		},
		"window": func(in stream.Stream) stream.Stream {
			return operator.Window(must(plan.NewWindow(t.node, nil, nil, t.measures(true)...)), in, f.env)
		},
	}
}

func TestEveryEndReleasesEverything(t *testing.T) {
	f, broken := newFixture(t, 0, 0), errors.New("broken input")
	input, other := f.table(stringType, 10000, 5), f.table(stringType, 50, 5)
	for name, open := range everyOperator(f, input, other) {
		ends := map[string]func(*faulty, stream.Stream){
			"never read": func(_ *faulty, s stream.Stream) { s.Close() },
			"closed early": func(in *faulty, s stream.Stream) {
				in.readsLeft = -1
				must(s.Read(t.Context())).Release()
			},
			"input fails": func(in *faulty, s stream.Stream) {
				in.fault = func() error { return broken }
				if err := failure(t.Context(), s); !errors.Is(err, broken) {
					t.Errorf("%s: got %v, want the input's error", name, err)
				}
			},
			"input panics": func(in *faulty, s stream.Stream) {
				in.fault = func() error { panic(broken) }
				defer func() {
					if recover() == nil {
						t.Errorf("%s lost a panic", name)
					}
				}()
				_ = failure(t.Context(), s)
			},
		}
		for end, finish := range ends {
			in := &faulty{Stream: f.stream(input), readsLeft: 2}
			s := open(in)
			finish(in, s)
			s.Close()
			if !in.closed || f.env.Budget.Used() != 0 {
				t.Errorf("%s, %s: input closed is %v, and %d bytes are held", name, end, in.closed, f.env.Budget.Used())
			}
		}
	}
}

func TestWhatCannotFitNamesItselfAndTheSetting(t *testing.T) {
	f := newFixture(t, 0, 64<<10)
	operators := everyOperator(f, f.table(stringType, 0, 1), f.table(stringType, 50, 5))
	for _, name := range []string{"window"} {
		err := failure(t.Context(), operators[name](f.stream(f.table(stringType, 10000, 5))))
		if err == nil || !strings.Contains(err.Error(), "the "+name) || !strings.Contains(err.Error(), "memory_limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWindowsThatFitOneAtATimeNeedNoMore(t *testing.T) {
	f := newFixture(t, 0, 64<<10)
	input := f.table(int64Type, 20000, 100)
	input.rows = slices.DeleteFunc(sortedRows(input.rows, f.order()), func(r row) bool { return r[atK] == null })
	node := must(plan.NewWindow(input.node, []plan.Expr{input.k}, nil, input.measures(false)[0]))
	if got := f.read(operator.Window(node, f.stream(input), f.env)); len(got) != len(input.rows) {
		t.Errorf("got %d rows, want %d", len(got), len(input.rows))
	}
}

func TestASatisfiedLimitClosesItsInputAtOnce(t *testing.T) {
	f := newFixture(t, 0, 0)
	in := &faulty{Stream: f.stream(f.table(int64Type, 100, 5)), readsLeft: -1}
	limit := operator.Limit(in, 1, 0)
	defer limit.Close()
	if must(limit.Read(t.Context())).Release(); !in.closed {
		t.Error("the input is still open")
	}
}

// heedless ignores its context, so that only the operator can notice it.
type heedless struct{ stream.Stream }

func (s heedless) Read(context.Context) (arrow.RecordBatch, error) {
	return s.Stream.Read(context.Background())
}

func TestANestedLoopWithNoMatchCanBeCancelled(t *testing.T) {
	f := newFixture(t, 0, 0)
	left, right := f.table(int64Type, 50000, 5), f.table(int64Type, 50000, 5)
	never := call(plan.OpLess, call(plan.OpAdd, left.id, right.id), literal(0))
	node := must(plan.NewHashJoin(left.node, right.node, plan.JoinSpec{Residual: never}))
	join := operator.Join(node, heedless{f.stream(left)}, heedless{f.stream(right)}, f.env)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if err := failure(ctx, join); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the deadline", err)
	}
}

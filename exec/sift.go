package exec

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// sifting is what the filters directly above a scan hand down to it, so that it decodes only the rows that they keep.
type sifting struct {
	// tests has those of each partition, the lowest first. They are set before the partition is opened.
	tests  [][]sieve.Test
	unread map[*plan.Column]bool
	// scan is nil if the rows come from another node. narrowed is what runtime filters add to its filter in each partition.
	scan     *plan.Scan
	narrowed [][]plan.Expr
}

func (s *stage) beginSifting(scan *plan.Scan) {
	s.sifting = &sifting{tests: make([][]sieve.Test, s.partitions), scan: scan, narrowed: make([][]plan.Expr, s.partitions)}
}

// sift applies a partition's tests to the rows of the stage at which the sifting began.
func (s *stage) sift(source sieve.Source, p int) stream.Stream {
	return sieve.Sift(source, operator.SchemaWithout(s.node, s.sifting.unread), s.sifting.tests[p], s.query.Allocator)
}

// siftBelow has a filter's stage join the sifting of its input, if that has one.
func (s *stage) siftBelow(input *stage) bool {
	if s.sifting = input.sifting; s.sifting == nil {
		return false
	}
	s.sifted, s.sifting.unread = input, s.env()(0).Unread
	return true
}

// handDown puts a filter's tests before those of the filters above it.
// The stages below count the rows that a test drops, which they would have given.
func (s *stage) handDown(p int, tests []sieve.Test) {
	for i, test := range tests {
		tests[i].Tested = func(rows, passed int) {
			if test.Tested != nil {
				test.Tested(rows, passed)
			}
			for below := s.sifted; below != nil; below = below.sifted {
				below.rows.Add(int64(rows - passed))
			}
		}
	}
	s.sifting.tests[p] = append(tests, s.sifting.tests[p]...)
}

// A conjunct is some of a filter's conditions that follow each other, and read the same columns.
type conjunct struct {
	columns   []int
	predicate *eval.Predicate
	harmless  bool
}

func conjunctsOf(f *plan.Filter) (all []conjunct, _ error) {
	for conditions := plan.Conjuncts(f.Condition()); len(conditions) > 0; {
		columns, n := positionsOf(conditions[:1], f.Columns()), 1
		for n < len(conditions) && slices.Equal(positionsOf(conditions[n:n+1], f.Columns()), columns) {
			n++
		}
		condition, err := plan.And(conditions[:n]...)
		if err != nil {
			return nil, err
		}
		predicate, err := eval.CompilePredicate(condition, f.Columns())
		if err != nil {
			return nil, err
		}
		all, conditions = append(all, conjunct{columns, predicate, harmless(condition)}), conditions[n:]
	}
	return all, nil
}

func positionsOf(exprs []plan.Expr, columns []*plan.Column) (positions []int) {
	for _, c := range plan.ColumnsOf(exprs...) {
		positions = append(positions, slices.Index(columns, c))
	}
	slices.Sort(positions)
	return positions
}

func harmless(exprs ...plan.Expr) bool {
	traits := trait.NewCache()
	return !slices.ContainsFunc(exprs, func(e plan.Expr) bool { return !traits.Harmless(e) })
}

func (s *stage) wireFilter(f *plan.Filter) error {
	inputs, err := s.buildInputs(f.Input())
	if err != nil {
		return err
	}
	input, env := inputs[0], s.env()
	if !s.siftBelow(input) {
		s.open = func(_ context.Context, p int) (stream.Stream, error) {
			return operator.Filter(f, input.Open(p), env(p)), nil
		}
		return nil
	}
	conjuncts, err := conjunctsOf(f)
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		tests := make([]sieve.Test, len(conjuncts))
		for i, c := range conjuncts {
			tests[i] = sieve.Test{Columns: c.columns, Harmless: c.harmless, Select: func(batch arrow.RecordBatch, buffer []int32) ([]int32, error) {
				return c.predicate.Select(eval.Env{Allocator: s.query.Allocator, Partition: p}, batch, buffer)
			}}
		}
		s.handDown(p, tests)
		return input.Open(p), nil
	}
	return err
}

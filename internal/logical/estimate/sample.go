package estimate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A sample is some rows of a table, on which conditions are simply tried. That sees what no formula does:
// patterns, functions, and columns that depend on each other. Its methods accept nil, which knows nothing.
type sample struct {
	batch   arrow.RecordBatch
	columns []*plan.Column
	whole   bool
	memo    *memo
	// filters identifies the conditions so far, in any query.
	filters fingerprint
	// passed lists the rows that the filters so far have left. It is nil before any.
	passed []int32
	// thinned is set once a join or a limit has dropped rows that the sample still has.
	thinned bool
}

// renamed returns the sample under the names that projections give its columns.
func (s *sample) renamed(projections []plan.Projection) *sample {
	if s == nil {
		return nil
	}
	out := *s
	out.columns = slices.Clone(s.columns)
	for _, p := range projections {
		if from, bare := p.Expr.(*plan.Column); bare {
			if i := slices.Index(s.columns, from); i >= 0 {
				out.columns[i] = p.Column
			}
		}
	}
	return &out
}

// thin returns the sample for a random part of its relation's rows.
func (s *sample) thin() *sample {
	if s == nil {
		return nil
	}
	out := *s
	out.thinned = true
	return &out
}

// enoughRows is how many rows of a sample must pass for their share to be trusted over a formula's.
const enoughRows = 10

// filter returns the share of the sample that passes a condition, falling back on a formula's, and the rows that are left.
func (s *sample) filter(condition plan.Expr, formula float64) (float64, *sample) {
	if s == nil || callsPlanner(condition) {
		return formula, nil
	}
	left := *s
	left.filters = s.filters.with(formBy(condition, func(c *plan.Column) fingerprint { return fingerprint(slices.Index(s.columns, c)) }))
	if left.passed = s.memo.passed.get(left.filters, mostLists, func() []int32 { return s.try(condition) }); left.passed == nil {
		return formula, nil
	}
	hits, tried := float64(len(left.passed)), float64(s.batch.NumRows())
	if s.passed != nil {
		tried = float64(len(s.passed))
	}
	switch {
	case tried == 0:
		return formula, &left
	case s.whole || hits >= enoughRows:
		return hits / tried, &left
	}
	return min(max(formula, hits/2/tried), (2*hits+1)/tried, 1), &left
}

// try returns the rows that have passed so far and pass a condition too. It returns nil if the condition fails:
// the query may never give it the row that makes it.
func (s *sample) try(condition plan.Expr) []int32 {
	predicate, err := eval.CompilePredicate(condition, s.columns)
	if err != nil {
		return nil
	}
	rows, err := predicate.Select(eval.Env{}, s.batch, nil)
	if err != nil {
		return nil
	}
	if s.passed == nil {
		return append([]int32{}, rows...)
	}
	both, before := []int32{}, s.passed
	for _, row := range rows {
		for len(before) > 0 && before[0] < row {
			before = before[1:]
		}
		if len(before) > 0 && before[0] == row {
			both = append(both, row)
		}
	}
	return both
}

// callsPlanner reports whether a condition is volatile or calls a planner's own function, which may be slow or count its calls.
func callsPlanner(condition plan.Expr) bool {
	return scalar.AnyCall(condition, func(c *plan.Call) bool { return c.Function() != nil || plan.IsVolatile(c) })
}

// mostLooks bounds the rows of a sample that are looked at for one column.
const mostLooks = 2048

// seen describes a column's values, other than null, in the rows that passed or in an even choice of them.
type seen struct {
	values, distinct int
	min, max         layout.Value
	// rows is equal for equal rows, whichever filters left them.
	rows fingerprint
}

func (s *sample) look(column *plan.Column) seen {
	position := slices.Index(s.columns, column)
	if position < 0 {
		return seen{}
	}
	return s.memo.seen.get(s.filters.with(fingerprint(position)), mostSummaries, func() (out seen) {
		array, looks := s.batch.Column(position), min(len(s.passed), mostLooks)
		hashes := make([]fingerprint, 0, looks)
		for i := range looks {
			row := s.passed[i*(len(s.passed)-1)/max(looks-1, 1)]
			v := eval.ValueAt(array, int(row))
			if out.rows = out.rows*31 + fingerprint(row); v.IsNull() {
				continue
			}
			if out.min.IsNull() || v.Compare(out.min) < 0 {
				out.min = v
			}
			if v.Compare(out.max) > 0 {
				out.max = v
			}
			hashes = append(hashes, fingerprint(v.Uint())+fingerprintOf(v.Text()))
		}
		slices.Sort(hashes)
		out.values, out.distinct = len(hashes), len(slices.Compact(hashes))
		return out
	})
}

// locate narrows a column to the bounds of the rows that passed: a filter on a date's year leaves a range of its key.
// own is the share of the rows that the column's bounds account for, and share is that of the whole filter.
func (s *sample) locate(column *plan.Column, c *Column, own, share float64) (*Column, float64) {
	if s == nil || unit(c.Min) == 0 || !s.whole && len(s.passed) < 10*enoughRows {
		return c, own
	}
	c.located = true
	found := s.look(column)
	if found.values == 0 {
		return c, own
	}
	bounds := domain.Between(found.min, found.max)
	bounds.Null = true
	// A few random rows span less than their column does, and that means nothing.
	narrow, kept := c.within(bounds)
	if kept == 0 || kept > 0.5 || found.values < 3 && !s.whole {
		return c, own
	}
	return narrow.settled(), max(own*kept, share)
}

// count sets a column's distinct count, if the sample is the whole table and few rows passed.
func (s *sample) count(column *plan.Column, c *Column) *Column {
	if s == nil || !s.whole || s.thinned || len(s.passed) > mostLooks || !slices.Contains(s.columns, column) || arrow.IsNested(column.Type().ID()) {
		return c
	}
	found := s.look(column)
	distinct, out := max(float64(found.distinct), 1), *c
	out.universe, out.cuts = max(c.universe, distinct), nil
	return out.withCut(found.rows.with(c.id), distinct/out.universe)
}

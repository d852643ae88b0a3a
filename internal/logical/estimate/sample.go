package estimate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A sample is some rows of a table, on which conditions are simply tried. That sees what no formula does:
// patterns, functions, and columns that depend on each other. Its methods accept nil, which knows nothing.
type sample struct {
	batch   arrow.RecordBatch
	columns []*plan.Column
	whole   bool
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
	predicate, err := eval.CompilePredicate(condition, s.columns)
	if err != nil {
		return formula, nil
	}
	passed, err := predicate.Select(eval.Env{}, s.batch, []int32{})
	if err != nil { // the query may never give the condition the row that fails
		return formula, nil
	}
	tried := float64(s.batch.NumRows())
	if s.passed != nil {
		tried = float64(len(s.passed))
		passed = slices.DeleteFunc(passed, func(row int32) bool {
			_, found := slices.BinarySearch(s.passed, row)
			return !found
		})
	}
	hits, left := float64(len(passed)), &sample{s.batch, s.columns, s.whole, passed, s.thinned}
	switch {
	case tried == 0:
		return formula, left
	case s.whole || hits >= enoughRows:
		return hits / tried, left
	}
	return min(max(formula, hits/2/tried), (2*hits+1)/tried, 1), left
}

// callsPlanner reports whether a condition is volatile or calls a planner's own function, which may be slow or count its calls.
func callsPlanner(condition plan.Expr) bool {
	for part := range plan.WalkExpr(condition) {
		if c, ok := part.(*plan.Call); ok && (c.Function() != nil || plan.IsVolatile(c)) {
			return true
		}
	}
	return false
}

// mostLooks bounds the rows of a sample that are looked at for one column.
const mostLooks = 2048

// values returns a column's values, other than null, in the rows that passed or in an even choice of them.
func (s *sample) values(column *plan.Column) (values []layout.Value) {
	position := slices.Index(s.columns, column)
	if position < 0 {
		return nil
	}
	array := s.batch.Column(position)
	looks := min(len(s.passed), mostLooks)
	for i := range looks {
		if v := eval.ValueAt(array, int(s.passed[i*(len(s.passed)-1)/max(looks-1, 1)])); !v.IsNull() {
			values = append(values, v)
		}
	}
	return values
}

// locate narrows a column to the bounds of the rows that passed: a filter on a date's year leaves a range of its key.
// own is the share of the rows that the column's bounds account for, and share is that of the whole filter.
func (s *sample) locate(column *plan.Column, c *Column, own, share float64) (*Column, float64) {
	if s == nil || unit(c.Min) == 0 || !s.whole && len(s.passed) < 10*enoughRows {
		return c, own
	}
	c.located = true
	values := s.values(column)
	if len(values) == 0 {
		return c, own
	}
	seen := domain.Between(slices.MinFunc(values, layout.Value.Compare), slices.MaxFunc(values, layout.Value.Compare))
	seen.Null = true
	// A few random rows span less than their column does, and that means nothing.
	narrow, kept := c.within(seen)
	if kept == 0 || kept > 0.5 || len(values) < 3 && !s.whole {
		return c, own
	}
	return narrow, max(own*kept, share)
}

// count sets a column's distinct count, if the sample is the whole table and few rows passed.
func (s *sample) count(column *plan.Column, c *Column) *Column {
	if s == nil || !s.whole || s.thinned || len(s.passed) > mostLooks || !slices.Contains(s.columns, column) || arrow.IsNested(column.Type().ID()) {
		return c
	}
	seen := map[layout.Value]struct{}{}
	for _, v := range s.values(column) {
		seen[v] = struct{}{}
	}
	distinct, out := max(float64(len(seen)), 1), *c
	out.universe, out.cuts = max(c.universe, distinct), nil
	cause := c.id // whichever filters left these rows, the cut is the same
	for _, row := range s.passed {
		cause = cause*31 + fingerprint(row)
	}
	return out.withCut(cause, distinct/out.universe)
}

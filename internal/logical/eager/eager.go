// Package eager splits an aggregate so that part of it runs below joins (Yan and Larson, "Eager Aggregation and
// Lazy Aggregation", 1995). It proves that a split is sound; whether one pays is for the caller to say.
//
// Take sum(sales.amount), sum(shops.rent) by region, over a join of sales and shops on shop. Sales that agree on
// every column which is read above them, here shop, meet the same partners. So one row can stand for them all,
// carrying the states sum(amount) and count(*). Above the join, the first measure is the sum of those sums, and the
// second is sum(rent * count), as the shop's row now comes once where it came count times.
//
// The lower aggregate is a partial one. It needs no layout, it may leave a group in several rows, and it cannot
// overflow, so rows that the join would have dropped add no error.
package eager

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Split is an aggregate in two steps.
type Split struct {
	keys []plan.Projection
	// states are the measures of the lower step, and merges those of the upper one.
	states, merges []plan.Measure
	// results computes each of the aggregate's measures from the merges.
	results []plan.Projection
}

// NewSplit splits a complete aggregate over the columns of one side, which lies somewhere below joins. padded says
// that an outer join on the way may fill them with nulls. The side must not be on the right of a Single join, which
// counts its matches. It reports false if some measure cannot be computed in two steps.
func NewSplit(a *plan.HashAggregate, side []*plan.Column, padded bool) (*Split, bool) {
	if a.Phase() != plan.Complete {
		return nil, false
	}
	b := builder{side: side, padded: padded}
	return b.split(a.Keys(), a.Measures())
}

// States lists the columns that the lower step adds to its keys. They must be carried up to the upper one.
func (s *Split) States() []*plan.Column {
	return inspect.MeasureColumns(s.states)
}

// Reads lists the columns, other than the states, that the upper step needs. Those of the side must be keys of the lower one.
func (s *Split) Reads() []*plan.Column {
	exprs := inspect.WithArgs(inspect.Projected(s.keys), s.merges)
	states := s.States()
	return slices.DeleteFunc(plan.ColumnsOf(exprs...), func(c *plan.Column) bool { return slices.Contains(states, c) })
}

// Below returns the lower step over the side's rows. keys are all of the side's columns that anything above still reads.
func (s *Split) Below(input plan.Node, keys []*plan.Column) (plan.Node, error) {
	return partial(input, keys, s.states)
}

// Above returns the upper step, with the aggregate's own columns: a complete aggregate, perhaps under a projection.
func (s *Split) Above(input plan.Node) (plan.Node, error) {
	upper, err := plan.NewAggregate(input, s.keys, s.merges...)
	if err != nil {
		return nil, err
	}
	return s.finish(plan.NewHashAggregate(upper))
}

func (s *Split) finish(upper plan.Node) (plan.Node, error) {
	projections := slices.Concat(plan.Keep(upper.Columns()[:len(s.keys)]...), s.results)
	if slices.Equal(projections, plan.Keep(upper.Columns()...)) {
		return upper, nil
	}
	return plan.NewProject(upper, projections...)
}

// Deduplicate drops some repeated rows, for a consumer that asks only whether a row exists.
func Deduplicate(input plan.Node, columns []*plan.Column) (plan.Node, error) {
	return partial(input, columns, nil)
}

// CanGroup reports whether one row can stand for all that are equal on these columns.
// -0.0 equals 0.0, yet a later expression can tell them apart.
func CanGroup(keys []*plan.Column) bool {
	return !slices.ContainsFunc(keys, func(c *plan.Column) bool { return scalar.HasEqualVariants(c.Type()) })
}

func partial(input plan.Node, keys []*plan.Column, states []plan.Measure) (plan.Node, error) {
	if !CanGroup(keys) {
		return nil, errors.New("rows cannot be grouped early by a float or a map")
	}
	projections := plan.Keep(keys...)
	if len(keys) == 0 {
		// With no key there would be a row even for no input, and the join would match it.
		projections = []plan.Projection{plan.As(plan.LiteralOf(layout.Int(0)), "all")}
	}
	return plan.NewPartialAggregate(input, projections, states...)
}

// IgnoresDuplicates reports whether a measure stays the same when a row is repeated.
func IgnoresDuplicates(m plan.Measure) bool {
	return m.Distinct || function.MeasureNamed(m.Func).IgnoresDuplicates
}

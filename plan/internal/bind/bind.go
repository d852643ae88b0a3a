// Package bind builds plans from queries that have subqueries, whatever language they were written in.
//
// A [Binder] has one method for each of plan's logical constructors, which accept two more things:
//
//   - An outer column: one that an expression reads, though no input of its node has it. The node is then open
//     (see [Outer]), and may only be given to the Binder again.
//   - A subquery: an expression that [Binder.Scalar], [Binder.Exists] or [Binder.Any] gave. The node that
//     reads it gets the subquery joined to its input.
//
// Where that input has the subquery's outer columns, the join is a dependent one. It is turned into plain joins at
// once (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015), so a plan with no outer column has only plan's nodes.
package bind

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// These stop subqueries whose every level doubles the plan.
const (
	maxCopiedNodes   = 5000
	maxCopiedColumns = 1_000_000
)

// Binder builds the plan of one query. The zero Binder is ready to use.
type Binder struct {
	subqueries map[*plan.Column]*subquery // by the column that stands for the value
	facts      *facts.Prover

	copiedNodes, copiedColumns int
}

// failure carries an error from deep in a rewrite up to the exported method, which returns it.
type failure struct{ err error }

func must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case failure:
		*err = r.err
	default:
		panic(r)
	}
}

// Project is [plan.NewProject]. An outer column or a subquery cannot be passed on: it needs a new column.
func (b *Binder) Project(input plan.Node, projections ...plan.Projection) (_ plan.Node, err error) {
	defer catch(&err)
	q := b.enclose(input)
	projections = mapProjections(projections, q.attach)
	return b.project(q.node, projections...), nil
}

// Aggregate is [plan.NewAggregate].
func (b *Binder) Aggregate(input plan.Node, keys []plan.Projection, measures ...plan.Measure) (_ plan.Node, err error) {
	defer catch(&err)
	q := b.enclose(input)
	keys, measures = mapProjections(keys, q.attach), mapMeasures(measures, q.attach)
	return b.aggregate(q.node, keys, measures...), nil
}

// Window is [plan.NewWindow].
func (b *Binder) Window(input plan.Node, partitionBy []plan.Expr, orderBy []plan.SortKey, measures ...plan.Measure) (_ plan.Node, err error) {
	defer catch(&err)
	q := b.enclose(input)
	partitionBy, orderBy, measures = slice.Map(partitionBy, q.attach), mapKeys(orderBy, q.attach), mapMeasures(measures, q.attach)
	return b.keep(b.window(q.node, partitionBy, orderBy, measures...), slices.Concat(input.Columns(), inspect.MeasureColumns(measures))), nil
}

// Sort is [plan.NewSort].
func (b *Binder) Sort(input plan.Node, keys ...plan.SortKey) (_ plan.Node, err error) {
	defer catch(&err)
	q := b.enclose(input)
	keys = mapKeys(keys, q.attach)
	return b.keep(b.sort(q.node, keys), input.Columns()), nil
}

// Limit is [plan.NewLimit].
func (b *Binder) Limit(input plan.Node, count, offset int64) (_ plan.Node, err error) {
	defer catch(&err)
	return b.limit(input, count, offset), nil
}

// Unnest is [plan.NewUnnest].
func (b *Binder) Unnest(input plan.Node, list plan.Expr, element, position *plan.Column) (_ plan.Node, err error) {
	defer catch(&err)
	q := b.enclose(input)
	list = q.attach(list)
	node := b.unnest(q.node, list, element, position)
	return b.keep(node, slices.Concat(input.Columns(), node.Columns()[len(q.node.Columns()):])), nil
}

// Repartition is [plan.NewRepartition]. It takes no subquery and no outer column.
func (b *Binder) Repartition(input plan.Node, target plan.Partitioning) (_ plan.Node, err error) {
	defer catch(&err)
	if Outer(input) != nil {
		fail("repartition is not supported after a stage that reads an enclosing query's column")
	}
	if slices.ContainsFunc(target.Keys, b.HasSubquery) {
		fail("a subquery cannot be a partitioning key: give it a name with project first")
	}
	return must(plan.NewRepartition(input, target)), nil
}

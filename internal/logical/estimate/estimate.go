// Package estimate guesses how many rows a node gives, and what is in its columns. The guesses choose between
// sound plans; no result depends on them. What is proven is in package facts.
//
// A column's values are taken to be drawn from a universe: the values that its table has within its bounds. A filter
// on the column narrows the universe. A filter on another column, or a join, leaves a random part of it, which is
// recorded as a cut. Two sides of a join that went through the same cut, as they do after a runtime filter or when
// they repeat a subquery, kept the same values, so the cut counts once.
package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	// UnknownRows is taken for a table of unknown size. It is large, so that none is broadcast on a guess.
	UnknownRows = 1e9
	// mostRows keeps a chain of cross joins finite.
	mostRows = 1e30
	// elementsPerList is taken for an unnest.
	elementsPerList = 4
)

// Estimator remembers the estimates of the nodes of one plan, and of its rewrites.
type Estimator struct {
	relations map[plan.Node]*Relation
	tables    smallmap.Map[*plan.Table, *table]
	outputs   map[plan.Node]output
	senders   map[*plan.RuntimeFilter]*plan.SendFilter
}

// New returns an estimator.
func New() *Estimator {
	return &Estimator{
		relations: map[plan.Node]*Relation{}, outputs: map[plan.Node]output{},
		senders: map[*plan.RuntimeFilter]*plan.SendFilter{},
	}
}

// Of estimates the output of a logical or physical node.
func (e *Estimator) Of(node plan.Node) *Relation {
	e.findSenders(node)
	return e.of(node)
}

func (e *Estimator) of(node plan.Node) *Relation {
	r := e.relations[node]
	if r == nil {
		inputs := make([]*Relation, 0, 2)
		for _, input := range node.Inputs() {
			inputs = append(inputs, e.of(input))
		}
		r = e.Derive(node, inputs)
		e.relations[node] = r
	}
	return r
}

// Derive estimates a node's output from the estimates of its inputs.
// A broadcast counts each row once. A scan counts its pruned partitions, since the filter that pruned them is still above it.
func (e *Estimator) Derive(node plan.Node, in []*Relation) *Relation {
	known := derivationOf(node, in)
	if known == nil {
		return e.derive(node, in).placedLike(node, in)
	}
	if known.out == nil {
		known.out = e.derive(node, in).placedLike(node, in)
	}
	return known.out
}

func (e *Estimator) derive(node plan.Node, in []*Relation) *Relation {
	switch n := node.(type) {
	case *plan.Scan:
		return e.scan(n)
	case *plan.Empty, *plan.Write:
		return opaque(0, node.Columns())
	case *plan.ApplyFilter:
		return e.applyFilter(n, in[0])
	case *plan.Shared:
		return e.shared(n, in)
	case *plan.Filter:
		return in[0].Filter(n.Condition())
	case *plan.Project:
		return in[0].Project(n.Projections())
	case *plan.Limit:
		return in[0].Limit(min(float64(n.Count()), max(in[0].Rows-float64(n.Offset()), 1)))
	case *plan.PartitionLimit:
		return in[0].Limit(float64(n.Count()) * float64(plan.Partitions(n)))
	case *plan.GroupLimit:
		return in[0].Limit(in[0].PartialGroups(n.Spec().PartitionBy, plan.Partitions(n)) * float64(max(n.Spec().Count, 1)))
	case *plan.Sort:
		if top, ok := n.Top(); ok {
			return in[0].Limit(float64(top))
		}
	case *plan.PartitionSort:
		if top, ok := n.Top(); ok {
			return in[0].Limit(float64(top) * float64(plan.Partitions(n)))
		}
	case *plan.Aggregate:
		return in[0].Aggregate(n.Keys(), n.Measures())
	case *plan.HashAggregate:
		return in[0].hashAggregate(n)
	case *plan.Window:
		return in[0].window(n)
	case *plan.Unnest:
		return in[0].unnest(n)
	case *plan.Union:
		return union(n, slices.Clone(in))
	case *plan.Join:
		spec := scalar.SpecOf(n)
		spec.Mark = n.Mark()
		return Join(in[0], in[1], spec)
	case *plan.HashJoin:
		return Join(in[0], in[1], n.Spec())
	case standIn:
		return e.standingIn(node, n.standIn())
	case plan.Estimator:
		return stated(n, in)
	}
	return unknownNode(node, in)
}

func (r *Relation) unnest(u *plan.Unnest) *Relation {
	list, ok := u.List().(*plan.Call)
	added := u.Columns()[len(u.Input().Columns()):]
	if !ok || list.Op() != plan.OpList {
		return r.appended(r.Rows*elementsPerList, added)
	}
	length := float64(len(list.Args()))
	return newRelation(r.Rows*length, r.id, func(c *plan.Column) *Column {
		switch {
		case !slices.Contains(added, c):
			return r.find(c)
		case c == u.Position() || scalar.ReadsOnly(list, nil):
			width, _ := widthOf(c.Type())
			return newColumn(formOf(c), evenShape(c.Type(), layout.Null(), layout.Null(), length, measured), 0, width)
		}
		return unknownColumn(c, r.Rows*length)
	})
}

// unknownNode takes a node to pass on all the rows of its inputs.
func unknownNode(node plan.Node, in []*Relation) *Relation {
	switch len(in) {
	case 0:
		return opaque(UnknownRows, node.Columns())
	case 1:
		if slices.Equal(node.Columns(), node.Inputs()[0].Columns()) {
			return in[0]
		}
		return in[0].appended(in[0].Rows, node.Columns())
	}
	total := slice.SumOf(in, func(input *Relation) float64 { return input.Rows })
	return opaque(total, node.Columns())
}

// PartitionShares returns the share of a table's rows that is in each of a scan's partitions, and 0 for a pruned one.
func PartitionShares(scan *plan.Scan) []float64 {
	shares, counted := make([]float64, plan.Partitions(scan)), scan.Table().Statistics().PartitionRows
	total := slice.SumOf(counted, func(rows int64) float64 { return float64(rows) })
	for p := range shares {
		switch {
		case !scan.Reads(p):
		case len(counted) == len(shares) && total > 0:
			shares[p] = float64(counted[p]) / total
		default:
			shares[p] = 1 / float64(len(shares))
		}
	}
	return shares
}

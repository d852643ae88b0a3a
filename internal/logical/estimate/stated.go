package estimate

import "github.com/unshuffle-go/unshuffle/plan"

// stated takes a node's own guess, unless that is no count.
func stated(node plan.Estimator, in []*Relation) *Relation {
	inputs := make([]float64, len(in))
	for i, input := range in {
		inputs[i] = input.Rows
	}
	r := unknownNode(node, in)
	if rows := node.EstimateRows(inputs); rows >= 0 {
		return r.resized(min(rows, mostRows))
	}
	return r
}

func (r *Relation) resized(rows float64) *Relation {
	if rows <= r.Rows {
		return r.Limit(rows)
	}
	return r.appended(rows, nil)
}

// A StandIn is embedded by a leaf that has the rows of another node, with that node's columns by position.
type StandIn struct {
	origin plan.Node
	rows   int64
}

// StandingFor returns the StandIn for a node that gave so many rows. A negative number means that it has not run.
func StandingFor(origin plan.Node, rows int64) StandIn { return StandIn{origin, rows} }

func (s StandIn) standIn() StandIn { return s }

type standIn interface{ standIn() StandIn }

func (e *Estimator) standingIn(leaf plan.Node, s StandIn) *Relation {
	if s.origin == nil {
		return unknownNode(leaf, nil)
	}
	projections := plan.Keep(leaf.Columns()...)
	for i, c := range s.origin.Columns() {
		projections[i].Expr = c
	}
	r := e.Of(s.origin).Project(projections)
	if s.rows >= 0 {
		return r.resized(float64(s.rows))
	}
	return r
}

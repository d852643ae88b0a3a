package estimate

import (
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// stated takes a node's own guess, unless that is no count.
func stated(node plan.Estimator, in []*Relation) *Relation {
	inputs := slice.Map(in, func(input *Relation) float64 { return input.Rows })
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
	root, origin plan.Node
	rows         int64 // negative until they are counted
}

// StandingFor returns the StandIn for a node of a plan.
func StandingFor(root, origin plan.Node) StandIn { return StandIn{root, origin, -1} }

// Counted returns s for a node that turned out to have so many rows.
func Counted(s StandIn, rows int64) StandIn { return StandIn{s.root, s.origin, rows} }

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
	e.findSenders(s.root) // the origin may receive filters from elsewhere in its plan
	r := e.Of(s.origin).Project(projections)
	if s.rows >= 0 {
		return r.resized(float64(s.rows))
	}
	return r
}

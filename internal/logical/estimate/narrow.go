package estimate

import (
	"cmp"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A reduction is a semi join that can be done again, over a filtered input.
type reduction struct {
	input, other *Relation
	spec         plan.JoinSpec
}

// mostReductions bounds the semi joins that one filter does again.
const mostReductions = 8

func (r *Relation) depth() int {
	if r.reduction == nil {
		return 0
	}
	return 1 + r.reduction.input.depth()
}

// narrowedInputs narrows the sides whose unmatched rows the join drops.
func narrowedInputs(left, right *Relation, kind plan.JoinKind, keys []plan.JoinKey) (_, _ *Relation) {
	for _, key := range keys {
		if kind == plan.Inner || kind == plan.Semi || kind == plan.Right {
			left = left.narrowed(key.Left, right.Column(key.Right))
		}
		if kind != plan.Right && kind != plan.Full {
			right = right.narrowed(key.Right, left.Column(key.Left))
		}
	}
	return left, right
}

// narrowed filters a wholly sampled table by the bounds of the key that it is joined to, if they rule out most of it.
// That bounds its other columns too: a few weeks of a calendar are a few of its days.
func (r *Relation) narrowed(key plan.Expr, other *Column) *Relation {
	if r.sample == nil || !r.sample.whole || r.sample.thinned && r.reduction == nil || other.NullShare == 1 {
		return r
	}
	by := keyBounds{key, other.Min, other.Max}
	out, known := r.sampled().narrowings.Lookup(by)
	if !known {
		if share := r.Column(key).shareWithin(other.bounds()); share > 0 && share <= 0.5 {
			bounds, _ := plan.And(other.bounds().Conditions(scalar.Uncast(key))...) // comparisons are conditions
			if out = r.Filter(bounds); out == r {
				out = nil
			}
		}
		r.sampled().narrowings.Set(by, out)
	}
	return cmp.Or(out, r)
}

// trials remembers what has been tried on a relation's sample.
type trials struct {
	// filtered has the filters by their form.
	filtered map[fingerprint][]filtered
	// narrowings has the bounds that joins have put on it, with nil for those that left it as it is.
	narrowings smallmap.Map[keyBounds, *Relation]
}

func (r *Relation) sampled() *trials {
	if r.trials == nil {
		r.trials = &trials{filtered: map[fingerprint][]filtered{}}
	}
	return r.trials
}

type keyBounds struct {
	key      plan.Expr
	min, max layout.Value
}

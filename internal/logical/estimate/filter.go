package estimate

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// leastGuess is the least share that guesses alone may leave. Many conditions are seldom independent.
const leastGuess = 0.001

// Selectivity returns the share of the rows for which a condition is true. A nil condition always is.
func (r *Relation) Selectivity(condition plan.Expr) float64 {
	if len(plan.Conjuncts(condition)) == 0 {
		return 1
	}
	share, _ := r.selectivity(condition, domain.Parse(condition))
	return share
}

func (r *Relation) selectivity(condition plan.Expr, p domain.Predicate) (float64, *sample) {
	const least = 1e-15 // statistics may be stale, so no condition is taken to leave nothing
	share, _ := r.passing(p)
	share, left := r.sample.filter(condition, share)
	return max(share, least), left
}

// Filter returns the rows for which a condition is true.
func (r *Relation) Filter(condition plan.Expr) *Relation {
	if len(plan.Conjuncts(condition)) == 0 {
		return r
	}
	// Where a filter's rows lie can be told only before a join has thinned them, and the order changes no row.
	if by := r.reduction; by != nil {
		return Join(by.input.Filter(condition), by.other, by.spec)
	}
	cause := formOf(condition)
	if r.sample == nil {
		return r.filter(condition, cause)
	}
	tried := r.sampled().filtered
	for _, known := range tried[cause] {
		if plan.Equal(known.condition, condition) {
			return known.rows
		}
	}
	out := r.filter(condition, cause)
	tried[cause] = append(tried[cause], filtered{condition, out})
	return out
}

type filtered struct {
	condition plan.Expr
	rows      *Relation
}

func (r *Relation) filter(condition plan.Expr, cause fingerprint) *Relation {
	p := domain.Parse(condition)
	share, left := r.selectivity(condition, p)
	out := newRelation(r.Rows*share, r.id.with(cause), func(column *plan.Column) *Column {
		before := r.find(column)
		if before == nil {
			return nil
		}
		narrow, own := before.within(p.Of(column))
		c, own := left.locate(column, narrow.settled(), own, share)
		if own > share {
			c = c.thinned(r.Rows*own, max(share, 1/r.Rows)/own, cause)
		}
		c.origins = before.thinnedOrigins(r.Rows, share)
		return left.count(column, c)
	})
	out.sample, out.dimension, out.widths = left, r.dimension, [2]*Relation{r}
	return out
}

// passing returns the share of the rows that pass, and whether that is a guess without statistics.
func (r *Relation) passing(p domain.Predicate) (share float64, guessed bool) {
	if p.Parts == nil {
		return r.passingTest(p)
	}
	known, guesses := 1.0, 1.0
	for _, part := range bySubject(p) {
		s, g := r.passing(part)
		if p.Or {
			s = 1 - s
		}
		if guessed = guessed || g; g {
			guesses *= s
		} else {
			known *= s
		}
	}
	if p.Or {
		return 1 - known*guesses, guessed
	}
	return known * max(guesses, leastGuess), guessed
}

// bySubject merges the parts that test one subject, as k > 1 and k < 5 are not independent.
func bySubject(p domain.Predicate) []domain.Predicate {
	parts := make([]domain.Predicate, 0, len(p.Parts))
	var tests smallmap.Map[fingerprint, int]
	var add func(domain.Predicate)
	add = func(part domain.Predicate) {
		if part.Parts != nil && part.Or == p.Or {
			for _, inner := range part.Parts {
				add(inner)
			}
			return
		}
		if subject := onlySubject(part); subject != nil {
			form := formOf(subject)
			for ; tests.Has(form); form++ { // columns of different tables may have one name
				if known := &parts[tests.Get(form)]; plan.Equal(known.Subject, subject) {
					if known.Parts == nil {
						known.Parts = []domain.Predicate{*known}
					}
					known.Parts = append(known.Parts, part)
					return
				}
			}
			tests.Set(form, len(parts))
			part = domain.Predicate{Or: p.Or, Subject: subject, Values: part.Of(subject)}
		}
		parts = append(parts, part)
	}
	add(p)
	for _, i := range tests.All() {
		parts[i] = domain.Predicate{Subject: parts[i].Subject, Values: parts[i].Of(parts[i].Subject)}
	}
	return parts
}

// onlySubject returns the subject whose value alone decides a predicate, or nil.
func onlySubject(p domain.Predicate) plan.Expr {
	if p.Parts == nil {
		if p.Loose || plan.IsVolatile(p.Subject) {
			return nil
		}
		return p.Subject
	}
	first := onlySubject(p.Parts[0])
	if first == nil || slices.ContainsFunc(p.Parts[1:], func(part domain.Predicate) bool { return !plan.Equal(first, onlySubject(part)) }) {
		return nil
	}
	return first
}

func (r *Relation) passingTest(p domain.Predicate) (share float64, guessed bool) {
	if call, ok := p.Subject.(*plan.Call); ok && call.Type().ID() == arrow.BOOL {
		share, guessed = r.trueShare(call)
		if values, _ := p.Values.Values(); len(values) == 1 && !values[0].Bool() {
			share = 1 - share
		}
		return share, guessed
	}
	c := r.Column(p.Subject)
	share = c.shareWithin(p.Values)
	switch low, high := hull(p.Values); {
	case p.Loose && low.IsNull() && high.IsNull():
		return share * equalityShare, true
	case p.Loose:
		return share * unknownShare, true
	case len(p.Values.Intervals) == 0 && p.Values.Null && c.NullShare == 0 && c.shape.histogram == nil:
		return equalityShare, true // nulls were never counted
	}
	return share, c.shape.knowledge == unknown
}

// trueShare is for a condition that compares no value with constants.
func (r *Relation) trueShare(call *plan.Call) (share float64, guessed bool) {
	switch call.Op() {
	case plan.OpEqual, plan.OpNotDistinct, plan.OpNotEqual:
		a, b := r.Column(call.Args()[0]), r.Column(call.Args()[1])
		if share, guessed = equalityShare, !a.Known() || !b.Known(); !guessed {
			share = equate(equated{[2]*Column{a, b}, call.Op() == plan.OpNotDistinct}, nil).selectivity
		}
		if call.Op() == plan.OpNotEqual {
			share = max((1-a.NullShare)*(1-b.NullShare)-share, leastGuess)
		}
		return share, guessed
	case plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual:
		return inequalityShare, true
	case plan.OpLike, plan.OpStartsWith, plan.OpEndsWith, plan.OpContains:
		return equalityShare, true
	}
	return unknownShare, true
}

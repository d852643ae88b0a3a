package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinProps keeps each side's claims, as rows stay in their partitions. A padded side keeps them only for keys
// that are not null: if b is range(k) splits (10), an unmatched row of a in partition 0 gets b.k = null, though nulls belong in 1.
func (a *Analysis) joinProps(join *plan.HashJoin, out *Facts, in []State) *Props {
	kind, left, right := join.Kind(), in[0], in[1]
	padsLeft, padsRight := joinkind.Pads(kind, 0), joinkind.Pads(kind, 1)
	p := &Props{Partitions: left.Partitions, Order: orderAfterJoin(join.Spec(), in), Claims: make([]Claim, 0, len(left.Claims)+len(right.Claims))}
	if left.Empty != nil || right.Empty != nil {
		p.Empty = emptyWhere(p.Partitions, func(i int) bool {
			l, r := left.isEmpty(i), right.isEmpty(i)
			return (l || r && !padsRight && kind != plan.Anti && kind != plan.Mark) && (r || !padsLeft)
		})
	}
	if kind == plan.Full {
		for _, c := range a.coalescedClaims(join, out, in) {
			p.add(c)
		}
	}
	for i, padded := range []bool{padsLeft, padsRight} {
		if i == 1 && joinkind.TestsExistence(kind) {
			break
		}
		for _, c := range in[i].Claims {
			if !padded && len(c.Keys) > 0 {
				p.add(c)
			} else if slices.ContainsFunc(c.Keys, (*term).nullWhenPadded) {
				p.add(a.withStrayNulls(c))
			}
		}
	}
	if right.Replicated && padsRight || left.Replicated && padsLeft {
		for _, c := range a.borrowedClaims(join, out, in) {
			p.add(c)
		}
	}
	return p.under(out)
}

// paddedKey reports whether a join key is the same term above the join as below, and null in padded rows.
func paddedKey(key plan.Expr, below, above *Facts) bool {
	t := below.termOf(key)
	return t == above.termOf(key) && t.nullWhenPadded()
}

// coalescedClaims lays a full join out on coalesce(left key, right key): in every row that is the key of a
// side that is present, and both sides have the layout.
func (a *Analysis) coalescedClaims(join *plan.HashJoin, out *Facts, in []State) []Claim {
	sides := a.joinSides(join, in)
	var claims []Claim
	for _, shared := range a.SharedTargets(sides) {
		for _, swap := range []bool{false, true} {
			c, ok := a.claimAt(shared, func(position int) *term {
				l, r := sides[0].Exprs[position], sides[1].Exprs[position]
				if !paddedKey(l, in[0].Facts, out) || !paddedKey(r, in[1].Facts, out) {
					return nil
				}
				if swap {
					l, r = r, l
				}
				either, err := plan.NewCall(plan.OpCoalesce, l, r)
				if err != nil {
					return nil
				}
				return out.termOf(either)
			})
			if ok {
				claims = append(claims, c)
			}
		}
	}
	return claims
}

// borrowedClaims lays the broadcast side of an outer join out as the other side is: where its keys are not null,
// they equal the other side's.
func (a *Analysis) borrowedClaims(join *plan.HashJoin, out *Facts, in []State) []Claim {
	sides, kept := a.joinSides(join, in), 0
	if in[0].Replicated {
		kept = 1
	}
	copied := sides[1-kept]
	var claims []Claim
	for _, shared := range a.SharedTargets(sides[kept : kept+1]) {
		shared.stray = true
		c, ok := a.claimAt(shared, func(position int) *term {
			if key := copied.Exprs[position]; paddedKey(key, copied.Facts, out) {
				return out.termOf(key)
			}
			return nil
		})
		if ok && slices.ContainsFunc(c.Keys, (*term).nullWhenPadded) {
			claims = append(claims, c)
		}
	}
	return claims
}

// claimAt states a shared target in the terms that keyAt gives its positions. It fails where keyAt gives nil.
func (a *Analysis) claimAt(s Target, keyAt func(position int) *term) (Claim, bool) {
	c := Claim{Layout: s.Layout, stray: s.stray, Owner: s.Owner}
	for _, slot := range s.Keys {
		key := slot.constant
		if key == nil {
			key = keyAt(slot.Position)
		}
		c.Keys = append(c.Keys, key)
	}
	return c, !slices.Contains(c.Keys, nil)
}

func (a *Analysis) unionProps(u *plan.Union, out *Facts, in []State) *Props {
	p := &Props{Partitions: plan.Partitions(u)}
	if !u.Interleaved() {
		empty := make([]bool, 0, p.Partitions)
		for _, input := range in {
			for i := range input.Partitions {
				empty = append(empty, input.isEmpty(i))
			}
		}
		p.Empty = emptyWhere(p.Partitions, func(i int) bool { return empty[i] })
		return p
	}
	p.Empty = emptyWhere(p.Partitions, func(i int) bool { return slice.Every(in, func(s State) bool { return s.isEmpty(i) }) })
	for _, shared := range a.SharedTargets(a.UnionSides(u, in)) {
		c, _ := a.claimAt(shared, func(position int) *term { return out.values.Get(u.Columns()[position]) })
		p.add(c)
	}
	return p
}

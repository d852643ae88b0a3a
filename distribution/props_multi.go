package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// joinProps keeps each side's claims, as rows stay in their partitions. A padded side has null keys in
// every partition, so its claims hold only for keys that are not null.
func (a *analysis) joinProps(join *plan.HashJoin, out *facts, in []state) *props {
	kind, left, right := join.Kind(), in[0], in[1]
	padsLeft, padsRight := pads(kind)
	p := &props{partitions: left.partitions}
	p.empty = emptyWhere(p.partitions, func(i int) bool {
		l, r := left.isEmpty(i), right.isEmpty(i)
		return (l || r && !padsRight && kind != plan.Anti) && (r || !padsLeft)
	})
	if kind == plan.Full {
		for _, c := range a.coalescedClaims(join, out, in) {
			p.add(c)
		}
	}
	for i, padded := range []bool{padsLeft, padsRight} {
		if i == 1 && (kind == plan.Semi || kind == plan.Anti) {
			break
		}
		for _, c := range in[i].claims {
			if !padded && len(c.keys) > 0 {
				p.add(c)
			} else if slices.ContainsFunc(c.keys, (*term).nullWhenPadded) {
				p.add(a.straying(c))
			}
		}
	}
	if right.replicated && padsRight || left.replicated && padsLeft {
		for _, c := range a.borrowedClaims(join, out, in) {
			p.add(c)
		}
	}
	return p.under(out)
}

// paddedKey reports whether a join key is the same term above the join as below, and null in padded rows.
func paddedKey(key plan.Expr, below, above *facts) bool {
	t := below.termOf(key)
	return t == above.termOf(key) && t.nullWhenPadded()
}

// coalescedClaims lays a full join out on coalesce(left key, right key): in every row that is the key of a
// side that is present, and both sides have the layout.
func (a *analysis) coalescedClaims(join *plan.HashJoin, out *facts, in []state) []claim {
	keys := join.Spec().Keys
	var claims []claim
	for _, shared := range a.sharedTargets(joinSides(join, in)) {
		for _, swap := range []bool{false, true} {
			c, ok := a.claimAt(shared, func(position int) *term {
				l, r := keys[position].Left, keys[position].Right
				if !paddedKey(l, in[0].facts, out) || !paddedKey(r, in[1].facts, out) {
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
func (a *analysis) borrowedClaims(join *plan.HashJoin, out *facts, in []state) []claim {
	sides, kept := joinSides(join, in), 0
	if in[0].replicated {
		kept = 1
	}
	copied := sides[1-kept]
	var claims []claim
	for _, shared := range a.sharedTargets(sides[kept : kept+1]) {
		shared.stray = true
		c, ok := a.claimAt(shared, func(position int) *term {
			if key := copied.exprs[position]; paddedKey(key, copied.facts, out) {
				return out.termOf(key)
			}
			return nil
		})
		if ok && slices.ContainsFunc(c.keys, (*term).nullWhenPadded) {
			claims = append(claims, c)
		}
	}
	return claims
}

// claimAt states a shared target in the terms that keyAt gives its positions. It fails where keyAt gives nil.
func (a *analysis) claimAt(s sharedTarget, keyAt func(position int) *term) (claim, bool) {
	c := claim{layout: s.layout, stray: s.stray, owner: s.owner}
	for _, slot := range s.slots {
		key := slot.constant
		if key == nil {
			key = keyAt(slot.position)
		}
		c.keys = append(c.keys, key)
	}
	return c, !slices.Contains(c.keys, nil)
}

func (a *analysis) unionProps(u *plan.Union, out *facts, in []state) *props {
	p := &props{partitions: plan.Partitions(u)}
	if !u.Interleaved() {
		empty := make([]bool, 0, p.partitions)
		for _, input := range in {
			for i := range input.partitions {
				empty = append(empty, input.isEmpty(i))
			}
		}
		p.empty = emptyWhere(p.partitions, func(i int) bool { return empty[i] })
		return p
	}
	p.empty = emptyWhere(p.partitions, func(i int) bool { return all(in, func(s state) bool { return s.isEmpty(i) }) })
	for _, shared := range a.sharedTargets(unionSides(u, in)) {
		c, _ := a.claimAt(shared, func(position int) *term { return out.values[u.Columns()[position]] })
		p.add(c)
	}
	return p
}

package proof

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/prune"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Props is what is proven of where a physical node's rows are. In doubt a derivation claims nothing:
// that costs an exchange, never a row.
type Props struct {
	Partitions int
	Empty      []bool // nil, or whether each partition is proven to have no rows
	Claims     []Claim
	Order      []orderKey // within each partition
	Replicated bool
}

// Keyed is a layout with something at each of its key positions.
type Keyed[K comparable] struct {
	Layout layout.Layout
	Keys   []K
	// stray exempts the rows that have a null key. The layout then has no bounds, which could call a partition of such rows empty.
	stray bool
	Owner string // the table whose layout this is, if any, for reasons
}

// A Claim says that each row is in the partition that a layout gives the values of its keys.
type Claim = Keyed[*term]

type orderKey struct {
	term  *term
	order layout.Order
}

// A long chain of joins keeps its oldest and newest claims.
const mostClaims = 32

// State is an input as its consumer sees it.
type State struct {
	*Props
	*Facts
}

func (p *Props) isEmpty(partition int) bool { return p.Empty != nil && p.Empty[partition] }

func (p *Props) Occupied() int { return p.Partitions - slice.CountTrue(p.Empty) }

func (p *Props) IsPrunedToOne() bool { return p.Partitions > 1 && p.Occupied() <= 1 }

// HasStrayNulls reports whether some claim exempts the rows that have a null key.
func (p *Props) HasStrayNulls() bool {
	return slices.ContainsFunc(p.Claims, func(c Claim) bool { return c.stray })
}

func emptyWhere(partitions int, isEmpty func(int) bool) []bool {
	var empty []bool
	for p := range partitions {
		if isEmpty(p) {
			if empty == nil {
				empty = make([]bool, partitions)
			}
			empty[p] = true
		}
	}
	return empty
}

func (f *Facts) OrderOf(keys []plan.SortKey) []orderKey {
	return slice.Map(keys, func(k plan.SortKey) orderKey { return orderKey{f.termOf(k.Expr), k.Order} })
}

func (a *Analysis) claimOf(p plan.Partitioning, f *Facts, owner string) Claim {
	c := Claim{Layout: p.Layout, Keys: f.termsOf(p.Keys), Owner: owner}
	if p.StrayNulls {
		return a.withStrayNulls(c)
	}
	return c
}

func (a *Analysis) withStrayNulls(c Claim) Claim {
	c.Layout, c.stray = layout.WithoutBounds(c.Layout), true
	return c
}

// DeriveProps returns the props of a physical node whose requirements are met, given the facts of its output.
func (a *Analysis) DeriveProps(node plan.Node, out *Facts, in []State) *Props {
	switch n := node.(type) {
	case *plan.Scan:
		return a.scanProps(n, out)
	case *plan.Empty:
		return &Props{Partitions: 1, Empty: []bool{true}}
	case *plan.Filter:
		return a.narrowed(n, in[0].Props).under(out)
	case *plan.Project:
		return in[0].within(out)
	case *plan.SendFilter, *plan.ApplyFilter:
		return in[0].Props
	case *plan.Limit, *plan.PartitionLimit, *plan.GroupLimit, *plan.Window, *plan.Unnest:
		return in[0].Props
	case *plan.PartitionSort:
		p := *in[0].Props
		p.Order = out.OrderOf(n.Keys())
		return &p
	case *plan.HashAggregate:
		return aggregateProps(n, out, in[0])
	case *plan.HashJoin:
		return a.joinProps(n, out, in)
	case *plan.Union:
		return a.unionProps(n, out, in)
	case *plan.Exchange:
		return a.exchangeProps(n, in[0])
	case plan.Deriver:
		return a.statedProps(n, out, in)
	}
	return &Props{Partitions: plan.Partitions(node)}
}

func (a *Analysis) scanProps(s *plan.Scan, f *Facts) *Props {
	declared := &Facts{terms: f.terms}
	for _, c := range declaredColumns(s.Table()) {
		declared.values.Set(c, f.values.Get(inspect.ScanColumn(s, c)))
	}
	c := a.claimOf(s.Table().Partitioning(), declared, s.Alias())
	p := &Props{Partitions: plan.Partitions(s), Claims: []Claim{c}, Order: declared.OrderOf(s.Table().Order())}
	var bounds []layout.Bounds
	if r, ok := c.Layout.(*layout.Range); ok {
		bounds = r.Bounds()
	}
	p.Empty = emptyWhere(p.Partitions, func(i int) bool { return !s.Reads(i) || bounds != nil && bounds[i].Empty })
	return p
}

func aggregateProps(a *plan.HashAggregate, out *Facts, in State) *Props {
	if len(a.Keys()) == 0 {
		return &Props{Partitions: in.Partitions}
	}
	// A layout places twins alike, so a claim on the key itself holds of the group's key. One on a function of it need not.
	twins := map[*term]*term{}
	for _, k := range slices.Backward(a.Keys()) {
		if core := in.termOf(k.Expr).core(); scalar.HasEqualVariants(core.typ) {
			twins[core] = out.values.Get(k.Column)
		}
	}
	p := *in.Props
	if !a.Streams() { // which outputs the first row of each group, in order
		p.Order = nil
	}
	if len(twins) > 0 {
		p.restate(func(key *term) *term { return cmp.Or(twins[key.core()], key) })
	}
	return p.within(out)
}

func (a *Analysis) exchangeProps(e *plan.Exchange, in State) *Props {
	spec := e.Spec()
	p := &Props{Partitions: plan.Partitions(e), Order: in.OrderOf(spec.Order), Replicated: spec.Kind == plan.ExchangeBroadcast}
	if m := spec.Mapping; m.Channels() < m.Sources()*m.Targets() {
		reached := m.Reached()
		p.Empty = emptyWhere(p.Partitions, func(i int) bool { return !reached[i] })
	}
	if !p.Replicated {
		c := a.claimOf(spec.Target, in.Facts, "")
		// The target's bounds, if it has any, are not known to hold of these rows.
		c.Layout = layout.WithoutBounds(c.Layout)
		p.Claims = []Claim{c}
	}
	return p
}

// under restates p in the terms of a node that made some of them equal.
func (p *Props) under(f *Facts) *Props {
	if f.merged.Len() == 0 {
		return p
	}
	out := *p
	out.restate(f.current)
	return &out
}

func (p *Props) restate(equal func(*term) *term) {
	claims := p.Claims
	p.Claims, p.Order = make([]Claim, 0, len(claims)), slices.Clone(p.Order)
	for i, k := range p.Order {
		p.Order[i].term = equal(k.term)
	}
	for _, c := range claims {
		if slices.ContainsFunc(c.Keys, func(key *term) bool { return equal(key) != key }) {
			c.Keys = slice.Map(c.Keys, equal)
		}
		p.add(c)
	}
}

// within drops the claims that nothing in f can be related to any more.
func (p *Props) within(f *Facts) *Props {
	lost := func(c Claim) bool { return len(c.Keys) > 0 && !slices.ContainsFunc(c.Keys, f.mentions) }
	if !slices.ContainsFunc(p.Claims, lost) {
		return p
	}
	out := *p
	out.Claims = slices.DeleteFunc(slices.Clone(p.Claims), lost)
	return &out
}

func (f *Facts) mentions(t *term) bool {
	if t.literal != nil || t.isOpen() && slices.ContainsFunc(t.args, f.mentions) {
		return true
	}
	for _, value := range f.values.All() {
		if value.mayContain(t) {
			return true
		}
	}
	return false
}

func (p *Props) add(c Claim) {
	if slices.ContainsFunc(p.Claims, func(known Claim) bool {
		return known.Layout == c.Layout && (c.stray || !known.stray) && slices.Equal(known.Keys, c.Keys)
	}) {
		return
	}
	if len(p.Claims) == mostClaims {
		p.Claims = slices.Delete(p.Claims, mostClaims/2, mostClaims/2+1)
	}
	p.Claims = append(p.Claims, c)
}

// narrowed gives a scan's range the bounds that a filter directly above it implies.
func (a *Analysis) narrowed(f *plan.Filter, in *Props) *Props {
	scan, ok := inspect.BelowRuntimeFilters(f.Input()).(*plan.Scan)
	if !ok {
		return in
	}
	declared := scan.Table().Partitioning()
	r, isRange := declared.Layout.(*layout.Range)
	if !isRange || declared.StrayNulls {
		return in
	}
	key := narrowKey{scan, f.Condition()}
	narrow := a.narrow.Get(key)
	if narrow == nil {
		narrow = prune.NarrowedRange(scan, r, f.Condition())
		a.narrow.Set(key, narrow)
	}
	if narrow == in.Claims[0].Layout {
		return in
	}
	out := *in
	out.Claims = slices.Clone(in.Claims)
	out.Claims[0].Layout = narrow
	return &out
}

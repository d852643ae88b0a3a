package distribution

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// props is what is proven of where a physical node's rows are. In doubt a derivation claims nothing:
// that costs an exchange, never a row.
type props struct {
	partitions int
	empty      []bool // nil, or whether each partition is proven to have no rows
	claims     []claim
	order      []orderKey // within each partition
	replicated bool
}

// A claim says that each row is in the partition that a layout gives the values of its keys.
type claim struct {
	layout layout.Layout
	keys   []*term
	// stray exempts the rows that have a null key. The layout then has no bounds, which could call a partition of such rows empty.
	stray bool
	owner string // where the layout came from, for reasons
}

type orderKey struct {
	term  *term
	order layout.Order
}

// A long chain of joins keeps its oldest and newest claims.
const mostClaims = 32

// state is an input as its consumer sees it.
type state struct {
	*props
	*facts
}

func (p *props) isEmpty(partition int) bool { return p.empty != nil && p.empty[partition] }

func (p *props) occupied() int {
	n := p.partitions
	for _, empty := range p.empty {
		if empty {
			n--
		}
	}
	return n
}

func (p *props) isPrunedToOne() bool { return p.partitions > 1 && p.occupied() <= 1 }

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

func (f *facts) orderOf(keys []plan.SortKey) []orderKey {
	order := make([]orderKey, len(keys))
	for i, k := range keys {
		order[i] = orderKey{f.termOf(k.Expr), k.Order}
	}
	return order
}

func (a *analysis) claimOf(p plan.Partitioning, f *facts, owner string) claim {
	c := claim{layout: p.Layout, keys: f.termsOf(p.Keys), owner: owner}
	if p.StrayNulls {
		return a.straying(c)
	}
	return c
}

func (a *analysis) straying(c claim) claim {
	c.layout, c.stray = a.withoutBounds(c.layout), true
	return c
}

// deriveProps returns the props of a physical node whose requirements are met, given the facts of its output.
func (a *analysis) deriveProps(node plan.Node, out *facts, in []state) *props {
	switch n := node.(type) {
	case *plan.Scan:
		return a.scanProps(n, out)
	case *plan.Empty:
		return &props{partitions: 1, empty: []bool{true}}
	case *plan.Filter:
		return a.narrowed(n, in[0].props).under(out)
	case *plan.Project:
		return in[0].within(out)
	case *plan.Limit, *plan.PartitionLimit, *plan.Window:
		return in[0].props
	case *plan.PartitionSort:
		p := *in[0].props
		p.order = out.orderOf(n.Keys())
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
	return &props{partitions: plan.Partitions(node)}
}

func (a *analysis) scanProps(s *plan.Scan, f *facts) *props {
	declared := &facts{terms: f.terms, values: map[*plan.Column]*term{}}
	if table := s.Table(); len(table.Partitioning().Keys)+len(table.Order()) > 0 {
		for i, c := range table.Columns() {
			declared.values[c] = f.values[s.TableColumns()[i]]
		}
	}
	c := a.claimOf(s.Table().Partitioning(), declared, s.Alias())
	p := &props{partitions: plan.Partitions(s), claims: []claim{c}, order: declared.orderOf(s.Table().Order())}
	var bounds []layout.Bounds
	if r, ok := c.layout.(*layout.Range); ok {
		bounds = r.Bounds()
	}
	p.empty = emptyWhere(p.partitions, func(i int) bool { return !s.Reads(i) || bounds != nil && bounds[i].Empty })
	return p
}

func aggregateProps(a *plan.HashAggregate, out *facts, in state) *props {
	if len(a.Keys()) == 0 {
		return &props{partitions: in.partitions}
	}
	// A layout places twins alike, so a claim on the key itself holds of the group's key. One on a function of it need not.
	twins := map[*term]*term{}
	for _, k := range slices.Backward(a.Keys()) {
		if core := in.termOf(k.Expr).core(); hasTwins(core.typ) {
			twins[core] = out.values[k.Column]
		}
	}
	p := *in.props
	if p.order = nil; len(twins) > 0 {
		p.restate(func(key *term) *term { return cmp.Or(twins[key.core()], key) })
	}
	return p.within(out)
}

func (a *analysis) exchangeProps(e *plan.Exchange, in state) *props {
	spec := e.Spec()
	reached := spec.Mapping.Reached()
	p := &props{partitions: plan.Partitions(e), order: in.orderOf(spec.Order), replicated: spec.Kind == plan.ExchangeBroadcast}
	if p.empty = emptyWhere(p.partitions, func(i int) bool { return !reached[i] }); !p.replicated {
		c := a.claimOf(spec.Target, in.facts, unnamed)
		// The target's bounds, if it has any, are not known to hold of these rows.
		c.layout = a.withoutBounds(c.layout)
		p.claims = []claim{c}
	}
	return p
}

// under restates p in the terms of a node that made some of them equal.
func (p *props) under(f *facts) *props {
	if len(f.merged) == 0 {
		return p
	}
	out := *p
	out.restate(f.current)
	return &out
}

func (p *props) restate(equal func(*term) *term) {
	claims := p.claims
	p.claims, p.order = nil, slices.Clone(p.order)
	for i, k := range p.order {
		p.order[i].term = equal(k.term)
	}
	for _, c := range claims {
		c.keys = slices.Clone(c.keys)
		for i, key := range c.keys {
			c.keys[i] = equal(key)
		}
		p.add(c)
	}
}

// within drops the claims that nothing in f can be related to any more.
func (p *props) within(f *facts) *props {
	out := *p
	out.claims = slices.DeleteFunc(slices.Clone(p.claims), func(c claim) bool {
		return len(c.keys) > 0 && !slices.ContainsFunc(c.keys, f.mentions)
	})
	return &out
}

func (f *facts) mentions(t *term) bool {
	if t.literal != nil || t.isOpen() && slices.ContainsFunc(t.args, f.mentions) {
		return true
	}
	for _, value := range f.values {
		if value.mayContain(t) {
			return true
		}
	}
	return false
}

func (p *props) add(c claim) {
	if slices.ContainsFunc(p.claims, func(known claim) bool {
		return known.layout == c.layout && (c.stray || !known.stray) && slices.Equal(known.keys, c.keys)
	}) {
		return
	}
	if len(p.claims) == mostClaims {
		p.claims = slices.Delete(p.claims, mostClaims/2, mostClaims/2+1)
	}
	p.claims = append(p.claims, c)
}

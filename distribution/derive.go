package distribution

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Derive verifies a physical plan, and returns what is proven of each node's output.
func Derive(root plan.Node) (map[plan.Node]plan.Properties, error) {
	a, derived := newAnalysis(), map[plan.Node]plan.Properties{}
	err := a.verifyPlan(context.Background(), root, func(n plan.Node, s state) { derived[n] = a.visibleProperties(n, s) })
	if err != nil {
		return nil, err
	}
	return derived, nil
}

// speller writes terms as expressions over a node's columns.
type speller map[*term]*plan.Column

func spellerOf(node plan.Node, f *facts) speller {
	columns := make(speller, len(node.Columns()))
	for _, c := range slices.Backward(node.Columns()) {
		columns[f.values[c]] = c
	}
	return columns
}

// spell returns nil for a term that the columns cannot compute.
func (columns speller) spell(t *term) plan.Expr {
	switch {
	case columns[t] != nil:
		return columns[t]
	case t.literal != nil:
		return t.literal
	case !t.isOpen():
		return nil
	}
	args := make([]plan.Expr, len(t.args))
	for i, arg := range t.args {
		// A literal argument stays one, as some functions require.
		if args[i] = arg.literal; arg.literal == nil {
			args[i] = columns.spell(arg)
		}
	}
	e, err := t.call.WithArgs(args...)
	if t.is(plan.OpCoalesce) {
		e, err = plan.NewCall(plan.OpCoalesce, args...)
	}
	if err != nil {
		return nil
	}
	return e
}

func (columns speller) spellOrder(order []orderKey) []plan.SortKey {
	var keys []plan.SortKey
	for _, k := range order {
		e := columns.spell(k.term)
		if e == nil {
			break
		}
		if _, constant := e.(*plan.Literal); !constant {
			keys = append(keys, plan.SortKey{Expr: e, Order: k.order})
		}
	}
	return keys
}

// properties has the claims whose keys the node's columns can compute.
func (s state) properties(node plan.Node) plan.Properties {
	columns := spellerOf(node, s.facts)
	p := plan.Properties{Order: columns.spellOrder(s.order), Empty: s.empty, Replicated: s.replicated}
	for _, c := range s.claims {
		keys := make([]plan.Expr, len(c.keys))
		for i, key := range c.keys {
			keys[i] = columns.spell(key)
		}
		if slices.Contains(keys, nil) {
			continue
		}
		if spelled, ok := (keyset{exprs: keys}).partitioning(target{layout: c.layout, slots: positions(len(keys))}); ok {
			spelled.StrayNulls = c.stray && !all(c.keys, s.neverNull)
			p.Partitionings = append(p.Partitionings, spelled)
		}
	}
	return p
}

// visibleProperties falls back on the layouts that follow for casts and bins of keys that are no longer output.
func (a *analysis) visibleProperties(node plan.Node, s state) plan.Properties {
	p := s.properties(node)
	if len(p.Partitionings) > 0 || len(s.claims) == 0 {
		return p
	}
	whole := sideOf(s, asExprs(node.Columns()))
	for _, shared := range a.sharedTargets([]side{whole}) {
		if spelled, ok := whole.partitioning(shared.target); ok {
			p.Partitionings = append(p.Partitionings, spelled)
		}
	}
	return p
}

// partitioning writes a target over one input's keys. It fails if their types cannot be laid out so.
func (k keyset) partitioning(t target) (plan.Partitioning, bool) {
	p := plan.Partitioning{Layout: t.layout, Keys: make([]plan.Expr, len(t.slots))}
	for i, at := range t.slots {
		if at.constant != nil {
			p.Keys[i] = at.constant.literal
		} else {
			p.Keys[i] = k.exprs[at.position]
		}
		if plan.IsVolatile(p.Keys[i]) || !adaptKey(&p.Keys[i], i, t.layout) {
			return p, false
		}
	}
	return p, true
}

// adaptKey gives a key a type that the layout can place, without changing its value.
func adaptKey(key *plan.Expr, i int, l layout.Layout) bool {
	switch l := l.(type) {
	case *layout.Range:
		t := (*key).Type()
		holds := func(p layout.Point) bool {
			if i >= len(p) {
				return true
			}
			_, ok := p[i].As(t)
			return ok
		}
		return !arrow.IsNested(t.ID()) && !slices.ContainsFunc(l.Points(), func(p layout.Point) bool { return !holds(p) }) &&
			!slices.ContainsFunc(l.Bounds(), func(b layout.Bounds) bool { return !holds(b.First) || !holds(b.Last) })
	case *layout.Hash:
		t := l.KeyTypes()[i]
		if layout.HashAlike((*key).Type(), t) {
			return true
		}
		if *key = uncast(*key); layout.HashAlike((*key).Type(), t) {
			return true
		}
		widened, err := plan.NewCast(*key, t)
		if err != nil || !keepsValues((*key).Type(), t) {
			return false
		}
		*key = widened
	}
	return true
}

// statedProps takes a foreign node at its word.
func (a *analysis) statedProps(node plan.Deriver, out *facts, in []state) *props {
	given := make([]plan.Properties, len(in))
	for i, input := range node.Inputs() {
		given[i] = a.visibleProperties(input, in[i])
	}
	stated := node.Properties(given)
	p := &props{partitions: plan.Partitions(node), order: out.orderOf(stated.Order)}
	if len(stated.Empty) == p.partitions {
		p.empty = stated.Empty
	}
	for _, c := range stated.Partitionings {
		if c.Layout != nil && c.Layout.Partitions() == p.partitions && len(c.Keys) == c.Layout.Keys() && !slices.Contains(c.Keys, nil) {
			p.add(a.claimOf(c, out, unnamed))
		}
	}
	return p
}

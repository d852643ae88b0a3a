package proof

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// speller writes terms as expressions over a node's columns.
type speller struct {
	node  plan.Node
	facts *Facts
}

func SpellerOf(node plan.Node, f *Facts) speller { return speller{node, f} }

// spell returns nil for a term that the columns cannot compute.
func (columns speller) spell(t *term) plan.Expr {
	for _, c := range columns.node.Columns() {
		if columns.facts.values.Get(c) == t {
			return c
		}
	}
	switch {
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

func (columns speller) SpellOrder(order []orderKey) []plan.SortKey {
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
func (s State) properties(node plan.Node) plan.Properties {
	columns := SpellerOf(node, s.Facts)
	p := plan.Properties{Order: columns.SpellOrder(s.Order), Empty: s.Empty, Replicated: s.Replicated}
	for _, c := range s.Claims {
		keys := slice.Map(c.Keys, columns.spell)
		if slices.Contains(keys, nil) {
			continue
		}
		if spelled, ok := (Keyset{Exprs: keys}).Partitioning(Target{Layout: c.Layout, Keys: Positions(len(keys))}); ok {
			spelled.StrayNulls = c.stray && !slice.Every(c.Keys, s.neverNull)
			p.Partitionings = append(p.Partitionings, spelled)
		}
	}
	return p
}

// VisibleProperties falls back on the layouts that follow for casts and bins of keys that are no longer output.
func (a *Analysis) VisibleProperties(node plan.Node, s State) plan.Properties {
	p := s.properties(node)
	if len(p.Partitionings) > 0 || len(s.Claims) == 0 {
		return p
	}
	whole := a.sideOn(s, inspect.AsExprs(node.Columns()))
	for _, shared := range a.SharedTargets([]Side{whole}) {
		if spelled, ok := whole.Partitioning(shared); ok {
			p.Partitionings = append(p.Partitionings, spelled)
		}
	}
	return p
}

// Partitioning writes a target over one input's keys. It fails if their types cannot be laid out so.
func (k Keyset) Partitioning(t Target) (plan.Partitioning, bool) {
	p := plan.Partitioning{Layout: t.Layout, Keys: make([]plan.Expr, len(t.Keys))}
	for i, at := range t.Keys {
		if at.constant != nil {
			p.Keys[i] = at.constant.literal
		} else {
			p.Keys[i] = k.Exprs[at.Position]
		}
		if plan.IsVolatile(p.Keys[i]) || !adaptKey(&p.Keys[i], i, t.Layout) {
			return p, false
		}
	}
	return p, true
}

// CanPlace reports whether Partitioning succeeds. For one key it remembers that by the key's type, since each
// split point must be tried.
func (a *Analysis) CanPlace(k Keyset, t Target) bool {
	var key placeKey
	if len(t.Keys) == 1 && !t.Keys[0].IsConstant() {
		if c, bare := k.Exprs[t.Keys[0].Position].(*plan.Column); bare {
			key = placeKey{t.Layout, c.Type()}
		}
	}
	ok, known := a.placeable.Lookup(key)
	if !known {
		if _, ok = k.Partitioning(t); key.layout != nil {
			a.placeable.Set(key, ok)
		}
	}
	return ok
}

type placeKey struct {
	layout layout.Layout
	typ    arrow.DataType
}

// adaptKey gives a key a type that the layout can place, without changing its value.
func adaptKey(key *plan.Expr, i int, l layout.Layout) bool {
	field, i := layoutinfo.FieldOf(l, i)
	switch l := field.(type) {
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
	case layout.Hashed:
		t := l.KeyTypes()[i]
		if l.Alike((*key).Type(), t) {
			return true
		}
		if *key = scalar.Uncast(*key); l.Alike((*key).Type(), t) {
			return true
		}
		widened, err := plan.NewCast(*key, t)
		if err != nil || !scalar.KeepsValues((*key).Type(), t) {
			return false
		}
		*key = widened
		return true
	}
	return layout.IsDeferred(field) // its split points will be values of the key, whatever its type
}

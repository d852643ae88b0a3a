package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// mostKeys bounds what is kept for a node, as a chain of joins would otherwise multiply its keys.
const mostKeys = 8

// Key is columns in which no two rows are equal. With no columns, there is at most one row.
type Key struct {
	Columns []*plan.Column
	// NullsRepeat leaves out the rows that have a null in the key, as SQL's unique does.
	NullsRepeat bool
}

// Unique reports whether no two rows of a node are equal in exprs, where null equals null, as it does in a grouping.
func (p *Prover) Unique(node plan.Node, exprs []plan.Expr) bool {
	return slices.ContainsFunc(p.Keys(node), func(k Key) bool { return !k.NullsRepeat && k.within(exprs) })
}

// UniqueUnlessNull is Unique among the rows in which none of exprs is null.
func (p *Prover) UniqueUnlessNull(node plan.Node, exprs []plan.Expr) bool {
	return slices.ContainsFunc(p.Keys(node), func(k Key) bool { return k.within(exprs) })
}

// MatchesOnce reports whether a row of the other side matches at most one row of node, which is the join's left (0) or right (1) side.
func (p *Prover) MatchesOnce(node plan.Node, keys []plan.JoinKey, side int) bool {
	var all, notNull []plan.Expr
	for _, k := range keys {
		e := [2]plan.Expr{k.Left, k.Right}[side]
		if all = append(all, e); !k.NullsMatch {
			notNull = append(notNull, e)
		}
	}
	return p.Unique(node, all) || p.UniqueUnlessNull(node, notNull)
}

func (k Key) within(exprs []plan.Expr) bool {
	return !slices.ContainsFunc(k.Columns, func(c *plan.Column) bool { return indexOf(exprs, c) < 0 })
}

// indexOf finds a column among expressions. A widening cast keeps unequal values unequal.
func indexOf(exprs []plan.Expr, c *plan.Column) int {
	return slices.IndexFunc(exprs, func(e plan.Expr) bool { return scalar.Unwidened(e) == plan.Expr(c) })
}

// Keys returns some of a node's keys, the shortest first.
func (p *Prover) Keys(node plan.Node) []Key {
	keys, ok := p.keys[node]
	if ok {
		return keys
	}
	found := slices.Clone(p.findKeys(node))
	for i, k := range found {
		found[i].NullsRepeat = k.NullsRepeat && slices.ContainsFunc(k.Columns, func(c *plan.Column) bool { return !p.NeverNull(node, c) })
	}
	slices.SortStableFunc(found, func(a, b Key) int { return len(a.Columns) - len(b.Columns) })
	for _, k := range found {
		if len(keys) < mostKeys && !slices.ContainsFunc(keys, k.follows) {
			keys = append(keys, k)
		}
	}
	p.keys[node] = keys
	return keys
}

// follows reports whether k says nothing that other does not.
func (k Key) follows(other Key) bool {
	return (k.NullsRepeat || !other.NullsRepeat) && !slices.ContainsFunc(other.Columns, func(c *plan.Column) bool { return !slices.Contains(k.Columns, c) })
}

func (p *Prover) findKeys(node plan.Node) []Key {
	switch n := node.(type) {
	case *plan.Empty:
		return []Key{{}}
	case *plan.Scan:
		declared := slice.Map(n.Table().UniqueKeys(), func(columns []*plan.Column) Key { return Key{columns, true} })
		return renamed(declared, inspect.AsExprs(slice.Pick(n.Table().Columns(), n.Ordinals())), n.Columns())
	case *plan.Filter:
		var keys []Key
		for _, k := range p.Keys(n.Input()) {
			fixed := func(c *plan.Column) bool { return p.Constant(n, c) && (!k.NullsRepeat || p.NeverNull(n, c)) }
			keys = append(keys, Key{slices.DeleteFunc(slices.Clone(k.Columns), fixed), k.NullsRepeat})
		}
		return keys
	case *plan.Project:
		return renamed(p.Keys(n.Input()), n.Exprs(), n.Columns())
	case *plan.Limit:
		if n.Count() <= 1 {
			return []Key{{}}
		}
	case *plan.Sort:
		if top, ok := n.Top(); ok && top <= 1 {
			return []Key{{}}
		}
	case grouping:
		if a, ok := n.(*plan.HashAggregate); ok && a.Phase() == plan.Partial {
			return nil
		}
		exprs := inspect.Projected(n.Keys())
		return append(renamed(p.Keys(n.Input()), exprs, node.Columns()), Key{Columns: node.Columns()[:len(exprs):len(exprs)]})
	case *plan.Join, *plan.HashJoin:
		return p.joinKeys(p.joinOf(n).JoinSpec, n.Inputs())
	}
	if passesRows(node) {
		return p.Keys(node.Inputs()[0])
	}
	return nil
}

// renamed returns the keys whose columns are all among exprs, in the columns that those define.
func renamed(keys []Key, exprs []plan.Expr, columns []*plan.Column) (kept []Key) {
	for _, k := range keys {
		if k.within(exprs) {
			out := Key{NullsRepeat: k.NullsRepeat}
			for _, c := range k.Columns {
				out.Columns = append(out.Columns, columns[indexOf(exprs, c)])
			}
			kept = append(kept, out)
		}
	}
	return kept
}

// joinKeys keeps a side's keys where none of its rows can match twice. Otherwise a pair of rows is told by a key of each.
// Padded rows all have nulls for the padded side, so they repeat in its keys, and break a key of no columns.
func (p *Prover) joinKeys(spec plan.JoinSpec, inputs []plan.Node) (keys []Key) {
	if joinkind.TestsExistence(spec.Kind) || spec.Kind == plan.Single {
		return p.Keys(inputs[0])
	}
	for side, input := range inputs {
		if !p.MatchesOnce(inputs[1-side], spec.Keys, 1-side) {
			continue
		}
		for _, k := range p.Keys(input) {
			if padded := joinkind.Pads(spec.Kind, side); !padded || len(k.Columns) > 0 {
				keys = append(keys, Key{k.Columns, k.NullsRepeat || padded})
			}
		}
	}
	for _, l := range p.Keys(inputs[0]) {
		for _, r := range p.Keys(inputs[1]) {
			if full := spec.Kind == plan.Full; !full || len(l.Columns) > 0 && len(r.Columns) > 0 {
				keys = append(keys, Key{slices.Concat(l.Columns, r.Columns), l.NullsRepeat || r.NullsRepeat || full})
			}
		}
	}
	if spec.Kind != plan.Inner {
		return keys
	}
	// An equal column may stand in for one of a key, which a projection above may then drop.
	for _, k := range keys {
		for _, equal := range spec.Keys {
			l, leftBare := equal.Left.(*plan.Column)
			r, rightBare := equal.Right.(*plan.Column)
			if !leftBare || !rightBare {
				continue
			}
			for _, pair := range [2][2]*plan.Column{{l, r}, {r, l}} {
				if i := slices.Index(k.Columns, pair[0]); i >= 0 {
					keys = append(keys, Key{slices.Replace(slices.Clone(k.Columns), i, i+1, pair[1]), k.NullsRepeat})
				}
			}
		}
	}
	return keys
}

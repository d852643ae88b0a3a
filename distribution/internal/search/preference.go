package search

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Preferences only propose layouts; whatever is proposed is then proven like any other. So they may be generous.

const (
	mostPreferences  = 6
	mostTableLayouts = 4
	mostJointLayouts = 64
)

// A preference is a layout that some other node has or could use, over families of columns.
type preference = proof.Keyed[*plan.Column]

// columnFamilies groups into families the columns that joins, renames and unions tie together, and lists the layouts
// that the plan's tables have on each. That is how a join hears of its siblings' layouts, however far away.
type columnFamilies struct {
	parent  smallmap.Map[*plan.Column, *plan.Column]
	tables  smallmap.Map[*plan.Column, []preference] // by the family of the first key
	largest smallmap.Map[layout.Layout, float64]     // the share of the largest partition, for the tables that are lopsided
}

func (h *columnFamilies) find(c *plan.Column) *plan.Column {
	root := c
	for above := h.parent.Get(c); above != nil; above = h.parent.Get(root) {
		root = above
	}
	for c != root {
		above := h.parent.Get(c)
		h.parent.Set(c, root)
		c = above
	}
	return root
}

// familyOf is nil for an expression that is not just a column, cast or coalesced.
func (h *columnFamilies) familyOf(e plan.Expr) *plan.Column {
	switch e := scalar.Uncast(e).(type) {
	case *plan.Column:
		return h.find(e)
	case *plan.Call:
		if e.Op() == plan.OpCoalesce {
			return h.familyOf(e.Args()[0])
		}
	}
	return nil
}

func (h *columnFamilies) familiesOf(exprs []plan.Expr) []*plan.Column {
	return slice.Map(exprs, h.familyOf)
}

func (h *columnFamilies) tie(x, y plan.Expr) {
	if a, b := h.familyOf(x), h.familyOf(y); a != nil && b != nil && a != b {
		h.parent.Set(a, b)
	}
}

func (e *searcher) familiesIn(root plan.Node) *columnFamilies {
	h := &columnFamilies{parent: smallmap.New[*plan.Column, *plan.Column](16)}
	var scans []*plan.Scan
	for node := range plan.Walk(root) {
		var projections []plan.Projection
		switch n := node.(type) {
		case *plan.Scan:
			scans = append(scans, n)
			if share := largestShare(n); share > 0 {
				h.largest.Set(layout.WithoutBounds(n.Table().Partitioning().Layout), share)
			}
		case *plan.Project:
			projections = n.Projections()
		case *plan.HashAggregate:
			projections = n.Keys()
		case *plan.HashJoin:
			for _, k := range n.Spec().Keys {
				h.tie(k.Left, k.Right)
			}
		case *plan.Union:
			for _, input := range n.Inputs() {
				for i, c := range input.Columns() {
					h.tie(c, n.Columns()[i])
				}
			}
		}
		for _, p := range projections {
			if p.Expr != plan.Expr(p.Column) {
				h.tie(p.Column, p.Expr)
			}
		}
	}
	slices.SortStableFunc(scans, func(x, y *plan.Scan) int {
		return cmp.Or(cmp.Compare(estimate.TableRows(y.Table()), estimate.TableRows(x.Table())), cmp.Compare(x.Alias(), y.Alias()))
	})
	h.addTables(scans)
	return h
}

// addTables keeps, for each family, the layouts of the largest tables and the one to which all of its tables group.
func (h *columnFamilies) addTables(scans []*plan.Scan) {
	for _, s := range scans {
		p := s.Table().Partitioning()
		w := preference{Layout: p.Layout, Owner: s.Alias()}
		for _, key := range p.Keys {
			var family *plan.Column
			if c, ok := key.(*plan.Column); ok {
				family = h.find(inspect.ScanColumn(s, c))
			}
			w.Keys = append(w.Keys, family)
		}
		if len(w.Keys) > 0 && p.Layout.Partitions() > 1 && !slices.Contains(w.Keys, nil) {
			h.tables.Set(w.Keys[0], append(h.tables.Get(w.Keys[0]), w))
		}
	}
	h.tables.Update(func(preferred []preference) []preference {
		if len(preferred) <= 2 {
			return preferred
		}
		var like []layout.Layout
		for _, w := range preferred {
			if slices.Equal(w.Keys, preferred[0].Keys) && layout.Similar(w.Layout, preferred[0].Layout) && len(like) < mostJointLayouts {
				like = append(like, w.Layout)
			}
		}
		preferred = slices.Clone(preferred[:min(len(preferred), mostTableLayouts)])
		if len(like) > 2 {
			if coarse := layout.Coarsen(like...); coarse.Partitions() > 1 {
				preferred = slices.Insert(preferred, 0, preference{Layout: coarse, Keys: preferred[0].Keys})
			}
		}
		return preferred
	})
}

// keyFamilies returns the family of each key by which a node wants its inputs laid out, and the first input's keys.
func (h *columnFamilies) keyFamilies(node plan.Node) ([]*plan.Column, []plan.Expr) {
	var named, keys []plan.Expr
	switch n := node.(type) {
	case *plan.HashJoin:
		for _, k := range n.Spec().Keys {
			if keys, named = append(keys, k.Left), append(named, k.Left); h.familyOf(k.Left) == nil {
				named[len(named)-1] = k.Right
			}
		}
	case *plan.HashAggregate:
		keys, named = proof.GroupKeys(n), inspect.AsExprs(n.Columns()[:len(n.Keys())])
	case *plan.Window:
		keys, named = n.PartitionBy(), n.PartitionBy()
	case *plan.Union:
		named = inspect.AsExprs(n.Columns())
	case *plan.Repartition:
		named = n.Target().Keys
	case plan.Requirer:
		for _, need := range proof.RequirementsOf(n) {
			if len(keys) == 0 {
				keys, named = need.Keys, need.Keys
			}
		}
	}
	return h.familiesOf(named), keys
}

// preferredBelow puts what a node could use itself before what its ancestors could.
func (e *searcher) preferredBelow(node plan.Node, above []preference) []preference {
	families, keys := e.families.keyFamilies(node)
	if len(families) == 0 && !inspect.Is[*plan.Repartition](node) {
		return above
	}
	if r, ok := node.(*plan.Repartition); ok {
		return e.prefer(preference{Layout: r.Target().Layout, Keys: families}, nil)
	}
	hashed, _ := e.invented(keys)
	return e.prefer(preference{Layout: hashed.Layout, Keys: families}, above)
}

func (e *searcher) prefer(own preference, above []preference) []preference {
	families := own.Keys
	if !layout.IsFixed(own.Layout) || len(families) == 0 || slices.Contains(families, nil) {
		return above
	}
	// Many joins on one key prefer the same layout.
	out := append(make([]preference, 0, min(len(above)+1, mostPreferences)), own)
	for _, w := range above {
		if len(out) < mostPreferences && (!slices.Equal(w.Keys, families) || w.Layout != own.Layout && e.Relate(w.Layout, own.Layout, len(families)).Kind != layout.Equal) {
			out = append(out, w)
		}
	}
	return out
}

// invented is the layout for keys that have no better one: a hash of all that the rows fix.
func (e *searcher) invented(keys []plan.Expr) (proof.Target, bool) {
	var t proof.Target
	types := make([]arrow.DataType, 0, 8)
	for i, key := range keys {
		if !plan.IsVolatile(key) {
			t.Keys, types = proof.AppendSlot(t.Keys, i), append(types, key.Type())
		}
	}
	if len(types) == 0 || e.Model.Workers == 1 {
		return t, false
	}
	// Layouts that are the very same need not be related.
	const mostKept = 16
	if i := slices.IndexFunc(e.hashes, func(h *layout.Hash) bool { return slices.Equal(h.KeyTypes(), types) }); i >= 0 {
		t.Layout = e.hashes[i]
		return t, true
	}
	h, err := layout.NewHash(e.Model.Workers, slices.Clone(types)...)
	if err != nil {
		return t, false
	}
	if t.Layout = h; len(e.hashes) < mostKept {
		e.hashes = append(e.hashes, h)
	}
	return t, true
}

// preferredTargets adds the preferences whose keys are all among a node's.
func (e *searcher) preferredTargets(list []proof.Target, families []*plan.Column, preferred []preference) []proof.Target {
	for _, w := range preferred {
		t := proof.Target{Layout: layout.WithoutBounds(w.Layout), Owner: w.Owner}
		for _, family := range w.Keys {
			if i := slices.Index(families, family); i >= 0 {
				t.Keys = proof.AppendSlot(t.Keys, i)
			}
		}
		if len(t.Keys) == len(w.Keys) && t.Layout.Partitions() > 1 {
			list = e.AddTarget(list, t)
		}
	}
	return list
}

func (h *columnFamilies) tableLayouts(families []*plan.Column) []preference {
	var preferred []preference
	for _, family := range families {
		if preferred = append(preferred, h.tables.Get(family)...); len(preferred) >= mostPreferences {
			break
		}
	}
	return preferred
}

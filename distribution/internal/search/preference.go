package search

import (
	"cmp"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/proof"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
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
	parent  map[*plan.Column]*plan.Column
	tables  map[*plan.Column][]preference // by the family of the first key
	largest map[layout.Layout]float64     // the share of the largest partition, for the tables that are lopsided
}

func (h *columnFamilies) find(c *plan.Column) *plan.Column {
	root := c
	for h.parent[root] != nil {
		root = h.parent[root]
	}
	for c != root {
		c, h.parent[c] = h.parent[c], root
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
		h.parent[a] = b
	}
}

func (e *searcher) familiesIn(root plan.Node) *columnFamilies {
	h := &columnFamilies{parent: map[*plan.Column]*plan.Column{}, tables: map[*plan.Column][]preference{}, largest: map[layout.Layout]float64{}}
	var scans []*plan.Scan
	for node := range plan.Walk(root) {
		var projections []plan.Projection
		switch n := node.(type) {
		case *plan.Scan:
			scans = append(scans, n)
			if share := largestShare(n); share > 0 {
				h.largest[layout.WithoutBounds(n.Table().Partitioning().Layout)] = share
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
			h.tie(p.Column, p.Expr)
		}
	}
	slices.SortStableFunc(scans, func(x, y *plan.Scan) int {
		return cmp.Or(cmp.Compare(e.estimator.Of(y).Rows, e.estimator.Of(x).Rows), cmp.Compare(x.Alias(), y.Alias()))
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
			h.tables[w.Keys[0]] = append(h.tables[w.Keys[0]], w)
		}
	}
	for family, preferred := range h.tables {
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
		h.tables[family] = preferred
	}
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
	above = slices.DeleteFunc(slices.Clone(above), func(w preference) bool {
		return slices.Equal(w.Keys, own.Keys) && e.Relate(w.Layout, own.Layout, len(families)).Kind == layout.Equal
	})
	return append([]preference{own}, above[:min(len(above), mostPreferences-1)]...)
}

// invented is the layout for keys that have no better one: a hash of all that the rows fix.
func (e *searcher) invented(keys []plan.Expr) (proof.Target, bool) {
	var t proof.Target
	var fixed []plan.Expr
	for i, key := range keys {
		if !plan.IsVolatile(key) {
			t.Keys, fixed = append(t.Keys, proof.Slot{Position: i}), append(fixed, key)
		}
	}
	if len(fixed) == 0 || e.Model.Workers == 1 {
		return t, false
	}
	p, err := plan.ByHash(e.Model.Workers, fixed...)
	t.Layout = p.Layout
	return t, err == nil
}

// preferredTargets adds the preferences whose keys are all among a node's.
func (e *searcher) preferredTargets(list []proof.Target, families []*plan.Column, preferred []preference) []proof.Target {
	for _, w := range preferred {
		t := proof.Target{Layout: layout.WithoutBounds(w.Layout), Owner: w.Owner}
		for _, family := range w.Keys {
			if i := slices.Index(families, family); i >= 0 {
				t.Keys = append(t.Keys, proof.Slot{Position: i})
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
		if preferred = append(preferred, h.tables[family]...); len(preferred) >= mostPreferences {
			break
		}
	}
	return preferred
}

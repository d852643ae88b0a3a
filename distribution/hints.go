package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Hints only propose layouts; whatever is proposed is then proven like any other. So they may be generous.

const (
	mostWishes       = 6
	mostTableWishes  = 4
	mostJointLayouts = 64
)

// A wish is a layout that some other node has or could use, over families of columns.
type wish struct {
	layout   layout.Layout
	families []*plan.Column
	owner    string
}

// hints groups into families the columns that joins, renames and unions tie together, and lists the layouts
// that the plan's tables have on each. That is how a join hears of its siblings' layouts, however far away.
type hints struct {
	parent map[*plan.Column]*plan.Column
	tables map[*plan.Column][]wish // by the family of the first key
}

func (h *hints) find(c *plan.Column) *plan.Column {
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
func (h *hints) familyOf(e plan.Expr) *plan.Column {
	switch e := uncast(e).(type) {
	case *plan.Column:
		return h.find(e)
	case *plan.Call:
		if e.Op() == plan.OpCoalesce {
			return h.familyOf(e.Args()[0])
		}
	}
	return nil
}

func (h *hints) familiesOf(exprs []plan.Expr) []*plan.Column {
	families := make([]*plan.Column, len(exprs))
	for i, e := range exprs {
		families[i] = h.familyOf(e)
	}
	return families
}

func (h *hints) tie(x, y plan.Expr) {
	if a, b := h.familyOf(x), h.familyOf(y); a != nil && b != nil && a != b {
		h.parent[a] = b
	}
}

func hintsOf(root plan.Node) *hints {
	h := &hints{parent: map[*plan.Column]*plan.Column{}, tables: map[*plan.Column][]wish{}}
	var scans []*plan.Scan
	for node := range plan.Walk(root) {
		var projections []plan.Projection
		switch n := node.(type) {
		case *plan.Scan:
			scans = append(scans, n)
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
	h.addTables(scans)
	return h
}

// addTables keeps, for each family, the layouts of the largest tables and the one to which all of its tables group.
func (h *hints) addTables(scans []*plan.Scan) {
	slices.SortStableFunc(scans, func(x, y *plan.Scan) int { return compareWork(rowsOf(y), rowsOf(x)) })
	for _, s := range scans {
		p := s.Table().Partitioning()
		w := wish{layout: p.Layout, owner: s.Alias()}
		for _, key := range p.Keys {
			var family *plan.Column
			if c, ok := key.(*plan.Column); ok {
				family = h.find(s.TableColumns()[slices.Index(s.Table().Columns(), c)])
			}
			w.families = append(w.families, family)
		}
		if len(w.families) > 0 && p.Layout.Partitions() > 1 && !slices.Contains(w.families, nil) {
			h.tables[w.families[0]] = append(h.tables[w.families[0]], w)
		}
	}
	for family, wishes := range h.tables {
		var like []layout.Layout
		for _, w := range wishes {
			if slices.Equal(w.families, wishes[0].families) && sameStyle(w.layout, wishes[0].layout) && len(like) < mostJointLayouts {
				like = append(like, w.layout)
			}
		}
		wishes = slices.Clone(wishes[:min(len(wishes), mostTableWishes)])
		if len(like) > 2 {
			if coarse := layout.Coarsen(like...); coarse.Partitions() > 1 {
				wishes = slices.Insert(wishes, 0, wish{layout: coarse, families: wishes[0].families})
			}
		}
		h.tables[family] = wishes
	}
}

// keyFamilies returns the family of each key by which a node wants its inputs laid out, and the first input's keys.
func (h *hints) keyFamilies(node plan.Node) ([]*plan.Column, []plan.Expr) {
	var named, keys []plan.Expr
	switch n := node.(type) {
	case *plan.HashJoin:
		for _, k := range n.Spec().Keys {
			if keys, named = append(keys, k.Left), append(named, k.Left); h.familyOf(k.Left) == nil {
				named[len(named)-1] = k.Right
			}
		}
	case *plan.HashAggregate:
		keys, named = groupKeys(n), asExprs(n.Columns()[:len(n.Keys())])
	case *plan.Window:
		keys, named = n.PartitionBy(), n.PartitionBy()
	case *plan.Union:
		named = asExprs(n.Columns())
	case *plan.Repartition:
		named = n.Target().Keys
	case plan.Requirer:
		if needs := requirementsOf(n); len(needs) > 0 {
			keys, named = needs[0].Keys, needs[0].Keys
		}
	}
	return h.familiesOf(named), keys
}

// wishesBelow puts what a node could use itself before what its ancestors could.
func (e *enforcer) wishesBelow(node plan.Node, above []wish) []wish {
	families, keys := e.hints.keyFamilies(node)
	own := wish{families: families}
	if r, ok := node.(*plan.Repartition); ok {
		own.layout, above = r.Target().Layout, nil
	} else if hashed, ok := e.invented(keys); ok {
		own.layout = hashed.layout
	}
	if _, sampled := own.layout.(*layout.Sampled); own.layout == nil || sampled || len(families) == 0 || slices.Contains(families, nil) {
		return above
	}
	// Many joins on one key wish for the same thing.
	above = slices.DeleteFunc(slices.Clone(above), func(w wish) bool {
		return slices.Equal(w.families, own.families) && e.relate(w.layout, own.layout, len(families)).Kind == layout.Equal
	})
	return append([]wish{own}, above[:min(len(above), mostWishes-1)]...)
}

// invented is the layout for keys that have no better one: a hash of all that the rows fix.
func (e *enforcer) invented(keys []plan.Expr) (target, bool) {
	var t target
	var fixed []plan.Expr
	for i, key := range keys {
		if !plan.IsVolatile(key) {
			t.slots, fixed = append(t.slots, slot{position: i}), append(fixed, key)
		}
	}
	if len(fixed) == 0 || e.TargetPartitions == 1 {
		return t, false
	}
	p, err := plan.ByHash(e.TargetPartitions, fixed...)
	t.layout = p.Layout
	return t, err == nil
}

// wishedTargets adds the wishes whose keys are all among a node's.
func (e *enforcer) wishedTargets(list targets, families []*plan.Column, wishes []wish) targets {
	for _, w := range wishes {
		t := target{layout: e.withoutBounds(w.layout), owner: w.owner}
		for _, family := range w.families {
			if i := slices.Index(families, family); i >= 0 {
				t.slots = append(t.slots, slot{position: i})
			}
		}
		if len(t.slots) == len(w.families) && t.layout.Partitions() > 1 {
			list = e.addTarget(list, t)
		}
	}
	return list
}

func (h *hints) tableWishes(families []*plan.Column) []wish {
	var wishes []wish
	for _, family := range families {
		if wishes = append(wishes, h.tables[family]...); len(wishes) >= mostWishes {
			break
		}
	}
	return wishes
}

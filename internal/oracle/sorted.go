package oracle

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func init() { addStage(4, (*generator).sortedTables) }

// sortedTables joins and groups tables that are sorted alike by the usual keys, so that each step can use the order
// that the one before it gives. It leaves out the relation that it is given.
func (g *generator) sortedTables(*relation) *relation {
	ordering := mapped(g.usualKeys, func(string) layout.Order {
		return layout.Order{Descending: g.chance(0.2), NullsFirst: g.chance(0.5)}
	})
	partitions := pick(g, 1, 2, 3)
	scan := func() *relation {
		t := g.newTable()
		all := &relation{node: plan.NewEmpty(t.Columns()...), rows: t.rows}
		var order []plan.SortKey
		for i, name := range g.usualKeys {
			order = append(order, plan.SortKey{Expr: g.columnNamed(all, name), Order: ordering[i]})
		}
		exprs, _ := plan.SplitSortKeys(order)
		key := func(r placedRow) row { return (&relation{node: all.node, rows: []placedRow{r}}).evaluate(exprs)[0] }
		slices.SortStableFunc(t.rows, func(a, b placedRow) int { return compareKeys(key(a), key(b), ordering) })
		if g.chance(0.8) { // an exchange that routes rows would lose the order
			p := must(plan.ByHash(partitions, exprs[0]))
			for i, partition := range place(p.Layout, p.Keys, all.evaluate(p.Keys)) {
				t.rows[i].partition = partition
			}
			t.Table = must(t.WithPartitioning(p))
		}
		t.Table, g.tables = must(t.WithOrder(order...)), append(g.tables, t)
		return g.scanOf(t)
	}
	r := scan()
	for range 1 + g.IntN(3) {
		if g.chance(0.35) {
			r = g.over(r, g.aggregate)
		} else {
			r = g.join(r, scan())
		}
	}
	return r
}

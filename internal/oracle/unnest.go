package oracle

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

func init() { addStage(1, (*generator).unnest) }

func (g *generator) unnest(r *relation) *relation {
	list := g.columnNamed(r, "k")
	if list.Type().ID() != arrow.LIST {
		list = call(plan.OpList, list, g.columnLike(r, list))
		if g.chance(0.4) {
			list = call(plan.OpCase, g.condition(r, 0), list)
		}
	}
	element := plan.NewColumn("", pick(g, "k", "v"), list.Type().(*arrow.ListType).Elem())
	position := pick(g, nil, plan.NewColumn("", "n", int64Type))
	return g.add(must(plan.NewUnnest(r.node, list, element, position)), r)
}

func unnest(u *plan.Unnest, in *relation) (rows []row) {
	for _, at := range in.rows {
		for i, element := range in.cursor(at).eval(u.List()).items {
			element.blurred = element.blurred || in.cursor(at).eval(u.List()).blurred
			rows = append(rows, slices.Concat(at.row, row{element, integer(int64(i + 1))})[:len(u.Columns())])
		}
	}
	return rows
}

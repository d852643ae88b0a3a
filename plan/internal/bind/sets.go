package bind

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Union is [plan.NewUnion], which keeps duplicates.
func (b *Binder) Union(inputs ...plan.Node) (_ plan.Node, err error) {
	defer catch(&err)
	columns, inputs := b.widened("union", inputs)
	return b.union(columns, inputs...), nil
}

// Distinct keeps one of each set of equal rows.
func (b *Binder) Distinct(input plan.Node) (plan.Node, error) {
	return b.Aggregate(input, plan.Keep(input.Columns()...))
}

// Intersect gives the rows that both inputs have. With all, a row comes as often as in the input that has it less
// often, and otherwise once. Columns match by position, and nulls are equal.
func (b *Binder) Intersect(left, right plan.Node, all bool) (_ plan.Node, err error) {
	defer catch(&err)
	return b.compare("intersect", plan.Semi, left, right, all), nil
}

// Except gives the rows of the left that the right lacks. With all, each row of the right cancels only one.
func (b *Binder) Except(left, right plan.Node, all bool) (_ plan.Node, err error) {
	defer catch(&err)
	return b.compare("except", plan.Anti, left, right, all), nil
}

// compare first makes each side's rows distinct: by dropping duplicates or, with all, by numbering them.
func (b *Binder) compare(what string, kind plan.JoinKind, left, right plan.Node, all bool) plan.Node {
	columns, inputs := b.widened(what, []plan.Node{left, right})
	sides := slice.Map(inputs, func(input plan.Node) plan.Node {
		if !all {
			return b.distinct(input)
		}
		numbered, _ := b.numbered(input, input.Columns(), nil)
		return numbered
	})
	var conditions []plan.Expr
	for i, c := range sides[0].Columns() {
		conditions = append(conditions, call(plan.OpNotDistinct, c, sides[1].Columns()[i]))
	}
	return b.keep(b.join(kind, nil, sides[0], sides[1], conditions...), sides[0].Columns()[:len(columns)])
}

// widened casts the inputs to the types that they have in common. It also returns new columns of those types,
// named as the first input's.
func (b *Binder) widened(what string, inputs []plan.Node) ([]*plan.Column, []plan.Node) {
	columns := slices.Clone(inputs[0].Columns())
	for i, input := range inputs {
		if n := len(input.Columns()); n != len(columns) {
			fail("input %d of the %s has %s, where %d are needed", i+1, what, text.Count(n, "column"), len(columns))
		}
		for k, c := range input.Columns() {
			t, ok := plan.CommonType(columns[k].Type(), c.Type())
			if !ok {
				fail("input %d of the %s has %v as %s, where %v is %s", i+1, what, c, plan.TypeName(c.Type()), columns[k], plan.TypeName(columns[k].Type()))
			}
			columns[k] = plan.NewColumn(columns[k].Qualifier(), columns[k].Name(), t)
		}
	}
	return columns, slice.Map(inputs, func(input plan.Node) plan.Node {
		projections, changed := plan.Keep(input.Columns()...), false
		for k, c := range input.Columns() {
			if cast := must(plan.NewCast(c, columns[k].Type())); cast != plan.Expr(c) {
				projections[k], changed = plan.As(cast, c.Name()), true
			}
		}
		if !changed {
			return input
		}
		return b.project(input, projections...)
	})
}

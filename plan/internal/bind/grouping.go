package bind

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// GroupingSets aggregates once by each set of keys, in one pass over the input. A set lists positions in keys, and
// the keys that it lacks are null in its rows. The keys must define new columns. The output has the keys,
// then set, an int32 column that holds the position of each row's set, and then the measures.
//
// Each row is repeated for each set, before any row moves: partial aggregation then shrinks every set where its rows lie.
func (b *Binder) GroupingSets(input plan.Node, keys []plan.Projection, sets [][]int, set *plan.Column, measures ...plan.Measure) (_ plan.Node, err error) {
	defer catch(&err)
	// Keys and arguments are computed once, before their row is repeated.
	var computed []plan.Projection
	compute := func(e plan.Expr, name string) plan.Expr {
		i := slices.IndexFunc(computed, func(p plan.Projection) bool { return plan.Equal(p.Expr, e) && !plan.IsVolatile(e) })
		if c, bare := e.(*plan.Column); i < 0 && bare && slices.Contains(input.Columns(), c) {
			i, computed = len(computed), append(computed, plan.Keep(c)...)
		} else if i < 0 {
			i, computed = len(computed), append(computed, plan.As(e, name))
		}
		return computed[i].Column
	}
	keys = slice.Map(keys, func(key plan.Projection) plan.Projection {
		return plan.Projection{Column: key.Column, Expr: compute(key.Expr, key.Column.Name())}
	})
	empty := setsWhere(sets, func(set []int) bool { return len(set) == 0 })
	measures = slice.Map(measures, func(m plan.Measure) plan.Measure {
		if m.Args = slices.Clone(m.Args); len(m.Args) == 0 && empty != nil {
			m.Args = []plan.Expr{yes}
		}
		for i, arg := range m.Args {
			if _, constant := arg.(*plan.Literal); !constant || i == 0 {
				m.Args[i] = compute(arg, "argument")
			}
		}
		return m
	})
	number := twin(set)
	rows := b.unnest(must(b.Project(input, computed...)), call(plan.OpList, setsWhere(sets, func([]int) bool { return true })...), number, nil)
	read := same[plan.Expr]
	if empty != nil {
		// An empty set has a row even if the input has none. It is made from a row of nulls, which no aggregate counts.
		padding := b.unnest(b.Unit(), call(plan.OpList, empty...), twin(set), nil)
		nulls := slice.Map(computed, func(p plan.Projection) plan.Projection { return plan.As(null(p.Column.Type()), p.Column.Name()) })
		united, renamed := slice.Map(rows.Columns(), twin), substitution{}
		for i, c := range rows.Columns() {
			renamed[c] = united[i]
		}
		rows, read = b.union(united, rows, b.project(padding, append(nulls, plan.Keep(padding.Columns()...)...)...)), renamed.apply
	}
	for k, key := range keys {
		if having := setsWhere(sets, func(set []int) bool { return slices.Contains(set, k) }); len(having) < len(sets) {
			keys[k].Expr = when(call(plan.OpIn, append([]plan.Expr{number}, having...)...), key.Expr)
		}
	}
	keys = append(keys, plan.Projection{Column: set, Expr: number})
	return b.aggregate(rows, mapProjections(keys, read), mapMeasures(measures, read)...), nil
}

// NewSetColumn returns a column for [Binder.GroupingSets] to define.
func NewSetColumn() *plan.Column {
	return plan.NewColumn("", "grouping_set", arrow.PrimitiveTypes.Int32)
}

// setsWhere returns the positions of some sets, as literals.
func setsWhere(sets [][]int, wanted func(set []int) bool) (positions []plan.Expr) {
	for i, set := range sets {
		if wanted(set) {
			positions = append(positions, integer(int64(i)))
		}
	}
	return positions
}

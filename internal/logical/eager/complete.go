package eager

import (
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Complete is a split whose lower step is a logical aggregate. It must meet only rows that the original did,
// so it suits what repeats or gathers rows, and no join.
type Complete struct{ split *Split }

// NewComplete reports false if a measure cannot be merged, or if a part of a sum could overflow.
func NewComplete(a *plan.Aggregate) (Complete, bool) {
	b := builder{complete: true}
	split, ok := b.split(a.Keys(), a.Measures())
	return Complete{split}, ok
}

// Reads lists the columns by which the lower step must group.
func (c Complete) Reads() []*plan.Column { return c.split.Reads() }

// States lists the columns that the upper step reads besides.
func (c Complete) States() []*plan.Column { return c.split.States() }

// Measures returns those of a lower step, with new columns, over an input that calls the aggregate's columns by other names.
func (c Complete) Measures(renamed map[*plan.Column]plan.Expr) ([]plan.Measure, error) {
	measures := make([]plan.Measure, len(c.split.states))
	for i, m := range c.split.states {
		args, err := slice.TryMap(m.Args, func(arg plan.Expr) (plan.Expr, error) { return plan.Substitute(arg, renamed) })
		if err != nil {
			return nil, err
		}
		m.Column, m.Args = plan.NewColumn("", m.Column.Name(), m.Column.Type()), args
		measures[i] = m
	}
	return measures, nil
}

// Above returns the upper step, with the aggregate's own columns.
func (c Complete) Above(input plan.Node) (plan.Node, error) {
	upper, err := plan.NewAggregate(input, c.split.keys, c.split.merges...)
	if err != nil {
		return nil, err
	}
	return c.split.finish(upper)
}

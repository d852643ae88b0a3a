package plan

import (
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// Filter keeps the rows for which a condition is true, in their order.
type Filter struct {
	unary
	condition Expr
}

// NewFilter returns a filter.
func NewFilter(input Node, condition Expr) (*Filter, error) {
	f, err := newFilter(input, condition)
	if err != nil {
		return nil, err
	}
	return f, checkPartitionID(input, condition)
}

func newFilter(input Node, condition Expr) (*Filter, error) {
	u, err := over("filter", input)
	if err != nil {
		return nil, err
	}
	if condition, err = asCondition(condition); err != nil {
		return nil, err
	}
	return &Filter{unary: u, condition: condition}, scopeOf(u.columns).reads("filter", condition)
}

// Condition returns the condition.
func (f *Filter) Condition() Expr { return f.condition }

// WithInputs implements [Node].
func (f *Filter) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(f, inputs, func(input Node) (*Filter, error) { return newFilter(input, f.condition) })
}

func (f *Filter) String() string { return "Filter " + f.condition.String() }

// Projection defines an output column by an expression. Where the two are the same column, it is passed on.
type Projection struct {
	Column *Column
	Expr   Expr
}

// As returns a projection of e to a new column.
func As(e Expr, name string) Projection {
	if present([]Expr{e}) != nil {
		return Projection{}
	}
	return Projection{Column: NewColumn("", name, e.Type()), Expr: e}
}

// Keep returns projections that pass columns on.
func Keep(columns ...*Column) []Projection {
	return slice.Map(columns, func(c *Column) Projection { return Projection{Column: c, Expr: c} })
}

func (p Projection) passes() bool { return p.Expr == Expr(p.Column) }

func (p Projection) String() string {
	if p.passes() {
		return p.Column.String()
	}
	return defined(p.Expr.String(), p.Column)
}

func defined(text string, c *Column) string {
	if text == c.name {
		return text
	}
	return text + " as " + c.String()
}

func splitProjections(projections []Projection) ([]*Column, []Expr, error) {
	columns, exprs := make([]*Column, len(projections)), make([]Expr, len(projections))
	for i, p := range projections {
		if err := present([]Expr{p.Column, p.Expr}); err != nil {
			return nil, nil, err
		}
		if !typesEqual(p.Column.typ, p.Expr.Type()) {
			return nil, nil, fmt.Errorf("column %v is %s, but %s is %s", p.Column, TypeName(p.Column.typ), brief(p.Expr), TypeName(p.Expr.Type()))
		}
		columns[i], exprs[i] = p.Column, p.Expr
	}
	return columns, exprs, nil
}

// Project computes its columns from each row, keeping the rows' order.
type Project struct {
	unary
	projections []Projection
	exprs       []Expr
}

// NewProject returns a projection. It may have no columns.
func NewProject(input Node, projections ...Projection) (*Project, error) {
	p, err := newProject(input, slices.Clone(projections))
	if err != nil {
		return nil, err
	}
	return p, checkPartitionID(input, p.exprs...)
}

func newProject(input Node, projections []Projection) (*Project, error) {
	u, err := over("project", input)
	if err != nil {
		return nil, err
	}
	in, p := scopeOf(u.columns), &Project{unary: u, projections: projections}
	if p.columns, p.exprs, err = splitProjections(projections); err != nil {
		return nil, err
	}
	if err := in.reads("project", p.exprs...); err != nil {
		return nil, err
	}
	return p, in.define(p.columns, func(i int) bool { return projections[i].passes() })
}

// Projections returns the definition of each output column.
func (p *Project) Projections() []Projection { return p.projections }

// Exprs returns the expression of each output column.
func (p *Project) Exprs() []Expr { return p.exprs }

// WithInputs implements [Node].
func (p *Project) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(p, inputs, func(input Node) (*Project, error) { return newProject(input, p.projections) })
}

func (p *Project) String() string {
	if len(p.projections) == 0 {
		return "Project no columns"
	}
	return "Project " + join(p.projections)
}

package dsl

import (
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (b *binder) stage(input plan.Node, stage *stageSyntax) (plan.Node, error) {
	switch {
	case stage.Join != nil:
		return b.join(input, stage.Join)
	case stage.Union != nil:
		return b.union(input, stage.Union)
	case stage.Distinct:
		return b.plans.Distinct(input)
	case stage.Compare != nil:
		return b.compare(input, stage.Compare)
	case stage.Limit != nil && stage.Limit.Offset != nil:
		return b.plans.Limit(input, stage.Limit.Count.value, stage.Limit.Offset.value)
	case stage.Limit != nil:
		return b.plans.Limit(input, stage.Limit.Count.value, 0)
	case stage.Write != nil:
		return nil, errors.New("write gives no rows, so it can only be the last stage of a statement's own pipeline")
	}
	s := b.scopeOf(input.Columns())
	s.hoistsPartitionID = stage.Filter == nil && stage.Project == nil
	switch {
	case stage.Filter != nil:
		condition, err := s.expr(stage.Filter)
		if err != nil {
			return nil, err
		}
		filter, err := b.plans.Filter(input, condition)
		return filter, locate(stage.Filter.start(), err)
	case stage.Project != nil:
		projections, err := s.projections(stage.Project)
		if err != nil {
			return nil, err
		}
		return b.plans.Project(input, projections...)
	case stage.Aggregate != nil:
		return s.aggregate(input, stage.Aggregate)
	case stage.Window != nil:
		return s.window(input, stage.Window)
	case stage.Sort != nil:
		return s.sort(input, stage.Sort)
	case stage.Unnest != nil:
		return s.unnestStage(input, stage.Unnest)
	}
	target, err := s.partitioning(stage.Repartition)
	if err != nil {
		return nil, err
	}
	return s.build(input, func(in plan.Node) (plan.Node, error) { return b.plans.Repartition(in, target) })
}

var joinKinds = map[string]plan.JoinKind{
	"": plan.Inner, "inner": plan.Inner, "cross": plan.Inner,
	"left": plan.Left, "right": plan.Right, "full": plan.Full, "semi": plan.Semi, "anti": plan.Anti,
	"leftsemi": plan.Semi, "leftanti": plan.Anti,
}

func (b *binder) join(left plan.Node, j *joinSyntax) (plan.Node, error) {
	kind := strings.ToLower(j.Kind)
	if kind == "cross" && j.On != nil {
		return nil, errorAt(j.On.start(), `a cross join takes no condition; use "join" with "on"`)
	}
	if kind != "cross" && j.On == nil {
		return nil, errorAt(j.EndPos.Offset, `the join has no condition; expected "on", or "cross join" to pair all rows`)
	}
	right, err := b.pipeline(j.Right.Pipeline, j.Alias)
	if err != nil {
		return nil, err
	}
	s := b.scopeOf(slices.Concat(left.Columns(), right.Columns()))
	s.hoistsPartitionID = true
	var condition plan.Expr
	if j.On != nil {
		if condition, err = s.expr(j.On); err != nil {
			return nil, err
		}
	}
	return s.build(left, func(in plan.Node) (plan.Node, error) { return b.plans.Join(joinKinds[kind], in, right, condition) })
}

func (b *binder) union(first plan.Node, others []*inputSyntax) (plan.Node, error) {
	inputs, err := slice.TryMap(others, func(other *inputSyntax) (plan.Node, error) { return b.pipeline(other.Pipeline, nil) })
	if err != nil {
		return nil, err
	}
	return b.plans.Union(append([]plan.Node{first}, inputs...)...)
}

func (b *binder) compare(left plan.Node, c *compareSyntax) (plan.Node, error) {
	right, err := b.pipeline(c.Right.Pipeline, nil)
	switch {
	case err != nil:
		return nil, err
	case c.Intersect:
		return b.plans.Intersect(left, right, c.All)
	}
	return b.plans.Except(left, right, c.All)
}

func (s *scope) unnestStage(input plan.Node, u *unnestSyntax) (plan.Node, error) {
	list, elementType, err := s.list(u.List.Expr)
	if err != nil {
		return nil, err
	}
	element, position := plan.NewColumn("", "unnest", elementType), (*plan.Column)(nil)
	if u.List.Name != nil {
		element = plan.NewColumn("", u.List.Name.text, elementType)
	}
	if u.Position != nil {
		position = plan.NewColumn("", u.Position.text, arrow.PrimitiveTypes.Int64)
	}
	return s.build(input, func(in plan.Node) (plan.Node, error) { return s.plans.Unnest(in, list, element, position) })
}

// projections binds a list of items. A bare column is passed on, and so keeps its alias.
func (s *scope) projections(items []*itemSyntax) ([]plan.Projection, error) {
	var projections []plan.Projection
	own, passed := slice.Set(s.columns), map[*plan.Column]bool{}
	pass := func(columns ...*plan.Column) {
		for _, c := range columns {
			if passed[c] || !own[c] {
				projections = append(projections, plan.As(c, c.Name()))
			} else {
				projections, passed[c] = append(projections, plan.Projection{Column: c, Expr: c}), true
			}
		}
	}
	for _, item := range items {
		if item.Expr.kind == starExpr && item.Name == nil {
			columns, err := s.star(item.Expr)
			if err != nil {
				return nil, err
			}
			pass(columns...)
			continue
		}
		e, err := s.expr(item.Expr)
		if err != nil {
			return nil, err
		}
		if c, isColumn := e.(*plan.Column); isColumn && item.Name == nil && c != s.partitionID && !s.plans.HasSubquery(c) {
			pass(c)
		} else {
			projections = append(projections, plan.As(e, item.outputName()))
		}
	}
	return projections, nil
}

func (s *scope) star(e *expr) (columns []*plan.Column, err error) {
	switch {
	case e.args == nil && s.visible != nil:
		columns = s.visible
	case e.args == nil:
		columns = s.columns
	case e.args[0].kind == nameExpr:
		columns, err = s.ofAlias(e.args[0].name())
	default:
		err = errorAt(e.at, "expected an alias before .*")
	}
	if err != nil {
		return nil, err
	}
	return columns, s.grow(e.at, 0, len(columns))
}

// outputName is the name after "as", or else a field's name, or else the expression as it was written.
func (item *itemSyntax) outputName() string {
	if item.Name != nil {
		return item.Name.text
	}
	if item.Expr.kind == fieldExpr {
		return item.Expr.text
	}
	var spelling strings.Builder
	end := item.Tokens[0].Pos.Offset
	for _, t := range item.Tokens {
		if t.Pos.Offset > end {
			spelling.WriteByte(' ')
		}
		spelling.WriteString(t.Value)
		end = t.Pos.Offset + len(t.Value)
	}
	return text.Shorten(spelling.String(), 100)
}

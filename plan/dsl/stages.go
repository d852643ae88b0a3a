package dsl

import (
	"errors"
	"slices"
	"strings"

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
		return plan.NewAggregate(input, plan.Keep(input.Columns()...))
	case stage.Limit != nil && stage.Limit.Offset != nil:
		return plan.NewLimit(input, stage.Limit.Count.value, stage.Limit.Offset.value)
	case stage.Limit != nil:
		return plan.NewLimit(input, stage.Limit.Count.value, 0)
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
		filter, err := plan.NewFilter(input, condition)
		return filter, locate(stage.Filter.start(), err)
	case stage.Project != nil:
		projections, err := s.projections(stage.Project)
		if err != nil {
			return nil, err
		}
		return plan.NewProject(input, projections...)
	case stage.Aggregate != nil:
		return s.aggregate(input, stage.Aggregate)
	case stage.Window != nil:
		return s.window(input, stage.Window)
	case stage.Sort != nil:
		keys, err := s.sortKeys(stage.Sort)
		if err != nil {
			return nil, err
		}
		return build(s, input, func(in plan.Node) (*plan.Sort, error) { return plan.NewSort(in, keys...) })
	}
	target, err := s.partitioning(stage.Repartition)
	if err != nil {
		return nil, err
	}
	return build(s, input, func(in plan.Node) (*plan.Repartition, error) { return plan.NewRepartition(in, target) })
}

var joinKinds = map[string]plan.JoinKind{
	"": plan.Inner, "inner": plan.Inner, "cross": plan.Inner,
	"left": plan.Left, "right": plan.Right, "full": plan.Full, "semi": plan.Semi, "anti": plan.Anti,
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
	return build(s, left, func(in plan.Node) (*plan.Join, error) { return plan.NewJoin(joinKinds[kind], in, right, condition) })
}

func (b *binder) union(first plan.Node, others []*inputSyntax) (plan.Node, error) {
	inputs := []plan.Node{first}
	for _, other := range others {
		input, err := b.pipeline(other.Pipeline, nil)
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return plan.NewUnion(inputs...)
}

// projections binds a list of items. A bare column is passed on, and so keeps its alias.
func (s *scope) projections(items []*itemSyntax) ([]plan.Projection, error) {
	var projections []plan.Projection
	passed := map[*plan.Column]bool{}
	pass := func(columns ...*plan.Column) {
		for _, c := range columns {
			if passed[c] {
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
		if c, isColumn := e.(*plan.Column); isColumn && item.Name == nil && c != s.partitionID {
			pass(c)
		} else {
			projections = append(projections, plan.As(e, item.outputName()))
		}
	}
	return projections, nil
}

func (s *scope) star(e *expr) (columns []*plan.Column, err error) {
	switch {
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

package substrait

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// placement says which exchanges can be seen from above. The rest are left out, for the optimizer to choose afresh.
type placement uint8

const (
	keepNone  placement = iota
	keepKeyed           // the result's own layout
	keepAll             // partition_id() is read
)

// input imports the relation in the named field of another.
func (im *importer) input(field string, rel *pb.Rel, keep placement) (relation, error) {
	r, err := im.relation(rel, keep)
	if err == nil && r.partial {
		err = errUnfinished
	}
	return r, within(field, err)
}

func (im *importer) relation(rel *pb.Rel, keep placement) (relation, error) {
	if im.depth += 2; im.depth > maxDepth {
		return relation{}, errTooDeep
	}
	defer func() { im.depth -= 2 }()
	body := bodyOf(rel)
	r, err := im.body(rel, keep)
	if len(im.enclosing) == 0 {
		im.binder = bind.Binder{} // every subquery is joined, and the binder's limit is for each relation's own
	}
	if body == nil {
		return r, err
	}
	if err == nil {
		err = errors.Join(checkKnown(body), im.spend(10+len(r.node.Columns())+len(r.fields)))
	}
	if c, ok := body.(interface {
		GetCommon() *pb.RelCommon
		GetAdvancedExtension() *extensions.AdvancedExtension
	}); ok && err == nil {
		err = errors.Join(checkExtension(c.GetAdvancedExtension()), checkExtension(c.GetCommon().GetAdvancedExtension()))
		if emit := c.GetCommon().GetEmit(); emit != nil && err == nil {
			r.fields, err = pick(r.fields, emit.GetOutputMapping())
			err = within("emit", err)
		}
	}
	if err != nil {
		name, _ := variant(rel)
		return r, within(name, err)
	}
	return r, nil
}

// bodyOf returns the message that variant does, without protobuf's reflection, which is slow.
func bodyOf(rel *pb.Rel) proto.Message {
	if rel.GetRelType() == nil {
		return nil
	}
	return reflect.ValueOf(rel.GetRelType()).Elem().Field(0).Interface().(proto.Message)
}

func pick[T any, I int32 | uint32](from []T, positions []I) ([]T, error) {
	picked := make([]T, len(positions))
	for i, p := range positions {
		if p < 0 || int(p) >= len(from) {
			return nil, fmt.Errorf("field %d is out of range: there are %d", p, len(from))
		}
		picked[i] = from[p]
	}
	return picked, nil
}

func (im *importer) body(rel *pb.Rel, keep placement) (relation, error) {
	switch r := rel.GetRelType().(type) {
	case *pb.Rel_Read:
		return im.read(r.Read)
	case *pb.Rel_Filter:
		input, err := im.relation(r.Filter.GetInput(), im.placementUnder(keep, r.Filter.GetCondition()))
		if err != nil {
			return relation{}, within("input", err)
		}
		input, err = im.filter(input, r.Filter.GetCondition())
		return input, within("condition", err)
	case *pb.Rel_Project:
		return im.project(r.Project, keep)
	case *pb.Rel_Fetch:
		return im.fetch(r.Fetch)
	case *pb.Rel_Sort:
		return im.sort(r.Sort)
	case *pb.Rel_Aggregate:
		return im.aggregate(r.Aggregate)
	case *pb.Rel_Window:
		return im.window(r.Window)
	case *pb.Rel_Set:
		return im.set(r.Set)
	case *pb.Rel_Exchange:
		return im.exchange(r.Exchange, keep)
	case *pb.Rel_Cross:
		return im.join(r.Cross, joinSpec{kind: "JOIN_TYPE_INNER"})
	case *pb.Rel_Join:
		return im.join(r.Join, joinSpec{kind: r.Join.GetType().String(), on: r.Join.GetExpression(), after: r.Join.GetPostJoinFilter()})
	case *pb.Rel_NestedLoopJoin:
		return im.join(r.NestedLoopJoin, joinSpec{kind: r.NestedLoopJoin.GetType().String(), on: r.NestedLoopJoin.GetExpression()})
	case *pb.Rel_HashJoin:
		return im.keyedJoin(r.HashJoin, r.HashJoin.GetType().String())
	case *pb.Rel_MergeJoin:
		return im.keyedJoin(r.MergeJoin, r.MergeJoin.GetType().String())
	case *pb.Rel_Reference:
		target, err := pick(im.plan.GetRelations(), []int32{r.Reference.GetSubtreeOrdinal()})
		if err != nil {
			return relation{}, fmt.Errorf("the plan has no relation %d", r.Reference.GetSubtreeOrdinal())
		}
		return im.relation(target[0].GetRel(), keep)
	}
	return relation{}, unsupportedVariant("relation", rel)
}

// placementUnder gives the placement of the input of a filter or project with these expressions.
func (im *importer) placementUnder(keep placement, exprs ...*pb.Expression) placement {
	if im.usesPartitionID && slices.ContainsFunc(exprs, func(e *pb.Expression) bool {
		return contains(e, func(m proto.Message) bool {
			call, ok := m.(*pb.Expression_ScalarFunction)
			return ok && im.functions[call.GetFunctionReference()] == partitionID
		})
	}) {
		return keepAll
	}
	return keep
}

func (im *importer) filter(input relation, condition *pb.Expression) (relation, error) {
	s := im.scope(input)
	test, err := s.expression(condition)
	if err == nil && s.partial {
		s.node, err = filterPartial(s.node, test)
	} else if err == nil {
		s.node, err = im.binder.Filter(s.node, test)
	}
	return s.relation, err
}

func (im *importer) project(rel *pb.ProjectRel, keep placement) (relation, error) {
	input, err := im.relation(rel.GetInput(), im.placementUnder(keep, rel.GetExpressions()...))
	if err != nil {
		return relation{}, within("input", err)
	}
	s := im.scope(input)
	exprs, err := s.expressions("expressions", rel.GetExpressions())
	if err != nil {
		return relation{}, err
	}
	im.sets.noteEmit(rel.GetCommon().GetEmit().GetOutputMapping(), len(input.fields), len(exprs))
	if !im.replaces {
		exprs = append(input.exprs(), exprs...)
	}
	r, err := im.computed(s.node, exprs)
	if r.partial = input.partial; r.partial && r.node != input.node { // it may only pass states on
		return relation{}, within("input", errUnfinished)
	}
	return r, err
}

// computed returns the relation whose fields are exprs, adding a project only if one is not yet a column.
func (im *importer) computed(node plan.Node, exprs []plan.Expr) (relation, error) {
	if slices.EqualFunc(exprs, node.Columns(), func(e plan.Expr, c *plan.Column) bool { return e == plan.Expr(c) }) {
		return relation{node: node, fields: slices.Clone(node.Columns())}, nil
	}
	projections, fields := im.projections(node, exprs)
	if !slices.ContainsFunc(projections, func(p plan.Projection) bool { return p.Expr != plan.Expr(p.Column) }) {
		return relation{node: node, fields: fields}, nil
	}
	project, err := im.binder.Project(node, projections...)
	return relation{node: project, fields: fields}, err
}

// projections defines a column for each expression, passing on once each that is a column of the input.
func (im *importer) projections(input plan.Node, exprs []plan.Expr) (projections []plan.Projection, fields []*plan.Column) {
	projections, fields = make([]plan.Projection, 0, len(exprs)), make([]*plan.Column, 0, len(exprs))
	passed := smallmap.New[*plan.Column, bool](len(input.Columns()))
	for _, c := range input.Columns() {
		passed.Set(c, false)
	}
	for _, e := range exprs {
		c, _ := e.(*plan.Column)
		done, own := passed.Lookup(c)
		if own {
			passed.Set(c, true)
		} else {
			c = plan.NewColumn("", im.name("expr"), e.Type())
		}
		if !done {
			projections = append(projections, plan.Projection{Column: c, Expr: e})
		}
		fields = append(fields, c)
	}
	return projections, fields
}

//nolint:staticcheck // Most producers still write the deprecated count and offset.
func (im *importer) fetch(rel *pb.FetchRel) (relation, error) {
	r, err := im.input("input", rel.GetInput(), keepNone)
	if err != nil {
		return relation{}, err
	}
	count := int64(math.MaxInt64)
	if c, ok := rel.GetCountMode().(*pb.FetchRel_Count); ok && c.Count != -1 {
		count = c.Count
	}
	count, countErr := im.wholeNumber(rel.GetCountExpr(), count)
	offset, offsetErr := im.wholeNumber(rel.GetOffsetExpr(), rel.GetOffset())
	if countErr != nil {
		return relation{}, within("count_expr", countErr)
	} else if offsetErr != nil {
		return relation{}, within("offset_expr", offsetErr)
	}
	r.node, err = im.binder.Limit(r.node, count, offset)
	return r, err
}

// wholeNumber evaluates a constant, giving otherwise if it is absent or null.
func (im *importer) wholeNumber(e *pb.Expression, otherwise int64) (int64, error) {
	if e == nil {
		return otherwise, nil
	}
	expr, err := im.scope(relation{}).expression(e)
	if err != nil {
		return 0, err
	}
	v, err := eval.Constant(expr)
	if err != nil || v.IsNull() {
		return otherwise, err
	}
	if n, ok := v.As(arrow.PrimitiveTypes.Int64); ok {
		return n.Int(), nil
	}
	return 0, fmt.Errorf("a whole number is needed, not %s", plan.TypeName(expr.Type()))
}

func (im *importer) sort(rel *pb.SortRel) (relation, error) {
	input, err := im.input("input", rel.GetInput(), keepNone)
	if err != nil {
		return relation{}, err
	}
	s := im.scope(input)
	keys, err := s.sortKeys(rel.GetSorts())
	if err == nil && len(keys) > 0 {
		s.node, err = im.binder.Sort(s.node, keys...)
	}
	return s.relation, err
}

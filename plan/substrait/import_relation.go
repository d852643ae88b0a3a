package substrait

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/plan"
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
	name, body := variant(rel)
	r, err := im.body(rel, keep)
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
	return r, within(name, err)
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
		input, err := im.input("input", r.Filter.GetInput(), im.placementUnder(keep, r.Filter.GetCondition()))
		if err != nil {
			return relation{}, err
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
	conditions, err := s.conjuncts(condition, nil)
	if err != nil || len(conditions) == 0 {
		return s.relation, err
	}
	all, err := plan.And(conditions...)
	if err != nil {
		return relation{}, err
	}
	s.node, err = plan.NewFilter(s.node, all)
	return s.relation, err
}

func (im *importer) project(rel *pb.ProjectRel, keep placement) (relation, error) {
	input, err := im.input("input", rel.GetInput(), im.placementUnder(keep, rel.GetExpressions()...))
	if err != nil {
		return relation{}, err
	}
	s := im.scope(input)
	exprs, err := s.expressions("expressions", rel.GetExpressions())
	if err != nil {
		return relation{}, err
	}
	if !im.replaces {
		exprs = append(input.exprs(), exprs...)
	}
	return im.computed(s.node, exprs)
}

// computed returns the relation whose fields are exprs, adding a project only if one is not yet a column.
func (im *importer) computed(node plan.Node, exprs []plan.Expr) (relation, error) {
	fields := make([]*plan.Column, len(exprs))
	for i, e := range exprs {
		fields[i], _ = e.(*plan.Column)
	}
	if !slices.Contains(fields, nil) {
		return relation{node: node, fields: fields}, nil
	}
	projections, fields := im.projections(exprs)
	project, err := plan.NewProject(node, projections...)
	return relation{node: project, fields: fields}, err
}

// projections defines a column for each expression, passing on each that is one already, once.
func (im *importer) projections(exprs []plan.Expr) (projections []plan.Projection, fields []*plan.Column) {
	projections, fields = make([]plan.Projection, 0, len(exprs)), make([]*plan.Column, 0, len(exprs))
	passed := make(map[*plan.Column]bool, len(exprs))
	for _, e := range exprs {
		c, ok := e.(*plan.Column)
		if !ok {
			c = plan.NewColumn("", im.name("expr"), e.Type())
		}
		if !passed[c] {
			projections = append(projections, plan.Projection{Column: c, Expr: e})
		}
		fields, passed[c] = append(fields, c), true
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
	r.node, err = plan.NewLimit(r.node, count, offset)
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
		s.node, err = plan.NewSort(s.node, keys...)
	}
	return s.relation, err
}

func (im *importer) set(rel *pb.SetRel) (r relation, err error) {
	inputs := make([]relation, len(rel.GetInputs()))
	for i, input := range rel.GetInputs() {
		if inputs[i], err = im.relation(input, keepNone); err == nil && inputs[i].partial && rel.GetOp() != pb.SetRel_SET_OP_UNION_ALL {
			err = errUnfinished
		}
		if err != nil {
			return relation{}, withinItem("inputs", i, err)
		}
	}
	if slices.ContainsFunc(inputs, func(input relation) bool { return input.partial }) {
		return im.unionOfPartials(inputs)
	}
	if len(inputs) == 0 {
		return relation{}, errors.New("a set operation has no input")
	}
	switch op := rel.GetOp(); op {
	case pb.SetRel_SET_OP_UNION_ALL:
		return union(inputs)
	case pb.SetRel_SET_OP_UNION_DISTINCT:
		r, err = union(inputs)
	case pb.SetRel_SET_OP_MINUS_PRIMARY:
		r, err = matching(plan.Anti, inputs[0], inputs[1:]...)
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET:
		r, err = matching(plan.Semi, inputs[0], inputs[1:]...)
	case pb.SetRel_SET_OP_INTERSECTION_PRIMARY:
		if r, err = union(inputs[1:]); err == nil {
			r, err = matching(plan.Semi, inputs[0], r)
		}
	default:
		err = unsupported("the set operation " + op.String())
	}
	if err != nil {
		return relation{}, err
	}
	keys, _ := im.projections(r.exprs())
	r.node, err = plan.NewAggregate(r.node, keys)
	return r, err
}

func union(inputs []relation) (_ relation, err error) {
	nodes := make([]plan.Node, len(inputs))
	for i, input := range inputs {
		if nodes[i], err = input.exactly(input.exprs(), nil); err != nil {
			return relation{}, err
		}
	}
	u, err := plan.NewUnion(nodes...)
	if err != nil {
		return relation{}, err
	}
	return relation{node: u, fields: u.Columns()}, nil
}

// matching keeps the rows of r that each of the others has, or that none has. A null matches a null.
func matching(kind plan.JoinKind, r relation, others ...relation) (_ relation, err error) {
	for _, other := range others {
		if len(other.fields) != len(r.fields) {
			return relation{}, fmt.Errorf("the inputs of a set operation have %d and %d fields", len(r.fields), len(other.fields))
		}
		var b builder
		conditions := make([]plan.Expr, len(r.fields))
		for i := range conditions {
			conditions[i] = b.call(plan.OpNotDistinct, r.fields[i], other.fields[i])
		}
		if r.node, err = b.join(kind, r.node, other.node, conditions); err != nil {
			return relation{}, err
		}
	}
	return r, nil
}

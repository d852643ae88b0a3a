package substrait

import (
	"errors"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/plan"
)

// subquery returns an expression that stands for a subquery. The binder joins it to the input of the node that reads it.
func (s *scope) subquery(q *pb.Expression_Subquery) (plan.Expr, error) {
	if s.node == nil && s.fields == nil {
		return nil, unsupported("a subquery in this place")
	}
	query, err := s.subqueryInput(q)
	if err != nil {
		return nil, err
	}
	binder := &s.im.binder
	switch kind := q.GetSubqueryType().(type) {
	case *pb.Expression_Subquery_InPredicate_:
		needles, err := s.expressions("needles", kind.InPredicate.GetNeedles())
		if err != nil {
			return nil, err
		}
		return binder.Any(plan.OpEqual, needles, query)
	case *pb.Expression_Subquery_SetPredicate_:
		switch op := kind.SetPredicate.GetPredicateOp(); op {
		case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_EXISTS:
			return binder.Exists(query), nil
		case pb.Expression_Subquery_SetPredicate_PREDICATE_OP_UNIQUE:
			return s.im.unique(query)
		default:
			return nil, unsupported("the set predicate " + op.String())
		}
	case *pb.Expression_Subquery_SetComparison_:
		return s.setComparison(kind.SetComparison, query)
	}
	return binder.Scalar(query)
}

// subqueryInput imports the relation of any kind of subquery, whose outer references may read the scope.
func (s *scope) subqueryInput(q *pb.Expression_Subquery) (plan.Node, error) {
	im := s.im
	im.enclosing = append(im.enclosing, s.fields)
	defer func() { im.enclosing = im.enclosing[:len(im.enclosing)-1] }()
	name, body := variant(q)
	for _, rel := range []*pb.Rel{q.GetScalar().GetInput(), q.GetInPredicate().GetHaystack(), q.GetSetPredicate().GetTuples(), q.GetSetComparison().GetRight()} {
		if rel == nil {
			continue
		}
		r, err := im.input(name, rel, keepNone)
		if err == nil {
			err = checkKnown(body)
		}
		if err != nil {
			return nil, err
		}
		return im.whole(r)
	}
	return nil, errors.New("the subquery has no relation")
}

var comparisons = map[pb.Expression_Subquery_SetComparison_ComparisonOp]plan.Op{
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_EQ: plan.OpEqual, pb.Expression_Subquery_SetComparison_COMPARISON_OP_NE: plan.OpNotEqual,
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_LT: plan.OpLess, pb.Expression_Subquery_SetComparison_COMPARISON_OP_LE: plan.OpLessEqual,
	pb.Expression_Subquery_SetComparison_COMPARISON_OP_GT: plan.OpGreater, pb.Expression_Subquery_SetComparison_COMPARISON_OP_GE: plan.OpGreaterEqual,
}

func (s *scope) setComparison(c *pb.Expression_Subquery_SetComparison, query plan.Node) (plan.Expr, error) {
	left, err := s.expression(c.GetLeft())
	if err != nil {
		return nil, within("left", err)
	}
	switch op, known := comparisons[c.GetComparisonOp()]; {
	case !known:
		return nil, unsupported("the comparison " + c.GetComparisonOp().String())
	case c.GetReductionOp() == pb.Expression_Subquery_SetComparison_REDUCTION_OP_ANY:
		return s.im.binder.Any(op, []plan.Expr{left}, query)
	case c.GetReductionOp() == pb.Expression_Subquery_SetComparison_REDUCTION_OP_ALL:
		return s.im.binder.All(op, []plan.Expr{left}, query)
	}
	return nil, unsupported("the reduction " + c.GetReductionOp().String())
}

// unique is SQL's: no two rows are equal, where a null equals nothing.
func (im *importer) unique(query plan.Node) (plan.Expr, error) {
	rows, err := plan.NewMeasure(im.name("count"), plan.Count)
	if err != nil {
		return nil, err
	}
	var b builder
	repeats := []plan.Expr{b.call(plan.OpGreater, rows.Column, integer(1))}
	for _, c := range query.Columns() {
		repeats = append(repeats, b.call(plan.OpNot, b.call(plan.OpIsNull, c)))
	}
	if query, err = im.binder.Aggregate(query, plan.Keep(query.Columns()...), rows); err == nil {
		query, err = im.binder.Filter(query, b.keep(plan.And(repeats...)))
	}
	if err != nil {
		return nil, err
	}
	return b.done(b.call(plan.OpNot, im.binder.Exists(query)))
}

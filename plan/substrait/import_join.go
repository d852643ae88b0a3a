package substrait

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/plan"
)

// joinKinds is keyed by name, as each of Substrait's four joins numbers the kinds in its own way.
var joinKinds = map[string]struct {
	kind     plan.JoinKind
	mirrored bool
}{
	"JOIN_TYPE_INNER":        {kind: plan.Inner},
	"JOIN_TYPE_LEFT":         {kind: plan.Left},
	"JOIN_TYPE_RIGHT":        {kind: plan.Right},
	"JOIN_TYPE_OUTER":        {kind: plan.Full},
	"JOIN_TYPE_LEFT_SEMI":    {kind: plan.Semi},
	"JOIN_TYPE_LEFT_ANTI":    {kind: plan.Anti},
	"JOIN_TYPE_LEFT_SINGLE":  {kind: plan.Single},
	"JOIN_TYPE_LEFT_MARK":    {kind: plan.Mark},
	"JOIN_TYPE_RIGHT_SINGLE": {kind: plan.Single, mirrored: true},
	"JOIN_TYPE_RIGHT_MARK":   {kind: plan.Mark, mirrored: true},
	"JOIN_TYPE_RIGHT_SEMI":   {kind: plan.Semi, mirrored: true},
	"JOIN_TYPE_RIGHT_ANTI":   {kind: plan.Anti, mirrored: true},
}

type joinRel interface {
	GetLeft() *pb.Rel
	GetRight() *pb.Rel
}

type keyedJoinRel interface {
	joinRel
	GetKeys() []*pb.ComparisonJoinKey
	GetLeftKeys() []*pb.Expression_FieldReference
	GetRightKeys() []*pb.Expression_FieldReference
	GetPostJoinFilter() *pb.Expression
}

type joinSpec struct {
	kind      string
	keys      []*pb.ComparisonJoinKey
	on, after *pb.Expression
}

func (im *importer) keyedJoin(rel keyedJoinRel, kind string) (relation, error) {
	spec := joinSpec{kind: kind, keys: rel.GetKeys(), after: rel.GetPostJoinFilter()}
	if left, right := rel.GetLeftKeys(), rel.GetRightKeys(); len(spec.keys) == 0 && len(left) == len(right) {
		for i := range left {
			spec.keys = append(spec.keys, &pb.ComparisonJoinKey{Left: left[i], Right: right[i]})
		}
	}
	if len(spec.keys) == 0 {
		return relation{}, errors.New("the join has no pairs of keys")
	}
	return im.join(rel, spec)
}

func (im *importer) join(rel joinRel, spec joinSpec) (relation, error) {
	left, err := im.input("left", rel.GetLeft(), keepNone)
	if err != nil {
		return relation{}, err
	}
	right, err := im.input("right", rel.GetRight(), keepNone)
	if err != nil {
		return relation{}, err
	}
	how, ok := joinKinds[spec.kind]
	if !ok {
		return relation{}, unsupported("the join type " + spec.kind)
	}
	joined := relation{fields: slices.Concat(left.fields, right.fields)}
	conditions := make([]plan.Expr, len(spec.keys), len(spec.keys)+1)
	for i, key := range spec.keys {
		if conditions[i], err = im.joinKey(key, left, right); err != nil {
			return relation{}, withinItem("keys", i, err)
		}
	}
	if spec.on != nil {
		on, err := im.scope(joined).expression(spec.on)
		if err != nil {
			return relation{}, within("expression", err)
		}
		conditions = append(conditions, on)
	}
	if how.mirrored {
		left, right = right, left
	}
	if how.kind == plan.Semi || how.kind == plan.Anti {
		joined.fields = left.fields
	}
	if how.kind == plan.Mark {
		if im.producer != producer && !im.fromDataFusion() {
			return relation{}, unsupported("the join type " + spec.kind)
		}
		mark := plan.NewColumn("", im.name("mark"), arrow.FixedWidthTypes.Boolean)
		condition, err := plan.And(conditions...)
		if joined.fields = append(slices.Clip(left.fields), mark); err == nil {
			joined.node, err = plan.NewMarkJoin(left.node, right.node, condition, mark)
		}
		return joined, err
	}
	if joined.node, err = new(builder).join(how.kind, left.node, right.node, conditions); err != nil || spec.after == nil {
		return joined, err
	}
	joined, err = im.filter(joined, spec.after)
	return joined, within("post_join_filter", err)
}

func (im *importer) joinKey(key *pb.ComparisonJoinKey, left, right relation) (plan.Expr, error) {
	op := plan.OpEqual
	switch simple := key.GetComparison().GetSimple(); {
	case simple == pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_IS_NOT_DISTINCT_FROM:
		op = plan.OpNotDistinct
	case simple != pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_EQ && key.GetComparison() != nil:
		return nil, unsupported("a join key that is compared neither by EQ nor by IS_NOT_DISTINCT_FROM")
	}
	l, err := im.scope(relation{fields: left.fields}).reference(key.GetLeft())
	if err != nil {
		return nil, within("left", err)
	}
	r, err := im.scope(relation{fields: right.fields}).reference(key.GetRight())
	if err != nil {
		return nil, within("right", err)
	}
	return plan.NewCall(op, l, r)
}

// conjuncts appends the parts of a filter's condition, except the IN and EXISTS subqueries, which become joins.
func (s *scope) conjuncts(e *pb.Expression, found []plan.Expr) (_ []plan.Expr, err error) {
	name, operands := s.connective(e)
	if name == "and" {
		for i, operand := range operands {
			if found, err = s.conjuncts(operand, found); err != nil {
				return nil, within("and", withinItem("arguments", i, err))
			}
		}
		return found, nil
	}
	kind, subquery := plan.Semi, e.GetSubquery()
	if name == "not" && len(operands) == 1 {
		kind, subquery = plan.Anti, operands[0].GetSubquery()
	}
	if subquery.GetInPredicate() != nil || subquery.GetSetPredicate().GetPredicateOp() == pb.Expression_Subquery_SetPredicate_PREDICATE_OP_EXISTS {
		return found, within("subquery", s.joinSubquery(kind, subquery))
	}
	condition, err := s.expression(e)
	return append(found, condition), err
}

// connective returns the name and operands of a plain call.
func (s *scope) connective(e *pb.Expression) (name string, operands []*pb.Expression) {
	call := e.GetScalarFunction()
	if call == nil || len(call.GetOptions()) > 0 || checkKnown(call) != nil || s.im.functions[call.GetFunctionReference()].urn == plannerURN {
		return "", nil
	}
	for _, argument := range call.GetArguments() {
		operands = append(operands, argument.GetValue())
	}
	if len(operands) == 0 {
		return "", nil
	}
	return s.im.functions[call.GetFunctionReference()].name, operands
}

// subqueryInput imports the relation of any kind of subquery.
func (im *importer) subqueryInput(q *pb.Expression_Subquery) (relation, error) {
	name, _ := variant(q)
	for _, rel := range []*pb.Rel{q.GetScalar().GetInput(), q.GetInPredicate().GetHaystack(), q.GetSetPredicate().GetTuples(), q.GetSetComparison().GetRight()} {
		if rel != nil {
			return im.input(name, rel, keepNone)
		}
	}
	return relation{}, errors.New("the subquery has no relation")
}

func (s *scope) joinSubquery(kind plan.JoinKind, q *pb.Expression_Subquery) error {
	inner, err := s.im.subqueryInput(q)
	if err != nil {
		return err
	}
	needles, err := s.expressions("needles", q.GetInPredicate().GetNeedles())
	if err != nil {
		return err
	}
	if q.GetInPredicate() != nil && len(needles) != len(inner.fields) {
		return fmt.Errorf("an IN subquery gives %d fields for %d values", len(inner.fields), len(needles))
	}
	var b builder
	conditions := make([]plan.Expr, len(needles))
	for i, needle := range needles {
		// NOT IN is true only if every row is known to differ.
		if conditions[i] = b.call(plan.OpEqual, needle, inner.fields[i]); kind == plan.Anti {
			conditions[i] = b.call(plan.OpCoalesce, conditions[i], boolean(true))
		}
	}
	s.node, err = b.join(kind, s.node, inner.node, conditions)
	return err
}

// scalarSubquery joins the one row of a subquery to every row of the scope.
func (s *scope) scalarSubquery(q *pb.Expression_Subquery) (plan.Expr, error) {
	inner, err := s.im.subqueryInput(q)
	switch {
	case err != nil:
		return nil, err
	case q.GetScalar() == nil:
		return nil, unsupported("a subquery that is not a scalar, nor an IN or EXISTS that a filter requires,")
	case s.node == nil:
		return nil, unsupported("a subquery in this place")
	case len(inner.fields) != 1 || !atMostOneRow(inner.node):
		return nil, unsupported("a scalar subquery that is not known to give one value")
	}
	kind := plan.Left
	if exactlyOneRow(inner.node) {
		kind = plan.Inner
	}
	s.node, err = plan.NewJoin(kind, s.node, inner.node, nil)
	return inner.fields[0], err
}

func exactlyOneRow(n plan.Node) bool {
	if p, ok := n.(*plan.Project); ok {
		return exactlyOneRow(p.Input())
	}
	a, ok := n.(*plan.Aggregate)
	return ok && len(a.Keys()) == 0
}

func atMostOneRow(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Limit:
		return n.Count() <= 1 || atMostOneRow(n.Input())
	case *plan.Project, *plan.Filter, *plan.Sort:
		return atMostOneRow(n.Inputs()[0])
	}
	return exactlyOneRow(n)
}

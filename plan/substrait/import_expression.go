package substrait

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A scope is the relation whose fields expressions read. A window function puts a new node with more columns
// in place of its node; where that cannot be done the node is nil.
type scope struct {
	relation
	im *importer
}

func (im *importer) scope(r relation) *scope { return &scope{r, im} }

func (s *scope) expressions(list string, exprs []*pb.Expression) (_ []plan.Expr, err error) {
	imported := make([]plan.Expr, len(exprs))
	for i, e := range exprs {
		if imported[i], err = s.expression(e); err != nil {
			return nil, withinItem(list, i, err)
		}
	}
	return imported, nil
}

func (s *scope) expression(e *pb.Expression) (expr plan.Expr, err error) {
	if s.im.depth += 2; s.im.depth > maxDepth {
		return nil, errTooDeep
	}
	defer func() { s.im.depth -= 2 }()
	if err := s.im.spend(1); err != nil {
		return nil, err
	}
	switch kind := e.GetRexType().(type) {
	case *pb.Expression_Selection:
		return s.reference(kind.Selection)
	case *pb.Expression_Literal_:
		return s.literal(kind.Literal)
	case *pb.Expression_ScalarFunction_:
		return s.scalarFunction(kind.ScalarFunction)
	case *pb.Expression_WindowFunction_:
		expr, err = s.windowFunction(kind.WindowFunction, kind.WindowFunction.GetPartitions(), kind.WindowFunction.GetSorts())
	case *pb.Expression_IfThen_:
		expr, err = s.ifThen(kind.IfThen)
	case *pb.Expression_SwitchExpression_:
		// This is the form in which DataFusion writes a switch.
		ifThen := &pb.Expression_IfThen{Ifs: []*pb.Expression_IfThen_IfClause{{If: kind.SwitchExpression.GetMatch()}}, Else: kind.SwitchExpression.GetElse()}
		for _, clause := range kind.SwitchExpression.GetIfs() {
			ifThen.Ifs = append(ifThen.Ifs, &pb.Expression_IfThen_IfClause{If: literalExpression(clause.GetIf()), Then: clause.GetThen()})
		}
		expr, err = s.ifThen(ifThen)
	case *pb.Expression_SingularOrList_:
		expr, err = s.in(kind.SingularOrList)
	case *pb.Expression_MultiOrList_:
		expr, err = s.tupleIn(kind.MultiOrList)
	case *pb.Expression_Cast_:
		expr, err = s.cast(kind.Cast)
	case *pb.Expression_Nested_:
		expr, err = s.nested(kind.Nested)
	case *pb.Expression_Subquery_:
		expr, err = s.subquery(kind.Subquery)
	default:
		return nil, unsupportedVariant("expression", e)
	}
	if err != nil {
		name, _ := variant(e)
		return nil, within(name, err)
	}
	return expr, nil
}

func (s *scope) reference(ref *pb.Expression_FieldReference) (e plan.Expr, err error) {
	segment := ref.GetDirectReference()
	switch root := ref.GetRootType().(type) {
	case *pb.Expression_FieldReference_OuterReference_:
		steps, depth := int(root.OuterReference.GetStepsOut()), len(s.im.enclosing)
		if steps < 1 || steps > depth {
			return nil, fmt.Errorf("an outer reference steps out of %d subqueries, and is within %d", steps, depth)
		}
		if err := checkKnown(root.OuterReference); err != nil {
			return nil, err
		}
		s = s.im.scope(relation{fields: s.im.enclosing[depth-steps]})
	case *pb.Expression_FieldReference_LambdaParameterReference_:
		return nil, unsupported("a lambda's parameter")
	case *pb.Expression_FieldReference_Expression:
		if e, err = s.expression(root.Expression); err != nil {
			return nil, err
		}
	}
	if err := checkKnown(ref); err != nil {
		return nil, err
	}
	if segment == nil {
		return nil, unsupportedVariant("reference", ref)
	}
	for ; segment != nil; segment = segment.GetStructField().GetChild() {
		if segment.GetStructField() == nil {
			return nil, unsupportedVariant("reference", segment)
		}
		if e, err = s.field(e, int(segment.GetStructField().GetField())); err != nil {
			return nil, err
		}
	}
	return e, nil
}

// field returns a field of a struct, or of the scope if that is nil.
func (s *scope) field(of plan.Expr, i int) (plan.Expr, error) {
	if of == nil {
		if i < 0 || i >= len(s.fields) {
			return nil, fmt.Errorf("field %d is out of range: there are %d", i, len(s.fields))
		}
		return s.fields[i], nil
	}
	t, ok := of.Type().(*arrow.StructType)
	if !ok || i < 0 || i >= t.NumFields() {
		return nil, fmt.Errorf("%s has no field %d", plan.TypeName(of.Type()), i)
	}
	return plan.NewCall(plan.OpField, of, str(t.Field(i).Name))
}

// ifThen takes a first clause with no result as the value to which the other clauses are compared.
func (s *scope) ifThen(e *pb.Expression_IfThen) (plan.Expr, error) {
	var match plan.Expr
	var args []plan.Expr
	for i, clause := range e.GetIfs() {
		when, err := s.expression(clause.GetIf())
		if err == nil && i == 0 && clause.GetThen() == nil {
			match = when
			continue
		}
		if err == nil && match != nil {
			when, err = plan.NewCall(plan.OpEqual, match, when)
		}
		if err != nil {
			return nil, withinItem("ifs", i, within("if", err))
		}
		then, err := s.expression(clause.GetThen())
		if err != nil {
			return nil, withinItem("ifs", i, within("then", err))
		}
		args = append(args, when, then)
	}
	if e.GetElse() != nil {
		otherwise, err := s.expression(e.GetElse())
		if err != nil || len(args) == 0 {
			return otherwise, within("else", err)
		}
		args = append(args, otherwise)
	}
	return plan.NewCall(plan.OpCase, args...)
}

func (s *scope) in(e *pb.Expression_SingularOrList) (plan.Expr, error) {
	value, err := s.expression(e.GetValue())
	if err != nil {
		return nil, within("value", err)
	}
	options, err := s.expressions("options", e.GetOptions())
	if err != nil || len(options) == 0 {
		return boolean(false), err
	}
	return plan.NewCall(plan.OpIn, append([]plan.Expr{value}, options...)...)
}

func (s *scope) tupleIn(e *pb.Expression_MultiOrList) (plan.Expr, error) {
	tuple, err := s.expressions("value", e.GetValue())
	if err != nil {
		return nil, err
	}
	var b builder
	matches := []plan.Expr{boolean(false), boolean(false)}
	for i, record := range e.GetOptions() {
		option, err := s.expressions("fields", record.GetFields())
		if err == nil && len(option) != len(tuple) {
			err = fmt.Errorf("the option has %d values for %d", len(option), len(tuple))
		}
		if err != nil {
			return nil, withinItem("options", i, err)
		}
		for k := range option {
			option[k] = b.call(plan.OpEqual, tuple[k], option[k])
		}
		matches = append(matches, b.keep(plan.And(option...)))
	}
	return b.done(b.call(plan.OpOr, matches...))
}

func (s *scope) cast(e *pb.Expression_Cast) (plan.Expr, error) {
	input, err := s.expression(e.GetInput())
	if err != nil {
		return nil, within("input", err)
	}
	t, err := s.im.dataType(e.GetType())
	if err != nil {
		return nil, within("type", err)
	}
	cast, err := plan.NewCast(input, t)
	if err != nil || e.GetFailureBehavior() != pb.Expression_Cast_FAILURE_BEHAVIOR_RETURN_NULL || plan.Widens(input.Type(), t) {
		return cast, errors.Join(err, checkKnown(e))
	}
	if _, constant := input.(*plan.Literal); !constant {
		return nil, unsupported("a cast that gives null on failure (FAILURE_BEHAVIOR_RETURN_NULL)")
	}
	if _, err := eval.Constant(cast); err != nil {
		return null(t), nil
	}
	return cast, nil
}

func (s *scope) nested(e *pb.Expression_Nested) (plan.Expr, error) {
	op, parts := plan.OpList, e.GetList().GetValues()
	switch kind := e.GetNestedType().(type) {
	case nil:
		return nil, unsupportedVariant("nested value", e)
	case *pb.Expression_Nested_Struct_:
		op, parts = plan.OpStruct, kind.Struct.GetFields()
	case *pb.Expression_Nested_Map_:
		op = plan.OpMap
		for _, entry := range kind.Map.GetKeyValues() {
			parts = append(parts, entry.GetKey(), entry.GetValue())
		}
	}
	args, err := s.expressions(string(op), parts)
	if err != nil {
		return nil, err
	}
	if op != plan.OpStruct {
		return plan.NewCall(op, args...)
	}
	names, err := s.im.fieldNames(e.GetTypeVariationReference(), len(args))
	if err != nil {
		return nil, err
	}
	var pairs []plan.Expr
	for i, arg := range args {
		pairs = append(pairs, str(names[i]), arg)
	}
	return plan.NewCall(op, pairs...)
}

var directions = map[pb.SortField_SortDirection]layout.Order{
	pb.SortField_SORT_DIRECTION_ASC_NULLS_FIRST:  {NullsFirst: true},
	pb.SortField_SORT_DIRECTION_ASC_NULLS_LAST:   {},
	pb.SortField_SORT_DIRECTION_DESC_NULLS_FIRST: {Descending: true, NullsFirst: true},
	pb.SortField_SORT_DIRECTION_DESC_NULLS_LAST:  {Descending: true},
}

func (s *scope) sortKeys(sorts []*pb.SortField) ([]plan.SortKey, error) {
	keys := make([]plan.SortKey, len(sorts))
	for i, sort := range sorts {
		e, err := s.expression(sort.GetExpr())
		order, known := directions[sort.GetDirection()]
		// Any order clusters equal values.
		if err == nil && !known && sort.GetDirection() != pb.SortField_SORT_DIRECTION_CLUSTERED {
			err = unsupported("a sort with no direction, or by a comparison function,")
		}
		if err != nil {
			return nil, withinItem("sorts", i, err)
		}
		keys[i] = plan.SortKey{Expr: e, Order: order}
	}
	return keys, nil
}

// A builder composes expressions and keeps the first error. After one, it gives nulls.
type builder struct{ err error }

func (b *builder) keep(e plan.Expr, err error) plan.Expr {
	if b.err == nil {
		b.err = err
	}
	if b.err != nil {
		return null(arrow.Null)
	}
	return e
}

func (b *builder) call(op plan.Op, args ...plan.Expr) plan.Expr {
	return b.keep(plan.NewCall(op, args...))
}

func (b *builder) done(e plan.Expr) (plan.Expr, error) { return e, b.err }

func boolean(b bool) plan.Expr  { return plan.LiteralOf(layout.Bool(b)) }
func integer(i int64) plan.Expr { return plan.LiteralOf(layout.Int(i)) }
func str(s string) plan.Expr    { return plan.LiteralOf(layout.String(s)) }

// null returns a null of one of a plan's types.
func null(t arrow.DataType) plan.Expr {
	l, _ := plan.NewLiteral(layout.Null(), t)
	return l
}

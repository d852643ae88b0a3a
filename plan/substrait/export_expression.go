package substrait

import (
	"cmp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// positions gives the field at which each column stands.
type positions map[*plan.Column]int32

func positionsOf(columns []*plan.Column) positions {
	s := make(positions, len(columns))
	for i, c := range columns {
		s[c] = int32(i)
	}
	return s
}

func (ex *exporter) expressions(exprs []plan.Expr, s positions) []*pb.Expression {
	return slice.Map(exprs, func(e plan.Expr) *pb.Expression { return ex.expression(e, s) })
}

func structField(i int32) *pb.Expression_ReferenceSegment {
	return &pb.Expression_ReferenceSegment{ReferenceType: &pb.Expression_ReferenceSegment_StructField_{StructField: &pb.Expression_ReferenceSegment_StructField{Field: i}}}
}

func selection(i int32) *pb.Expression {
	return &pb.Expression{RexType: &pb.Expression_Selection{Selection: &pb.Expression_FieldReference{
		ReferenceType: &pb.Expression_FieldReference_DirectReference{DirectReference: structField(i)},
		RootType:      &pb.Expression_FieldReference_RootReference_{RootReference: &pb.Expression_FieldReference_RootReference{}},
	}}}
}

func (ex *exporter) expression(e plan.Expr, s positions) *pb.Expression {
	switch e := e.(type) {
	case *plan.Column:
		return selection(s[e])
	case *plan.Literal:
		return literalExpression(ex.literal(e.Value(), e.Type()))
	}
	call := e.(*plan.Call)
	switch args := call.Args(); call.Op() {
	case plan.OpCast:
		return ex.cast(ex.expression(args[0], s), call.Type())
	case plan.OpIn:
		all := ex.expressions(args, s)
		return &pb.Expression{RexType: &pb.Expression_SingularOrList_{SingularOrList: &pb.Expression_SingularOrList{Value: all[0], Options: all[1:]}}}
	case plan.OpCase:
		all := ex.expressions(args, s)
		ifThen := &pb.Expression_IfThen{Else: all[len(all)-1]}
		for pair := range slices.Chunk(all[:len(all)-1], 2) {
			ifThen.Ifs = append(ifThen.Ifs, &pb.Expression_IfThen_IfClause{If: pair[0], Then: pair[1]})
		}
		return &pb.Expression{RexType: &pb.Expression_IfThen_{IfThen: ifThen}}
	case plan.OpField:
		i, _ := args[0].Type().(*arrow.StructType).FieldIdx(args[1].(*plan.Literal).Value().Text())
		return fieldOf(ex.expression(args[0], s), int32(i))
	case plan.OpList, plan.OpStruct, plan.OpMap:
		return ex.nested(call.Type(), ex.expressions(args, s))
	}
	return ex.function(call, s)
}

func fieldOf(parent *pb.Expression, i int32) *pb.Expression {
	if last := parent.GetSelection().GetDirectReference().GetStructField(); last != nil {
		for last.GetChild() != nil {
			last = last.GetChild().GetStructField()
		}
		last.Child = structField(i)
		return parent
	}
	e := selection(i)
	e.GetSelection().RootType = &pb.Expression_FieldReference_Expression{Expression: parent}
	return e
}

func (ex *exporter) cast(e *pb.Expression, t arrow.DataType) *pb.Expression {
	cast := &pb.Expression_Cast{Type: ex.dataType(t), Input: e, FailureBehavior: pb.Expression_Cast_FAILURE_BEHAVIOR_THROW_EXCEPTION}
	return &pb.Expression{RexType: &pb.Expression_Cast_{Cast: cast}}
}

// nested takes the arguments of a list, struct or map operation.
func (ex *exporter) nested(t arrow.DataType, args []*pb.Expression) *pb.Expression {
	nested := &pb.Expression_Nested{TypeVariationReference: ex.variationOf(t)}
	switch id := t.ID(); {
	case id == arrow.STRUCT:
		fields := &pb.Expression_Nested_Struct{}
		for pair := range slices.Chunk(args, 2) {
			fields.Fields = append(fields.Fields, pair[1])
		}
		nested.NestedType = &pb.Expression_Nested_Struct_{Struct: fields}
	case len(args) == 0 && id == arrow.LIST:
		return literalExpression(&pb.Expression_Literal{LiteralType: &pb.Expression_Literal_EmptyList{EmptyList: ex.dataType(t).GetList()}})
	case len(args) == 0:
		return literalExpression(&pb.Expression_Literal{LiteralType: &pb.Expression_Literal_EmptyMap{EmptyMap: ex.dataType(t).GetMap()}})
	case id == arrow.LIST:
		nested.NestedType = &pb.Expression_Nested_List_{List: &pb.Expression_Nested_List{Values: args}}
	default:
		entries := &pb.Expression_Nested_Map{}
		for pair := range slices.Chunk(args, 2) {
			entries.KeyValues = append(entries.KeyValues, &pb.Expression_Nested_Map_KeyValue{Key: pair[0], Value: pair[1]})
		}
		nested.NestedType = &pb.Expression_Nested_Map_{Map: entries}
	}
	return &pb.Expression{RexType: &pb.Expression_Nested_{Nested: nested}}
}

func standardURN(family string) string { return "extension:io.substrait:functions_" + family }

func (ex *exporter) function(call *plan.Call, s positions) *pb.Expression {
	op, args := call.Op(), call.Args()
	arguments := ex.arguments(args, s)
	if f := call.Function(); f != nil {
		return ex.scalarFunction(plannerURN, f.Name+":"+signature(args), call.Type(), arguments)
	}
	if e := ex.reshaped(call, arguments); e != nil {
		return e
	}
	f := function.ScalarNamed(op).Substrait
	if f.Name == "" {
		return ex.scalarFunction(ownURN, string(op)+":"+signature(args), call.Type(), arguments)
	}
	urn, id := standardURN(f.Family), args[0].Type().ID()
	switch numeric := f.Family == "arithmetic" || f.Family == "rounding"; {
	case op == plan.OpLike && len(args) == 3, f.Signature == "str_str" && len(args) == 1,
		numeric && !arrow.IsInteger(id) && !arrow.IsFloating(id) && id != arrow.DECIMAL128,
		op == plan.OpModulo && arrow.IsFloating(id), op == plan.OpNegate && id == arrow.DECIMAL128,
		(op == plan.OpFloor || op == plan.OpCeil) && arrow.IsInteger(id):
		urn, f.Option, f.Signature = ownURN, "", ""
	case numeric && id == arrow.DECIMAL128:
		urn += "_decimal"
	case arrow.IsFloating(id) && f.Option == "overflow":
		f.Option = ""
	}
	e := ex.scalarFunction(urn, f.Name+":"+cmp.Or(f.Signature, signature(args)), call.Type(), arguments)
	if f.Option != "" {
		e.GetScalarFunction().Options = []*pb.FunctionOption{{Name: f.Option, Preference: []string{f.Value}}}
	}
	return e
}

// reshaped gives the operations whose standard function takes or returns other types. It returns nil for the rest.
func (ex *exporter) reshaped(call *plan.Call, arguments []*pb.FunctionArgument) *pb.Expression {
	switch op, args := call.Op(), call.Args(); {
	case op == plan.OpLength && args[0].Type().ID() == arrow.STRING:
		return ex.cast(ex.scalarFunction(standardURN("string"), "char_length:str", int64Type, arguments), int32Type)
	case op == plan.OpSubstring:
		narrow := arguments[:1:1]
		for _, arg := range args[1:] {
			if !isPositive(arg) || arg.(*plan.Literal).Value().Int() >= 1<<31 {
				return nil
			}
			narrow = append(narrow, valueArgument(literalExpression(ex.literal(arg.(*plan.Literal).Value(), int32Type))))
		}
		return ex.scalarFunction(standardURN("string"), "substring:str"+strings.Repeat("_i32", len(args)-1), stringType, narrow)
	case slices.Contains(timeParts, op) && ex.portable && zoneOf(args[0].Type()) == "":
		// DataFusion reads no enum argument, and so no standard extract.
		part := valueArgument(literalExpression(ex.literal(layout.String(string(op)), stringType)))
		return ex.cast(ex.scalarFunction(ownURN, "date_part:str_"+signature(args), int64Type, []*pb.FunctionArgument{part, arguments[0]}), int32Type)
	case slices.Contains(timeParts, op) && (args[0].Type().ID() == arrow.TIMESTAMP || slices.Contains(timeParts[:4], op)):
		enums, types := []*pb.FunctionArgument{enumArgument(strings.ToUpper(string(op)))}, "req_"+signature(args)
		if slices.Contains(timeParts[1:4], op) {
			enums, types = append(enums, enumArgument("ONE")), "req_"+types
		}
		if zone := zoneOf(args[0].Type()); zone != "" {
			arguments, types = append(arguments, valueArgument(literalExpression(ex.literal(layout.String(zone), stringType)))), types+"_str"
		}
		return ex.cast(ex.scalarFunction(standardURN("datetime"), "extract:"+types, int64Type, append(enums, arguments...)), int32Type)
	}
	return nil
}

func signature(args []plan.Expr) string {
	names := slice.Map(args, func(arg plan.Expr) string { return signatureName(arg.Type()) })
	return strings.Join(names, "_")
}

func (ex *exporter) scalarFunction(urn, name string, t arrow.DataType, arguments []*pb.FunctionArgument) *pb.Expression {
	call := &pb.Expression_ScalarFunction{FunctionReference: ex.declare(urn, name), Arguments: arguments, OutputType: ex.dataType(t)}
	return &pb.Expression{RexType: &pb.Expression_ScalarFunction_{ScalarFunction: call}}
}

func (ex *exporter) arguments(args []plan.Expr, s positions) []*pb.FunctionArgument {
	return slice.Map(args, func(arg plan.Expr) *pb.FunctionArgument { return valueArgument(ex.expression(arg, s)) })
}

func valueArgument(e *pb.Expression) *pb.FunctionArgument {
	return &pb.FunctionArgument{ArgType: &pb.FunctionArgument_Value{Value: e}}
}

func enumArgument(value string) *pb.FunctionArgument {
	return &pb.FunctionArgument{ArgType: &pb.FunctionArgument_Enum{Enum: value}}
}

func directionOf(order layout.Order) (direction pb.SortField_SortDirection) {
	for d, o := range directions {
		if o == order {
			direction = d
		}
	}
	return direction
}

func (ex *exporter) sortFields(keys []plan.SortKey, s positions) []*pb.SortField {
	fields := make([]*pb.SortField, len(keys))
	for i, key := range keys {
		fields[i] = &pb.SortField{Expr: ex.expression(key.Expr, s), SortKind: &pb.SortField_Direction{Direction: directionOf(key.Order)}}
	}
	return fields
}

package substrait

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

var phases = map[plan.Phase]pb.AggregationPhase{
	plan.Complete: pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_RESULT,
	plan.Partial:  pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE,
	plan.Final:    pb.AggregationPhase_AGGREGATION_PHASE_INTERMEDIATE_TO_RESULT,
}

// grouping is an aggregate, logical or physical.
type grouping interface {
	Input() plan.Node
	Keys() []plan.Projection
	Measures() []plan.Measure
}

// wholeAggregate is a partial aggregate with other measures.
type wholeAggregate struct {
	*plan.HashAggregate
	measures []plan.Measure
}

func (a wholeAggregate) Measures() []plan.Measure { return a.measures }

// standingAlone restates a partial aggregate that runs below a join, and whose columns are read as plain values.
// One row for each group is among the results that it may give. Its sums stay as wide, so that none overflows.
func (ex *exporter) standingAlone(n *plan.HashAggregate) grouping {
	var b builder
	measures := slices.Clone(n.Measures())
	for i, m := range measures {
		if m.Func == plan.Sum {
			measures[i].Args = []plan.Expr{b.keep(plan.NewCast(m.Args[0], m.Column.Type()))}
		}
	}
	if b.err != nil {
		ex.refuse("so large a sum")
	}
	return wholeAggregate{n, measures}
}

func (ex *exporter) aggregate(n grouping, phase plan.Phase) *pb.Rel {
	s, set := positionsOf(n.Input().Columns()), &pb.AggregateRel_Grouping{}
	rel := &pb.AggregateRel{Input: ex.relation(n.Input(), demand{finished: phase == plan.Final}), Groupings: []*pb.AggregateRel_Grouping{set}}
	for i, key := range n.Keys() {
		rel.GroupingExpressions = append(rel.GroupingExpressions, ex.expression(key.Expr, s))
		set.ExpressionReferences = append(set.ExpressionReferences, uint32(i))
	}
	for _, m := range n.Measures() {
		var order []plan.SortKey
		m.Args, order = m.Ordering()
		m = ex.standardAverage(m)
		arguments := ex.arguments(m.Args, s)
		if phase == plan.Final && len(m.Args) > 1 {
			// A last phase takes its states, such as an average's sum and count, as one struct.
			states := &pb.Expression_Nested_Struct{Fields: ex.expressions(m.Args, s)}
			nested := &pb.Expression_Nested{NestedType: &pb.Expression_Nested_Struct_{Struct: states}}
			arguments = []*pb.FunctionArgument{valueArgument(&pb.Expression{RexType: &pb.Expression_Nested_{Nested: nested}})}
			m.Args = []plan.Expr{m.Args[max(slices.Index(function.MeasureNamed(m.Func).Partials, string(plan.Avg)), 0)]}
		}
		rel.Measures = append(rel.Measures, &pb.AggregateRel_Measure{Measure: &pb.AggregateFunction{
			FunctionReference: ex.measureFunction(m), Arguments: arguments, Options: measureOptions(m), OutputType: ex.dataType(m.Column.Type()),
			Phase: phases[phase], Invocation: invocationOf(m), Sorts: ex.sortFields(order, s),
		}})
	}
	return &pb.Rel{RelType: &pb.Rel_Aggregate{Aggregate: rel}}
}

// standardAverage makes a portable plan average floats, for which every reader's avg gives a float.
func (ex *exporter) standardAverage(m plan.Measure) plan.Measure {
	if ex.portable && m.Func == plan.Avg && !isStandardTotal(m) {
		asFloat, _ := plan.NewCast(m.Args[0], m.Column.Type()) // any number casts
		m.Args = []plan.Expr{asFloat}
	}
	return m
}

func measureOptions(m plan.Measure) []*pb.FunctionOption {
	if f := function.MeasureNamed(m.Func).Substrait; f.Option != "" {
		return []*pb.FunctionOption{{Name: f.Option, Preference: []string{f.Value}}}
	}
	return nil
}

func invocationOf(m plan.Measure) pb.AggregateFunction_AggregationInvocation {
	if m.Distinct {
		return pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT
	}
	return pb.AggregateFunction_AGGREGATION_INVOCATION_ALL
}

// isStandardTotal reports whether Substrait's sum or avg of such an argument has the measure's kind of type.
// Its avg of integers is an integer, and its partial sum of them has no more digits than the result.
func isStandardTotal(m plan.Measure) bool {
	from, to := m.Args[0].Type().ID(), m.Column.Type().ID()
	return from == to || m.Func == plan.Sum && from != arrow.DECIMAL128 && to != arrow.DECIMAL128
}

func (ex *exporter) measureFunction(m plan.Measure) uint32 {
	if m.Function != nil {
		return ex.declare(plannerURN, m.Function.Name+":"+signature(m.Args))
	}
	f := function.MeasureNamed(m.Func).Substrait
	urn, types := standardURN(f.Family), cmp.Or(f.Signature, signature(m.Args))
	switch id := m.Column.Type().ID(); {
	case f.Family == "":
		urn = ownURN
	case len(m.Args) == 0:
		types = ""
	case f.Signature != "":
	case (m.Func == plan.Sum || m.Func == plan.Avg) && !isStandardTotal(m):
		urn = ownURN
	case m.Args[0].Type().ID() == arrow.DECIMAL128:
		urn += "_decimal"
	case id == arrow.DATE32 || id == arrow.TIMESTAMP:
		urn = standardURN("datetime")
	case !arrow.IsInteger(id) && !arrow.IsFloating(id) && id != arrow.DECIMAL128:
		urn = ownURN
	}
	return ex.declare(urn, cmp.Or(f.Name, string(m.Func))+":"+types)
}

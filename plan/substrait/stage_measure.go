package substrait

import (
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *scope) stageAggregate(rel *pb.AggregateRel, d nodeDetail, input plan.Node) (plan.Node, error) {
	exprs, err := s.expressions("grouping_expressions", rel.GetGroupingExpressions())
	if err != nil {
		return nil, err
	}
	if len(d.Names) != len(exprs)+len(rel.GetMeasures()) {
		return nil, errMalformedNode
	}
	keys, err := namedProjections(d.Names[:len(exprs)], exprs)
	if err != nil {
		return nil, err
	}
	measures := make([]plan.Measure, len(rel.GetMeasures()))
	for i, m := range rel.GetMeasures() {
		if measures[i], err = s.phaseMeasure(m.GetMeasure(), d.Phase, d.Names[len(exprs)+i]); err != nil {
			return nil, withinItem("measures", i, err)
		}
	}
	if d.Phase != plan.Complete {
		return plan.NewAggregatePhase(d.Phase, input, keys, measures...)
	}
	whole, err := plan.NewAggregate(input, keys, measures...)
	if err != nil {
		return nil, err
	}
	return plan.NewHashAggregate(whole), nil
}

func (s *scope) phaseMeasure(call *pb.AggregateFunction, phase plan.Phase, name [2]string) (plan.Measure, error) {
	if call.GetPhase() != phases[phase] {
		return plan.Measure{}, errMalformedNode
	}
	if args := call.GetArguments(); phase == plan.Final && len(args) == 1 && args[0].GetValue().GetNested() != nil {
		// Several states came as one struct.
		call.Arguments = slice.Map(args[0].GetValue().GetNested().GetStruct().GetFields(), valueArgument)
	}
	m, err := s.writtenMeasure(call, name)
	if err != nil || len(call.GetSorts()) == 0 || !function.MeasureNamed(m.Func).Ordered {
		return m, err
	}
	order, err := s.sortKeys(call.GetSorts())
	if err != nil {
		return m, err
	}
	return m.OrderedBy(order...)
}

// writtenMeasure returns a measure just as it is written, for its node's constructor to check.
func (s *scope) writtenMeasure(call measureMessage, name [2]string) (plan.Measure, error) {
	c, err := s.measureCall(call)
	if err != nil {
		return plan.Measure{}, err
	}
	t, err := s.im.dataType(c.output)
	return plan.Measure{Column: plan.NewColumn(name[0], name[1], t), Func: c.function, Function: c.own, Args: c.args, Distinct: c.distinct}, err
}

func (im *stageImporter) stageWindow(rel *pb.ConsistentPartitionWindowRel, d nodeDetail, input plan.Node) (plan.Node, error) {
	s, functions := im.over(input), rel.GetWindowFunctions()
	if len(d.Names) != len(functions) || len(d.Frames) != len(functions) {
		return nil, errMalformedNode
	}
	partitionBy, err := s.expressions("partitions", rel.GetPartitionExpressions())
	if err != nil {
		return nil, err
	}
	orderBy, err := s.sortKeys(rel.GetSorts())
	if err != nil {
		return nil, err
	}
	measures := make([]plan.Measure, len(functions))
	for i, f := range functions {
		if measures[i], err = s.writtenMeasure(f, d.Names[i]); err == nil {
			measures[i].Frame, err = im.frame(d.Frames[i])
		}
		if err != nil {
			return nil, withinItem("window_functions", i, err)
		}
	}
	return plan.NewWindow(input, partitionBy, orderBy, measures...)
}

func (im *stageImporter) frame(d frameDetail) (plan.Frame, error) {
	offsets, err := im.keys(d.Offsets)
	if err != nil {
		return plan.Frame{}, err
	}
	var bounds []plan.FrameBound
	for i, offset := range offsets[:min(len(offsets), 2)] {
		if l, ok := offset.(*plan.Literal); ok {
			bounds = append(bounds, plan.FrameBound{Kind: d.Kinds[i], Offset: l.Value()})
		}
	}
	if len(bounds) != 2 {
		return plan.Frame{}, errMalformedNode
	}
	return plan.Frame{Unit: d.Unit, Start: bounds[0], End: bounds[1]}, nil
}

package substrait

import (
	"fmt"
	"math"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/plan"
)

func (ex *exporter) window(n *plan.Window) *pb.Rel {
	s := positionsOf(n.Input().Columns())
	rel := &pb.ConsistentPartitionWindowRel{
		Input: ex.relation(n.Input(), demand{}), PartitionExpressions: ex.expressions(n.PartitionBy(), s), Sorts: ex.sortFields(n.OrderBy(), s),
	}
	for _, m := range n.Measures() {
		rel.WindowFunctions = append(rel.WindowFunctions, ex.windowFunction(m, len(n.OrderBy()) > 0, s))
	}
	if !ex.portable {
		return &pb.Rel{RelType: &pb.Rel_Window{Window: rel}}
	}
	// More readers know window functions in a project than the window relation.
	project := &pb.ProjectRel{Input: rel.GetInput()}
	for _, f := range rel.GetWindowFunctions() {
		project.Expressions = append(project.Expressions, &pb.Expression{RexType: &pb.Expression_WindowFunction_{WindowFunction: &pb.Expression_WindowFunction{
			FunctionReference: f.GetFunctionReference(), Arguments: f.GetArguments(), Options: f.GetOptions(), OutputType: f.GetOutputType(),
			Phase: f.GetPhase(), Invocation: f.GetInvocation(), Partitions: rel.GetPartitionExpressions(), Sorts: rel.GetSorts(),
			BoundsType: f.GetBoundsType(), LowerBound: f.GetLowerBound(), UpperBound: f.GetUpperBound(),
		}}})
	}
	return &pb.Rel{RelType: &pb.Rel_Project{Project: project}}
}

func (ex *exporter) windowFunction(m plan.Measure, ordered bool, s positions) *pb.ConsistentPartitionWindowRel_WindowRelFunction {
	if _, order := m.Ordering(); order != nil && ex.stage == nil {
		ex.refuse(fmt.Sprintf("%s with an order of its own, in a window,", m.Func))
	}
	m = ex.standardAverage(m)
	args := slices.Clone(m.Args)
	if at, ok := countArguments[m.Func]; ok && ex.stage == nil {
		// Substrait's counts have 32 bits, and so do the rows of a window.
		args[at] = integer(min(args[at].(*plan.Literal).Value().Int(), math.MaxInt32))
	}
	frame, unit := m.Frame.OrDefault(), pb.Expression_WindowFunction_BOUNDS_TYPE_RANGE
	if frame.Unit == plan.FrameRange && !ordered {
		frame = plan.Frame{Unit: plan.FrameRows, End: plan.FrameBound{Kind: plan.UnboundedFollowing}} // all rows tie
	}
	if frame.Unit == plan.FrameRows {
		unit = pb.Expression_WindowFunction_BOUNDS_TYPE_ROWS
	}
	m.Args = args
	return &pb.ConsistentPartitionWindowRel_WindowRelFunction{
		FunctionReference: ex.measureFunction(m), Arguments: ex.arguments(args, s), Options: measureOptions(m), OutputType: ex.dataType(m.Column.Type()),
		Phase: phases[plan.Complete], Invocation: invocationOf(m),
		BoundsType: unit, LowerBound: ex.bound(frame.Start), UpperBound: ex.bound(frame.End),
	}
}

// countArguments gives the argument that is a constant number of rows or buckets.
var countArguments = map[plan.MeasureFunc]int{plan.Ntile: 0, plan.Lag: 1, plan.Lead: 1, plan.NthValue: 1}

type windowBound = pb.Expression_WindowFunction_Bound

func (ex *exporter) bound(b plan.FrameBound) *windowBound {
	offset, whole := b.Offset.As(int64Type)
	switch {
	case b.Kind == plan.UnboundedPreceding || b.Kind == plan.UnboundedFollowing:
		return &windowBound{Kind: &pb.Expression_WindowFunction_Bound_Unbounded_{Unbounded: &pb.Expression_WindowFunction_Bound_Unbounded{}}}
	case b.Kind != plan.CurrentRow && !whole:
		if ex.stage == nil { // a stage has its frames in an enhancement
			ex.refuse(fmt.Sprintf("the frame bound %v, which is no whole number,", b))
		}
	case b.Kind == plan.Preceding && offset.Int() > 0:
		return &windowBound{Kind: &pb.Expression_WindowFunction_Bound_Preceding_{Preceding: &pb.Expression_WindowFunction_Bound_Preceding{Offset: offset.Int()}}}
	case b.Kind == plan.Following && offset.Int() > 0:
		return &windowBound{Kind: &pb.Expression_WindowFunction_Bound_Following_{Following: &pb.Expression_WindowFunction_Bound_Following{Offset: offset.Int()}}}
	}
	return &windowBound{Kind: &pb.Expression_WindowFunction_Bound_CurrentRow_{CurrentRow: &pb.Expression_WindowFunction_Bound_CurrentRow{}}}
}

package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

type windowMessage interface {
	measureMessage
	GetBoundsType() pb.Expression_WindowFunction_BoundsType
	GetLowerBound() *pb.Expression_WindowFunction_Bound
	GetUpperBound() *pb.Expression_WindowFunction_Bound
}

func (im *importer) window(rel *pb.ConsistentPartitionWindowRel) (relation, error) {
	input, err := im.input("input", rel.GetInput(), keepNone)
	if err != nil {
		return relation{}, err
	}
	s, outputs := im.scope(input), input.exprs()
	for i, f := range rel.GetWindowFunctions() {
		output, err := s.windowFunction(f, rel.GetPartitionExpressions(), rel.GetSorts())
		if err != nil {
			return relation{}, withinItem("window_functions", i, err)
		}
		outputs = append(outputs, output)
	}
	return im.computed(s.node, outputs)
}

// windowFunction adds the function's column to the scope's node.
func (s *scope) windowFunction(f windowMessage, partitions []*pb.Expression, sorts []*pb.SortField) (plan.Expr, error) {
	c, err := s.measureCall(f)
	if err != nil {
		return nil, err
	}
	partitionBy, err := s.expressions("partitions", partitions)
	if err != nil {
		return nil, err
	}
	orderBy, err := s.sortKeys(sorts)
	switch {
	case err != nil:
		return nil, err
	case s.node == nil:
		return nil, unsupported("a window function in this place")
	case contains(f.GetLowerBound(), isUnknown) || contains(f.GetUpperBound(), isUnknown):
		return nil, unsupported("a frame bound that this version of Substrait does not have")
	case !isWhole(f.GetPhase()):
		return nil, unsupported("a window function in the phase " + f.GetPhase().String())
	}
	m, output, err := s.im.measure(c)
	if err != nil {
		return nil, err
	}
	if m.Func.ReadsFrame() {
		m.Frame = frameOf(f)
	}
	return output, s.addWindow(partitionBy, orderBy, m)
}

// frameOf takes a missing bound to be open. Plans from before bounds had a type count an offset in rows.
func frameOf(f windowMessage) plan.Frame {
	frame := plan.Frame{Unit: plan.FrameRange, Start: boundOf(f.GetLowerBound(), plan.UnboundedPreceding), End: boundOf(f.GetUpperBound(), plan.UnboundedFollowing)}
	hasOffset := !frame.Start.Offset.IsNull() || !frame.End.Offset.IsNull()
	if unit := f.GetBoundsType(); unit == pb.Expression_WindowFunction_BOUNDS_TYPE_ROWS || unit != pb.Expression_WindowFunction_BOUNDS_TYPE_RANGE && hasOffset {
		frame.Unit = plan.FrameRows
	}
	// An offset of 0 is written as the current row, even in a frame that ends before it starts.
	switch zero := layout.Int(0); {
	case frame.Start.Kind == plan.CurrentRow && frame.End.Kind == plan.Preceding:
		frame.Start = plan.FrameBound{Kind: plan.Preceding, Offset: zero}
	case frame.Start.Kind == plan.Following && frame.End.Kind == plan.CurrentRow:
		frame.End = plan.FrameBound{Kind: plan.Following, Offset: zero}
	case frame == (plan.Frame{}).OrDefault():
		return plan.Frame{}
	}
	return frame
}

func isUnknown(m proto.Message) bool { return checkKnown(m) != nil }

func boundOf(b *windowBound, open plan.BoundKind) plan.FrameBound {
	switch {
	case b.GetPreceding() != nil:
		return plan.FrameBound{Kind: plan.Preceding, Offset: layout.Int(b.GetPreceding().GetOffset())}
	case b.GetFollowing() != nil:
		return plan.FrameBound{Kind: plan.Following, Offset: layout.Int(b.GetFollowing().GetOffset())}
	case b.GetCurrentRow() != nil:
		return plan.FrameBound{Kind: plan.CurrentRow}
	}
	return plan.FrameBound{Kind: open}
}

// addWindow puts functions with the same keys in one node, so that they see ties in one order.
func (s *scope) addWindow(partitionBy []plan.Expr, orderBy []plan.SortKey, m plan.Measure) (err error) {
	if err := s.im.spend(len(s.node.Columns())); err != nil {
		return err
	}
	sameKey := func(a, b plan.SortKey) bool { return a.Order == b.Order && plan.Equal(a.Expr, b.Expr) }
	switch below := s.node.(type) {
	case *plan.Sort:
		s.node = below.Input() // a window keeps no order
	case *plan.Window:
		if slices.EqualFunc(below.PartitionBy(), partitionBy, plan.Equal) && slices.EqualFunc(below.OrderBy(), orderBy, sameKey) {
			// This fails if m reads one of the other functions.
			if both, err := plan.NewWindow(below.Input(), partitionBy, orderBy, append(slices.Clone(below.Measures()), m)...); err == nil {
				s.node = both
				return nil
			}
		}
	}
	s.node, err = s.im.binder.Window(s.node, partitionBy, orderBy, m)
	return err
}

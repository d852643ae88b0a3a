package substrait

import (
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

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
	case !isWhole(f.GetPhase()):
		return nil, unsupported("a window function in the phase " + f.GetPhase().String())
	case c.function.IsAggregate():
		if orderBy, err = s.frameOrder(f, partitionBy, orderBy); err != nil {
			return nil, err
		}
	}
	m, output, err := s.im.measure(c)
	if err != nil {
		return nil, err
	}
	return output, s.addWindow(partitionBy, orderBy, m)
}

// frameOrder returns the order under which the one frame that a Window has, from the start to the last tie, is f's.
func (s *scope) frameOrder(f windowMessage, partitionBy []plan.Expr, orderBy []plan.SortKey) ([]plan.SortKey, error) {
	isOpen := func(b *pb.Expression_WindowFunction_Bound) bool { return b.GetKind() == nil || b.GetUnbounded() != nil }
	lower, upper := f.GetLowerBound(), f.GetUpperBound()
	backward := lower.GetCurrentRow() != nil && isOpen(upper)
	switch {
	case isOpen(lower) && isOpen(upper):
		return nil, nil
	case !backward && (!isOpen(lower) || upper.GetCurrentRow() == nil):
		return nil, unsupported("a sliding window frame, with a bound that is neither open nor the current row opposite an open one,")
	case f.GetBoundsType() == pb.Expression_WindowFunction_BOUNDS_TYPE_ROWS:
		// Numbering the rows leaves no ties.
		number, err := plan.NewMeasure(s.im.name("row_number"), plan.RowNumber)
		if err == nil {
			err = s.addWindow(partitionBy, orderBy, number)
		}
		if err != nil {
			return nil, err
		}
		orderBy = []plan.SortKey{{Expr: number.Column}}
	}
	for i := 0; backward && i < len(orderBy); i++ {
		order := &orderBy[i].Order
		order.Descending, order.NullsFirst = !order.Descending, !order.NullsFirst
	}
	return orderBy, nil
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
	s.node, err = plan.NewWindow(s.node, partitionBy, orderBy, m)
	return err
}

package operator_test

import (
	"slices"
	"testing"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (f fixture) frame() plan.Frame {
	reach := []int{3, 40, 700}[f.IntN(3)]
	from := f.IntN(2*reach) - reach
	frame := plan.Frame{Unit: []plan.FrameUnit{plan.FrameRows, plan.FrameRange}[f.IntN(2)], Start: boundAt(from), End: boundAt(from + f.IntN(reach))}
	switch f.IntN(6) {
	case 0:
		return plan.Frame{}
	case 1:
		frame.Start = plan.FrameBound{Kind: plan.UnboundedPreceding}
	case 2:
		frame.Start, frame.End = plan.FrameBound{Kind: plan.CurrentRow}, plan.FrameBound{Kind: plan.UnboundedFollowing}
	}
	return frame
}

func TestASpilledWindowGivesTheSameRows(t *testing.T) {
	eachSeed(t, 12, 16<<10, func(f fixture) {
		input, order := f.table(stringType, 1500, []int64{2, 30, 2000}[f.IntN(3)]), layout.Order{Descending: f.IntN(2) == 0}
		order.NullsFirst = !order.Descending
		slices.SortStableFunc(input.rows, func(a, b row) int {
			if order.Descending {
				a, b = b, a
			}
			return slices.Compare(a[:2], b[:2])
		})
		distinct := framed(plan.Frame{Unit: plan.FrameRows, Start: boundAt(-20), End: boundAt(f.IntN(20) - 19)}, plan.Count, input.v)
		distinct.Distinct = true
		measures := []plan.Measure{
			framed(f.frame(), plan.Sum, input.v), framed(f.frame(), plan.Count), framed(f.frame(), plan.Max, input.id), framed(f.frame(), plan.Count, input.v), distinct,
			framed(f.frame(), plan.FirstValue, input.id), framed(f.frame(), plan.LastValue, input.id), framed(f.frame(), plan.NthValue, input.v, literal(30)),
			framed(plan.Frame{}, plan.RowNumber), framed(plan.Frame{}, plan.Rank), framed(plan.Frame{}, plan.DenseRank), framed(plan.Frame{}, plan.Ntile, literal(7)),
			framed(plan.Frame{}, plan.Lag, input.id, literal(100), input.v), framed(plan.Frame{}, plan.Lead, input.k),
		}
		node := must(plan.NewWindow(input.node, []plan.Expr{input.k}, []plan.SortKey{{Expr: input.j, Order: order}}, measures...))
		roomy := f.env
		roomy.Budget = stream.NewBudget(0)
		f.wantInOrder(node, f.read(operator.Window(node, f.stream(input), f.env)), f.read(operator.Window(node, f.stream(input), roomy)))
		if f.env.Spill.Batches() == 0 {
			f.Error("nothing was spilled")
		}
	})
}

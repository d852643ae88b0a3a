package operator_test

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func boundAt(distance int) plan.FrameBound {
	if distance < 0 {
		return plan.FrameBound{Kind: plan.Preceding, Offset: layout.Int(int64(-distance))}
	}
	return plan.FrameBound{Kind: plan.Following, Offset: layout.Int(int64(distance))}
}

func framed(frame plan.Frame, f plan.MeasureFunc, args ...plan.Expr) plan.Measure {
	m := must(plan.NewMeasure("m", f, args...))
	m.Frame = frame
	return m
}

func TestWideFramesAgreeWithTheirDefinition(t *testing.T) {
	eachSeed(t, 60, 0, func(f fixture) {
		input := f.table(f.keyType(), 1+f.IntN(400), 3)
		slices.SortStableFunc(input.rows, func(a, b row) int { return slices.Compare(a[atJ:atJ+1], b[atJ:atJ+1]) })
		from := f.IntN(120) - 80
		to := from + f.IntN(100)
		frame := plan.Frame{Unit: plan.FrameRows, Start: boundAt(from), End: boundAt(to)}
		measures := []plan.Measure{framed(frame, plan.Min, input.k), framed(frame, plan.Sum, input.v), framed(frame, plan.Count, input.v), framed(frame, plan.Count)}
		measures[2].Distinct = true
		var want []row
		for i, r := range input.rows {
			least, sum, rows, seen := int64(null), int64(null), int64(0), map[int64]bool{}
			for at, other := range input.rows {
				if at < i+from || at > i+to || other[atJ] != r[atJ] {
					continue
				}
				if rows++; other[atK] != null && (least == null || other[atK] < least) {
					least = other[atK]
				}
				if other[atV] != null {
					sum, seen[other[atV]] = max(sum, 0)+other[atV], true
				}
			}
			want = append(want, append(slices.Clone(r), least, sum, int64(len(seen)), rows))
		}
		node := must(plan.NewWindow(input.node, []plan.Expr{input.j}, nil, measures...))
		f.wantInOrder(node, f.read(operator.Window(node, f.stream(input), f.env)), want)
	})
}

// A month before March 31 at 01:00 is earlier than a month before March 30 at 23:00.
func TestAFrameOfMonthsMayStartBeforeThePreviousOne(t *testing.T) {
	f := newFixture(t, 0, 0)
	at := plan.NewColumn("", "at", &arrow.TimestampType{Unit: arrow.Microsecond})
	times := `["2023-02-28T12:00:00"`
	for minute := range 30 {
		times += `, "2023-03-10T00:` + string(rune('0'+minute/10)) + string(rune('0'+minute%10)) + `:00"`
	}
	input := columntest.Batch(columntest.FromJSON(t, at.Type(), times+`, "2023-03-30T23:00:00", "2023-03-31T01:00:00"]`))
	month := plan.FrameBound{Kind: plan.Preceding, Offset: layout.Interval(arrow.MonthDayNanoInterval{Months: 1})}
	frame := plan.Frame{Unit: plan.FrameRange, Start: month, End: plan.FrameBound{Kind: plan.CurrentRow}}
	node := must(plan.NewWindow(plan.NewEmpty(at), nil, []plan.SortKey{{Expr: at}}, framed(frame, plan.Count, at)))
	batches := must(stream.Collect(t.Context(), operator.Window(node, stream.Of(input), f.env)))
	defer stream.Release(batches)
	if got := f.cells(batches[0].Column(1))[30:]; !slices.Equal(got, []int64{31, 31, 33}) {
		t.Errorf("the last frames have %v rows", got)
	}
}

func TestUnnestCutsALongListIntoBatches(t *testing.T) {
	f := newFixture(t, 0, 0)
	const length = 3 * stream.BatchRows
	id, list := plan.NewColumn("", "id", int64Type), plan.NewColumn("", "l", arrow.ListOf(int64Type))
	long := "[" + string(slices.Repeat([]byte("7,"), length-1)) + "8]"
	whole := columntest.Batch(columntest.FromJSON(t, int64Type, `[0, 1, 2, 3, 4]`), columntest.FromJSON(t, list.Type(), `[[1], null, `+long+`, [], [null]]`))
	defer whole.Release()
	node := must(plan.NewUnnest(plan.NewEmpty(id, list), list, plan.NewColumn("", "e", int64Type), plan.NewColumn("", "at", int64Type)))
	f.env.Unread = map[*plan.Column]bool{list: true}
	got := f.read(operator.Unnest(node, stream.Of(whole.NewSlice(1, 5)), f.env))
	if len(got) != length+1 {
		t.Fatalf("got %d rows", len(got))
	}
	f.wantInOrder(node, got[length-1:], []row{{2, null, 8, length}, {4, null, null, 1}})
}

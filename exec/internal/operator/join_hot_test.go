package operator_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestAHotKeyIsNotQuadratic(t *testing.T) {
	slow.Skip(t)
	const rows = 20_000
	for _, kind := range []plan.JoinKind{plan.Semi, plan.Anti, plan.Mark} {
		for _, c := range []struct{ buildLeft, plainColumn bool }{{false, false}, {false, true}, {true, true}} {
			f, tested := newFixture(t, 0, 0), 0
			left, right := f.table(int64Type, rows, 1), f.table(int64Type, rows, 1)
			for i := range rows {
				left.rows[i][atK], right.rows[i][atK] = 0, 0
			}
			counted := &plan.Function{Name: "counted", Params: []arrow.DataType{int64Type}, Result: int64Type,
				Eval: func(_ memory.Allocator, args []arrow.Array, n int) (arrow.Array, error) {
					tested += n
					args[0].Retain()
					return args[0], nil
				}}
			other := plan.Expr(right.id)
			if !c.plainColumn {
				other = call(plan.OpAbs, other)
			}
			spec := specOf(kind)
			spec.Keys, spec.BuildLeft = []plan.JoinKey{{Left: left.k, Right: right.k}}, c.buildLeft
			spec.Residual = call(plan.OpLess, must(counted.Call(left.id)), other)
			node := must(plan.NewHashJoin(left.node, right.node, spec))
			got := f.read(operator.Join(node, f.stream(left), f.stream(right), f.env))
			if want := map[plan.JoinKind]int{plan.Semi: rows - 1, plan.Anti: 1, plan.Mark: rows}[kind]; len(got) != want || tested > 40*rows {
				t.Errorf("%v gives %d rows, want %d, after testing %d pairs", node, len(got), want, tested)
			}
		}
	}
}

func TestASingleJoinFailsOnASecondMatchInAnotherBatch(t *testing.T) {
	for _, buildLeft := range []bool{false, true} {
		f := newFixture(t, 0, 0)
		left, right := f.table(int64Type, 1, 1), f.table(int64Type, 3*stream.BatchRows, 1)
		for _, r := range right.rows {
			r[atV] = 0
		}
		right.rows[0][atV], right.rows[len(right.rows)-1][atV] = 1, 1
		node := must(plan.NewHashJoin(left.node, right.node, plan.JoinSpec{Kind: plan.Single, BuildLeft: buildLeft, Residual: call(plan.OpLess, left.id, right.v)}))
		if err := failure(t.Context(), operator.Join(node, f.stream(left), f.stream(right), f.env)); err == nil || !strings.Contains(err.Error(), "more than one row") {
			t.Errorf("%v: got %v", node, err)
		}
	}
}

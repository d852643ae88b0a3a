package exec_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

// among keeps the rows whose first column is among the values of a second input.
type among struct{ rows, values plan.Node }

func (a *among) Inputs() []plan.Node     { return []plan.Node{a.rows, a.values} }
func (a *among) Columns() []*plan.Column { return a.rows.Columns() }
func (a *among) String() string          { return "Among" }

func (a *among) WithInputs(in ...plan.Node) (plan.Node, error) { return &among{in[0], in[1]}, nil }

func (a *among) Requirements() []plan.Requirement {
	return []plan.Requirement{{AnyPartitioning: true}, {Broadcast: true}}
}

func (a *among) EstimateRows(inputs []float64) float64 { return min(inputs[0], inputs[1]) }
func (a *among) PassedColumns() []*plan.Column         { return a.Columns() }

func (a *among) Run(_ context.Context, request exec.RunRequest) (array.RecordReader, error) {
	rows, values := request.Inputs[0], request.Inputs[1]
	var wanted []int64
	for values.Next() {
		wanted = append(wanted, values.RecordBatch().Column(0).(*array.Int64).Int64Values()...)
	}
	return array.ReaderFromIter(rows.Schema(), func(yield func(arrow.RecordBatch, error) bool) {
		for rows.Next() {
			for i, v := range rows.RecordBatch().Column(0).(*array.Int64).Int64Values() {
				if slices.Contains(wanted, v) && !yield(rows.RecordBatch().NewSlice(int64(i), int64(i+1)), nil) {
					return
				}
			}
		}
	}), nil
}

// declared returns a table that is written in the plan language, with its rows.
func declared(statement string) *plan.Table {
	inline := must(dsl.NewScript("", statement).Next(dsl.Catalog{})).(*dsl.InlineTable)
	return must(exec.MemoryTable(inline.Table, inline.Values))
}

// An added operator asks for a broadcast input, estimates its rows, and lets a filter through.
func ExampleRunner() {
	t := plan.NewScan(declared("table t (k int64) values (1), (2), (12), (13), (14) partitioned by range(k) splits (10)"), "")
	u := plan.NewScan(declared("table u (v int64) values (1), (2), (12)"), "")
	logical := must(plan.NewFilter(&among{t, u}, must(plan.NewCall(plan.OpGreater, t.Column("k"), plan.LiteralOf(layout.Int(1))))))

	ctx := context.Background()
	physical := must(rules.Optimize(ctx, logical, rules.Options{}))
	fmt.Print(plan.Format(physical))
	fmt.Println("about", distribution.Estimate(physical, 2).Output(physical).Rows, "rows")
	result := must(exec.Run(ctx, physical, exec.Options{}))
	defer result.Release()
	for result.Next() {
		fmt.Println(result.RecordBatch().Column(0))
	}
	// Output:
	// Among
	//   Filter t.k > 1
	//     Scan t range(k) splits (10)
	//   Exchange broadcast 1 -> 2 [2 channels]: Among needs all of this input in each partition
	//     Scan u
	// about 3 rows
	// [2]
	// [12]
}

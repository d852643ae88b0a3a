package operator_test

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The references work on rows of integers. An int64 column holds them as they are; a column of
// another type holds the values that they index in its ladder.
type row = []int64

const null = math.MinInt64

var (
	int64Type  = arrow.PrimitiveTypes.Int64
	stringType = arrow.BinaryTypes.String
)

// ladders have five ascending values each, and then another spelling of the third.
var ladders = map[arrow.Type]string{
	arrow.BOOL:       `[false, true]`,
	arrow.INT16:      `[-300, -1, 0, 1, 300, 0]`,
	arrow.FLOAT64:    `["-Inf", -1, 0, "+Inf", "NaN", "-0"]`,
	arrow.DECIMAL128: `["-1e30", "-1", "0", "1", "1e30", "0"]`,
	arrow.STRING:     `["", "a", "a long string", "a long string\u0000", "b", "a long string"]`,
	arrow.LIST:       `[[], [null], [0], [0, 1], ["NaN"], ["-0"]]`,
	arrow.STRUCT:     `[{"s": null}, {"s": ""}, {"s": "a"}, {"s": "a long string"}, {"s": "b"}, {"s": "a"}]`,
	arrow.MAP: `[[], [{"key": 1, "value": 1}], [{"key": 1, "value": 1}, {"key": 2, "value": 0}], [{"key": 1, "value": 2}],
		[{"key": 2, "value": null}], [{"key": 2, "value": 0}, {"key": 1, "value": 1}]]`,
}

const ladderSteps = 5

var keyTypes = []arrow.DataType{
	int64Type, int64Type, arrow.PrimitiveTypes.Int16, arrow.PrimitiveTypes.Float64, &arrow.Decimal128Type{Precision: 38},
	stringType, arrow.ListOf(arrow.PrimitiveTypes.Float64), arrow.MapOf(int64Type, int64Type),
	arrow.StructOf(arrow.Field{Name: "s", Type: stringType, Nullable: true}),
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func call(op plan.Op, args ...plan.Expr) plan.Expr { return must(plan.NewCall(op, args...)) }

func literal(n int64) plan.Expr { return must(plan.NewLiteral(layout.Int(n), int64Type)) }

// A fixture fails its test if any memory or budget is still held at the end.
type fixture struct {
	*testing.T
	*rand.Rand
	env operator.Env
}

func newFixture(t *testing.T, seed uint64, memoryLimit int64) fixture {
	mem := columntest.Allocator(t)
	env := operator.Env{Allocator: mem, Budget: stream.NewBudget(memoryLimit), Spill: stream.NewSpill(mem, t.TempDir())}
	t.Cleanup(func() {
		env.Spill.Close()
		if used := env.Budget.Used(); used != 0 {
			t.Errorf("%d bytes of the budget are still held", used)
		}
	})
	return fixture{t, rand.New(rand.NewPCG(seed, 7)), env}
}

// A table has the columns k (of any type), j, v and id.
type table struct {
	node        plan.Node
	k, j, v, id *plan.Column
	rows        []row
}

const atK, atJ, atV, atID = 0, 1, 2, 3

// table draws n rows, whose k and j are below spread.
func (f fixture) table(keyType arrow.DataType, n int, spread int64) table {
	t := table{
		k: plan.NewColumn("", "k", keyType), j: plan.NewColumn("", "j", int64Type),
		v: plan.NewColumn("", "v", int64Type), id: plan.NewColumn("", "id", int64Type),
	}
	t.node = plan.NewEmpty(t.k, t.j, t.v, t.id)
	keySpread, nulls := spread, f.IntN(3)
	if keyType != int64Type {
		keySpread = min(spread, ladderSteps)
	}
	draw := func(below int64) int64 {
		if f.IntN(12) < nulls {
			return null
		}
		return f.Int64N(below)
	}
	for i := range n {
		t.rows = append(t.rows, row{draw(keySpread), draw(spread), draw(20), int64(i)})
	}
	return t
}

func (f fixture) keyType() arrow.DataType { return keyTypes[f.IntN(len(keyTypes))] }

func (f fixture) ladder(t arrow.DataType) arrow.Array {
	return columntest.FromJSON(f, t, ladders[t.ID()])
}

// stream cuts a table into slices of random sizes, some empty.
func (f fixture) stream(t table) stream.Stream {
	mem := f.env.Allocator
	var cols []arrow.Array
	for c, field := range plan.Schema(t.node).Fields() {
		numbers, steps := array.NewInt64Builder(mem), make([]int32, len(t.rows))
		defer numbers.Release()
		for i, r := range t.rows {
			numbers.AppendValues(r[c:c+1], []bool{r[c] != null})
			if steps[i] = int32(max(r[c], -1)); steps[i] == 2 && i%2 == 0 {
				steps[i] = ladderSteps
			}
		}
		if field.Type == int64Type {
			cols = append(cols, numbers.NewArray())
		} else {
			cols = append(cols, column.Take(mem, f.ladder(field.Type), steps))
		}
		defer cols[c].Release()
	}
	whole := array.NewRecordBatch(plan.Schema(t.node), cols, int64(len(t.rows)))
	defer whole.Release()
	var batches []arrow.RecordBatch
	for from := int64(0); from < whole.NumRows(); {
		to := min(from+f.Int64N(min(whole.NumRows()/2+2, 3000)), whole.NumRows())
		batches, from = append(batches, whole.NewSlice(from, to)), to
	}
	return stream.Of(batches...)
}

// read drains s back into rows of integers.
func (f fixture) read(s stream.Stream) (rows []row) {
	f.Helper()
	batches, err := stream.Collect(f.Context(), s)
	if err != nil {
		f.Fatal(err)
	}
	defer stream.Release(batches)
	for _, batch := range batches {
		if batch.NumRows() > 2*stream.BatchRows {
			f.Errorf("a batch has %d rows", batch.NumRows())
		}
		first := len(rows)
		rows = append(rows, make([]row, batch.NumRows())...)
		for _, col := range batch.Columns() {
			for i, cell := range f.cells(col) {
				rows[first+i] = append(rows[first+i], cell)
			}
		}
	}
	return rows
}

func (f fixture) cells(col arrow.Array) []int64 {
	cells, nulls := make([]int64, col.Len()), keys.ValidityOf(col)
	var compare keys.Comparator
	if _, ok := ladders[col.DataType().ID()]; ok {
		compare = must(keys.NewColumnComparator(col, f.ladder(col.DataType()), keys.Order{}))
	}
	for i := range cells {
		switch {
		case nulls.IsNull(i):
			cells[i] = null
		case compare == nil:
			cells[i] = col.(*array.Int64).Value(i)
		default:
			for compare(i, int(cells[i])) != 0 {
				cells[i]++
			}
		}
	}
	return cells
}

func (f fixture) wantInOrder(node plan.Node, got, want []row) {
	f.Helper()
	if !slices.EqualFunc(got, want, slices.Equal) {
		f.Fatalf("%v gives %d rows, want %d (-want +got):\n%.2000s", node, len(got), len(want),
			cmp.Diff(want[:min(len(want), 200)], got[:min(len(got), 200)], cmpopts.EquateEmpty()))
	}
}

func (f fixture) wantRows(node plan.Node, got, want []row) {
	f.Helper()
	slices.SortFunc(got, slices.Compare)
	slices.SortFunc(want, slices.Compare)
	f.wantInOrder(node, got, want)
}

// failure reads s to the error that ends it.
func failure(ctx context.Context, s stream.Stream) error {
	defer s.Close()
	return stream.Each(ctx, s, func(arrow.RecordBatch) error { return nil })
}

// anyLimit gives a third of the seeds a memory limit under which operators spill.
const anyLimit = -1

// eachSeed runs a randomized test.
func eachSeed(t *testing.T, seeds uint64, memoryLimit int64, test func(f fixture)) {
	for seed := range slow.Cases(seeds) {
		limit := memoryLimit
		if limit == anyLimit {
			limit = []int64{0, 0, 1, 0, 0, 20_000}[seed%6]
		}
		if !t.Run("", func(t *testing.T) { test(newFixture(t, seed, limit)) }) {
			return
		}
	}
}

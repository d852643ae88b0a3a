package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func failure[T any](_ T, err error) error { return err }

var types = arrow.PrimitiveTypes

func dec(p, s int32) arrow.DataType                { return &arrow.Decimal128Type{Precision: p, Scale: s} }
func col(name string, t arrow.DataType) plan.Expr  { return plan.NewColumn("", name, t) }
func num(i int64) plan.Expr                        { return plan.LiteralOf(layout.Int(i)) }
func str(s string) plan.Expr                       { return plan.LiteralOf(layout.String(s)) }
func call(op plan.Op, args ...plan.Expr) plan.Expr { return must(plan.NewCall(op, args...)) }

func TestCallsWidenTheirArguments(t *testing.T) {
	i8, i32, i64, u64 := col("i8", types.Int8), col("i32", types.Int32), col("i64", types.Int64), col("u64", types.Uint64)
	price, day := col("price", dec(15, 2)), col("day", types.Date32)
	tenth := plan.LiteralOf(layout.Decimal(decimal128.FromI64(1), 1))
	span := func(days int32, nanos int64) plan.Expr {
		return plan.LiteralOf(layout.Interval(arrow.MonthDayNanoInterval{Days: days, Nanoseconds: nanos}))
	}
	for _, c := range []struct {
		e    plan.Expr
		want string
	}{
		{call(plan.OpAdd, i32, i64), "cast(i32 as int64) + i64: int64"},
		{call(plan.OpAdd, col("u32", types.Uint32), i8), "cast(u32 as int64) + cast(i8 as int64): int64"},
		{call(plan.OpDivide, i32, num(2)), "cast(i32 as float64) / 2: float64"},
		{call(plan.OpEqual, i8, num(7)), "i8 = 7: bool"},
		{call(plan.OpEqual, i8, num(700)), "cast(i8 as int32) = 700: bool"},
		{call(plan.OpLess, u64, i64), "cast(u64 as decimal(20, 0)) < cast(i64 as decimal(20, 0)): bool"},
		{call(plan.OpLess, col("a", dec(38, 2)), col("b", dec(38, 10))), "a < b: bool"},
		{call(plan.OpIn, col("a", dec(38, 2)), col("b", dec(38, 10)), num(1)), "a = b or a = 1.00: bool"},
		{call(plan.OpEqual, col("f", types.Float32), tenth), "f = cast(0.1 as float32): bool"},
		{call(plan.OpGreater, day, str("2024-01-31")), "day > cast('2024-01-31' as date): bool"},
		{call(plan.OpMultiply, price, call(plan.OpSubtract, num(1), price)), "price * (1 - price): decimal(32, 4)"},
		{call(plan.OpDivide, price, price), "price / price: decimal(33, 18)"},
		{call(plan.OpMultiply, col("a", dec(31, 4)), col("b", dec(16, 2))), "a * b: decimal(38, 6)"},
		{call(plan.OpRound, price), "round(price, 0): decimal(14, 0)"},
		{call(plan.OpAdd, span(1, 0), day), "day + interval '1 day': date"},
		{call(plan.OpAdd, day, span(0, 60e9)), "cast(day as timestamp) + interval '1 minute': timestamp"},
		{call(plan.OpCase, call(plan.OpIsNull, i8), i64), "case when i8 is null then i64 else null end: int64"},
		{call(plan.OpField, call(plan.OpStruct, str("Hop"), i8), str("hop")), "{Hop: i8}.Hop: int8"},
		{call(plan.OpList, i32, i64), "[cast(i32 as int64), i64]: list<int64>"},
		{call(plan.OpSubtract, i32, call(plan.OpSubtract, i32, call(plan.OpNegate, num(-1)))), "i32 - (i32 - -(-1)): int32"},
	} {
		if got := c.e.String() + ": " + plan.TypeName(c.e.Type()); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func scanOf(name string) *plan.Scan {
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: types.Int64}, {Name: "s", Type: arrow.BinaryTypes.LargeString}}, nil)
	return plan.NewScan(must(plan.NewTable(name, schema)), "")
}

func TestConstructorsNameWhatIsWrong(t *testing.T) {
	a, b := scanOf("a"), scanOf("b")
	k, s := a.Column("k"), a.Column("s")
	id := call(plan.OpPartitionID)
	limited := must(plan.NewLimit(a, 1, 0))
	deep := plan.Expr(k)
	tooDeep := func() (err error) {
		for err == nil {
			deep, err = plan.NewCall(plan.OpNegate, deep)
		}
		return err
	}
	for want, err := range map[string]error{
		"cannot apply + to int64 and string":       failure(plan.NewCall(plan.OpAdd, k, s)),
		"abs takes 1 argument, not 2":              failure(plan.NewCall(plan.OpAbs, k, k)),
		"an expression is missing":                 failure(plan.NewCall(plan.OpAbs, a.Column("nope"))),
		"cannot cast int64 to date":                failure(plan.NewCast(k, types.Date32)),
		"nested more than":                         tooDeep(),
		"must be bool, but a.k is int64":           failure(plan.NewFilter(a, k)),
		"reads column b.k":                         failure(plan.NewProject(a, plan.Keep(b.Column("k"))...)),
		"column a.k is defined twice":              failure(plan.NewProject(a, plan.Keep(k, k)...)),
		"only after scan or repartition":           failure(plan.NewProject(limited, plan.As(id, "p"))),
		"sort cannot use partition_id()":           failure(plan.NewSort(a, plan.SortKey{Expr: id})),
		"a self-join needs two scans":              failure(plan.NewJoin(plan.Inner, a, a, nil)),
		"has 1 column, where 2 are needed":         failure(plan.NewUnion(a, must(plan.NewProject(a, plan.Keep(k)...)))),
		"rank is a window function":                failure(plan.NewAggregate(a, nil, must(plan.NewMeasure("r", plan.Rank)))),
		"sum needs a number":                       failure(plan.NewMeasure("t", plan.Sum, s)),
		"split point 1: 'x' is not a value of a.k": failure(plan.ByRange([]plan.SortKey{{Expr: k}}, layout.Point{layout.String("x")})),
		"a range needs scalar keys":                failure(plan.ByRange([]plan.SortKey{{Expr: call(plan.OpList, k)}})),
		"has a mapping from 3 to 4":                failure(plan.NewExchange(a, plan.ExchangeSpec{Kind: plan.ExchangeHash, Target: must(plan.ByHash(4, k)), Mapping: layout.AllToAll(3, 4)})),
		"a group exchange cannot have":             failure(plan.NewExchange(a, plan.ExchangeSpec{Kind: plan.ExchangeGroup, Target: must(plan.ByHash(4, k)), Mapping: layout.AllToAll(1, 4)})),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestSplitKeepsAnAggregatesColumns(t *testing.T) {
	a := scanOf("a")
	whole := plan.NewHashAggregate(must(plan.NewAggregate(a, plan.Keep(a.Column("s")),
		must(plan.NewMeasure("n", plan.Count)), must(plan.NewMeasure("mean", plan.Avg, a.Column("k"))))))
	final := must(whole.Split())
	want := `HashAggregate final count(n_part) as n, avg(mean_sum, mean_count) as mean by a.s
  HashAggregate partial count(*) as n_part, sum(a.k) as mean_sum, count(a.k) as mean_count by a.s
    Scan a
`
	if diff := cmp.Diff(want, plan.Format(final)); diff != "" {
		t.Error(diff)
	}
	for i, c := range whole.Columns() {
		if final.Columns()[i] != c {
			t.Errorf("column %v was replaced", c)
		}
	}
	if got := plan.TypeName(final.Input().Columns()[2].Type()); got != "decimal(38, 0)" {
		t.Errorf("a partial sum of int64 is %s, which could overflow early", got)
	}
}

func TestSchemaQualifiesOnlySharedNames(t *testing.T) {
	a, b := scanOf("a"), scanOf("b")
	joined := must(plan.NewJoin(plan.Inner, a, must(b.WithColumns(b.Column("k"))), nil))
	var got []string
	for _, f := range plan.Schema(joined).Fields() {
		got = append(got, fmt.Sprint(f.Name, " ", plan.TypeName(f.Type)))
	}
	if diff := cmp.Diff([]string{"a.k int64", "s string", "b.k int64"}, got); diff != "" {
		t.Error(diff)
	}
}

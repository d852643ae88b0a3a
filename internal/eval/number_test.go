package eval_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var comparisons = map[plan.Op]func(order int) bool{
	plan.OpEqual: func(c int) bool { return c == 0 }, plan.OpNotEqual: func(c int) bool { return c != 0 },
	plan.OpLess: func(c int) bool { return c < 0 }, plan.OpLessEqual: func(c int) bool { return c <= 0 },
	plan.OpGreater: func(c int) bool { return c > 0 }, plan.OpGreaterEqual: func(c int) bool { return c >= 0 },
}

// applier compiles e, and returns a function that evaluates it on one value for each column.
func applier(e plan.Expr, columns ...*plan.Column) func(values ...layout.Value) (layout.Value, error) {
	program := must(eval.Compile([]plan.Expr{e}, columns))
	return func(values ...layout.Value) (layout.Value, error) {
		arrays := make([]arrow.Array, len(values))
		for i, v := range values {
			arrays[i] = must(eval.ArrayOf(memory.DefaultAllocator, columns[i].Type(), []layout.Value{v, v}))
		}
		results, err := program.Eval(eval.Env{}, columntest.Batch(arrays...))
		if err != nil {
			return layout.Null(), err
		}
		return eval.ValueAt(results[0], 1), nil
	}
}

func TestEveryPairOfBytes(t *testing.T) {
	slow.Skip(t)
	references := map[plan.Op]func(a, b int64) int64{
		plan.OpAdd: func(a, b int64) int64 { return a + b }, plan.OpSubtract: func(a, b int64) int64 { return a - b },
		plan.OpMultiply: func(a, b int64) int64 { return a * b },
		plan.OpQuotient: func(a, b int64) int64 { return a / b }, plan.OpModulo: func(a, b int64) int64 { return a % b },
	}
	for dt, least := range map[arrow.DataType]int64{int8Type: -128, arrow.PrimitiveTypes.Uint8: 0} {
		x, y := plan.NewColumn("", "x", dt), plan.NewColumn("", "y", dt)
		var singles []arrow.Array
		for i := range int64(256) {
			singles = append(singles, must(eval.ArrayOf(memory.DefaultAllocator, dt, []layout.Value{layout.Int(least + i)})))
		}
		schema := columntest.Batch(singles[0], singles[0]).Schema()
		for op, reference := range references {
			program := must(eval.Compile([]plan.Expr{must(plan.NewCall(op, x, y))}, []*plan.Column{x, y}))
			for pair := range int64(256 * 256) {
				a, b := least+pair/256, least+pair%256
				results, err := program.Eval(eval.Env{}, array.NewRecordBatch(schema, []arrow.Array{singles[pair/256], singles[pair%256]}, 1))
				if b == 0 && (op == plan.OpQuotient || op == plan.OpModulo) {
					if err == nil || !strings.Contains(err.Error(), "division by zero") {
						t.Fatalf("%d %s 0 as %v gave %v", a, op, dt, err)
					}
				} else if want := reference(a, b); (err != nil) != (want < least || want > least+255) || err == nil && eval.ValueAt(results[0], 0).Int() != want {
					t.Fatalf("%d %s %d as %v gave %v, %v", a, op, b, dt, results, err)
				}
			}
		}
	}
}

// TestComparisonsAgreeWithValues holds each kernel, with a column or a constant on either side, to layout.Value's order.
func TestComparisonsAgreeWithValues(t *testing.T) {
	var bytes []layout.Value
	for i := range int64(256) {
		bytes = append(bytes, layout.Int(i-128))
	}
	var floats []layout.Value
	for _, f := range []float64{math.Inf(-1), -1, math.Copysign(0, -1), 0, 1, math.Inf(1), math.NaN(), -math.NaN()} {
		floats = append(floats, layout.Float(f))
	}
	large := decimal128.GetMaxValue(38)
	for dt, values := range map[arrow.DataType][]layout.Value{
		int8Type:                     bytes,
		int64Type:                    {layout.Int(math.MinInt64), layout.Int(-1), layout.Int(0), layout.Int(math.MaxInt64)},
		arrow.PrimitiveTypes.Uint64:  {layout.Uint(0), layout.Uint(1 << 63), layout.Uint(math.MaxUint64)},
		arrow.PrimitiveTypes.Float32: floats,
		arrow.PrimitiveTypes.Float64: floats,
		stringType:                   {layout.String(""), layout.String("a"), layout.String("ab"), layout.String("ac"), layout.String("é")},
		&arrow.Decimal128Type{Precision: 38}: {
			layout.Decimal(large.Negate(), 0), layout.Int(-1), layout.Int(0), layout.Uint(math.MaxUint64), layout.Decimal(large, 0),
		},
	} {
		x := plan.NewColumn("", "x", dt)
		batch := columntest.Batch(must(eval.ArrayOf(memory.DefaultAllocator, dt, values)))
		for _, v := range values {
			literal := must(plan.NewLiteral(v, dt))
			column := must(plan.NewCall(plan.OpCase, must(plan.NewCall(plan.OpEqual, x, must(plan.NewLiteral(values[0], dt)))), literal, literal))
			for op, holds := range comparisons {
				exprs := []plan.Expr{must(plan.NewCall(op, x, literal)), must(plan.NewCall(op, x, column)), must(plan.NewCall(op, literal, x)), must(plan.NewCall(plan.OpIn, x, literal))}
				results := must(must(eval.Compile(exprs, []*plan.Column{x})).Eval(eval.Env{}, batch))
				for i, w := range values {
					for k, want := range []bool{holds(w.Compare(v)), holds(w.Compare(v)), holds(v.Compare(w)), w.Compare(v) == 0} {
						if eval.ValueAt(results[k], i).Bool() != want {
							t.Fatalf("%v is not %t where x is %v", exprs[k], want, w)
						}
					}
				}
			}
		}
	}
}

func ratOf(v layout.Value) *big.Rat {
	unscaled, scale := v.Decimal()
	return new(big.Rat).SetFrac(unscaled.BigInt(), decimal128.GetScaleMultiplier(int(scale)).BigInt())
}

func randomDecimal(r *rand.Rand, t *arrow.Decimal128Type) layout.Value {
	digits, pool := "0", []string{"0123456789", "9", "05"}[r.IntN(3)]
	for range r.Int32N(t.Precision + 1) {
		digits += string(pool[r.IntN(len(pool))])
	}
	n, _ := new(big.Int).SetString([]string{"", "-"}[r.IntN(2)]+digits, 10)
	return layout.Decimal(decimal128.FromBigInt(n), t.Scale)
}

func TestDecimalsAgreeWithFractions(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	randomType := func() *arrow.Decimal128Type {
		p := min(1+r.Int32N(45), 38)
		return &arrow.Decimal128Type{Precision: p, Scale: r.Int32N(p + 1)}
	}
	references := map[plan.Op]func(z, a, b *big.Rat) *big.Rat{
		plan.OpAdd: (*big.Rat).Add, plan.OpSubtract: (*big.Rat).Sub, plan.OpMultiply: (*big.Rat).Mul, plan.OpDivide: (*big.Rat).Quo,
		plan.OpModulo: func(z, a, b *big.Rat) *big.Rat {
			z.Quo(a, b)
			return z.Sub(a, z.Mul(b, z.SetInt(new(big.Int).Quo(z.Num(), z.Denom()))))
		},
		plan.OpCast: func(z, a, _ *big.Rat) *big.Rat { return z.Set(a) },
	}
	for range slow.Cases(400) {
		left, right := randomType(), randomType()
		x, y := plan.NewColumn("", "x", left), plan.NewColumn("", "y", right)
		less := applier(must(plan.NewCall(plan.OpLess, x, y)), x, y)
		for _, op := range []plan.Op{plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide, plan.OpModulo, plan.OpCast} {
			e := must(plan.NewCast(x, right))
			if op != plan.OpCast {
				e = must(plan.NewCall(op, x, y))
			}
			apply, result := applier(e, x, y), e.Type().(*arrow.Decimal128Type)
			for range 8 {
				a, b := randomDecimal(r, left), randomDecimal(r, right)
				if got := must(less(a, b)); got.Bool() != (a.Compare(b) < 0) {
					t.Fatalf("%v < %v is %v", a, b, got)
				}
				got, err := apply(a, b)
				if ratOf(b).Sign() == 0 && (op == plan.OpDivide || op == plan.OpModulo) {
					if err == nil {
						t.Fatalf("%v %s 0 gave %v", a, op, got)
					}
					continue
				}
				// FloatString rounds halves away from zero.
				text := references[op](new(big.Rat), ratOf(a), ratOf(b)).FloatString(int(result.Scale))
				want, _ := new(big.Rat).SetString(text)
				fits := len(strings.TrimLeft(strings.ReplaceAll(text, ".", ""), "-0")) <= int(result.Precision)
				if fits != (err == nil) || fits && ratOf(got).Cmp(want) != 0 {
					t.Fatalf("%v %s %v as %v gave %v, %v; want %s", a, op, b, result, got, err, text)
				}
			}
		}
	}
}

func TestNumbers(t *testing.T) {
	constants(t, `
		7 / 2 => 3.5
		-7 % 2 => -1
		7.5 % -2 => 1.5
		1.0 / 3 => 0.333333
		1e0 / 0 => error: division by zero
		cast(3037000500 as int64) * 3037000500 => error: overflow
		cast(-4611686018427387904 as int64) * 2 => -9223372036854775808
		abs(cast(-128 as int8)) => error: overflow: abs(-128) does not fit int8
		round(2.5) => 3
		round(-2.45, 1) => -2.5
		round(1250.5, -2) => 1300
		round(99.5, -40) => 0
		round(-15, -1) => -20
		round(cast(125 as int8), -1) => error: overflow
		round(2.675e0, 2) => 2.68
		round(-0.5e0) => -1.0
		round(1234.5e0, -2) => 1200.0
		round(1e300, 2) => 1e+300
		round(cast(1.005 as float32), 2) => 1.01
		floor(-0.1) => -1
		ceil(-0.1) => 0
		ceil(9.01) => 10
		floor(2.5e0) => 2.0`)
}

func TestCasts(t *testing.T) {
	constants(t, `
		cast('010' as int32) => 10
		cast(' +7 ' as uint8) => 7
		cast('0x10' as int32) => error: expected a whole number
		cast('1.5' as int32) => error: expected a whole number
		cast('' as int32) => error: expected a whole number
		cast('128' as int8) => error: cannot cast '128' to int8: overflow
		cast('-1' as uint64) => error: overflow
		cast('18446744073709551615' as uint64) => 18446744073709551615
		cast(cast('18446744073709551615' as uint64) as int64) => error: overflow
		cast(-1.9 as int8) => -1
		cast(127.9e0 as int8) => 127
		cast(128e0 as int8) => error: overflow
		cast(9223372036854775808e0 as int64) => error: overflow
		cast(cast('NaN' as float64) as int32) => error: cannot cast NaN
		cast(cast('-inf' as float32) as decimal(5, 0)) => error: cannot cast -Infinity
		cast('1_0' as float64) => error: expected a number
		cast('-1.005' as decimal(4, 2)) => -1.01
		cast('.5e2' as decimal(4, 1)) => 50.0
		cast('5e-3' as decimal(4, 2)) => 0.01
		cast('5e-999999' as decimal(4, 2)) => 0.00
		cast('1e999999' as decimal(4, 2)) => error: overflow
		cast('99.995' as decimal(4, 2)) => error: overflow
		cast('.' as decimal(4, 2)) => error: expected a number
		cast(2.675e0 as decimal(4, 2)) => 2.68
		cast(0.1 as float32) => 0.1
		cast(12345678901234567890.123456789 as float64) => 1.2345678901234567e+19
		cast(-12345678901234567890.05 as string) => -12345678901234567890.05
		cast(' Yes' as bool) => true
		cast('maybe' as bool) => error: expected true or false
		cast(0.001 as bool) => true
		cast(true as decimal(2, 1)) => 1.0
		cast(cast('é' as binary) as string) => é
		cast(x'ff' as string) => error: expected UTF-8`)
}

package eager

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	mostDigits = decimal128.MaxPrecision
	// summableDigits leaves a sum the ten more that its type has for its rows.
	summableDigits = mostDigits - 10
	integerDigits  = 20
)

var errOneStep = errors.New("the measure cannot be computed in two steps")

// builder writes the two steps of each measure. After a failure its expressions are placeholders, and nothing is kept.
type builder struct {
	Split
	side   []*plan.Column
	padded bool
	// complete says that the lower step is a complete aggregate over the very rows that the original had.
	complete bool
	err      error
}

func (b *builder) split(keys []plan.Projection, measures []plan.Measure) (*Split, bool) {
	b.keys = keys
	if slices.ContainsFunc(keys, func(k plan.Projection) bool { return plan.IsVolatile(k.Expr) }) {
		return nil, false
	}
	for _, m := range measures {
		if slices.ContainsFunc(m.Args, plan.IsVolatile) {
			return nil, false
		}
		result := b.cast(b.measure(m), m.Column.Type())
		if b.err != nil {
			return nil, false
		}
		b.results = append(b.results, plan.Projection{Column: m.Column, Expr: result})
	}
	return &b.Split, true
}

// measure returns a measure's value over the upper step.
func (b *builder) measure(m plan.Measure) plan.Expr {
	name := m.Column.Name()
	switch rollup := plan.MeasureFunc(function.MeasureNamed(m.Func).Rollup); {
	case m.Distinct:
	case m.Func == plan.Count:
		return b.call(plan.OpCoalesce, b.count(name, m.Args), integer(0))
	case m.Func == plan.Sum:
		return b.sum(name, m.Args[0])
	case m.Func == plan.Avg:
		if t, ok := m.Args[0].Type().(*arrow.Decimal128Type); ok && t.Precision > summableDigits {
			return b.fail(errOneStep) // the sum may overflow where the average does not
		}
		return b.average(b.sum(name+"_sum", m.Args[0]), b.count(name+"_count", m.Args), m.Column.Type())
	case rollup != "" && len(m.Args) == 1:
		if state, ok := b.lift(name, m.Func, m.Args[0]); ok {
			m.Func, m.Args = rollup, []plan.Expr{state}
			b.merges = append(b.merges, m)
			return m.Column
		}
	}
	if !IgnoresDuplicates(m) || b.complete && !m.Distinct {
		return b.fail(errOneStep)
	}
	b.merges = append(b.merges, m)
	return m.Column
}

// count is null for no rows.
func (b *builder) count(name string, args []plan.Expr) plan.Expr {
	if len(args) == 0 {
		return b.merge(name, b.weight())
	}
	state, ok := b.lift(name, plan.Count, args[0])
	if !ok {
		state = b.call(plan.OpCase, b.call(plan.OpNot, b.call(plan.OpIsNull, args[0])), b.weight())
	}
	return b.merge(name, state)
}

// sum gives an exact sum 38 digits. It then overflows only where the original did, when it is cast to that one's type.
func (b *builder) sum(name string, arg plan.Expr) plan.Expr {
	state, ok := b.lift(name, plan.Sum, arg)
	if !ok {
		state = b.weighted(arg)
	}
	return b.merge(name, state)
}

// weight is how many rows a row stands for. A padded row has no count, and stands for itself.
func (b *builder) weight() plan.Expr {
	count := b.state("rows", plan.Count)
	if b.padded {
		return b.call(plan.OpCoalesce, count, integer(1))
	}
	return count
}

// weighted multiplies a value by its row's weight, in a type that holds the product.
func (b *builder) weighted(value plan.Expr) plan.Expr {
	const leastCountDigits, mostCountDigits = 12, 17
	if arrow.IsFloating(value.Type().ID()) {
		return b.call(plan.OpMultiply, b.cast(value, arrow.PrimitiveTypes.Float64), b.weight())
	}
	t := asDecimal(value.Type())
	countDigits := min(mostDigits-1-t.Precision, mostCountDigits)
	if countDigits < leastCountDigits || b.complete {
		return b.fail(errOneStep)
	}
	return b.call(plan.OpMultiply, b.cast(value, t), b.cast(b.weight(), decimal(countDigits, 0)))
}

// lift returns f of a value over the rows that a row stands for, if the lower step can compute that.
// In sum(case when day = 'Sunday' then price end), the test holds for all of those rows or for none,
// so the lower step needs only sum(price).
func (b *builder) lift(name string, f plan.MeasureFunc, value plan.Expr) (plan.Expr, bool) {
	if b.movesDown(value) {
		return b.state(name, f, value), true
	}
	c, ok := value.(*plan.Call)
	if !ok || c.Op() != plan.OpCase {
		return nil, false
	}
	args := slices.Clone(c.Args())
	isBranch := func(i int) bool { return i%2 == 1 || i == len(args)-1 }
	for i, arg := range args {
		if isBranch(i) && !b.movesDown(arg) {
			return nil, false
		}
	}
	for i, arg := range args {
		if l, ok := arg.(*plan.Literal); isBranch(i) && ok && l.Value().IsNull() {
			args[i] = plan.LiteralOf(layout.Null())
		} else if isBranch(i) {
			args[i] = b.state(name, f, arg)
		}
	}
	return b.call(plan.OpCase, args...), true
}

// movesDown reports whether a value can be computed on the side's rows. It then meets rows that the joins drop,
// and no longer meets padded rows, which is the same only if it is null in them.
func (b *builder) movesDown(value plan.Expr) bool {
	if b.complete {
		return true
	}
	if scalar.AnyCall(value, trait.CanFail) {
		return false
	}
	l, literal := value.(*plan.Literal)
	return scalar.ReadsOnly(value, b.side) && (!b.padded || literal && l.Value().IsNull() || scalar.AlwaysNull(value, b.side))
}

// state returns the column of a measure of the lower step.
func (b *builder) state(name string, f plan.MeasureFunc, args ...plan.Expr) plan.Expr {
	exactSum := f == plan.Sum && !arrow.IsFloating(args[0].Type().ID())
	if exactSum && b.complete {
		t := asDecimal(args[0].Type())
		if t.Precision > summableDigits {
			return b.fail(errOneStep) // a part may overflow where the whole does not
		}
		args = []plan.Expr{b.cast(args[0], decimal(summableDigits, t.Scale))}
	}
	return b.add(&b.states, name+"_early", f, args, exactSum)
}

// merge returns the column of a sum in the upper step.
func (b *builder) merge(name string, state plan.Expr) plan.Expr {
	return b.add(&b.merges, name, plan.Sum, []plan.Expr{state}, false)
}

func (b *builder) add(measures *[]plan.Measure, name string, f plan.MeasureFunc, args []plan.Expr, wide bool) plan.Expr {
	for _, m := range *measures {
		if m.Func == f && !m.Distinct && slices.EqualFunc(m.Args, args, plan.Equal) {
			return m.Column
		}
	}
	m, err := plan.NewMeasure(name, f, args...)
	if err != nil {
		return b.fail(err)
	}
	if wide {
		m.Column = plan.NewColumn("", name, decimal(mostDigits, asDecimal(args[0].Type()).Scale))
	}
	*measures = append(*measures, m)
	return m.Column
}

// average divides as avg does: once, to four more places than its argument has. A quotient of 38 digits has six
// places, so the count is scaled until those are the right six, and the quotient is scaled back, which is exact.
// Where the count is 0 the sum is null, and so is the quotient.
func (b *builder) average(sum, count plan.Expr, result arrow.DataType) plan.Expr {
	const quotientScale = 6
	t, ok := result.(*arrow.Decimal128Type)
	if !ok {
		return b.call(plan.OpDivide, b.cast(sum, result), b.cast(count, result))
	}
	if t.Scale == quotientScale {
		return b.call(plan.OpDivide, sum, count)
	}
	shift := quotientScale - t.Scale
	if shift < -quotientScale {
		return b.fail(errOneStep)
	}
	factor := plan.LiteralOf(layout.Decimal(decimal128.GetScaleMultiplier(int(max(shift, 0))), max(-shift, 0)))
	quotient := b.call(plan.OpDivide, sum, b.call(plan.OpMultiply, count, factor))
	return b.call(plan.OpMultiply, b.cast(quotient, decimal(max(t.Precision, quotientScale), quotientScale)), factor)
}

func (b *builder) call(op plan.Op, args ...plan.Expr) plan.Expr {
	return b.must(plan.NewCall(op, args...))
}

func (b *builder) cast(e plan.Expr, t arrow.DataType) plan.Expr { return b.must(plan.NewCast(e, t)) }

func (b *builder) must(e plan.Expr, err error) plan.Expr {
	if err != nil {
		return b.fail(err)
	}
	return e
}

func (b *builder) fail(err error) plan.Expr {
	b.err = errors.Join(b.err, err)
	return integer(0)
}

func integer(n int64) plan.Expr { return plan.LiteralOf(layout.Int(n)) }

func decimal(precision, scale int32) *arrow.Decimal128Type {
	return &arrow.Decimal128Type{Precision: precision, Scale: scale}
}

// asDecimal returns a type that holds every value of an integer or decimal type.
func asDecimal(t arrow.DataType) *arrow.Decimal128Type {
	if d, ok := t.(*arrow.Decimal128Type); ok {
		return d
	}
	return decimal(integerDigits, 0)
}

package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
)

// MeasureFunc names an aggregate or window function, as the plan language does. One that has no constant here is
// written MeasureFunc("stddev").
type MeasureFunc string

// Aggregates ignore nulls, and all but Count give null for no rows. The rest are for a [Window] only.
const (
	Count     MeasureFunc = "count" // with no argument, count(*)
	Sum       MeasureFunc = "sum"   // int64, uint64, float64, or a decimal with 10 more digits
	Min       MeasureFunc = "min"
	Max       MeasureFunc = "max"
	Avg       MeasureFunc = "avg" // float64, or a decimal with 4 more fractional digits
	RowNumber MeasureFunc = "row_number"
	Rank      MeasureFunc = "rank"
	DenseRank MeasureFunc = "dense_rank"
	Lag       MeasureFunc = "lag"  // (x, int64 literal offset, default)
	Lead      MeasureFunc = "lead" // (x, int64 literal offset, default)

	Ntile       MeasureFunc = "ntile" // (int64 literal number of buckets)
	PercentRank MeasureFunc = "percent_rank"
	CumeDist    MeasureFunc = "cume_dist"
	FirstValue  MeasureFunc = "first_value"
	LastValue   MeasureFunc = "last_value"
	NthValue    MeasureFunc = "nth_value" // (x, int64 literal position in the frame, from 1)
)

// IsAggregate reports whether f may be used in an [Aggregate] as well as in a [Window].
func (f MeasureFunc) IsAggregate() bool {
	entry := function.MeasureNamed(f)
	return entry != nil && !entry.WindowOnly
}

// Measure defines a column by a function of many rows. Build one with [NewMeasure] or [Function.Measure].
type Measure struct {
	Column   *Column
	Func     MeasureFunc
	Args     []Expr
	Distinct bool
	// Frame is for a [Window] only.
	Frame Frame
	// Function is a planner's own aggregate, or nil for a built-in. Func is then none of the built-ins' names.
	Function *Function
}

// NewMeasure checks the arguments of an aggregate or window function, and gives it a new column.
func NewMeasure(name string, f MeasureFunc, args ...Expr) (Measure, error) {
	f, args, err := expandMeasure(f, args)
	if err != nil {
		return Measure{}, err
	}
	args, t, err := resolveMeasure(f, slices.Clone(args))
	if err != nil {
		return Measure{}, err
	}
	return Measure{Column: NewColumn("", name, t), Func: MeasureFunc(function.MeasureNamed(f).Name), Args: args}, nil
}

func (m Measure) String() string {
	own, order := m.Ordering()
	args := join(own)
	if order != nil {
		args += " order by " + join(order)
	}
	if m.Distinct {
		args = "distinct " + args
	} else if m.Func == Count && len(m.Args) == 0 {
		args = "*"
	}
	name := string(m.Func)
	if m.Function != nil {
		name = quoteName(m.Function.Name)
	}
	text := name + "(" + args + ")"
	if m.Frame != (Frame{}) {
		text += " " + m.Frame.String()
	}
	return defined(text, m.Column)
}

func resolveMeasure(f MeasureFunc, args []Expr) ([]Expr, arrow.DataType, error) {
	entry := function.MeasureNamed(f)
	if entry == nil || entry.Typing == function.Macro {
		return nil, nil, fmt.Errorf("unknown aggregate or window function %s", f)
	}
	own, _ := Measure{Func: f, Args: args}.Ordering()
	if err := errors.Join(checkArity(string(f), own, entry.Least, entry.Most), present(args[len(own):])); err != nil {
		return nil, nil, err
	}
	args = withDefaults(Op(entry.Name), args)
	t, err := resolve(entry.Signature, Op(entry.Name), args)
	return args, t, err
}

func resolveTotal(f Op, args []Expr) (arrow.DataType, error) {
	if _, err := resolveUnary(f, args); err != nil {
		return nil, err
	}
	return totalType(MeasureFunc(f), args[0].Type()), nil
}

func totalType(f MeasureFunc, t arrow.DataType) arrow.DataType {
	switch p, s := digits(t); {
	case t.ID() == arrow.DECIMAL128 && f == Sum:
		return decimalType(min(p+10, maxPrecision), s)
	case t.ID() == arrow.DECIMAL128:
		return decimalType(min(p+4, maxPrecision), min(s+4, maxPrecision))
	case f == Avg || isFloat(t):
		return float64Type
	case t.ID() == arrow.UINT64:
		return t
	}
	return int64Type
}

// resolveCounted checks a function whose last argument is a constant count.
func resolveCounted(f Op, args []Expr) (arrow.DataType, error) {
	last := len(args) - 1
	v, constant := constantOf(args[last], layout.KindExact)
	n, whole := v.As(int64Type)
	if !constant || !whole || n.Int() < 1 {
		return nil, fmt.Errorf("%s needs a constant whole number of 1 or more, not %s", f, brief(args[last]))
	}
	args[last] = &Literal{value: n, typ: int64Type}
	return args[0].Type(), nil
}

func resolveShift(f Op, args []Expr) (arrow.DataType, error) {
	v, constant := constantOf(args[1], layout.KindExact)
	offset, small := v.As(int32Type)
	if !constant || !small || offset.Int() < 0 {
		return nil, fmt.Errorf("%s needs a constant offset of 0 or more rows, not %s", f, brief(args[1]))
	}
	args[1] = &Literal{value: offset, typ: int64Type}
	return unifyAt(f, args, func(i int) bool { return i != 1 })
}

// check holds a measure, which may have been filled in by hand, to what NewMeasure gives.
func (m Measure) check() error {
	args, t, err := resolveMeasure(m.Func, slices.Clone(m.Args))
	var name string
	if m.Function != nil {
		args, t, err = m.Function.resolveAggregate(m.Args)
		name = function.OwnAggregate + m.Function.Name
	} else if err == nil {
		name = function.MeasureNamed(m.Func).Name
	}
	switch {
	case err != nil:
		return err
	case m.Column == nil || !typesEqual(t, m.Column.typ) || !slices.EqualFunc(args, m.Args, Equal) || name != string(m.Func):
		return fmt.Errorf("%s needs the arguments and the column that NewMeasure gives it", m.Func)
	case m.Distinct && (!m.Func.IsAggregate() || len(m.Args) == 0):
		return errors.New("distinct needs an aggregate of an expression")
	}
	return nil
}

// readMeasures checks that in can supply the measures, and returns their columns.
func readMeasures(in scope, measures []Measure) ([]*Column, error) {
	columns := make([]*Column, len(measures))
	for i, m := range measures {
		if err := in.check(string(m.Func), m.Args...); err != nil {
			return nil, err
		}
		columns[i] = m.Column
	}
	return columns, nil
}

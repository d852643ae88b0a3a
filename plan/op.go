package plan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Op names a built-in operation. For a function it is the name that the plan language uses, so one that has no
// constant here is written Op("sqrt"). [Functions] lists them.
type Op string

// Arithmetic. Both operands arrive in one type, except that decimals keep their own precisions, and that
// date ± int32, date - date (int32 days), time ± interval and timestamp - timestamp (an interval) mix types,
// with the time on the left. Overflow and division by zero are errors.
const (
	OpAdd      Op = "+"
	OpSubtract Op = "-"
	OpMultiply Op = "*"
	OpDivide   Op = "/"   // floats or decimals; integers are cast to float64
	OpModulo   Op = "%"   // takes the sign of the dividend
	OpQuotient Op = "div" // integer division, toward zero
	OpNegate   Op = "negate"
	OpAbs      Op = "abs"
	OpRound    Op = "round" // (x, int32 literal digits); halves go away from zero
	OpFloor    Op = "floor"
	OpCeil     Op = "ceil"
)

// Comparison and logic. Operands arrive in one type, except for decimals that no 38 digits can both hold,
// which keep their types and compare exactly.
const (
	OpEqual        Op = "="
	OpNotEqual     Op = "<>"
	OpLess         Op = "<"
	OpLessEqual    Op = "<="
	OpGreater      Op = ">"
	OpGreaterEqual Op = ">="
	OpNotDistinct  Op = "is not distinct from"
	OpIsNull       Op = "is null"
	OpIn           Op = "in"  // (x, option, ...)
	OpAnd          Op = "and" // two or more conditions
	OpOr           Op = "or"  // two or more conditions
	OpNot          Op = "not"
	OpCase         Op = "case" // (when, then, ..., else); a branch is evaluated only on the rows that take it
	OpCoalesce     Op = "coalesce"
)

// Strings. Positions and lengths count characters, from 1.
const (
	OpLike       Op = "like"      // (text, pattern[, escape]); there is no escape character by default
	OpSubstring  Op = "substring" // (text, int64 start[, int64 length]), as in Spark: a negative start counts from the end
	OpLength     Op = "length"    // of a string, binary, list or map, as int32
	OpLower      Op = "lower"
	OpUpper      Op = "upper"
	OpConcat     Op = "concat" // null if any argument is
	OpStartsWith Op = "starts_with"
	OpEndsWith   Op = "ends_with"
	OpContains   Op = "contains"
)

// Dates and timestamps. Parts are int32, read in the timestamp's own zone.
const (
	OpYear      Op = "year"
	OpQuarter   Op = "quarter"
	OpMonth     Op = "month"
	OpDay       Op = "day"
	OpHour      Op = "hour"
	OpMinute    Op = "minute"
	OpSecond    Op = "second"
	OpDateTrunc Op = "date_trunc" // (lower-case unit literal, date or timestamp), giving the same type; weeks start on Monday
	OpDateBin   Op = "date_bin"   // (interval literal without months, timestamp), counted from 1970-01-01 (UTC, if zoned)
)

// Nested values, casts and partitioning.
const (
	OpList        Op = "list"   // (element, ...)
	OpStruct      Op = "struct" // (name literal, value, ...)
	OpMap         Op = "map"    // (key, value, ...)
	OpField       Op = "field"  // (struct, name literal)
	OpCast        Op = "cast"   // (x), to the call's type; see NewCast
	OpHash        Op = "hash"
	OpXXHash64    Op = "xxhash64"
	OpPartitionID Op = "partition_id"
	OpFunction    Op = "function" // a planner's own; see Function
)

// IsStrict reports whether the operation gives null whenever any argument is null.
func (op Op) IsStrict() bool {
	f := function.ScalarNamed(op)
	return f != nil && f.Strict
}

// Functions lists, in order, the built-ins that the plan language calls by name, under each of their names.
func Functions() []Op {
	var names []Op
	for _, f := range function.Scalars {
		for _, alias := range f.Aliases {
			names = append(names, Op(alias))
		}
		if !f.Operator {
			names = append(names, Op(f.Name))
		}
	}
	slices.Sort(names)
	return names
}

// NewCall checks the arguments of a built-in operation, widens them as it needs, and returns the call.
// Shorthand, such as nullif, gives the expression that it stands for.
func NewCall(op Op, args ...Expr) (Expr, error) {
	f := function.ScalarNamed(op)
	if f == nil || op == OpCast || op == OpFunction {
		return nil, fmt.Errorf("unknown function %s", op)
	}
	if err := checkArity(string(op), args, f.Least, f.Most); err != nil {
		return nil, err
	}
	op = Op(f.Name)
	if e, err := expand(op, args); e != nil || err != nil {
		return e, err
	}
	args = withDefaults(op, slices.Clone(args))
	if op == OpIn && !comparesInOneType(args) {
		return inAsEqualities(args)
	}
	t, err := resolve(f.Signature, op, args)
	if err != nil {
		return nil, err
	}
	if isNested(t) {
		if _, err := CanonicalType(t); err != nil {
			return nil, err
		}
	}
	return newCall(op, nil, t, args)
}

func checkArity(name string, args []Expr, least, most int) error {
	if len(args) >= least && len(args) <= most {
		return present(args)
	}
	want := text.Count(least, "argument")
	if most == function.Many {
		want = "at least " + want
	} else if most > least {
		want = fmt.Sprintf("%d to %d arguments", least, most)
	}
	return fmt.Errorf("%s takes %s, not %d", name, want, len(args))
}

func withDefaults(op Op, args []Expr) []Expr {
	switch {
	case op == OpRound && len(args) == 1:
		return append(args, intLiteral(0))
	case op == Op(Lag) || op == Op(Lead):
		return append(args, []Expr{nil, intLiteral(1), &Literal{typ: arrow.Null}}[len(args):]...)
	case (op == "lpad" || op == "rpad") && len(args) == 2:
		return append(args, textLiteral(" "))
	case op == "string_agg" && len(args) == 1:
		return append(args, textLiteral(","))
	case op == OpCase && len(args)%2 == 0:
		return append(args, &Literal{typ: arrow.Null})
	}
	return args
}

// inAsEqualities spells out an in whose operands cannot all be compared in one type without rounding.
func inAsEqualities(args []Expr) (Expr, error) {
	options, err := slice.TryMap(args[1:], func(option Expr) (Expr, error) { return NewCall(OpEqual, args[0], option) })
	if err != nil {
		return nil, err
	}
	if len(options) == 1 {
		return options[0], nil
	}
	return NewCall(OpOr, options...)
}

// NewCast converts e to type t. It returns e itself when that is its type, and a literal when t holds a literal exactly.
func NewCast(e Expr, t arrow.DataType) (Expr, error) {
	if err := present([]Expr{e}); err != nil {
		return nil, err
	}
	t, err := CanonicalType(t)
	if err != nil {
		return nil, err
	}
	if typesEqual(e.Type(), t) {
		return e, nil
	}
	if !canCast(e.Type(), t) {
		return nil, fmt.Errorf("cannot cast %s to %s", TypeName(e.Type()), TypeName(t))
	}
	if l, ok := e.(*Literal); ok {
		if v, exact := l.value.As(t); exact {
			return &Literal{value: v, typ: t}, nil
		}
	}
	return newCall(OpCast, nil, t, []Expr{e})
}

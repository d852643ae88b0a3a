package plan

import (
	"fmt"
	"maps"
	"slices"
	"unicode"

	"github.com/apache/arrow-go/v18/arrow"
)

// Op names a built-in operation. For a function it is the name that the plan language uses.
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

// A signature checks a call's arguments, casts them in place, and returns the result's type.
type signature struct {
	least, most int
	strict      bool
	resolve     func(op Op, args []Expr) (arrow.DataType, error)
}

const many = maxExprSize

var signatures = map[Op]signature{
	OpAdd:      {2, 2, true, resolveArithmetic},
	OpSubtract: {2, 2, true, resolveArithmetic},
	OpMultiply: {2, 2, true, resolveArithmetic},
	OpDivide:   {2, 2, true, resolveArithmetic},
	OpModulo:   {2, 2, true, resolveArithmetic},
	OpQuotient: {2, 2, true, resolveArithmetic},
	OpNegate:   {1, 1, true, resolveUnary},
	OpAbs:      {1, 1, true, resolveUnary},
	OpFloor:    {1, 1, true, resolveUnary},
	OpCeil:     {1, 1, true, resolveUnary},
	OpRound:    {1, 2, true, resolveRound},

	OpEqual:        {2, 2, true, resolveComparison},
	OpNotEqual:     {2, 2, true, resolveComparison},
	OpLess:         {2, 2, true, resolveComparison},
	OpLessEqual:    {2, 2, true, resolveComparison},
	OpGreater:      {2, 2, true, resolveComparison},
	OpGreaterEqual: {2, 2, true, resolveComparison},
	OpNotDistinct:  {2, 2, false, resolveComparison},
	OpIn:           {2, many, false, resolveComparison},
	OpIsNull:       {1, 1, false, returning(boolType)},
	OpAnd:          {2, many, false, taking(boolType, boolType)},
	OpOr:           {2, many, false, taking(boolType, boolType)},
	OpNot:          {1, 1, true, taking(boolType, boolType)},
	OpCase:         {2, many, false, resolveCase},
	OpCoalesce:     {1, many, false, unify},

	OpLike:       {2, 3, true, taking(boolType, stringType)},
	OpSubstring:  {2, 3, true, taking(stringType, stringType, int64Type)},
	OpLength:     {1, 1, true, resolveLength},
	OpLower:      {1, 1, true, taking(stringType, stringType)},
	OpUpper:      {1, 1, true, taking(stringType, stringType)},
	OpConcat:     {1, many, true, taking(stringType, stringType)},
	OpStartsWith: {2, 2, true, taking(boolType, stringType)},
	OpEndsWith:   {2, 2, true, taking(boolType, stringType)},
	OpContains:   {2, 2, true, taking(boolType, stringType)},

	OpYear:      {1, 1, true, resolveTimePart},
	OpQuarter:   {1, 1, true, resolveTimePart},
	OpMonth:     {1, 1, true, resolveTimePart},
	OpDay:       {1, 1, true, resolveTimePart},
	OpHour:      {1, 1, true, resolveTimePart},
	OpMinute:    {1, 1, true, resolveTimePart},
	OpSecond:    {1, 1, true, resolveTimePart},
	OpDateTrunc: {2, 2, true, resolveDateTrunc},
	OpDateBin:   {2, 2, true, resolveDateBin},

	OpList:        {0, many, false, resolveList},
	OpStruct:      {0, many, false, resolveStruct},
	OpMap:         {0, many, false, resolveMap},
	OpField:       {2, 2, true, resolveField},
	OpHash:        {1, many, false, returning(int32Type)},
	OpXXHash64:    {1, many, false, returning(int64Type)},
	OpPartitionID: {0, 0, false, returning(int32Type)},
}

// IsStrict reports whether the operation gives null whenever any argument is null.
func (op Op) IsStrict() bool { return op == OpCast || signatures[op].strict }

// Functions lists, in order, the built-ins that the plan language calls by name.
func Functions() []Op {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(signatures)), func(op Op) bool {
		_, operator := precedences[op]
		return operator || !unicode.IsLetter(rune(op[0])) || op == OpCase || op == OpField
	})
}

// NewCall checks the arguments of a built-in operation, widens them as it needs, and returns the call.
func NewCall(op Op, args ...Expr) (Expr, error) {
	sig, ok := signatures[op]
	if !ok {
		return nil, fmt.Errorf("unknown function %s", op)
	}
	if err := checkArity(string(op), args, sig.least, sig.most); err != nil {
		return nil, err
	}
	args = withDefaults(op, slices.Clone(args))
	if op == OpIn && !comparesInOneType(args) {
		return inAsEqualities(args)
	}
	t, err := sig.resolve(op, args)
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
	want := count(least, "argument")
	if most == many {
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
	case op == OpCase && len(args)%2 == 0:
		return append(args, &Literal{typ: arrow.Null})
	}
	return args
}

// inAsEqualities spells out an in whose operands cannot all be compared in one type without rounding.
func inAsEqualities(args []Expr) (Expr, error) {
	var options []Expr
	for _, option := range args[1:] {
		equal, err := NewCall(OpEqual, args[0], option)
		if err != nil {
			return nil, err
		}
		options = append(options, equal)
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
	if arrow.TypeEqual(e.Type(), t) {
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

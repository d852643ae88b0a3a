package plan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/layout"
)

// typings holds the rules that the function table names. Each checks arguments, casts them in place, and returns the result's type.
var typings = map[function.Typing]func(Op, []Expr) (arrow.DataType, error){
	function.Arithmetic: resolveArithmetic, function.Unary: resolveUnary, function.Round: resolveRound,
	function.Comparison: resolveComparison, function.Case: resolveCase, function.Unify: unify, function.Length: resolveLength,
	function.TimePart: resolveTimePart, function.DateTrunc: resolveDateTrunc, function.DateBin: resolveDateBin,
	function.List: resolveList, function.Struct: resolveStruct, function.Map: resolveMap, function.Field: resolveField,
	function.Instant: resolveInstant, function.IntervalPart: resolveIntervalPart, function.Texts: resolveTexts,
	function.Index: resolveIndex, function.Search: resolveSearch, function.Join: resolveJoin,
	function.Quantile: resolveQuantile, function.StringAgg: resolveStringAgg,
	function.Total: resolveTotal, function.Shift: resolveShift, function.Counted: resolveCounted,
}

func resolve(s function.Signature, op Op, args []Expr) (_ arrow.DataType, err error) {
	if s.Typing != function.Fixed {
		return typings[s.Typing](op, args)
	}
	for i := 0; i < len(args) && len(s.Params) > 0 && err == nil; i++ {
		args[i], err = asArgument(string(op), i, args[i], s.Params[min(i, len(s.Params)-1)])
	}
	return s.Result, err
}

func asArgument(name string, i int, arg Expr, param arrow.DataType) (Expr, error) {
	common, ok := CommonType(arg.Type(), param)
	if ok && typesEqual(common, param) || adapts(arg, param) {
		return NewCast(arg, param)
	}
	return nil, fmt.Errorf("%s needs %s as argument %d, but %s is %s", name, TypeName(param), i+1, brief(arg), TypeName(arg.Type()))
}

// adapts reports whether e is a literal that its user would mean as a value of type t.
func adapts(e Expr, t arrow.DataType) bool {
	l, ok := e.(*Literal)
	if !ok {
		return false
	}
	_, exact := l.value.As(t)
	return exact && canCast(l.typ, t) || spellsTime(l, t) || l.typ.ID() == arrow.DECIMAL128 && isFloat(t)
}

func spellsTime(e Expr, t arrow.DataType) bool {
	l, ok := e.(*Literal)
	return ok && l.typ.ID() == arrow.STRING && isTime(t)
}

func asCondition(e Expr) (Expr, error) {
	if err := present([]Expr{e}); err != nil {
		return nil, err
	}
	if id := e.Type().ID(); id == arrow.BOOL {
		return e, nil
	} else if id != arrow.NULL {
		return nil, fmt.Errorf("a condition must be bool, but %s is %s", brief(e), TypeName(e.Type()))
	}
	return NewCast(e, boolType)
}

func castAll(args []Expr, t arrow.DataType) (err error) {
	for i := range args {
		if args[i], err = NewCast(args[i], t); err != nil {
			return err
		}
	}
	return nil
}

// commonTypeOf widens over the arguments that are not literals, and then over the literals for which fits is false.
func commonTypeOf(op Op, args []Expr, fits func(Expr, arrow.DataType) bool) (arrow.DataType, error) {
	t := arrow.Null
	// Strings come last, so that one which spells a date meets the date's type.
	turn := func(e Expr) int {
		if l, ok := e.(*Literal); !ok {
			return 0
		} else if l.typ.ID() != arrow.STRING {
			return 1
		}
		return 2
	}
	for pass := range 3 {
		for _, arg := range args {
			if turn(arg) != pass || t.ID() != arrow.NULL && fits(arg, t) {
				continue
			}
			wider, ok := CommonType(t, arg.Type())
			if !ok {
				return nil, fmt.Errorf("%s cannot mix %s with %s, which is %s", op, TypeName(t), brief(arg), TypeName(arg.Type()))
			}
			t = wider
		}
	}
	return t, nil
}

// unify casts the arguments to their common type.
func unify(op Op, args []Expr) (arrow.DataType, error) {
	t, err := commonTypeOf(op, args, spellsTime)
	if err != nil {
		return nil, err
	}
	return t, castAll(args, t)
}

// resolveComparison gives a literal the column's type where it can, so that the column stays bare for pruning.
func resolveComparison(op Op, args []Expr) (arrow.DataType, error) {
	t, err := commonTypeOf(op, args, adapts)
	if err != nil {
		return nil, err
	}
	if comparesInOneType(args) {
		return boolType, castAll(args, t)
	}
	return boolType, castToDecimals(args)
}

func comparesInOneType(args []Expr) bool {
	t, err := commonTypeOf(OpEqual, args, adapts)
	return err != nil || t.ID() != arrow.DECIMAL128 ||
		!slices.ContainsFunc(args, func(e Expr) bool { return !Widens(e.Type(), t) && !adapts(e, t) })
}

// unifyAt unifies only the wanted arguments.
func unifyAt(op Op, args []Expr, wanted func(i int) bool) (arrow.DataType, error) {
	var picked []Expr
	for i, arg := range args {
		if wanted(i) {
			picked = append(picked, arg)
		}
	}
	t, err := unify(op, picked)
	for i := range args {
		if wanted(i) {
			args[i], picked = picked[0], picked[1:]
		}
	}
	return t, err
}

func resolveCase(op Op, args []Expr) (_ arrow.DataType, err error) {
	for i := 0; i < len(args)-1; i += 2 {
		if args[i], err = asCondition(args[i]); err != nil {
			return nil, err
		}
	}
	return unifyAt(op, args, func(i int) bool { return i%2 == 1 || i == len(args)-1 })
}

func resolveLength(op Op, args []Expr) (_ arrow.DataType, err error) {
	if t := args[0].Type(); isBytes(t) || t.ID() == arrow.LIST || t.ID() == arrow.MAP {
		return int32Type, nil
	}
	args[0], err = asArgument(string(op), 0, args[0], stringType)
	return int32Type, err
}

func constantOf(e Expr, kind layout.ValueKind) (layout.Value, bool) {
	l, ok := e.(*Literal)
	if !ok {
		return layout.Null(), false
	}
	return l.value, l.value.Kind() == kind
}

func intLiteral(i int64) *Literal { return LiteralOf(layout.Int(i)) }

func textLiteral(s string) *Literal { return LiteralOf(layout.String(s)) }

func resolveTexts(_ Op, args []Expr) (arrow.DataType, error) {
	return stringType, castAll(args, stringType)
}

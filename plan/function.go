package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/function"
)

// Function is a planner's own scalar function or, with a State, aggregate. Beyond what it states, the optimizer assumes
// only that equal arguments give equal results. It must not be changed once it is in a plan.
type Function struct {
	Name   string
	Params []arrow.DataType
	Result arrow.DataType
	// Volatile keeps calls from being folded, copied or moved.
	Volatile bool
	// NeverFails promises that Eval gives no error, so a call may be moved to rows that a join or filter would drop.
	NeverFails bool
	// Monotone promises, of a function of one scalar, that the result never decreases as the argument grows, and is null
	// just where that is. A range on x is then a range on f(x), and a filter on f(x) prunes its partitions.
	// Rows that break the promise fail the query if they meet in a batch, or else under the layout checks.
	Monotone bool
	// Eval returns a new array with one result for each of the rows, in the canonical form of Result.
	// It also sees null arguments, and may be called from several goroutines at once.
	Eval func(mem memory.Allocator, args []arrow.Array, rows int) (arrow.Array, error)

	// State is the type of an aggregate's partial result. Partial gives a state for each group of rows, Merge one for each
	// group of states, and Eval, whose one argument is then the states, their results.
	//
	// Row i of args is in group groups[i], and each of the count groups has a row. Rows whose first argument is null
	// are left out, and a group with no other has the result null. Rows and states come in any order.
	State          arrow.DataType
	Partial, Merge func(mem memory.Allocator, args []arrow.Array, groups []int32, count int) (arrow.Array, error)
}

// Call applies a scalar function to arguments, which are widened to its parameters.
func (f *Function) Call(args ...Expr) (Expr, error) {
	if f.State != nil {
		return nil, fmt.Errorf("%s is an aggregate, not a scalar function", f.Name)
	}
	args, result, err := f.resolve(args)
	if err != nil {
		return nil, err
	}
	if f.Monotone && (f.Volatile || len(args) != 1 || isNested(args[0].Type()) || isNested(result)) {
		return nil, fmt.Errorf("%s cannot be monotone: that needs one scalar argument, a scalar result, and no volatility", f.Name)
	}
	return newCall(OpFunction, f, result, args)
}

// Measure applies an aggregate to arguments, as [NewMeasure] does a built-in one. No other in a plan may have its Name.
func (f *Function) Measure(name string, args ...Expr) (Measure, error) {
	args, result, err := f.resolveAggregate(args)
	if err != nil {
		return Measure{}, err
	}
	return Measure{Column: NewColumn("", name, result), Func: MeasureFunc(function.OwnAggregate + f.Name), Function: f, Args: args}, nil
}

func (f *Function) resolveAggregate(args []Expr) ([]Expr, arrow.DataType, error) {
	if f.State == nil || f.Partial == nil || f.Merge == nil || len(f.Params) == 0 || f.Volatile {
		return nil, nil, fmt.Errorf("%s is no aggregate: that needs a State, a Partial, a Merge, a parameter, and no volatility", f.Name)
	}
	if _, err := CanonicalType(f.State); err != nil {
		return nil, nil, err
	}
	return f.resolve(args)
}

func (f *Function) resolve(args []Expr) ([]Expr, arrow.DataType, error) {
	if f.Name == "" || f.Eval == nil {
		return nil, nil, errors.New("a function needs a Name and an Eval")
	}
	if err := checkArity(f.Name, args, len(f.Params), len(f.Params)); err != nil {
		return nil, nil, err
	}
	result, err := CanonicalType(f.Result)
	args = slices.Clone(args)
	for i := 0; i < len(args) && err == nil; i++ {
		var param arrow.DataType
		if param, err = CanonicalType(f.Params[i]); err == nil {
			args[i], err = asArgument(f.Name, i, args[i], param)
		}
	}
	return args, result, err
}

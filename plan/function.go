package plan

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Function is a planner's own scalar function. The optimizer assumes nothing of it but that, unless it is
// volatile, equal arguments give equal results. It must not be changed once it is in a plan.
type Function struct {
	Name   string
	Params []arrow.DataType
	Result arrow.DataType
	// Volatile keeps calls from being folded, copied or moved.
	Volatile bool
	// Eval returns a new array with one result for each of the rows, in the canonical form of Result.
	// It also sees null arguments, and may be called from several goroutines at once.
	Eval func(mem memory.Allocator, args []arrow.Array, rows int) (arrow.Array, error)
}

// Call applies f to arguments, which are widened to its parameters.
func (f *Function) Call(args ...Expr) (Expr, error) {
	if f.Name == "" || f.Eval == nil {
		return nil, errors.New("a function needs a Name and an Eval")
	}
	if err := checkArity(f.Name, args, len(f.Params), len(f.Params)); err != nil {
		return nil, err
	}
	result, err := CanonicalType(f.Result)
	if err != nil {
		return nil, err
	}
	args = slices.Clone(args)
	for i, param := range f.Params {
		if param, err = CanonicalType(param); err != nil {
			return nil, err
		}
		if args[i], err = asArgument(f.Name, i, args[i], param); err != nil {
			return nil, err
		}
	}
	return newCall(OpFunction, f, result, args)
}

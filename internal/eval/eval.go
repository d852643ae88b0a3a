// Package eval evaluates plan expressions over Arrow batches, a column at a time.
//
// An expression compiles to a graph in which equal parts are one node and constant parts are already
// values. Inside the package an array of one row stands for that value in every row, so constants are
// never copied out to a batch's length. Conditions narrow a list of row numbers and build no booleans.
//
// An error never comes from a null slot, nor from a row that an earlier part of a case, coalesce, and or
// or has decided: the later parts are evaluated on the undecided rows alone.
package eval

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Env is what an evaluation needs besides its rows.
type Env struct {
	Allocator memory.Allocator // nil means Arrow's default
	Partition int              // the value of partition_id()
}

// Program computes expressions. It is safe for concurrent use.
type Program struct{ roots []*node }

// Compile prepares expressions for batches whose columns are input, in that order.
func Compile(exprs []plan.Expr, input []*plan.Column) (*Program, error) {
	c := newCompiler(input)
	roots, err := c.compileAll(exprs)
	if err != nil {
		return nil, err
	}
	use(roots)
	return &Program{roots}, nil
}

// Eval returns an array for each expression, which the caller releases. It touches only the columns that they read.
func (p *Program) Eval(env Env, batch arrow.RecordBatch) ([]arrow.Array, error) {
	f := newFrame(env, batch, int(batch.NumRows()))
	defer f.release()
	results := make([]arrow.Array, 0, len(p.roots))
	for _, root := range p.roots {
		arr, err := f.everyRow(root)
		if err != nil {
			releaseAll(results)
			return nil, err
		}
		results = append(results, arr)
	}
	return results, nil
}

// Predicate finds the rows that meet a condition. It is safe for concurrent use.
type Predicate struct{ root *node }

// CompilePredicate prepares a condition for batches whose columns are input, in that order.
func CompilePredicate(condition plan.Expr, input []*plan.Column) (*Predicate, error) {
	p, err := Compile([]plan.Expr{condition}, input)
	if err != nil {
		return nil, err
	}
	return p.Predicate()
}

// Predicate returns a program of one expression as a condition.
func (p *Program) Predicate() (*Predicate, error) {
	if t := p.roots[0].typ; t.ID() != arrow.BOOL && t.ID() != arrow.NULL {
		return nil, errors.New("a condition must be bool, not " + plan.TypeName(t))
	}
	return &Predicate{p.roots[0]}, nil
}

// Select returns, in ascending order, the rows for which the condition is true. It overwrites dst, and grows it if need be.
func (p *Predicate) Select(env Env, batch arrow.RecordBatch, dst []int32) ([]int32, error) {
	n := int(batch.NumRows())
	f := newFrame(env, batch, n)
	defer f.release()
	return f.where(p.root, countUp(slices.Grow(dst[:0], n)[:n]))
}

// ErrNested is the error of [Constant] for a list, struct or map, which no layout.Value can hold.
var ErrNested = errors.New("a list, struct or map is not a single value")

// Constant evaluates an expression that reads no column.
func Constant(e plan.Expr) (layout.Value, error) {
	if l, ok := e.(*plan.Literal); ok {
		return l.Value(), nil
	}
	arr, err := ConstantArray(memory.DefaultAllocator, e)
	if err != nil {
		return layout.Null(), err
	}
	defer arr.Release()
	if arrow.IsNested(e.Type().ID()) && arr.IsValid(0) {
		return layout.Null(), ErrNested
	}
	return ValueAt(arr, 0), nil
}

// ConstantArray evaluates an expression that reads no column, giving an array of one row.
func ConstantArray(mem memory.Allocator, e plan.Expr) (arrow.Array, error) {
	p, err := Compile([]plan.Expr{e}, nil)
	if err != nil {
		return nil, err
	}
	f := newFrame(Env{Allocator: mem}, nil, 1)
	defer f.release()
	return f.value(p.roots[0])
}

// everyRow is value, with a constant copied out to the frame's length.
func (f *frame) everyRow(n *node) (arrow.Array, error) {
	if f.rows == 0 {
		return column.Nulls(f.env.Allocator, n.typ, 0), nil
	}
	arr, err := f.value(n)
	if err != nil {
		return nil, err
	}
	defer arr.Release()
	return broadcast(f.env.Allocator, arr, f.rows)
}

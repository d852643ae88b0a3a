// Package accumulate computes aggregates for numbered groups of rows.
package accumulate

import (
	"cmp"
	"fmt"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An Accumulator holds one measure's state for every group.
type Accumulator interface {
	// Add folds row i of the measure's arguments into group ids[i]. There are now the given number of groups.
	Add(groups int, ids []int32, args []arrow.Array) error
	// Result returns the values of the groups from up to to. No Add may follow.
	Result(from, to int) (arrow.Array, error)
	// Bytes returns the memory that the state holds.
	Bytes() int64
	// Release frees the state.
	Release()

	// carry folds into each group that continues the one before it all that that one holds, in order.
	carry(continues []bool) error
}

// New returns an accumulator with no groups. In the Final phase its arguments are a Partial's columns.
func New(mem memory.Allocator, m plan.Measure, phase plan.Phase) Accumulator {
	acc := newPlain(mem, m, phase)
	if m.Distinct && !function.MeasureNamed(m.Func).IgnoresDuplicates {
		return newDistinct(mem, acc, nil)
	}
	return acc
}

func newPlain(mem memory.Allocator, m plan.Measure, phase plan.Phase) Accumulator {
	m.Func = cmp.Or(plan.MeasureFunc(function.MeasureNamed(m.Func).ComputedAs), m.Func)
	out, merges := output{mem, m}, phase == plan.Final
	if m.Function != nil {
		return newOwn(out, phase)
	}
	switch m.Func {
	case plan.Count:
		return &count{output: out, merges: merges}
	case plan.Min, plan.Max:
		return newExtreme(out, m.Args[0].Type())
	case plan.Sum:
		return newSum(out)
	case plan.Avg:
		return &average{total: newSum(out), count: count{merges: merges}}
	case "var_samp", "var_pop", "stddev_samp", "stddev_pop":
		return &spread{output: out, sample: strings.HasSuffix(string(m.Func), "samp"), root: strings.HasPrefix(string(m.Func), "stddev")}
	case "quantile_cont", "quantile_disc":
		return newQuantile(out)
	case "string_agg":
		return newJoined(out)
	case "approx_count_distinct", "distinct_sketch":
		return &sketches{output: out, merges: merges}
	}
	return &unknown{count{output: out}}
}

// unknown stands for an aggregate that has no accumulator.
type unknown struct{ count }

func (u *unknown) Add(int, []int32, []arrow.Array) error {
	return fmt.Errorf("the aggregate %s cannot be computed", u.measure.Func)
}

func newSum(out output) summer {
	if arrow.IsFloating(out.measure.Args[0].Type().ID()) {
		return &floatSum{output: out}
	}
	return &exactSum{output: out}
}

// Single returns a Partial's value for each row as a group of its own. The ids count from 0.
func Single(mem memory.Allocator, m plan.Measure, args []arrow.Array, ids []int32) (arrow.Array, error) {
	if m.Func == plan.Min || m.Func == plan.Max {
		args[0].Retain()
		return args[0], nil
	}
	acc := newPlain(mem, m, plan.Partial)
	defer acc.Release()
	if err := acc.Add(len(ids), ids, args); err != nil {
		return nil, err
	}
	return acc.Result(0, len(ids))
}

// Running returns an aggregate's value for each row of a window. Row i is in frame frames[i], and a
// frame that continues the one before it also holds all the rows of that one.
func Running(mem memory.Allocator, m plan.Measure, args []arrow.Array, frames []int32, continues []bool) (arrow.Array, error) {
	m = inWindow(m)
	acc := newPlain(mem, m, plan.Complete)
	if m.Distinct {
		scopes := make([]int32, len(continues))
		for i := range scopes {
			if scopes[i] = int32(i); continues[i] {
				scopes[i] = scopes[i-1]
			}
		}
		acc = newDistinct(mem, acc, scopes)
	}
	defer acc.Release()
	if err := acc.Add(len(continues), frames, args); err != nil {
		return nil, err
	}
	if err := acc.carry(continues); err != nil {
		return nil, err
	}
	values, err := acc.Result(0, len(continues))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	return column.TryTake(mem, values, frames)
}

// inWindow counts distinct values exactly, which takes far less than a sketch for each frame would.
func inWindow(m plan.Measure) plan.Measure {
	if m.Func == "approx_count_distinct" {
		m.Func, m.Distinct = plan.Count, true
	}
	return m
}

// output makes a measure's result arrays.
type output struct {
	mem     memory.Allocator
	measure plan.Measure
}

func (o output) overflow() error {
	return fmt.Errorf("overflow: the %s of %s does not fit %s", o.measure.Func, o.measure.Column, plan.TypeName(o.measure.Column.Type()))
}

// build returns an array of n values, which fill writes. Value i is null if present is not nil and present[i] is false.
func build[T arrow.FixedWidthType](o output, n int, present []bool, fill func(values []T) error) (arrow.Array, error) {
	values := recycle.Buffer(o.mem, n*int(unsafe.Sizeof(*new(T))))
	defer values.Release()
	if n > 0 {
		if err := fill(arrow.GetData[T](values.Bytes())[:n]); err != nil {
			return nil, err
		}
	}
	var validity *memory.Buffer
	nulls := 0
	if present != nil {
		validity = memory.NewResizableBuffer(o.mem)
		defer validity.Release()
		validity.Resize((n + 7) / 8)
		bits := validity.Bytes()
		clear(bits)
		for i, ok := range present {
			if ok {
				bitutil.SetBit(bits, i)
			} else {
				nulls++
			}
		}
	}
	data := array.NewData(o.measure.Column.Type(), n, []*memory.Buffer{validity, values}, nil, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data), nil
}

func copyOf[T arrow.FixedWidthType](o output, values []T, present []bool) (arrow.Array, error) {
	return build(o, len(values), present, func(dst []T) error {
		copy(dst, values)
		return nil
	})
}

// presence records which groups have had a value. It costs nothing until a group might have had none.
type presence struct {
	groups int
	seen   []bool // nil while every group has had one
}

func (p *presence) add(groups int, ids []int32, nulls keys.Validity) {
	// A group begins with a row, except the only group of an aggregate without keys, and a frame
	// whose values all came earlier in its window, which carry then makes present.
	if p.seen == nil && (nulls.HasNulls() || len(ids) == 0 && groups > p.groups) {
		p.seen = recycle.Make[bool](groups)
		for i := range p.groups {
			p.seen[i] = true
		}
	}
	p.groups = groups
	if p.seen == nil {
		return
	}
	p.seen = recycle.Extend(p.seen, groups)
	for i, id := range ids {
		p.seen[id] = p.seen[id] || !nulls.IsNull(i)
	}
}

func (p *presence) release() { release(&p.seen) }

// release frees a slice of the state, once.
func release[T any](s *[]T) {
	recycle.Free(*s)
	*s = nil
}

func (p *presence) slice(from, to int) []bool {
	if p.seen == nil {
		return nil
	}
	return p.seen[from:to]
}

func (p *presence) carry(continues []bool) {
	for i := range p.seen {
		p.seen[i] = p.seen[i] || continues[i] && p.seen[i-1]
	}
}

func carrySums[T int64 | float64](sums []T, continues []bool) {
	for i := range sums {
		if continues[i] {
			sums[i] += sums[i-1]
		}
	}
}

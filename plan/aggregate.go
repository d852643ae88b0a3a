package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
)

// grouped is the base of both aggregates.
type grouped struct {
	unary
	keys     []Projection
	measures []Measure
}

// Keys returns the grouping keys, which come first in the output.
func (g *grouped) Keys() []Projection { return g.keys }

// Measures returns the aggregates, which follow the keys in the output.
func (g *grouped) Measures() []Measure { return g.measures }

func groupedOver(input Node, keys []Projection, measures []Measure) (grouped, error) {
	u, err := over("aggregate", input)
	if err != nil {
		return grouped{}, err
	}
	in := scopeOf(u.columns)
	keyColumns, exprs, err := splitProjections(keys)
	if err != nil {
		return grouped{}, err
	}
	if err := in.check("aggregate", exprs...); err != nil {
		return grouped{}, err
	}
	measureColumns, err := readMeasures(in, measures)
	if err != nil {
		return grouped{}, err
	}
	u.columns = slices.Concat(keyColumns, measureColumns)
	return grouped{u, keys, measures}, in.define(u.columns, func(i int) bool { return i < len(keys) && keys[i].passes() })
}

func (g *grouped) describe(name string) string {
	if len(g.measures) > 0 {
		name += " " + join(g.measures)
	}
	if len(g.keys) > 0 {
		name += " by " + join(g.keys)
	}
	return name
}

// Aggregate gives one row for each distinct value of its keys or, with no keys, exactly one row.
// With keys and no measures it is "distinct".
type Aggregate struct{ grouped }

// NewAggregate returns a logical aggregate.
func NewAggregate(input Node, keys []Projection, measures ...Measure) (*Aggregate, error) {
	for _, m := range measures {
		if err := m.check(); err != nil {
			return nil, err
		}
		if !m.Func.IsAggregate() {
			return nil, fmt.Errorf("%s is a window function, not an aggregate", m.Func)
		}
		if m.Frame != (Frame{}) {
			return nil, fmt.Errorf("%s has a frame, which only a window can use", m.Func)
		}
	}
	g, err := groupedOver(input, slices.Clone(keys), slices.Clone(measures))
	if err != nil {
		return nil, err
	}
	return &Aggregate{g}, nil
}

// WithInputs implements [Node].
func (a *Aggregate) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(a, inputs, func(input Node) (*Aggregate, error) {
		g, err := groupedOver(input, a.keys, a.measures)
		return &Aggregate{g}, err
	})
}

func (a *Aggregate) String() string { return a.describe("Aggregate") }

// Phase says which part of an aggregation a [HashAggregate] does.
type Phase uint8

const (
	// Complete aggregates rows whose groups are each within one partition.
	Complete Phase = iota
	// Partial aggregates rows wherever they are, and may give several rows for a group.
	// Its sums of integers and decimals are decimals of 38 digits, so that they do not overflow early.
	Partial
	// Final merges a Partial's columns: Count adds up counts, and Avg takes a sum and a count.
	Final
)

func (p Phase) String() string { return [...]string{"complete", "partial", "final"}[min(p, Final)] }

// HashAggregate aggregates each partition on its own.
type HashAggregate struct {
	grouped
	phase   Phase
	streams bool
}

// NewHashAggregate returns the Complete physical form of a.
func NewHashAggregate(a *Aggregate) *HashAggregate { return &HashAggregate{grouped: a.grouped} }

// Phase says which part of the aggregation this is.
func (a *HashAggregate) Phase() Phase { return a.phase }

// Streamed returns the form that needs rows with equal keys to be adjacent, and gives each group as it ends, in order.
// It prints as StreamAggregate. A measure that must hold all the values of a group has no such form.
func (a *HashAggregate) Streamed() (*HashAggregate, error) {
	if len(a.keys) == 0 {
		return nil, errors.New("only an aggregate with keys can stream")
	}
	for _, m := range a.measures {
		if a.phase == Complete && (m.Distinct || function.MeasureNamed(m.Func).Partials == nil) {
			return nil, fmt.Errorf("%v holds the values of a group, and cannot stream", m)
		}
	}
	return &HashAggregate{a.grouped, a.phase, true}, nil
}

// Streams reports whether this is the form that [HashAggregate.Streamed] returns.
func (a *HashAggregate) Streams() bool { return a.streams }

// Split returns a Final aggregate with the same columns, directly over a Partial one.
func (a *HashAggregate) Split() (*HashAggregate, error) {
	if a.phase != Complete {
		return nil, errors.New("only a complete aggregate can be split")
	}
	const mostSharedStates = 100 // keeps the search linear
	var partials, finals []Measure
	for _, m := range a.measures {
		states := function.MeasureNamed(m.Func).Partials
		if m.Distinct || states == nil {
			return nil, fmt.Errorf("%v has no partial phase", m)
		}
		final := Measure{Column: m.Column, Func: m.Func, Function: m.Function}
		if m.Function != nil {
			t, _ := CanonicalType(m.Function.State) // m was checked
			m.Column = NewColumn("", m.Column.name+"_part", t)
			partials, final.Args, states = append(partials, m), []Expr{m.Column}, nil
		}
		for _, state := range states {
			f, suffix := MeasureFunc(state), "_"+state
			same := func(p Measure) bool {
				return p.Func == f && p.Function == nil && slices.EqualFunc(p.Args, m.Args, Equal)
			}
			if i := slices.IndexFunc(partials[:min(len(partials), mostSharedStates)], same); i >= 0 && !slices.ContainsFunc(m.Args, IsVolatile) {
				final.Args = append(final.Args, partials[i].Column) // sum(x) and avg(x) need one sum
				continue
			}
			if len(states) == 1 {
				suffix = "_part"
			}
			_, t, _ := resolveMeasure(f, slices.Clone(m.Args)) // m was checked, and f takes the same arguments
			c := NewColumn("", m.Column.name+suffix, partialType(f, t))
			partials, final.Args = append(partials, Measure{Column: c, Func: f, Args: m.Args}), append(final.Args, c)
		}
		finals = append(finals, final)
	}
	partial, err := groupedOver(a.Input(), a.keys, partials)
	if err != nil {
		return nil, err
	}
	final, err := groupedOver(&HashAggregate{grouped: partial, phase: Partial}, Keep(a.columns[:len(a.keys)]...), finals)
	return &HashAggregate{grouped: final, phase: Final}, err
}

// WithInputs implements [Node].
func (a *HashAggregate) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(a, inputs, func(input Node) (*HashAggregate, error) {
		g, err := groupedOver(input, a.keys, a.measures)
		return &HashAggregate{g, a.phase, a.streams}, err
	})
}

func (a *HashAggregate) String() string {
	name := "HashAggregate"
	if a.streams {
		name = "StreamAggregate"
	}
	if a.phase == Complete {
		return a.describe(name)
	}
	return a.describe(name + " " + a.phase.String())
}

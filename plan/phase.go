package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// NewAggregatePhase returns one phase of an aggregation on its own, as a stage has it. The measures must be as
// [HashAggregate.Split] makes them: a Partial's columns have the types of states, and a Final's arguments are states.
func NewAggregatePhase(phase Phase, input Node, keys []Projection, measures ...Measure) (*HashAggregate, error) {
	if phase != Partial && phase != Final {
		return nil, errors.New("a phase is partial or final: for a whole aggregate, use NewHashAggregate")
	}
	for _, m := range measures {
		if err := m.checkIn(phase); err != nil {
			return nil, err
		}
	}
	g, err := groupedOver(input, slices.Clone(keys), slices.Clone(measures))
	if err != nil {
		return nil, err
	}
	return &HashAggregate{grouped: g, phase: phase}, nil
}

func (m Measure) checkIn(phase Phase) error {
	entry := function.MeasureNamed(m.Func)
	if entry == nil || entry.WindowOnly || m.Distinct || m.Column == nil || m.Frame != (Frame{}) || present(m.Args) != nil {
		return fmt.Errorf("%s is not a measure of a %v aggregate", m.Func, phase)
	}
	if phase == Final {
		if len(entry.Partials) == 0 || len(m.Args) != len(entry.Partials) {
			return fmt.Errorf("a final %s takes %s, not %d", m.Func, text.Count(len(entry.Partials), "state"), len(m.Args))
		}
		return nil
	}
	_, t, err := resolveMeasure(m.Func, slices.Clone(m.Args))
	if m.Function != nil {
		if _, _, err = m.Function.resolveAggregate(m.Args); err == nil {
			t, err = CanonicalType(m.Function.State)
		}
	}
	if err != nil {
		return err
	}
	if t = partialType(m.Func, t); !typesEqual(m.Column.typ, t) {
		return fmt.Errorf("a partial %s needs a column of type %s", m.Func, TypeName(t))
	}
	return nil
}

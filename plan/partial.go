package plan

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/function"
)

// NewPartialAggregate returns a [Partial] aggregate that no Final one follows directly, such as one below a join.
// Each measure must be its own partial phase, as Sum is and Avg is not, and have a column of that phase's type.
func NewPartialAggregate(input Node, keys []Projection, measures ...Measure) (*HashAggregate, error) {
	for _, m := range measures {
		_, t, err := resolveMeasure(m.Func, slices.Clone(m.Args))
		if err != nil {
			return nil, err
		}
		if m.Distinct || !slices.Equal(function.MeasureNamed(m.Func).Partials, []string{string(m.Func)}) {
			return nil, fmt.Errorf("%s is not its own partial phase", m.Func)
		}
		if t = partialType(m.Func, t); m.Column == nil || !typesEqual(m.Column.typ, t) {
			return nil, fmt.Errorf("a partial %s needs a column of type %s", m.Func, TypeName(t))
		}
	}
	g, err := groupedOver(input, slices.Clone(keys), slices.Clone(measures))
	if err != nil {
		return nil, err
	}
	return &HashAggregate{grouped: g, phase: Partial}, nil
}

// partialType returns the type of a function's partial phase, given that of its result.
func partialType(f MeasureFunc, t arrow.DataType) arrow.DataType {
	if _, scale := digits(t); f == Sum && t.ID() != arrow.FLOAT64 {
		return decimalType(maxPrecision, scale)
	}
	return t
}

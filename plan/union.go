package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Union has the rows of all its inputs, duplicates included. Columns match by position.
// Its partitions are those of the first input, then those of the second, and so on, unless it is interleaved.
type Union struct {
	base
	inputs      []Node
	interleaved bool
}

// NewUnion returns a union with new columns, named as the first input's. Inputs whose types differ are widened.
func NewUnion(inputs ...Node) (*Union, error) {
	if len(inputs) == 0 || slices.Contains(inputs, nil) {
		return nil, errNoUnionInput
	}
	columns := slice.Map(inputs[0].Columns(), func(c *Column) *Column { return NewColumn(c.qualifier, c.name, c.typ) })
	for i, input := range inputs {
		if err := checkUnionWidth(i, input, columns); err != nil {
			return nil, err
		}
		for k, c := range input.Columns() {
			t, ok := CommonType(columns[k].typ, c.typ)
			if !ok {
				return nil, unionMismatch(i, c, columns[k])
			}
			columns[k].typ = t
		}
	}
	widened, err := slice.TryMap(inputs, func(input Node) (Node, error) { return widenTo(input, columns) })
	if err != nil {
		return nil, err
	}
	return NewUnionOf(columns, widened...)
}

func widenTo(input Node, columns []*Column) (Node, error) {
	projections, changed := Keep(input.Columns()...), false
	for k, c := range input.Columns() {
		cast, err := NewCast(c, columns[k].typ)
		if err != nil {
			return nil, err
		}
		if cast != Expr(c) {
			projections[k], changed = As(cast, c.name), true
		}
	}
	if !changed {
		return input, nil
	}
	return asNode(NewProject(input, projections...))
}

// NewUnionOf returns a union with the given output columns, whose types every input must have.
func NewUnionOf(columns []*Column, inputs ...Node) (*Union, error) {
	if len(inputs) == 0 || slices.Contains(inputs, nil) {
		return nil, errNoUnionInput
	}
	u := &Union{base: base{columns: slices.Clone(columns)}, inputs: slices.Clone(inputs)}
	if err := (scope{}).define(columns, nil); err != nil {
		return nil, err
	}
	for i, input := range inputs {
		if err := checkUnionWidth(i, input, columns); err != nil {
			return nil, err
		}
		for k, c := range input.Columns() {
			if !typesEqual(c.typ, columns[k].typ) {
				return nil, unionMismatch(i, c, columns[k])
			}
		}
		u.partitions += Partitions(input)
	}
	return u, nil
}

var errNoUnionInput = errors.New("a union is missing an input")

func checkUnionWidth(i int, input Node, columns []*Column) error {
	if n := len(input.Columns()); n != len(columns) {
		return fmt.Errorf("input %d of the union has %s, where %d are needed", i+1, text.Count(n, "column"), len(columns))
	}
	return nil
}

func unionMismatch(i int, got, want *Column) error {
	return fmt.Errorf("input %d of the union has %v as %s, where %v is %s", i+1, got, TypeName(got.typ), want, TypeName(want.typ))
}

// Interleave returns the physical union in which partition i holds partition i of every input, so that it keeps
// a layout which they share. The inputs must have equally many partitions.
func (u Union) Interleave() *Union {
	u.interleaved, u.partitions = true, Partitions(u.inputs[0])
	return &u
}

// Inputs returns the nodes that feed this one.
func (u *Union) Inputs() []Node { return u.inputs }

// Interleaved reports whether partition i holds partition i of every input.
func (u *Union) Interleaved() bool { return u.interleaved }

// WithInputs implements [Node].
func (u *Union) WithInputs(inputs ...Node) (Node, error) {
	next, err := NewUnionOf(u.columns, inputs...)
	if err == nil && u.interleaved {
		next = next.Interleave()
	}
	return asNode(next, err)
}

func (u *Union) String() string {
	if u.interleaved {
		return "Union interleaved"
	}
	return "Union"
}

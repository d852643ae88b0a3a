package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// A Subplan is a physical plan that runs once for all of its uses. The pointer is its identity.
type Subplan struct {
	// Name tells the subplans of one plan apart, for people.
	Name string
	// Root is the plan as it was first made. The one in force is the input of the use that has one: see [Definitions].
	Root Node
}

// Shared is one use of a [Subplan]. It has the subplan's rows, in the same partitions and order, under columns
// of its own. One use has the subplan as its input, and prints as Share. The others are leaves, and print as Reuse.
type Shared struct {
	base
	inputs   []Node
	subplan  *Subplan
	ordinals []int
}

// NewShared returns a use that is a leaf. Each of its columns stands for the subplan's column at an ordinal.
func NewShared(subplan *Subplan, columns []*Column, ordinals []int) (*Shared, error) {
	if subplan == nil || subplan.Root == nil || len(columns) != len(ordinals) {
		return nil, errors.New("a use of a shared subplan needs the subplan, and an ordinal for each column")
	}
	if err := (scope{}).define(columns, nil); err != nil {
		return nil, err
	}
	all := subplan.Root.Columns()
	for i, at := range ordinals {
		if at < 0 || at >= len(all) || !sameType(columns[i], all[at]) {
			return nil, fmt.Errorf("subplan %s has no column %d of the type of %v", subplan.Name, at, columns[i])
		}
	}
	return &Shared{base{columns: slices.Clone(columns), partitions: Partitions(subplan.Root)}, nil, subplan, slices.Clone(ordinals)}, nil
}

func sameType(a, b *Column) bool { return typesEqual(a.typ, b.typ) }

// Inputs returns the subplan's plan for the use that defines it, and nothing for any other.
func (s *Shared) Inputs() []Node { return s.inputs }

// Subplan returns what is shared.
func (s *Shared) Subplan() *Subplan { return s.subplan }

// Ordinals returns the position among the subplan's columns of each output column.
func (s *Shared) Ordinals() []int { return s.ordinals }

// WithInputs implements [Node]. With no input it returns a leaf. An input defines the subplan for all of its
// uses, and must give the rows that its root does, in as many partitions.
func (s Shared) WithInputs(inputs ...Node) (Node, error) {
	if len(inputs) > 1 || len(inputs) == 1 &&
		(inputs[0] == nil || Partitions(inputs[0]) != s.partitions || !slices.EqualFunc(inputs[0].Columns(), s.subplan.Root.Columns(), sameType)) {
		return nil, fmt.Errorf("subplan %s takes at most 1 input, with its own column types and %s", s.subplan.Name, text.Count(s.partitions, "partition"))
	}
	s.inputs = slices.Clone(inputs)
	return &s, nil
}

func (s *Shared) String() string {
	name := "Reuse "
	if len(s.inputs) > 0 {
		name = "Share "
	}
	return name + s.subplan.Name + " [" + join(s.columns) + "]"
}

// Definitions returns the plan in force for each subplan that root uses. That is the input of its first use with
// one, or its Root if root is only part of a plan, and has none.
func Definitions(root Node) map[*Subplan]Node {
	defined := map[*Subplan]Node{}
	for pending := []Node{root}; len(pending) > 0; pending = pending[1:] {
		var named []*Subplan
		for n := range Walk(pending[0]) {
			if s, ok := n.(*Shared); ok && len(s.inputs) == 0 {
				named = append(named, s.subplan)
			} else if ok && defined[s.subplan] == nil {
				defined[s.subplan] = s.inputs[0]
			}
		}
		for _, subplan := range named {
			if defined[subplan] == nil {
				defined[subplan], pending = subplan.Root, append(pending, subplan.Root)
			}
		}
	}
	return defined
}

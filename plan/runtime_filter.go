package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// A RuntimeFilter is the set of keys that one side of a join turns out to have. One [SendFilter] collects it, and
// each [ApplyFilter] on the join's other side drops rows that it lacks. The pointer is its identity.
//
// A filter is a hint: an engine may pass the rows of both nodes straight on, and gets the same result.
type RuntimeFilter struct {
	// Name tells the filters of one plan apart, for people.
	Name string
	// NullsMatch says of each key whether its nulls are collected. Otherwise a row with a null there is dropped.
	NullsMatch []bool
}

func (f *RuntimeFilter) check(keys []Expr) error {
	if f == nil || len(keys) == 0 || len(keys) != len(f.NullsMatch) || slices.ContainsFunc(keys, IsVolatile) {
		return errors.New("a runtime filter needs an expression that the row fixes for each of its keys")
	}
	return nil
}

// SendSpec describes a [SendFilter].
type SendSpec struct {
	Filter *RuntimeFilter
	Keys   []Expr
	// EstimatedBytes is what collecting and delivering the filter is expected to move.
	EstimatedBytes float64
}

// SendFilter is a physical node that passes its rows on, and collects their keys.
// If the filter is needed before the rows are, they are read ahead and held.
type SendFilter struct {
	unary
	spec SendSpec
}

// NewSendFilter returns the sender of a filter.
func NewSendFilter(input Node, spec SendSpec) (*SendFilter, error) {
	u, err := over("a runtime filter", input, spec.Keys...)
	if err = errors.Join(err, spec.Filter.check(spec.Keys)); err != nil {
		return nil, err
	}
	spec.Keys = slices.Clone(spec.Keys)
	return &SendFilter{u, spec}, nil
}

// Spec returns the sender's description.
func (s *SendFilter) Spec() SendSpec { return s.spec }

// WithInputs implements [Node].
func (s *SendFilter) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(s, inputs, func(input Node) (*SendFilter, error) { return NewSendFilter(input, s.spec) })
}

func (s *SendFilter) String() string {
	return "SendFilter " + s.spec.Filter.Name + " of " + join(s.spec.Keys)
}

// ApplySpec describes an [ApplyFilter]. With neither Slices nor Senders, every partition gets the whole filter.
type ApplySpec struct {
	Filter *RuntimeFilter
	// Keys have the types of the sender's.
	Keys []Expr
	// Slices, if it has a layout, is that of the input, restated over the sender's columns.
	// Each partition gets only the keys that it places there.
	Slices Partitioning
	// Senders, if set, lists for each partition the sender's partitions that it meets at the join.
	// They are on its own worker, so nothing is sent.
	Senders [][]int
	// Steady forbids switching the filter off for only some rows of a key, which would leave part of a group.
	Steady bool
	// EstimatedShare is the share of rows expected to pass.
	EstimatedShare float64
	// Reason says, for people, why the filter is there.
	Reason string
}

// ApplyFilter is a physical node that may drop the rows whose keys a filter lacks. The rest keep their order.
type ApplyFilter struct {
	unary
	spec ApplySpec
}

// NewApplyFilter returns a receiver of a filter. Whether it is sound is for the verifier in package distribution to say.
func NewApplyFilter(input Node, spec ApplySpec) (*ApplyFilter, error) {
	u, err := over("a runtime filter", input, spec.Keys...)
	if err = errors.Join(err, spec.Filter.check(spec.Keys)); err != nil {
		return nil, err
	}
	if l := spec.Slices.Layout; l != nil && (spec.Senders != nil || l.Partitions() != u.partitions) || spec.Senders != nil && len(spec.Senders) != u.partitions {
		return nil, fmt.Errorf("runtime filter %s needs one slice, or one list of senders, for each of %s", spec.Filter.Name, text.Count(u.partitions, "partition"))
	}
	spec.Keys = slices.Clone(spec.Keys)
	return &ApplyFilter{u, spec}, nil
}

// Spec returns the receiver's description.
func (a *ApplyFilter) Spec() ApplySpec { return a.spec }

// WithInputs implements [Node].
func (a *ApplyFilter) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(a, inputs, func(input Node) (*ApplyFilter, error) { return NewApplyFilter(input, a.spec) })
}

func (a *ApplyFilter) String() string {
	text := "ApplyFilter " + a.spec.Filter.Name + " to " + join(a.spec.Keys)
	switch {
	case a.spec.Senders != nil:
		text += " [co-located]"
	case a.spec.Slices.Layout != nil:
		text += " [sliced]"
	}
	if a.spec.Reason != "" {
		text += ": " + a.spec.Reason
	}
	return text
}

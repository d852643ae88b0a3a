package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Repartition asks that its output have exactly one layout. Enforcement replaces it by the cheapest
// [Exchange] that gets there, or by nothing.
type Repartition struct {
	unary
	target Partitioning
}

// NewRepartition returns a request for a layout.
func NewRepartition(input Node, target Partitioning) (*Repartition, error) {
	target, err := target.checked()
	if err != nil {
		return nil, err
	}
	// Bounds describe the data that the layout was taken from, not these rows.
	target.Layout, target.StrayNulls = layout.WithoutBounds(target.Layout), false
	return newRepartition(input, target)
}

func newRepartition(input Node, target Partitioning) (*Repartition, error) {
	u, err := over("repartition", input, target.Keys...)
	if err != nil {
		return nil, err
	}
	u.partitions = target.Layout.Partitions()
	return &Repartition{u, target}, nil
}

// Target returns the layout asked for.
func (r *Repartition) Target() Partitioning { return r.target }

// WithInputs implements [Node].
func (r *Repartition) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(r, inputs, func(input Node) (*Repartition, error) { return newRepartition(input, r.target) })
}

func (r *Repartition) String() string { return "Repartition " + r.target.String() }

// ExchangeKind says how an exchange moves rows.
type ExchangeKind string

// The kinds of exchange. Only Split, Range and Hash look at a row's key to place it.
const (
	ExchangeGroup      ExchangeKind = "group"       // each input goes whole to one output
	ExchangeSplit      ExchangeKind = "split"       // the target is finer; only the inputs that a new boundary crosses are routed
	ExchangeRange      ExchangeKind = "range"       // a repartition by split points
	ExchangeHash       ExchangeKind = "hash"        // a repartition by hash
	ExchangeRoundRobin ExchangeKind = "round_robin" // rows are dealt out evenly
	ExchangeBroadcast  ExchangeKind = "broadcast"   // every output gets every row
	ExchangeGather     ExchangeKind = "gather"      // to one partition
	ExchangeMerge      ExchangeKind = "merge"       // sorted inputs to one sorted partition
)

// ExchangeSpec describes an [Exchange].
type ExchangeSpec struct {
	Kind ExchangeKind
	// Target is the layout of the output; for a broadcast, or a group that keeps no layout, a round robin of the right width. With StrayNulls,
	// a row whose key has a null may belong to none of its input's targets, and then goes to any one of them.
	Target Partitioning
	// Mapping holds the pairs that may carry rows. An input with no target is empty, and is not read.
	Mapping layout.Mapping
	// Order, if set, holds within every input and is kept within every output: by merging, unless InTurn is set.
	Order []SortKey
	// InTurn makes each output read its inputs one after another, by ascending id, rather than as rows arrive.
	InTurn bool
	// Reason says, for people, why the exchange is there.
	Reason string
}

// Exchange moves rows between partitions.
type Exchange struct {
	unary
	spec ExchangeSpec
}

// NewExchange returns an exchange. It checks the spec's form; whether the mapping is safe for the input
// is for the verifier in package distribution to say.
func NewExchange(input Node, spec ExchangeSpec) (_ *Exchange, err error) {
	if spec.Target, err = spec.Target.checked(); err != nil {
		return nil, err
	}
	if err := spec.checkKind(); err != nil {
		return nil, err
	}
	spec.Order = slices.Clone(spec.Order)
	return newExchange(input, spec)
}

func newExchange(input Node, spec ExchangeSpec) (*Exchange, error) {
	u, err := over("exchange", input, slices.Concat(spec.Target.Keys, sortExprs(spec.Order))...)
	if err != nil {
		return nil, err
	}
	m, outputs := spec.Mapping, spec.Target.Layout.Partitions()
	if m.Sources() != u.partitions || m.Targets() != outputs {
		return nil, fmt.Errorf("an exchange from %d to %d partitions has a mapping from %d to %d", u.partitions, outputs, m.Sources(), m.Targets())
	}
	u.partitions = outputs
	return &Exchange{u, spec}, nil
}

func (s ExchangeSpec) checkKind() error {
	keyed, single := len(s.Target.Keys) > 0, s.Target.Layout.Partitions() == 1
	hashed := keyed && !layoutinfo.IsRanged(s.Target.Layout)
	fits := false
	switch s.Kind {
	case ExchangeGroup:
		fits = (keyed || !single) && layoutinfo.Routed(s.Mapping) == 0
	case ExchangeSplit:
		fits = keyed
	case ExchangeRange:
		fits = keyed && !hashed
	case ExchangeHash:
		fits = hashed
	case ExchangeRoundRobin, ExchangeBroadcast:
		fits = !keyed
	case ExchangeGather:
		fits = single && (len(s.Order) == 0 || s.InTurn)
	case ExchangeMerge:
		fits = single && len(s.Order) > 0 && !s.InTurn
	default:
		return fmt.Errorf("unknown kind of exchange %q", s.Kind)
	}
	if !fits {
		return errors.New("a " + string(s.Kind) + " exchange cannot have this mapping and order, to " + s.Target.String())
	}
	return nil
}

// Spec returns the exchange's description.
func (e *Exchange) Spec() ExchangeSpec { return e.spec }

// Channels counts the pairs of an input and an output that may carry rows.
func (e *Exchange) Channels() int { return e.spec.Mapping.Channels() }

// RoutedInputs counts the inputs whose rows are placed one by one, by key.
func (e *Exchange) RoutedInputs() int {
	if len(e.spec.Target.Keys) == 0 {
		return 0
	}
	return layoutinfo.Routed(e.spec.Mapping)
}

// WithInputs implements [Node]. The input must have as many partitions as before.
func (e *Exchange) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(e, inputs, func(input Node) (*Exchange, error) { return newExchange(input, e.spec) })
}

func (e *Exchange) String() string {
	s := e.spec
	line := fmt.Sprintf("Exchange %s %d -> %d", s.Kind, s.Mapping.Sources(), e.partitions)
	if len(s.Target.Keys) > 0 {
		line += " to " + s.Target.String()
	}
	line += " [" + text.Count(e.Channels(), "channel")
	if routed := e.RoutedInputs(); routed > 0 {
		line += ", " + text.Count(routed, "input") + " routed"
	}
	if s.InTurn {
		line += ", in turn"
	} else if len(s.Order) > 0 {
		line += ", merged by " + join(s.Order)
	}
	if line += "]"; s.Reason != "" {
		line += ": " + s.Reason
	}
	return line
}

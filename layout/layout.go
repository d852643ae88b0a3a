// Package layout describes how rows are spread over partitions, and proves how two such descriptions relate.
//
// A layout knows no columns. It speaks of keys by position: a [Range] cuts an [Ordering] of keys at split
// points, and a [Hash] takes Spark's Murmur3 of the keys modulo a partition count. A [Bucket] does so with
// another function, and a [Product] places a row by several layouts at once. [Relate] compares a source layout
// with a target and gives a [Mapping]: the pairs of partitions between which a row may have to move.
// A pair that the mapping leaves out is proven to carry no row.
package layout

import (
	"errors"
	"fmt"
)

// MaxPartitions is the largest number of partitions that a layout may have.
const MaxPartitions = 1_000_000

// Layout is one of [*Range], [*Hash], [*Bucket], [*Product], [*Sampled], [RoundRobin] and [Single]. Layouts are immutable.
type Layout interface {
	// Partitions is the number of partitions, at least 1.
	Partitions() int
	// Keys is the number of keys that place a row.
	Keys() int
	String() string
	// Spell writes the layout in the plan language, given the text of each key.
	// If brief is set, it cuts a long list of split points short.
	Spell(keys []string, brief bool) string

	placement() placement
	// resembles reports whether other differs at most in its split points or its modulus.
	resembles(other Layout) bool
	// relate reports false if it can prove nothing of target, which shares so many leading keys.
	relate(target Layout, keys int) (Relationship, bool)
}

// A placement says what decides the partition of a row.
type placement uint8

const (
	arbitrary placement = iota // nothing in the row
	fixed                      // the row's keys
	deferred                   // the row's keys, and something that is chosen at run time
)

// IsFixed reports whether a row's partition follows from the row's keys and the layout alone.
// It does not in a [RoundRobin] or a [Sampled] layout, where it depends on the other rows.
func IsFixed(l Layout) bool { return l != nil && l.placement() == fixed }

// IsDeferred reports whether a layout keeps equal keys together, but chooses their partition only at run time, as [Sampled] does.
func IsDeferred(l Layout) bool { return l != nil && l.placement() == deferred }

// Similar reports whether two layouts place rows in the same way, but for their split points or moduli.
func Similar(a, b Layout) bool { return a.resembles(b) }

// Single keeps every row in one partition.
type Single struct{}

// Partitions returns 1.
func (Single) Partitions() int { return 1 }

// Keys returns 0.
func (Single) Keys() int      { return 0 }
func (Single) String() string { return "single" }

// Spell implements [Layout].
func (s Single) Spell([]string, bool) string           { return s.String() }
func (Single) placement() placement                    { return fixed }
func (Single) resembles(Layout) bool                   { return false }
func (Single) relate(Layout, int) (Relationship, bool) { return Relationship{}, false }

// RoundRobin spreads rows with no regard to their keys. The zero value has one partition.
type RoundRobin struct{ extra int }

// NewRoundRobin returns a layout of n partitions that says nothing of where a row is.
func NewRoundRobin(n int) (RoundRobin, error) {
	if err := checkCount(n); err != nil {
		return RoundRobin{}, err
	}
	return RoundRobin{extra: n - 1}, nil
}

// Partitions returns the number of partitions.
func (r RoundRobin) Partitions() int { return r.extra + 1 }

// Keys returns 0.
func (RoundRobin) Keys() int        { return 0 }
func (r RoundRobin) String() string { return fmt.Sprintf("round_robin into %d", r.Partitions()) }

// Spell implements [Layout].
func (r RoundRobin) Spell([]string, bool) string           { return r.String() }
func (RoundRobin) placement() placement                    { return arbitrary }
func (RoundRobin) resembles(Layout) bool                   { return false }
func (RoundRobin) relate(Layout, int) (Relationship, bool) { return Relationship{}, false }

// Sampled is a range layout whose split points are chosen from the rows at run time.
// Nothing is known of the points, so it relates only to itself.
type Sampled struct {
	ordering Ordering
	n        int
}

// NewSampled returns a range layout of n partitions with points still to be chosen.
func NewSampled(ordering Ordering, n int) (*Sampled, error) {
	if len(ordering) == 0 {
		return nil, errNoKeys
	}
	if err := checkCount(n); err != nil {
		return nil, err
	}
	return &Sampled{ordering: append(Ordering(nil), ordering...), n: n}, nil
}

// Ordering returns the order of the keys. The caller must not change it.
func (s *Sampled) Ordering() Ordering { return s.ordering }

// Partitions returns the number of partitions.
func (s *Sampled) Partitions() int { return s.n }

// Keys returns the number of keys.
func (s *Sampled) Keys() int           { return len(s.ordering) }
func (s *Sampled) String() string      { return fmt.Sprintf("range(%v) into %d", s.ordering, s.n) }
func (*Sampled) placement() placement  { return deferred }
func (*Sampled) resembles(Layout) bool { return false }

// Spell implements [Layout].
func (s *Sampled) Spell(keys []string, _ bool) string {
	return fmt.Sprintf("range(%s) into %d", s.ordering.spell(keys), s.n)
}

func (s *Sampled) relate(target Layout, keys int) (Relationship, bool) {
	return Relationship{Kind: Equal, Mapping: congruent(s.n, s.n, s.n)}, target == s && keys >= s.Keys()
}

var errNoKeys = errors.New("a range or hash layout needs at least one key")

func checkCount(n int) error {
	if n < 1 {
		return fmt.Errorf("a layout needs at least 1 partition, not %d", n)
	}
	if n > MaxPartitions {
		return fmt.Errorf("%d partitions are over the limit of %d", n, MaxPartitions)
	}
	return nil
}

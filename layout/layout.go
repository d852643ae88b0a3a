// Package layout describes how rows are spread over partitions, and proves how two such descriptions relate.
//
// A layout knows no columns. It speaks of keys by position: a [Range] cuts an [Ordering] of keys at split
// points, and a [Hash] takes Spark's Murmur3 of the keys modulo a partition count. [Relate] compares a source
// layout with a target and gives a [Mapping]: the pairs of partitions between which a row may have to move.
// A pair that the mapping leaves out is proven to carry no row.
package layout

import (
	"errors"
	"fmt"
)

// MaxPartitions is the largest number of partitions that a layout may have.
const MaxPartitions = 1_000_000

// Layout is one of [*Range], [*Hash], [*Sampled], [RoundRobin] and [Single]. Layouts are immutable.
type Layout interface {
	// Partitions is the number of partitions, at least 1.
	Partitions() int
	// Keys is the number of keys that place a row.
	Keys() int
	String() string
	isLayout()
}

// Single keeps every row in one partition.
type Single struct{}

// Partitions returns 1.
func (Single) Partitions() int { return 1 }

// Keys returns 0.
func (Single) Keys() int      { return 0 }
func (Single) String() string { return "single" }
func (Single) isLayout()      {}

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
func (RoundRobin) isLayout()        {}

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
func (s *Sampled) Keys() int      { return len(s.ordering) }
func (s *Sampled) String() string { return fmt.Sprintf("range(%v) into %d", s.ordering, s.n) }
func (*Sampled) isLayout()        {}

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

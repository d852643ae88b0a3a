package runtimefilter

import (
	"context"

	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
)

// A Delivery waits for the keys that one partition of a receiver needs. It gives nil if the filter is off.
// A sender's deliveries are all asked for before any of its rows is read.
type Delivery func(ctx context.Context, partition int) (*keyset.Set, error)

// Whole gives each partition a copy of all the keys.
func (s *Sender) Whole() Delivery {
	s.unsliced = true
	return func(ctx context.Context, _ int) (*keyset.Set, error) {
		if err := s.drainAll(ctx); err != nil || s.parts == nil {
			return nil, err
		}
		set := s.whole()
		if set != nil {
			s.sent.Add(set.Bytes())
		}
		return set, nil
	}
}

// Sliced gives each of so many partitions the keys of the rows that a routing would send there.
// They go straight to it, so each is sent once.
func (s *Sender) Sliced(routing exchange.Routing, partitions int) Delivery {
	by := len(s.slicings)
	s.slicings = append(s.slicings, slicing{routing, partitions})
	return func(ctx context.Context, partition int) (*keyset.Set, error) {
		if err := s.drainAll(ctx); err != nil || s.parts == nil {
			return nil, err
		}
		lists, ok := s.lists(s.everyPart(), slot{by, partition})
		if !ok {
			return nil, nil
		}
		s.count(lists)
		return keyset.NewSet(s.shape, keyset.Union(lists...)), nil
	}
}

// Colocated gives each partition the keys of some partitions on its own worker, and waits for no others.
func (s *Sender) Colocated(senders [][]int) Delivery {
	s.unsliced = true
	return func(ctx context.Context, partition int) (*keyset.Set, error) {
		if s.parts == nil {
			return nil, nil
		}
		for _, p := range senders[partition] {
			if err := s.drain(ctx, p); err != nil {
				return nil, err
			}
		}
		lists, ok := s.lists(senders[partition], allKeys)
		if !ok {
			return nil, nil
		}
		return keyset.NewSet(s.shape, keyset.Union(lists...)), nil
	}
}

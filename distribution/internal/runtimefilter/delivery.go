package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinPartitions returns the partition of a join that each of a site's partitions feeds, or -1 for one that feeds none.
// It gives nil unless only whole partitions pass between them, into at least so many.
func joinPartitions(from, join *site, least int) []int {
	var groups []layout.Mapping
	for s := from.parent; s != join; s = s.parent {
		switch n := s.node.(type) {
		case *plan.Exchange:
			if n.Spec().Kind != plan.ExchangeGroup || plan.Partitions(n) < least {
				return nil
			}
			groups = append(groups, n.Spec().Mapping)
		case *plan.Union:
			if !n.Interleaved() {
				return nil
			}
		}
	}
	fed := make([]int, plan.Partitions(from.node))
	for p := range fed {
		fed[p] = p
		for _, m := range groups {
			if m.Fanout(fed[p]) == 0 {
				fed[p] = -1
				break
			}
			fed[p] = m.Target(fed[p], 0)
		}
	}
	return fed
}

// colocated lists for each partition of a receiver the sender's partitions that feed the same partition of the join.
// Its rows can match no others. It gives nil if rows are routed on the way.
func colocated(sender, receiver, join *site, least int) [][]int {
	sending := joinPartitions(sender, join, least)
	if sending == nil {
		return nil
	}
	receiving := joinPartitions(receiver, join, least)
	if receiving == nil {
		return nil
	}
	feeding := map[int][]int{}
	for p, fed := range sending {
		feeding[fed] = append(feeding[fed], p)
	}
	return slice.Map(receiving, func(fed int) []int { return feeding[fed] })
}

// slicing restates over a sender's keys the layout that places a site's rows by their own, if there is one.
// A row can then match only the sender's keys that the layout places in its partition.
func slicing(s *site, own, sent []plan.Expr, nullsMatch []bool) (plan.Partitioning, bool) {
	switch n := s.node.(type) {
	case *plan.Scan:
		p := n.Table().Partitioning()
		p.Keys = slice.Map(p.Keys, func(key plan.Expr) plan.Expr { return defined(key, n.Table().Columns(), n.TableColumns()) })
		return restated(p, own, sent, nullsMatch)
	case *plan.Exchange:
		return restated(n.Spec().Target, own, sent, nullsMatch)
	case *plan.Union:
		return plan.Partitioning{}, false
	}
	for i, input := range s.inputs {
		if below, ok := (trail{keys: own}).into(s, i); ok {
			if p, ok := slicing(input, below.keys, sent, nullsMatch); ok {
				return p, true
			}
		}
	}
	return plan.Partitioning{}, false
}

func restated(p plan.Partitioning, own, sent []plan.Expr, nullsMatch []bool) (plan.Partitioning, bool) {
	if !layout.IsFixed(p.Layout) || len(p.Keys) == 0 || p.StrayNulls && slices.Contains(nullsMatch, true) {
		return p, false
	}
	var columns []*plan.Column
	var values []plan.Expr
	for k, key := range own {
		if c, ok := key.(*plan.Column); ok {
			columns, values = append(columns, c), append(values, sent[k])
		}
	}
	keys := make([]plan.Expr, len(p.Keys))
	for i, key := range p.Keys {
		if k := scalar.Index(own, key); k >= 0 {
			keys[i] = sent[k]
		} else if !p.StrayNulls {
			keys[i] = usable(defined(sameForEqual(key), columns, values))
		}
	}
	return plan.Partitioning{Layout: p.Layout, Keys: keys}, !slices.Contains(keys, nil)
}

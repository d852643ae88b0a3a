package runtimefilter

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// passesWhole reports whether only whole partitions pass from a site to a join above it, into at least so many.
func passesWhole(from, join *site, least int) bool {
	for s := from.parent; s != join; s = s.parent {
		switch n := s.node.(type) {
		case *plan.Exchange:
			if n.Spec().Kind != plan.ExchangeGroup || plan.Partitions(n) < least {
				return false
			}
		case *plan.Union:
			if !n.Interleaved() {
				return false
			}
		}
	}
	return true
}

// joinPartitions returns the partition of a join that each of a site's partitions passes to whole, or -1 for one that feeds none.
func joinPartitions(from, join *site) []int {
	fed := slice.Indices[int](plan.Partitions(from.node))
	for s := from.parent; s != join; s = s.parent {
		x, ok := s.node.(*plan.Exchange)
		if !ok {
			continue
		}
		m := x.Spec().Mapping
		for p, source := range fed {
			if fed[p] = -1; source >= 0 && m.Fanout(source) > 0 {
				fed[p] = m.Target(source, 0)
			}
		}
	}
	return fed
}

// colocated lists for each partition of a receiver the sender's partitions that feed the same partition of the join.
// Its rows can match no others. It gives nil if rows are routed on the way.
func colocated(sender, receiver, join *site) [][]int {
	if !passesWhole(sender, join, 1) || !passesWhole(receiver, join, 1) {
		return nil
	}
	fed := joinPartitions(sender, join)
	senders := slice.Indices[int](len(fed))
	slices.SortStableFunc(senders, func(p, q int) int { return fed[p] - fed[q] })
	feeding := make([][]int, 1+plan.Partitions(join.node)) // the first is for those that feed none
	for len(senders) > 0 {
		n := 1
		for n < len(senders) && fed[senders[n]] == fed[senders[0]] {
			n++
		}
		feeding[1+fed[senders[0]]], senders = senders[:n:n], senders[n:]
	}
	return slice.Map(joinPartitions(receiver, join), func(fed int) []int { return feeding[1+fed] })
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

// Package prune finds the partitions of a table in which a condition cannot be true.
package prune

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution/internal/monotone"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Past so many combinations of key values, the later keys of a layout are not used to prune.
const mostKeyCombinations = 100_000

// Scans hands each scan the conditions of the filters directly above it, and marks the partitions in which they cannot be true.
func Scans(root plan.Node) (plan.Node, error) { return prune(root, nil) }

func prune(node plan.Node, conditions []plan.Expr) (plan.Node, error) {
	switch n := node.(type) {
	case nil:
		return nil, errors.New("the plan is missing a node")
	case *plan.Scan:
		return pruneScan(n, conditions)
	case *plan.Filter:
		conditions = append(conditions, slices.DeleteFunc(plan.Conjuncts(n.Condition()), plan.IsVolatile)...)
	default:
		conditions = nil
	}
	return inspect.MapInputs(node, func(input plan.Node) (plan.Node, error) { return prune(input, conditions) })
}

func pruneScan(s *plan.Scan, conditions []plan.Expr) (plan.Node, error) {
	if len(conditions) == 0 || s.Filter() != nil {
		return s, nil
	}
	condition, err := plan.And(conditions...)
	if err != nil {
		return nil, err
	}
	hinted, err := s.WithFilter(condition, nil)
	if err != nil {
		return nil, err
	}
	declared := s.Table().Partitioning()
	keys := plan.ColumnsOf(declared.Keys...)
	if s.PartitionsRead() == plan.Partitions(s) && !slices.ContainsFunc(plan.ColumnsOf(hinted.Filter()), func(c *plan.Column) bool { return slices.Contains(keys, c) }) {
		return hinted, nil // a condition on no key rules out no partition
	}
	pruned := make([]bool, plan.Partitions(s))
	for i, field := range declared.Fields() {
		reached, err := reachable(field, hinted.Filter())
		if err != nil {
			return nil, err
		}
		byBins := reachableByBins(field, hinted.Filter())
		for p := range pruned {
			along := layoutinfo.Coordinate(declared.Layout, p, i)
			pruned[p] = pruned[p] || !s.Reads(p) || reached != nil && !reached[along] || byBins != nil && !byBins[along]
		}
	}
	return s.WithFilter(condition, pruned)
}

// reachableByBins is reachable for a condition on a bin of the first range key, such as year(k) = 2024.
func reachableByBins(p plan.Partitioning, condition plan.Expr) []bool {
	r, isRange := p.Layout.(*layout.Range)
	if !isRange || p.StrayNulls {
		return nil
	}
	for part := range plan.WalkExpr(condition) {
		if calls := monotone.BinsBetween(part, p.Keys[0]); calls != nil {
			binned := calls.OfRange(r, 0, scalar.Uncast(p.Keys[0]).Type()).Layout
			if binned == nil {
				return nil
			}
			return reachedBy(binned, appendKeyRanges(nil, binned, nil, domainOf(condition, part)))
		}
	}
	return nil
}

// reachable marks the partitions that can hold a row for which the condition is true. Nil means all of them.
func reachable(p plan.Partitioning, condition plan.Expr) ([]bool, error) {
	if p.StrayNulls || len(p.Keys) == 0 {
		return nil, nil
	}
	if r, isRange := p.Layout.(*layout.Range); isRange {
		return reachedBy(r, keyRangesOf(r, p.Keys, condition)), nil
	}
	hashed, isHash := p.Layout.(layout.Hashed)
	points, fixed, _ := leadingValues(p.Keys, func(key plan.Expr) domain.Set { return keyDomain(condition, key).Counted(key.Type()) })
	if !isHash || fixed < len(p.Keys) && len(points) > 0 {
		return nil, nil
	}
	return reachedBuckets(hashed, p.Keys, points)
}

// leadingValues lists the values that so many leading keys can have together, and gives the domain of the key after them.
func leadingValues(keys []plan.Expr, domainOf func(plan.Expr) domain.Set) (prefixes []layout.Point, fixed int, next domain.Set) {
	prefixes = []layout.Point{{}}
	for ; fixed < len(keys); fixed++ {
		next = domainOf(keys[fixed])
		values, listed := next.Values()
		if !listed || fixed > 0 && len(values)*len(prefixes) > mostKeyCombinations {
			break
		}
		prefixes = extend(prefixes, values)
	}
	return prefixes, fixed, next
}

func extend(prefixes []layout.Point, values []layout.Value) []layout.Point {
	var longer []layout.Point
	for _, prefix := range prefixes {
		for _, v := range values {
			longer = append(longer, append(slices.Clip(prefix), v))
		}
	}
	return longer
}

func reachedBuckets(l layout.Hashed, keys []plan.Expr, points []layout.Point) ([]bool, error) {
	// A value must be hashed as its key's type. If that cannot hold it, no row has it.
	columns := make([][]layout.Value, len(keys))
	for _, point := range points {
		for i, v := range point {
			if v.Kind() == layout.KindBinary && keys[i].Type().ID() == arrow.STRING { // a string that is compared as binary
				point[i] = layout.String(v.Text())
			}
		}
		if point = typedPrefix(point, keys); len(point) == len(keys) {
			for i, v := range point {
				columns[i] = append(columns[i], v)
			}
		}
	}
	arrays := make([]arrow.Array, len(keys))
	for i, key := range keys {
		var err error
		if arrays[i], err = eval.ArrayOf(memory.NewGoAllocator(), key.Type(), columns[i]); err != nil {
			return nil, err
		}
	}
	reached, ids := make([]bool, l.Partitions()), make([]int32, len(columns[0]))
	if err := l.Locate(ids, arrays); err != nil {
		return nil, err
	}
	for _, id := range ids {
		reached[id] = true
	}
	return reached, nil
}

func domainOf(condition, key plan.Expr) domain.Set {
	return domain.Parse(condition).Of(key).Closed(key.Type())
}

// keyDomain is domainOf, with what the condition says of x if the key is a bin of x.
func keyDomain(condition, key plan.Expr) domain.Set {
	d, columns := domainOf(condition, key), plan.ColumnsOf(key)
	if _, computed := key.(*plan.Call); !computed || len(columns) != 1 {
		return d
	}
	calls := monotone.BinsBetween(key, columns[0])
	if calls == nil {
		return d
	}
	// Bins never decrease, so those of an interval lie between those of its ends.
	binned := func(e domain.Edge) domain.Edge {
		if v, ok := calls.Of(e.Value); ok {
			return domain.Edge{Value: v}
		}
		return domain.Edge{}
	}
	values := domainOf(condition, columns[0])
	bins := domain.Set{Null: values.Null}
	for _, i := range values.Intervals {
		bins.Intervals = append(bins.Intervals, domain.Interval{Low: binned(i.Low), High: binned(i.High)})
	}
	return d.Intersect(domain.Union(bins))
}

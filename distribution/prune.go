package distribution

import (
	"errors"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Past so many combinations of key values, the later keys of a layout are not used to prune.
const mostKeyCombinations = 100_000

// prune hands each scan the conditions of the filters directly above it, and marks the partitions in which they cannot be true.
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
	inputs := slices.Clone(node.Inputs())
	for i, input := range inputs {
		var err error
		if inputs[i], err = prune(input, conditions); err != nil {
			return nil, err
		}
	}
	if slices.Equal(inputs, node.Inputs()) {
		return node, nil
	}
	return node.WithInputs(inputs...)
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
	reached, err := reachable(s.Table().Partitioning(), hinted.Filter())
	if err != nil {
		return nil, err
	}
	byBins := reachableByBins(s.Table(), hinted.Filter())
	pruned := emptyWhere(plan.Partitions(s), func(p int) bool {
		return !s.Reads(p) || reached != nil && !reached[p] || byBins != nil && !byBins[p]
	})
	return s.WithFilter(condition, pruned)
}

// reachableByBins is reachable for a condition on a bin of the first range key, such as year(k) = 2024.
func reachableByBins(t *plan.Table, condition plan.Expr) []bool {
	p := t.Partitioning()
	r, isRange := p.Layout.(*layout.Range)
	if !isRange || p.StrayNulls || !slices.Contains([]arrow.Type{arrow.DATE32, arrow.TIMESTAMP}, p.Keys[0].Type().ID()) {
		return nil
	}
	f := newAnalysis().terms.fresh(t.Columns())
	key := f.termOf(p.Keys[0])
	for part := range plan.WalkExpr(condition) {
		c, ok := part.(*plan.Call)
		if !ok || !slices.Contains(binOps, c.Op()) {
			continue
		}
		if bin := f.termOf(c); bin.core() != key.core() && isBinOf(bin, key) {
			binned := binRange(r, 0, key, bin).layout
			if binned == nil {
				return nil
			}
			reached := make([]bool, r.Partitions())
			markDomain(reached, binned, nil, domainOf(condition, c))
			return reached
		}
	}
	return nil
}

// reachable marks the partitions that can hold a row for which the condition is true. Nil means all of them.
func reachable(p plan.Partitioning, condition plan.Expr) ([]bool, error) {
	if p.StrayNulls || len(p.Keys) == 0 {
		return nil, nil
	}
	// prefixes lists the values that the leading keys can have together, and next is the domain of the key after them.
	prefixes, next := []layout.Point{{}}, anyValue
	fixed := 0
	for ; fixed < len(p.Keys); fixed++ {
		next = domainOf(condition, p.Keys[fixed])
		values, listed := next.values()
		if !listed || fixed > 0 && len(values)*len(prefixes) > mostKeyCombinations {
			break
		}
		prefixes = extend(prefixes, values)
	}
	reached := make([]bool, p.Layout.Partitions())
	r, isRange := p.Layout.(*layout.Range)
	switch {
	case isRange && fixed == len(p.Keys):
		for _, key := range prefixes {
			markRange(reached, r, bound{key, false}, bound{key, false})
		}
	case isRange:
		if len(prefixes)*len(next.intervals) > max(mostKeyCombinations, len(next.intervals)) {
			next = anyValue
		}
		for _, prefix := range prefixes {
			markDomain(reached, r, prefix, next)
		}
	case fixed < len(p.Keys) && len(prefixes) > 0:
		return nil, nil
	default:
		return reached, markBuckets(reached, p.Keys, prefixes)
	}
	return reached, nil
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

// A bound is one end, in the layout's order, of a stretch of keys: all that begin with a point, or all but those if it is open.
type bound struct {
	point layout.Point
	open  bool
}

func markDomain(reached []bool, r *layout.Range, prefix layout.Point, d domain) {
	order := r.Ordering()[len(prefix)]
	at := func(e edge, nullsBeyond bool) bound {
		if e.value.IsNull() && !nullsBeyond {
			return bound{point: prefix}
		}
		return bound{append(slices.Clip(prefix), e.value), e.open || e.value.IsNull()}
	}
	for _, i := range d.intervals {
		if order.Descending {
			i.low, i.high = i.high, i.low
		}
		markRange(reached, r, at(i.low, order.NullsFirst), at(i.high, !order.NullsFirst))
	}
	if d.null {
		null := bound{point: append(slices.Clip(prefix), layout.Null())}
		markRange(reached, r, null, null)
	}
}

func markRange(reached []bool, r *layout.Range, from, to bound) {
	order, points := r.Ordering(), r.Points()
	first := sort.Search(len(points), func(i int) bool {
		c := order.Compare(points[i], from.point)
		return c > 0 || c == 0 && !from.open && !opensPrefix(order, points[i], len(from.point))
	})
	last := sort.Search(len(points), func(i int) bool {
		c := order.Compare(points[i], to.point)
		return c > 0 || c == 0 && to.open
	})
	for p := first; p <= last; p++ {
		if bounds := r.Bounds(); bounds == nil || !bounds[p].Empty && !isPast(order, bounds[p].First, to, 1) && !isPast(order, bounds[p].Last, from, -1) {
			reached[p] = true
		}
	}
}

// opensPrefix reports whether no key that shares a point's first n values comes before it.
func opensPrefix(order layout.Ordering, point layout.Point, n int) bool {
	for k := n; k < len(point); k++ {
		if !point[k].IsNull() || !order[k].NullsFirst {
			return false
		}
	}
	return true
}

// isPast reports whether every key that begins with p lies after a bound (side 1) or before it (side -1).
func isPast(order layout.Ordering, p layout.Point, b bound, side int) bool {
	c := order.Compare(p, b.point) * side
	return c > 0 || c == 0 && b.open && len(p) >= len(b.point)
}

func markBuckets(reached []bool, keys []plan.Expr, points []layout.Point) error {
	hashes := make([]uint32, 0, len(points))
next:
	for _, point := range points {
		literals := make([]plan.Expr, len(keys))
		for i, v := range point {
			// The value must be hashed as the key's type. If that cannot hold it, no row has it.
			var err error
			if literals[i], err = plan.NewLiteral(v, keys[i].Type()); err != nil {
				continue next
			}
		}
		call, err := plan.NewCall(plan.OpHash, literals...)
		if err != nil {
			return err
		}
		h, err := eval.Constant(call)
		if err != nil {
			return err
		}
		hashes = append(hashes, uint32(h.Int()))
	}
	ids := make([]int32, len(hashes))
	if err := hash.PartitionIDs(ids, hashes, len(reached)); err != nil {
		return err
	}
	for _, id := range ids {
		reached[id] = true
	}
	return nil
}

package oracle

import (
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// relation is a logical node with its rows.
type relation struct {
	node plan.Node
	rows []placedRow
	// kept is nil unless the node is a limit that may choose between different rows. Then rows holds the limit's
	// input, and kept the ranks of the rows to be taken from it.
	kept []int
}

type placedRow struct {
	row
	// rank never falls from one row to the next. Rows of one rank may come in any order.
	rank      int
	partition int
}

func unplaced(r row) placedRow { return placedRow{row: r, partition: unknownPartition} }

func (r *relation) cursor(at placedRow) cursor { return cursor{r.node.Columns(), at.row, at.partition} }

// evaluate computes expressions on every row.
func (r *relation) evaluate(exprs []plan.Expr) []row {
	return mapped(r.rows, func(at placedRow) row { return r.cursor(at).all(exprs) })
}

// interpret gives the rows of a node from those of its inputs.
func interpret(node plan.Node, inputs ...*relation) *relation {
	out, in := &relation{node: node}, inputs[0]
	switch n := node.(type) {
	case *plan.Filter:
		out.rows = slices.DeleteFunc(slices.Clone(in.rows), func(at placedRow) bool { return !in.cursor(at).passes(n.Condition()) })
	case *plan.Project:
		out.rows = mapped(in.rows, func(at placedRow) placedRow { return placedRow{in.cursor(at).all(n.Exprs()), at.rank, at.partition} })
	case *plan.Repartition:
		for i, partition := range place(n.Target().Layout, n.Target().Keys, in.evaluate(n.Target().Keys)) {
			out.rows = append(out.rows, placedRow{row: in.rows[i].row, partition: partition})
		}
	case *plan.Union:
		for _, input := range inputs {
			out.rows = append(out.rows, mapped(input.rows, func(at placedRow) placedRow { return unplaced(at.row) })...)
		}
	case *plan.Sort:
		out.rows = in.sorted(n.Keys())
	case *plan.Limit:
		out.rows, out.kept = limit(in.rows, n)
	case *plan.Join:
		out.rows = mapped(join(n, in, inputs[1]), unplaced)
	case *plan.Aggregate:
		out.rows = mapped(aggregate(n, in), unplaced)
	case *plan.Window:
		out.rows = mapped(window(n, in), unplaced)
	case *plan.Unnest:
		out.rows = mapped(unnest(n, in), unplaced)
	default:
		check(errUnknown)
	}
	return out
}

// place returns the partition of each row of keys, where the keys decide it.
func place(l layout.Layout, exprs []plan.Expr, keys []row) []int {
	switch l := l.(type) {
	case layout.Single:
		return make([]int, len(keys))
	case *layout.Hash:
		n := l.Partitions()
		return mapped(hashesOf(mapped(exprs, plan.Expr.Type), keys, true), func(h uint32) int { return (int(int32(h))%n + n) % n })
	case *layout.Bucket:
		return icebergBuckets(l.Partitions(), exprs[0].Type(), keys)
	case *layout.Product:
		return placeByFields(l, exprs, keys)
	case *layout.Range:
		return mapped(keys, func(key row) (partition int) {
			for _, point := range l.Points() {
				if compareKeys(key, mapped(point, fromLayout), l.Ordering()) >= 0 {
					partition++
				}
			}
			return partition
		})
	}
	return mapped(keys, func(row) int { return unknownPartition })
}

func (r *relation) sorted(by []plan.SortKey) []placedRow {
	exprs, ordering := plan.SplitSortKeys(by)
	keys := r.evaluate(exprs)
	order := make([]int, len(keys))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return compareKeys(keys[a], keys[b], ordering) })
	rows := make([]placedRow, len(order))
	for i, from := range order {
		rows[i] = placedRow{r.rows[from].row, i, unknownPartition}
		if i > 0 && compareKeys(keys[order[i-1]], keys[from], ordering) == 0 {
			rows[i].rank = rows[i-1].rank
		}
	}
	return rows
}

func limit(rows []placedRow, l *plan.Limit) (_ []placedRow, kept []int) {
	from := min(l.Offset(), int64(len(rows)))
	to := from + min(l.Count(), int64(len(rows))-from)
	for _, inside := range rows[from:to] {
		for _, outside := range slices.Concat(rows[:from], rows[to:]) {
			if inside.rank == outside.rank && !identical(inside.row, outside.row) {
				return rows, mapped(rows[from:to], func(at placedRow) int { return at.rank })
			}
		}
	}
	return rows[from:to], nil
}

func join(j *plan.Join, left, right *relation) (rows []row) {
	kind := j.Kind()
	pair := cursor{columns: slices.Concat(left.node.Columns(), right.node.Columns())}
	matchedRight := make([]bool, len(right.rows))
	for _, l := range left.rows {
		matched := false
		for i, r := range right.rows {
			if pair.row = append(append(pair.row[:0], l.row...), r.row...); pair.passes(j.Condition()) {
				rejectIf(matched && kind == plan.Single, errFails)
				matched, matchedRight[i] = true, true
				if kind != plan.Semi && kind != plan.Anti && kind != plan.Mark {
					rows = append(rows, slices.Clone(pair.row))
				}
			}
		}
		if kind == plan.Semi && matched || kind == plan.Anti && !matched {
			rows = append(rows, l.row)
		} else if kind == plan.Mark {
			rows = append(rows, slices.Concat(l.row, row{boolean(matched)}))
		} else if (kind == plan.Left || kind == plan.Full || kind == plan.Single) && !matched {
			rows = append(rows, slices.Concat(l.row, make(row, len(right.node.Columns()))))
		}
	}
	for i, r := range right.rows {
		if (kind == plan.Right || kind == plan.Full) && !matchedRight[i] {
			rows = append(rows, slices.Concat(make(row, len(left.node.Columns())), r.row))
		}
	}
	return rows
}

// groupBy splits a relation by equal keys.
func (r *relation) groupBy(exprs []plan.Expr) (keys []row, groups []*relation) {
	index := map[string]int{}
	for i, key := range r.evaluate(exprs) {
		name := key.key()
		if _, ok := index[name]; !ok {
			index[name], keys, groups = len(keys), append(keys, key), append(groups, &relation{node: r.node})
		}
		groups[index[name]].rows = append(groups[index[name]].rows, r.rows[i])
	}
	return keys, groups
}

func blur(v value) value {
	v.blurred = v.kind == floatKind || v.kind == nestedKind
	return v
}

func aggregate(a *plan.Aggregate, in *relation) (rows []row) {
	keys, groups := in.groupBy(mapped(a.Keys(), func(p plan.Projection) plan.Expr { return p.Expr }))
	if len(a.Keys()) == 0 {
		keys, groups = []row{nil}, []*relation{in}
	}
	for i, group := range groups {
		measures := mapped(a.Measures(), func(m plan.Measure) value { return measure(m, group.evaluate(m.Args)) })
		rows = append(rows, append(mapped(keys[i], blur), measures...))
	}
	return rows
}

func measure(m plan.Measure, args []row) value {
	if len(m.Args) == 0 {
		return integer(int64(len(args)))
	}
	values := slices.DeleteFunc(mapped(args, func(r row) value { return r[0] }), value.isNull)
	slices.SortFunc(values, compare)
	estimates := m.Func == "approx_count_distinct" // which is exact for so few values
	if m.Distinct || estimates {
		values = slices.CompactFunc(values, func(a, b value) bool { return compare(a, b) == 0 })
	}
	switch {
	case m.Func == plan.Count || estimates:
		return integer(int64(len(values)))
	case len(values) == 0:
		return value{}
	case m.Func == plan.Min:
		return blur(values[0])
	case m.Func == plan.Max:
		return blur(values[len(values)-1])
	case m.Func != plan.Sum && m.Func != plan.Avg:
		return otherAggregate(m, values, args)
	}
	return blur(total(values, m.Func == plan.Avg, m.Column.Type()))
}

func total(values []value, average bool, t arrow.DataType) value {
	divisor := int64(1)
	if average {
		divisor = int64(len(values))
	}
	if t.ID() != arrow.FLOAT64 {
		sum, worst := new(big.Rat), new(big.Rat)
		for _, v := range values {
			sum.Add(sum, v.exact)
			worst.Add(worst, new(big.Rat).Abs(v.exact))
		}
		fitted(worst, t) // in some order of the rows, the sum might overflow on its way
		return fitted(sum.Quo(sum, big.NewRat(divisor, 1)), t)
	}
	sum := 0.0
	for _, v := range values {
		if v.kind == exactKind {
			v.float, _ = v.exact.Float64()
		}
		// Only small multiples of a power of two add up alike in every order.
		finite := !math.IsNaN(v.float) && !math.IsInf(v.float, 0)
		rejectIf(finite && (math.Abs(v.float) > 1e9 || math.Mod(v.float, 1.0/64) != 0), errAmbiguous)
		sum += v.float
	}
	return float(sum / float64(divisor))
}

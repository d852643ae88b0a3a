package dialect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Every condition in this file is true or false, never null, so that a condition and its negation share out all rows.

// Direction spells an order in full, since Spark's default puts nulls at the other end.
func Direction(o layout.Order) string {
	direction := " ASC"
	if o.Descending {
		direction = " DESC"
	}
	if o.NullsFirst {
		return direction + " NULLS FIRST"
	}
	return direction + " NULLS LAST"
}

// SortKeys writes the terms of an ORDER BY.
func (w *Writer) SortKeys(keys []plan.SortKey) []string {
	var terms []string
	for _, k := range keys {
		// A constant orders nothing, and Spark would read it as a position.
		if _, constant := k.Expr.(*plan.Literal); !constant {
			terms = append(terms, w.Key(k.Expr)+Direction(k.Order))
		}
	}
	return terms
}

// runs cuts ascending numbers into ranges without gaps, each given by its first and last.
func runs(numbers []int) [][2]int {
	var all [][2]int
	for _, n := range numbers {
		if last := len(all) - 1; last >= 0 && all[last][1] == n-1 {
			all[last][1] = n
		} else {
			all = append(all, [2]int{n, n})
		}
	}
	return all
}

func anyOf(conditions []string) string {
	switch len(conditions) {
	case 0:
		return "false"
	case 1:
		return conditions[0]
	}
	return infix("OR", conditions...)
}

// Among tests whether a number that is never null is one of some ascending ones.
func Among(value string, numbers []int) string {
	if ranges := runs(numbers); len(ranges) == 0 {
		return "false"
	} else if len(ranges) == 1 && len(numbers) > 2 {
		return fmt.Sprintf("(%s BETWEEN %d AND %d)", value, ranges[0][0], ranges[0][1])
	}
	listed := slice.Map(numbers, strconv.Itoa)
	return "(" + value + " IN (" + strings.Join(listed, ", ") + "))"
}

// Within tests whether a row belongs in one of some ascending partitions of a layout with fixed keys.
// Partition first of a range also takes the rows before it, and partition last the rows after it.
func (w *Writer) Within(p plan.Partitioning, parts []int, first, last int) string {
	r, ranged := p.Layout.(*layout.Range)
	if !ranged {
		return Among(w.PartitionOf(p, nil), parts)
	}
	var conditions []string
	for _, run := range runs(parts) {
		var sides []string
		if run[0] > first {
			sides = append(sides, "NOT "+w.Before(p.SortKeys(), r.Points()[run[0]-1]))
		}
		if run[1] < last {
			sides = append(sides, w.Before(p.SortKeys(), r.Points()[run[1]]))
		}
		if sides == nil {
			return "true"
		}
		conditions = append(conditions, infix("AND", sides...))
	}
	return anyOf(conditions)
}

// Before tests whether a row's keys come before a point, which may give only the leading ones.
func (w *Writer) Before(keys []plan.SortKey, point layout.Point) string {
	key, order := w.Key(keys[0].Expr), keys[0].Order
	value, op := w.keyLiteral(point[0], keys[0].Expr.Type()), "<"
	if order.Descending {
		op = ">"
	}
	var before string
	switch {
	case point[0].IsNull() && order.NullsFirst:
		before = "false"
	case point[0].IsNull():
		before = "(" + key + " IS NOT NULL)"
	case order.NullsFirst:
		before = fmt.Sprintf("(%s IS NULL OR %[1]s %s %s)", key, op, value)
	default:
		before = fmt.Sprintf("(%s IS NOT NULL AND %[1]s %s %s)", key, op, value)
	}
	if len(point) == 1 {
		return before
	}
	return fmt.Sprintf("(%s OR %s <=> %s AND %s)", before, key, value, w.Before(keys[1:], point[1:]))
}

// CanPlace reports whether Spark can compute a row's partition from the row.
func CanPlace(l layout.Layout) bool {
	switch l := l.(type) {
	case *layout.Range, *layout.Hash:
		return true
	case *layout.Bucket:
		return l.Function() == layout.IcebergBucket()
	case *layout.Product:
		return !slices.ContainsFunc(l.Fields(), func(field layout.Layout) bool { return !CanPlace(field) })
	}
	return false
}

// PartitionOf returns a row's partition, if [CanPlace] says so. If parts is not empty, the row is known to be in one of those.
func (w *Writer) PartitionOf(p plan.Partitioning, parts []int) string {
	switch l := p.Layout.(type) {
	case *layout.Hash:
		return call("pmod", w.hash("hash", p.Keys, w.Key), strconv.Itoa(l.Partitions()))
	case *layout.Range:
		return w.rangePartition(l, p.SortKeys(), parts)
	case *layout.Bucket:
		if l.Function() == layout.IcebergBucket() {
			return w.icebergBucket(p.Keys[0], l.Partitions())
		}
	case *layout.Product:
		id := "0"
		for _, field := range p.Fields() {
			id = fmt.Sprintf("(%s * %d + %s)", id, field.Layout.Partitions(), w.PartitionOf(field, nil))
		}
		return id
	}
	w.Refuse("placing rows by %v", p)
	return "NULL"
}

func (w *Writer) rangePartition(r *layout.Range, keys []plan.SortKey, parts []int) string {
	var search func(first, last int) string
	search = func(first, last int) string {
		if first == last {
			return strconv.Itoa(first)
		}
		middle := (first + last) / 2
		return call("if", w.Before(keys, r.Points()[middle]), search(first, middle), search(middle+1, last))
	}
	if len(parts) > 0 {
		return search(parts[0], parts[len(parts)-1])
	}
	return search(0, r.Partitions()-1)
}

// Assertion is a condition that holds for a row within some partitions, and fails the query on any other.
func (w *Writer) Assertion(p plan.Partitioning, parts []int, message string) string {
	placed := []string{w.Within(p, parts, 0, p.Layout.Partitions()-1)}
	for _, key := range p.Keys {
		if p.StrayNulls {
			placed = append(placed, w.Expr(key)+" IS NULL")
		}
	}
	// Spark moves no condition that asks for its partition id, so this one meets only the rows that it is about.
	return call("if", anyOf(placed), "spark_partition_id() >= 0", call("raise_error", Quote(message)))
}

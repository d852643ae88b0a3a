package keys

import (
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
)

// plainWidth returns 32 or 64 for a single key of signed integers that has no null, and otherwise 0.
// Such keys get loops of their own, with no call for each row.
func plainWidth(cols []arrow.Array) int {
	if len(cols) != 1 || ValidityOf(cols[0]).HasNulls() {
		return 0
	}
	switch cols[0].DataType().ID() {
	case arrow.INT32, arrow.DATE32:
		return 32
	case arrow.INT64, arrow.TIMESTAMP:
		return 64
	}
	return 0
}

// ascendingWidth is plainWidth for a key that ascends.
func ascendingWidth(cols []arrow.Array, orders []Order) int {
	if orderAt(orders, 0).Descending {
		return 0
	}
	return plainWidth(cols)
}

// SortedRows returns how many leading rows of cols are in order.
func SortedRows(cols []arrow.Array, orders []Order) (int, error) {
	switch ascendingWidth(cols, orders) {
	case 32:
		return ascendingRows(Values[int32](cols[0])), nil
	case 64:
		return ascendingRows(Values[int64](cols[0])), nil
	}
	compare, err := NewComparator(cols, cols, orders)
	if err != nil {
		return 0, err
	}
	for row, n := 1, cols[0].Len(); row < n; row++ {
		if compare(row-1, row) > 0 {
			return row, nil
		}
	}
	return cols[0].Len(), nil
}

func ascendingRows[T int32 | int64](values []T) int {
	rest := values
	for len(rest) > 4 && rest[0] <= rest[1] && rest[1] <= rest[2] && rest[2] <= rest[3] && rest[3] <= rest[4] {
		rest = rest[4:]
	}
	for row := len(values) - len(rest) + 1; row < len(values); row++ {
		if values[row-1] > values[row] {
			return row
		}
	}
	return len(values)
}

// Extremes returns a row that no other comes before, and one that no other comes after. There must be a row.
func Extremes(cols []arrow.Array, orders []Order) (first, last int, err error) {
	sorted, err := SortedRows(cols, orders)
	n := cols[0].Len()
	if err != nil || sorted == n {
		return 0, n - 1, err
	}
	switch ascendingWidth(cols, orders) {
	case 32:
		first, last = extremesOf(Values[int32](cols[0]))
		return first, last, nil
	case 64:
		first, last = extremesOf(Values[int64](cols[0]))
		return first, last, nil
	}
	compare, err := NewComparator(cols, cols, orders)
	last = sorted - 1
	for row := sorted; err == nil && row < n; row++ {
		if compare(row, last) > 0 {
			last = row
		} else if compare(row, first) < 0 {
			first = row
		}
	}
	return first, last, err
}

func extremesOf[T int32 | int64](values []T) (first, last int) {
	least, most := values[0], values[0]
	for row, v := range values {
		if v < least {
			first, least = row, v
		}
		if v > most {
			last, most = row, v
		}
	}
	return first, last
}

// Runs numbers the runs of equal keys from 0, and sets ids[i] to the run of row i. It writes the first row of each run
// to starts, and returns that part of it. There must be a row, and both slices have an entry for each.
func Runs(cols []arrow.Array, ids, starts []int32) ([]int32, error) {
	switch plainWidth(cols) {
	case 32:
		return runsOf(Values[int32](cols[0]), ids, starts), nil
	case 64:
		return runsOf(Values[int64](cols[0]), ids, starts), nil
	}
	compare, err := NewComparator(cols, cols, nil)
	if err != nil {
		return nil, err
	}
	starts = starts[:0]
	for row := range ids {
		if row == 0 || compare(row-1, row) != 0 {
			starts = append(starts, int32(row))
		}
		ids[row] = int32(len(starts) - 1)
	}
	return starts, nil
}

func runsOf[T int32 | int64](values []T, ids, starts []int32) []int32 {
	ids, starts[0] = ids[:len(values)], 0
	ids[0] = 0
	run, before := 0, values[0]
	for row := 1; row < len(values); row++ {
		// A row that begins no run is overwritten, which needs no branch.
		starts[run+1] = int32(row)
		var begins int
		if values[row] != before {
			begins = 1
		}
		run, before = run+begins, values[row]
		ids[row] = int32(run)
	}
	return starts[:run+1]
}

// Match sets ids[i] to the row of distinct that equals row i of cols, or to -1. Both are in the given order.
func Match(cols, distinct []arrow.Array, orders []Order, ids []int32) error {
	switch min(ascendingWidth(cols, orders), ascendingWidth(distinct, orders)) {
	case 32:
		matchAscending(Values[int32](cols[0]), Values[int32](distinct[0]), ids)
		return nil
	case 64:
		matchAscending(Values[int64](cols[0]), Values[int64](distinct[0]), ids)
		return nil
	}
	compare, err := NewComparator(cols, distinct, orders)
	if err != nil || len(ids) == 0 {
		return err
	}
	n := distinct[0].Len()
	at := sort.Search(n, func(at int) bool { return compare(0, at) <= 0 })
	for row := range ids {
		for ids[row] = -1; at < n; at++ {
			if c := compare(row, at); c <= 0 {
				if c == 0 {
					ids[row] = int32(at)
				}
				break
			}
		}
	}
	return nil
}

func matchAscending[T int32 | int64](values, distinct []T, ids []int32) {
	if len(values) == 0 {
		return
	}
	ids = ids[:len(values)]
	at, _ := slices.BinarySearch(distinct, values[0])
	for row, v := range values {
		for uint(at) < uint(len(distinct)) && distinct[at] < v {
			at++
		}
		id := int32(-1)
		if uint(at) < uint(len(distinct)) && distinct[at] == v {
			id = int32(at)
		}
		ids[row] = id
	}
}

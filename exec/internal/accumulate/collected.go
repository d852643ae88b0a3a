package accumulate

import (
	"context"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// collected keeps every row, for an aggregate that must see all of a group's at once.
type collected struct {
	output
	keep   []int // the arguments that are kept
	chunks [][]arrow.Array
	ids    []int32
	groups int
	size   int64

	// After finish, chunks has one array for each kept argument. Group g is rows[starts[g]:ends[g]].
	rows, starts, ends []int32
	// running says that a group also holds the groups before it in its window, so that its rows are not in order.
	running bool
}

func (c *collected) Add(groups int, ids []int32, args []arrow.Array) error {
	if len(c.ids)+len(ids) > math.MaxInt32 {
		return column.ErrTooLarge
	}
	// A null separator hides a row from string_agg as a null value does.
	nulls, otherNulls, valid := keys.ValidityOf(args[0]), keys.ValidityOf(args[1]), make([]int32, 0, len(ids))
	for i, id := range ids {
		if !nulls.IsNull(i) && !otherNulls.IsNull(i) {
			valid, c.ids = append(valid, int32(i)), append(c.ids, id)
		}
	}
	if c.groups = groups; c.chunks == nil {
		c.chunks = make([][]arrow.Array, len(c.keep))
	}
	for k, at := range c.keep {
		kept := column.Take(c.mem, args[at], valid)
		c.chunks[k], c.size = append(c.chunks[k], kept), c.size+column.ArraySize(kept)
	}
	return nil
}

// Bytes counts what finish needs too: a second copy of the values, and their order.
func (c *collected) Bytes() int64 { return 2*c.size + 12*int64(cap(c.ids)) + 8*int64(c.groups) }

func (c *collected) Release() {
	for _, chunks := range c.chunks {
		column.Release(chunks)
	}
	c.chunks = nil
}

// finish puts the rows in order of their groups, and then of the last len(orders) kept arguments. It returns them
// in the order of those alone.
func (c *collected) finish(orders []keys.Order) (sorted []int32, err error) {
	var columns []arrow.Array
	for k, chunks := range c.chunks {
		whole, err := column.Concat(c.mem, chunks)
		if err != nil {
			return nil, err
		}
		column.Release(chunks)
		c.chunks[k], columns = []arrow.Array{whole}, append(columns, whole)
	}
	if len(orders) == 0 {
		sorted = upTo(len(c.ids))
	} else if sorted, err = keys.Sort(context.Background(), len(c.ids), columns[len(columns)-len(orders):], orders); err != nil {
		return nil, err
	}
	c.rows, c.starts = make([]int32, len(c.ids)), make([]int32, c.groups+1)
	for _, id := range c.ids {
		c.starts[id+1]++
	}
	for g := range c.groups {
		c.starts[g+1] += c.starts[g]
	}
	c.starts = c.starts[:c.groups]
	c.ends = slices.Clone(c.starts)
	for _, row := range sorted {
		id := c.ids[row]
		c.rows[c.ends[id]] = row
		c.ends[id]++
	}
	return sorted, nil
}

// widen makes each group that continues another start where that one does.
func (c *collected) widen(continues []bool) {
	for g := range c.starts {
		if continues[g] {
			c.starts[g], c.running = c.starts[g-1], true
		}
	}
}

// ranksOf inverts an order.
func ranksOf(sorted []int32) []int32 {
	ranks := make([]int32, len(sorted))
	for rank, row := range sorted {
		ranks[row] = int32(rank)
	}
	return ranks
}

// joined is string_agg. It keeps the values, the separator and the sort keys.
type joined struct {
	collected
	orders []keys.Order
	ranks  []int32
}

func newJoined(out output) Accumulator {
	j := &joined{collected: collected{output: out, keep: []int{0, 1}}}
	_, order := out.measure.Ordering()
	for i, key := range order {
		j.keep, j.orders = append(j.keep, 2+2*i), append(j.orders, key.Order)
	}
	return j
}

func (j *joined) ready() error {
	if j.starts != nil {
		return nil
	}
	sorted, err := j.finish(j.orders)
	j.ranks = ranksOf(sorted)
	return err
}

func (j *joined) carry(continues []bool) error {
	err := j.ready()
	j.widen(continues)
	return err
}

func (j *joined) Result(from, to int) (arrow.Array, error) {
	if err := j.ready(); err != nil {
		return nil, err
	}
	values, separators := j.chunks[0][0].(*array.String), j.chunks[1][0].(*array.String)
	// A running aggregate's size is quadratic, so it is known before any of it is made.
	var total, size int64
	for g := from; g < to; g++ {
		first := j.starts[g]
		if g > from && first == j.starts[g-1] {
			first = j.ends[g-1]
		} else {
			size = 0
		}
		for _, row := range j.rows[first:j.ends[g]] {
			size += int64(values.ValueLen(int(row)) + separators.ValueLen(int(row)))
		}
		if total += size; total > math.MaxInt32 {
			return nil, column.ErrTooLarge
		}
	}
	texts := array.NewStringBuilder(j.mem)
	defer texts.Release()
	texts.ReserveData(int(total))
	var text []byte
	for g := from; g < to; g++ {
		rows := j.rows[j.starts[g]:j.ends[g]]
		if len(rows) == 0 {
			texts.AppendNull()
			continue
		}
		if j.running && j.orders != nil {
			rows = slices.SortedFunc(slices.Values(rows), func(a, b int32) int { return int(j.ranks[a] - j.ranks[b]) })
		}
		text = append(text[:0], values.Value(int(rows[0]))...)
		for _, row := range rows[1:] {
			text = append(append(text, separators.Value(int(row))...), values.Value(int(row))...)
		}
		texts.BinaryBuilder.Append(text)
	}
	return texts.NewArray(), nil
}

package accumulate

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// spareCandidates is how many bytes of losing values may be kept, beyond as many as the winners take.
const spareCandidates = 1 << 16

// candidates is the min or max of any type. It keeps each batch's best value for each group, and
// lets those compete whenever they have doubled, which keeps the work linear.
type candidates struct {
	output
	values      []arrow.Array
	ids         []int32 // the group of each row of values
	size        int64
	settledSize int64
	best        []int32 // for each group a row plus one, during a contest and in the end; otherwise zero
	final       bool
}

func (c *candidates) Add(groups int, ids []int32, args []arrow.Array) error {
	c.best = recycle.Extend(c.best, groups)
	if err := c.keepWinners(args[0], ids); err != nil || c.size < 2*c.settledSize+spareCandidates {
		return err
	}
	return c.settle()
}

func (c *candidates) comparator(values arrow.Array) (keys.Comparator, error) {
	return keys.NewColumnComparator(values, values, keys.Order{Descending: c.measure.Func == plan.Max})
}

func (c *candidates) keepWinners(values arrow.Array, ids []int32) error {
	compare, err := c.comparator(values)
	if err != nil {
		return err
	}
	nulls, first := keys.ValidityOf(values), len(c.ids)
	for i, id := range ids {
		switch {
		case nulls.IsNull(i):
		case c.best[id] == 0:
			c.best[id], c.ids = int32(i+1), append(c.ids, id)
		case compare(i, int(c.best[id]-1)) < 0:
			c.best[id] = int32(i + 1)
		}
	}
	rows := make([]int32, len(c.ids)-first)
	for i, id := range c.ids[first:] {
		rows[i], c.best[id] = c.best[id]-1, 0
	}
	winners := column.Take(c.mem, values, rows)
	const arrayOverhead = 512
	c.values, c.size = append(c.values, winners), c.size+column.ArraySize(winners)+4*int64(len(rows))+arrayOverhead
	return nil
}

// settle leaves one array, with at most one value for each group.
func (c *candidates) settle() error {
	all, err := column.Concat(c.mem, c.values)
	if err != nil {
		return err
	}
	defer all.Release()
	ids := c.ids
	c.dropValues()
	err = c.keepWinners(all, ids)
	c.settledSize = c.size
	return err
}

// finish points best at each group's value.
func (c *candidates) finish() error {
	if c.final {
		return nil
	}
	if len(c.values) > 1 {
		if err := c.settle(); err != nil {
			return err
		}
	}
	for row, id := range c.ids {
		c.best[id] = int32(row + 1)
	}
	c.final = true
	return nil
}

func (c *candidates) Result(from, to int) (arrow.Array, error) {
	if err := c.finish(); err != nil {
		return nil, err
	}
	rows := make([]int32, to-from)
	for i := range rows {
		rows[i] = c.best[from+i] - 1
	}
	return column.TryTake(c.mem, c.values[0], rows)
}

func (c *candidates) carry(continues []bool) error {
	if err := c.finish(); err != nil {
		return err
	}
	compare, err := c.comparator(c.values[0])
	if err != nil {
		return err
	}
	for i, own := range c.best {
		if continues[i] && c.best[i-1] != 0 && (own == 0 || compare(int(c.best[i-1]-1), int(own-1)) <= 0) {
			c.best[i] = c.best[i-1]
		}
	}
	return nil
}

func (c *candidates) Bytes() int64 { return c.size + 4*int64(cap(c.best)) }

func (c *candidates) Release() {
	c.dropValues()
	release(&c.best)
}

func (c *candidates) dropValues() {
	for _, values := range c.values {
		values.Release()
	}
	c.values, c.ids, c.size = nil, nil, 0
}

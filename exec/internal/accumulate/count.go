package accumulate

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// count counts rows, or the values of its argument; or it merges counts made earlier.
type count struct {
	output
	merges bool
	counts []int64
}

func (c *count) Add(groups int, ids []int32, args []arrow.Array) error {
	c.counts = recycle.Extend(c.counts, groups)
	counts := c.counts
	var nulls keys.Validity
	if len(args) > 0 {
		nulls = keys.ValidityOf(args[0])
	}
	switch {
	case c.merges:
		addNumbers(counts, ids, keys.Values[int64](args[0]), nulls)
	case nulls.HasNulls():
		for i, id := range ids {
			if !nulls.IsNull(i) {
				counts[id]++
			}
		}
	case groups == 1:
		counts[0] += int64(len(ids))
	default:
		for _, id := range ids {
			counts[id]++
		}
	}
	return nil
}

func (c *count) Result(from, to int) (arrow.Array, error) {
	return copyOf(c.output, c.counts[from:to], nil)
}

func (c *count) Bytes() int64 { return 8 * int64(cap(c.counts)) }

func (c *count) Release() { release(&c.counts) }

func (c *count) carry(continues []bool) error {
	carrySums(c.counts, continues)
	return nil
}

func addNumbers[S int64 | float64, T int64 | float32 | float64](sums []S, ids []int32, values []T, nulls keys.Validity) {
	values = values[:len(ids)]
	if !nulls.HasNulls() {
		for i, id := range ids {
			sums[id] += S(values[i])
		}
		return
	}
	for i, id := range ids {
		if !nulls.IsNull(i) {
			sums[id] += S(values[i])
		}
	}
}

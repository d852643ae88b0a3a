package eval

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

const (
	// maxOffset is the most bytes or elements that one array can hold.
	maxOffset = math.MaxInt32
	// maxGrowth is the most bytes a row that combining values may add to the largest of them. It stops
	// a chain that doubles a value at each step, and lets a value that was already large through.
	maxGrowth = 16 << 20
)

var errGrowth = fmt.Errorf("a value grows past the limit of %d MB in one step", maxGrowth>>20)

// combinedSize returns the bytes of a result made of parts that take the given bytes over all rows, if it is allowed.
func combinedSize(parts []int64, rows int) (int, error) {
	var total, largest int64
	for _, size := range parts {
		total, largest = total+size, max(largest, size)
	}
	if total-largest > maxGrowth*int64(rows) {
		return 0, errGrowth
	}
	if total > maxOffset {
		return 0, column.ErrTooLarge
	}
	return int(total), nil
}

// eachGrownText is eachText for a function that makes a text longer, by count copies of size bytes at most.
// It refuses a result that is too large before making any of it.
func eachGrownText(c *call, growth func(row int) (count int64, size int), appendRow func(dst []byte, row int) []byte) (arrow.Array, error) {
	var total int64
	for i := range c.rows {
		if c.isNull(i) {
			continue
		}
		count, size := growth(i)
		if count <= 0 || size <= 0 {
			continue
		}
		if count > maxGrowth/int64(size) {
			return nil, errGrowth
		}
		if total += count * int64(size); total > maxOffset {
			return nil, column.ErrTooLarge
		}
	}
	return eachText(c, appendRow)
}

package eval

import (
	"fmt"
	"math"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

const (
	// maxOffset is the most bytes or elements that one array can hold.
	maxOffset = math.MaxInt32
	// maxGrowth is the most bytes a row that combining values may add to the largest of them. It stops
	// a chain that doubles a value at each step, and lets a value that was already large through.
	maxGrowth = 16 << 20
)

// combinedSize returns the bytes of a result made of parts that take the given bytes over all rows, if it is allowed.
func combinedSize(parts []int64, rows int) (int, error) {
	var total, largest int64
	for _, size := range parts {
		total, largest = total+size, max(largest, size)
	}
	if total-largest > maxGrowth*int64(rows) {
		return 0, fmt.Errorf("a value grows past the limit of %d MB in one step", maxGrowth>>20)
	}
	if total > maxOffset {
		return 0, column.ErrTooLarge
	}
	return int(total), nil
}

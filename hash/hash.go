// Package hash computes Spark's Murmur3 and XXH64 hashes of Arrow arrays.
package hash

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

// Seed is the value that Spark starts every row from.
const Seed = 42

// Murmur3 folds row i of each column, in order, into hashes[i].
func Murmur3(hashes []uint32, cols ...arrow.Array) error {
	return referenceFold(hashes, cols, referenceMurmur3)
}

// XXH64 folds row i of each column, in order, into hashes[i].
func XXH64(hashes []uint64, cols ...arrow.Array) error {
	return referenceFold(hashes, cols, referenceXXH64)
}

// PartitionIDs sets ids[i] to the partition, of n, in which Spark puts a row
// whose Murmur3 hash is hashes[i]: the hash as a signed number, modulo n, made non-negative.
func PartitionIDs(ids []int32, hashes []uint32, n int) error {
	if n < 1 || n > math.MaxInt32 {
		return fmt.Errorf("hash: the partition count is %d, but must be from 1 to %d", n, math.MaxInt32)
	}
	if len(ids) != len(hashes) {
		return fmt.Errorf("hash: there are %d hashes, but room for %d partition ids", len(hashes), len(ids))
	}
	d := uint64(n)
	inverse := math.MaxUint64/d + 1
	shift := int32((1 << 31) % d)
	for i, h := range hashes {
		r, _ := bits.Mul64(inverse*uint64(h^1<<31), d)
		id := int32(r) - shift
		ids[i] = id + id>>31&int32(n)
	}
	return nil
}

package hash

import (
	"fmt"
	"math"
	"math/bits"
)

// PartitionIDs sets ids[i] to the partition, of n, in which Spark puts a row whose
// [Murmur3] hash is hashes[i]: the hash as a signed number, modulo n, made
// non-negative. Spark's bucket ids are the same.
func PartitionIDs(ids []int32, hashes []uint32, n int) error {
	if n < 1 || n > math.MaxInt32 {
		return fmt.Errorf("hash: the partition count is %d, but must be from 1 to %d", n, math.MaxInt32)
	}
	if len(ids) != len(hashes) {
		return fmt.Errorf("hash: length mismatch: there are %d hashes, but room for %d partition ids", len(hashes), len(ids))
	}
	d := uint64(n)
	if d&(d-1) == 0 {
		mask, i := uint32(d-1), 0
		for ; i+4 <= len(hashes); i += 4 {
			id, h := (*[4]int32)(ids[i:i+4]), (*[4]uint32)(hashes[i:i+4])
			id[0], id[1], id[2], id[3] = int32(h[0]&mask), int32(h[1]&mask), int32(h[2]&mask), int32(h[3]&mask)
		}
		for ; i < len(hashes); i++ {
			ids[i] = int32(hashes[i] & mask)
		}
		return nil
	}
	// The low 64 bits of x * ceil(2^64/d) are the fraction of x/d, and d times the fraction
	// is the remainder. That is exact while x*d < 2^64. Adding a multiple of d makes x
	// non-negative and leaves it below 2^33.
	inverse := math.MaxUint64/d + 1
	lift := (1<<31 + d - 1) / d * d
	for i, h := range hashes {
		id, _ := bits.Mul64(inverse*(uint64(int32(h))+lift), d)
		ids[i] = int32(id)
	}
	return nil
}

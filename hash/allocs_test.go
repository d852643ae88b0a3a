//go:build !race

package hash

import "testing"

// The race detector makes sync.Pool drop its contents at random, hence the build constraint.
func TestNoAllocationInTheSteadyState(t *testing.T) {
	for seed := range uint64(100) {
		cols := newGenerator(seed).columns()
		rows := cols[0].Len()
		murmur3, xxh64, ids := seeded[uint32](rows), seeded[uint64](rows), make([]int32, rows)
		allocations := testing.AllocsPerRun(3, func() {
			if Murmur3(murmur3, cols[0], cols[0]) != nil || XXH64(xxh64, cols...) != nil || PartitionIDs(ids, murmur3, 7) != nil {
				t.Fatalf("seed %d: a call failed", seed)
			}
		})
		if allocations != 0 {
			t.Errorf("seed %d: %v allocations for %s", seed, allocations, cols[0].DataType())
		}
	}
}

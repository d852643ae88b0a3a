package hash

import (
	"math"
	"testing"
)

func TestPartitionIDsEqualPositiveModulo(t *testing.T) {
	g := newGenerator(0)
	counts := []int{1, 2, 3, 200, 1 << 30, 1<<30 + 1, math.MaxInt32 - 1, math.MaxInt32}
	for range 2000 {
		counts = append(counts, 1+g.IntN(math.MaxInt32>>g.IntN(31)))
	}
	for _, n := range counts {
		last := uint32(math.MaxInt32 / n * n)
		hashes := []uint32{0, 1, math.MaxInt32, 1 << 31, 1<<31 + 1, math.MaxUint32, uint32(n), uint32(n - 1), uint32(-n), last, last - 1, -last, -last - 1}
		for range 40 {
			hashes = append(hashes, g.Uint32())
		}
		ids := make([]int32, len(hashes))
		if err := PartitionIDs(ids, hashes, n); err != nil {
			t.Fatal(err)
		}
		for i, h := range hashes {
			if want := (int64(int32(h))%int64(n) + int64(n)) % int64(n); int64(ids[i]) != want {
				t.Fatalf("%d pmod %d is %d, want %d", int32(h), n, ids[i], want)
			}
		}
	}
}

func TestPartitionIDsRefusesBadArguments(t *testing.T) {
	for _, n := range []int{0, -1, math.MinInt} {
		if PartitionIDs(make([]int32, 1), []uint32{1}, n) == nil {
			t.Errorf("%d partitions were accepted", n)
		}
	}
	if PartitionIDs(make([]int32, 1), []uint32{1, 2}, 4) == nil {
		t.Error("a length mismatch was accepted")
	}
}

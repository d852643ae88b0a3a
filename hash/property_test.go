package hash

import (
	"flag"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

var cases = flag.Int("cases", 400, "random cases in each property test")

func forEachSeed(t *testing.T, first uint64, test func(*testing.T, generator)) {
	for i := range uint64(slow.Cases(*cases)) {
		t.Run(strconv.FormatUint(first+i, 10), func(t *testing.T) { test(t, newGenerator(first+i)) })
	}
}

func checkAgainstReference(t *testing.T, g generator, cols ...arrow.Array) {
	t.Helper()
	checkFromRandomSeeds(t, g, murmur3Paths, referenceMurmur3, cols)
	checkFromRandomSeeds(t, g, xxh64Paths, referenceXXH64, cols)
}

func checkFromRandomSeeds[H state](t *testing.T, g generator, paths map[string]folder[H], reference func(H, []byte) H, cols []arrow.Array) {
	t.Helper()
	seeds := make([]H, cols[0].Len())
	for i := range seeds {
		seeds[i] = H(g.Uint64())
	}
	want := slices.Clone(seeds)
	if err := referenceFold(want, cols, reference); err != nil {
		t.Fatal(err)
	}
	checkPaths(t, paths, seeds, want, cols)
}

func TestRandomTypesMatchReference(t *testing.T) {
	forEachSeed(t, 0, func(t *testing.T, g generator) { checkAgainstReference(t, g, g.columns()...) })
}

// Whole batches reach what small ones cannot, such as a full queue of postponed rows.
func TestBenchmarkShapesMatchReference(t *testing.T) {
	slow.Skip(t)
	manyPostponed := shape{name: "manyPostponed", build: func(r *shapeRand, rows int) arrow.Array {
		return listOfInts(r, 4*rows, func() int { return r.rarely(40, r.between(10, 300), r.between(0, 1)) })
	}}
	for _, s := range slices.Concat(shapes, awkwardShapes, []shape{manyPostponed}) {
		t.Run(s.name, func(t *testing.T) {
			col := s.build(&shapeRand{1}, batchRows)
			checkAgainstReference(t, newGenerator(0), col)
			checkAgainstReference(t, newGenerator(0), array.NewSlice(col, 3, 1100), array.NewSlice(col, 1003, 2100))
		})
	}
}

func TestConcurrentCallsShareArrays(t *testing.T) {
	for seed := range uint64(30) {
		// The answer comes from a second copy, so that the shared arrays' lazy fields are still unset.
		cols := newGenerator(seed).columns()
		want := seeded[uint32](cols[0].Len())
		if err := referenceFold(want, newGenerator(seed).columns(), referenceMurmur3); err != nil {
			t.Fatal(err)
		}
		var group sync.WaitGroup
		for range 4 {
			group.Go(func() {
				for range 5 {
					got := seeded[uint32](len(want))
					if err := Murmur3(got, cols...); err != nil || !slices.Equal(got, want) {
						t.Errorf("seed %d: wrong hashes (error: %v)", seed, err)
					}
				}
			})
		}
		group.Wait()
	}
}

// The size checks must accept what arrow-go itself makes.
func TestArraysMadeByArrowGo(t *testing.T) {
	forEachVector(t, func(t *testing.T, v vector) {
		mem, key := memory.DefaultAllocator, v.keys[0]
		if strings.Contains(key.DataType().String(), "dictionary<") {
			return // arrow-go cannot build dictionaries of every type
		}
		b := array.NewBuilder(mem, key.DataType())
		checkAgainstReference(t, newGenerator(0), b.NewArray())
		b.AppendNulls(20)
		checkAgainstReference(t, newGenerator(0), b.NewArray())
		checkAgainstReference(t, newGenerator(0), array.MakeArrayOfNull(mem, key.DataType(), 20))
		joined, err := array.Concatenate([]arrow.Array{key, key, key}, mem)
		if err != nil {
			t.Fatal(err)
		}
		checkAgainstReference(t, newGenerator(0), joined)
	})
}

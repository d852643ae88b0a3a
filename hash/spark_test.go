package hash

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

func seeded[H state](rows int) []H { return slices.Repeat([]H{Seed}, rows) }

// A folder is any implementation of a hash function.
type folder[H state] func([]H, []arrow.Array) error

var (
	murmur3Paths = map[string]folder[uint32]{
		"Murmur3":          func(h []uint32, cols []arrow.Array) error { return Murmur3(h, cols...) },
		"portable Murmur3": portableMurmur3.fold,
	}
	xxh64Paths = map[string]folder[uint64]{
		"XXH64":          func(h []uint64, cols []arrow.Array) error { return XXH64(h, cols...) },
		"portable XXH64": portableXXH64.fold,
	}
)

// checkPaths holds every path to want, from the given seeds.
func checkPaths[H state](t *testing.T, paths map[string]folder[H], seeds, want []H, cols []arrow.Array) {
	t.Helper()
	for name, fold := range paths {
		got := slices.Clone(seeds)
		if err := fold(got, cols); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for i := range want {
			if got[i] != want[i] {
				t.Fatalf("%s of %s: row %d of %d is %#x, want %#x", name, cols[0].DataType(), i, len(want), got[i], want[i])
			}
		}
	}
}

// A vector is key columns with the answers that Spark gave.
type vector struct {
	keys       []arrow.Array
	murmur3    []uint32
	xxh64      []uint64
	partitions []int32
}

func readVector(t *testing.T, path string) vector {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = f.Close() }()
	r, err := ipc.NewFileReader(f)
	if err != nil {
		t.Fatal(err)
	}
	batch, err := r.RecordBatchAt(0)
	if err != nil {
		t.Fatal(err)
	}
	cols := batch.Columns()
	keys, answers := cols[:len(cols)-3], cols[len(cols)-3:]
	return vector{
		keys,
		arrow.GetValues[uint32](answers[0].Data(), 1),
		arrow.GetValues[uint64](answers[1].Data(), 1),
		arrow.GetValues[int32](answers[2].Data(), 1),
	}
}

func forEachVector(t *testing.T, test func(*testing.T, vector)) {
	paths, err := filepath.Glob("testdata/*.arrow")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no vectors (error: %v)", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { test(t, readVector(t, path)) })
	}
}

func (v vector) check(t *testing.T, from, to int) {
	t.Helper()
	var keys []arrow.Array
	for _, key := range v.keys {
		keys = append(keys, array.NewSlice(key, int64(from), int64(to)))
	}
	checkPaths(t, murmur3Paths, seeded[uint32](to-from), v.murmur3[from:to], keys)
	checkPaths(t, xxh64Paths, seeded[uint64](to-from), v.xxh64[from:to], keys)
}

func TestSparkVectorsWholeAndSliced(t *testing.T) {
	slow.Skip(t)
	forEachVector(t, func(t *testing.T, v vector) {
		rows := len(v.murmur3)
		for cut := range rows + 1 {
			v.check(t, 0, cut)
			v.check(t, cut, rows)
			v.check(t, cut, min(cut+1, rows))
			v.check(t, cut, min(cut+16, rows))
		}
	})
}

func TestReferenceMatchesSpark(t *testing.T) {
	forEachVector(t, func(t *testing.T, v vector) {
		m, x := seeded[uint32](len(v.murmur3)), seeded[uint64](len(v.xxh64))
		if err := referenceFold(m, v.keys, referenceMurmur3); err != nil || !slices.Equal(m, v.murmur3) {
			t.Errorf("Murmur3 differs (error: %v)", err)
		}
		if err := referenceFold(x, v.keys, referenceXXH64); err != nil || !slices.Equal(x, v.xxh64) {
			t.Errorf("XXH64 differs (error: %v)", err)
		}
	})
}

func TestPartitionIDsMatchSpark(t *testing.T) {
	forEachVector(t, func(t *testing.T, v vector) {
		if slices.ContainsFunc(v.keys, func(key arrow.Array) bool { return strings.Contains(key.DataType().String(), "map<") }) {
			return // Spark sorts maps before it partitions on them, and so must the caller
		}
		ids := make([]int32, len(v.murmur3))
		if err := PartitionIDs(ids, v.murmur3, 200); err != nil || !slices.Equal(ids, v.partitions) {
			t.Errorf("got %v, want %v (error: %v)", ids, v.partitions, err)
		}
	})
}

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
)

func readVector(t *testing.T, path string) arrow.RecordBatch {
	t.Helper()
	f, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	r, err := ipc.NewFileReader(f)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	batch, err := r.RecordBatchAt(0)
	if err != nil {
		t.Fatal(err)
	}
	return batch
}

func TestSparkVectors(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.arrow")
	for _, path := range paths {
		b := readVector(t, path)
		n, k := int(b.NumRows()), int(b.NumCols())-3
		m, x, ids := slices.Repeat([]uint32{Seed}, n), slices.Repeat([]uint64{Seed}, n), make([]int32, n)
		if err := Murmur3(m, b.Columns()[:k]...); err != nil {
			t.Fatal(err)
		}
		_ = XXH64(x, b.Columns()[:k]...)
		_ = PartitionIDs(ids, m, 200)
		for i := range n {
			if int32(m[i]) != b.Column(k).(*array.Int32).Value(i) || int64(x[i]) != b.Column(k+1).(*array.Int64).Value(i) ||
				!strings.Contains(b.Schema().String(), "map<") && ids[i] != b.Column(k+2).(*array.Int32).Value(i) {
				t.Errorf("%s: row %d differs from Spark", path, i)
				break
			}
		}
	}
}

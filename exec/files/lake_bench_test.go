package files_test

import (
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
)

// Each writes a table of so many files, 100 to a day.
var manyFiles = map[string]func(b *testing.B, root string, files int){
	"Hive": func(b *testing.B, root string, files int) {
		data := laketest.Parquet(b, []arrow.Field{field("n", int64Type)}, `{"n": 1}`)
		for i := range files {
			laketest.Put(b, filepath.Join(root, "day="+dayOf(i), fmt.Sprint("id=", i%100), "0.parquet"), data)
		}
	},
	"Delta": func(b *testing.B, root string, files int) {
		actions := []string{deltaProtocol, laketest.DeltaMetadata(`{"name":"id","type":"long"},{"name":"day","type":"date"},{"name":"n","type":"long"}`, `"day","id"`, "")}
		for i := range files {
			stats := fmt.Sprintf(`{"numRecords":100000,"minValues":{"n":%d},"maxValues":{"n":%d},"nullCount":{"n":0}}`, i, i+1000)
			actions = append(actions, fmt.Sprintf(`{"add":{"path":"%d.parquet","size":1000000,"partitionValues":{"day":%q,"id":"%d"},"stats":%q}}`, i, dayOf(i), i%100, stats))
			if (i+1)%1000 == 0 {
				laketest.Commit(b, root, i/1000, actions...)
				actions = nil
			}
		}
	},
	"Iceberg": func(b *testing.B, root string, files int) {
		manifests := make([]laketest.Manifest, files/1000)
		for i := range files {
			m := &manifests[i/1000]
			m.Spec = specOf(0, buckets(100), ice.DayTransform{})
			m.Files = append(m.Files, laketest.DataFile{Name: fmt.Sprint(i, ".parquet"), Rows: 100_000, Partition: map[int]any{1000: int32(i % 100), 1001: int32(19_723 + i/100)}})
		}
		laketest.Iceberg(b, root, icebergSchema, nil, manifests...)
	},
}

func dayOf(file int) string {
	return time.Date(2024, 1, 1+file/100, 0, 0, 0, 0, time.UTC).Format(time.DateOnly)
}

// BenchmarkLakePlanningRatios declares a table and plans a join and a grouping over it. Ten times the files may take 12 times as long.
func BenchmarkLakePlanningRatios(b *testing.B) {
	for _, format := range []string{"Hive", "Delta", "Iceberg"} {
		b.Run(format, func(b *testing.B) {
			small, large := b.TempDir(), b.TempDir()
			manyFiles[format](b, small, 10_000)
			manyFiles[format](b, large, 100_000)
			planning := func(root string) float64 {
				runtime.GC()
				started := time.Now()
				err := laketest.Start(b, root, "table t from '.';").Do(`explain scan t as a | filter day >= date '2024-01-10'
					| join (scan t as b) on a.id = b.id and a.day = b.day | aggregate count(*) by date_trunc('month', a.day);`, io.Discard)
				if err != nil {
					b.Fatal(err)
				}
				return time.Since(started).Seconds()
			}
			for b.Loop() {
				few, many := min(planning(small), planning(small), planning(small)), min(planning(large), planning(large))
				b.ReportMetric(many, "s/100k-files")
				b.ReportMetric(many/few, "x-10k-files")
				if many/few > 12 {
					b.Errorf("100,000 files took %.1f times as long as 10,000; the target is at most 12", many/few)
				}
			}
		})
	}
}

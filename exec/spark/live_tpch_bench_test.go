package spark_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

// BenchmarkLiveTPCHShuffle compares the bytes that Spark shuffles for our plan of each query with those for its plain SQL.
// TPCH_DATA names a folder of the generator's, with tables.plan and queries.json.
func BenchmarkLiveTPCHShuffle(b *testing.B) {
	remote, data := liveRemote(b), os.Getenv("TPCH_DATA")
	if data == "" {
		b.Skip("needs TPCH_DATA: run make bench-spark")
	}
	b.Chdir(data)
	s := session{interp.New(interp.Options{Format: render.JSON}), b}
	s.exec("%s; analyze; set target_partitions = 16; set engine = spark; set spark_remote = '%s'", must(os.ReadFile("tables.plan")), remote)

	// With its default limit, Spark would broadcast at this scale what no cluster could at a real one.
	setup := []string{"SET spark.sql.autoBroadcastJoinThreshold = 512k", "SET spark.sql.shuffle.partitions = 16"}
	for _, name := range strings.Fields("customer lineitem nation orders part partsupp region supplier") {
		setup = append(setup, fmt.Sprintf("CREATE TEMPORARY VIEW %s USING parquet OPTIONS (path '%s')", name, must(filepath.Abs(name))))
	}
	var ours, plain int64
	for queries := json.NewDecoder(strings.NewReader(string(must(os.ReadFile("queries.json"))))); queries.More(); {
		var q struct {
			Number int `json:"query_nr"`
			Query  string
		}
		if err := queries.Decode(&q); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprintf("q%02d", q.Number), func(b *testing.B) {
			text := strings.TrimRight(q.Query, "; \n")
			e := session{s.Session, b}.explain("analyze " + text)
			rows, shuffled := raw(b, append(setup, text)...)
			if int64(len(rows)) != e.Rows {
				b.Fatalf("%d rows, and %d from the plain query", e.Rows, len(rows))
			}
			ours, plain = ours+*e.ShuffleBytes, plain+shuffled
			reportShuffled(b, *e.ShuffleBytes, shuffled)
		})
	}
	b.Run("total", func(b *testing.B) {
		reportShuffled(b, ours, plain)
		b.ReportMetric(float64(plain)/float64(max(ours, 1)), "x-less")
	})
}

func reportShuffled(b *testing.B, ours, plain int64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(ours), "shuffled-B")
	b.ReportMetric(float64(plain), "plain-shuffled-B")
}

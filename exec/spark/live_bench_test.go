package spark_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

// BenchmarkLiveJoin times a join and a group-by, from opening a session to releasing it, against the same query in plain SQL.
func BenchmarkLiveJoin(b *testing.B) {
	const rounds = 3
	for _, c := range []struct {
		name                    string
		keys, fine, coarse, cut int
	}{
		{"grouped_8_to_4", 2_000_000, 8, 4, 4},
		{"split_4_to_8", 2_000_000, 8, 4, 8},
		{"256_small", 96_000, 256, 256, 256},
		{"256_large", 2_000_000, 256, 256, 256},
		{"256_split_from_128", 96_000, 256, 128, 256},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := session{interp.New(interp.Options{Format: render.JSON}), b}
			s.exec("set spark_remote = '%s'; set broadcast_rows = 0; set target_partitions = %d", liveRemote(b), c.cut)
			s.exec("table digits (d int64) values (%s); table twice (copy int64) values (0), (1)", strings.Join(multiples(0, 2000, 1), "), ("))
			s.exec("let keys = scan digits as x | cross join (scan digits as y) | project x.d * 2000 + y.d as k | filter k < %d", c.keys)
			ranged := func(n int) string {
				return fmt.Sprintf("repartition range(k) splits (%s)", strings.Join(multiples(1, n, c.keys/256*256/n), ", "))
			}
			left := s.store("scan keys | cross join (scan twice) | project k, xxhash64(k, copy) % 1000 as va | " + ranged(c.fine))
			right := s.store("scan keys | project k, xxhash64(k) % 1000 as vb | " + ranged(c.coarse))
			s.exec("table a from '%s'; table b from '%s'", left, right)

			const view = "CREATE TEMPORARY VIEW %s (k BIGINT, v%[1]s BIGINT) USING parquet OPTIONS (path '%s')"
			ours, plain := time.Duration(math.MaxInt64), time.Duration(math.MaxInt64)
			var plainBytes int64
			var e explanation
			for range rounds {
				start := time.Now()
				e = s.explain("analyze scan a | join (scan b) on a.k = b.k | aggregate sum(va * vb) as total by a.k | filter total > 1900000")
				ours, start = min(ours, time.Since(start)), time.Now()
				var rows []string
				rows, plainBytes = raw(b, fmt.Sprintf(view, "a", left), fmt.Sprintf(view, "b", right),
					"SELECT a.k, sum(va * vb) AS total FROM a JOIN b ON a.k = b.k GROUP BY a.k HAVING total > 1900000")
				if plain = min(plain, time.Since(start)); int64(len(rows)) != e.Rows {
					b.Fatalf("%d rows, and %d from the plain query", e.Rows, len(rows))
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(ours.Seconds(), "s")
			b.ReportMetric(plain.Seconds(), "plain-s")
			b.ReportMetric(ours.Seconds()/plain.Seconds(), "x-plain")
			b.ReportMetric(float64(*e.ShuffleBytes), "shuffled-B")
			b.ReportMetric(float64(plainBytes), "plain-shuffled-B")
		})
	}
}

func multiples(from, to, step int) []string {
	var all []string
	for i := from; i < to; i++ {
		all = append(all, fmt.Sprint(i*step))
	}
	return all
}

package hash

import (
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	batchRows = 8192
	// distinctBatches keeps the branch predictor from learning the lengths in one batch.
	distinctBatches = 8
	timePerShape    = time.Second
)

// A sample is some batches that are timed together.
type sample []arrow.Array

// samplesOf builds distinct samples. A sample of small batches has enough of them to outlast the clock's own cost.
func samplesOf(s shape, rows int) []sample {
	r, samples := &shapeRand{1}, make([]sample, distinctBatches)
	for i := range samples {
		for range max(256/rows, 1) {
			samples[i] = append(samples[i], s.build(r, rows))
		}
	}
	return samples
}

// A method hashes a sample and returns how long that took.
type method func(sample) time.Duration

// timed checks hash against the reference, and returns it as a method.
func timed[H state](b *testing.B, check sample, reference func(H, []byte) H, hash func(arrow.Array, []H)) method {
	hashes := seeded[H](check[0].Len())
	want := slices.Clone(hashes)
	hash(check[0], hashes)
	if err := referenceFold(want, check[:1], reference); err != nil || !slices.Equal(hashes, want) {
		b.Fatalf("a method disagrees with the reference (error: %v)", err)
	}
	return func(s sample) time.Duration {
		start := time.Now()
		for _, col := range s {
			hash(col, hashes)
		}
		return time.Since(start)
	}
}

// race returns each method's nanoseconds a row. The methods take turns, each over all
// the samples, and the best time for each sample counts.
func race(samples []sample, limit time.Duration, methods ...method) []float64 {
	best := make([][]time.Duration, len(methods))
	for m := range best {
		best[m] = slices.Repeat([]time.Duration{math.MaxInt64}, len(samples))
	}
	for start, round := time.Now(), 0; round < 5 || time.Since(start) < limit; round++ {
		for m, run := range methods {
			for i, s := range samples {
				best[m][i] = min(best[m][i], run(s))
			}
		}
	}
	perRow := make([]float64, len(methods))
	for m := range methods {
		for _, d := range best[m] {
			perRow[m] += float64(d) / float64(len(samples)*len(samples[0])*samples[0][0].Len())
		}
	}
	return perRow
}

// The methods' errors show as wrong hashes in timed.
func murmur3Column(col arrow.Array, h []uint32)  { _ = Murmur3(h, col) }
func portableColumn(col arrow.Array, h []uint32) { _ = portableMurmur3.fold(h, []arrow.Array{col}) }
func xxh64Column(col arrow.Array, h []uint64)    { _ = XXH64(h, col) }

// BenchmarkRatios prints Murmur3's nanoseconds a row, and how many times faster each path is than its baseline.
func BenchmarkRatios(b *testing.B) {
	b.Run("shapes", func(b *testing.B) {
		printTable(b, "\tMurmur3/gathered\tportable/gathered\tXXH64/gathered\tXXH64/gathered XXH64", func(table io.Writer) {
			var logSum float64
			for _, s := range shapes {
				logSum += math.Log(printRatios(b, table, s, batchRows, true))
			}
			_, _ = fmt.Fprintf(table, "geometric mean\t\t\t%.2f\t\n", math.Exp(logSum/float64(len(shapes))))
		})
	})
	b.Run("XXH64", func(b *testing.B) {
		for i, plain := range []func(arrow.Array, []uint64){plainXXH64Int64, plainXXH64String} {
			samples := samplesOf(shapes[i], batchRows)
			xx := func(hash func(arrow.Array, []uint64)) method { return timed(b, samples[0], referenceXXH64, hash) }
			ns := race(samples, timePerShape, xx(xxh64Column), xx(plain))
			b.ReportMetric(ns[1]/ns[0], "plain/"+shapes[i].name)
		}
	})
	b.Run("awkward", func(b *testing.B) {
		printTable(b, "", func(table io.Writer) {
			for _, s := range awkwardShapes {
				printRatios(b, table, s, batchRows, false)
			}
		})
	})
	b.Run("tiny", func(b *testing.B) {
		printTable(b, "", func(table io.Writer) {
			for _, s := range shapes[:5] {
				for _, rows := range []int{1, 4, 8, 20, 64} {
					printRatios(b, table, s, rows, false)
				}
			}
		})
	})
}

func printTable(b *testing.B, moreColumns string, rows func(io.Writer)) {
	for b.Loop() {
		table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintf(table, "\nshape\trows\tns/row\tMurmur3/plain\tportable/plain%s\n", moreColumns)
		rows(table)
		if err := table.Flush(); err != nil {
			b.Fatal(err)
		}
	}
}

// printRatios returns Murmur3's speed over the plain loop's.
func printRatios(b *testing.B, table io.Writer, s shape, rows int, againstGathered bool) float64 {
	samples := samplesOf(s, rows)
	murmur := func(hash func(arrow.Array, []uint32)) method { return timed(b, samples[0], referenceMurmur3, hash) }
	xx := func(hash func(arrow.Array, []uint64)) method { return timed(b, samples[0], referenceXXH64, hash) }
	const fastest, plain, portable, gathered, xxh64, gatheredXXH64 = 0, 1, 2, 3, 4, 5
	methods, limit := []method{murmur(murmur3Column), murmur(s.plain), murmur(portableColumn)}, timePerShape/10
	if againstGathered {
		methods, limit = append(methods, murmur(gatherBatched), xx(xxh64Column), xx(gatherBatchedXXH64)), timePerShape
	}
	ns := race(samples, limit, methods...)
	line := fmt.Sprintf("%s\t%d\t%.1f\t%.2f\t%.2f", s.name, rows, ns[fastest], ns[plain]/ns[fastest], ns[plain]/ns[portable])
	if againstGathered {
		// XXH64 has to beat the gathered method with either hash function.
		line += fmt.Sprintf("\t%.2f\t%.2f\t%.2f\t%.2f", ns[gathered]/ns[fastest], ns[gathered]/ns[portable], min(ns[gathered], ns[gatheredXXH64])/ns[xxh64], ns[gatheredXXH64]/ns[xxh64])
	}
	_, _ = fmt.Fprintln(table, line)
	return ns[plain] / ns[fastest]
}

// BenchmarkPaths runs each path alone, for profiles.
func BenchmarkPaths(b *testing.B) {
	for _, s := range slices.Concat(shapes, awkwardShapes) {
		b.Run("murmur3/"+s.name, func(b *testing.B) { runAlone(b, s, murmur3Column) })
		b.Run("portable/"+s.name, func(b *testing.B) { runAlone(b, s, portableColumn) })
		b.Run("xxh64/"+s.name, func(b *testing.B) { runAlone(b, s, xxh64Column) })
	}
}

func runAlone[H state](b *testing.B, s shape, hash func(arrow.Array, []H)) {
	samples, hashes := samplesOf(s, batchRows), seeded[H](batchRows)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		hash(samples[i%len(samples)][0], hashes)
	}
}

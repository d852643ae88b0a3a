package exchange

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"sort"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/layout"
)

var benchSchema = arrow.NewSchema([]arrow.Field{
	{Name: "k", Type: arrow.PrimitiveTypes.Int64},
	{Name: "v", Type: arrow.PrimitiveTypes.Float64},
	{Name: "s", Type: arrow.BinaryTypes.String},
}, nil)

// keysPerInput is the width of each input's key range.
const keysPerInput = 1 << 30

// benchRows returns batches of (int64, float64, string) with random keys, laid out by evenSplits(inputs, 1).
func benchRows(inputs, rows int) [][]arrow.RecordBatch {
	random, b := rand.New(rand.NewPCG(1, 2)), array.NewRecordBuilder(memory.DefaultAllocator, benchSchema)
	batches, text := make([][]arrow.RecordBatch, inputs), []byte("value-")
	for i := range batches {
		for left := rows / inputs; left > 0; left -= stream.BatchRows {
			for range min(left, stream.BatchRows) {
				b.Field(0).(*array.Int64Builder).Append(int64(i)*keysPerInput + random.Int64N(keysPerInput))
				b.Field(1).(*array.Float64Builder).Append(random.Float64())
				text = strconv.AppendInt(text[:len("value-")], random.Int64N(10<<random.IntN(40)), 10)
				b.Field(2).(*array.StringBuilder).BinaryBuilder.Append(text)
			}
			batches[i] = append(batches[i], b.NewRecordBatch())
		}
	}
	return batches
}

// evenSplits returns the points between every step inputs.
func evenSplits(inputs, step int) (points []int64) {
	for i := step; i < inputs; i += step {
		points = append(points, int64(i)*keysPerInput)
	}
	return points
}

// exchanger returns a run of an exchange, whose outputs are read by the given number of goroutines.
func exchanger(b *testing.B, mem memory.Allocator, batches [][]arrow.RecordBatch, mapping layout.Mapping, routing func() Routing, readers int) func() {
	var want int64
	for _, batch := range slices.Concat(batches...) {
		want += batch.NumRows()
	}
	return func() {
		env := Env{Allocator: mem, Budget: stream.NewBudget(0), Parallelism: runtime.GOMAXPROCS(0)}
		x := New(b.Context(), env, Config{Schema: benchSchema, Inputs: batchInputs(batches...), Mapping: mapping, Routing: routing()})
		defer x.Close()
		rows := make([]int64, readers)
		var group sync.WaitGroup
		for r := range readers {
			group.Go(func() {
				for target := r; target < mapping.Targets(); target += readers {
					out := x.Open(target)
					if err := stream.Each(b.Context(), out, func(batch arrow.RecordBatch) error { rows[r] += batch.NumRows(); return nil }); err != nil {
						b.Error(err)
					}
					out.Close()
				}
			})
		}
		group.Wait()
		var got int64
		for _, n := range rows {
			got += n
		}
		if got != want {
			b.Fatalf("%d rows of %d arrived", got, want)
		}
	}
}

// race runs the contenders in turn, again and again, and returns the least nanoseconds of each.
func race(b *testing.B, contenders ...func()) []float64 {
	const rounds = 7
	least := slices.Repeat([]float64{math.Inf(1)}, len(contenders))
	for b.Loop() {
		for turn := range rounds * len(contenders) {
			i, start := turn%len(contenders), time.Now()
			contenders[i]()
			least[i] = min(least[i], float64(time.Since(start)))
		}
	}
	b.ReportMetric(0, "ns/op")
	return least
}

func byHash(n int) func() Routing { return func() Routing { return hashInto(n) } }

// copier returns the least that any repartition must do: a copy of every buffer, into memory that is at hand, by one goroutine for each input.
func copier(batches [][]arrow.RecordBatch) func() {
	return func() {
		var group sync.WaitGroup
		for _, input := range batches {
			group.Go(func() {
				into := recycle.Dirty[byte](1 << 20)
				defer recycle.Free(into)
				for _, batch := range input {
					for _, col := range batch.Columns() {
						for _, buffer := range col.Data().Buffers()[1:] {
							copy(into, buffer.Bytes())
						}
					}
				}
			})
		}
		group.Wait()
	}
}

// BenchmarkHashRepartition reads every output at once, as DataFusion does, and then one output at a time,
// which makes the exchange hold all the other rows. It uses planrepl's allocator, and then the library's default.
func BenchmarkHashRepartition(b *testing.B) {
	const inputs, rows = 4, 1 << 22
	batches := benchRows(inputs, rows)
	b.Run("copy", func(b *testing.B) { b.ReportMetric(race(b, copier(batches))[0]/rows, "ns/row") })
	for _, outputs := range []int{16, 200} {
		report := func(how string, mem memory.Allocator, readers int) {
			b.Run(fmt.Sprintf("into=%d/%s", outputs, how), func(b *testing.B) {
				b.ReportMetric(race(b, exchanger(b, mem, batches, layout.AllToAll(inputs, outputs), byHash(outputs), readers))[0]/rows, "ns/row")
			})
		}
		report("together", recycle.Allocator{}, outputs)
		report("together-go-allocator", memory.DefaultAllocator, outputs)
		report("in-turn", recycle.Allocator{}, 1)
	}
}

func BenchmarkRatiosRangeRouter(b *testing.B) {
	const rows = 16 * stream.BatchRows // too many for the branch predictor to learn
	for _, n := range []int{16, 1024} {
		b.Run(fmt.Sprint("points=", n), func(b *testing.B) {
			random, points, keys := rand.New(rand.NewPCG(1, 2)), evenSplits(n+1, 1), make([]int64, rows)
			for i := range keys {
				keys[i] = random.Int64N(int64(n+1) * keysPerInput)
			}
			locator, cols := newLocator(ascending, byRange(points...).Points, 0, n), []arrow.Array{int64s(memory.DefaultAllocator, keys)}
			want, got := make([]int32, rows), make([]int32, rows)
			times := race(b, func() {
				for i, key := range keys {
					want[i] = int32(sort.Search(n, func(p int) bool { return key < points[p] }))
				}
			}, func() {
				if err := locator.locate(got, cols); err != nil {
					b.Fatal(err)
				}
			})
			if !slices.Equal(got, want) {
				b.Fatal("the two searches disagree")
			}
			b.ReportMetric(times[1]/rows, "ns/row")
			b.ReportMetric(times[0]/times[1], "x-sort.Search")
		})
	}
}

// BenchmarkRatiosGroup compares a group with the same exchange wired all-to-all, as it is with relationships off.
func BenchmarkRatiosGroup(b *testing.B) {
	const rows = 1 << 22
	for _, inputs := range []int{8, 1000} {
		b.Run(fmt.Sprintf("%d-to-%d", inputs, inputs/2), func(b *testing.B) {
			batches, points := benchRows(inputs, rows), evenSplits(inputs, 2)
			routing := func() Routing { return byRange(points...) }
			grouped := layout.Relate(splits(evenSplits(inputs, 1)...), splits(points...)).Mapping
			readers := runtime.GOMAXPROCS(0)
			times := race(b, exchanger(b, recycle.Allocator{}, batches, layout.AllToAll(inputs, inputs/2), routing, readers), exchanger(b, recycle.Allocator{}, batches, grouped, routing, readers))
			b.ReportMetric(times[1]/rows, "ns/row")
			b.ReportMetric(times[0]/times[1], "x-all-to-all")
		})
	}
}

// BenchmarkRatiosScaling gives the time for ten times the work over the time for the work.
func BenchmarkRatiosScaling(b *testing.B) {
	hashed := func(b *testing.B, inputs, outputs, rows int) func() {
		return exchanger(b, recycle.Allocator{}, benchRows(inputs, rows), layout.AllToAll(inputs, outputs), byHash(outputs), min(outputs, 16))
	}
	crossing := func(b *testing.B, inputs int) func() {
		points := evenSplits(inputs, 1)
		for i := range points {
			points[i] -= keysPerInput / 2
		}
		mapping := layout.Relate(splits(evenSplits(inputs, 1)...), splits(points...)).Mapping
		return exchanger(b, recycle.Allocator{}, benchRows(inputs, inputs*20), mapping, func() Routing { return byRange(points...) }, runtime.GOMAXPROCS(0))
	}
	report := func(name string, small, large func(*testing.B) func()) {
		b.Run(name, func(b *testing.B) {
			times := race(b, small(b), large(b))
			b.ReportMetric(times[1]/times[0], "x-time")
		})
	}
	report("10x-rows", func(b *testing.B) func() { return hashed(b, 4, 16, 1<<20) }, func(b *testing.B) func() { return hashed(b, 4, 16, 10<<20) })
	report("10x-outputs-same-rows", func(b *testing.B) func() { return hashed(b, 4, 20, 1<<21) }, func(b *testing.B) func() { return hashed(b, 4, 200, 1<<21) })
	report("10x-hash-partitions", func(b *testing.B) func() { return hashed(b, 5000, 5000, 25_000) }, func(b *testing.B) func() { return hashed(b, 50_000, 50_000, 250_000) })
	report("10x-range-partitions", func(b *testing.B) func() { return crossing(b, 5000) }, func(b *testing.B) func() { return crossing(b, 50_000) })
}

package operator_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

const benchmarkKeys = 500_000

// shuffledKeys returns a table with each of the keys, a stride apart, the given number of times.
func shuffledKeys(stride int64, copies int) (table, func() stream.Stream) {
	t := table{k: plan.NewColumn("", "k", int64Type), v: plan.NewColumn("", "v", int64Type)}
	t.node = plan.NewEmpty(t.k, t.v)
	var batches []arrow.RecordBatch
	for chunk := range slices.Chunk(rand.New(rand.NewPCG(1, uint64(copies))).Perm(copies*benchmarkKeys), stream.BatchRows) {
		keys := array.NewInt64Builder(memory.DefaultAllocator)
		for _, n := range chunk {
			keys.Append(int64(n/copies) * stride)
		}
		col := keys.NewArray()
		batches = append(batches, array.NewRecordBatch(plan.Schema(t.node), []arrow.Array{col, col}, int64(len(chunk))))
	}
	return t, func() stream.Stream {
		for _, batch := range batches {
			batch.Retain()
		}
		return stream.Of(batches...)
	}
}

func BenchmarkOperators(b *testing.B) {
	env := operator.Env{Allocator: memory.DefaultAllocator, Budget: stream.NewBudget(0)}
	for _, keys := range []struct {
		name   string
		stride int64
	}{{"dense", 1}, {"sparse", 1_000_003}} {
		left, openLeft := shuffledKeys(keys.stride, 2)
		right, openRight := shuffledKeys(keys.stride, 1)
		measure := func(name string, open func() stream.Stream) {
			b.Run(name+"/"+keys.name, func(b *testing.B) {
				for b.Loop() {
					if err := failure(b.Context(), open()); err != nil {
						b.Fatal(err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*2*benchmarkKeys), "ns/row")
			})
		}
		join := must(plan.NewHashJoin(left.node, right.node, plan.JoinSpec{Keys: []plan.JoinKey{{Left: left.k, Right: right.k}}}))
		aggregate := aggregateNode(left, []int{atK}, must(plan.NewMeasure("total", plan.Sum, left.v)))
		sort := must(plan.NewPartitionSort(left.node, -1, plan.SortKey{Expr: left.k}))
		measure("join", func() stream.Stream { return operator.Join(join, openLeft(), openRight(), env) })
		measure("aggregate", func() stream.Stream { return operator.Aggregate(aggregate, openLeft(), env) })
		measure("sort", func() stream.Stream { return operator.Sort(sort, openLeft(), env) })
	}
}

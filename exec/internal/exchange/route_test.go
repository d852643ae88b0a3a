package exchange

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

func batchInputs(batches ...[]arrow.RecordBatch) *inputs {
	return &inputs{read: func(_ context.Context, input, n int) (arrow.RecordBatch, error) {
		if n == len(batches[input]) {
			return nil, io.EOF
		}
		batches[input][n].Retain()
		return batches[input][n], nil
	}}
}

func hashOf(key int64, n int) int {
	hashes := []uint32{hash.Seed}
	if err := hash.Murmur3(hashes, int64s(memory.DefaultAllocator, []int64{key})); err != nil {
		panic(err)
	}
	return (int(int32(hashes[0]))%n + n) % n
}

func TestAGroupHandsOnItsInputsBatches(t *testing.T) {
	const n = 1000
	batches := make([][]arrow.RecordBatch, n)
	for i := range batches {
		batches[i] = []arrow.RecordBatch{keyBatch(memory.DefaultAllocator, []int64{int64(i)})}
	}
	var even []int64
	for p := 2; p < n; p += 2 {
		even = append(even, int64(p))
	}
	mapping := layout.Relate(splits(sequence(1, n)...), splits(even...)).Mapping
	x := start(t, testEnv(t, 0), Config{Inputs: batchInputs(batches...), Mapping: mapping})
	for i := range n / 2 {
		if got := must(stream.Collect(t.Context(), x.Open(i))); !slices.Equal(got, slices.Concat(batches[2*i], batches[2*i+1])) {
			t.Fatalf("output %d has other batches than its inputs", i)
		}
	}
	if mapping.Channels() != n || x.RowsRouted() != 0 {
		t.Errorf("%d channels, %d rows routed", mapping.Channels(), x.RowsRouted())
	}
}

func TestAnInputWithNoTargetIsNotOpened(t *testing.T) {
	env := testEnv(t, 0)
	in := keyInputs(env.Allocator, 9, []int64{1}, []int64{2}, []int64{3})
	x := start(t, env, Config{Inputs: in, Mapping: layout.AllToAll(3, 1).Without([]bool{false, true}), InOrder: true})
	if got := drain(t, x.Open(0)); !slices.Equal(got, []int64{1, 3}) || in.opened.Load() != 2 || in.skipped.Load() != 1 {
		t.Errorf("got %v from %d inputs", got, in.opened.Load())
	}
}

func TestHashRoutesWithinItsMapping(t *testing.T) {
	for _, c := range [][2]int{{1, 7}, {4, 8}, {6, 4}, {3, 300}, {9, 3}} {
		env, keys := testEnv(t, 0), make([][]int64, c[0])
		for _, k := range sequence(0, 500) {
			keys[hashOf(k, c[0])] = append(keys[hashOf(k, c[0])], k)
		}
		from, to := must(layout.NewHash(c[0], arrow.PrimitiveTypes.Int64)), must(layout.NewHash(c[1], arrow.PrimitiveTypes.Int64))
		x := start(t, env, Config{Inputs: keyInputs(env.Allocator, 64, keys...), Mapping: layout.Relate(from, to).Mapping, Routing: hashInto(c[1])})
		got := readOrders["all at once"](t, openAll(x))
		for target, keys := range got {
			if i := slices.IndexFunc(keys, func(k int64) bool { return hashOf(k, c[1]) != target }); i >= 0 {
				t.Errorf("%v: key %d is in partition %d", c, keys[i], target)
			}
		}
		if all := slices.Sorted(slices.Values(slices.Concat(got...))); !slices.Equal(all, sequence(0, 500)) {
			t.Errorf("%v: %d rows of 500", c, len(all))
		}
	}
}

func TestAStrayRowGoesToAMappedTarget(t *testing.T) {
	i64 := arrow.PrimitiveTypes.Int64
	sorted := byRange(10, 15, 20, 25)
	sorted.Sorted = true
	for _, config := range []Config{
		{Mapping: layout.Relate(must(layout.NewHash(3, i64)), must(layout.NewHash(6, i64))).Mapping, Routing: hashInto(6)},
		{Mapping: layout.Relate(splits(10, 20), splits(10, 15, 20, 25)).Mapping, Routing: byRange(10, 15, 20, 25)},
		{Mapping: layout.Relate(splits(10, 20), splits(10, 15, 20, 25)).Mapping, Routing: sorted},
	} {
		env := testEnv(t, 0)
		config.Inputs = keyInputs(env.Allocator, 7, nil, sequence(0, 50), nil)
		rows := 0
		for target, keys := range readOrders["first to last"](t, openAll(start(t, env, config))) {
			if rows += len(keys); len(keys) > 0 && !slices.Contains(config.Mapping.TargetsOf(1), target) {
				t.Errorf("%T: rows reached %d", config.Routing, target)
			}
		}
		if rows != 50 {
			t.Errorf("%T: %d rows of 50", config.Routing, rows)
		}
	}
}

func TestRoundRobinIsEven(t *testing.T) {
	for _, c := range []struct{ inputs, rows, batch, outputs int }{{1, 10, 10, 4}, {1, 3, 3, 5}, {1, 100, 3, 7}, {2, 2, 2, 4}, {9, 1, 1, 3}} {
		env := testEnv(t, 0)
		in := keyInputs(env.Allocator, c.batch, slices.Collect(slices.Chunk(sequence(0, c.inputs*c.rows), c.rows))...)
		got := readOrders["first to last"](t, openAll(start(t, env, Config{Inputs: in, Mapping: layout.AllToAll(c.inputs, c.outputs), Routing: RoundRobin{c.inputs}})))
		for _, keys := range got {
			if extra := len(keys) - c.inputs*c.rows/c.outputs; extra != 0 && extra != 1 {
				t.Errorf("%+v: %v", c, got)
			}
		}
		if all := slices.Sorted(slices.Values(slices.Concat(got...))); !slices.Equal(all, sequence(0, c.inputs*c.rows)) {
			t.Errorf("%+v: %v", c, got)
		}
	}
}

func TestBroadcastGivesEveryOutputEveryRow(t *testing.T) {
	for _, limit := range []int64{0, 500} {
		env := testEnv(t, limit)
		in := keyInputs(env.Allocator, 10, sequence(0, 100), sequence(100, 200))
		for _, keys := range readOrders["all at once"](t, openAll(start(t, env, Config{Inputs: in, Mapping: layout.AllToAll(2, 3), Routing: Broadcast{}}))) {
			if slices.Sort(keys); !slices.Equal(keys, sequence(0, 200)) {
				t.Errorf("got %v", keys)
			}
		}
	}
}

func TestSampledRangesAreOrderedEvenAndRepeatable(t *testing.T) {
	const rows, heavy = 60_000, 30_000
	random, keys := rand.New(rand.NewPCG(5, 6)), slices.Repeat([]int64{-1}, heavy)
	for range rows {
		keys = append(keys, random.Int64N(1<<40)*random.Int64N(100))
	}
	var sizes [2][]int
	for run, limit := range []int64{0, 100_000} {
		env := testEnv(t, limit)
		in := keyInputs(env.Allocator, 1000, keys[:70_000], nil, keys[70_000:70_100], keys[70_100:])
		got := readOrders["all at once"](t, openAll(start(t, env, Config{Inputs: in, Mapping: layout.AllToAll(4, 7), Routing: &Sampled{Keys: firstColumn, Ordering: ascending}})))
		for i, part := range got {
			if i > 0 && (slices.Max(got[i-1]) >= slices.Min(part) || len(part) < rows/6*9/10 || len(part) > rows/6*11/10) {
				t.Errorf("partition %d has %d rows from %d", i, len(part), slices.Min(part))
			}
			sizes[run] = append(sizes[run], len(part))
		}
		if n := len(slices.Concat(got...)); n != len(keys) {
			t.Errorf("%d rows of %d", n, len(keys))
		}
	}
	if !slices.Equal(sizes[0], sizes[1]) {
		t.Errorf("two runs differ: %v", sizes)
	}
}

func TestASortedInputIsCutWithoutACopy(t *testing.T) {
	batch, routing := keyBatch(memory.DefaultAllocator, sequence(0, 9000)), byRange(3000, 6000)
	routing.Sorted = true
	x := start(t, testEnv(t, 0), Config{Inputs: batchInputs([]arrow.RecordBatch{batch}), Mapping: layout.AllToAll(1, 3), Routing: routing})
	for i := range 3 {
		got := must(stream.Collect(t.Context(), x.Open(i)))
		if len(got) != 1 || got[0].NumRows() != 3000 || &keysOf(got[0])[0] != &keysOf(batch)[3000*i] {
			t.Errorf("output %d is not a slice of the input", i)
		}
	}
}

func TestEveryTypeIsScatteredAndCoalesced(t *testing.T) {
	const rows, outputs = 300, 3
	for _, arr := range columntest.EveryType(t, rows) {
		whole, want := columntest.Batch(int64s(memory.DefaultAllocator, sequence(0, rows)), arr), columntest.Rows(t, arr)
		var batches []arrow.RecordBatch
		for from := int64(0); from < rows; from += 30 {
			batches = append(batches, whole.NewSlice(from, from+30))
		}
		recycling := testEnv(t, 0)
		recycling.Allocator = memory.NewGoAllocator()
		for _, env := range []Env{testEnv(t, 0), testEnv(t, 3000), recycling} {
			x := start(t, env, Config{Schema: whole.Schema(), Inputs: batchInputs(batches), Mapping: layout.AllToAll(1, outputs), Routing: hashInto(outputs)})
			seen := 0
			for target := range outputs {
				got := must(stream.Collect(t.Context(), x.Open(target)))
				for _, b := range got {
					for i, row := range columntest.Rows(t, b.Column(1)) {
						if seen++; row != want[keysOf(b)[i]] {
							t.Fatalf("%s: row %d is %s, want %s", arr.DataType(), keysOf(b)[i], row, want[keysOf(b)[i]])
						}
					}
				}
				if _, union := arr.(array.Union); !union && target > 0 && env.Budget.Limit() == 0 && len(got) != 1 {
					t.Errorf("%s: %d batches were not coalesced", arr.DataType(), len(got))
				}
				stream.Release(got)
			}
			if seen != rows {
				t.Errorf("%s: %d rows of %d", arr.DataType(), seen, rows)
			}
		}
	}
}

func TestLocatorAgreesWithComparison(t *testing.T) {
	pools := []arrow.Array{
		columntest.FromJSON(t, arrow.FixedWidthTypes.Boolean, `[null, true, false]`),
		columntest.FromJSON(t, arrow.PrimitiveTypes.Int8, `[null, -128, -1, 0, 1, 127]`),
		columntest.FromJSON(t, arrow.PrimitiveTypes.Int64, `[null, -9223372036854775808, -1, 0, 1, 5, 9223372036854775807]`),
		columntest.FromJSON(t, arrow.PrimitiveTypes.Uint64, `[null, 0, 1, 9223372036854775808, 18446744073709551615]`),
		columntest.FromJSON(t, arrow.PrimitiveTypes.Float64, `[null, "-Inf", -1.5, -0.0, 0, 1e-300, "Inf", "NaN"]`),
		columntest.FromJSON(t, &arrow.Decimal128Type{Precision: 30}, `[null, "-1e25", "-1e24", "-9223372036854775808", "-1", "0", "9223372036854775807", "9223372036854775808", "1e25"]`),
		columntest.FromJSON(t, arrow.BinaryTypes.String, `[null, "", "a", "a\u0000", "ab", "customer", "customer#0000000001", "customer#0000000002", "customer#00000000021", "customer#1", "d", "ÿ"]`),
	}
	var many []string
	for i := range 300 {
		many = append(many, strconv.Itoa(i*i-900))
	}
	pools = append(pools, columntest.FromJSON(t, arrow.PrimitiveTypes.Int32, "["+strings.Join(many, ",")+"]"))

	random, mem := rand.New(rand.NewPCG(7, 8)), memory.DefaultAllocator
	draw := func(pool arrow.Array, n int) arrow.Array {
		rows := make([]int32, n+1)
		for i := range rows {
			rows[i] = random.Int32N(int32(pool.Len()))
		}
		return array.NewSlice(column.Take(mem, pool, rows), 1, int64(n+1))
	}
	for range 600 {
		var ordering layout.Ordering
		var points, cols []arrow.Array
		n, rows := random.IntN(1<<random.IntN(8)+1), random.IntN(1<<random.IntN(12))+1
		for range 1 + random.IntN(3)/2 {
			pool := pools[random.IntN(len(pools))]
			ordering = append(ordering, layout.Order{Descending: random.IntN(2) == 0, NullsFirst: random.IntN(2) == 0})
			points, cols = append(points, draw(pool, n)), append(cols, draw(pool, rows))
		}
		order := must(keys.Sort(t.Context(), n, points, ordering))
		for k := range points {
			points[k] = column.Take(mem, points[k], order)
		}
		from := random.IntN(n/2 + 1)
		to := n - random.IntN(n/4+1)
		got, compare := make([]int32, rows), must(keys.NewComparator(cols, points, ordering))
		if err := newLocator(ordering, points, from, to).locate(got, cols); err != nil {
			t.Fatal(err)
		}
		for row := range rows {
			want := from
			for want < to && compare(row, want) >= 0 {
				want++
			}
			if int(got[row]) != want-from {
				t.Fatalf("%v: key %s is after %d of points %d..%d of %v, got %d", ordering, cols[0].ValueStr(row), want-from, from, to, points, got[row])
			}
		}
	}
}

func TestBothTreeSearchesCountTheWordsAtMostAKey(t *testing.T) {
	for n := range 70 {
		words, probes := make([]uint64, n), []uint64{math.MaxUint64}
		for i := range words {
			words[i] = uint64(i/2) << 58
			probes = append(probes, words[i], words[i]-1, words[i]+1)
		}
		fast, portable := make([]int32, len(probes)), make([]int32, len(probes))
		newTree(words).search(fast, probes)
		newTree(words).searchPortable(portable, probes)
		for i, probe := range probes {
			if want := int32(sort.Search(n, func(p int) bool { return probe < words[p] })); fast[i] != want || portable[i] != want {
				t.Fatalf("%d words, key %#x: got %d and %d, want %d", n, probe, fast[i], portable[i], want)
			}
		}
	}
}

// Large flat batches go through builders, and the others as segments. An input's order must survive the mix.
func TestFlatRowsKeepTheirValuesAndTheirInputsOrder(t *testing.T) {
	const inputs, outputs, perInput = 3, 5, 40_000
	schema := arrow.NewSchema([]arrow.Field{
		keySchema.Field(0), {Name: "s", Type: arrow.BinaryTypes.String}, {Name: "n", Type: arrow.PrimitiveTypes.Int16, Nullable: true},
	}, nil)
	text := func(k int64) string {
		if k%9001 == 0 {
			return strings.Repeat("long", 50_000)
		}
		return strings.Repeat(strconv.FormatInt(k, 10), int(k%9))
	}
	b, batches := array.NewRecordBuilder(memory.DefaultAllocator, schema), make([][]arrow.RecordBatch, inputs)
	for _, k := range sequence(0, inputs*perInput) {
		b.Field(0).(*array.Int64Builder).Append(k)
		b.Field(1).(*array.StringBuilder).Append(text(k))
		b.Field(2).(*array.Int16Builder).AppendValues([]int16{int16(k)}, []bool{k%15_000 != 7000})
		if k%4000 == 3999 {
			whole := b.NewRecordBatch()
			batches[k/perInput] = append(batches[k/perInput], whole.NewSlice(0, 3), whole.NewSlice(3, 4000))
		}
	}
	for _, limit := range []int64{0, 2 << 20} {
		for _, readers := range []int{1, outputs} {
			x := start(t, testEnv(t, limit), Config{Schema: schema, Inputs: batchInputs(batches...), Mapping: layout.AllToAll(inputs, outputs), Routing: hashInto(outputs)})
			var group errgroup.Group
			var seen atomic.Int64
			group.SetLimit(readers)
			for _, out := range openAll(x) {
				group.Go(func() error {
					defer out.Close()
					var next [inputs]int64
					return stream.Each(t.Context(), out, func(b arrow.RecordBatch) error {
						texts, numbers := b.Column(1).(*array.String), b.Column(2).(*array.Int16)
						for i, k := range keysOf(b) {
							if k < next[k/perInput] || texts.Value(i) != text(k) || numbers.IsValid(i) && numbers.Value(i) != int16(k) {
								return fmt.Errorf("row %d is wrong or late", k)
							}
							next[k/perInput] = k + 1
						}
						seen.Add(b.NumRows())
						return array.ValidateFull(texts)
					})
				})
			}
			if err := group.Wait(); err != nil || seen.Load() != inputs*perInput {
				t.Errorf("limit %d, %d readers: %d rows, %v", limit, readers, seen.Load(), err)
			}
		}
	}
}

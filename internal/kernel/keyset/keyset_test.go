package keyset

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
)

const null = math.MinInt64 + 1

func integerColumn(values []int64) arrow.Array {
	b := array.NewInt64Builder(memory.NewGoAllocator())
	for _, v := range values {
		b.AppendValues([]int64{v}, []bool{v != null})
	}
	return b.NewArray()
}

func textColumn(values []int64) arrow.Array {
	b := array.NewStringBuilder(memory.NewGoAllocator())
	for _, v := range values {
		b.AppendValues([]string{fmt.Sprint(v)}, []bool{v != null})
	}
	return b.NewArray()
}

// setOf collects a column in three parts.
func setOf(t testing.TB, col arrow.Array, nullsMatch bool) *Set {
	shape := Shape{[]arrow.DataType{col.DataType()}, []bool{nullsMatch}}
	var scratch Scratch
	var lists []List
	for rows := range slices.Chunk(All(col.Len()), col.Len()/3+1) {
		var b Builder
		if err := b.Add(&scratch, shape, []arrow.Array{col}, rows); err != nil {
			t.Fatal(err)
		}
		lists = append(lists, b.List())
	}
	return NewSet(shape, Union(lists...))
}

func selected(t testing.TB, s *Set, col arrow.Array) []int32 {
	rows, err := s.Select([]arrow.Array{col}, new([]int32))
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func draw(random *rand.Rand, n int, span uint64) []int64 {
	values := make([]int64, n)
	for i := range values {
		if values[i] = int64(random.Uint64N(span) - span/2); i%97 == 5 {
			values[i] = null
		}
	}
	return values
}

func TestSetsKeepEveryKeyAndFewOthers(t *testing.T) {
	slow.Skip(t)
	random := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		keys   int
		span   uint64
		column func([]int64) arrow.Array
		exact  bool
	}{
		{0, 10, integerColumn, true}, {1, 10, integerColumn, true}, {300_000, 100_000, integerColumn, true},
		{5000, 1 << 22, integerColumn, true}, {500, math.MaxUint64, integerColumn, true}, {20_000, math.MaxUint64, integerColumn, false},
		{20, 100, textColumn, true}, {500, 1 << 40, textColumn, true}, {20_000, 1 << 40, textColumn, false},
	} {
		for _, nullsMatch := range []bool{false, true} {
			added := draw(random, c.keys, c.span)
			members := map[int64]bool{}
			for _, v := range added {
				members[v] = v != null || nullsMatch
			}
			probes := append(draw(random, 20_000, c.span), added[:min(len(added), 20_000)]...)
			set, column := setOf(t, c.column(added), nullsMatch), c.column(probes)
			passed, strays := selected(t, set, column), 0
			ranges, _ := set.Ranges(0)
			for i, v := range probes {
				_, passes := slices.BinarySearch(passed, int32(i))
				value := layout.Int(v)
				if column.DataType().ID() == arrow.STRING {
					value = layout.String(fmt.Sprint(v))
				}
				enclosed := v == null || slices.ContainsFunc(ranges, func(r Range) bool { return r.Low.Compare(value) <= 0 && value.Compare(r.High) <= 0 })
				if members[v] && (!passes || !enclosed) {
					t.Fatalf("%d keys in %d: %d is lost", c.keys, c.span, v)
				}
				if passes && !members[v] {
					strays++
				}
			}
			if set.Exact() != c.exact || c.exact && strays > 0 || strays > 2*20_000*bloomFalsePositives {
				t.Errorf("%d keys in %d: exact is %v, and %d absent keys pass", c.keys, c.span, set.Exact(), strays)
			}
		}
	}
}

func TestTwinsAreOneKey(t *testing.T) {
	floats := func(values ...float64) arrow.Array {
		b := array.NewFloat64Builder(memory.NewGoAllocator())
		b.AppendValues(values, nil)
		return b.NewArray()
	}
	got := selected(t, setOf(t, floats(0, math.NaN()), false), floats(1, math.Copysign(0, -1), math.Float64frombits(0xfff8000000000123)))
	if !slices.Equal(got, []int32{1, 2}) {
		t.Errorf("rows %v pass, want 1 and 2", got)
	}
}

func TestOnlyNull(t *testing.T) {
	if got := selected(t, setOf(t, integerColumn([]int64{null}), true), integerColumn([]int64{4, null})); !slices.Equal(got, []int32{1}) {
		t.Errorf("rows %v pass, want 1", got)
	}
	if !setOf(t, integerColumn([]int64{null}), false).Empty() {
		t.Error("a null that matches nothing was collected")
	}
}

func TestListBytesAreThoseOfItsEncoding(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, span := range []uint64{3000, 100_000, 1 << 30} {
		l := List{words: sortDistinct(slices.DeleteFunc(draw(random, 2000, span), func(v int64) bool { return v == null }))}
		var gaps []byte
		for i, word := range l.words[1:] {
			gaps = binary.AppendUvarint(gaps, uint64(word-l.words[i]))
		}
		if want := headerBytes + min(int64(len(gaps)), int64(l.width()+8)/8); l.Bytes() != want {
			t.Errorf("in a span of %d: %d bytes, want %d", span, l.Bytes(), want)
		}
		if ratio := EstimateList(float64(l.Len()), float64(span)) / float64(l.Bytes()); ratio < 0.75 || ratio > 1.33 {
			t.Errorf("in a span of %d the estimate is %.2f of the size", span, ratio)
		}
	}
}

func probeFixture(keys, probes int) (bloom, []uint32, []int32) {
	b, hashes := newBloom(keys), make([]uint32, probes)
	for i := range keys {
		b.add(mix(int64(3 * i)))
	}
	for i := range hashes {
		hashes[i] = mix(int64(i))
	}
	return b, hashes, All(probes)
}

func TestProbeAgreesWithPortable(t *testing.T) {
	for _, keys := range []int{0, 1, 700, 50_000} {
		for _, probes := range []int{0, 1, 9, 4000} {
			b, hashes, rows := probeFixture(keys, probes)
			got, want := make([]int32, probes), make([]int32, probes)
			if got, want := got[:b.probe(got, rows, hashes)], want[:b.probePortable(want, rows, hashes)]; !slices.Equal(got, want) {
				t.Errorf("%d keys, %d probes: %d rows pass, want %d", keys, probes, len(got), len(want))
			}
		}
	}
}

func BenchmarkProbeRatios(b *testing.B) {
	filter, hashes, rows := probeFixture(100_000, 8192)
	kept := make([]int32, len(rows))
	var fast, portable time.Duration
	for b.Loop() {
		start := time.Now()
		filter.probe(kept, rows, hashes)
		middle := time.Now()
		filter.probePortable(kept, rows, hashes)
		fast, portable = fast+middle.Sub(start), portable+time.Since(middle)
	}
	b.ReportMetric(float64(portable)/float64(fast), "x-portable")
}

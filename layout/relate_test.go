package layout_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/layout"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func ints(order layout.Order, splits ...int64) *layout.Range {
	points := make([]layout.Point, len(splits))
	for i, s := range splits {
		points[i] = layout.Point{layout.Int(s)}
	}
	return must(layout.NewRange(layout.Ordering{order}, points...))
}

func asc(splits ...int64) *layout.Range { return ints(layout.Order{}, splits...) }

func buckets(n int, t arrow.DataType) *layout.Hash { return must(layout.NewHash(n, t)) }

func forward(m layout.Mapping) [][]int {
	out := make([][]int, m.Sources())
	for s := range out {
		out[s] = m.TargetsOf(s)
	}
	return out
}

var i32, i64 = arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64

func TestRelate(t *testing.T) {
	sampled := must(layout.NewSampled(layout.Ordering{{}}, 2))
	dealt := must(layout.NewRoundRobin(2))
	words := must(layout.NewRange(layout.Ordering{{}}, layout.Point{layout.String("m")}))
	all := [][]int{{0, 1}, {0, 1}}
	for _, c := range []struct {
		source, target layout.Layout
		kind           layout.Kind
		targets        [][]int
	}{
		{asc(10), asc(10), layout.Equal, [][]int{{0}, {1}}},
		{asc(10, 20, 30), asc(20), layout.SourceFiner, [][]int{{0}, {0}, {1}, {1}}},
		{asc(20), asc(10, 20), layout.TargetFiner, [][]int{{0, 1}, {2}}},
		{asc(10, 20), asc(15), layout.Unproven, [][]int{{0}, {0, 1}, {1}}},
		{asc(10), ints(layout.Order{Descending: true}, 10), layout.Unproven, all},
		{asc(10), ints(layout.Order{NullsFirst: true}, 10), layout.Unproven, all},
		{asc(10), words, layout.Unproven, all},
		{asc(10), buckets(2, i64), layout.Unproven, all},
		{buckets(4, i64), buckets(2, i64), layout.SourceFiner, [][]int{{0}, {1}, {0}, {1}}},
		{buckets(2, i32), buckets(4, arrow.PrimitiveTypes.Int16), layout.TargetFiner, [][]int{{0, 2}, {1, 3}}},
		{buckets(6, i64), buckets(4, i64), layout.Unproven, [][]int{{0, 2}, {1, 3}, {0, 2}, {1, 3}, {0, 2}, {1, 3}}},
		{buckets(2, i32), buckets(2, i64), layout.Unproven, all},
		{sampled, sampled, layout.Equal, [][]int{{0}, {1}}},
		{sampled, must(layout.NewSampled(layout.Ordering{{}}, 2)), layout.Unproven, all},
		{dealt, dealt, layout.Unproven, all},
		{asc(10), layout.Single{}, layout.SourceFiner, [][]int{{0}, {0}}},
		{layout.Single{}, asc(10), layout.TargetFiner, [][]int{{0, 1}}},
		{layout.Single{}, layout.Single{}, layout.Equal, [][]int{{0}}},
	} {
		got := layout.Relate(c.source, c.target)
		if diff := cmp.Diff(c.targets, forward(got.Mapping)); diff != "" || got.Kind != c.kind {
			t.Errorf("%v to %v: %v, want %v\n%s", c.source, c.target, got.Kind, c.kind, diff)
		}
	}
}

// keysOver lists every key whose values are null or in a run of integers. Points take 2, 4 and 6,
// so that among the keys 1 to 7 there is one on either side of each.
func keysOver(width int, from, to, step int64) []layout.Point {
	keys := []layout.Point{{}}
	for range width {
		var longer []layout.Point
		for _, k := range keys {
			longer = append(longer, append(slices.Clone(k), layout.Null()))
			for v := from; v <= to; v += step {
				longer = append(longer, append(slices.Clone(k), layout.Int(v)))
			}
		}
		keys = longer
	}
	return keys
}

func randomRange(r *rand.Rand, ordering layout.Ordering) *layout.Range {
	points := keysOver(len(ordering), 2, 6, 2)
	share := r.Float64()
	points = slices.DeleteFunc(points, func(p layout.Point) bool {
		// A point of nulls alone can open a partition that no key falls before.
		return r.Float64() > share || p[0].IsNull() && ordering[0].NullsFirst
	})
	slices.SortFunc(points, ordering.Compare)
	return must(layout.NewRange(ordering, points...))
}

func randomOrdering(r *rand.Rand, width int) layout.Ordering {
	o := make(layout.Ordering, width)
	for i := range o {
		o[i] = layout.Order{Descending: r.IntN(2) == 0, NullsFirst: r.IntN(2) == 0}
	}
	return o
}

// place finds a key's partition by counting, apart from Locate.
func place(l *layout.Range, key layout.Point) int {
	n := 0
	for _, p := range l.Points() {
		if l.Ordering().Compare(p, key) <= 0 {
			n++
		}
	}
	return n
}

func bruteForce(source, target *layout.Range, keys []layout.Point) [][]int {
	pairs := make([][]int, source.Partitions())
	for i := range pairs {
		pairs[i] = []int{}
	}
	for _, key := range keys {
		s := place(source, key)
		pairs[s] = append(pairs[s], place(target, key))
	}
	for s := range pairs {
		slices.Sort(pairs[s])
		pairs[s] = slices.Compact(pairs[s])
	}
	return pairs
}

func checkBothWays(t *testing.T, m layout.Mapping) {
	t.Helper()
	back, channels := make([][]int, m.Targets()), 0
	for s, targets := range forward(m) {
		for _, target := range targets {
			back[target], channels = append(back[target], s), channels+1
		}
	}
	for target, want := range back {
		if got := m.SourcesOf(target); !slices.Equal(got, want) || m.Reached()[target] != (len(want) > 0) {
			t.Fatalf("target %d of %v: sources %v, reached %v, want %v", target, forward(m), got, m.Reached()[target], want)
		}
	}
	if m.Channels() != channels {
		t.Fatalf("%d channels, want %d", m.Channels(), channels)
	}
}

func TestRelateIsExactlyWhereKeysFall(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		ordering := randomOrdering(r, 3)
		source, target := randomRange(r, ordering[:1+r.IntN(2)]), randomRange(r, ordering[:1+r.IntN(2)])
		keys := keysOver(2, 1, 7, 1)
		got, want := layout.Relate(source, target), bruteForce(source, target, keys)
		if diff := cmp.Diff(want, forward(got.Mapping)); diff != "" {
			t.Fatalf("%v to %v:\n%s", source, target, diff)
		}
		checkBothWays(t, got.Mapping)
		kind := layout.Unproven
		if source.Keys() == target.Keys() {
			groups, splits := got.Mapping.Channels() == source.Partitions(), got.Mapping.Channels() == target.Partitions()
			kind = map[[2]bool]layout.Kind{{true, true}: layout.Equal, {true, false}: layout.SourceFiner, {false, true}: layout.TargetFiner}[[2]bool{groups, splits}]
		}
		if got.Kind != kind {
			t.Fatalf("%v to %v: %v, want %v", source, target, got.Kind, kind)
		}
		for _, key := range keys {
			if source.Locate(key) != place(source, key) {
				t.Fatalf("%v locates %v in %d", source, key, source.Locate(key))
			}
		}
	}
}

func TestRelateLeadingIgnoresLaterKeys(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		x, y := randomOrdering(r, 2), randomOrdering(r, 2)
		y[0] = x[0]
		source, target := randomRange(r, x), randomRange(r, y)
		m := layout.RelateLeading(source, target, 1).Mapping
		for _, k := range keysOver(3, 1, 7, 1) {
			if !slices.Contains(m.TargetsOf(place(source, k[:2])), place(target, layout.Point{k[0], k[2]})) {
				t.Fatalf("%v to %v loses %v", source, target, k)
			}
		}
	}
}

// withRealBounds keeps some of the keys, and gives the layout their bounds.
func withRealBounds(r *rand.Rand, l *layout.Range) (*layout.Range, []layout.Point) {
	share := r.Float64()
	keys := slices.DeleteFunc(keysOver(l.Keys(), 1, 7, 1), func(layout.Point) bool { return r.Float64() > share })
	slices.SortFunc(keys, l.Ordering().Compare)
	bounds := slices.Repeat([]layout.Bounds{{Empty: true}}, l.Partitions())
	for _, key := range keys {
		b := &bounds[place(l, key)]
		if b.Empty {
			*b = layout.Bounds{First: key}
		}
		b.Last = key
	}
	return must(l.WithBounds(bounds)), keys
}

func TestBoundsTightenTheMappingAndLoseNoKey(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		ordering := randomOrdering(r, 1+r.IntN(2))
		source, keys := withRealBounds(r, randomRange(r, ordering))
		target := randomRange(r, ordering)
		m := layout.Relate(source, target).Mapping
		checkBothWays(t, m)
		for s, want := range bruteForce(source, target, keys) {
			got := m.TargetsOf(s)
			if len(want) == 0 && len(got) == 0 {
				continue
			}
			if len(want) == 0 || len(got) == 0 || got[0] != want[0] || got[len(got)-1] != want[len(want)-1] {
				t.Fatalf("%v with %v to %v: partition %d maps to %v, but its keys reach %v", source, source.Bounds(), target, s, got, want)
			}
		}
		loose := layout.Relate(must(source.WithBounds(nil)), target).Mapping
		if !loose.Covers(m) || m.Covers(loose) != (m.Channels() == loose.Channels()) {
			t.Fatalf("Covers is wrong for %v and %v", forward(loose), forward(m))
		}
	}
}

func TestHashMappingsAreExactlyWhereHashesFall(t *testing.T) {
	for n := 1; n <= 12; n++ {
		for m := 1; m <= 12; m++ {
			want := make([][]int, n)
			for h := range n * m {
				want[h%n] = append(want[h%n], h%m)
			}
			for s := range want {
				want[s] = slices.Compact(slices.Sorted(slices.Values(want[s])))
			}
			got := layout.Relate(buckets(n, i64), buckets(m, i64)).Mapping
			if diff := cmp.Diff(want, forward(got)); diff != "" {
				t.Fatalf("%d to %d:\n%s", n, m, diff)
			}
			checkBothWays(t, got)
			checkBothWays(t, got.Without([]bool{true, false, true}))
			if all := layout.AllToAll(n, m); !all.Covers(got) || got.Covers(all) != (got.Channels() == n*m) {
				t.Fatalf("Covers is wrong for %d to %d", n, m)
			}
		}
	}
}

func TestCoarsenGroupsAndRefineSplits(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for range 1000 {
		ordering := randomOrdering(r, 1+r.IntN(2))
		layouts := []layout.Layout{randomRange(r, ordering), randomRange(r, ordering), randomRange(r, ordering)}
		if r.IntN(2) == 0 {
			layouts[0], _ = withRealBounds(r, layouts[0].(*layout.Range))
			layouts[1], _ = withRealBounds(r, layouts[1].(*layout.Range))
		}
		coarse := layout.Coarsen(layouts...)
		fine, _ := layout.Refine(layouts...)
		for _, l := range layouts {
			if slices.ContainsFunc(forward(layout.Relate(l, coarse).Mapping), func(targets []int) bool { return len(targets) > 1 }) {
				t.Fatalf("%v does not group to %v", l, coarse)
			}
			if kind := layout.Relate(l, fine).Kind; kind != layout.Equal && kind != layout.TargetFiner {
				t.Fatalf("%v to %v is %v", l, fine, kind)
			}
		}
	}
	for _, c := range []struct{ got, want layout.Layout }{
		{layout.Coarsen(asc(10, 20, 30, 40), asc(5, 20, 40)), asc(20, 40)},
		{layout.Coarsen(buckets(6, i64), buckets(4, i64)), buckets(2, i64)},
		{layout.Coarsen(buckets(4, i32), buckets(4, i64)), layout.Single{}},
	} {
		if c.got.String() != c.want.String() {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
}

func everyNth(n int, stride int64) *layout.Range {
	splits := make([]int64, n)
	for i := range splits {
		splits[i] = int64(i) * stride
	}
	return asc(splits...)
}

// BenchmarkRatiosRelate reports the time for each split point, relative to that at 1,000 points.
func BenchmarkRatiosRelate(b *testing.B) {
	perPoint := func(n int) float64 {
		source, target, best := everyNth(n, 2), everyNth(n, 3), time.Hour
		for range 20 {
			start := time.Now()
			layout.Relate(source, target)
			best = min(best, time.Since(start))
		}
		return float64(best) / float64(n)
	}
	for b.Loop() {
		base := perPoint(1000)
		b.ReportMetric(base, "ns/point@1000")
		for _, n := range []int{10_000, 100_000} {
			b.ReportMetric(perPoint(n)/base, fmt.Sprintf("x/point@%d", n))
		}
	}
}

func TestEqualRangesKeepAPartitionThatHoldsNoKey(t *testing.T) {
	fromNull := func() *layout.Range {
		return must(layout.NewRange(layout.Ordering{{NullsFirst: true}}, layout.Point{layout.Null()}, layout.Point{layout.Int(5)}))
	}
	source := fromNull()
	for _, target := range []*layout.Range{source, fromNull()} {
		if r := layout.Relate(source, target); r.Kind != layout.Equal || !r.Mapping.IsIdentity() {
			t.Errorf("%v, and partition 0 goes to %v", r.Kind, r.Mapping.TargetsOf(0))
		}
	}
}

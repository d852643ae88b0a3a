package layout

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func partitionOf(t *testing.T, l Layout, key []int64) int {
	switch l := l.(type) {
	case *Product:
		p := 0
		for i, field := range l.Fields() {
			p = p*field.Partitions() + partitionOf(t, field, key[i:])
		}
		return p
	case Hashed:
		b := array.NewInt64Builder(memory.DefaultAllocator)
		b.Append(key[0])
		ids := make([]int32, 1)
		if err := l.Locate(ids, []arrow.Array{b.NewArray()}); err != nil {
			t.Fatal(err)
		}
		return int(ids[0])
	}
	return l.(*Range).Locate(Point{Int(key[0])})
}

func TestProductsMapEveryRow(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	built := func(l Layout, err error) Layout {
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	field := func(kind int) Layout {
		switch n := 1 + random.IntN(6); kind {
		case 0:
			return built(NewHash(n, arrow.PrimitiveTypes.Int64))
		case 1:
			return built(NewBucket(IcebergBucket(), n, arrow.PrimitiveTypes.Int64))
		}
		var points []Point
		for v := range int64(6) {
			if random.IntN(2) == 0 {
				points = append(points, Point{Int(3 * v)})
			}
		}
		return built(NewRange(Ordering{{}}, points...))
	}
	check := func(source, target Layout, r Relationship, targetKey func([]int64) []int64) {
		m := r.Mapping
		for range 60 {
			key := []int64{random.Int64N(18), random.Int64N(18)}
			if s, p := partitionOf(t, source, key), partitionOf(t, target, targetKey(key)); !slices.Contains(m.TargetsOf(s), p) {
				t.Fatalf("%v to %v: key %v goes from %d to %d, which is not in %v", source, target, key, s, p, m.TargetsOf(s))
			}
		}
		channels := 0
		for p, reached := range m.Reached() {
			sources := m.SourcesOf(p)
			channels += len(sources)
			if reached != (len(sources) > 0) || slices.ContainsFunc(sources, func(s int) bool { return !slices.Contains(m.TargetsOf(s), p) }) {
				t.Fatalf("%v to %v: the sources of %d are not %v", source, target, p, sources)
			}
		}
		if channels != m.Channels() || r.Kind.sourceRefines() && channels != m.Sources() || r.Kind == Equal && !m.IsIdentity() {
			t.Fatalf("%v to %v is %v, with %d and %d channels", source, target, r.Kind, channels, m.Channels())
		}
	}
	same := func(key []int64) []int64 { return key }
	for range 300 {
		a, b := random.IntN(3), random.IntN(3)
		source, target := built(NewProduct(field(a), field(b))).(*Product), built(NewProduct(field(a), field(b)))
		check(source, target, Relate(source, target), same)
		check(source, target, RelateLeading(source, target, 1), func(key []int64) []int64 { return []int64{key[0], random.Int64N(18)} })
		first, second := field(random.IntN(3)), field(random.IntN(3))
		check(source, first, Relate(source, first), same)
		check(source, second, source.Through(1, Relate(source.Fields()[1], second)), func(key []int64) []int64 { return key[1:] })
		fine, _ := Refine(source, target)
		if coarse := Coarsen(source, target); !Relate(target, coarse).Kind.sourceRefines() || !Relate(target, fine).Kind.targetRefines() {
			t.Fatalf("%v and %v have neither %v nor %v in common", source, target, coarse, fine)
		}
	}
}

func TestBucketsRelateOnlyToTheirOwnFunction(t *testing.T) {
	eight, _ := NewBucket(IcebergBucket(), 8, arrow.PrimitiveTypes.Int64)
	four, _ := NewBucket(IcebergBucket(), 4, arrow.PrimitiveTypes.Int32)
	spark, _ := NewHash(4, arrow.PrimitiveTypes.Int64)
	if r := Relate(eight, four); r.Kind != SourceFiner || r.Mapping.Channels() != 8 {
		t.Errorf("8 buckets to 4 is %v, with %d channels", r.Kind, r.Mapping.Channels())
	}
	if r := Relate(eight, spark); r.Kind != Unproven || r.Mapping.Channels() != 32 {
		t.Errorf("Iceberg's bucket to Spark's hash is %v, with %d channels", r.Kind, r.Mapping.Channels())
	}
	if _, err := NewBucket(IcebergBucket(), 4, arrow.PrimitiveTypes.Float64); err == nil {
		t.Error("Iceberg has no bucket of a float")
	}
}

package keytable_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

var types = []arrow.DataType{
	arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint32,
	arrow.PrimitiveTypes.Float64, arrow.BinaryTypes.String, &arrow.Decimal128Type{Precision: 38},
	arrow.FixedWidthTypes.Boolean, arrow.ListOf(arrow.PrimitiveTypes.Int64), arrow.Null,
}

// spreads draw numbers that keep a table direct, make it hashed, or move it between the two.
var spreads = []func(r *rand.Rand, step int64) int64{
	func(r *rand.Rand, _ int64) int64 { return r.Int64N(7) - 3 },
	func(r *rand.Rand, _ int64) int64 { return r.Int64N(40000) - 20000 },
	func(r *rand.Rand, _ int64) int64 { return r.Int64N(3000) << 40 },
	func(r *rand.Rand, step int64) int64 { return step*900 + r.Int64N(1000) },
	func(r *rand.Rand, step int64) int64 { return -step*900 - r.Int64N(1000) },
	func(r *rand.Rand, step int64) int64 { return r.Int64N(50) << (step * 9) },
	func(r *rand.Rand, step int64) int64 { return math.MaxInt64 - 2000 + step*400 + r.Int64N(400) },
	func(r *rand.Rand, step int64) int64 { return math.MinInt64 + 2400 - step*400 + r.Int64N(400) },
}

func appendValue(b array.Builder, v int64) {
	switch b := b.(type) {
	case *array.Int64Builder:
		b.Append(v)
	case *array.Uint32Builder:
		b.Append(uint32(v))
	case *array.Float64Builder:
		b.Append([]float64{float64(v), 0, math.Copysign(0, -1), math.NaN()}[v&3])
	case *array.StringBuilder:
		b.Append(fmt.Sprint(v/4) + strings.Repeat("\x00", int(v&3)*2))
	case *array.Decimal128Builder:
		b.Append(decimal128.New(v%2, uint64(v/2)))
	case *array.BooleanBuilder:
		b.Append(v&1 == 0)
	case *array.ListBuilder:
		b.Append(true)
		for range v & 3 {
			appendValue(b.ValueBuilder(), v/4)
		}
	default:
		b.AppendNull()
	}
}

type generator struct {
	random *rand.Rand
	types  []arrow.DataType
	spread func(*rand.Rand, int64) int64
}

func newGenerator(seed uint64) generator {
	g := generator{random: rand.New(rand.NewPCG(seed, 1))}
	g.spread = spreads[g.random.IntN(len(spreads))]
	for range max(g.random.IntN(4), 1) {
		g.types = append(g.types, types[g.random.IntN(len(types))])
	}
	return g
}

// batch returns key columns, some with nulls, and the encoding of each row as the reference.
func (g generator) batch(t *testing.T, step int64) (cols []arrow.Array, encoded []string) {
	n, withNulls := g.random.IntN(1<<g.random.IntN(13)), g.random.IntN(3) == 0
	for _, typ := range g.types {
		b := array.NewBuilder(memory.DefaultAllocator, typ)
		for range n + 1 {
			if withNulls && g.random.IntN(4) == 0 {
				b.AppendNull()
			} else {
				appendValue(b, g.spread(g.random, step))
			}
		}
		cols = append(cols, array.NewSlice(b.NewArray(), 1, int64(n+1)))
	}
	encode, err := keys.NewEncoder(cols, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range n {
		encoded = append(encoded, string(encode(nil, i)))
	}
	return cols, encoded
}

func (g generator) checkFind(t *testing.T, table *keytable.Table, step int64, want map[string]int32) {
	t.Helper()
	cols, encoded := g.batch(t, step)
	ids := make([]int32, len(encoded))
	if err := table.Find(new(keytable.Scratch), cols, ids); err != nil {
		t.Fatal(err)
	}
	for i, key := range encoded {
		id, ok := want[key]
		if !ok {
			id = keytable.Missing
		}
		if ids[i] != id {
			t.Fatalf("%v: row %d found as %d, want %d", g.types, i, ids[i], id)
		}
	}
	if table.Len() != len(want) {
		t.Fatalf("%v: the table has %d keys, want %d", g.types, table.Len(), len(want))
	}
}

func TestInsertAndFindAgreeWithAMap(t *testing.T) {
	for seed := range slow.Cases(uint64(300)) {
		g, table, want := newGenerator(seed), keytable.New(), map[string]int32{}
		var scratch keytable.Scratch
		for step := range int64(7) {
			cols, encoded := g.batch(t, step)
			ids := make([]int32, len(encoded))
			fresh, err := table.Insert(&scratch, cols, ids)
			if err != nil {
				t.Fatal(err)
			}
			for _, row := range fresh {
				if _, known := want[encoded[row]]; known {
					t.Fatalf("seed %d: row %d is not new", seed, row)
				}
				want[encoded[row]] = int32(len(want))
			}
			for i, key := range encoded {
				if id, ok := want[key]; !ok || ids[i] != id {
					t.Fatalf("seed %d, %v: row %d has id %d, want %d", seed, g.types, i, ids[i], id)
				}
			}
			g.checkFind(t, table, step, want)
		}
	}
}

func TestBuildAgreesWithAMap(t *testing.T) {
	slow.Skip(t)
	for seed := range uint64(600) {
		g, want := newGenerator(seed), map[string]int32{}
		cols, encoded := g.batch(t, 1)
		ids := make([]int32, len(encoded))
		table, err := keytable.Build(t.Context(), cols, ids, func(int64) error { return nil })
		if err != nil {
			t.Fatal(err)
		}
		owners := make([]string, table.Len())
		for i, key := range encoded {
			if id, ok := want[key]; ok && id != ids[i] || !ok && owners[ids[i]] != "" {
				t.Fatalf("seed %d, %v: row %d has id %d", seed, g.types, i, ids[i])
			}
			want[key], owners[ids[i]] = ids[i], key
		}
		for step := range int64(3) {
			g.checkFind(t, table, step, want)
		}
	}
}

package keys_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

func numbers[T int16 | int32 | int64](t arrow.DataType, values []int) []arrow.Array {
	typed := []T{99} // sliced off
	for _, v := range values {
		typed = append(typed, T(v))
	}
	buffers := []*memory.Buffer{nil, memory.NewBufferBytes(arrow.GetBytes(typed))}
	return []arrow.Array{array.MakeFromData(array.NewData(t, len(values), buffers, nil, 0, 1))}
}

func TestOneMisplacedRowIsFoundWhereverItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		values := make([]int, 1+random.IntN(14))
		for i := range values {
			values[i] = random.IntN(20) - 10
		}
		slices.Sort(values)
		values[random.IntN(len(values))] = random.IntN(24) - 12
		want := len(values)
		for !slices.IsSorted(values[:want]) {
			want--
		}
		for _, cols := range [][]arrow.Array{
			numbers[int16](arrow.PrimitiveTypes.Int16, values), numbers[int32](arrow.PrimitiveTypes.Int32, values), numbers[int64](arrow.PrimitiveTypes.Int64, values),
		} {
			if got, err := keys.SortedRows(cols, nil); err != nil || got != want {
				t.Fatalf("%v: %d rows are sorted, want %d; error %v", cols, got, want, err)
			}
			first, last, err := keys.Extremes(cols, nil)
			if err != nil || values[first] != slices.Min(values) || values[last] != slices.Max(values) {
				t.Fatalf("%v: the extremes are rows %d and %d; error %v", cols, first, last, err)
			}
		}
	}
}

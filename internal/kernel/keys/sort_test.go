package keys_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

func TestSortIsAStableSortByComparison(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var pools []arrow.Array
	for _, ladder := range ladders {
		pool, _ := build(t, memory.DefaultAllocator, ladder.typ, ladder.steps)
		pools = append(pools, pool)
	}
	var numbers, texts []string
	for range 2000 {
		numbers = append(numbers, fmt.Sprintf(`"%d"`, int64(random.Uint64())>>random.IntN(64)))
		texts = append(texts, fmt.Sprintf(`"%s%b"`, strings.Repeat(`\u0000`, random.IntN(17)), random.IntN(300)))
	}
	numberPool, _ := build(t, memory.DefaultAllocator, int64Type, numbers)
	textPool, _ := build(t, memory.DefaultAllocator, stringType, texts)
	pools = append(pools, numberPool, textPool, numberPool, textPool)

	for trial := range 300 {
		n := random.IntN(1 << random.IntN(13))
		var cols []arrow.Array
		var orders []keys.Order
		for range 1 + random.IntN(3) {
			pool, picks := pools[random.IntN(len(pools))], make([]int32, n)
			for i := range picks {
				picks[i] = random.Int32N(int32(pool.Len()))
			}
			cols = append(cols, column.Take(memory.DefaultAllocator, pool, picks))
			orders = append(orders, keys.Order{Descending: random.IntN(2) == 0, NullsFirst: random.IntN(2) == 0})
		}
		compare, err := keys.NewComparator(cols, cols, orders)
		if err != nil {
			t.Fatal(err)
		}
		want := make([]int32, n)
		for i := range want {
			want[i] = int32(i)
		}
		slices.SortStableFunc(want, func(a, b int32) int { return compare(int(a), int(b)) })
		if got, err := keys.Sort(t.Context(), n, cols, orders); err != nil || !slices.Equal(got, want) {
			t.Fatalf("trial %d, %d rows, first key %v, orders %v: wrong order (error: %v)", trial, n, cols[0].DataType(), orders, err)
		}
	}
}

func TestSortHonoursItsContext(t *testing.T) {
	col, _, _ := array.FromJSON(memory.DefaultAllocator, int64Type, strings.NewReader(`[2,1]`))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := keys.Sort(ctx, 2, []arrow.Array{col}, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want cancellation", err)
	}
}

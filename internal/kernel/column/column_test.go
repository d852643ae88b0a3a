package column

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
)

func expectRows(t *testing.T, got arrow.Array, want []string) {
	t.Helper()
	if diff := cmp.Diff(want, columntest.Rows(t, got)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", got.DataType(), diff)
	}
	if err := array.ValidateFull(got); err != nil {
		t.Errorf("%s: %v", got.DataType(), err)
	}
}

func TestTakeEveryType(t *testing.T) {
	mem, random := columntest.Allocator(t), rand.New(rand.NewPCG(1, 2))
	for _, arr := range columntest.EveryType(t, 40) {
		rows, null := columntest.Rows(t, arr), "null"
		for _, n := range []int{0, 1, 9, 100} {
			for _, lowest := range []int32{0, -1} {
				indices, want := make([]int32, n), make([]string, n)
				for i := range indices {
					indices[i], want[i] = max(lowest, random.Int32N(50)-10), null
					if indices[i] >= 0 {
						want[i] = rows[indices[i]]
					}
				}
				got := Take(mem, arr, indices)
				expectRows(t, got, want)
				got.Release()
			}
		}
		for _, n := range []int{0, 3} {
			got := Nulls(mem, arr.DataType(), n)
			expectRows(t, got, slices.Repeat([]string{null}, n))
			got.Release()
		}
	}
}

func TestConcatAndCompactEveryType(t *testing.T) {
	mem := columntest.Allocator(t)
	for _, arr := range columntest.EveryType(t, 40) {
		rows, batch := columntest.Rows(t, arr), columntest.Batch(arr)
		compact := must(Compact(mem, batch))
		expectRows(t, compact.Column(0), rows)
		if _, ok := arr.(array.Union); !ok {
			joined := must(ConcatSpans(mem, batch.Schema(), []Span{{batch, 5, 18}, {batch, 7, 7}, {compact, 1, 40}, {batch, 0, 1}}))
			expectRows(t, joined.Column(0), slices.Concat(rows[5:18], rows[1:], rows[:1]))
			joined.Release()
		}
		compact.Release()
	}
}

func TestCompactDropsWhatNoRowUses(t *testing.T) {
	mem := columntest.Allocator(t)
	for _, arr := range columntest.EveryType(t, 500) {
		few := columntest.Batch(arr).NewSlice(100, 104)
		compact := must(Compact(mem, few))
		if n := compact.Column(0).Data().SizeInBytes(); n > 1000 {
			t.Errorf("%s: 4 rows hold %d bytes", arr.DataType(), n)
		}
		compact.Release()
	}
}

func TestSizeCountsOnlyASlicesRows(t *testing.T) {
	lists := columntest.FromJSON(t, arrow.ListOf(arrow.BinaryTypes.String), `[["aaaa"], ["bb", "c"], ["dddddd"]]`)
	// One list offset, two string offsets, three letters, and a byte for each bitmap.
	if got := ArraySize(array.NewSlice(lists, 1, 2)); got != 4+8+3+2 {
		t.Errorf("got %d bytes", got)
	}
}

func TestPastTwoGiBIsAnError(t *testing.T) {
	mem := columntest.Allocator(t)
	text := columntest.FromJSON(t, arrow.BinaryTypes.String, `["`+strings.Repeat("x", 1<<20)+`"]`)
	offsets := memory.NewBufferBytes(arrow.GetBytes([]int32{0, 1 << 20}))
	list := array.MakeFromData(array.NewData(arrow.ListOf(arrow.Null), 1, []*memory.Buffer{nil, offsets}, []arrow.ArrayData{array.NewNull(1 << 20).Data()}, 0, 0))
	// 4,097 copies wrap around to a small positive offset.
	for _, copies := range []int{2048, 4097} {
		for _, arr := range []arrow.Array{text, list} {
			if _, err := TryTake(mem, arr, make([]int32, copies)); !errors.Is(err, ErrTooLarge) {
				t.Errorf("take of %s: %v", arr.DataType(), err)
			}
			if _, err := Concat(mem, slices.Repeat([]arrow.Array{arr}, copies)); !errors.Is(err, ErrTooLarge) {
				t.Errorf("concat of %s: %v", arr.DataType(), err)
			}
		}
		view := Take(mem, columntest.FromJSON(t, arrow.BinaryTypes.StringView, `["`+text.ValueStr(0)+`"]`), make([]int32, copies))
		if _, err := Convert(mem, view, arrow.BinaryTypes.String); !errors.Is(err, ErrTooLarge) {
			t.Errorf("convert: %v", err)
		}
		view.Release()
	}
}

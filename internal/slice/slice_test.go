package slice

import (
	"slices"
	"testing"
)

func TestPositions(t *testing.T) {
	if got := Pick([]string{"a", "b", "c"}, []int32{2, 0, 2}); !slices.Equal(got, []string{"c", "a", "c"}) {
		t.Errorf("Pick gives %v", got)
	}
	if got := Indices[int](3); !slices.Equal(got, []int{0, 1, 2}) {
		t.Errorf("Indices gives %v", got)
	}
	if got := CountFrom(5, make([]int32, 2)); !slices.Equal(got, []int32{5, 6}) {
		t.Errorf("CountFrom gives %v", got)
	}
}

func TestTotals(t *testing.T) {
	if got := Sum([]float64{1, 2.5}); got != 3.5 {
		t.Errorf("Sum gives %v", got)
	}
	if got := CountTrue([]bool{true, false, true}); got != 2 {
		t.Errorf("CountTrue gives %v", got)
	}
}

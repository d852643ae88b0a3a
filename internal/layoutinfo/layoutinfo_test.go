package layoutinfo

import (
	"fmt"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

var (
	byRange = must(layout.NewRange(layout.Ordering{{}}, layout.Point{layout.Int(10)}))
	byHash  = must(layout.NewHash(3, arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int64))
	byBoth  = must(layout.NewProduct(byRange, byHash))
)

func TestEveryKindAnswers(t *testing.T) {
	for _, c := range []struct {
		layout                   layout.Layout
		fixed, deferred, ordered bool
	}{
		{layout: nil},
		{layout: layout.Single{}, fixed: true},
		{layout: must(layout.NewRoundRobin(3))},
		{layout: must(layout.NewSampled(layout.Ordering{{}}, 3)), deferred: true, ordered: true},
		{layout: byRange, fixed: true, ordered: true},
		{layout: byHash, fixed: true},
		{layout: must(layout.NewBucket(layout.IcebergBucket(), 3, arrow.PrimitiveTypes.Int64)), fixed: true},
		{layout: byBoth, fixed: true},
	} {
		fixed, deferred, ordered := layout.IsFixed(c.layout), layout.IsDeferred(c.layout), Ordering(c.layout) != nil
		if fixed != c.fixed || deferred != c.deferred || ordered != c.ordered {
			t.Errorf("%v: fixed %t, deferred %t, ordered %t", c.layout, fixed, deferred, ordered)
		}
	}
}

func TestFields(t *testing.T) {
	for l, want := range map[layout.Layout]string{byBoth: "2[a]3[b c]", byHash: "3[a b]", layout.Single{}: "1[]"} {
		got := ""
		for field, keys := range Fields(l, []string{"a", "b", "c"}[:l.Keys()]) {
			got += fmt.Sprint(field.Partitions(), "", keys)
		}
		if got != want {
			t.Errorf("%v has the fields %s, want %s", l, got, want)
		}
	}
	if field, key := FieldOf(byBoth, 2); field != byHash || key != 1 {
		t.Errorf("the last key is key %d of %v", key, field)
	}
	if field, key := FieldOf(byHash, 1); field != byHash || key != 1 {
		t.Errorf("a hash's second key is key %d of %v", key, field)
	}
	if got := [3]int{Coordinate(byBoth, 5, 0), Coordinate(byBoth, 5, 1), Coordinate(byHash, 2, 0)}; got != [3]int{1, 2, 2} {
		t.Errorf("the coordinates are %v", got)
	}
}

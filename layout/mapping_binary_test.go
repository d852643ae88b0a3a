package layout

import (
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
)

func TestMappingsSurviveBytes(t *testing.T) {
	made := func(l Layout, err error) Layout {
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	hash := func(n int) Layout { return made(NewHash(n, arrow.PrimitiveTypes.Int64)) }
	ranged := func(a, b int64) Layout { return made(NewRange(Ordering{{}}, Point{Int(a)}, Point{Int(b)})) }
	layouts := []Layout{hash(4), hash(6), hash(12), ranged(10, 20), ranged(5, 20), Single{}, made(NewProduct(ranged(10, 20), hash(4))), made(NewProduct(ranged(5, 20), hash(2)))}
	for _, from := range layouts {
		for _, to := range layouts {
			for _, empty := range [][]bool{nil, {false, true}} {
				want, got := Relate(from, to).Mapping.Without(empty), Mapping{}
				data, _ := want.MarshalBinary()
				same := got.UnmarshalBinary(data) == nil && got.Covers(want) && got.Channels() == want.Channels()
				for target := 0; same && target < want.Targets(); target++ {
					same = slices.Equal(got.SourcesOf(target), want.SourcesOf(target))
				}
				if !same {
					t.Errorf("the mapping from %v to %v came back changed", from, to)
				}
			}
		}
	}
	for _, data := range [][]byte{nil, {2, 0}, {2, 1, 1}, {2, 1, 1, 2}, {0x80}} {
		if new(Mapping).UnmarshalBinary(data) == nil {
			t.Errorf("%v was taken for a mapping", data)
		}
	}
}

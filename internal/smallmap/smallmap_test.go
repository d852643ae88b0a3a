package smallmap

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestAgreesWithGosMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, keys := range []int{3, few, few + 1, 10 * few} {
		var got Map[int, int]
		want := map[int]int{}
		for step := range 20 * keys {
			key := random.IntN(keys)
			value, ok := got.Lookup(key)
			if wantValue, wantOK := want[key]; value != wantValue || ok != wantOK || got.Has(key) != ok || got.Get(key) != value {
				t.Fatalf("of %d keys, %d has %d, %v; want %d, %v", keys, key, value, ok, wantValue, wantOK)
			}
			got.Set(key, step)
			want[key] = step
		}
		other := got.Clone()
		other.Set(0, -1)
		other.Set(-1, -1)
		if got.Has(-1) || got.Len() != len(want) || !maps.Equal(maps.Collect(got.All()), want) {
			t.Errorf("of %d keys, got %v, want %v", keys, maps.Collect(got.All()), want)
		}
	}
}

func TestAddAndUpdate(t *testing.T) {
	var m Map[string, int]
	m.Set("a", 2)
	m.Add("b")
	m.Update(func(v int) int { return v + 1 })
	if got, want := maps.Collect(m.All()), map[string]int{"a": 3, "b": 1}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

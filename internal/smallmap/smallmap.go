// Package smallmap is a map that mostly has a few entries. Planning makes thousands, and a list is far cheaper to
// make, copy and search than Go's map.
package smallmap

import (
	"iter"
	"maps"
	"slices"
)

// few is the most entries that are searched one by one.
const few = 32

// Map keeps its entries in the order in which they were added. The zero Map is empty.
// A copy of a Map shares its entries, so change only a [Map.Clone].
type Map[K comparable, V any] struct {
	entries []entry[K, V]
	index   map[K]int // nil while there are few
}

type entry[K comparable, V any] struct {
	value V // first, so that an empty one takes no room
	key   K
}

// Set is a Map of keys alone.
type Set[K comparable] = Map[K, struct{}]

// New returns a map with room for so many entries.
func New[K comparable, V any](room int) Map[K, V] {
	return Map[K, V]{entries: make([]entry[K, V], 0, room)}
}

func (m *Map[K, V]) find(key K) int {
	if m.index != nil {
		return m.index[key] - 1
	}
	for i := range m.entries {
		if m.entries[i].key == key {
			return i
		}
	}
	return -1
}

// Len counts the entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Has reports whether a key has a value.
func (m *Map[K, V]) Has(key K) bool { return m.find(key) >= 0 }

// Lookup returns the value of a key, and whether it has one.
func (m *Map[K, V]) Lookup(key K) (value V, ok bool) {
	if i := m.find(key); i >= 0 {
		return m.entries[i].value, true
	}
	return value, false
}

// Get returns the value of a key, or the zero value.
func (m *Map[K, V]) Get(key K) V {
	value, _ := m.Lookup(key)
	return value
}

// Set gives a key its value.
func (m *Map[K, V]) Set(key K, value V) {
	if i := m.find(key); i >= 0 {
		m.entries[i].value = value
		return
	}
	if cap(m.entries) == 0 {
		m.entries = make([]entry[K, V], 0, 4)
	}
	m.entries = append(m.entries, entry[K, V]{value, key})
	switch {
	case m.index != nil:
		m.index[key] = len(m.entries)
	case len(m.entries) > few:
		m.index = make(map[K]int, cap(m.entries))
		for i, e := range m.entries {
			m.index[e.key] = i + 1
		}
	}
}

// Add gives a key the zero value, which is all that a set has.
func (m *Map[K, V]) Add(key K) {
	var zero V
	m.Set(key, zero)
}

// Update replaces each value by f of it.
func (m *Map[K, V]) Update(f func(V) V) {
	for i, e := range m.entries {
		m.entries[i].value = f(e.value)
	}
}

// All yields the entries.
func (m *Map[K, V]) All() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		for _, e := range m.entries {
			if !yield(e.key, e.value) {
				return
			}
		}
	}
}

// Clone returns a map with the same entries.
func (m *Map[K, V]) Clone() Map[K, V] {
	return Map[K, V]{slices.Clone(m.entries), maps.Clone(m.index)}
}

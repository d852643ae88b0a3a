package estimate

// A smallMap is a map that mostly has a few entries. A plan makes thousands, and a list is far cheaper to make.
type smallMap[K comparable, V any] struct {
	first []entry[K, V]
	rest  map[K]V
}

type entry[K comparable, V any] struct {
	key   K
	value V
}

func (m *smallMap[K, V]) get(key K) (value V, ok bool) {
	for i := range m.first {
		if m.first[i].key == key {
			return m.first[i].value, true
		}
	}
	if m.rest != nil {
		value, ok = m.rest[key]
	}
	return value, ok
}

// add takes a key that the map does not have.
func (m *smallMap[K, V]) add(key K, value V) {
	const least, most = 4, 32
	switch {
	case m.first == nil:
		m.first = append(make([]entry[K, V], 0, least), entry[K, V]{key, value})
	case len(m.first) < most:
		m.first = append(m.first, entry[K, V]{key, value})
	case m.rest == nil:
		m.rest = map[K]V{key: value}
	default:
		m.rest[key] = value
	}
}

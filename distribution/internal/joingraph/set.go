package joingraph

import (
	"iter"
	"math/bits"
)

// A Set holds inputs of a graph, by index. The sets of one graph are equally long.
type Set []uint64

func newSet(inputs int) Set { return make(Set, (inputs+63)/64) }

func (s Set) add(i int) { s[i/64] |= 1 << (i % 64) }

func (s Set) addAll(t Set) {
	for i, word := range t {
		s[i] |= word
	}
}

// Has reports whether an input is in the set.
func (s Set) Has(i int) bool { return s[i/64]&(1<<(i%64)) != 0 }

// Within reports whether t has every input of s.
func (s Set) Within(t Set) bool {
	for i, word := range s {
		if word&^t[i] != 0 {
			return false
		}
	}
	return true
}

func (s Set) withinBoth(t, u Set) bool {
	for i, word := range s {
		if word&^(t[i]|u[i]) != 0 {
			return false
		}
	}
	return true
}

// Meets reports whether the sets share an input.
func (s Set) Meets(t Set) bool {
	for i, word := range s {
		if word&t[i] != 0 {
			return true
		}
	}
	return false
}

// Len counts the inputs.
func (s Set) Len() (n int) {
	for _, word := range s {
		n += bits.OnesCount64(word)
	}
	return n
}

// All yields the inputs, in order.
func (s Set) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// First returns the lowest input, or -1.
func (s Set) First() int {
	for i := range s.All() {
		return i
	}
	return -1
}

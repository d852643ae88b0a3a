package layout

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// Order is the direction of one key. The zero Order is ascending with nulls last.
type Order struct {
	Descending bool
	// NullsFirst puts nulls before every value, whatever the direction.
	NullsFirst bool
}

// Compare returns -1, 0 or 1 as a comes before, with or after b.
func (o Order) Compare(a, b Value) int { return o.compare(&a, &b) }

func (o Order) compare(a, b *Value) int {
	reversed := o.Descending
	if a.kind == KindNull || b.kind == KindNull {
		reversed = !o.NullsFirst
	}
	if reversed {
		a, b = b, a
	}
	return compare(a, b)
}

// String spells the order as the plan language does, leaving out the default null order.
func (o Order) String() string {
	switch o {
	case Order{NullsFirst: true}:
		return "asc nulls first"
	case Order{Descending: true, NullsFirst: true}:
		return "desc"
	case Order{Descending: true}:
		return "desc nulls last"
	}
	return "asc"
}

// Ordering orders compound keys: by the first key, then the second, and so on.
type Ordering []Order

// Compare compares the keys that a, b and o all have.
func (o Ordering) Compare(a, b Point) int {
	for i := range min(len(o), len(a), len(b)) {
		if c := o[i].compare(&a[i], &b[i]); c != 0 {
			return c
		}
	}
	return 0
}

func (o Ordering) String() string { return join(o) }

func (o Ordering) spell(keys []string) string {
	keys = slices.Clone(keys)
	for i, order := range o {
		if order != (Order{}) {
			keys[i] += " " + order.String()
		}
	}
	return strings.Join(keys, ", ")
}

// Point holds one value for each key.
type Point []Value

func (p Point) String() string {
	if len(p) == 1 {
		return p[0].String()
	}
	return "(" + join(p) + ")"
}

func join[T fmt.Stringer](items []T) string {
	parts := slice.Map(items, T.String)
	return strings.Join(parts, ", ")
}

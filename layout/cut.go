package layout

// A cut is a place between keys: just before, or just after, all the keys that begin with at.
// With no values, it is the start or the end of the whole ordering.
type cut struct {
	at    Point
	after bool
}

func (o Ordering) compareCuts(a, b cut) int {
	if c := o.Compare(a.at, b.at); c != 0 {
		return c
	}
	if len(a.at) > len(b.at) {
		return -o.compareCuts(b, a)
	}
	// b lies among the keys that begin with a.at, and is at their edge only if it goes on with outermost nulls.
	if a.after == b.after && o.isEdge(b, len(a.at)) {
		return 0
	}
	if a.after {
		return 1
	}
	return -1
}

func (o Ordering) isEdge(c cut, from int) bool {
	for k := from; k < len(c.at); k++ {
		if k >= len(o) || !c.at[k].IsNull() || o[k].NullsFirst == c.after {
			return false
		}
	}
	return true
}

// leadingExtent is extent as seen through the first keys alone: the rest may then be anything.
func (r *Range) leadingExtent(i, keys int) (from, to cut) {
	from, to = r.extent(i)
	if len(from.at) > keys {
		from.at = from.at[:keys]
	}
	if len(to.at) > keys {
		to = cut{at: to.at[:keys], after: to.after || !r.ordering.isEdge(to, keys)}
	}
	return from, to
}

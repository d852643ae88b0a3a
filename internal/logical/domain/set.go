// Package domain turns a condition into the sets of values that it allows. Inference, partition pruning,
// row-group skipping and selectivity all read it.
package domain

import (
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Set is a set of values, in the order of [layout.Value.Compare]. Sets share their intervals, which must not be changed.
type Set struct {
	Intervals []Interval // ascending and disjoint
	Null      bool
}

// Interval is the values between two edges.
type Interval struct{ Low, High Edge }

// Edge is one end of an interval. With a null value it is no limit.
type Edge struct {
	Value layout.Value
	Open  bool
}

var (
	// Any holds every value, and null.
	Any = Set{Intervals: []Interval{{}}, Null: true}
	// NotNull holds every value.
	NotNull = Set{Intervals: Any.Intervals}
)

// Between holds low, high and what lies between them. A null is no limit.
func Between(low, high layout.Value) Set {
	return Set{Intervals: []Interval{{Edge{Value: low}, Edge{Value: high}}}}
}

// compareEdges orders two low edges (side -1) or two high edges (side 1) along the number line.
func compareEdges(a, b Edge, side int) int {
	rank := func(e Edge) int {
		if e.Value.IsNull() {
			return 1
		} else if e.Open {
			return -1
		}
		return 0
	}
	if !a.Value.IsNull() && !b.Value.IsNull() {
		if c := a.Value.Compare(b.Value); c != 0 {
			return c
		}
	}
	return (rank(a) - rank(b)) * side
}

func (i Interval) isEmpty() bool {
	if i.Low.Value.IsNull() || i.High.Value.IsNull() {
		return false
	}
	c := i.Low.Value.Compare(i.High.Value)
	return c > 0 || c == 0 && (i.Low.Open || i.High.Open)
}

// Holds reports whether a value, which is not null, lies in the interval.
func (i Interval) Holds(v layout.Value) bool {
	return compareEdges(i.Low, Edge{Value: v}, -1) <= 0 && compareEdges(Edge{Value: v}, i.High, 1) <= 0
}

// IsUnbounded reports whether s holds every value.
func (s Set) IsUnbounded() bool {
	return len(s.Intervals) == 1 && s.Intervals[0].Low.Value.IsNull() && s.Intervals[0].High.Value.IsNull()
}

// IsEmpty reports whether s holds neither a value nor null.
func (s Set) IsEmpty() bool { return len(s.Intervals) == 0 && !s.Null }

// Intersect returns what both sets hold.
func (s Set) Intersect(other Set) Set {
	out := Set{Null: s.Null && other.Null}
	if other.IsUnbounded() {
		s, other = other, s
	}
	if s.IsUnbounded() && len(other.Intervals) > 0 && !slices.ContainsFunc(other.Intervals, Interval.isEmpty) {
		out.Intervals = slices.Clip(other.Intervals)
		return out
	}
	for x, y := s.Intervals, other.Intervals; len(x) > 0 && len(y) > 0; {
		both := x[0]
		if compareEdges(y[0].Low, both.Low, -1) > 0 {
			both.Low = y[0].Low
		}
		if compareEdges(y[0].High, both.High, 1) < 0 {
			both.High, y = y[0].High, y[1:]
		} else {
			x = x[1:]
		}
		if !both.isEmpty() {
			out.Intervals = append(out.Intervals, both)
		}
	}
	return out
}

// intersection halves its work, so that a long list of k <> 1 and k <> 3 is not quadratic.
func intersection(sets []Set) Set {
	if len(sets) == 1 {
		return sets[0]
	}
	return intersection(sets[:len(sets)/2]).Intersect(intersection(sets[len(sets)/2:]))
}

// Union returns what any of the sets holds. Their intervals may be in any order, and may overlap.
func Union(sets ...Set) Set {
	var out Set
	pieces := make([]Interval, 0, slice.SumOf(sets, func(s Set) int { return len(s.Intervals) }))
	for _, s := range sets {
		out.Null, pieces = out.Null || s.Null, append(pieces, s.Intervals...)
	}
	out.Intervals = merged(pieces)
	return out
}

// merged makes intervals ascending and disjoint, in place.
func merged(pieces []Interval) []Interval {
	if len(pieces) == 0 {
		return nil
	}
	slices.SortFunc(pieces, func(x, y Interval) int { return compareEdges(x.Low, y.Low, -1) })
	out := pieces[:1]
	for _, next := range pieces[1:] {
		if last := &out[len(out)-1]; (Interval{next.Low, last.High}).isEmpty() {
			out = append(out, next)
		} else if compareEdges(next.High, last.High, 1) > 0 {
			last.High = next.High
		}
	}
	return slices.Clip(out)
}

// Others returns the values that s does not hold, without null.
func (s Set) Others() Set {
	var out Set
	var from Edge
	for _, i := range s.Intervals {
		if gap := (Interval{from, Edge{i.Low.Value, !i.Low.Open}}); !i.Low.Value.IsNull() && !gap.isEmpty() {
			out.Intervals = append(out.Intervals, gap)
		}
		if from = (Edge{i.High.Value, !i.High.Open}); i.High.Value.IsNull() {
			return out
		}
	}
	out.Intervals = append(out.Intervals, Interval{Low: from})
	return out
}

// Count counts the set, null included, if it has only single values.
func (s Set) Count() (int, bool) {
	if slices.ContainsFunc(s.Intervals, func(i Interval) bool { return i.Low.Value.IsNull() || i.Low.Value.Compare(i.High.Value) != 0 }) {
		return 0, false
	}
	if s.Null {
		return len(s.Intervals) + 1, true
	}
	return len(s.Intervals), true
}

// Values lists what Count counts. Null comes last.
func (s Set) Values() ([]layout.Value, bool) {
	n, listed := s.Count()
	if n == 0 {
		return nil, listed
	}
	values := make([]layout.Value, n)
	for k, i := range s.Intervals {
		values[k] = i.Low.Value
	}
	return values, true
}

// Closed closes the open edges, where values of type t can be counted. k > 19 is then k >= 20, which rules out
// a partition that ends at 20.
func (s Set) Closed(t arrow.DataType) Set {
	if !slices.ContainsFunc(s.Intervals, func(i Interval) bool { return i.Low.Open || i.High.Open || i.isEmpty() }) {
		return s
	}
	closed := func(e Edge, by int64) Edge {
		if !e.Open {
			return e
		}
		if exact, ok := e.Value.As(t); ok {
			if next, ok := Step(exact, by); ok {
				return Edge{Value: next}
			}
		}
		return e
	}
	out := Set{Null: s.Null}
	for _, i := range s.Intervals {
		if i = (Interval{closed(i.Low, 1), closed(i.High, -1)}); !i.isEmpty() {
			out.Intervals = append(out.Intervals, i)
		}
	}
	return out
}

// Counted breaks a few short intervals into their values, where those of type t can be counted.
func (s Set) Counted(t arrow.DataType) Set {
	const most = 64
	out := Set{Null: s.Null}
	for _, i := range s.Intervals {
		v, ok := i.Low.Value.As(t)
		if !ok || v.IsNull() || i.High.Value.IsNull() {
			return s
		}
		for v.Compare(i.High.Value) <= 0 {
			out.Intervals = append(out.Intervals, Interval{Edge{Value: v}, Edge{Value: v}})
			if v, ok = Step(v, 1); !ok || len(out.Intervals) > most {
				return s
			}
		}
	}
	return out
}

// Step returns the next value up (by 1) or down (by -1) of a type whose values can be counted.
func Step(v layout.Value, by int64) (layout.Value, bool) {
	var next layout.Value
	switch v.Kind() {
	case layout.KindExact:
		unscaled, scale := v.Decimal()
		next = layout.Decimal(unscaled.Add(decimal128.FromI64(by)), scale)
	case layout.KindDate:
		next = layout.Date(int32(v.Int() + by))
	case layout.KindTimestamp:
		next = layout.Timestamp(v.Int() + by)
	case layout.KindInstant:
		next = layout.Instant(v.Int() + by)
	default:
		return v, false
	}
	return next, next.Compare(v) == int(by)
}

// AfterPrefix returns a string or binary value above all that begin with v, or null if there is none.
// It returns any other value as it is.
func AfterPrefix(v layout.Value) layout.Value {
	prefix := []byte(v.Text())
	switch v.Kind() {
	case layout.KindString:
		for len(prefix) > 0 {
			last, size := utf8.DecodeLastRune(prefix)
			prefix = prefix[:len(prefix)-size]
			if last != utf8.RuneError && utf8.ValidRune(last+1) {
				return layout.String(string(utf8.AppendRune(prefix, last+1)))
			}
		}
	case layout.KindBinary:
		for ; len(prefix) > 0; prefix = prefix[:len(prefix)-1] {
			if last := &prefix[len(prefix)-1]; *last != 0xff {
				*last++
				return layout.Binary(prefix)
			}
		}
	default:
		return v
	}
	return layout.Null()
}

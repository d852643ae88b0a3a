package proof

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A term names a value that every row has. Terms are interned: two expressions with one term are proven to be
// identical in every row. A term outlives the columns it was computed from, which is how a claim about ts still
// speaks of date_trunc('day', ts) after ts is projected away.
type term struct {
	id   int
	typ  arrow.DataType
	size int
	// A term with neither is a leaf, of which nothing is known.
	literal *plan.Literal
	call    *plan.Call // only its operation and type count: the arguments are args
	args    []*term
	// twinOf is what a leaf that is a group's key was in the group's rows. It proves nothing, and is kept for reasons.
	twinOf *term
}

// Terms larger than this are not looked into, so that nested projections cannot take exponential time.
const largestOpenTerm = 200

type termKey struct {
	op       plan.Op
	function *plan.Function
	typ      typeKey
	args     string
}

type literalKey struct {
	value layout.Value // in the scale of its type, so equal values are identical
	typ   typeKey
}

// A typeKey is equal for equal types. Most are told apart without spelling them, which is slow.
type typeKey struct {
	id               arrow.Type
	precision, scale int32
	text             string
}

func typeKeyOf(t arrow.DataType) typeKey {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		return typeKey{id: t.ID(), precision: t.Precision, scale: t.Scale}
	case *arrow.TimestampType, arrow.NestedType:
		return typeKey{text: t.String()}
	}
	return typeKey{id: t.ID()}
}

type terms struct {
	count    int
	spare    []term // made together, which is quicker
	calls    smallmap.Map[termKey, *term]
	literals smallmap.Map[literalKey, *term]
}

func (ts *terms) leaf(t arrow.DataType) *term {
	if len(ts.spare) == 0 {
		ts.spare = make([]term, 16)
	}
	ts.count++
	leaf := &ts.spare[0]
	leaf.id, leaf.typ, leaf.size, ts.spare = ts.count, t, 1, ts.spare[1:]
	return leaf
}

func (ts *terms) constant(l *plan.Literal) *term {
	key := literalKey{l.Value(), typeKeyOf(l.Type())}
	t := ts.literals.Get(key)
	if t == nil {
		t = ts.leaf(l.Type())
		t.literal = l
		ts.literals.Set(key, t)
	}
	return t
}

func (ts *terms) apply(call *plan.Call, args []*term) *term {
	if call.Op() == plan.OpCoalesce {
		args = flattenCoalesce(args)
	}
	parts := make([]byte, 0, 16)
	size := 1
	for _, arg := range args {
		parts, size = binary.AppendUvarint(parts, uint64(arg.id)), min(size+arg.size, largestOpenTerm+1)
	}
	key := termKey{call.Op(), call.Function(), typeKeyOf(call.Type()), string(parts)}
	t := ts.calls.Get(key)
	if t == nil {
		t = ts.leaf(call.Type())
		t.call, t.args, t.size = call, args, size
		ts.calls.Set(key, t)
	}
	return t
}

func flattenCoalesce(args []*term) []*term {
	var flat []*term
	for _, arg := range args {
		if arg.is(plan.OpCoalesce) {
			flat = append(flat, arg.args...)
		} else {
			flat = append(flat, arg)
		}
	}
	return flat
}

func (t *term) isLeaf() bool       { return t.literal == nil && t.call == nil }
func (t *term) isOpen() bool       { return t.call != nil && t.size <= largestOpenTerm }
func (t *term) is(op plan.Op) bool { return t.isOpen() && t.call.Op() == op }

// core strips the casts that keep every value as it is.
func (t *term) core() *term {
	for t.call != nil && t.call.Op() == plan.OpCast && scalar.KeepsValues(t.args[0].typ, t.typ) {
		t = t.args[0]
	}
	return t
}

// fixedBy reports whether rows that agree on the given cores also agree on t.
func (t *term) fixedBy(cores []*term) bool {
	t = t.core()
	if t.literal != nil || slices.Contains(cores, t) {
		return true
	}
	return t.isOpen() && t.call.Function() == nil &&
		!slices.ContainsFunc(t.args, func(arg *term) bool {
			return scalar.HasEqualVariants(arg.typ) && arg.literal == nil || !arg.fixedBy(cores)
		})
}

// nullWhenPadded reports whether t is null in a row whose leaves are all null.
func (t *term) nullWhenPadded() bool {
	switch {
	case t.literal != nil:
		return t.literal.Value().IsNull()
	case t.is(plan.OpCoalesce):
		return slice.Every(t.args, (*term).nullWhenPadded)
	case t.isOpen():
		return t.call.Op().IsStrict() && slices.ContainsFunc(t.args, (*term).nullWhenPadded)
	}
	return t.isLeaf()
}

// mayContain errs toward true.
func (t *term) mayContain(part *term) bool {
	if t.twinOf != nil && t.twinOf.mayContain(part) {
		return true
	}
	return t == part || t.call != nil && (!t.isOpen() || slices.ContainsFunc(t.args, func(arg *term) bool { return arg.mayContain(part) }))
}

package layout

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// Product places a row by several layouts at once, such as a day and a bucket. Its keys are those of its fields, in
// order, and it has a partition for each combination of theirs, with the last field counting fastest.
type Product struct {
	fields    []Layout
	weights   []int // what one step in each field adds to the partition
	keys, n   int
	unbounded *Product // nil if no field has bounds
}

// NewProduct returns the product of two or more layouts, each a [*Range] or a [Hashed].
func NewProduct(fields ...Layout) (*Product, error) {
	if len(fields) < 2 {
		return nil, errors.New("a product needs at least two layouts")
	}
	p := &Product{fields: slices.Clone(fields), weights: make([]int, len(fields)), n: 1}
	bare := make([]Layout, len(fields))
	for i, field := range slices.Backward(fields) {
		switch field.(type) {
		case *Range, Hashed:
		default:
			return nil, fmt.Errorf("%v cannot be part of a product, which takes hashes and ranges with split points", field)
		}
		if field.Partitions() > MaxPartitions/p.n {
			return nil, fmt.Errorf("the product has more partitions than the limit of %d", MaxPartitions)
		}
		p.weights[i], bare[i] = p.n, WithoutBounds(field)
		p.keys, p.n = p.keys+field.Keys(), p.n*field.Partitions()
	}
	if !slices.Equal(bare, fields) {
		p.unbounded = &Product{fields: bare, weights: p.weights, keys: p.keys, n: p.n}
	}
	return p, nil
}

// Fields returns the layouts that are multiplied. The caller must not change them.
func (p *Product) Fields() []Layout { return p.fields }

// Coordinate returns the partition of one field in which a partition of the product lies.
func (p *Product) Coordinate(partition, field int) int {
	return partition / p.weights[field] % p.fields[field].Partitions()
}

// Partitions returns the product of the fields' partitions.
func (p *Product) Partitions() int { return p.n }

// Keys returns the sum of the fields' keys.
func (p *Product) Keys() int { return p.keys }

func (p *Product) String() string {
	parts := slice.Map(p.fields, Layout.String)
	return strings.Join(parts, " * ")
}

// Spell implements [Layout].
func (p *Product) Spell(keys []string, brief bool) string {
	parts := make([]string, len(p.fields))
	for i, field := range p.fields {
		parts[i], keys = field.Spell(keys[:field.Keys()], brief), keys[field.Keys():]
	}
	return strings.Join(parts, " * ")
}

// Through turns the relationship of one field with some target into that of the whole product:
// a partition sends its rows wherever its partition of that field does.
func (p *Product) Through(field int, r Relationship) Relationship {
	m := r.Mapping
	if m.channels == m.Sources()*m.targets {
		return Relationship{Kind: kindOf(m.targets == 1, p.n == 1), Mapping: AllToAll(p.n, m.targets)}
	}
	spans := make([]span, p.n)
	for s := range spans {
		spans[s] = m.spans[p.Coordinate(s, field)]
	}
	kind := kindOf(r.Kind.sourceRefines(), r.Kind.targetRefines() && p.n == m.Sources())
	return Relationship{Kind: kind, Mapping: scatteredMapping(spans, m.targets, m.stride)}
}

func (*Product) placement() placement { return fixed }

func (p *Product) resembles(other Layout) bool {
	o, ok := other.(*Product)
	return ok && slices.EqualFunc(p.fields, o.fields, Similar)
}

func (p *Product) relate(target Layout, keys int) (Relationship, bool) {
	t, ok := target.(*Product)
	if !ok {
		r, ok := p.fields[0].relate(target, min(keys, p.fields[0].Keys()))
		if !ok {
			return r, false
		}
		return p.Through(0, r), true
	}
	if !slices.EqualFunc(p.fields, t.fields, func(a, b Layout) bool { return a.Keys() == b.Keys() }) {
		return Relationship{}, false
	}
	mappings := make([]Mapping, len(p.fields))
	sourceRefines, targetRefines, stride := true, true, 0
	for i, field := range p.fields {
		r := RelateLeading(field, t.fields[i], min(max(keys, 0), field.Keys()))
		mappings[i], keys = r.Mapping, keys-field.Keys()
		sourceRefines, targetRefines = sourceRefines && r.Kind.sourceRefines(), targetRefines && r.Kind.targetRefines()
		if r.Mapping.channels > len(r.Mapping.occupied) {
			stride = gcd(stride, r.Mapping.stride*t.weights[i])
		}
	}
	// A partition's targets form a grid. If it has one dimension the span is exact, and otherwise the span encloses it.
	spans, stride := make([]span, p.n), max(stride, 1)
	for s := range spans {
		first, length, empty := 0, 0, false
		for i, m := range mappings {
			along := m.spans[p.Coordinate(s, i)]
			first, length = first+int(along.first)*t.weights[i], length+int(along.count-1)*m.stride*t.weights[i]
			empty = empty || along.count == 0
		}
		if !empty {
			spans[s] = span{first: int32(first), count: int32(length/stride + 1)}
		}
	}
	return Relationship{Kind: kindOf(sourceRefines, targetRefines), Mapping: scatteredMapping(spans, t.n, stride)}, true
}

// byField combines similar products one field at a time.
func byField(products []*Product, combine func(...Layout) Layout) (Layout, bool) {
	fields, column := make([]Layout, len(products[0].fields)), make([]Layout, len(products))
	for i := range fields {
		for j, p := range products {
			column[j] = p.fields[i]
		}
		fields[i] = combine(column...)
	}
	p, err := NewProduct(fields...)
	if err != nil {
		return nil, false
	}
	return p, true
}

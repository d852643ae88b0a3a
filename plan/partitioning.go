package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// SortKey is an expression and the direction in which it is ordered.
type SortKey struct {
	Expr  Expr
	Order layout.Order
}

func (k SortKey) String() string { return k.spell(false) }

func (k SortKey) spell(bare bool) string {
	if k.Order == (layout.Order{}) {
		return exprString(k.Expr, bare)
	}
	return exprString(k.Expr, bare) + " " + k.Order.String()
}

// SplitSortKeys returns the expressions of keys, and their ordering.
func SplitSortKeys(keys []SortKey) ([]Expr, layout.Ordering) {
	exprs, ordering := make([]Expr, len(keys)), make(layout.Ordering, len(keys))
	for i, k := range keys {
		exprs[i], ordering[i] = k.Expr, k.Order
	}
	return exprs, ordering
}

func sortExprs(keys []SortKey) []Expr {
	exprs, _ := SplitSortKeys(keys)
	return exprs
}

// Partitioning says where rows are: a layout, and the expression that stands at each of its key positions.
type Partitioning struct {
	Layout layout.Layout
	Keys   []Expr
	// StrayNulls means that a row with a null in any key may be in any partition, as on the padded side of an outer join.
	StrayNulls bool
}

// ByRange returns a range partitioning. The points must be values that the keys' types hold exactly.
func ByRange(keys []SortKey, points ...layout.Point) (Partitioning, error) {
	exprs, ordering := SplitSortKeys(keys)
	r, err := layout.NewRange(ordering, points...)
	if err != nil {
		return Partitioning{}, err
	}
	return Partitioning{Layout: r, Keys: exprs}.checked()
}

// ByHash returns a partitioning into n by Spark's hash of the keys.
func ByHash(n int, keys ...Expr) (Partitioning, error) {
	return byHashed(keys, func(types []arrow.DataType) (layout.Layout, error) { return layout.NewHash(n, types...) })
}

// ByBucket returns a partitioning into n by another hash function than Spark's.
func ByBucket(function *layout.HashFunction, n int, keys ...Expr) (Partitioning, error) {
	return byHashed(keys, func(types []arrow.DataType) (layout.Layout, error) { return layout.NewBucket(function, n, types...) })
}

// ByProduct returns the partitioning that places a row by all of the fields at once. One field is returned as it is.
func ByProduct(fields ...Partitioning) (p Partitioning, err error) {
	if len(fields) == 1 {
		return fields[0].checked()
	}
	var layouts []layout.Layout
	for _, field := range fields {
		if field, err = field.checked(); err != nil {
			return Partitioning{}, err
		}
		layouts, p.Keys, p.StrayNulls = append(layouts, field.Layout), append(p.Keys, field.Keys...), p.StrayNulls || field.StrayNulls
	}
	if p.Layout, err = layout.NewProduct(layouts...); err != nil {
		return Partitioning{}, err
	}
	return p, nil
}

func byHashed(keys []Expr, over func([]arrow.DataType) (layout.Layout, error)) (Partitioning, error) {
	if err := present(keys); err != nil {
		return Partitioning{}, err
	}
	types := slice.Map(keys, Expr.Type)
	h, err := over(types)
	if err != nil {
		return Partitioning{}, err
	}
	return Partitioning{Layout: h, Keys: keys}.checked()
}

// checked returns a private copy of p, whose split points and bounds are values of the keys' own types.
func (p Partitioning) checked() (Partitioning, error) {
	if p.Layout == nil || p.Layout.Partitions() < 1 {
		return p, errors.New("a partitioning has no layout")
	}
	if len(p.Keys) != p.Layout.Keys() {
		return p, fmt.Errorf("the layout has %s, but was given %d", text.Count(p.Layout.Keys(), "key"), len(p.Keys))
	}
	if err := present(p.Keys); err != nil {
		return p, err
	}
	p.Keys = slices.Clone(p.Keys)
	if product, ok := p.Layout.(*layout.Product); ok {
		return p.checkedFields(product)
	}
	h, hashed := p.Layout.(layout.Hashed)
	for i, key := range p.Keys {
		switch {
		case IsVolatile(key):
			return p, fmt.Errorf("%s cannot be a partitioning key: its value is not fixed by the row", brief(key))
		case hashed && !h.Alike(h.KeyTypes()[i], key.Type()):
			return p, fmt.Errorf("hash key %s is %s, but the layout hashes %s", brief(key), TypeName(key.Type()), TypeName(h.KeyTypes()[i]))
		case layoutinfo.Ordering(p.Layout) != nil && isNested(key.Type()):
			return p, fmt.Errorf("range key %s is %s, and a range needs scalar keys: use hash", brief(key), TypeName(key.Type()))
		}
	}
	var err error
	if r, ok := p.Layout.(*layout.Range); ok {
		p.Layout, err = typedRange(r, p.Keys)
	}
	return p, err
}

func (p Partitioning) checkedFields(product *layout.Product) (_ Partitioning, err error) {
	var fields []layout.Layout
	for _, field := range p.Fields() {
		if field, err = field.checked(); err != nil {
			return p, err
		}
		fields = append(fields, field.Layout)
	}
	if !slices.Equal(fields, product.Fields()) {
		p.Layout, err = layout.NewProduct(fields...)
	}
	return p, err
}

// Fields returns each field of a [layout.Product] with its own keys. Any other partitioning is its one field.
func (p Partitioning) Fields() (fields []Partitioning) {
	for l, keys := range layoutinfo.Fields(p.Layout, p.Keys) {
		fields = append(fields, Partitioning{Layout: l, Keys: keys, StrayNulls: p.StrayNulls})
	}
	return fields
}

func typedRange(r *layout.Range, keys []Expr) (*layout.Range, error) {
	exact := func(p layout.Point) bool {
		return slices.EqualFunc(p, keys[:len(p)], func(v layout.Value, key Expr) bool {
			typed, ok := v.As(key.Type())
			return ok && typed == v
		})
	}
	if slice.Every(r.Points(), exact) && slice.Every(r.Bounds(), func(b layout.Bounds) bool { return exact(b.First) && exact(b.Last) }) {
		return r, nil
	}
	typed := func(p layout.Point) (layout.Point, error) {
		out := slices.Clone(p)
		for k, v := range p {
			var ok bool
			if out[k], ok = v.As(keys[k].Type()); !ok {
				return nil, fmt.Errorf("%v is not a value of %s, which is %s", v, brief(keys[k]), TypeName(keys[k].Type()))
			}
		}
		return out, nil
	}
	points, bounds := slices.Clone(r.Points()), slices.Clone(r.Bounds())
	for i := range points {
		var err error
		if points[i], err = typed(points[i]); err != nil {
			return nil, fmt.Errorf("split point %d: %w", i+1, err)
		}
	}
	for i, b := range bounds {
		var firstErr, lastErr error
		bounds[i].First, firstErr = typed(b.First)
		bounds[i].Last, lastErr = typed(b.Last)
		if err := errors.Join(firstErr, lastErr); err != nil {
			return nil, fmt.Errorf("bounds of partition %d: %w", i, err)
		}
	}
	r, err := layout.NewRange(r.Ordering(), points...)
	if err != nil {
		return nil, err
	}
	return r.WithBounds(bounds)
}

// SortKeys returns the keys of a range or sampled partitioning with their directions, and nil for any other.
func (p Partitioning) SortKeys() []SortKey {
	ordering := layoutinfo.Ordering(p.Layout)
	if ordering == nil {
		return nil
	}
	keys := make([]SortKey, len(p.Keys))
	for i, order := range ordering {
		keys[i] = SortKey{Expr: p.Keys[i], Order: order}
	}
	return keys
}

// String spells the partitioning as the plan language does, with a long list of split points cut short.
func (p Partitioning) String() string { return p.spell(false) }

func (p Partitioning) spell(bare bool) string {
	if p.Layout == nil {
		return "no layout"
	}
	keys := make([]string, max(len(p.Keys), p.Layout.Keys()))
	for i, key := range p.Keys {
		keys[i] = exprString(key, bare)
	}
	return p.Layout.Spell(keys, true)
}

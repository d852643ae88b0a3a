package advice

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A family is keys that joins tie together, the most used first.
type family struct {
	keys    []*key
	schemes []*scheme
}

// A scheme is a layout that the keys of a family can share.
type scheme struct {
	// variants has the keys that the layout balances.
	variants map[*key]*variant
	// model is the table whose layout this is already, or whose statistics gave its split points. A new hash has none.
	model *table
}

func familiesOf(tables []*table, workers int) (families []*family) {
	for _, t := range tables {
		for _, first := range t.keys {
			if first.family != nil {
				continue
			}
			f := &family{keys: []*key{first}}
			first.family = f
			for i := 0; i < len(f.keys); i++ {
				for _, k := range f.keys[i].partners {
					if k.family == nil {
						k.family, f.keys = f, append(f.keys, k)
					}
				}
			}
			slices.SortStableFunc(f.keys, func(a, b *key) int { return cmp.Compare(b.worth, a.worth) })
			f.findSchemes(workers)
			families = append(families, f)
		}
	}
	return families
}

// findSchemes lists the layouts that members have, as those save a rewrite, then balanced ranges, then a hash.
func (f *family) findSchemes(workers int) {
	bySize := slices.SortedStableFunc(slices.Values(f.keys), func(a, b *key) int { return cmp.Compare(b.of.size.Rows, a.of.size.Rows) })
	for _, k := range bySize {
		own := k.of.fallback
		l := layout.WithoutBounds(own.Partitioning().Layout)
		if own.key == k && l.Partitions() >= workers && !slices.ContainsFunc(f.schemes, func(s *scheme) bool { return s.variants[k] == own }) {
			f.addScheme(k.of, workers, func(*table) layout.Layout { return l })
		}
	}
	if i := slices.IndexFunc(bySize, func(k *key) bool { return k.spread.largest(workers) <= mostShare(workers) }); i >= 0 {
		k := bySize[i]
		f.addScheme(k.of, workers, func(t *table) layout.Layout {
			points := k.spread.splits(t.partitions(workers), k.exprs[0].Type())
			if r, err := layout.NewRange(layout.Ordering{{}}, points...); err == nil && points != nil {
				return r
			}
			return nil
		})
	}
	f.addScheme(nil, workers, func(t *table) layout.Layout {
		if h, err := layout.NewHash(t.partitions(workers), f.widestTypes()...); err == nil {
			return h
		}
		return nil
	})
}

// widestTypes are the types to hash, since equal numbers of different types hash differently.
func (f *family) widestTypes() []arrow.DataType {
	types := make([]arrow.DataType, len(f.keys[0].exprs))
	for _, k := range f.keys {
		for i, e := range k.exprs {
			if types[i] == nil || plan.Widens(types[i], e.Type()) {
				types[i] = e.Type()
			}
		}
	}
	return types
}

func (f *family) addScheme(model *table, workers int, layoutFor func(*table) layout.Layout) {
	s := &scheme{variants: map[*key]*variant{}, model: model}
	for _, k := range f.keys {
		l := layoutFor(k.of)
		if l == nil {
			continue
		}
		if own := k.of.fallback; own.key == k && groupsInto(own.Partitioning().Layout, l) {
			s.variants[k] = own
		} else if v := k.under(l); v != nil && v.largest <= mostShare(workers) {
			v.key, v.scheme, s.variants[k] = k, s, v
		}
	}
	if len(s.variants) > 0 {
		f.schemes = append(f.schemes, s)
	}
}

// groupsInto reports whether one layout serves as another without routing a row.
func groupsInto(source, target layout.Layout) bool {
	return layout.Similar(source, target) && source.Partitions() >= target.Partitions() &&
		layoutinfo.Routed(layout.Relate(source, target).Mapping) == 0
}

// under returns the key's table in a layout, or nil if the layout does not suit the key or its balance is unknown.
func (k *key) under(l layout.Layout) *variant {
	p, largest := plan.Partitioning{Layout: l, Keys: slices.Clone(k.exprs)}, k.spread.hottest
	var shares []float64
	switch l := l.(type) {
	case *layout.Range:
		if k.spread.histogram == nil || !slices.Equal(l.Ordering(), layout.Ordering{{}}) {
			return nil
		}
		shares = k.spread.rangeShares(l.Points())
		if len(k.spread.histogram) == 2 { // bounds alone do not show where the hottest value is
			largest += 1 / float64(l.Partitions())
		}
	case layout.Hashed:
		for i, t := range l.KeyTypes() {
			if own := k.exprs[i].Type(); !l.Alike(t, own) && plan.Widens(own, t) {
				var err error
				if p.Keys[i], err = plan.NewCast(k.exprs[i], t); err != nil {
					return nil
				}
			}
		}
		shares, largest = k.spread.hashShares(l.Partitions()), k.spread.largest(l.Partitions())
	default:
		return nil
	}
	v, err := k.of.under(p, shares)
	if err != nil { // the key's type cannot hold the split points, or hashes otherwise
		return nil
	}
	v.largest = max(v.largest, largest)
	return v
}

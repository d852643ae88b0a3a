package files

import (
	"cmp"
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// chainFiles puts sorted files in the one order in which they could be sorted end to end.
// Where statistics do not show that each ends before the next begins, the keys are read.
func (k keyed) chainFiles(ctx context.Context, files []*file) ([]*file, error) {
	files = k.sortFiles(files)
	if k.provesChain(files) || slices.ContainsFunc(k.exprs, func(e plan.Expr) bool { return arrow.IsNested(e.Type().ID()) }) {
		return files, nil
	}
	read := make([]layout.Bounds, len(files))
	err := inParallel(ctx, len(files), func(i int) (err error) {
		read[i], err = k.readExtent(ctx, files[i])
		return err
	})
	extents := map[*file]layout.Bounds{}
	for i, f := range files {
		extents[f] = read[i]
	}
	return k.sortByExtent(files, extents, func(x, y layout.Bounds) int {
		return cmp.Or(k.ordering.Compare(x.First, y.First), k.ordering.Compare(x.Last, y.Last))
	}), err
}

func (k keyed) provesChain(files []*file) bool {
	before := noRows
	for _, f := range files {
		extent, _ := k.statedExtent(f.whole())
		if extent.Empty {
			continue
		}
		c, whole := k.ordering.Compare(before.Last, extent.First), min(len(before.Last), len(extent.First)) == len(k.ordering)
		if !before.Empty && (c > 0 || c == 0 && !whole) {
			return false
		}
		before = extent
	}
	return true
}

// sortFiles orders files by their statistics, if they all have some.
func (k keyed) sortFiles(files []*file) []*file {
	extents := make(map[*file]layout.Bounds, len(files))
	for _, f := range files {
		extent, _ := k.statedExtent(f.whole())
		if extents[f] = extent; !extent.Empty && (len(extent.First) == 0 || len(extent.Last) == 0) {
			return files
		}
	}
	// A later key's minimum is that of the first row only while the keys before it do not vary.
	return k.sortByExtent(files, extents, func(x, y layout.Bounds) int {
		for i, order := range k.ordering[:min(len(x.First), len(x.Last), len(y.First), len(y.Last))] {
			if c := cmp.Or(order.Compare(x.First[i], y.First[i]), order.Compare(x.Last[i], y.Last[i])); c != 0 {
				return c
			}
		}
		return 0
	})
}

// sortByExtent puts the files with no rows first.
func (k keyed) sortByExtent(files []*file, extents map[*file]layout.Bounds, compare func(x, y layout.Bounds) int) []*file {
	var empty, filled []*file
	for _, f := range files {
		if extents[f].Empty {
			empty = append(empty, f)
		} else {
			filled = append(filled, f)
		}
	}
	slices.SortStableFunc(filled, func(a, b *file) int { return compare(extents[a], extents[b]) })
	return append(empty, filled...)
}

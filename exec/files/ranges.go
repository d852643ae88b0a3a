package files

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

// placement is the files of each partition, under a layout.
type placement struct {
	layout     layout.Layout
	partitions [][]*file
}

// assign places each file in the partition that its keys belong to. It reads them where statistics leave that open.
func (k keyed) assign(ctx context.Context, r *layout.Range, files []*file) (placement, error) {
	extents, homes := make([]layout.Bounds, len(files)), make([]int, len(files))
	err := inParallel(ctx, len(files), func(i int) (err error) {
		extents[i], _ = k.statedExtent(files[i].whole())
		if first, last := reach(r, extents[i]); extents[i].Empty || first == last {
			homes[i] = first
			return nil
		}
		if extents[i], err = k.readExtent(ctx, files[i]); err != nil {
			return err
		}
		first, last := reach(r, extents[i])
		if homes[i] = first; first != last {
			return fmt.Errorf("%s: its keys run from %v to %v, across the split point %v; a file must lie within one partition",
				files[i].path, extents[i].First, extents[i].Last, r.Points()[first])
		}
		return nil
	})
	if err != nil {
		return placement{}, err
	}
	partitions, bounds := make([][]*file, r.Partitions()), slices.Repeat([]layout.Bounds{noRows}, r.Partitions())
	for i, f := range files {
		p := homes[i]
		partitions[p], bounds[p] = append(partitions[p], f), k.union(bounds[p], extents[i])
	}
	bounded, err := r.WithBounds(bounds)
	return placement{bounded, partitions}, err
}

// bound adds what statistics prove to a layout whose files are already placed. A partition whose statistics
// do not fit it gets no bounds; the check before a scan then reads its rows.
func (k keyed) bound(r *layout.Range, partitions [][]*file) (placement, error) {
	bounds := make([]layout.Bounds, len(partitions))
	for p, files := range partitions {
		bounds[p] = noRows
		for _, f := range files {
			extent, _ := k.statedExtent(f.whole())
			bounds[p] = k.union(bounds[p], extent)
		}
		if first, last := reach(r, bounds[p]); !bounds[p].Empty && (p < first || p > last) {
			bounds[p] = layout.Bounds{}
		}
	}
	bounded, err := r.WithBounds(bounds)
	return placement{bounded, partitions}, err
}

// derive finds split points between groups of files. Groups whose extents touch or overlap share a partition.
// Extents come from the rows where statistics are loose, or everywhere if exact is set.
func (k keyed) derive(ctx context.Context, groups [][]*file, exact bool) (placement, error) {
	type group struct {
		files  []*file
		extent layout.Bounds
	}
	all := make([]group, len(groups))
	err := inParallel(ctx, len(groups), func(g int) (err error) {
		all[g] = group{groups[g], noRows}
		for _, f := range groups[g] {
			extent, loose := k.statedExtent(f.whole())
			if loose || exact {
				if extent, err = k.readExtent(ctx, f); err != nil {
					return err
				}
			}
			all[g].extent = k.union(all[g].extent, extent)
		}
		return nil
	})
	if err != nil {
		return placement{}, err
	}
	partitions, bounds := [][]*file{nil}, []layout.Bounds{noRows}
	all = slices.DeleteFunc(all, func(g group) bool {
		if g.extent.Empty {
			partitions[0] = append(partitions[0], g.files...)
		}
		return g.extent.Empty
	})
	slices.SortStableFunc(all, func(a, b group) int { return k.ordering.Compare(a.extent.First, b.extent.First) })
	var points []layout.Point
	for _, g := range all {
		if before := bounds[len(points)]; !before.Empty && k.ordering.Compare(before.Last, g.extent.First) < 0 {
			points, partitions, bounds = append(points, g.extent.First), append(partitions, nil), append(bounds, noRows)
		}
		p := len(points)
		partitions[p], bounds[p] = append(partitions[p], g.files...), k.union(bounds[p], g.extent)
	}
	r, err := layout.NewRange(k.ordering, points...)
	if err != nil {
		return placement{}, err
	}
	r, err = r.WithBounds(bounds)
	return placement{r, partitions}, err
}

func countFilled(groups [][]*file) (n int) {
	for _, files := range groups {
		if slices.ContainsFunc(files, func(f *file) bool { return f.rows() > 0 }) {
			n++
		}
	}
	return n
}

// recoverPoints finds the split points at which groups of files were cut. Empty groups disappear.
func (k keyed) recoverPoints(ctx context.Context, partitions [][]*file) (placement, error) {
	placed, err := k.derive(ctx, partitions, false)
	if err == nil && len(placed.partitions) < countFilled(partitions) && (len(k.exprs) > 1 || arrow.IsBaseBinary(k.exprs[0].Type().ID())) {
		// The boxes of compound keys, and shortened strings, overlap where the keys do not.
		return k.derive(ctx, partitions, true)
	}
	return placed, err
}

// requireStatistics refuses to derive a layout that only reading every row could show.
func (k keyed) requireStatistics(files []*file) error {
	const advice = "so no split points can be derived; declare them with splits (...)"
	key := k.exprs[0]
	for _, f := range files {
		if f.format != Parquet {
			return fmt.Errorf("%s: %s files have no statistics, %s", f.path, f.format, advice)
		}
		for block := range f.blocks() {
			switch s, ok := (blockStats{k.table, f, block}).of(key); {
			case !ok:
				return fmt.Errorf("%s: statistics cover only columns and not %v, %s", f.path, key, advice)
			case !s.AllNull && (s.Min.IsNull() || s.Max.IsNull()):
				return fmt.Errorf("%s: its statistics give no reliable minimum and maximum of %v, %s", f.path, key, advice)
			}
		}
	}
	return nil
}

package files

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// LikelyLayouts returns layouts that the files seem to have: a hash that their names and first rows agree with, and
// each column in which Parquet statistics show that no two overlap. They prove nothing, and are checked once declared.
func (s *Source) LikelyLayouts(ctx context.Context) ([]plan.Partitioning, error) {
	d := s.dataset
	if len(d.files) < 2 || d.snapshotSchema != nil {
		return nil, nil
	}
	likely, err := d.likelyHash(ctx)
	if err != nil {
		return nil, err
	}
	groups := d.groups
	if groups == nil {
		groups = slices.Collect(slices.Chunk(d.files, 1))
	}
	for _, c := range d.base.Columns() {
		keys := []plan.SortKey{{Expr: c}}
		k := keyedBy(d.base, keys)
		needsRows := func(f *file) bool { _, loose := k.statedExtent(f.whole()); return loose }
		if arrow.IsNested(c.Type().ID()) || k.requireStatistics(d.files) != nil || slices.ContainsFunc(d.files, needsRows) {
			continue
		}
		placed, err := k.derive(ctx, groups, false)
		if err != nil {
			return nil, err
		}
		// A few files may touch, as when one key's rows straddle two.
		if n := len(placed.partitions); n > 1 && 2*n > countFilled(groups) {
			likely = append(likely, plan.Partitioning{Layout: placed.layout, Keys: []plan.Expr{c}})
		}
	}
	return likely, nil
}

var errSeenEnough = errors.New("seen enough")

// likelyHash tries each column, and each pair among the first few, on the first rows of a few buckets.
func (d *Dataset) likelyHash(ctx context.Context) ([]plan.Partitioning, error) {
	const mostFiles, mostRows, leastRows, mostPaired = 8, 64, 8, 24
	buckets, last := d.bucketNumbers()
	if last < 1 || last >= layout.MaxPartitions {
		return nil, nil
	}
	columns := d.base.Columns()
	var candidates []plan.Partitioning
	add := func(keys ...plan.Expr) {
		// An empty bucket has no file, so there may be more than the names show.
		for _, n := range []int{last + 1, last + 2, last + 3, last + 4} {
			if p, err := plan.ByHash(n, keys...); err == nil && (d.groups == nil || n == len(d.groups)) {
				candidates = append(candidates, p)
			}
		}
	}
	paired := columns[:min(len(columns), mostPaired)]
	for _, c := range columns {
		if !arrow.IsNested(c.Type().ID()) {
			add(c)
		}
	}
	for _, a := range paired {
		for _, b := range paired {
			if a != b && !arrow.IsNested(a.Type().ID()) && !arrow.IsNested(b.Type().ID()) {
				add(a, b)
			}
		}
	}
	seen, rows := map[int]bool{}, 0
	for _, f := range d.files {
		if f.rows() == 0 || seen[buckets[f]] || len(seen) == mostFiles || len(candidates) == 0 {
			continue
		}
		seen[buckets[f]] = true
		err := visitRows(ctx, d.base, f.whole(), ordinalsOf(d.base, columns), func(batch arrow.RecordBatch) error {
			first := batch.NewSlice(0, min(batch.NumRows(), mostRows))
			defer first.Release()
			ids := make([]int32, first.NumRows())
			rows += len(ids)
			candidates = slices.DeleteFunc(candidates, func(p plan.Partitioning) bool {
				var keys []arrow.Array
				for _, c := range plan.ColumnsOf(p.Keys...) {
					keys = append(keys, first.Column(slices.Index(columns, c)))
				}
				return p.Layout.(*layout.Hash).Locate(ids, keys) != nil || slices.ContainsFunc(ids, func(id int32) bool { return int(id) != buckets[f] })
			})
			return errSeenEnough
		})
		if err != nil && !errors.Is(err, errSeenEnough) {
			return nil, err
		}
	}
	if len(seen) < 2 || rows < leastRows {
		return nil, nil
	}
	return candidates[:min(len(candidates), 1)], nil
}

// bucketNumbers returns the bucket that each file would be, and the last of them, or -1 if one has none.
func (d *Dataset) bucketNumbers() (buckets map[*file]int, last int) {
	buckets = map[*file]int{}
	for i, group := range d.groups {
		for _, f := range group {
			buckets[f] = i
		}
	}
	if d.groups != nil {
		return buckets, len(d.groups) - 1
	}
	for _, f := range d.files {
		match := bucketName.FindStringSubmatch(filepath.Base(f.path))
		if match == nil && f.rows() == 0 {
			continue
		} else if match == nil {
			return nil, -1
		}
		n, err := strconv.Atoi(match[1])
		if err != nil {
			return nil, -1
		}
		buckets[f], last = n, max(last, n)
	}
	return buckets, last
}

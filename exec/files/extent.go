package files

import (
	"context"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// keyed is a table's rows seen through ordered keys. It finds their extents: bounds that enclose the keys.
type keyed struct {
	table    *plan.Table
	exprs    []plan.Expr
	ordering layout.Ordering
}

func keyedBy(table *plan.Table, sortKeys []plan.SortKey) keyed {
	exprs, ordering := plan.SplitSortKeys(sortKeys)
	return keyed{table, exprs, ordering}
}

var noRows = layout.Bounds{Empty: true}

// union encloses both. Where two points agree as far as both go, the shorter is the wider.
func (k keyed) union(a, b layout.Bounds) layout.Bounds {
	if a.Empty {
		return b
	}
	if b.Empty {
		return a
	}
	if c := k.ordering.Compare(b.First, a.First); c < 0 || c == 0 && len(b.First) < len(a.First) {
		a.First = b.First
	}
	if c := k.ordering.Compare(b.Last, a.Last); c > 0 || c == 0 && len(b.Last) < len(a.Last) {
		a.Last = b.Last
	}
	return a
}

// statedExtent returns the extent that statistics prove. It is loose where they leave a bound, a null or a NaN open.
func (k keyed) statedExtent(at span) (extent layout.Bounds, loose bool) {
	extent = noRows
	for block := at.from; block < at.to; block++ {
		var box layout.Bounds
		for i, order := range k.ordering {
			s, _ := blockStats{k.table, at.file, block}.of(k.exprs[i])
			first, last := s.Min, s.Upper()
			if order.Descending {
				first, last = last, first
			}
			knowFirst, knowLast := !first.IsNull(), !last.IsNull()
			if s.AllNull || !s.NoNulls && order.NullsFirst {
				first, knowFirst = layout.Null(), true
			}
			if s.AllNull || !s.NoNulls && !order.NullsFirst {
				last, knowLast = layout.Null(), true
			}
			// Each key is bounded alone, so the corners of the box bound the compound key.
			if knowFirst && len(box.First) == i {
				box.First = append(box.First, first)
			}
			if knowLast && len(box.Last) == i {
				box.Last = append(box.Last, last)
			}
			loose = loose || !s.AllNull && (s.MayBeNaN || !s.NullsCounted || !knowFirst || !knowLast)
		}
		extent = k.union(extent, box)
	}
	return extent, loose
}

// readExtent returns a file's first and last key, from its rows.
func (k keyed) readExtent(ctx context.Context, f *file) (layout.Bounds, error) {
	used := plan.ColumnsOf(k.exprs...)
	program, err := eval.Compile(k.exprs, used)
	if err != nil {
		return noRows, err
	}
	extent := noRows
	err = visitRows(ctx, k.table, f.whole(), ordinalsOf(k.table, used), func(batch arrow.RecordBatch) error {
		columns, err := program.Eval(eval.Env{Allocator: memory.DefaultAllocator}, batch)
		if err != nil {
			return err
		}
		defer datafile.Batch{Columns: columns}.Release()
		compare, err := keys.NewComparator(columns, columns, k.ordering)
		if err != nil {
			return err
		}
		first, last := 0, 0
		for row := range int(batch.NumRows()) {
			if compare(row, last) > 0 {
				last = row
			} else if compare(row, first) < 0 {
				first = row
			}
		}
		extent = k.union(extent, layout.Bounds{First: pointAt(columns, first), Last: pointAt(columns, last)})
		return nil
	})
	return extent, err
}

func pointAt(columns []arrow.Array, row int) layout.Point {
	point := make(layout.Point, len(columns))
	for i, c := range columns {
		point[i] = eval.ValueAt(c, row)
	}
	return point
}

// reach returns the first and the last partition in which a key within the extent may belong.
func reach(r *layout.Range, extent layout.Bounds) (first, last int) {
	points, ordering := r.Points(), r.Ordering()
	first = sort.Search(len(points), func(i int) bool {
		c := ordering.Compare(extent.First, points[i])
		return c < 0 || c == 0 && len(extent.First) < len(ordering)
	})
	return first, r.Locate(extent.Last)
}

// fits reports whether an extent lies inside one partition, and inside the bounds claimed for it.
func (k keyed) fits(extent layout.Bounds, r *layout.Range, partition int) bool {
	if extent.Empty {
		return true
	}
	if first, last := reach(r, extent); first != partition || last != partition {
		return false
	}
	if r.Bounds() == nil {
		return true
	}
	claimed := r.Bounds()[partition]
	both := k.union(claimed, extent)
	return !claimed.Empty && slices.Equal(both.First, claimed.First) && slices.Equal(both.Last, claimed.Last)
}

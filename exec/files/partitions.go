package files

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A layoutField is what the partition values of all the files have in common for one column: split points that no file
// crosses, or a number of Iceberg buckets that divides every file's.
type layoutField struct {
	column  int
	points  []layout.Point
	buckets int
}

func (f layoutField) partitions() int { return max(f.buckets, len(f.points)+1) }

// coarsen merges partitions. Equal keys stay together, so only pruning and parallelism suffer.
func (f *layoutField) coarsen() {
	for divisor := 2; f.buckets > 0; divisor++ {
		if f.buckets%divisor == 0 {
			f.buckets /= divisor
			return
		}
	}
	for i := range len(f.points) / 2 {
		f.points[i] = f.points[2*i+1]
	}
	f.points = f.points[:len(f.points)/2]
}

// storedPartitioning returns the layout that the files' partition values prove, which has no Layout if they prove none.
// It claims only what holds for all of the files, however the table was partitioned when each was written.
func (d *Dataset) storedPartitioning() (plan.Partitioning, error) {
	files := slices.DeleteFunc(slices.Clone(d.files), func(f *file) bool { return len(f.blocks()) == 0 })
	if len(files) == 0 {
		return plan.Partitioning{}, nil
	}
	var fields []layoutField
	for i, p := range files[0].partition {
		like := func(q snapshot.PartitionValue) bool {
			return q.Column == p.Column && (q.Buckets > 0) == (p.Buckets > 0)
		}
		switch {
		case slices.ContainsFunc(files[0].partition[:i], like):
		case p.Buckets > 0:
			fields = append(fields, layoutField{column: p.Column, buckets: commonBuckets(files, p.Column)})
		case !arrow.IsFloating(d.Columns()[p.Column].Type().ID()):
			fields = append(fields, layoutField{column: p.Column, points: commonPoints(files, p.Column)})
		}
	}
	// A product has a partition for every combination, whether or not a file has it.
	for limit := min(max(4*len(files), 1024), layout.MaxPartitions); ; {
		size, largest := 1.0, 0
		for i, f := range fields {
			if size *= float64(f.partitions()); f.partitions() >= fields[largest].partitions() {
				largest = i
			}
		}
		if size <= float64(limit) {
			break
		}
		fields[largest].coarsen()
	}
	var product []plan.Partitioning
	for _, f := range fields {
		if f.partitions() == 1 {
			continue
		}
		key := d.Columns()[f.column]
		field, err := plan.ByRange([]plan.SortKey{{Expr: key}}, f.points...)
		if f.buckets > 0 {
			field, err = plan.ByBucket(layout.IcebergBucket(), f.buckets, key)
		}
		if err != nil {
			return field, err
		}
		product = append(product, field)
	}
	if product == nil {
		return plan.Partitioning{}, nil
	}
	return plan.ByProduct(product...)
}

// bucketOf returns a file's Iceberg bucket of a column under the largest modulus that it has, or zeros.
func (f *file) bucketOf(column int) (bucket, buckets int) {
	for _, p := range f.partition {
		if p.Column == column && p.Buckets > buckets {
			bucket, buckets = p.Bucket, p.Buckets
		}
	}
	return bucket, buckets
}

func commonBuckets(files []*file, column int) (common int) {
	for _, f := range files {
		_, n := f.bucketOf(column)
		if n == 0 {
			return 1
		}
		for n != 0 {
			common, n = n, common%n
		}
	}
	return common
}

// commonPoints opens a partition at the start of each value, day or prefix that is not within an earlier one, as a day is
// within the month of an older spec. Nulls come last.
func commonPoints(files []*file, column int) (points []layout.Point) {
	type interval struct{ low, high layout.Value }
	var intervals []interval
	seen := map[interval]bool{}
	for _, f := range files {
		var known []snapshot.PartitionValue
		for _, p := range f.partition {
			if p.Column == column && p.Buckets == 0 {
				known = append(known, p)
			}
		}
		if known == nil {
			return nil
		}
		in := interval{known[0].Min, known[0].Max}
		for _, p := range known[1:] {
			in = interval{extreme(in.low, p.Min, 1), extreme(in.high, p.Max, -1)}
		}
		if !seen[in] {
			seen[in], intervals = true, append(intervals, in)
		}
	}
	var order layout.Order
	slices.SortFunc(intervals, func(a, b interval) int { return order.Compare(a.low, b.low) })
	reached := intervals[0].high
	for _, in := range intervals[1:] {
		if order.Compare(reached, in.low) < 0 {
			points = append(points, layout.Point{in.low})
		}
		if order.Compare(reached, in.high) < 0 {
			reached = in.high
		}
	}
	return points
}

// placeByFields places each file by every field of a layout with keys.
func (d *Dataset) placeByFields(ctx context.Context, p plan.Partitioning) (placement, error) {
	ids, layouts := make(map[*file]int, len(d.files)), []layout.Layout(nil)
	for _, field := range p.Fields() {
		placed, err := d.placeByField(ctx, field)
		if _, isProduct := p.Layout.(*layout.Product); err != nil || !isProduct {
			return placed, err
		}
		for along, files := range placed.partitions {
			for _, f := range files {
				ids[f] = ids[f]*len(placed.partitions) + along
			}
		}
		layouts = append(layouts, placed.layout)
	}
	product, err := layout.NewProduct(layouts...)
	partitions := make([][]*file, p.Layout.Partitions())
	for _, f := range d.files {
		partitions[ids[f]] = append(partitions[ids[f]], f)
	}
	return placement{product, partitions}, err
}

func (d *Dataset) placeByField(ctx context.Context, p plan.Partitioning) (placement, error) {
	if r, ok := p.Layout.(*layout.Range); ok {
		return keyedBy(d.base, p.SortKeys()).assign(ctx, r, d.files)
	}
	n := p.Layout.Partitions()
	if n == 1 {
		return placement{p.Layout, [][]*file{d.files}}, nil
	}
	// Spark numbers its bucket files, and does not bucket by a partition column.
	if _, spark := p.Layout.(*layout.Hash); spark && !d.arePartitionColumns(plan.ColumnsOf(p.Keys...)) {
		buckets, err := byBucket(d.files, n)
		return placement{p.Layout, buckets}, err
	}
	ids := make([]int, len(d.files))
	err := inParallel(ctx, len(ids), func(i int) (err error) {
		var known bool
		if ids[i], known = d.files[i].statedBucket(d.base, p); !known {
			ids[i], err = d.firstBucket(ctx, d.files[i], p)
		}
		return err
	})
	buckets := make([][]*file, n)
	for i, f := range d.files {
		buckets[ids[i]] = append(buckets[ids[i]], f)
	}
	return placement{p.Layout, buckets}, err
}

func (d *Dataset) arePartitionColumns(columns []*plan.Column) bool {
	return !slices.ContainsFunc(d.files, func(f *file) bool {
		return slices.ContainsFunc(columns, func(c *plan.Column) bool {
			_, ok := f.constant(slices.Index(d.Columns(), c))
			return !ok
		})
	})
}

// constant returns the value that a file's partition gives a column in every row.
func (f *file) constant(column int) (layout.Value, bool) {
	for _, p := range f.partition {
		if p.Column == column && p.Constant {
			return p.Min, true
		}
	}
	return layout.Null(), false
}

// statedBucket returns the partition in which the metadata puts all of a file's rows, under a layout that hashes.
func (f *file) statedBucket(table *plan.Table, p plan.Partitioning) (int, bool) {
	b, ok := p.Layout.(*layout.Bucket)
	key, plain := p.Keys[0].(*plan.Column)
	if !ok || !plain || b.Function() != layout.IcebergBucket() {
		return 0, false
	}
	bucket, buckets := f.bucketOf(slices.Index(table.Columns(), key))
	return bucket % b.Partitions(), buckets > 0 && buckets%b.Partitions() == 0
}

// firstBucket returns the partition of a file's first row. That the others share it is checked before a scan.
func (d *Dataset) firstBucket(ctx context.Context, f *file, p plan.Partitioning) (int, error) {
	used := plan.ColumnsOf(p.Keys...)
	program, err := eval.Compile(p.Keys, used)
	if err != nil {
		return 0, err
	}
	rows := newScan(d.base, []span{f.whole()}, ordinalsOf(d.base, used), memory.DefaultAllocator)
	defer rows.Close()
	batch, err := rows.Read(ctx)
	if errors.Is(err, io.EOF) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	defer batch.Release()
	cols, err := program.Eval(eval.Env{Allocator: memory.DefaultAllocator}, batch)
	if err != nil {
		return 0, f.blame(err)
	}
	defer column.Release(cols)
	ids := make([]int32, batch.NumRows())
	if err := keys.Locate(p.Layout.(layout.Hashed), ids, cols...); err != nil || len(ids) == 0 {
		return 0, f.blame(err)
	}
	return int(ids[0]), nil
}

func ordinalsOf(table *plan.Table, columns []*plan.Column) []int {
	ordinals := make([]int, len(columns))
	for i, c := range columns {
		ordinals[i] = slices.Index(table.Columns(), c)
	}
	return ordinals
}

package files

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Layout says how a dataset's rows are laid out, in terms of [Dataset.Columns]. With neither Partitioning nor
// DeriveRange, a folder that [Sink] wrote has the layout that it recorded, a lake table that of its
// partitions unless it is given an Order, and any other dataset is a round robin.
type Layout struct {
	// Partitioning is declared if its Layout is not nil. Unless the dataset has one path for each partition, a range
	// layout places each file by its keys, and a hash layout by the bucket number in the name that Spark gave it.
	Partitioning plan.Partitioning
	// DeriveRange gives the keys of a range layout whose split points come from Parquet statistics.
	// Files whose keys touch or overlap share a partition.
	DeriveRange []plan.SortKey
	// Order is the order of the rows within each partition.
	Order []plan.SortKey
	// MaxPartitions bounds a round robin that was not declared, except that sorted files never share
	// a partition. 0 means GOMAXPROCS.
	MaxPartitions int
}

// Table returns the dataset as a table, whose source is a [*Source]. A range layout carries the real bounds of
// its partitions. What has not been proven here is checked before the table is scanned.
func (d *Dataset) Table(ctx context.Context, name string, l Layout) (*plan.Table, error) {
	table, err := d.base.WithName(name).WithOrder(l.Order...)
	if err != nil {
		return nil, err
	}
	declared := l.Partitioning.Layout != nil
	if len(l.DeriveRange) > 0 {
		if declared {
			return nil, errors.New("a layout cannot be both declared and derived")
		}
		if l.Partitioning, err = plan.ByRange(l.DeriveRange); err != nil {
			return nil, err
		}
	}
	groups, recorded := d.groups, false
	if l.Partitioning.Layout == nil && d.folder != "" {
		if groups, err = d.recall(ctx, &l); err != nil {
			return nil, err
		}
		recorded = groups != nil
	}
	stored := l.Partitioning.Layout == nil && len(l.Order) == 0
	if stored {
		if l.Partitioning, err = d.storedPartitioning(); err != nil {
			return nil, err
		}
	}
	if len(l.DeriveRange) > 0 && groups == nil {
		groups = slices.Collect(slices.Chunk(d.files, 1))
	}
	if _, sampled := l.Partitioning.Layout.(*layout.Sampled); l.Partitioning.Layout != nil && (!sampled || !recorded) {
		if table, err = table.WithPartitioning(l.Partitioning); err != nil {
			return nil, err
		}
		l.Partitioning = table.Partitioning()
	}
	source := &Source{dataset: d}
	if l.Partitioning.Layout, source.partitions, err = d.place(ctx, l, groups, recorded); err != nil {
		return nil, err
	}
	if filled := countFilled(groups); len(l.DeriveRange) > 0 && len(source.partitions) < filled {
		source.notes = []string{fmt.Sprintf("%d files or paths give only %s, since their keys touch or overlap", filled, text.Count(len(source.partitions), "partition"))}
	}
	if table, err = table.WithPartitioning(l.Partitioning); err != nil {
		return nil, err
	}
	if table, err = table.WithOrder(l.Order...); err != nil {
		return nil, err
	}
	if stored {
		source.proven = table.Partitioning()
	}
	rows := int64(0)
	for _, f := range d.files {
		rows += f.rows()
	}
	return source.described(ctx, table.WithRows(rows).WithSource(source))
}

// place returns the layout and its partitions. groups is the files of each partition, where that is given.
func (d *Dataset) place(ctx context.Context, l Layout, groups [][]*file, recorded bool) (layout.Layout, [][]span, error) {
	if _, declared := l.Partitioning.Layout.(layout.RoundRobin); groups == nil && (declared || l.Partitioning.Layout == nil) {
		return d.deal(ctx, l)
	}
	placed, err := d.placeFiles(ctx, l, groups)
	if err != nil {
		return nil, nil, err
	}
	partitions := make([][]span, len(placed.partitions))
	for p, files := range placed.partitions {
		if len(l.Order) > 0 && len(files) > 1 && !recorded {
			if files, err = keyedBy(d.base, l.Order).chainFiles(ctx, files); err != nil {
				return nil, nil, err
			}
		}
		partitions[p] = wholeFiles(files)
	}
	return placed.layout, partitions, nil
}

func (d *Dataset) placeFiles(ctx context.Context, l Layout, groups [][]*file) (placement, error) {
	declared, k := l.Partitioning.Layout, keyedBy(d.base, l.Partitioning.SortKeys())
	if len(l.DeriveRange) > 0 {
		if err := k.requireStatistics(d.files); err != nil {
			return placement{}, err
		}
		return k.recoverPoints(ctx, groups)
	}
	if groups != nil && declared != nil && declared.Partitions() != len(groups) {
		return placement{}, fmt.Errorf("the layout has %d partitions, but %d paths are given", declared.Partitions(), len(groups))
	}
	switch declared := declared.(type) {
	case nil:
		unknown, err := layout.NewRoundRobin(len(groups))
		return placement{unknown, groups}, err
	case *layout.Sampled:
		return k.recoverPoints(ctx, groups)
	case *layout.Range:
		if groups != nil {
			return k.bound(declared, groups)
		}
	}
	if groups != nil {
		return placement{declared, groups}, nil
	}
	return d.placeByFields(ctx, l.Partitioning)
}

// bucketName matches the digits between a name's last underscore and the dot after them, as Spark reads its own.
var bucketName = regexp.MustCompile(`^.*_(\d+)(?:\..*)?$`)

// hiveBucketName matches 000001_0 and 000001_0_copy_1, where the bucket comes first and the attempt after it.
var hiveBucketName = regexp.MustCompile(`^(\d{6})_\d{1,4}(?:\D.*)?$`)

func byBucket(files []*file, n int) ([][]*file, error) {
	buckets := make([][]*file, n)
	for _, f := range files {
		match := hiveBucketName.FindStringSubmatch(filepath.Base(f.path))
		if match == nil {
			match = bucketName.FindStringSubmatch(filepath.Base(f.path))
		}
		switch {
		case match == nil && f.rows() == 0:
			match = []string{"", "0"}
		case match == nil:
			return nil, fmt.Errorf("%s: its name has no bucket number, as in part-00000-x_00003.parquet; "+
				"give one path for each partition instead: from ('...', '...')", f.path)
		}
		bucket, err := strconv.Atoi(match[1])
		if err != nil || bucket >= n {
			return nil, fmt.Errorf("%s: its name puts it in bucket %s, but the layout has only %d", f.path, match[1], n)
		}
		buckets[bucket] = append(buckets[bucket], f)
	}
	return buckets, nil
}

// deal spreads the blocks of the files over a round robin.
func (d *Dataset) deal(ctx context.Context, l Layout) (layout.Layout, [][]span, error) {
	files := d.files
	if len(files) == 0 {
		l.Order = nil
	}
	if len(l.Order) > 0 {
		files = keyedBy(d.base, l.Order).sortFiles(files)
	}
	if declared := l.Partitioning.Layout; declared != nil {
		n := declared.Partitions()
		if len(l.Order) > 0 && len(files) <= n {
			return declared, pad(dealSorted(files, n/len(files)), n), nil
		}
		var err error
		if len(l.Order) > 0 {
			files, err = keyedBy(d.base, l.Order).chainFiles(ctx, files)
		}
		return declared, pad(dealBlocks(files, n), n), err
	}
	most := l.MaxPartitions
	if most <= 0 {
		most = runtime.GOMAXPROCS(0)
	}
	partitions := dealBlocks(files, most)
	if len(l.Order) > 0 {
		partitions = dealSorted(files, max(most/len(files), 1))
	}
	unknown, err := layout.NewRoundRobin(len(partitions))
	return unknown, partitions, err
}

func pad(partitions [][]span, n int) [][]span {
	return append(partitions, make([][]span, n-len(partitions))...)
}

// dealSorted keeps files apart, because sorted files are not sorted once they are joined end to end.
func dealSorted(files []*file, each int) (partitions [][]span) {
	for i := range files {
		partitions = append(partitions, dealBlocks(files[i:i+1], each)...)
	}
	return partitions
}

// dealBlocks cuts the files, in their order, into at least one and at most n runs of about equal rows.
func dealBlocks(files []*file, n int) [][]span {
	var rowsLeft, filled int64
	blocksLeft := 0
	for _, f := range files {
		rowsLeft, blocksLeft = rowsLeft+f.rows(), blocksLeft+len(f.blocks())
	}
	partitions := [][]span{nil}
	add := func(at span) { partitions[len(partitions)-1] = append(partitions[len(partitions)-1], at) }
	for _, f := range files {
		run := span{file: f}
		for block, rows := range f.blocks() {
			spare := n - len(partitions)
			if share := (filled + rowsLeft) / int64(spare+1); filled > 0 && spare > 0 && (filled+rows/2 >= share || blocksLeft <= spare) {
				if run.from < run.to {
					add(run)
				}
				partitions, filled, run.from = append(partitions, nil), 0, block
			}
			run.to, filled, rowsLeft, blocksLeft = block+1, filled+rows, rowsLeft-rows, blocksLeft-1
		}
		add(run)
	}
	return partitions
}

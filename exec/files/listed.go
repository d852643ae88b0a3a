package files

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/plan"
)

// listing is what a table's metadata says of a Parquet file that has not been opened. Its blocks are equal shares of
// the file, each with the statistics of the whole, so it is placed and pruned as an opened file is.
type listing struct {
	dataset *Dataset
	entry   *snapshot.File
	blocks  []int64

	mu     sync.Mutex
	opened *file
}

// storedColumn is one of a table's columns in the snapshot that it comes from.
type storedColumn struct {
	snapshot.Column
	position int
}

const (
	shareRows = 256 << 10
	maxShares = 1 << 10
	// guessedRowBytes gives rows to a file whose metadata has only its size.
	guessedRowBytes = 32
)

// adopt makes a snapshot's files the dataset's. Declared columns are taken from the snapshot's by name.
func (d *Dataset) adopt(name string, s *store.Store, table *snapshot.Table, declared *arrow.Schema, rowBytes float64) (err error) {
	fields := make([]arrow.Field, len(table.Columns))
	for i, c := range table.Columns {
		fields[i] = arrow.Field{Name: c.Name, Type: c.Type, Nullable: !c.Required}
		if c.Type == nil {
			fields[i].Type = arrow.Null
		}
	}
	d.snapshotSchema = arrow.NewSchema(fields, nil)
	if declared == nil {
		declared = d.snapshotSchema
	}
	if d.base, err = plan.NewTable(name, declared); err != nil {
		return store.Blame(name, err)
	}
	own, ordinals := namesOf(d.snapshotSchema), slices.Repeat([]int{-1}, len(fields))
	for i, c := range d.Columns() {
		position, err := findColumn(own, d.snapshotSchema, c.Name())
		if err != nil {
			return store.Blame(name, err)
		}
		stored := table.Columns[position]
		if stored.Type == nil {
			return fmt.Errorf("%s: column %q needs %s, which is not supported; declare the other columns to read those alone", name, c.Name(), stored.Unsupported)
		}
		if err := checkReadable(c, stored.Type); err != nil {
			return store.Blame(name, err)
		}
		d.stored, ordinals[position] = append(d.stored, storedColumn{stored, position}), i
	}
	d.files = make([]*file, 0, len(table.Files))
	for i := range table.Files {
		entry := &table.Files[i]
		if entry.Rows == 0 {
			continue
		}
		f := &file{path: entry.Path, store: s, object: entry.Object, format: Parquet, listing: &listing{dataset: d, entry: entry, blocks: sharesOf(entry, rowBytes)}}
		for _, value := range entry.Partition {
			if c := ordinals[value.Column]; c >= 0 {
				if value, ok := retypePartition(value, d.stored[c].Type, d.Columns()[c].Type()); ok {
					value.Column = c
					f.partition = append(f.partition, value)
				}
			}
		}
		d.files = append(d.files, f)
	}
	return nil
}

func sharesOf(entry *snapshot.File, rowBytes float64) []int64 {
	rows := min(entry.Rows, 1<<40)
	if rows < 0 {
		rows = min(max(int64(float64(entry.Size)/rowBytes), 1), 1<<40)
	}
	shares := make([]int64, min((rows+shareRows-1)/shareRows, maxShares))
	for i := range shares {
		n := int64(len(shares))
		shares[i] = rows*int64(i+1)/n - rows*int64(i)/n
	}
	return shares
}

// retypePartition restates a partition value for a column that is declared with another type, if that changes no value.
func retypePartition(p snapshot.PartitionValue, from, to arrow.DataType) (_ snapshot.PartitionValue, ok bool) {
	if from == to || arrow.TypeEqual(from, to) {
		return p, true
	}
	if p.Constant {
		v, err := snapshot.Cast(p.Min, from, to)
		return snapshot.Identity(p.Column, v), err == nil && !mayRound(from, to) || err == nil && v.Compare(p.Min) == 0
	}
	low, lowFits := p.Min.As(to)
	high, highFits := p.Max.As(to)
	p.Min, p.Max = low, high
	return p, lowFits && highFits && arrow.IsSignedInteger(from.ID()) && arrow.IsSignedInteger(to.ID())
}

// stats returns what the metadata proves of a table's column, in the snapshot's type.
func (l *listing) stats(column int) (s parquetfile.Stats) {
	stored := &l.dataset.stored[column]
	if s.MayBeNaN = arrow.IsFloating(stored.Type.ID()); l.entry.Stats != nil {
		s = l.entry.Stats[stored.position]
	}
	if s.Nulls /= int64(len(l.blocks)); stored.Required {
		s.NoNulls, s.NullsCounted = true, true
	}
	return s
}

// load returns a listed file with its footer read and its columns found. Any other file is loaded already.
func (f *file) load(ctx context.Context) (*file, error) {
	l := f.listing
	if l == nil {
		return f, nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.opened != nil {
		return l.opened, nil
	}
	opened := &file{path: f.path, store: f.store, object: f.object, format: Parquet, partition: f.partition}
	if err := opened.open(ctx, CSVOptions{}, nil); err != nil {
		return nil, err
	}
	if l.entry.Rows >= 0 && l.entry.Rows != opened.rows() {
		return nil, fmt.Errorf("%s: it has %d rows, but the table lists it with %d", f.path, opened.rows(), l.entry.Rows)
	}
	if err := opened.bindStored(l.dataset, l.entry); err != nil {
		return nil, f.blame(err)
	}
	l.opened = opened
	return opened, nil
}

// load returns the blocks of the opened file that a span stands for. The spans that share out a file still do.
func (at span) load(ctx context.Context) (span, error) {
	opened, err := at.file.load(ctx)
	if err != nil || opened == at.file {
		return at, err
	}
	shares, blocks := len(at.file.blocks()), len(opened.blocks())
	return span{opened, at.from * blocks / shares, at.to * blocks / shares}, nil
}

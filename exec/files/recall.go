package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/exec/internal/manifest"
	"github.com/unshuffle-go/unshuffle/plan"
)

// recall fills l from the folder's record, and returns the files of each partition, or nil if there is no record.
func (d *Dataset) recall(ctx context.Context, l *Layout) ([][]*file, error) {
	record, err := d.readRecord(ctx)
	if err != nil || record == nil {
		return nil, err
	}
	groups, err := d.recorded(record)
	if err != nil {
		return nil, fmt.Errorf("%w; to read the files as they are, name them with a glob or remove %s", err, manifest.Name)
	}
	partitioning, order, err := record.Bind(d.storedColumns())
	if err != nil {
		return nil, fmt.Errorf("%s is corrupt: %w", store.Join(d.folder, manifest.Name), err)
	}
	if l.Partitioning = partitioning; len(l.Order) == 0 {
		l.Order = order
	}
	return groups, nil
}

// readRecord returns nil if the folder has no record.
func (d *Dataset) readRecord(ctx context.Context) (*manifest.Record, error) {
	path := store.Join(d.folder, manifest.Name)
	data, err := d.store.ReadFile(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return manifest.Parse(path, data)
}

// storedColumns finds the table's columns by the names that the files give them.
func (d *Dataset) storedColumns() func(name string) *plan.Column {
	first, stored := d.files[0], map[string]*plan.Column{}
	for i, c := range d.Columns() {
		if index := first.columns[i].index; index >= 0 {
			stored[first.data.Schema().Field(index).Name] = c
		}
	}
	return func(name string) *plan.Column { return stored[name] }
}

// recorded matches the folder's files to those of its record, one for one.
func (d *Dataset) recorded(record *manifest.Record) ([][]*file, error) {
	unlisted := make(map[string]*file, len(d.files))
	for _, f := range d.files {
		unlisted[f.path] = f
	}
	groups := make([][]*file, len(record.Partitions))
	for p, listed := range record.Partitions {
		for _, want := range listed {
			path := store.Join(d.folder, want.Name)
			switch f := unlisted[path]; {
			case f == nil:
				return nil, fmt.Errorf("%s: it was written with the folder, and is missing", path)
			case f.object.Size != want.Bytes:
				return nil, fmt.Errorf("%s: it has changed since the folder was written", path)
			default:
				groups[p] = append(groups[p], f)
			}
			delete(unlisted, path)
		}
	}
	for _, f := range d.files {
		if unlisted[f.path] != nil {
			return nil, fmt.Errorf("%s: it was added after the folder was written", f.path)
		}
	}
	return groups, nil
}

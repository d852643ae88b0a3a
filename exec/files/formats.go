package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/delta"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/iceberg"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

// A tableFormat keeps metadata that says which of the files in a table's folder hold its rows.
type tableFormat struct {
	name, article string
	// A folder is such a table if its subfolder marker has a file whose name contains markerFile.
	marker, markerFile string
	read               func(ctx context.Context, s *store.Store, root string) (*snapshot.Table, error)
}

const icebergSuffix = ".metadata.json"

var icebergFormat = &tableFormat{"Iceberg", "an", iceberg.MetadataFolder, icebergSuffix, iceberg.ReadLatest}

// Delta comes first, because Iceberg metadata that is kept beside its log may lag behind.
var tableFormats = []*tableFormat{
	{"Delta", "a", delta.LogFolder, "", delta.Read},
	{"Hudi", "a", ".hoodie", "hoodie.properties", func(_ context.Context, _ *store.Store, root string) (*snapshot.Table, error) {
		return nil, fmt.Errorf("%s is a Hudi table, which is not supported", root)
	}},
	icebergFormat,
}

func isMarker(folder string) bool {
	return slices.ContainsFunc(tableFormats, func(f *tableFormat) bool { return f.marker == folder })
}

// formatMarkedBy returns the format, if any, of a table that has a subfolder with such a file.
func formatMarkedBy(folder, file string) *tableFormat {
	for _, f := range tableFormats {
		if f.marker == folder && strings.Contains(file, f.markerFile) {
			return f
		}
	}
	return nil
}

// formatAt returns nil if a folder is not the root of a table.
func formatAt(ctx context.Context, s *store.Store, folder string) (found *tableFormat, err error) {
	for _, f := range tableFormats {
		marker := store.Join(folder, f.marker)
		err := s.Names(ctx, marker, func(name string) bool {
			found = formatMarkedBy(f.marker, name)
			return found == nil
		})
		if found != nil || err != nil {
			return found, store.Blame(marker, err)
		}
	}
	return nil, nil
}

func (f *tableFormat) errInside(path, root string) error {
	return fmt.Errorf("%s: these files belong to %s %s table, whose metadata says which of them hold its rows; read the table from '%s'",
		path, f.article, f.name, root)
}

// refuseTable keeps the files of a table from being read as plain files, which would bring deleted rows back.
func refuseTable(ctx context.Context, s *store.Store, path, folder string) error {
	format, err := formatAt(ctx, s, folder)
	if format != nil {
		return format.errInside(path, folder)
	}
	return err
}

// refuseInside is refuseTable for each folder above a path that may be looked into. plain remembers those that passed.
func refuseInside(ctx context.Context, s *store.Store, path, absolute string, plain map[string]bool) error {
	for folder, ok := store.Parent(absolute); ok && !plain[folder]; folder, ok = store.Parent(folder) {
		if err := refuseTable(ctx, s, path, folder); err != nil && !errors.Is(err, fs.ErrPermission) {
			return err
		}
		plain[folder] = true
	}
	return nil
}

// readSnapshot returns the table whose root, or whose Iceberg metadata file, is at a path. It is nil for any other path.
func readSnapshot(ctx context.Context, s *store.Store, path string) (*snapshot.Table, *tableFormat, error) {
	root, err := store.Absolute(path)
	if err != nil || path == "" {
		return nil, nil, err
	}
	if strings.HasSuffix(strings.TrimSuffix(path, ".gz"), icebergSuffix) {
		table, err := iceberg.Read(ctx, s, root)
		return table, icebergFormat, err
	}
	if _, isFile, err := s.RemoteFile(ctx, path); isFile || err != nil {
		return nil, nil, store.Blame(path, err)
	}
	format, err := formatAt(ctx, s, root)
	if format == nil {
		if cause := errors.Unwrap(err); cause != nil && (store.IsRemote(path) || errors.Is(err, fs.ErrPermission)) {
			return nil, nil, store.Blame(path, cause)
		}
		return nil, nil, nil // listing the path gives the better error
	}
	table, err := format.read(ctx, s, root)
	return table, format, err
}

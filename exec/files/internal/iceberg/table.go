package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	ice "github.com/apache/iceberg-go"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
)

type reader struct {
	store    *store.Store
	metadata *metadata
	locate   func(location string) (string, error)
	fields   []ice.NestedField
	columns  []snapshot.Column
}

// Read returns the current snapshot of the metadata file at an absolute path.
func Read(ctx context.Context, s *store.Store, path string) (_ *snapshot.Table, err error) {
	r := &reader{store: s}
	if r.metadata, err = readMetadata(ctx, s, path); err != nil {
		return nil, err
	}
	root := ""
	if folder, _ := store.Parent(path); filepath.Base(folder) == MetadataFolder {
		root, _ = store.Parent(folder)
	}
	r.locate = r.metadata.locator(root)
	if err := r.readSchema(); err != nil {
		return nil, store.Blame(path, err)
	}
	manifests, err := r.manifests(ctx, path)
	if err != nil {
		return nil, err
	}
	files := make([][]snapshot.File, len(manifests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(store.Parallelism(path))
	for i, manifest := range manifests {
		group.Go(func() error {
			return r.decode(ctx, manifest.FilePath(), func(data []byte) (err error) {
				files[i], err = r.files(manifest, data)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	table := &snapshot.Table{Columns: r.columns, Files: slices.Concat(files...)}
	slices.SortFunc(table.Files, func(a, b snapshot.File) int { return strings.Compare(a.Path, b.Path) })
	return table, nil
}

func (r *reader) readSchema() (err error) {
	defer datafile.Recover(&err)
	schema, err := r.metadata.currentSchema()
	if err != nil {
		return err
	}
	var mapping []ice.MappedField
	if err := json.Unmarshal([]byte(cmp.Or(r.metadata.Properties["schema.name-mapping.default"], "[]")), &mapping); err != nil {
		return fmt.Errorf("its name mapping is corrupt: %w", err)
	}
	r.fields = schema.Fields()
	for _, field := range r.fields {
		r.columns = append(r.columns, columnOf(field, mapping))
	}
	return nil
}

// decode hands the file at a location to read, and blames it for what goes wrong.
func (r *reader) decode(ctx context.Context, location string, read func(data []byte) error) error {
	path, err := r.locate(location)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	data, err := r.store.ReadFile(ctx, path)
	if err != nil {
		return err
	}
	return store.Blame(path, func() (err error) {
		defer datafile.Recover(&err)
		return read(data)
	}())
}

func (r *reader) manifests(ctx context.Context, path string) (manifests []ice.ManifestFile, err error) {
	current := r.metadata.CurrentSnapshot
	if current == nil || *current == -1 {
		return nil, nil
	}
	for _, s := range r.metadata.Snapshots {
		if s.ID != *current {
			continue
		}
		if s.ManifestList == "" {
			return nil, fmt.Errorf("%s: the Iceberg snapshot has no manifest list, which is not supported", path)
		}
		err = r.decode(ctx, s.ManifestList, func(data []byte) (err error) {
			manifests, err = ice.ReadManifestList(bytes.NewReader(data))
			if err == nil && len(manifests) == 0 && cmp.Or(s.Summary["total-data-files"], "0") != "0" {
				err = errors.New("it has no entry, but the snapshot has files")
			}
			if err != nil {
				return fmt.Errorf("the manifest list is corrupt: %w", err)
			}
			return nil
		})
		return manifests, err
	}
	return nil, fmt.Errorf("%s: its current snapshot, %d, is not among its snapshots", path, *current)
}

func (r *reader) files(manifest ice.ManifestFile, data []byte) ([]snapshot.File, error) {
	entries, err := ice.ReadManifest(manifest, bytes.NewReader(data), true)
	if err != nil {
		return nil, fmt.Errorf("the manifest is corrupt: %w", err)
	}
	// Avro that is cut off between two blocks is still valid.
	if added, kept := int(manifest.AddedDataFiles()), int(manifest.ExistingDataFiles()); len(entries) < added+kept {
		return nil, fmt.Errorf("the manifest has %d files, but the snapshot lists it with %d", len(entries), added+kept)
	}
	transforms := r.transforms(r.metadata.fieldsOf(manifest.PartitionSpecID()))
	files := make([]snapshot.File, len(entries))
	for i, entry := range entries {
		listed, f := entry.DataFile(), &files[i]
		if err := refuseUnsupported(listed); err != nil {
			return nil, err
		}
		if f.Path, err = r.locate(listed.FilePath()); err != nil {
			return nil, err
		}
		f.Size, f.Rows, f.Stats = listed.FileSizeBytes(), listed.Count(), r.statsOf(listed)
		values := listed.Partition()
		for _, t := range transforms {
			if stored, found := values[t.id]; found {
				if value, ok := t.partitionValue(stored, f.Stats[t.column]); ok {
					f.Partition = append(f.Partition, value)
				}
			}
		}
	}
	return files, nil
}

func refuseUnsupported(f ice.DataFile) error {
	const advice = "compacting the table rewrites its files without them"
	switch format := strings.ToLower(string(f.FileFormat())); {
	case format == "puffin":
		return fmt.Errorf("the Iceberg table has delete files with deletion vectors, which are not supported; %s", advice)
	case f.ContentType() == ice.EntryContentPosDeletes:
		return fmt.Errorf("the Iceberg table has position delete files, which are not supported; %s", advice)
	case f.ContentType() == ice.EntryContentEqDeletes:
		return fmt.Errorf("the Iceberg table has equality delete files, which are not supported; %s", advice)
	case format != "parquet":
		return fmt.Errorf("the Iceberg table has %.20s files, and only Parquet is supported", f.FileFormat())
	case len(f.KeyMetadata()) > 0:
		return errors.New("the Iceberg table has encrypted files, which are not supported")
	}
	return nil
}

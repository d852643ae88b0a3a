package files

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/hive"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/layout"
)

// folderKeys returns the name=value folders that give the table a column.
func folderKeys(e expansion, declared *arrow.Schema) ([]hive.Key, error) {
	paths := make([]string, len(e.files))
	for i, f := range e.files {
		paths[i] = f.path
	}
	wanted := func(string) bool { return true }
	if declared != nil {
		own := namesOf(declared)
		wanted = func(name string) bool { return len(own.find(name)) == 1 }
	}
	return hive.Keys(paths, e.below, wanted)
}

// withFolderColumns adds the keys that the files do not store themselves.
func withFolderColumns(schema *arrow.Schema, keys []hive.Key) *arrow.Schema {
	fields, own := schema.Fields(), namesOf(schema)
	for _, key := range keys {
		if own.find(key.Name) == nil {
			fields = append(fields, arrow.Field{Name: key.Name, Type: key.Type(), Nullable: true})
		}
	}
	return arrow.NewSchema(fields, nil)
}

// withoutFolderColumns returns the declared columns that a file has to supply.
func withoutFolderColumns(declared *arrow.Schema, keys []hive.Key) *arrow.Schema {
	if declared == nil || keys == nil {
		return declared
	}
	fields, own := declared.Fields(), namesOf(declared)
	for _, key := range keys {
		fields[own.find(key.Name)[0]].Type = nil
	}
	return arrow.NewSchema(slices.DeleteFunc(fields, func(f arrow.Field) bool { return f.Type == nil }), nil)
}

// addFolderValues gives each file the values of its folders, in the types of a schema that has their columns.
func addFolderValues(files []*file, keys []hive.Key, schema *arrow.Schema) error {
	own := namesOf(schema)
	for _, key := range keys {
		column := own.find(key.Name)[0]
		values, blamed, err := key.Values(schema.Field(column).Type)
		if err != nil {
			if files[blamed].data != nil && namesOf(files[blamed].data.Schema()).find(key.Name) != nil {
				continue // the files have the column, and its folders are only names
			}
			return files[blamed].blame(err)
		}
		for i, f := range files {
			f.partition = append(f.partition, snapshot.Identity(column, values[i]))
		}
	}
	return nil
}

// dropUnproven forgets a folder's value for a column that the file stores too, unless the file's statistics agree with it.
func (f *file) dropUnproven() {
	claimed := f.partition
	f.partition = nil
	f.partition = slices.DeleteFunc(claimed, func(p snapshot.PartitionValue) bool {
		for block := 0; f.columns[p.Column].index >= 0 && block < len(f.blocks()); block++ {
			s := f.stats(block, p.Column)
			same := func(v layout.Value) bool { return v.Compare(p.Min) == 0 }
			if s.AllNull != p.Min.IsNull() || !s.AllNull && (!s.NoNulls || !same(s.Min) || !same(s.Upper())) {
				return true
			}
		}
		return false
	})
}

// listFolders makes a tree of Parquet files with declared columns a snapshot, so that a file is opened only when it
// is read. It reports false for a tree that has to be opened whole: of other files, or of files that store a key.
func (d *Dataset) listFolders(ctx context.Context, s *store.Store, path string, keys []hive.Key, declared *arrow.Schema) (bool, error) {
	if slices.ContainsFunc(d.files, func(f *file) bool {
		extension, _ := datafile.Extension(f.path)
		return extensions[extension] != Parquet
	}) {
		return false, nil
	}
	rowBytes, ok := d.probe(ctx, keys, withoutFolderColumns(declared, keys))
	if !ok {
		return false, nil
	}
	if err := addFolderValues(d.files, keys, declared); err != nil {
		return false, err
	}
	table := &snapshot.Table{Files: make([]snapshot.File, len(d.files))}
	for _, field := range declared.Fields() {
		table.Columns = append(table.Columns, declaredColumn(field))
	}
	for _, p := range d.files[0].partition {
		table.Columns[p.Column].StoredNames = nil
	}
	given := d.files
	for i, f := range given {
		table.Files[i] = snapshot.File{Object: f.object, Rows: -1, Partition: f.partition}
	}
	if err := d.adopt(path, s, table, declared, rowBytes); err != nil {
		return false, err
	}
	for i, f := range d.files {
		f.path = given[i].path
	}
	return true, nil
}

func declaredColumn(field arrow.Field) snapshot.Column {
	return snapshot.Column{Name: field.Name, Type: field.Type, ID: snapshot.NoID, StoredNames: []string{field.Name}}
}

// probe opens files, from the last, until it has seen every column: a misspelt one must not pass for one that was added
// later. It returns the bytes of a row. A file that cannot be opened is left for the scan that reads it to report.
func (d *Dataset) probe(ctx context.Context, keys []hive.Key, wanted *arrow.Schema) (rowBytes float64, ok bool) {
	const mostProbes = 64
	missing := wanted.Fields()
	var bytes, rows int64
	for i := range min(len(d.files), mostProbes) {
		f := *d.files[len(d.files)-1-i*len(d.files)/min(len(d.files), mostProbes)]
		if f.format = Parquet; f.open(ctx, CSVOptions{}, nil) != nil {
			continue
		}
		own := namesOf(f.data.Schema())
		if slices.ContainsFunc(keys, func(key hive.Key) bool { return own.find(key.Name) != nil }) {
			return 0, false
		}
		bytes, rows = bytes+f.object.Size, rows+f.rows()
		if missing = slices.DeleteFunc(missing, func(field arrow.Field) bool { return own.find(field.Name) != nil }); len(missing) == 0 && rows > 0 {
			return float64(bytes) / float64(rows), true
		}
	}
	return 0, false
}

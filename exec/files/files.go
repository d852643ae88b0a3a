// Package files makes tables of Parquet, Arrow IPC, CSV and JSON lines files, and writes results as folders of Parquet.
//
// [Open] finds the files and learns their columns. [Dataset.Table] then places them in partitions, under a
// layout that is declared, derived from Parquet statistics, or recorded in the folder by an earlier [Sink].
//
// A path may be on disk or at s3://. It may also be a Delta or Iceberg table, or a tree of name=value folders,
// whose partitions then give the layout.
//
// A table is a snapshot. Files that appear later are not part of it, and reading one that has changed is an error.
package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/csvfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/hive"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options says how to read files. The zero Options learns everything from them.
type Options struct {
	// Schema declares the table's columns. Each is found in every file by its name, ignoring case where that
	// leaves one match, and is converted to its declared type. A file's other columns are ignored.
	// A nullable column that only some of the files have is null in the others.
	Schema *arrow.Schema
	CSV    CSVOptions
	// S3Credentials says how requests to S3 are signed: with keys from the "environment" or the AWS profile, which is
	// the default; with the role of the "instance" that this runs on; or not at all, if it is "anonymous".
	S3Credentials string
}

// CSVOptions settles what a CSV file leaves open. A field that is not set is worked out from the file.
type CSVOptions struct {
	// Delimiter separates cells.
	Delimiter rune
	// Header says whether a row of column names comes first. Without one, columns are taken in their
	// declared order, or are named column1, column2 and so on.
	Header *bool
	// Skip is the number of lines to pass over at the start of each file.
	Skip *int
	// Footer is the number of rows to drop at the end of each file.
	Footer *int
	// Null is the text that stands for null. Once it is set, an empty cell of a string column is an empty string.
	Null *string
	// Decimal is the decimal mark: '.' or ','.
	Decimal rune
	// DateOrder is "dmy" or "mdy", for dates that end with their year.
	DateOrder string
	// Escape is the character before a quote inside a quoted cell, such as the backslash that Spark writes. Otherwise a quote is written twice.
	Escape rune
	// EmptyRows is "keep" or "drop": whether a row whose cells are all empty is a row of nulls.
	EmptyRows string
}

// Dataset is a set of opened files with the same columns. It holds no file handle.
type Dataset struct {
	files  []*file
	groups [][]*file // the files of each path given to OpenPartitions
	folder string    // set if the files are the whole of one folder
	base   *plan.Table
	store  *store.Store
	// holders has, for each lower-case name, the columns of a file that has it. It is set when first needed.
	holders map[string]*arrow.Schema
	// For files that are listed, these are the columns of their snapshot, and each of the table's among them.
	snapshotSchema *arrow.Schema
	stored         []storedColumn
	// tableFormat is Delta, Iceberg or Hive, or empty for plain files.
	tableFormat string
}

// Open opens a file, the files that match a glob, those in a folder and its subfolders, or the current snapshot of a
// Delta or Iceberg table. It reads the metadata of Parquet and IPC files, and the whole of text files. Of a snapshot it
// opens no data file.
func Open(ctx context.Context, path string, options Options) (*Dataset, error) {
	d, declared, err := newDataset(options)
	if err != nil {
		return nil, err
	}
	table, format, err := readSnapshot(ctx, d.store, path)
	switch {
	case err != nil:
	case table != nil && options.CSV != (CSVOptions{}):
		err = fmt.Errorf("%s is %s %s table, so options for CSV do not apply", path, format.article, format.name)
	case table != nil:
		d.tableFormat = format.name
		err = d.adopt(path, d.store, table, declared, guessedRowBytes)
	default:
		err = d.openPath(ctx, path, options.CSV, declared)
	}
	if err != nil {
		return nil, err
	}
	return d, nil
}

// newDataset also returns the declared columns in their canonical types.
func newDataset(options Options) (*Dataset, *arrow.Schema, error) {
	declared, err := canonicalSchema(options.Schema)
	return &Dataset{store: store.New(store.Credentials(options.S3Credentials))}, declared, cmp.Or(csvfile.Options(options.CSV).Validate(), err)
}

func (d *Dataset) openPath(ctx context.Context, path string, csv CSVOptions, declared *arrow.Schema) error {
	found, err := expand(ctx, d.store, path)
	if err != nil {
		return err
	}
	keys, err := folderKeys(found, declared)
	if err != nil {
		return err
	}
	if d.files = found.files; keys != nil {
		d.tableFormat = "Hive"
	} else if found.isFolder {
		d.folder = path
	}
	if keys != nil && declared != nil && csv == (CSVOptions{}) {
		if listed, err := d.listFolders(ctx, d.store, path, keys, declared); listed || err != nil {
			return err
		}
	}
	return d.openFiles(ctx, csv, declared, keys)
}

// OpenPartitions opens one file, glob or folder for each partition, in order.
func OpenPartitions(ctx context.Context, partitions []string, options Options) (*Dataset, error) {
	if len(partitions) == 0 {
		return nil, errors.New("a table needs at least one path")
	}
	d, declared, err := newDataset(options)
	if err != nil {
		return nil, err
	}
	counts := make([]int, len(partitions))
	for i, partition := range partitions {
		found, err := expand(ctx, d.store, partition)
		if err != nil {
			return nil, err
		}
		d.files, counts[i] = append(d.files, found.files...), len(found.files)
	}
	if err := d.openFiles(ctx, options.CSV, declared, nil); err != nil {
		return nil, err
	}
	rest := d.files
	for _, n := range counts {
		d.groups, rest = append(d.groups, rest[:n:n]), rest[n:]
	}
	return d, nil
}

// Columns returns the columns of the dataset's tables, in which a [Layout] is written.
func (d *Dataset) Columns() []*plan.Column { return d.base.Columns() }

func (d *Dataset) openFiles(ctx context.Context, csv CSVOptions, schema *arrow.Schema, keys []hive.Key) (err error) {
	if err := d.identify(ctx, csv); err != nil {
		return err
	}
	inFiles := withoutFolderColumns(schema, keys)
	if err := d.eachFile(ctx, func(f *file) error { return f.open(ctx, csv, inFiles) }); err != nil {
		return err
	}
	if err := settleText(d.files, schema); err != nil {
		return err
	}
	if schema == nil {
		if schema, err = commonSchema(d.files, keys != nil); err != nil {
			return err
		}
		schema = withFolderColumns(schema, keys)
	}
	if d.base, err = plan.NewTable(d.files[0].path, schema); err != nil {
		return err
	}
	if err := addFolderValues(d.files, keys, d.base.Schema()); err != nil {
		return err
	}
	return d.bind()
}

func (d *Dataset) eachFile(ctx context.Context, do func(*file) error) error {
	return inParallelBy(ctx, store.Parallelism(d.files[0].path), len(d.files), func(i int) error { return do(d.files[i]) })
}

// identify learns each file's format, so that a stray file is named as such before anything tries to parse it.
func (d *Dataset) identify(ctx context.Context, csv CSVOptions) error {
	if err := d.eachFile(ctx, func(f *file) error { return f.identify(ctx) }); err != nil {
		return err
	}
	first := d.files[0]
	for _, f := range d.files {
		if f.format != first.format {
			return fmt.Errorf("%s is %s but %s is %s, and a table has one format; choose its files with a glob",
				first.path, first.format, f.path, f.format)
		}
	}
	if first.format != CSV && csv != (CSVOptions{}) {
		return fmt.Errorf("%s is %s, so options for CSV do not apply", first.path, first.format)
	}
	return nil
}

// inParallel calls do for 0 to n-1. Of several errors it returns the one with the lowest number, so that messages are stable.
func inParallel(ctx context.Context, n int, do func(i int) error) error {
	return inParallelBy(ctx, runtime.GOMAXPROCS(0), n, do)
}

func inParallelBy(ctx context.Context, width, n int, do func(i int) error) error {
	var workers sync.WaitGroup
	var taken atomic.Int64
	errs := make([]error, n)
	work := func() {
		for i := taken.Add(1) - 1; i < int64(n) && ctx.Err() == nil; i = taken.Add(1) - 1 {
			if errs[i] = do(int(i)); errs[i] != nil {
				taken.Store(int64(n))
			}
		}
	}
	for range min(n, width) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return cmp.Or(ctx.Err(), cmp.Or(errs...))
}

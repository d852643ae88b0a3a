// Package files makes tables of Parquet, Arrow IPC, CSV and JSON lines files, and writes results as folders of Parquet.
//
// [Open] finds the files and learns their columns. [Dataset.Table] then places them in partitions, under a
// layout that is declared, derived from Parquet statistics, or recorded in the folder by an earlier [Sink].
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
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options says how to read files. The zero Options learns everything from them.
type Options struct {
	// Schema declares the table's columns. Each is found in every file by its name, ignoring case where that
	// leaves one match, and is converted to its declared type. A file's other columns are ignored.
	Schema *arrow.Schema
	CSV    CSVOptions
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
}

// Open opens a file, the files that match a glob, or those in a folder and its subfolders.
// It reads the metadata of Parquet and IPC files, and the whole of text files.
func Open(ctx context.Context, path string, options Options) (*Dataset, error) {
	paths, isFolder, err := expand(path)
	if err != nil {
		return nil, err
	}
	d, err := openFiles(ctx, paths, options)
	if err == nil && isFolder {
		d.folder = path
	}
	return d, err
}

// OpenPartitions opens one file, glob or folder for each partition, in order.
func OpenPartitions(ctx context.Context, partitions []string, options Options) (*Dataset, error) {
	if len(partitions) == 0 {
		return nil, errors.New("a table needs at least one path")
	}
	var all []string
	counts := make([]int, len(partitions))
	for i, partition := range partitions {
		paths, _, err := expand(partition)
		if err != nil {
			return nil, err
		}
		all, counts[i] = append(all, paths...), len(paths)
	}
	d, err := openFiles(ctx, all, options)
	if err != nil {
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

func openFiles(ctx context.Context, paths []string, options Options) (*Dataset, error) {
	if err := csvfile.Options(options.CSV).Validate(); err != nil {
		return nil, err
	}
	d := &Dataset{files: make([]*file, len(paths))}
	schema, err := canonicalSchema(options.Schema)
	if err != nil {
		return nil, err
	}
	if err := d.identify(ctx, paths, options.CSV); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, len(paths), func(i int) error { return d.files[i].open(ctx, options.CSV, schema) }); err != nil {
		return nil, err
	}
	if err := settleText(d.files, schema); err != nil {
		return nil, err
	}
	if schema == nil {
		if schema, err = commonSchema(d.files); err != nil {
			return nil, err
		}
	}
	if d.base, err = plan.NewTable(paths[0], schema); err != nil {
		return nil, err
	}
	for i, f := range d.files {
		if i > 0 && f.data.Schema() == d.files[i-1].data.Schema() {
			f.columns = d.files[i-1].columns
		} else if err := f.bind(d.base); err != nil {
			return nil, f.blame(err)
		}
	}
	return d, nil
}

// identify learns each file's format, so that a stray file is named as such before anything tries to parse it.
func (d *Dataset) identify(ctx context.Context, paths []string, csv CSVOptions) error {
	err := inParallel(ctx, len(paths), func(i int) (err error) {
		d.files[i], err = identify(paths[i])
		return err
	})
	if err != nil {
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
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		workers.Go(work)
	}
	work()
	workers.Wait()
	return cmp.Or(ctx.Err(), cmp.Or(errs...))
}

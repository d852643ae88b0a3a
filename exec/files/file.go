package files

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/csvfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/ipcfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/jsonfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// Format is a file format.
type Format string

// The formats that can be read.
const (
	Parquet Format = "parquet"
	Arrow   Format = "arrow" // Arrow IPC, as a file or as a stream
	CSV     Format = "csv"
	JSON    Format = "json" // JSON lines
)

var extensions = map[string]Format{
	".parquet": Parquet, ".parq": Parquet, ".pq": Parquet,
	".arrow": Arrow, ".arrows": Arrow, ".ipc": Arrow, ".feather": Arrow,
	".csv": CSV, ".tsv": CSV, ".psv": CSV, ".tab": CSV, ".txt": CSV, ".tbl": CSV, ".dat": CSV, "": CSV,
	".json": JSON, ".jsonl": JSON, ".ndjson": JSON,
}

// file is one file as it was when it was opened.
type file struct {
	path    string // as the user gave it
	store   *store.Store
	object  store.Object
	format  Format
	data    datafile.File
	columns []binding // for each column of the table
	// partition is what the file's folders, or its table's metadata, say of the table's columns.
	partition []snapshot.PartitionValue
	// listing stands in for data and columns in a file that is opened only when it is read.
	listing *listing
}

// identify takes a file's format from its first bytes, or else from its extension.
func (f *file) identify(ctx context.Context) error {
	extension, _ := datafile.Extension(filepath.Base(f.path))
	if f.format = extensions[extension]; f.format == Parquet && store.IsRemote(f.path) {
		return nil // not worth a request
	}
	handle, err := f.store.Open(ctx, f.object)
	if err != nil {
		return f.blame(err)
	}
	defer handle.Close()
	head := make([]byte, 8)
	if _, err := handle.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return f.blame(err)
	}
	switch {
	case (bytes.HasPrefix(head, []byte("PAR1")) || bytes.HasPrefix(head, []byte("PARE"))) && head[4] < ' ' && head[4] != '\t' && head[4] != '\n' && head[4] != '\r': // and not a column named PAR1
		f.format = Parquet
		_ = f.readMetadata(ctx, handle, CSVOptions{}, nil) // which saves opening it again; if it fails, open says why
	case bytes.HasPrefix(head, []byte("ARROW1\x00")), bytes.HasPrefix(head, []byte("\xff\xff\xff\xff")):
		f.format = Arrow
	case f.format == "":
		return fmt.Errorf("%s: it is not Parquet or Arrow IPC, and is not named as CSV or JSON lines are", f.path)
	}
	return nil
}

func (f *file) blame(err error) error { return store.Blame(f.path, err) }

// footerBytes is the first guess at a footer, where each read is a request.
const footerBytes = 16 << 10

func (f *file) open(ctx context.Context, csv CSVOptions, declared *arrow.Schema) error {
	if f.data != nil {
		return nil
	}
	handle, err := f.store.Open(ctx, f.object)
	if err != nil {
		return f.blame(err)
	}
	defer handle.Close()
	return f.blame(f.readMetadata(ctx, handle, csv, declared))
}

// readMetadata sets f.data, unless it fails.
func (f *file) readMetadata(ctx context.Context, handle store.Handle, csv CSVOptions, declared *arrow.Schema) (err error) {
	defer datafile.Recover(&err)
	var data datafile.File
	expected := store.Range{Size: f.object.Size}
	if f.format == Parquet {
		expected = store.Range{Offset: f.object.Size - footerBytes, Size: footerBytes}
	}
	handle.Expect([]store.Range{expected})
	switch f.format {
	case Parquet:
		data, err = parquetfile.Open(handle, f.object.Size)
	case Arrow:
		data, err = ipcfile.Open(handle, f.object.Size)
	case CSV:
		data, err = csvfile.Open(ctx, f.path, handle, csvfile.Options(csv), declared)
	case JSON:
		data, err = jsonfile.Open(ctx, f.path, handle, declared)
	}
	if err = cmp.Or(handle.Check(), err); err == nil {
		f.data = data
	}
	return err
}

// blocks gives the row count of each block. For a listed file they may be estimates.
func (f *file) blocks() []int64 {
	if f.listing != nil {
		return f.listing.blocks
	}
	return f.data.Blocks()
}

func (f *file) rows() (n int64) {
	for _, rows := range f.blocks() {
		n += rows
	}
	return n
}

// span is a run of a file's blocks.
type span struct {
	file     *file
	from, to int
}

func (f *file) whole() span { return span{f, 0, len(f.blocks())} }

func wholeFiles(files []*file) []span {
	return slice.Map(files, (*file).whole)
}

package files

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/csvfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/ipcfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/jsonfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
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
	path     string // as the user gave it
	absolute string
	info     fs.FileInfo
	format   Format
	data     datafile.File
	columns  []binding // for each column of the table
}

var errChanged = errors.New("it has changed since the table was declared; declare the table again")

// identify takes a file's format from its first bytes, or else from its extension.
func identify(path string) (*file, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, pathError(path, err)
	}
	handle, err := os.Open(absolute)
	if err != nil {
		return nil, pathError(path, err)
	}
	defer closeRead(handle)
	extension, _ := datafile.Extension(filepath.Base(path))
	f := &file{path: path, absolute: absolute, format: extensions[extension]}
	if f.info, err = handle.Stat(); err != nil {
		return nil, f.blame(err)
	}
	head := make([]byte, 8)
	if _, err := handle.ReadAt(head, 0); err != nil && !errors.Is(err, io.EOF) {
		return nil, f.blame(err)
	}
	switch {
	case (bytes.HasPrefix(head, []byte("PAR1")) || bytes.HasPrefix(head, []byte("PARE"))) && head[4] < ' ' && head[4] != '\t' && head[4] != '\n' && head[4] != '\r': // and not a column named PAR1
		f.format = Parquet
	case bytes.HasPrefix(head, []byte("ARROW1\x00")), bytes.HasPrefix(head, []byte("\xff\xff\xff\xff")):
		f.format = Arrow
	case f.format == "":
		return nil, fmt.Errorf("%s: it is not Parquet or Arrow IPC, and is not named as CSV or JSON lines are", path)
	}
	return f, nil
}

// closeRead closes a file that was only read, which cannot lose anything.
func closeRead(handle *os.File) { _ = handle.Close() }

func (f *file) blame(err error) error {
	if err == nil {
		return nil
	}
	if _, isSystem := errors.AsType[*fs.PathError](err); isSystem {
		return pathError(f.path, err)
	}
	return fmt.Errorf("%s: %w", f.path, err)
}

// unchanged judges the result of a stat.
func (f *file) unchanged(now fs.FileInfo, err error) error {
	if err == nil && (!os.SameFile(now, f.info) || now.Size() != f.info.Size() || !now.ModTime().Equal(f.info.ModTime())) {
		return errChanged
	}
	if errors.Is(err, fs.ErrNotExist) {
		return errors.New("it has been removed since the table was declared; declare the table again")
	}
	return err
}

// reopen opens the file, if it is still what it was.
func (f *file) reopen() (*os.File, error) {
	handle, err := os.Open(f.absolute)
	if err != nil {
		return nil, f.unchanged(nil, err)
	}
	if err := f.unchanged(handle.Stat()); err != nil {
		closeRead(handle)
		return nil, err
	}
	return handle, nil
}

func (f *file) open(ctx context.Context, csv CSVOptions, declared *arrow.Schema) (err error) {
	defer func() { err = f.blame(err) }()
	defer datafile.Recover(&err)
	handle, err := f.reopen()
	if err != nil {
		return err
	}
	defer closeRead(handle)
	switch f.format {
	case Parquet:
		f.data, err = parquetfile.Open(handle, f.info.Size())
	case Arrow:
		f.data, err = ipcfile.Open(handle, f.info.Size())
	case CSV:
		f.data, err = csvfile.Open(ctx, f.path, handle, csvfile.Options(csv), declared)
	case JSON:
		f.data, err = jsonfile.Open(ctx, f.path, handle, declared)
	}
	return err
}

func (f *file) rows() (n int64) {
	for _, rows := range f.data.Blocks() {
		n += rows
	}
	return n
}

// span is a run of a file's blocks.
type span struct {
	file     *file
	from, to int
}

func (f *file) whole() span { return span{f, 0, len(f.data.Blocks())} }

func wholeFiles(files []*file) []span {
	spans := make([]span, len(files))
	for i, f := range files {
		spans[i] = f.whole()
	}
	return spans
}

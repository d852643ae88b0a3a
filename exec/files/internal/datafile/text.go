package datafile

import (
	"compress/bzip2"
	"errors"
	"io"
	"math"
	"path"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

var decompressors = map[string]func(io.Reader) (io.Reader, error){
	".gz":  func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
	".bz2": func(r io.Reader) (io.Reader, error) { return bzip2.NewReader(r), nil },
	".zst": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
}

// Extension returns a name's extension in lower case, looking past one that names a compression.
func Extension(name string) (extension string, compressed bool) {
	name = strings.ToLower(name)
	if compressed = decompressors[path.Ext(name)] != nil; compressed {
		name = strings.TrimSuffix(name, path.Ext(name))
	}
	return path.Ext(name), compressed
}

// TextBlockBytes is about how much of a text file makes one block. A compressed one is one block, as it can be read only from its start.
func TextBlockBytes(name string) int64 {
	if _, compressed := Extension(name); compressed {
		return math.MaxInt64
	}
	return 4 << 20
}

// Text reads a text file from its start, decompressed as its name says, and as UTF-8.
func Text(name string, r io.ReaderAt) (_ io.Reader, err error) {
	var text io.Reader = io.NewSectionReader(r, 0, math.MaxInt64)
	if decompress := decompressors[path.Ext(strings.ToLower(name))]; decompress != nil {
		if text, err = decompress(text); err != nil {
			return nil, err
		}
	}
	return transform.NewReader(text, unicode.BOMOverride(transform.Nop)), nil
}

// A RowParser is the part of a text format's reader that knows the format.
type RowParser interface {
	// AppendRow appends the next row to the reader's builders, or returns io.EOF.
	AppendRow() error
	// Offset returns how many bytes of the text have been parsed.
	Offset() int64
}

// NewTextReader returns a reader of so many rows. It releases the builders when it is closed.
func NewTextReader(parser RowParser, builders []array.Builder, rows int64) Reader {
	return &textReader{parser, builders, rows}
}

type textReader struct {
	parser   RowParser
	builders []array.Builder
	left     int64
}

func (r *textReader) Next() (Batch, error) {
	if r.left == 0 {
		return Batch{}, io.EOF
	}
	rows := 0
	for end := r.parser.Offset() + BatchBytes; r.left > 0 && rows < BatchRows && r.parser.Offset() < end; {
		if err := r.parser.AppendRow(); errors.Is(err, io.EOF) {
			return Batch{}, errors.New("it has fewer rows than when the table was declared")
		} else if err != nil {
			return Batch{}, err
		}
		r.left, rows = r.left-1, rows+1
	}
	return Batch{Columns: slice.Map(r.builders, array.Builder.NewArray), Rows: rows}, nil
}

func (r *textReader) Close() {
	for _, b := range r.builders {
		b.Release()
	}
	r.builders = nil
}

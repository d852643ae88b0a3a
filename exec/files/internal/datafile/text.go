package datafile

import (
	"compress/bzip2"
	"io"
	"math"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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

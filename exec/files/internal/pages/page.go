// Package pages decodes flat Parquet columns from their pages straight into Arrow buffers.
//
// It covers what nearly every writer produces by default: plain and dictionary pages, of either version.
// It reads page headers itself, because the library's page reader can neither pass over a page without
// decompressing it nor check a checksum, and believes the size that a compressed body claims.
package pages

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/unsnap"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// Chunk locates one column of one row group. The caller has checked that it lies inside the file.
type Chunk struct {
	File         io.ReaderAt
	Offset, Size int64
	// Uncompressed is the size of all its pages once they are decompressed.
	Uncompressed int64
	Codec        compress.Compression
}

// Page types, as parquet.thrift numbers them.
const (
	dataPageV1     = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

const (
	// padding follows every page in memory, so that decoders may load whole words past its end.
	padding = 32
	// A page may be this large whatever its chunk claims: some writers get the total wrong.
	plausiblePage = 64 << 20
)

var errShortPage = errors.New("a page ends before its values do")

// pageReader walks the pages of a chunk.
type pageReader struct {
	chunk           Chunk
	next, body      int64 // file offsets of the next header and of the current page's body
	head, raw, page []byte
}

func newPageReader(chunk Chunk) *pageReader {
	return &pageReader{chunk: chunk, next: chunk.Offset}
}

func (p *pageReader) close() {
	recycle.Free(p.head)
	recycle.Free(p.raw)
	recycle.Free(p.page)
	p.head, p.raw, p.page = nil, nil, nil
}

func (p *pageReader) left() int64 { return p.chunk.Offset + p.chunk.Size - p.next }

// advance moves to the next page without reading its body.
func (p *pageReader) advance() (header, error) {
	if p.left() <= 0 {
		return header{}, errors.New("its pages hold fewer rows than its row group")
	}
	// A header has no length of its own, and statistics can make it long.
	for size := int64(512); ; size *= 16 {
		size = min(size, p.left())
		if err := p.fill(&p.head, p.next, int(size)); err != nil {
			return header{}, err
		}
		h, used, err := parseHeader(p.head)
		if err != nil && size < p.left() && size < plausiblePage {
			continue
		}
		if err != nil {
			return header{}, errors.New("a page header cannot be decoded")
		}
		p.body = p.next + int64(used)
		p.next = p.body + int64(h.compressed)
		return h, p.validate(h)
	}
}

func (p *pageReader) validate(h header) error {
	levels := int64(h.levelBytes) + int64(h.repetitionBytes)
	switch {
	case min(h.compressed, h.uncompressed, h.values, h.levelBytes, h.repetitionBytes) < 0,
		p.left() < 0,
		levels > int64(min(h.compressed, h.uncompressed)),
		int64(h.uncompressed) > max(p.chunk.Uncompressed, plausiblePage),
		h.kind == dictionaryPage && int64(h.values) > 8*int64(h.uncompressed):
		return errors.New("a page header gives impossible sizes")
	}
	return nil
}

func (p *pageReader) fill(buffer *[]byte, offset int64, size int) error {
	*buffer = resize(*buffer, size)
	if n, err := p.chunk.File.ReadAt(*buffer, offset); n < size {
		return fmt.Errorf("reading a page: %v", err) //nolint:errorlint // an io.EOF here must not pass for the end of the rows
	}
	return nil
}

func resize(buffer []byte, size int) []byte {
	if cap(buffer) < size+padding {
		recycle.Free(buffer)
		buffer = recycle.Dirty[byte](size + size/8 + padding)
	}
	return buffer[:size]
}

// load reads the current page as stored, and returns the length of its part that is never compressed.
func (p *pageReader) load(h header) (plain int, err error) {
	if err := p.fill(&p.raw, p.body, int(h.compressed)); err != nil {
		return 0, err
	}
	if h.hasChecksum && crc32.ChecksumIEEE(p.raw) != uint32(h.checksum) {
		return 0, errors.New("a page does not match its checksum")
	}
	plain = int(h.levelBytes + h.repetitionBytes)
	if h.stored || p.chunk.Codec == compress.Codecs.Uncompressed {
		plain = len(p.raw)
	}
	if plain < len(p.raw) && claimedSize(p.chunk.Codec, p.raw[plain:]) > uint64(h.uncompressed) {
		return 0, errors.New("a compressed page is larger than its header says")
	}
	return plain, nil
}

// claimedSize is what the codec would allocate on the word of the body alone.
func claimedSize(codec compress.Compression, body []byte) uint64 {
	switch codec {
	case compress.Codecs.Snappy:
		size, _ := snappy.DecodedLen(body) // decoding reports the error
		return uint64(size)
	case compress.Codecs.Zstd:
		var frame zstd.Header
		_ = frame.Decode(body)
		return frame.FrameContentSize
	}
	return 0
}

// read returns the current page, decompressed. It is valid until the next read.
func (p *pageReader) read(h header) ([]byte, error) {
	plain, err := p.load(h)
	if err != nil || plain == len(p.raw) {
		return p.raw, err
	}
	p.page = resize(p.page, int(h.uncompressed))
	copy(p.page, p.raw[:plain])
	return p.page, decompress(p.chunk.Codec, p.page[plain:], p.raw[plain:])
}

var errCompressed = errors.New("a page cannot be decompressed")

func decompress(kind compress.Compression, want, body []byte) error {
	if kind == compress.Codecs.Snappy {
		if unsnap.Decode(want, body) != nil {
			return errCompressed
		}
		return nil
	}
	codec, err := compress.GetCodec(kind)
	if err != nil {
		return err
	}
	got, err := compress.Decode(codec, want, body)
	if err != nil || len(got) != len(want) {
		return errCompressed
	}
	if len(got) > 0 && &got[0] != &want[0] {
		copy(want, got)
	}
	return nil
}

// Verify checks the sizes and checksums of a chunk's pages, for a caller that decodes them by other means.
func Verify(chunk Chunk, values int64) error {
	p := newPageReader(chunk)
	defer p.close()
	for values > 0 {
		h, err := p.advance()
		if err != nil {
			return err
		}
		if _, err := p.load(h); err != nil {
			return err
		}
		if h.kind == dataPageV1 || h.kind == dataPageV2 {
			values -= int64(h.values)
		}
	}
	if values < 0 {
		return errors.New("its pages hold more values than the footer says")
	}
	return nil
}

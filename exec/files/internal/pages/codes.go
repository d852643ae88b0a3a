package pages

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// Dictionary returns the chunk's dictionary, if it is small and every page refers to it, and otherwise nil.
// It stays the decoder's. Writers fall back on plain pages when a dictionary grows large, and need not say so in the footer.
func (c *Column) Dictionary(rows int64, mem memory.Allocator) (arrow.Array, error) {
	const mostEntries = 1 << 15
	if c.surveyed {
		return c.dictionary, nil
	}
	c.surveyed = true
	if err := c.loadDictionary(); err != nil || c.entries == 0 || c.entries > mostEntries {
		return nil, err
	}
	if encoded, err := isEncoded(c.pages.chunk, rows); !encoded {
		return nil, err
	}
	every := c.scratch(c.entries)
	for i := range every {
		every[i] = uint32(i)
	}
	c.values.begin(mem, c.entries)
	if err := c.values.lookup(every); err != nil {
		return nil, err
	}
	c.dictionary = c.finish(c.entries, 0, nil, mem)
	return c.dictionary, nil
}

// isEncoded reports whether a chunk is one dictionary and then pages that use it. It reads only their headers.
func isEncoded(chunk Chunk, rows int64) (bool, error) {
	p := newPageReader(chunk)
	defer p.close()
	for first := true; rows > 0; first = false {
		h, err := p.advance()
		if err != nil || first != (h.kind == dictionaryPage) {
			return false, err
		}
		if h.kind == dataPageV1 || h.kind == dataPageV2 {
			if e := parquet.Encoding(h.encoding); e != parquet.Encodings.PlainDict && e != parquet.Encodings.RLEDict {
				return false, nil
			}
			rows -= int64(h.values)
		}
	}
	return true, nil
}

// Codes is Next for a chunk that has a [Column.Dictionary]. It writes over dst the rows' places in that, and -1 for a null.
// A place may lie past the dictionary's end.
func (c *Column) Codes(dst []int32, rows int, picks []int32) ([]int32, error) {
	n := countPicked(rows, picks)
	dst = recycle.Reserve(dst[:0], max(n, 1))
	c.codes = dst
	present, err := c.read(rows, picks)
	if c.codes = nil; err != nil {
		return nil, err
	}
	if c.indices.width == 32 && slices.Contains(dst[:present], -1) {
		return nil, errIndex
	}
	spread(dst[:n], present, c.validOf(picks), -1)
	return dst[:n], nil
}

func (c *Column) moreCodes(n int) []uint32 {
	c.codes = c.codes[:len(c.codes)+n]
	return arrow.GetData[uint32](arrow.GetBytes(c.codes))[len(c.codes)-n:][:n]
}

package parquetfile

import (
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/compact"
)

// This file reads the part of a footer that differs between a table's files. The ids of fields are parquet.thrift's.

type rowGroup struct {
	rows   int64
	chunks []chunk // for each leaf
}

// chunk is a ColumnChunk with its ColumnMetaData.
type chunk struct {
	described, elsewhere             bool // elsewhere: in another file, or encrypted
	physical                         parquet.Type
	codec                            compress.Compression
	encodings                        uint32 // a bit for each; the last stands for any beyond it
	values                           int64
	offset, compressed, uncompressed int64
	// statistics is where those start in the footer, or 0. Few are ever asked for.
	statistics int
	textBytes  int64 // of its strings, or -1
}

func (c *chunk) encodingList() (list []parquet.Encoding) {
	for e := range parquet.Encoding(32) {
		if c.encodings>>e&1 == 1 {
			list = append(list, e)
		}
	}
	return list
}

// splitFooter reads the row count and the row groups. It also returns the footer without them, which a table's files mostly share.
func splitFooter(footer []byte) (rows int64, groups []rowGroup, rest []byte, err error) {
	const zero, noStructs = 0x00, 0x0c
	r, copied := compact.NewReader(footer, 0), 0
	for f := (compact.Field{}); r.Next(&f); {
		switch before := footer[copied:r.Offset()]; f.ID {
		case 3:
			rows = r.Int(f)
			rest, copied = append(append(rest, before...), zero), r.Offset()
		case 4:
			groups = readList(&r, f, (*rowGroup).read)
			rest, copied = append(append(rest, before...), noStructs), r.Offset()
		default:
			r.Skip(f)
		}
	}
	return rows, groups, append(rest, footer[copied:r.Offset()]...), r.Err()
}

func readList[T rowGroup | chunk](r *compact.Reader, f compact.Field, read func(*T, *compact.Reader, compact.Field)) []T {
	const plausible = 1 << 10 // a longer list gets its memory as it turns out to be there
	n, element := r.List(f)
	list := make([]T, 0, min(n, plausible))
	for len(list) < n && r.Err() == nil {
		list = append(list, *new(T))
		read(&list[len(list)-1], r, element)
	}
	return list
}

func (g *rowGroup) read(r *compact.Reader, of compact.Field) {
	g.rows = -1
	for f := r.Struct(of); r.Next(&f); {
		switch f.ID {
		case 1:
			g.chunks = readList(r, f, (*chunk).read)
		case 3:
			g.rows = r.Int(f)
		default:
			r.Skip(f)
		}
	}
}

func (c *chunk) read(r *compact.Reader, of compact.Field) {
	for f := r.Struct(of); r.Next(&f); {
		switch f.ID {
		case 1:
			c.elsewhere = len(r.Bytes(f)) > 0 || c.elsewhere
		case 3:
			c.readMetadata(r, f)
		default:
			c.elsewhere = c.elsewhere || f.ID == 8
			r.Skip(f)
		}
	}
}

func (c *chunk) readMetadata(r *compact.Reader, of compact.Field) {
	var dictionary int64
	c.described, c.physical, c.offset, c.compressed, c.textBytes = true, parquet.Types.Undefined, -1, -1, -1
	for f := r.Struct(of); r.Next(&f); {
		switch {
		case f.ID == 1:
			c.physical = parquet.Type(r.Int32(f))
		case f.ID == 2:
			for n, element := r.List(f); n > 0; n-- {
				c.encodings |= 1 << min(uint64(r.Int(element)), 31)
			}
		case f.ID == 4:
			c.codec = compress.Compression(r.Int32(f))
		case f.ID == 5:
			c.values = r.Int(f)
		case f.ID == 6:
			c.uncompressed = r.Int(f)
		case f.ID == 7:
			c.compressed = r.Int(f)
		case f.ID == 9:
			c.offset = r.Int(f)
		case f.ID == 11:
			dictionary = r.Int(f)
		case f.ID == 12 && f.IsStruct():
			c.statistics = r.Offset()
			r.Skip(f)
		case f.ID == 16 && f.IsStruct():
			for size := r.Struct(f); r.Next(&size); {
				if size.ID == 1 {
					c.textBytes = r.Int(size)
				} else {
					r.Skip(size)
				}
			}
		default:
			r.Skip(f)
		}
	}
	if dictionary > 0 {
		c.offset = min(dictionary, c.offset)
	}
}

// statistics are a chunk's, as they were written. A bound that is absent is nil, and a count is negative.
type statistics struct {
	min, max, deprecatedMin, deprecatedMax []byte
	maxIsInexact                           bool
	nulls, distinct, nans                  int64
}

var noStatistics = statistics{nulls: -1, distinct: -1, nans: -1}

func (c *chunk) readStatistics(footer []byte) statistics {
	s, r := noStatistics, compact.NewReader(footer, c.statistics)
	for f := (compact.Field{}); c.statistics > 0 && r.Next(&f); {
		switch f.ID {
		case 1:
			s.deprecatedMax = r.Bytes(f)
		case 2:
			s.deprecatedMin = r.Bytes(f)
		case 3:
			s.nulls = r.Int(f)
		case 4:
			s.distinct = r.Int(f)
		case 5:
			s.max = r.Bytes(f)
		case 6:
			s.min = r.Bytes(f)
		case 7:
			s.maxIsInexact = !r.Bool(f)
		case 9:
			s.nans = r.Int(f)
		default:
			r.Skip(f)
		}
	}
	if r.Err() != nil {
		return noStatistics
	}
	return s
}

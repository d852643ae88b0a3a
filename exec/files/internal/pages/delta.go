package pages

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

var errDelta = errors.New("a page's delta encoding is corrupt")

// WithoutDeltas returns a chunk of fixed-length values, uncompressed, with its DELTA_BYTE_ARRAY pages made plain.
// The library has no decoder for those.
func WithoutDeltas(chunk Chunk, column *schema.Column, values int64) ([]byte, error) {
	p := newPageReader(chunk)
	defer p.close()
	var out bytes.Buffer
	for values > 0 {
		h, err := p.advance()
		if err != nil {
			return nil, err
		}
		data, err := p.read(h)
		if err != nil {
			return nil, err
		}
		switch h.kind {
		case dictionaryPage:
			err = writePage(&out, dictionaryPage, 7, data, h.values, h.encoding)
		case dataPageV1, dataPageV2:
			values -= int64(h.values)
			err = writePlain(&out, h, data, column)
		}
		if err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}

// writePlain writes a data page in version 1, where each kind of level follows its length.
func writePlain(out *bytes.Buffer, h header, data []byte, column *schema.Column) (err error) {
	rle := int32(parquet.Encodings.RLE)
	var page []byte
	sizes := [2]int64{int64(h.repetitionBytes), int64(h.levelBytes)}
	for i, most := range [2]int16{column.MaxRepetitionLevel(), column.MaxDefinitionLevel()} {
		if h.kind == dataPageV1 && most > 0 {
			if len(data) < 4 || h.levelEncoding != rle {
				return errShortPage
			}
			sizes[i], data = int64(binary.LittleEndian.Uint32(data)), data[4:]
		}
		if sizes[i] > int64(len(data)) {
			return errShortPage
		}
		if most > 0 {
			page = append(binary.LittleEndian.AppendUint32(page, uint32(sizes[i])), data[:sizes[i]]...)
		}
		data = data[sizes[i]:]
	}
	if parquet.Encoding(h.encoding) != parquet.Encodings.DeltaByteArray {
		page = append(page, data...)
	} else if page, err = appendFixed(page, data, int(h.values), column.TypeLength()); err != nil {
		return err
	} else {
		h.encoding = int32(parquet.Encodings.Plain)
	}
	return writePage(out, dataPageV1, 5, page, h.values, h.encoding, rle, rle)
}

// writePage writes a PageHeader, whose struct for this kind of page is the given field, and then the body.
func writePage(out *bytes.Buffer, kind int32, field int16, body []byte, details ...int32) (err error) {
	ctx, w := context.Background(), thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: out}, nil)
	begin := func(values ...int32) {
		err = errors.Join(err, w.WriteStructBegin(ctx, ""))
		for i, v := range values {
			err = errors.Join(err, w.WriteFieldBegin(ctx, "", thrift.I32, int16(i+1)), w.WriteI32(ctx, v))
		}
	}
	begin(kind, int32(len(body)), int32(len(body)))
	err = errors.Join(err, w.WriteFieldBegin(ctx, "", thrift.STRUCT, field))
	begin(details...)
	err = errors.Join(err, w.WriteFieldStop(ctx), w.WriteStructEnd(ctx), w.WriteFieldStop(ctx))
	out.Write(body)
	return err
}

// appendFixed decodes at most the given number of values, each a prefix of the one before and a suffix of its own.
func appendFixed(out, data []byte, most, size int) ([]byte, error) {
	if int64(most)*int64(size) > math.MaxInt32/2 {
		return nil, fmt.Errorf("a page of %d values of %d bytes is too large", most, size)
	}
	if len(data) == 0 { // a page of nulls
		return out, nil
	}
	prefixes, data, err := deltaIntegers(data, most)
	if err != nil {
		return nil, err
	}
	suffixes, data, err := deltaIntegers(data, most)
	if err != nil || len(suffixes) != len(prefixes) {
		return nil, errDelta
	}
	var last []byte
	for i, shared := range prefixes {
		own := int(suffixes[i])
		if shared < 0 || own < 0 || int(shared) > len(last) || int(shared)+own != size || own > len(data) {
			return nil, errDelta
		}
		out = append(append(out, last[:shared]...), data[:own]...)
		last, data = out[len(out)-size:], data[own:]
	}
	return out, nil
}

// deltaIntegers decodes DELTA_BINARY_PACKED, and returns what follows it.
func deltaIntegers(data []byte, most int) (values []int32, rest []byte, err error) {
	in := bytes.NewBuffer(data)
	blockSize, _ := binary.ReadUvarint(in) // once the data has run out, the last of these reads fails too
	miniblocks, _ := binary.ReadUvarint(in)
	count, _ := binary.ReadUvarint(in)
	first, err := binary.ReadVarint(in)
	if err != nil || count > uint64(most) || miniblocks == 0 || miniblocks > blockSize || blockSize > 1<<24 || blockSize%(8*miniblocks) != 0 {
		return nil, nil, errDelta
	}
	each := int(blockSize / miniblocks)
	for values = []int32{int32(first)}; len(values) < int(count); {
		least, err := binary.ReadVarint(in)
		widths := in.Next(int(miniblocks))
		if err != nil || len(widths) < int(miniblocks) {
			return nil, nil, errDelta
		}
		for ; len(widths) > 0 && len(values) < int(count); widths = widths[1:] {
			width := int(widths[0])
			packed := in.Next(each * width / 8)
			if width > 32 || len(packed) < each*width/8 {
				return nil, nil, errDelta
			}
			for i := range min(each, int(count)-len(values)) {
				var word [8]byte
				copy(word[:], packed[i*width/8:])
				delta := binary.LittleEndian.Uint64(word[:]) >> (i * width % 8) & (1<<width - 1)
				values = append(values, values[len(values)-1]+int32(least)+int32(delta))
			}
		}
	}
	return values[:count], in.Bytes(), nil
}

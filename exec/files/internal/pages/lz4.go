package pages

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/parquet/compress"
)

// The library has no codec for the LZ4 that Spark and Hive write, and looks codecs up in a table of its own.
func init() {
	if _, err := compress.GetCodec(compress.Codecs.Lz4); err != nil {
		raw, _ := compress.GetCodec(compress.Codecs.Lz4Raw) // the library registers it
		compress.RegisterCodec(compress.Codecs.Lz4, hadoopLZ4{raw})
	}
}

// hadoopLZ4 is LZ4 in Hadoop's framing: each frame is its size when decompressed, then blocks that each follow their own size.
type hadoopLZ4 struct{ raw compress.Codec }

func (c hadoopLZ4) CompressBound(size int64) int64 { return 8 + c.raw.CompressBound(size) }

func (c hadoopLZ4) EncodeLevel(dst, src []byte, _ int) []byte { return c.Encode(dst, src) }

func (c hadoopLZ4) Encode(dst, src []byte) []byte {
	block := c.raw.Encode(make([]byte, c.raw.CompressBound(int64(len(src)))), src)
	dst = binary.BigEndian.AppendUint32(dst[:0], uint32(len(src)))
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(block))), block...)
}

// Decode also reads a bare block, which early versions of parquet-cpp wrote under the same codec.
func (c hadoopLZ4) Decode(dst, src []byte) []byte {
	if n, ok := c.decodeFrames(dst, src); ok {
		return dst[:n]
	}
	return c.raw.Decode(dst, src)
}

func (c hadoopLZ4) decodeFrames(dst, src []byte) (done int, ok bool) {
	nextSize := func() int64 {
		size := binary.BigEndian.Uint32(src)
		src = src[4:]
		return int64(size)
	}
	for len(src) >= 4 {
		end := int64(done) + nextSize()
		for int64(done) < end {
			if end > int64(len(dst)) || len(src) < 4 {
				return 0, false
			}
			size := nextSize()
			if size > int64(len(src)) {
				return 0, false
			}
			block, err := compress.Decode(c.raw, dst[done:end:end], src[:size])
			if err != nil {
				return 0, false
			}
			done, src = done+copy(dst[done:end], block), src[size:]
		}
	}
	return done, len(src) == 0
}

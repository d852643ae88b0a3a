package pages

import (
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/compact"
)

type header struct {
	kind, uncompressed, compressed int32
	checksum                       int32
	hasChecksum                    bool
	values, encoding               int32
	levelEncoding                  int32 // version 1
	levelBytes, repetitionBytes    int32 // version 2
	stored                         bool  // version 2: the values are not compressed
}

// parseHeader decodes the PageHeader of parquet.thrift, and returns its length.
func parseHeader(data []byte) (h header, used int, err error) {
	r := compact.NewReader(data, 0)
	h.levelEncoding = int32(parquet.Encodings.RLE)
	for f := (compact.Field{}); r.Next(&f); {
		switch f.ID {
		case 1:
			h.kind = r.Int32(f)
		case 2:
			h.uncompressed = r.Int32(f)
		case 3:
			h.compressed = r.Int32(f)
		case 4:
			h.checksum, h.hasChecksum = r.Int32(f), true
		case 5: // DataPageHeader
			readMembers(&r, f, nil, &h.values, &h.encoding, &h.levelEncoding)
		case 7: // DictionaryPageHeader
			readMembers(&r, f, nil, &h.values, &h.encoding)
		case 8: // DataPageHeaderV2
			readMembers(&r, f, &h.stored, &h.values, nil, nil, &h.encoding, &h.levelBytes, &h.repetitionBytes)
		default:
			r.Skip(f)
		}
	}
	return h, r.Offset(), r.Err()
}

// readMembers stores the first members of a struct, in the order of their ids, and the opposite of the boolean after them.
func readMembers(r *compact.Reader, of compact.Field, isFalse *bool, numbers ...*int32) {
	for f := r.Struct(of); r.Next(&f); {
		switch i := int(f.ID) - 1; {
		case i >= 0 && i < len(numbers) && numbers[i] != nil:
			*numbers[i] = r.Int32(f)
		case i == len(numbers) && isFalse != nil:
			*isFalse = !r.Bool(f)
		default:
			r.Skip(f)
		}
	}
}

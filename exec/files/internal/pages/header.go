package pages

import (
	"bytes"
	"context"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/thrift/lib/go/thrift"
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
	buffer := &thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}
	d := structDecoder{thrift.NewTCompactProtocolConf(buffer, &thrift.TConfiguration{MaxMessageSize: int32(len(data))})}
	compressed := true
	h.levelEncoding = int32(parquet.Encodings.RLE)
	err = d.decode(fields{
		{1, &h.kind}, {2, &h.uncompressed}, {3, &h.compressed},
		{4, optional{&h.checksum, &h.hasChecksum}},
		{5, fields{{1, &h.values}, {2, &h.encoding}, {3, &h.levelEncoding}}},
		{7, fields{{1, &h.values}, {2, &h.encoding}}},
		{8, fields{{1, &h.values}, {4, &h.encoding}, {5, &h.levelBytes}, {6, &h.repetitionBytes}, {7, &compressed}}},
	})
	h.stored = !compressed
	return h, len(data) - buffer.Len(), err
}

// fields says where to store the members of a Thrift struct: in an *int32, a *bool, an optional, or more fields.
type fields []struct {
	id   int16
	into any
}

type optional struct {
	value *int32
	isSet *bool
}

type structDecoder struct{ protocol *thrift.TCompactProtocol }

func (d structDecoder) decode(wanted fields) error {
	ctx := context.Background()
	if _, err := d.protocol.ReadStructBegin(ctx); err != nil {
		return err
	}
	for {
		_, kind, id, err := d.protocol.ReadFieldBegin(ctx)
		if err != nil {
			return err
		}
		if kind == thrift.STOP {
			return d.protocol.ReadStructEnd(ctx)
		}
		var target any
		for _, field := range wanted {
			if field.id == id {
				target = field.into
			}
		}
		switch into := target.(type) {
		case *int32:
			*into, err = d.protocol.ReadI32(ctx)
		case *bool:
			*into, err = d.protocol.ReadBool(ctx)
		case optional:
			*into.isSet = true
			*into.value, err = d.protocol.ReadI32(ctx)
		case fields:
			err = d.decode(into)
		default:
			err = d.protocol.Skip(ctx, kind)
		}
		if err != nil {
			return err
		}
	}
}

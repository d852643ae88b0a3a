package ipcfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/arrow/ipc"
	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
)

// Field numbers from Message.fbs, Schema.fbs and File.fbs.
const (
	messageKind, messageHeader, messageBodySize = 1, 2, 3
	batchRows, batchBuffers, batchViewBuffers   = 0, 2, 4
	dictionaryBatch                             = 1
	schemaFields, schemaMetadata                = 1, 2
	fieldType, fieldChildren, fieldMetadata     = 2, 5, 6
	footerSchema, footerDictionaries            = 1, 2
	footerBatches                               = 3
)

const typeMap = 17 // in Schema.fbs

const maxDepth = 64

// The library decodes every column, wanted or not, and builds a map's children twice.
const maxMapDepth = 14

var (
	errTruncated = errors.New("it is truncated, corrupt or not Arrow IPC")
	errCounts    = errors.New("it is corrupt: its metadata gives impossible counts")
)

// message is where one IPC message lies. The library can tell neither that nor a row count without reading the body,
// and it allocates on the word of counts in the metadata, so the metadata is walked here first.
type message struct {
	kind         ipc.MessageType
	offset, size int64
	rows         int64
}

// readMessage reads the metadata of the message at an offset. It returns io.EOF at the end of a stream.
func readMessage(r io.ReaderAt, offset, end int64) (message, error) {
	if offset == end {
		return message{}, io.EOF
	}
	at, size := offset, uint32(0xffffffff)
	for size == 0xffffffff && at < offset+8 { // before Arrow 0.15 the length came without this marker
		word, err := readBytes(r, at, 4, end)
		if err != nil {
			return message{}, err
		}
		at, size = at+4, binary.LittleEndian.Uint32(word)
	}
	if size == 0 {
		return message{offset: offset, size: at - offset}, io.EOF
	}
	data, err := readBytes(r, at, int64(size), end)
	if err != nil {
		return message{}, err
	}
	t := root(data)
	body := t.GetInt64Slot(slot(messageBodySize), 0)
	if at += int64(size); body < 0 || body > end-at {
		return message{}, errTruncated
	}
	m := message{kind: ipc.MessageType(t.GetByteSlot(slot(messageKind), 0)), offset: offset, size: at + body - offset}
	switch header := t.child(messageHeader); m.kind {
	case ipc.MessageSchema:
		err = header.checkSchema()
	case ipc.MessageDictionaryBatch:
		_, err = header.child(dictionaryBatch).checkBatch()
	case ipc.MessageRecordBatch:
		m.rows, err = header.checkBatch()
	default:
		err = errTruncated
	}
	return m, err
}

func readBytes(r io.ReaderAt, offset, size, end int64) ([]byte, error) {
	if offset < 0 || size < 0 || size > end-offset {
		return nil, errTruncated
	}
	data := make([]byte, size)
	if n, _ := r.ReadAt(data, offset); n < len(data) {
		return nil, errTruncated
	}
	return data, nil
}

// CheckSchema checks that a serialized schema message is safe for the library to decode.
func CheckSchema(data []byte) (err error) {
	defer datafile.Recover(&err)
	m, err := readMessage(bytes.NewReader(data), 0, int64(len(data)))
	if err == nil && m.kind != ipc.MessageSchema {
		return errTruncated
	}
	return err
}

// table is a FlatBuffers table. Reading past its buffer panics, which callers recover from.
type table struct{ flatbuffers.Table }

func root(data []byte) table {
	return table{flatbuffers.Table{Bytes: data, Pos: flatbuffers.GetUOffsetT(data)}}
}

func slot(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }

func (t table) at(position flatbuffers.UOffsetT) table {
	return table{flatbuffers.Table{Bytes: t.Bytes, Pos: t.Indirect(position)}}
}

func (t table) child(field int) table {
	return t.at(t.Pos + flatbuffers.UOffsetT(t.Offset(slot(field))))
}

// vector returns where a vector's elements start, and how many it claims.
func (t table) vector(field int) (start flatbuffers.UOffsetT, n int) {
	offset := flatbuffers.UOffsetT(t.Offset(slot(field)))
	if offset == 0 {
		return 0, 0
	}
	return t.Vector(offset), t.VectorLen(offset)
}

func (t table) checkSchema() error {
	budget := len(t.Bytes) / 4 // each field and each item of metadata takes an offset at least
	return t.checkFields(schemaFields, schemaMetadata, maxDepth, maxMapDepth, &budget)
}

func (t table) checkFields(fields, metadata, depth, maps int, budget *int) error {
	start, n := t.vector(fields)
	_, items := t.vector(metadata)
	if *budget -= n + items; *budget < 0 || n < 0 || items < 0 {
		return errCounts
	}
	if depth < 0 {
		return fmt.Errorf("its types are nested more than %d deep", maxDepth)
	}
	for i := range flatbuffers.UOffsetT(n) {
		field, mapsLeft := t.at(start+4*i), maps
		if field.GetByteSlot(slot(fieldType), 0) == typeMap {
			if mapsLeft--; mapsLeft < 0 {
				return fmt.Errorf("its maps are nested more than %d deep", maxMapDepth)
			}
		}
		if err := field.checkFields(fieldChildren, fieldMetadata, depth-1, mapsLeft, budget); err != nil {
			return err
		}
	}
	return nil
}

func (t table) checkBatch() (rows int64, err error) {
	_, buffers := t.vector(batchBuffers)
	start, views := t.vector(batchViewBuffers)
	for i := range flatbuffers.UOffsetT(views) {
		if n := t.GetInt64(start + 8*i); n < 0 || n > int64(buffers) {
			return 0, errCounts
		}
	}
	if rows = t.GetInt64Slot(slot(batchRows), 0); rows < 0 || rows > math.MaxInt32 || buffers > len(t.Bytes) {
		return 0, errCounts
	}
	return rows, nil
}

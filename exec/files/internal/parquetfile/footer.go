package parquetfile

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

var (
	errEncrypted  = errors.New("it is encrypted, and encrypted Parquet cannot be read")
	errNotParquet = errors.New("it is truncated, corrupt or not Parquet")
)

// The library keeps the types of a raw footer in an internal package, so they are made here without being named.
func zeroed[T any](field **T) *T {
	*field = new(T)
	return *field
}

func cloned[T any](field **T) *T {
	*field = new(**field)
	return *field
}

func setEnum[T, V ~int8 | ~int32 | ~int64](field **T, value V) { *field = new(T(value)) }

// readFooter decodes a footer, and leaves its schema raw.
func readFooter(r io.ReaderAt, size int64) (*metadata.FileMetaData, error) {
	var tail [8]byte
	if size < 12 {
		return nil, fmt.Errorf("%w: it has only %d bytes", errNotParquet, size)
	}
	if n, err := r.ReadAt(tail[:], size-8); n < len(tail) {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail[:]))
	switch magic := string(tail[4:]); {
	case magic == "PARE":
		return nil, errEncrypted
	case magic != "PAR1" || length > min(size-8, math.MaxInt32):
		return nil, fmt.Errorf("%w: it does not end with a footer", errNotParquet)
	}
	data := make([]byte, length)
	if n, err := r.ReadAt(data, size-8-length); n < len(data) {
		return nil, err
	}
	meta := new(metadata.FileMetaData)
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(data)}, &thrift.TConfiguration{MaxMessageSize: int32(length)})
	if zeroed(&meta.FileMetaData).Read(context.Background(), protocol) != nil {
		return nil, fmt.Errorf("%w: its footer cannot be decoded", errNotParquet)
	}
	if meta.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	meta.SetSourceFileSize(size)
	meta.WriterVersion() // parsed on first use, which must not be by two readers at once
	return meta, nil
}

// buildSchema restates what the library would refuse or misread in forms that it reads, and that have the same pages.
// It returns the leaves that hold INT96 timestamps, which the library then sees as 12 bytes.
func buildSchema(meta *metadata.FileMetaData) (int96 map[int]bool, err error) {
	elements, leaf := meta.FileMetaData.Schema, -1
	restated, int96 := elements[:0:0], map[int]bool{}
	for i, e := range elements {
		if i > 0 && e.GetNumChildren() == 0 {
			leaf++
		}
		converted := schema.ConvertedType(e.GetConvertedType())
		switch logical := e.LogicalType; {
		case logical != nil && logical.CountSetFieldsLogicalType() == 0:
			// A type newer than this reader is read as it is stored. Its order is unknown, so its bounds say nothing.
			if e.LogicalType = nil; e.GetNumChildren() == 0 {
				forgetBounds(meta, leaf)
			}
		case logical != nil && (logical.IsSetJSON() || logical.IsSetENUM()),
			e.IsSetConvertedType() && (converted == schema.ConvertedTypes.JSON || converted == schema.ConvertedTypes.Enum):
			e.LogicalType = nil
			setEnum(&e.ConvertedType, schema.ConvertedTypes.UTF8)
		case e.IsSetType() && parquet.Type(e.GetType()) == parquet.Types.Int96:
			int96[leaf], e.TypeLength = true, new(int32(parquet.Int96SizeBytes))
			setEnum(&e.Type, parquet.Types.FixedLenByteArray)
			relabelInt96(meta, leaf)
		}
		if isListElement(meta, i) {
			// A required element under a repeated group has the levels that the repeated element had.
			restated = append(restated, nil)
			list := zeroed(&restated[len(restated)-1])
			list.Name, list.NumChildren, list.RepetitionType = "list", new(int32(1)), e.RepetitionType
			restated = append(restated, e)
			setEnum(&cloned(&restated[len(restated)-1]).RepetitionType, parquet.Repetitions.Required)
			continue
		}
		restated = append(restated, e)
	}
	root, err := schema.FromParquet(restated)
	if err != nil {
		return nil, err
	}
	meta.FileMetaData.Schema, meta.Schema = restated, schema.NewSchema(root.(*schema.GroupNode))
	return int96, nil
}

// isListElement reports whether a node is a list's repeated group whose one field is repeated too. By the format's rules
// for two-level lists it is then the element itself, as in a list of lists.
func isListElement(meta *metadata.FileMetaData, i int) bool {
	elements := meta.FileMetaData.Schema
	if i == 0 || i+1 == len(elements) || elements[i-1].GetNumChildren() != 1 || elements[i].GetNumChildren() != 1 {
		return false
	}
	repeated := func(i int) bool {
		return parquet.Repetition(elements[i].GetRepetitionType()) == parquet.Repetitions.Repeated
	}
	parent := elements[i-1]
	isList := parent.LogicalType != nil && parent.LogicalType.IsSetLIST() || schema.ConvertedType(parent.GetConvertedType()) == schema.ConvertedTypes.List
	return isList && repeated(i) && repeated(i+1)
}

func forgetBounds(meta *metadata.FileMetaData, leaf int) {
	for _, group := range meta.RowGroups {
		if leaf < len(group.Columns) && group.Columns[leaf].MetaData != nil {
			if s := group.Columns[leaf].MetaData.Statistics; s != nil {
				s.Min, s.Max, s.MinValue, s.MaxValue = nil, nil, nil, nil
			}
		}
	}
}

func relabelInt96(meta *metadata.FileMetaData, leaf int) {
	forgetBounds(meta, leaf)
	for _, group := range meta.RowGroups {
		if leaf < len(group.Columns) && group.Columns[leaf].MetaData != nil {
			if chunk := group.Columns[leaf].MetaData; parquet.Type(chunk.Type) == parquet.Types.Int96 {
				chunk.Type = 7 // FIXED_LEN_BYTE_ARRAY
			}
		}
	}
}

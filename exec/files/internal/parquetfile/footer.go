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
	errEncrypted   = errors.New("it is encrypted, and encrypted Parquet cannot be read")
	errNotParquet  = errors.New("it is truncated, corrupt or not Parquet")
	errUndecodable = fmt.Errorf("%w: its footer cannot be decoded", errNotParquet)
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

const arrowSchemaKey = "ARROW:schema"

func readFooter(r io.ReaderAt, size int64) ([]byte, error) {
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
	return data, nil
}

// decodeFooter leaves the schema raw.
func decodeFooter(footer []byte) (*metadata.FileMetaData, error) {
	meta := new(metadata.FileMetaData)
	protocol := thrift.NewTCompactProtocolConf(&thrift.TMemoryBuffer{Buffer: bytes.NewBuffer(footer)}, &thrift.TConfiguration{MaxMessageSize: int32(len(footer))})
	if zeroed(&meta.FileMetaData).Read(context.Background(), protocol) != nil {
		return nil, errUndecodable
	}
	if meta.IsSetEncryptionAlgorithm() {
		return nil, errEncrypted
	}
	meta.WriterVersion() // parsed on first use, which must not be by two readers at once
	return meta, nil
}

// decodeWhole returns the footer as the library's reader needs it: in agreement with the restated schema, without statistics,
// and without the Arrow schema, as it would try to decode into types that it cannot.
func (f *File) decodeWhole() (*metadata.FileMetaData, error) {
	meta, err := decodeFooter(f.footer)
	if err != nil {
		return nil, err
	}
	meta.SetSourceFileSize(f.size)
	meta.FileMetaData.Schema, meta.Schema = f.meta.FileMetaData.Schema, f.meta.Schema
	for _, group := range meta.RowGroups {
		for _, column := range group.Columns {
			if chunk := column.MetaData; chunk != nil {
				if chunk.Statistics = nil; parquet.Type(chunk.Type) == parquet.Types.Int96 {
					chunk.Type = 7 // FIXED_LEN_BYTE_ARRAY
				}
			}
		}
	}
	for _, entry := range meta.KeyValueMetadata() {
		if entry.Key == arrowSchemaKey {
			entry.Key = ""
		}
	}
	return meta, nil
}

// buildSchema restates what the library would refuse or misread in forms that it reads, and that have the same pages.
func buildSchema(meta *metadata.FileMetaData) (repairs, error) {
	if err := checkTree(meta); err != nil {
		return repairs{}, err
	}
	elements, leaf := meta.FileMetaData.Schema, -1
	restated, r := elements[:0:0], repairs{int96: map[int]bool{}}
	for i, e := range elements {
		if i > 0 && e.GetNumChildren() == 0 {
			leaf++
		}
		converted := schema.ConvertedType(e.GetConvertedType())
		switch logical := e.LogicalType; {
		case logical != nil && logical.CountSetFieldsLogicalType() == 0:
			// A type newer than this reader is read as it is stored. Its order is unknown, so its bounds say nothing.
			if e.LogicalType = nil; e.GetNumChildren() == 0 {
				r.unordered = append(r.unordered, leaf)
			}
		case logical != nil && (logical.IsSetJSON() || logical.IsSetENUM()),
			e.IsSetConvertedType() && (converted == schema.ConvertedTypes.JSON || converted == schema.ConvertedTypes.Enum):
			e.LogicalType = nil
			setEnum(&e.ConvertedType, schema.ConvertedTypes.UTF8)
		case e.IsSetType() && parquet.Type(e.GetType()) == parquet.Types.Int96:
			r.int96[leaf], e.TypeLength = true, new(int32(parquet.Int96SizeBytes))
			setEnum(&e.Type, parquet.Types.FixedLenByteArray)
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
		return r, err
	}
	meta.FileMetaData.Schema, meta.Schema = restated, schema.NewSchema(root.(*schema.GroupNode))
	return r, nil
}

// checkTree refuses a schema that the library would run out of memory on. It makes room for as many fields as a
// group claims, and takes quadratic time and space in their depth.
func checkTree(meta *metadata.FileMetaData) error {
	const maxDepth = 256 // a list or a map takes two levels, so this is more than any type of a plan has
	elements := meta.FileMetaData.Schema
	var due []int // the fields yet to come of each open group
	for i, e := range elements {
		for len(due) > 0 && due[len(due)-1] == 0 {
			due = due[:len(due)-1]
		}
		if len(due) > 0 {
			due[len(due)-1]--
		}
		switch fields := int(e.GetNumChildren()); {
		case fields < 0 || fields >= len(elements)-i:
			return fmt.Errorf("group %q claims %d fields", e.Name, fields)
		case len(due) > maxDepth:
			return fmt.Errorf("its groups are nested more than %d deep", maxDepth)
		case fields > 0:
			due = append(due, fields)
		}
	}
	return nil
}

// repairs is what restating a schema has hidden.
type repairs struct {
	int96     map[int]bool // the leaves that hold INT96 timestamps, which the library sees as 12 bytes
	unordered []int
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

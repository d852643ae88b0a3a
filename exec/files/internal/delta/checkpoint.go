package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
)

// decodeCheckpoint reads a Parquet file that has a column for each kind of action.
func decodeCheckpoint(data []byte) (actions []action, err error) {
	defer datafile.Recover(&err)
	source := bytes.NewReader(data)
	file, err := parquetfile.Open(source, source.Size())
	if err != nil {
		return nil, err
	}
	var columns []int
	for i, field := range file.Schema().Fields() {
		if slices.Contains([]string{"add", "metaData", "protocol", "sidecar"}, field.Name) {
			columns = append(columns, i)
		}
	}
	reader, err := file.Read(source, 0, len(file.Blocks()), columns, memory.NewGoAllocator())
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	for {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return actions, nil
		}
		for i := 0; err == nil && i < len(columns); i++ {
			actions, err = appendActions(actions, file.Schema().Field(columns[i]).Name, batch.Columns[i])
		}
		if batch.Release(); err != nil {
			return nil, err
		}
	}
}

func appendActions(actions []action, kind string, column arrow.Array) ([]action, error) {
	var add func(row int) *fileAction
	if kind == "add" {
		add = addReader(column.(*array.Struct))
	}
	for row := range column.Len() {
		var a action
		switch {
		case column.IsNull(row):
			continue
		case add != nil:
			a.Add = add(row)
		default:
			// The other kinds are few, and take the way of a commit's.
			value, err := json.Marshal(column.GetOneForMarshal(row))
			if err == nil {
				err = json.Unmarshal([]byte(`{"`+kind+`":`+string(value)+"}"), &a)
			}
			if err != nil {
				return nil, err
			}
		}
		actions = append(actions, a)
	}
	return actions, nil
}

// child returns nil if a struct has no such field.
func child(parent arrow.Array, name string) arrow.Array {
	if fields, ok := parent.(*array.Struct); ok {
		if i, ok := fields.DataType().(*arrow.StructType).FieldIdx(name); ok {
			return fields.Field(i)
		}
	}
	return nil
}

func has(column arrow.Array, row int) bool { return column != nil && column.IsValid(row) }

func textAt(column arrow.Array, row int) string {
	if !has(column, row) {
		return ""
	}
	return strings.Clone(column.ValueStr(row))
}

func addReader(adds *array.Struct) func(row int) *fileAction {
	paths, sizes, stats := child(adds, "path"), child(adds, "size").(*array.Int64), child(adds, "stats")
	partitions, vectors := child(adds, "partitionValues").(*array.Map), child(adds, "deletionVector")
	storage, locations, offsets := child(vectors, "storageType"), child(vectors, "pathOrInlineDv"), child(vectors, "offset")
	return func(row int) *fileAction {
		f := &fileAction{Path: textAt(paths, row), Size: sizes.Value(row), Stats: textAt(stats, row), PartitionValues: stringMap{}}
		for at, end := partitions.ValueOffsets(row); at < end; at++ {
			f.PartitionValues[textAt(partitions.Keys(), int(at))] = textAt(partitions.Items(), int(at))
		}
		// Some writers store a struct of empty fields where there is no vector.
		if has(vectors, row) && textAt(storage, row) != "" {
			f.DeletionVector = &deletionVector{StorageType: textAt(storage, row), Location: textAt(locations, row)}
			if has(offsets, row) {
				f.DeletionVector.Offset = int64(offsets.(*array.Int32).Value(row))
			}
		}
		return f
	}
}

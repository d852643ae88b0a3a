package parquetfile

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/pages"
	"github.com/unshuffle-go/unshuffle/exec/internal/sieve"
)

// openGeneral opens any column of the current row group through pqarrow.
func (r *reader) openGeneral(column int) (columnReader, error) {
	whole, err := r.file.whole()
	if err != nil {
		return nil, err
	}
	source, meta, leaves := &extended{file: r.source, size: r.file.size}, whole, map[int]bool{}
	for _, leaf := range r.file.leaves[column] {
		leaves[leaf] = true
		descriptor, values := meta.Schema.Column(leaf), r.file.groups[r.group].chunks[leaf].values
		if err := pages.Verify(r.chunk(leaf), values); err != nil {
			return nil, err
		}
		if descriptor.PhysicalType() == parquet.Types.FixedLenByteArray && slices.Contains(r.encodings(leaf), parquet.Encodings.DeltaByteArray) {
			plain, err := pages.WithoutDeltas(r.chunk(leaf), descriptor, values)
			if err != nil {
				return nil, err
			}
			meta = source.replace(meta, r.group, leaf, plain)
		}
	}
	general := r.general
	if general == nil || meta != whole {
		if general, err = newGeneralReader(source, meta); err != nil {
			return nil, err
		}
	}
	if meta == whole {
		r.general = general
	}
	decoder, err := general.GetFieldReader(context.Background(), column, leaves, []int{r.group})
	return generalColumn{decoder}, err
}

// extended is a file followed by rewritten chunks.
type extended struct {
	file  io.ReaderAt
	size  int64
	extra []byte
}

func (e *extended) ReadAt(p []byte, offset int64) (int, error) {
	if offset < e.size {
		return e.file.ReadAt(p, offset)
	}
	return bytes.NewReader(e.extra).ReadAt(p, offset-e.size)
}

// replace appends an uncompressed chunk, and returns a copy of the footer that points to it.
func (e *extended) replace(meta *metadata.FileMetaData, group, leaf int, data []byte) *metadata.FileMetaData {
	cloned(&cloned(&meta).FileMetaData).RowGroups = slices.Clone(meta.RowGroups)
	columns := slices.Clone(meta.RowGroups[group].Columns)
	cloned(&meta.RowGroups[group]).Columns = columns
	chunk := cloned(&cloned(&columns[leaf]).MetaData)
	chunk.Codec, chunk.DictionaryPageOffset, chunk.DataPageOffset = 0, nil, e.size+int64(len(e.extra))
	chunk.TotalCompressedSize, chunk.TotalUncompressedSize = int64(len(data)), int64(len(data))
	e.extra = append(e.extra, data...)
	meta.SetSourceFileSize(e.size + int64(len(e.extra)))
	return meta
}

// newGeneralReader prepares the library's reader. It allocates on the Go heap, because it frees some buffers only
// in finalizers and others not at all after an error.
func newGeneralReader(source *extended, meta *metadata.FileMetaData) (*pqarrow.FileReader, error) {
	mem := datafile.Bounded(memory.NewGoAllocator(), 1<<31-1)
	properties := parquet.NewReaderProperties(mem)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 64<<10
	properties.MaxCompressedPageSize, properties.MaxUncompressedPageSize = 1<<31-1, 1<<31-1 // Verify has judged them
	reader, err := file.NewParquetReader(io.NewSectionReader(source, 0, meta.GetSourceFileSize()), file.WithMetadata(meta), file.WithReadProps(properties))
	if err != nil {
		return nil, err
	}
	return pqarrow.NewFileReader(reader, pqarrow.ArrowReadProperties{BatchSize: datafile.BatchRows}, mem)
}

// generalColumn decodes any column through pqarrow.
type generalColumn struct{ reader *pqarrow.ColumnReader }

func (c generalColumn) Width() (int, error) { return 0, nil }
func (c generalColumn) Close()              { c.reader.Release() }

func (c generalColumn) Skip(row int64, mem memory.Allocator) error {
	for ; row > 0; row -= datafile.BatchRows {
		passed, err := c.Next(int(min(row, datafile.BatchRows)), nil, mem)
		if err != nil {
			return err
		}
		passed.Release()
	}
	return nil
}

func (c generalColumn) Next(rows int, picks []int32, mem memory.Allocator) (arrow.Array, error) {
	all, err := c.all(rows, mem)
	if err != nil {
		return nil, err
	}
	defer all.Release()
	return sieve.Pick(mem, all, picks)
}

func (c generalColumn) all(rows int, mem memory.Allocator) (arrow.Array, error) {
	chunked, err := c.reader.NextBatch(int64(rows))
	if err != nil {
		return nil, err
	}
	defer chunked.Release()
	if chunked.Len() != rows {
		return nil, fmt.Errorf("its pages gave %d rows where %d were due", chunked.Len(), rows)
	}
	for _, chunk := range chunked.Chunks() {
		if err := datafile.Validate(chunk); err != nil {
			return nil, err
		}
	}
	if len(chunked.Chunks()) > 1 {
		return array.Concatenate(chunked.Chunks(), mem)
	}
	chunked.Chunk(0).Retain()
	return chunked.Chunk(0), nil
}

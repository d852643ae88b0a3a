package parquetfile

import (
	"context"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A row group is held in memory until it ends, at whichever of these comes first.
const (
	groupRows  = 1 << 20
	groupBytes = 16 << 20
)

func writerProperties() (*parquet.WriterProperties, pqarrow.ArrowWriterProperties) {
	properties := parquet.NewWriterProperties(
		parquet.WithCompression(compress.Codecs.Snappy),
		parquet.WithMaxRowGroupLength(groupRows),
		parquet.WithStoreDecimalAsInteger(true), // as Spark does
	)
	return properties, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()) // which keeps time zones
}

// CheckWritable refuses columns that Parquet has no type for.
func CheckWritable(schema *arrow.Schema) error {
	properties, arrowProperties := writerProperties()
	for _, field := range schema.Fields() {
		if _, err := pqarrow.ToParquet(arrow.NewSchema([]arrow.Field{field}, nil), properties, arrowProperties); err != nil {
			return fmt.Errorf("column %q is %s, which Parquet cannot hold; cast it or leave it out", field.Name, plan.TypeName(field.Type))
		}
	}
	return nil
}

// Write writes one file of the rows, whose columns have the schema's types. The caller looks at rows.Err.
func Write(ctx context.Context, w io.Writer, schema *arrow.Schema, rows array.RecordReader) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // as the library does when it cannot write
			err = fmt.Errorf("%v", cause)
		}
	}()
	properties, arrowProperties := writerProperties()
	writer, err := pqarrow.NewFileWriter(schema, w, properties, arrowProperties)
	if err != nil {
		return err
	}
	for held := int64(0); ctx.Err() == nil && rows.Next(); {
		batch := rows.RecordBatch()
		if batch.NumRows() == 0 {
			continue
		}
		if held >= groupBytes {
			writer.NewBufferedRowGroup()
			held = 0
		}
		held += column.Size(batch)
		named := array.NewRecordBatch(schema, batch.Columns(), batch.NumRows())
		err := writer.WriteBuffered(named)
		if named.Release(); err != nil {
			return err
		}
	}
	return writer.Close()
}

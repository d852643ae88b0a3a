package files_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
)

// mixedRows has columns that a writer keeps in a dictionary, and ones for which it gives up, with nulls here and there.
func mixedRows(rows int) arrow.RecordBatch {
	var fields []arrow.Field
	for name, t := range []arrow.DataType{arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String, arrow.BinaryTypes.String,
		&arrow.Decimal128Type{Precision: 12, Scale: 2}, arrow.FixedWidthTypes.Boolean} {
		fields = append(fields, arrow.Field{Name: []string{"id", "few", "tag", "note", "price", "flag"}[name], Type: t, Nullable: name > 0})
	}
	r, b := rand.New(rand.NewPCG(1, 2)), array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	for id := range rows {
		for c, field := range b.Fields() {
			if c > 0 && r.IntN(100) < []int{0, 5, 60, 100}[(id/3000+c)%4] {
				field.AppendNull()
				continue
			}
			switch field := field.(type) {
			case *array.Int64Builder:
				field.Append(int64(id))
			case *array.Int32Builder:
				field.Append(int32(r.IntN(20) * (id / 500 % 2)))
			case *array.StringBuilder:
				field.Append(fmt.Sprint(strings.Repeat("x", r.IntN(2)*40), r.IntN([]int{5, 1e6}[c-2])))
			case *array.Decimal128Builder:
				field.Append(decimal128.FromI64(r.Int64N(1e6) - 5e5))
			case *array.BooleanBuilder:
				field.Append(r.IntN(2) == 0)
			}
		}
	}
	return b.NewRecordBatch()
}

// A limit keeps a filter away from the scan, which then decodes every row.
func TestFilteredScansGiveTheRowsOfWholeOnes(t *testing.T) {
	rows := mixedRows(60_000)
	for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		path := filepath.Join(t.TempDir(), "t.parquet")
		out, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		properties := parquet.NewWriterProperties(parquet.WithDataPageVersion(version), parquet.WithDataPageSize(3000), parquet.WithBatchSize(333),
			parquet.WithDictionaryPageSizeLimit(4000), parquet.WithCompression(compress.Codecs.Snappy))
		table := array.NewTableFromRecords(rows.Schema(), []arrow.RecordBatch{rows})
		if err := pqarrow.WriteTable(table, out, 50_000, properties, pqarrow.DefaultWriterProps()); err != nil {
			t.Fatal(err)
		}
		mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
		session := interp.New(interp.Options{Allocator: mem})
		if err := session.Exec(t.Context(), "set target_partitions = 1; table t from '"+path+"'"); err != nil {
			t.Fatal(err)
		}
		for _, condition := range []string{
			"few = 3", "few is null and tag = '1'", "coalesce(tag, '2') = '2' and price > 4000 and few < 9",
			"id % 1000 = 7", "id % 40000 between 36000 and 36100 and tag <> '0'", "note like '%77' and flag and few <> 0 and 6 / few > 1",
		} {
			got, err := session.Rows(t.Context(), "scan t | filter "+condition)
			want, wantErr := session.Rows(t.Context(), "scan t | limit 1000000 | filter "+condition)
			if diff := cmp.Diff(fmt.Sprint(want), fmt.Sprint(got)); err != nil || wantErr != nil || len(want) == 0 || diff != "" {
				t.Errorf("%s gives %d rows, not the same %d (errors: %v, %v)", condition, len(got), len(want), err, wantErr)
			}
		}
		mem.AssertSize(t, 0)
	}
}

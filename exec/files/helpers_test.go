package files_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var (
	int64Type   = arrow.PrimitiveTypes.Int64
	float64Type = arrow.PrimitiveTypes.Float64
	stringType  = arrow.BinaryTypes.String
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

func want[T comparable](t *testing.T, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Errorf("got %v, want %v", got, wanted)
	}
}

// batch has one column, named a.
func batch(t *testing.T, dt arrow.DataType, values string) arrow.RecordBatch {
	return columntest.Batch(columntest.FromJSON(t, dt, "["+values+"]"))
}

func put(t *testing.T, folder, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	ok(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)))
	return path
}

func asParquet(t *testing.T, rows arrow.RecordBatch, options ...parquet.WriterProperty) []byte {
	t.Helper()
	var out bytes.Buffer
	w := must(pqarrow.NewFileWriter(rows.Schema(), &out, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	ok(t, errors.Join(w.Write(rows), w.Close()))
	return out.Bytes()
}

// withFooter returns a Parquet file as another writer might have left it.
func withFooter(t *testing.T, data []byte, edit func(*metadata.FileMetaData)) []byte {
	footer := must(file.NewParquetReader(bytes.NewReader(data))).MetaData()
	edit(footer)
	encoded := must(footer.Serialize(t.Context()))
	body := bytes.Clone(data[:len(data)-8-int(binary.LittleEndian.Uint32(data[len(data)-8:]))])
	return append(binary.LittleEndian.AppendUint32(append(body, encoded...), uint32(len(encoded))), "PAR1"...)
}

// folderOf writes 0.parquet, 1.parquet and so on, each with a column a.
func folderOf(t *testing.T, dt arrow.DataType, contents ...string) string {
	folder := t.TempDir()
	for i, values := range contents {
		put(t, folder, string(rune('0'+i))+".parquet", asParquet(t, batch(t, dt, values)))
	}
	return folder
}

func open(t *testing.T, path string, declared ...arrow.Field) *files.Dataset {
	t.Helper()
	d, err := files.Open(t.Context(), path, declaring(declared...))
	ok(t, err)
	return d
}

func declaring(fields ...arrow.Field) files.Options {
	if fields == nil {
		return files.Options{}
	}
	return files.Options{Schema: arrow.NewSchema(fields, nil)}
}

func field(name string, dt arrow.DataType) arrow.Field {
	return arrow.Field{Name: name, Type: dt, Nullable: true}
}

func tableOf(t *testing.T, d *files.Dataset, l files.Layout) *plan.Table {
	t.Helper()
	table, err := d.Table(t.Context(), "t", l)
	ok(t, err)
	return table
}

func firstKey(d *files.Dataset) []plan.SortKey { return []plan.SortKey{{Expr: d.Columns()[0]}} }

func splitAt(d *files.Dataset, points ...int64) files.Layout {
	var splits []layout.Point
	for _, p := range points {
		splits = append(splits, layout.Point{layout.Int(p)})
	}
	return files.Layout{Partitioning: must(plan.ByRange(firstKey(d), splits...))}
}

func checkLayout(t *testing.T, table *plan.Table) error {
	return table.Source().(*files.Source).CheckLayout(t.Context(), table)
}

// eachBatch reads every column of every partition.
func eachBatch(t *testing.T, table *plan.Table, filter plan.Expr, visit func(partition int, rows arrow.RecordBatch)) error {
	request := plan.ScanRequest{Table: table, Filter: filter, Allocator: columntest.Allocator(t)}
	for c := range table.Columns() {
		request.Columns = append(request.Columns, c)
	}
	for ; request.Partition < table.Partitioning().Layout.Partitions(); request.Partition++ {
		reader := must(table.Source().Open(t.Context(), request))
		for reader.Next() {
			visit(request.Partition, reader.RecordBatch())
		}
		err := reader.Err()
		if reader.Release(); err != nil {
			return err
		}
	}
	return nil
}

func rowTexts(rows arrow.RecordBatch) (texts []string) {
	for row := range int(rows.NumRows()) {
		var cells []string
		for _, c := range rows.Columns() {
			cells = append(cells, eval.Text(c, row))
		}
		texts = append(texts, strings.Join(cells, ":"))
	}
	return texts
}

// contents spells a table as "row row | row", or gives its error.
func contents(t *testing.T, table *plan.Table, filter plan.Expr) string {
	partitions := make([]string, table.Partitioning().Layout.Partitions())
	err := eachBatch(t, table, filter, func(p int, rows arrow.RecordBatch) {
		partitions[p] = strings.TrimSpace(partitions[p] + " " + strings.Join(rowTexts(rows), " "))
	})
	if err != nil {
		return err.Error()
	}
	return strings.Join(partitions, " | ")
}

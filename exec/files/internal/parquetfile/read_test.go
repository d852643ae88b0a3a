package parquetfile

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/pages"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

var flatTypes = []arrow.DataType{
	arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint32,
	arrow.PrimitiveTypes.Int64, arrow.PrimitiveTypes.Uint64, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64,
	arrow.FixedWidthTypes.Date32, arrow.FixedWidthTypes.Timestamp_ms, arrow.BinaryTypes.String, arrow.BinaryTypes.Binary,
	&arrow.Decimal128Type{Precision: 4, Scale: 1}, &arrow.Decimal128Type{Precision: 15, Scale: 2}, &arrow.Decimal128Type{Precision: 18},
	&arrow.Decimal128Type{Precision: 19}, &arrow.Decimal128Type{Precision: 38, Scale: 10},
}

// randomColumn draws from a number of distinct values, in runs, so that pages have both kinds of run.
func randomColumn(r *rand.Rand, t arrow.DataType, rows, distinct int, nulls float64) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	var word uint64
	var null bool
	for run := 0; builder.Len() < rows; run-- {
		if run <= 0 {
			word, null = uint64(r.IntN(distinct))*0x9e3779b97f4a7c15, r.Float64() < nulls
			if r.IntN(30) == 0 {
				run = r.IntN(40)
			}
		}
		if null {
			builder.AppendNull()
			continue
		}
		switch b := builder.(type) {
		case *array.Int8Builder:
			b.Append(int8(word))
		case *array.Uint16Builder:
			b.Append(uint16(word))
		case *array.Int32Builder:
			b.Append(int32(word))
		case *array.Uint32Builder:
			b.Append(uint32(word))
		case *array.Int64Builder:
			b.Append(int64(word))
		case *array.Uint64Builder:
			b.Append(word)
		case *array.Float32Builder:
			b.Append(float32(int64(word)))
		case *array.Float64Builder:
			b.Append(float64(int64(word)))
		case *array.Date32Builder:
			b.Append(arrow.Date32(int16(word)))
		case *array.TimestampBuilder:
			b.Append(arrow.Timestamp(int32(word)))
		case *array.StringBuilder:
			b.Append(strings.Repeat(fmt.Sprintf("%020d", word), 4)[:word%70])
		case *array.BinaryBuilder:
			b.AppendString(strings.Repeat(fmt.Sprintf("%020d", word), 2)[:word%uint64(9+distinct%25)])
		case *array.Decimal128Builder:
			precision := int(t.(*arrow.Decimal128Type).Precision)
			n := decimal128.FromI64(int64(word) % int64(math.Pow10(min(precision, 18))))
			b.Append(n.IncreaseScaleBy(int32(max(precision-18, 0))))
		}
	}
	return builder.NewArray()
}

func encode(t testing.TB, columns []arrow.Array, required bool, options ...parquet.WriterProperty) []byte {
	t.Helper()
	fields := columntest.Batch(columns...).Schema().Fields()
	for i := range fields {
		fields[i].Nullable = !required
	}
	schema := arrow.NewSchema(fields, nil)
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(schema, &out, parquet.NewWriterProperties(options...), pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(w.Write(array.NewRecordBatch(schema, columns, -1)), w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func mustOpen(t testing.TB, data []byte) *File {
	t.Helper()
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// visit reads every column of some blocks.
func visit(f *File, data []byte, from, to int, mem memory.Allocator, see func(datafile.Batch)) (err error) {
	defer datafile.Recover(&err)
	var columns []int
	for c := range f.schema.NumFields() {
		columns = append(columns, c)
	}
	r, _ := f.Read(bytes.NewReader(data), from, to, columns, mem)
	defer r.Close()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		see(batch)
		batch.Release()
	}
}

func expectRows(t *testing.T, f *File, data []byte, from, to int, want []arrow.Array) {
	t.Helper()
	at, end := int64(0), int64(0)
	for block, rows := range f.rows[:to] {
		if end += rows; block < from {
			at = end
		}
	}
	err := visit(f, data, from, to, columntest.Allocator(t), func(batch datafile.Batch) {
		for c, got := range batch.Columns {
			if !array.SliceEqual(got, 0, int64(got.Len()), want[c], at, at+int64(batch.Rows)) {
				t.Errorf("%v differs in the batch at row %d", got.DataType(), at)
			}
			if err := array.ValidateFull(got); err != nil {
				t.Error(err)
			}
		}
		at += int64(batch.Rows)
	})
	if err != nil || at != end {
		t.Fatalf("read to row %d of %d: %v", at, end, err)
	}
}

func TestPagesDecodeAsTheLibraryDoes(t *testing.T) {
	codecs := []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd, compress.Codecs.Lz4Raw}
	for seed := range slow.Cases(36) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			r := rand.New(rand.NewPCG(uint64(seed), 1))
			rows, nulls := 1+r.IntN(3000), []float64{0, 0, 0.02, 0.5, 0.98, 1}[seed%6]
			var columns []arrow.Array
			for _, dt := range flatTypes {
				columns = append(columns, randomColumn(r, dt, rows, 1+r.IntN(1<<r.IntN(13)), nulls))
			}
			data := encode(t, columns, seed%6 == 0,
				parquet.WithCompression(codecs[r.IntN(len(codecs))]), parquet.WithDataPageVersion(parquet.DataPageVersion(r.IntN(2))),
				parquet.WithDictionaryDefault(r.IntN(3) > 0), parquet.WithDictionaryPageSizeLimit(1<<(8+r.IntN(10))),
				parquet.WithDataPageSize(1<<(7+r.IntN(10))), parquet.WithBatchSize(1+r.Int64N(500)),
				parquet.WithMaxRowGroupLength(500+r.Int64N(3000)), parquet.WithStoreDecimalAsInteger(r.IntN(2) == 0))
			f := mustOpen(t, data)
			probe := &reader{file: f, source: bytes.NewReader(data)}
			library, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator)
			if err != nil {
				t.Fatal(err)
			}
			for c := range columns {
				decoder, _ := probe.openColumn(c)
				if _, direct := decoder.(*pages.Column); !direct {
					t.Errorf("%v is not decoded directly", columns[c].DataType())
				}
				if !array.ChunkedEqual(library.Column(c).Data(), arrow.NewChunked(columns[c].DataType(), columns[c:c+1])) {
					t.Errorf("the library reads %v differently", columns[c].DataType())
				}
			}
			expectRows(t, f, data, 0, len(f.rows), columns)
		})
	}
}

func TestALargeRowGroupIsReadInParts(t *testing.T) {
	slow.Skip(t)
	const rows = 2*blockRows + 12345
	r := rand.New(rand.NewPCG(1, 1))
	flags := array.NewBooleanBuilder(memory.DefaultAllocator)
	for range rows {
		flags.Append(r.IntN(2) == 0)
	}
	columns := []arrow.Array{
		randomColumn(r, arrow.PrimitiveTypes.Int32, rows, 100_000, 0.1), randomColumn(r, arrow.BinaryTypes.Binary, rows, 50, 0.1), flags.NewArray(),
	}
	data := encode(t, columns, false, parquet.WithDataPageSize(50_000))
	f := mustOpen(t, data)
	if len(f.rows) != 3 {
		t.Fatalf("blocks: %v", f.rows)
	}
	for _, blocks := range [][2]int{{0, 1}, {1, 3}, {2, 3}} {
		expectRows(t, f, data, blocks[0], blocks[1], columns)
	}
}

func otherColumns(t *testing.T, repeats int) []arrow.Array {
	of := func(dt arrow.DataType, values string) arrow.Array {
		return columntest.FromJSON(t, dt, "["+strings.Repeat(values+",", repeats-1)+values+"]")
	}
	i64, str := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	return []arrow.Array{
		of(i64, `1, null, 300`), of(str, `"a", "bb", null`), of(arrow.FixedWidthTypes.Boolean, `true, null, false`),
		of(arrow.ListOf(str), `["a", null], null, []`), of(arrow.StructOf(arrow.Field{Name: "n", Type: i64, Nullable: true}), `{"n": 1}, null, {}`),
	}
}

func TestOtherColumnsGoThroughTheLibrary(t *testing.T) {
	columns := otherColumns(t, 7000)
	data := encode(t, columns, false, parquet.WithDictionaryDefault(false),
		parquet.WithEncodingFor("a", parquet.Encodings.DeltaBinaryPacked), parquet.WithEncodingFor("b", parquet.Encodings.DeltaByteArray))
	f := mustOpen(t, data)
	var want [][]string
	for _, c := range columns {
		want = append(want, columntest.Rows(t, c))
	}
	at := 0
	err := visit(f, data, 0, 1, columntest.Allocator(t), func(batch datafile.Batch) {
		for c, got := range batch.Columns {
			if !slices.Equal(columntest.Rows(t, got), want[c][at:at+batch.Rows]) {
				t.Errorf("%v differs in the batch at row %d", got.DataType(), at)
			}
		}
		at += batch.Rows
	})
	if err != nil || at != 21000 {
		t.Fatalf("read %d rows: %v", at, err)
	}
}

func TestDamageGivesAnErrorOrValidRows(t *testing.T) {
	slow.Skip(t)
	r := rand.New(rand.NewPCG(2, 2))
	columns := append(otherColumns(t, 20), randomColumn(r, flatTypes[13], 60, 5, 0.2))
	for _, codec := range []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd} {
		whole := encode(t, columns, false, parquet.WithCompression(codec), parquet.WithDictionaryDefault(codec != compress.Codecs.Snappy))
		refused := 0
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for at := range whole {
			data := slices.Clone(whole)
			data[at] = []byte{0xff, 0x7f, 0, data[at] + 2}[r.IntN(4)]
			err := func() (err error) {
				defer datafile.Recover(&err)
				f, err := Open(bytes.NewReader(data), int64(len(data)))
				if err != nil {
					return err
				}
				return visit(f, data, 0, len(f.rows), columntest.Allocator(t), func(batch datafile.Batch) {
					for _, c := range batch.Columns {
						if err := array.ValidateFull(c); err != nil || c.Len() != batch.Rows {
							t.Errorf("%v, byte %d: %d of %d rows, %v", codec, at, c.Len(), batch.Rows, err)
						}
					}
				})
			}()
			if err != nil {
				refused++
			}
		}
		runtime.ReadMemStats(&after)
		if grown := after.Sys - before.Sys; refused < len(whole)/4 || grown > 200<<20 {
			t.Errorf("%v: %d of %d changes were refused, and memory grew by %d MB", codec, refused, len(whole), grown>>20)
		}
	}
}

// BenchmarkRead reports how many times faster than pqarrow a column is read.
func BenchmarkRead(b *testing.B) {
	const rows = 1 << 20
	for _, c := range []struct {
		name     string
		t        arrow.DataType
		distinct int
	}{
		{"int64/plain", flatTypes[4], 1 << 40}, {"int64/dictionary", flatTypes[4], 1000},
		{"decimal/plain", flatTypes[13], 1 << 40}, {"decimal/dictionary", flatTypes[13], 50},
		{"string/plain", flatTypes[10], 1 << 40}, {"string/dictionary", flatTypes[11], 7},
	} {
		b.Run(c.name, func(b *testing.B) {
			column := randomColumn(rand.New(rand.NewPCG(1, 1)), c.t, rows, c.distinct, 0)
			data := encode(b, []arrow.Array{column}, false, parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(c.distinct < rows))
			f := mustOpen(b, data)
			ours, theirs := time.Hour, time.Hour
			for b.Loop() {
				start := time.Now()
				if err := visit(f, data, 0, len(f.rows), recycle.Allocator{}, func(datafile.Batch) {}); err != nil {
					b.Fatal(err)
				}
				middle := time.Now()
				if err := readWithLibrary(data); err != nil {
					b.Fatal(err)
				}
				ours, theirs = min(ours, middle.Sub(start)), min(theirs, time.Since(middle))
			}
			b.ReportMetric(float64(ours.Nanoseconds())/rows, "ns/row")
			b.ReportMetric(float64(theirs)/float64(ours), "x-pqarrow")
		})
	}
}

func readWithLibrary(data []byte) error {
	footer, err := file.NewParquetReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	reader, err := pqarrow.NewFileReader(footer, pqarrow.ArrowReadProperties{BatchSize: datafile.BatchRows}, recycle.Allocator{})
	if err != nil {
		return err
	}
	batches, err := reader.GetRecordReader(context.Background(), nil, nil)
	if err != nil {
		return err
	}
	defer batches.Release()
	for batches.Next() {
	}
	return batches.Err()
}

package files_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

var onePartition = files.Layout{MaxPartitions: 1}

func TestPaths(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "sales [2024]")
	for name, text := range map[string]string{
		"a.csv": "k\n1", "b.CSV": "k\n2", "sub/c.csv": "k\n3",
		"_SUCCESS": "", ".a.csv.crc": "?", "_temporary/d.csv": "k\n9", "a.csv~": "k\n9", "README.md": "?", "empty/.keep": "",
	} {
		put(t, folder, name, []byte(text))
	}
	for path, rows := range map[string]string{"": "1 2 3", "a.csv": "1", "*": "1 2 3", "*.csv": "1", "*/c.csv": "3", "[ab].*": "1 2", "_t*/*": "9"} {
		want(t, contents(t, tableOf(t, open(t, filepath.Join(folder, path)), onePartition), nil), rows)
	}
	for path, cause := range map[string]string{"*.parquet": "no file matches", "empty": "no data files", "x.csv": "", "[": "syntax error"} {
		_, err := files.Open(t.Context(), filepath.Join(folder, path), files.Options{})
		wantError(t, err, filepath.Join(folder, path), cause)
	}
	d := must(files.OpenPartitions(t.Context(), []string{filepath.Join(folder, "sub"), filepath.Join(folder, "?.*")}, files.Options{}))
	want(t, contents(t, tableOf(t, d, onePartition), nil), "3 | 1 2")

	stray := put(t, folder, "d.csv.gz", []byte("\x1f\x8b"))
	_, err := files.Open(t.Context(), folder, files.Options{})
	wantError(t, err, stray)
	put(t, folder, "d.csv.gz", asParquet(t, batch(t, int64Type, "1")))
	_, err = files.Open(t.Context(), folder, files.Options{})
	wantError(t, err, stray, "one format")
}

func named(rows arrow.RecordBatch, names ...string) arrow.RecordBatch {
	fields := rows.Schema().Fields()
	for i := range fields {
		fields[i].Name = names[i]
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), rows.Columns(), -1)
}

func TestFilesMustAgree(t *testing.T) {
	one, two, text := columntest.FromJSON(t, int64Type, "[1]"), columntest.FromJSON(t, int64Type, "[2]"), columntest.FromJSON(t, stringType, `["x"]`)
	folder := t.TempDir()
	put(t, folder, "0.parquet", asParquet(t, columntest.Batch(one, two)))
	put(t, folder, "1.parquet", asParquet(t, named(columntest.Batch(one, two), "B", "a")))
	want(t, contents(t, tableOf(t, open(t, folder), onePartition), nil), "1:2 2:1")
	for cause, rows := range map[string]arrow.RecordBatch{
		`column "b" is string, but in`: columntest.Batch(one, text),
		`has no column "b"`:            columntest.Batch(one),
		`has a column "c"`:             columntest.Batch(one, one, one),
	} {
		path := put(t, folder, "1.parquet", asParquet(t, rows))
		_, err := files.Open(t.Context(), folder, files.Options{})
		wantError(t, err, path, cause)
		want(t, contents(t, tableOf(t, open(t, folder, field("A", int64Type)), onePartition), nil), "1 1")
	}
}

func TestDeclaredColumnsConvertOrFail(t *testing.T) {
	money := &arrow.Decimal128Type{Precision: 9, Scale: 2}
	point := func(x, y string, dt arrow.DataType) arrow.DataType { return arrow.StructOf(field(x, dt), field(y, dt)) }
	for _, c := range []struct {
		stored, declared arrow.DataType
		values, rows     string // no rows means an error
	}{
		{arrow.PrimitiveTypes.Int32, int64Type, "1, null", "1 null"},
		{int64Type, arrow.PrimitiveTypes.Int8, "127", "127"},
		{int64Type, arrow.PrimitiveTypes.Int8, "128", ""},
		{float64Type, int64Type, "2", "2"},
		{float64Type, int64Type, "2.5", ""},
		{float64Type, money, "0.1", "0.10"},
		{money, int64Type, `"1.01"`, ""},
		{stringType, int64Type, `"010"`, "10"},
		{stringType, int64Type, `"x"`, ""},
		{arrow.ListOf(float64Type), arrow.ListOf(int64Type), "[1.5]", ""},
		{point("x", "y", int64Type), point("X", "y", money), `{"x": 1}`, "{X: 1.00, y: null}"},
		{point("x", "y", int64Type), point("y", "x", int64Type), `{"x": 1}`, ""},
		{int64Type, arrow.ListOf(int64Type), "1", ""},
	} {
		folder := folderOf(t, c.stored, c.values)
		d, err := files.Open(t.Context(), folder, declaring(field("a", c.declared)))
		if err == nil {
			err = errors.New(contents(t, tableOf(t, d, onePartition), nil))
		}
		if c.rows == "" {
			wantError(t, err, "0.parquet", `column "a"`)
		} else {
			want(t, err.Error(), c.rows)
		}
	}
	_, err := files.Open(t.Context(), folderOf(t, int64Type, "1"), declaring(field("k", int64Type)))
	wantError(t, err, "0.parquet", `no column "k"; its columns are "a"`)
}

func asIPC(t *testing.T, stream bool, batches []arrow.RecordBatch, options ...ipc.Option) []byte {
	var out bytes.Buffer
	options = append(options, ipc.WithSchema(batches[0].Schema()))
	var w interface {
		Write(arrow.RecordBatch) error
		Close() error
	} = ipc.NewWriter(&out, options...)
	if !stream {
		w = must(ipc.NewFileWriter(&out, options...))
	}
	for _, rows := range batches {
		ok(t, w.Write(rows))
	}
	ok(t, w.Close())
	return out.Bytes()
}

// everyType returns a batch of each type that a plan accepts, as stored and in canonical types.
func everyType(t *testing.T) (stored, canonical arrow.RecordBatch) {
	var own, converted []arrow.Array
	for _, c := range columntest.EveryType(t, 9) {
		if dt, err := plan.CanonicalType(c.DataType()); err == nil {
			c = column.Take(memory.DefaultAllocator, c, []int32{0, 1, 2, 3, 4, 5, 6, 7, 8}) // the IPC writer fails on slices of some types
			own, converted = append(own, c), append(converted, must(column.Convert(memory.DefaultAllocator, c, dt)))
		}
	}
	names := make([]string, len(own))
	for i := range names {
		names[i] = fmt.Sprint("c", i)
	}
	return named(columntest.Batch(own...), names...), named(columntest.Batch(converted...), names...)
}

func TestArrowFilesAndStreamsOfEveryType(t *testing.T) {
	stored, canonical := everyType(t)
	rows := strings.Join(rowTexts(canonical), " ")
	for _, stream := range []bool{false, true} {
		path := put(t, t.TempDir(), "rows", asIPC(t, stream, []arrow.RecordBatch{stored, stored}, ipc.WithZstd()))
		table := tableOf(t, open(t, path), files.Layout{MaxPartitions: 5})
		want(t, contents(t, table, nil), rows+" | "+rows)
		want(t, table.Source().(*files.Source).Format(), files.Arrow)
	}
}

func TestAStreamThatReplacesItsDictionaryIsReadInParts(t *testing.T) {
	dt := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: stringType}
	data := asIPC(t, true, []arrow.RecordBatch{batch(t, dt, `"a", "b"`), batch(t, dt, `"c", "d"`), batch(t, dt, `"c", "d"`)})
	want(t, contents(t, tableOf(t, open(t, put(t, t.TempDir(), "x.arrows", data)), files.Layout{MaxPartitions: 3}), nil), "a b | c d | c d")
}

func TestArrowFilesOfMapsNestedTooDeepAreRefused(t *testing.T) {
	slow.Skip(t)
	nested := arrow.PrimitiveTypes.Int32
	for range 15 {
		nested = arrow.MapOf(arrow.PrimitiveTypes.Int32, nested)
	}
	for _, stream := range []bool{false, true} {
		path := put(t, t.TempDir(), "rows", asIPC(t, stream, []arrow.RecordBatch{batch(t, nested, "null")}))
		_, err := files.Open(t.Context(), path, files.Options{})
		wantError(t, err, "maps are nested more than 14 deep")
	}
}

func TestDamagedFilesAreErrorsThatNameThem(t *testing.T) {
	slow.Skip(t)
	rows := columntest.Batch(
		columntest.FromJSON(t, arrow.BinaryTypes.StringView, `["longer than twelve bytes", null]`),
		columntest.FromJSON(t, arrow.ListOf(&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: stringType}), `[["a"], []]`))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for name, whole := range map[string][]byte{
		"x.parquet": asParquet(t, batch(t, int64Type, "1, 2")),
		"x.arrow":   asIPC(t, false, []arrow.RecordBatch{rows}),
		"x.arrows":  asIPC(t, true, []arrow.RecordBatch{rows}, ipc.WithLZ4()),
	} {
		folder := t.TempDir()
		read := func(data []byte) error {
			d, err := files.Open(t.Context(), put(t, folder, name, data), files.Options{})
			if err != nil {
				return err
			}
			return eachBatch(t, tableOf(t, d, onePartition), nil, func(_ int, rows arrow.RecordBatch) { rowTexts(rows) })
		}
		for _, size := range []int{0, 3, 9, len(whole)/2 + 1, len(whole) - 9, len(whole) - 1} {
			wantError(t, read(whole[:size]), name)
		}
		for at := range whole {
			data := slices.Clone(whole)
			if data[at] ^= 0x7f; at%2 == 1 || at%8 == 0 {
				if err := read(data); err != nil {
					wantError(t, err, name)
				}
			}
		}
	}
	if runtime.ReadMemStats(&after); after.Sys-before.Sys > 300<<20 {
		t.Errorf("memory grew by %d MB", (after.Sys-before.Sys)>>20)
	}
}

// The file is pyarrow's, with INT96 timestamps, version 2 pages and checksums.
func TestTimestampsAndChecksumsOfOtherWriters(t *testing.T) {
	const path = "testdata/int96.parquet"
	want(t, contents(t, tableOf(t, open(t, path), onePartition), nil), "0001-01-01 00:00:00Z:first null:null 9999-12-31 23:59:59.999999Z:last")
	damaged := bytes.Replace(must(os.ReadFile(path)), []byte("first"), []byte("worst"), 1)
	got := contents(t, tableOf(t, open(t, put(t, t.TempDir(), "x.parquet", damaged)), onePartition), nil)
	wantError(t, errors.New(got), "x.parquet", "checksum")
}

func TestRoundRobinSharesOutRowGroups(t *testing.T) {
	path := put(t, t.TempDir(), "x.parquet", asParquet(t, batch(t, int64Type, "1,2,3,4,5,6,7,8"), parquet.WithMaxRowGroupLength(2)))
	d := open(t, path)
	for most, rows := range map[int]string{1: "1 2 3 4 5 6 7 8", 2: "1 2 3 4 | 5 6 7 8", 9: "1 2 | 3 4 | 5 6 | 7 8"} {
		table := tableOf(t, d, files.Layout{MaxPartitions: most})
		want(t, contents(t, table, nil), rows)
		source := table.Source().(*files.Source)
		want(t, fmt.Sprint(source.Files(0), source.Shares(0)), fmt.Sprint([]string{path}, most > 1))
		want(t, fmt.Sprint(table.Rows()), "8 true")
	}
	want(t, contents(t, tableOf(t, open(t, folderOf(t, int64Type, "1", "", "2,3,4,5", "6")), files.Layout{MaxPartitions: 3}), nil), "1 | 2 3 4 5 | 6")
}

func TestOnlyTheRequestedColumnsAreRead(t *testing.T) {
	data := asParquet(t, columntest.Batch(columntest.FromJSON(t, stringType, `["x", "y"]`), columntest.FromJSON(t, int64Type, "[1, 2]")))
	clear(data[4:20]) // the first column's first page
	table := tableOf(t, open(t, put(t, t.TempDir(), "x.parquet", data)), onePartition)
	for _, c := range []struct {
		columns []int
		rows    string
	}{{[]int{1}, `["1" "2"]`}, {nil, `["" ""]`}} {
		reader := must(table.Source().Open(t.Context(), plan.ScanRequest{Columns: c.columns}))
		want(t, reader.Next(), true)
		want(t, fmt.Sprintf("%q", rowTexts(reader.RecordBatch())), c.rows)
		reader.Release()
	}
	wantError(t, errors.New(contents(t, table, nil)), "x.parquet", `column "a"`)
}

func TestAChangedFileIsAnError(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"removed": os.Remove,
		"rewritten": func(path string) error {
			return errors.Join(os.WriteFile(path, asParquet(t, batch(t, int64Type, "2")), 0o666), os.Chtimes(path, time.Time{}, time.Unix(1, 0)))
		},
		"replaced, with its size and time": func(path string) error {
			other := put(t, t.TempDir(), "x", asParquet(t, batch(t, int64Type, "2")))
			return errors.Join(os.Chtimes(other, time.Time{}, must(os.Stat(path)).ModTime()), os.Rename(other, path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			folder := folderOf(t, int64Type, "1", "20")
			d := open(t, folder)
			table := tableOf(t, d, splitAt(d, 10))
			ok(t, checkLayout(t, table))
			ok(t, change(filepath.Join(folder, "1.parquet")))
			wantError(t, checkLayout(t, table), "1.parquet", "since the table was declared")
			skipsIt := compare(plan.OpLess, d.Columns()[0], 5)
			wantError(t, errors.New(contents(t, table, skipsIt)), "1.parquet", "since the table was declared")
		})
	}
}

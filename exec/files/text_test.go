package files_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/klauspost/compress/zstd"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func gzipped(t *testing.T, text string) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := w.Write([]byte(text))
	ok(t, errors.Join(err, w.Close()))
	return out.Bytes()
}

func typesOf(d *files.Dataset) string {
	var types []string
	for _, c := range d.Columns() {
		types = append(types, c.Name()+" "+plan.TypeName(c.Type()))
	}
	return strings.Join(types, ", ")
}

func TestCompressedText(t *testing.T) {
	const csv = "k;v\n1;a\n2;b\n"
	for name, data := range map[string][]byte{
		"t.csv.gz":   gzipped(t, csv),
		"two.TSV.GZ": append(gzipped(t, csv[:8]), gzipped(t, csv[8:])...),
		"t.csv.zst":  must(zstd.NewWriter(nil)).EncodeAll([]byte(csv), nil),
		"t.jsonl.gz": gzipped(t, `{"k": 1, "v": "a"}`+"\n"+`{"k": 2, "v": "b"}`),
	} {
		want(t, contents(t, tableOf(t, open(t, put(t, t.TempDir(), name, data)), files.Layout{}), nil), "1:a 2:b")
		for _, size := range []int{0, 5, len(data) - 3} {
			_, err := files.Open(t.Context(), put(t, t.TempDir(), name, data[:size]), files.Options{})
			wantError(t, err, name)
		}
	}
}

func TestJSONLines(t *testing.T) {
	folder := t.TempDir()
	put(t, folder, "0.json", []byte("\ufeff"+`{"id": 1, "n": 1, "tags": [], "s": {"x": true}, "mixed": 1}`+"\r\n\r\n{}\n"))
	put(t, folder, "1.json", []byte(`{"n": 2.5, "id": 12345678901234567890123, "tags": ["\u00e9", null], "s": {"y": null}, "mixed": {"a": [1]}, "late": "z"}`))
	d := open(t, folder)
	want(t, typesOf(d), "id decimal(38, 0), n float64, tags list<string>, s struct<x: bool, y: null>, mixed string, late string")
	want(t, contents(t, tableOf(t, d, files.Layout{MaxPartitions: 1}), nil),
		`1:1.0:[]:{x: true, y: null}:1:null null:null:null:null:null:null 12345678901234567890123:2.5:[é, null]:{x: null, y: null}:{"a": [1]}:z`)

	path := put(t, t.TempDir(), "t.ndjson", []byte(`{"Price": 0.1, "by": {"a": 1, "b": null}, "day": "2024-01-31", "raw": [1, 2], "other": 1}`))
	d = open(t, path, field("price", &arrow.Decimal128Type{Precision: 4, Scale: 2}), field("by", arrow.MapOf(stringType, int64Type)),
		field("day", arrow.FixedWidthTypes.Date32), field("raw", stringType), field("absent", int64Type))
	want(t, contents(t, tableOf(t, d, files.Layout{}), nil), "0.10:{a -> 1, b -> null}:2024-01-31:[1, 2]:null")
	if got := contents(t, tableOf(t, open(t, path, field("price", int64Type)), files.Layout{}), nil); !strings.Contains(got, "0.1 does not fit") {
		t.Errorf("got %s", got)
	}

	var manyKeys strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&manyKeys, "{\"m\": {\"%d\": 1}}\n", i)
	}
	for text, cause := range map[string]string{
		"{\"a\": 1}\n{\"a\": 2": "line 2 is not one whole JSON object",
		"[{\"a\": 1}]":          "line 1 is not one whole JSON object",
		"{\"a\": 1} {\"a\": 2}": "line 1 is not one whole JSON object",
		"":                      "the columns must be declared",
		manyKeys.String():       "more than 10000 different members",
		`{"a": ` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + "}": "nested more than 64 deep",
	} {
		_, err := files.Open(t.Context(), put(t, t.TempDir(), "t.json", []byte(text)), files.Options{})
		wantError(t, err, cause)
	}
}

func TestJSONBlocksAreReadApart(t *testing.T) {
	var text strings.Builder
	for k := range 1000 {
		fmt.Fprintf(&text, "{\"k\": %d, \"pad\": %q}\n", k, strings.Repeat("x", 9000))
	}
	table := tableOf(t, open(t, put(t, t.TempDir(), "t.json", []byte(text.String())), field("k", int64Type)), files.Layout{MaxPartitions: 3})
	keys := strings.Fields(strings.ReplaceAll(contents(t, table, nil), "|", ""))
	want(t, table.Partitioning().Layout.Partitions(), 3)
	want(t, len(keys), 1000)
	for k, got := range keys {
		want(t, got, fmt.Sprint(k))
	}
}

func TestHiveNamesItsBucketFirst(t *testing.T) {
	folder := t.TempDir()
	for name, value := range map[string]string{"000000_0": "0", "000001_0": "1", "000001_0_copy_2": "2", "000002_1000.parquet": "3"} {
		put(t, folder, name, asParquet(t, batch(t, int64Type, value)))
	}
	d := open(t, folder)
	table := tableOf(t, d, files.Layout{Partitioning: must(plan.ByHash(3, d.Columns()[0]))})
	want(t, contents(t, table, nil), "0 | 1 2 | 3")
}

func TestFilesCutOnACompoundKey(t *testing.T) {
	folder := t.TempDir()
	for name, rows := range map[string][2]string{"a": {"[2, 3]", "[9, 1]"}, "b": {"[1, 2]", "[9, 1]"}, "c": {"[1, 1]", "[1, 5]"}} {
		put(t, folder, name+".parquet", asParquet(t, columntest.Batch(columntest.FromJSON(t, int64Type, rows[0]), columntest.FromJSON(t, int64Type, rows[1]))))
	}
	d := open(t, folder)
	keys := []plan.SortKey{{Expr: d.Columns()[0]}, {Expr: d.Columns()[1]}}
	table := tableOf(t, d, files.Layout{DeriveRange: keys})
	want(t, contents(t, table, nil), "1:1 1:5 | 1:9 2:1 | 2:9 3:1")
	ok(t, checkLayout(t, table))
	want(t, len(table.Source().(*files.Source).Notes()), 0)
	notes := tableOf(t, d, files.Layout{DeriveRange: keys[:1]}).Source().(*files.Source).Notes()
	want(t, fmt.Sprint(notes), "[3 files or paths give only 1 partition, since their keys touch or overlap]")
}

func TestSortedFilesWithLooseStatistics(t *testing.T) {
	long := strings.Repeat("x", 5000)
	for name, c := range map[string]struct {
		t             arrow.DataType
		first, second string
		options       []parquet.WriterProperty
	}{
		"none":         {int64Type, "1, 2", "3, 4", []parquet.WriterProperty{parquet.WithStats(false)}},
		"NaN":          {float64Type, "1, 1", `1, "NaN"`, nil},
		"long strings": {stringType, `"` + long + `a"`, `"` + long + `b"`, nil},
	} {
		folder := t.TempDir()
		put(t, folder, "part-2.parquet", asParquet(t, batch(t, c.t, c.first), c.options...))
		put(t, folder, "part-10.parquet", asParquet(t, batch(t, c.t, c.second), c.options...))
		d := open(t, folder)
		for _, l := range []layout.Layout{layout.Single{}, layout.RoundRobin{}} {
			if err := checkLayout(t, tableOf(t, d, files.Layout{Partitioning: plan.Partitioning{Layout: l}, Order: firstKey(d)})); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

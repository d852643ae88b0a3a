package csvfile

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"golang.org/x/text/encoding/unicode"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/plan"
)

func open(t *testing.T, options Options, declared *arrow.Schema, texts ...string) ([]*File, error) {
	var files []*File
	for i, text := range texts {
		f, err := Open(t.Context(), fmt.Sprintf("%d.csv", i), strings.NewReader(text), options, declared)
		if err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	if declared == nil {
		return files, Settle(files, nil)
	}
	return files, Settle(files, func(name string) arrow.DataType {
		field, _ := declared.FieldsByName(name)
		return field[0].Type
	})
}

func rowsOf(t *testing.T, f *File, text string, from, to int) (rows []string, err error) {
	var columns []int
	for c := range f.schema.NumFields() {
		columns = append(columns, c)
	}
	r, err := f.Read(strings.NewReader(text), from, to, columns, columntest.Allocator(t))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	for {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return nil, err
		}
		for row := range batch.Rows {
			var cells []string
			for _, c := range batch.Columns {
				cells = append(cells, eval.Text(c, row))
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
		batch.Release()
	}
}

// table gives "name type|name type / cell|cell / ...", or the error.
func table(t *testing.T, options Options, declared *arrow.Schema, texts ...string) string {
	files, err := open(t, options, declared, texts...)
	if err != nil {
		return "error: " + err.Error()
	}
	var header []string
	for _, field := range files[0].schema.Fields() {
		header = append(header, field.Name+" "+plan.TypeName(field.Type))
	}
	lines := []string{strings.Join(header, "|")}
	for i, f := range files {
		if len(f.rows) == 0 {
			continue
		}
		rows, err := rowsOf(t, f, texts[i], 0, len(f.rows))
		if err != nil {
			return "error: " + err.Error()
		}
		lines = append(lines, rows...)
	}
	return strings.Join(lines, " / ")
}

func TestWaysOfSavingOneTable(t *testing.T) {
	const (
		clean = "id,name,price\n1,Zoë,1234.5\n2,\"b, \"\"c\"\"\",2.25\n"
		want  = `id int64|name string|price float64 / 1|Zoë|1234.5 / 2|b, "c"|2.25`
	)
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	header, body, _ := strings.Cut(clean, "\n")
	for name, text := range map[string]string{
		"clean":            clean,
		"BOM":              "\ufeff" + clean,
		"BOM and quotes":   "\ufeff\"id\"" + clean[2:],
		"UTF-16":           wide,
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"no last newline":  strings.TrimSpace(clean),
		"empty rows":       "\n" + strings.ReplaceAll(clean, "\n", "\n\n,,\n  \n"),
		"title":            "Sales\n" + clean,
		"title with comma": "Sales, by \"region\"\n\n" + clean,
		"padded title":     "Sales,,\nExported:,2024-01-01,\n,,\n" + clean,
		"trailing commas":  strings.ReplaceAll(clean, "\n", ",\n"),
		"spaces in names":  " id ,name ,price \n" + body,
		"repeated header":  strings.Replace(clean, "\n2", "\n"+header+"\n2", 1),
		"padded":           "id, name, price\n1, Zoë, 1234.5\n2, \"b, \"\"c\"\"\", 2.25\n",
		"tabs":             "id\tname\tprice\n1\tZoë\t1234.5\n2\t\"b, \"\"c\"\"\"\t2.25\n",
		"semicolons":       "id;name;price\n1;Zoë;1234.5\n2;\"b, \"\"c\"\"\";2.25\n",
		"sep line":         "sep=;\nid;name;price\n1;Zoë;1234.5\n2;\"b, \"\"c\"\"\";2.25\n",
		"decimal comma":    "id;name;price\n1;Zoë;1.234,5\n2;\"b, \"\"c\"\"\";2,25\n",
		"thousands":        strings.Replace(clean, "1234.5", `"1,234.5"`, 1),
		"currency":         strings.NewReplacer("1234.5", `"$1,234.50"`, "2.25", "$ 2.25").Replace(clean),
		"euros":            "id;name;price\n1;Zoë;1 234,50 €\n2;\"b, \"\"c\"\"\";2,25\u00a0€\n",
		"apostrophes":      strings.Replace(clean, "1234.5", "1'234.5", 1),
		"percent":          strings.NewReplacer("1234.5", "123450%", "2.25", "225 %").Replace(clean),
		"wide digits":      strings.Replace(clean, "2.25", "２．２５", 1),
		"exponent":         strings.Replace(clean, "1234.5", `1.2345E+03`, 1),
	} {
		if got := table(t, Options{}, nil, text); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestTypesAndDoubts(t *testing.T) {
	for _, c := range []struct {
		text    string
		options Options
		want    string
	}{
		{text: "a,b\n", want: "a null|b null"},
		{text: "a;b", want: "a null|b null"},
		{text: "", want: "error: it is empty"},
		{text: "a\n" + strings.Repeat("1\n", 3) + "2.5\n", want: "a float64 / 1.0 / 1.0 / 1.0 / 2.5"},
		{text: "a,b\n,x\n1,\n", want: "a int64|b string / null|x / 1|null"},
		{text: "zip,n\n12345,0\n01234,0.5\n", want: "zip string|n float64 / 12345|0.0 / 01234|0.5"},
		{text: "a\n1\nx\n", want: "a string / 1 / x"},
		{text: "a,b\nT,TRUE\nF,false\n", want: "a string|b bool / T|true / F|false"},
		{text: "n,country\n1,NA\nNA,DE\n", want: "n int64|country string / 1|NA / null|DE"},
		{text: "a\n9223372036854775807\n-9223372036854775808\n", want: "a int64 / 9223372036854775807 / -9223372036854775808"},
		{text: "a\n9223372036854775808\n", want: "a decimal(38, 0) / 9223372036854775808"},
		{text: "a\n9007199254740993\n0.5\n", want: "a decimal(38, 1) / 9007199254740993.0 / 0.5"},
		{text: "a\n0.30000000000000004\nNaN\n", want: "a float64 / 0.30000000000000004 / NaN"},
		{text: "ip\n192.168.100.200\n", want: "ip string / 192.168.100.200"},
		{text: "a,b\n1,\"x\ny\"\n", want: "a int64|b string / 1|x\ny"},
		{text: ",v\n0,a\n1,b\n", want: "column1 int64|v string / 0|a / 1|b"},
		{text: "a,b\na,b\nc,d\n", want: "a string|b string / a|b / c|d"},
		{text: "a,b\n1,x;y\n2,z;w\n", want: "a int64|b string / 1|x;y / 2|z;w"},
		{text: "d,t\n2024-01-31,2024-01-31\n1969-12-31,2024-01-31T10:00:00.25\n", want: "d date|t timestamp / 2024-01-31|2024-01-31 00:00:00 / 1969-12-31|2024-01-31 10:00:00.25"},
		{text: "t\n2024-01-31 10:00+01:00\n", want: "t timestamp('UTC') / 2024-01-31 09:00:00Z"},
		{text: "a,b,c,d\n(20.25),7-,−3,($4)\n1,2,3,-$5\n", want: "a float64|b int64|c int64|d int64 / -20.25|-7|-3|-4 / 1.0|2|3|-5"},
		{text: "a,b,c\n(1),$1,1-2\n(2),€2,--3\n", want: "a string|b string|c string / (1)|$1|1-2 / (2)|€2|--3"},
		{text: "d,e\n5 Apr 2024,\"May 30, 2024 1:00 PM\"\n", want: "d date|e timestamp / 2024-04-05|2024-05-30 13:00:00"},
		{text: "d\n24/01/15\n", want: "d string / 24/01/15"},
		{text: "d\n24/01/15\n", options: Options{DateOrder: "dmy"}, want: "d date / 2015-01-24"},
		{text: "a,b\n1,x\n,\n2,y\n\"\",\"\"\n", want: "a int64|b string / 1|x / null|null / 2|y / null|null"},
		{text: "a,b\n1,x\n,\n", options: Options{EmptyRows: "drop"}, want: "a int64|b string / 1|x"},
		{text: "a,b\n1,x\n,\n,\n", want: "a int64|b string / 1|x"},
		{text: "a,b\n1,x\n,\n,\n", options: Options{EmptyRows: "keep"}, want: "a int64|b string / 1|x / null|null / null|null"},
		{text: "a\n\n1\n\n\n2\n\"\"\n\n", want: "a int64 / null / 1 / null / null / 2 / null"},
		{text: `a,b` + "\n" + `"{\"p\":\\}\n",c:\` + "\n", options: Options{Escape: '\\'}, want: `a string|b string / {"p":\}\n|c:\`},
		{text: "d\n2024-02-30\n", want: "d string / 2024-02-30"},
		{text: "d\n01/02/2024\n1/31/2024\n", want: "d date / 2024-01-02 / 2024-01-31"},
		{text: "d,e\n01.02.2024,31.01.2024\n", want: "d date|e date / 2024-02-01|2024-01-31"},

		{text: "d\n01/01/2024\n01/02/2024\n", want: `error: 0.csv: line 3: "01/02/2024" in column "d" could have its day or its month first`},
		{text: "d\n01/02/2024\n", options: Options{DateOrder: "dmy"}, want: "d date / 2024-02-01"},
		{text: "a;b\n1;1.234\n", want: `error: 0.csv: line 2: "1.234" in column "b" can be read in two ways`},
		{text: "a;b\n1;1.234\n", options: Options{Decimal: ','}, want: "a int64|b int64 / 1|1234"},
		{text: "a;b\n1,5;1.234\n", want: "a float64|b int64 / 1.5|1234"},
		{text: "a,b\n1,1.234\n", want: "a int64|b float64 / 1|1.234"},
		{text: "a,b\n1,\"1,234\"\n", want: `error: 0.csv: line 2: "1,234" in column "b" can be read in two ways`},
		{text: "a,b\n1,\"1,5\"\n", want: `error: 0.csv: line 2: "1,5" in column "b" can be read in two ways`},
		{text: "a,b;c\nx,y;z\n", want: "error: line 1: the cells could be separated by ',' or by ';'"},
		{text: "a,b;c\nx,y;z\n", options: Options{Delimiter: ';'}, want: "a,b string|c string / x,y|z"},
		{text: "1,x\n2,y\n", want: "error: line 1 looks like a row"},
		{text: "1,x\n2,y\n", options: Options{Header: new(false)}, want: "column1 int64|column2 string / 1|x / 2|y"},
		{text: "k,2024\nx,5\n", options: Options{Header: new(true)}, want: "k string|2024 int64 / x|5"},
		{text: "name\nSmith, J\nDoe, J\n", want: "error: line 1 could be a title or the header"},
		{text: "People\nlast,first\nDoe,J\n", options: Options{Skip: new(1)}, want: "last string|first string / Doe|J"},
		{text: "k,v\nx,1\nTotal,1\n", want: `error: line 3 ("Total") looks like a row of totals`},
		{text: "k,v\n7,1\nTotal,1\n", options: Options{Footer: new(1)}, want: "k int64|v int64 / 7|1"},
		{text: "k,v\n7,1\n1 row\n", options: Options{Footer: new(1)}, want: "k int64|v int64 / 7|1"},
		{text: "w,h\nkg,cm\n1,2\n", want: "error: line 2 has words where the rows below have values"},
		{text: "k,price\n,$\n1,2\n", want: "error: line 2 has words where the rows below have values"},
		{text: "v\n1\n#DIV/0!\n", want: `error: line 3: "#DIV/0!" in column "v" does not fit the type int64`},
		{text: "k,s\n-,-\n1,\n", options: Options{Null: new("-")}, want: "k int64|s string / null|null / 1|"},
		{text: "a,b\n1,2\n\n3\n", want: "error: line 4 has 1 cells"},
		{text: "a,b\n1,2,3\n4,5,6\n", want: "error: line 2 has 3 cells"},
		{text: "a,b\nx,y\nx,y,z\n", want: "error: line 3 has 3 cells"},
		{text: "a,b\n1,\"x\n2,y\n", want: "error: line 2: a quoted cell is never closed"},
		{text: "a,b\n1,5\" nail\n", want: "error: line 2: a cell that is not in quotes holds a quote"},
		{text: "a,b\n1,caf\xe9\n", want: "error: line 2 is not UTF-8"},
		{text: "a,a\n1,2\n", want: `error: 0.csv: line 1: columns 1 and 2 are both named "a"`},
	} {
		got := table(t, c.options, nil, c.text)
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%q:\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestDoubtfulReadingsAreNoted(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,x\n\n2,y\n":    "",
		"zip\n45306\n":         "",
		"a,b\n1,x\n,\n":        "(1, from line 3) are read as rows of nulls",
		"Title\na,b\n1,x\n,\n": "(1, from line 4) are dropped",
		"ship_date\n45306\n":   "serial dates",
		"d\n1/2/24\n":          "two digits",
		"a\n$1\n€2\n":          "several currencies",
		"a\n(1)\n":             "negative numbers",
		"a\nabout 1\n2\n3\n":   `"about 1" in line 2 is unlike`,
	} {
		files, err := open(t, Options{}, nil, text)
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(files[0].Notes(), "\n"); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestFilesOfOneTableAgreeOnTypes(t *testing.T) {
	got := table(t, Options{}, nil, "k,v\n", "k,v\n1,7\n", "k;v\n2.5;007\n")
	if want := "k float64|v string / 1.0|7 / 2.5|007"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestDeclaredTypes(t *testing.T) {
	p, money := arrow.PrimitiveTypes, &arrow.Decimal128Type{Precision: 5, Scale: 2}
	for _, c := range []struct {
		t          arrow.DataType
		cell, want string // want is empty if the cell does not fit
	}{
		{p.Int64, "010", "10"}, {p.Int64, "12.0", "12"}, {p.Int64, "1e3", "1000"}, {p.Int64, "2.5", ""}, {p.Int64, "0x10", ""},
		{p.Int8, "-128", "-128"}, {p.Int8, "128", ""}, {p.Uint8, "-1", ""}, {p.Int64, "18446744073709551615", ""},
		{p.Uint64, "18446744073709551615", "18446744073709551615"}, {p.Float32, "1e99", ""},
		{money, "-.5", "-0.50"}, {money, "1.230", "1.23"}, {money, "1.234", ""}, {money, "1000", ""},
		{arrow.BinaryTypes.String, "1.50", "1.50"}, {arrow.FixedWidthTypes.Boolean, "1", "true"},
		{arrow.FixedWidthTypes.Date32, "2024-01-31 10:00", ""}, {arrow.FixedWidthTypes.Date32, "20240131", "2024-01-31"},
		{arrow.FixedWidthTypes.Date32, "45306", "2024-01-15"}, {arrow.FixedWidthTypes.Date32, "19737", ""},
		{&arrow.TimestampType{Unit: arrow.Microsecond}, "45306.5451388889", "2024-01-15 13:05:00"}, {money, "12%", "0.12"}, {p.Int8, "(1)", "-1"},
	} {
		got := table(t, Options{}, arrow.NewSchema([]arrow.Field{{Name: "v", Type: c.t}}, nil), "Title\nv\n"+c.cell)
		want := "v " + plan.TypeName(c.t) + " / " + c.want
		if c.want == "" {
			want = fmt.Sprintf(`error: line 3: %q in column "v" does not fit the type %s`, c.cell, plan.TypeName(c.t))
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestBlocksStartAtRowsAndKnowTheirLines(t *testing.T) {
	const rows = 9000
	var text strings.Builder
	text.WriteString("\ufeffTitle\r\n\r\nk,s\r\n")
	for k := range rows {
		fmt.Fprintf(&text, "%d,\"%s\n\"\r\n", k, strings.Repeat("é", 500))
	}
	files, err := open(t, Options{}, nil, text.String())
	if err != nil || len(files[0].rows) != 3 {
		t.Fatal(err, files)
	}
	k := 0
	for block := range files[0].rows {
		got, err := rowsOf(t, files[0], text.String(), block, block+1)
		if err != nil || !strings.HasPrefix(got[0], fmt.Sprint(k, "|é")) || files[0].blocks[block].lines != 3+2*k {
			t.Fatalf("block %d, due at row %d, is at %+v: %v", block, k, files[0].blocks[block], err)
		}
		k += len(got)
	}
	if k != rows {
		t.Errorf("read %d rows", k)
	}
}

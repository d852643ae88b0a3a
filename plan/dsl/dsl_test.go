package dsl_test

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

const prelude = `
table a (k int64, va int64, s struct<k: int32, Name: string>, "Order Id" string, ok bool) partitioned by range(k) splits (10, 20);
table b (k int64, vb double, date date, rows int, größe int) partitioned by hash(k) into 4;
`

// declare reads a script, adds its tables and lets to the catalog, and returns its last statement.
func declare(catalog *dsl.Catalog, script string) (last dsl.Statement, err error) {
	for statements := dsl.NewScript("f", script); ; {
		statement, err := statements.Next(*catalog)
		if errors.Is(err, io.EOF) {
			return last, nil
		}
		if err != nil {
			return nil, err
		}
		switch statement := statement.(type) {
		case *dsl.InlineTable:
			catalog.Tables = append(catalog.Tables, statement.Table)
		case *dsl.Let:
			catalog.Lets = append(catalog.Lets, statement)
		}
		last = statement
	}
}

var preludeTables = sync.OnceValue(func() []*plan.Table {
	var catalog dsl.Catalog
	if _, err := declare(&catalog, prelude); err != nil {
		panic(err)
	}
	return slices.Clip(catalog.Tables)
})

// parse reads a script after the prelude.
func parse(script string) (dsl.Statement, error) {
	return declare(&dsl.Catalog{Tables: preludeTables()}, script)
}

func mustParse[S dsl.Statement](t *testing.T, script string) S {
	t.Helper()
	statement, err := parse(script)
	if err != nil {
		t.Fatalf("%.200s: %v", script, err)
	}
	return statement.(S)
}

func ExampleParseSQL() {
	orders, _ := plan.NewTable("orders", arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "city", Type: arrow.BinaryTypes.String},
	}, nil))
	logical, err := dsl.ParseSQL("select city, count(*) as n from orders group by 1", dsl.Catalog{Tables: []*plan.Table{orders}})
	if err != nil {
		panic(err)
	}
	fmt.Print(plan.Format(logical))
	// Output:
	// Project orders.city, n
	//   Aggregate count(*) as n by orders.city
	//     Scan orders
}

func ExampleParsePipeline() {
	orders, _ := plan.NewTable("orders", arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "city", Type: arrow.BinaryTypes.String},
	}, nil))
	distance := &plan.Function{
		Name:   "distance",
		Params: []arrow.DataType{arrow.BinaryTypes.String},
		Result: arrow.PrimitiveTypes.Int32,
		Eval: func(mem memory.Allocator, _ []arrow.Array, rows int) (arrow.Array, error) {
			return array.MakeArrayOfNull(mem, arrow.PrimitiveTypes.Int32, rows), nil
		},
	}
	catalog := dsl.Catalog{Tables: []*plan.Table{orders}, Functions: []*plan.Function{distance}}

	node, _ := dsl.ParsePipeline("scan orders | filter distance(city) < 100", catalog)
	fmt.Print(plan.Format(node))
	_, err := dsl.ParsePipeline("scan orders | filter distance(cty) < 100", catalog)
	fmt.Println(err)
	// Output:
	// Filter distance(orders.city) < 100
	//   Scan orders
	// 1:31: unknown column "cty"; did you mean "city"?
}

func TestParsePipelineTakesOnePipeline(t *testing.T) {
	catalog := dsl.Catalog{Tables: preludeTables()}
	for text, want := range map[string]string{
		"":               "1:1: expected a pipeline",
		" set a = 1":     "1:2: expected a pipeline",
		"scan b; scan b": "1:9: unexpected second statement",
		"substrait 'q'":  "1:1: this program does not import Substrait plans",
	} {
		if _, err := dsl.ParsePipeline(text, catalog); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}

func TestExpressions(t *testing.T) {
	for _, c := range []struct{ text, want, wantType string }{
		{"1", "1", "int32"},
		{"-2147483648", "-2147483648", "int32"},
		{"2147483648", "2147483648", "int64"},
		{"-9223372036854775808", "-9223372036854775808", "int64"},
		{"9223372036854775808", "9223372036854775808", "decimal(19, 0)"},
		{"-12345678901234567890.5", "-12345678901234567890.5", "decimal(21, 1)"},
		{"010", "10", "int32"},
		{"1.50", "1.50", "decimal(3, 2)"},
		{"-.5", "-0.5", "decimal(1, 1)"},
		{"1e3", "1000", "float64"},
		{"'it''s'", "'it''s'", "string"},
		{"X'00fF'", "x'00ff'", "binary"},
		{"DATE '2024-01-31'", "date '2024-01-31'", "date"},
		{"timestamp '2024-01-31 10:00:00'", "timestamp '2024-01-31 10:00:00'", "timestamp"},
		{"timestamp '2024-01-31 10:00:00+02:00'", "timestamp '2024-01-31 08:00:00Z'", "timestamp('UTC')"},
		{"timestamp('+01:00') '2024-01-31 10:00:00'", "timestamp '2024-01-31 09:00:00Z'", "timestamp('+01:00')"},
		{"interval '3' day", "interval '3 days'", "interval"},
		{"[1, null,]", "[1, null]", "list<int32>"},
		{"{end: 1, null_: 'x'}", "{end: 1, null_: 'x'}", "struct<end: int32, null_: string>"},
		{"{'x': 1}", "map('x', 1)", "map<string, int32>"},
		{"k + va * k - va", "a.k + a.va * a.k - a.va", "int64"},
		{"k - (va - k)", "a.k - (a.va - a.k)", "int64"},
		{"-k * va", "-a.k * a.va", "int64"},
		{"ok or not k = 1 and ok", "a.ok or not (a.k = 1) and a.ok", "bool"},
		{"k not between 1 and 2 and ok", "not (a.k >= 1 and a.k <= 2) and a.ok", "bool"},
		{"k = 1 is not null", "(a.k = 1) is not null", "bool"},
		{"k is distinct from va + 1", "not (a.k is not distinct from a.va + 1)", "bool"},
		{"ok is true", "a.ok is not distinct from true", "bool"},
		{"k != 1", "a.k <> 1", "bool"},
		{"k not in (1, 2)", "not (a.k in (1, 2))", "bool"},
		{`"Order Id" like 'a' || '!%' escape '!'`, `a."Order Id" like concat('a', '!%') escape '!'`, "bool"},
		{"case k when 1 then 'x' end", "case when a.k = 1 then 'x' else null end", "string"},
		{"s.name", "a.s.Name", "string"},
		{"a.s.k", "a.s.k", "int32"},
		{"substring(s.name from 1 for 2)", "substring(a.s.Name, 1, 2)", "string"},
		{"extract(YEAR from date '2024-01-31')", "year(date '2024-01-31')", "int32"},
	} {
		e := mustParse[*dsl.Query](t, "scan a | project "+c.text+" as e").Plan.(*plan.Project).Exprs()[0]
		if e.String() != c.want || plan.TypeName(e.Type()) != c.wantType {
			t.Errorf("%s is %s of type %s, want %s of type %s", c.text, e, plan.TypeName(e.Type()), c.want, c.wantType)
		}
	}
}

func TestOutputNames(t *testing.T) {
	for script, want := range map[string]string{
		"\uFEFFSCAN B\r\n/* | x; */ | Project DATE, Rows, GRÖßE, -- ;\r\n;;":                               "date rows größe",
		"scan b | filter date > date '2024-01-01' | project k+1, vb /* */ * 2":                             "k+1 vb * 2",
		"scan a | join (scan b) on a.k = b.k | project a.k, b.k, va":                                       "a.k b.k va",
		"scan a | join (scan b | limit 1) as x on a.k = x.k | project x.*":                                 "k vb date rows größe",
		"scan a | join (scan b | aggregate sum(vb) as va by k + 1 as k) on a.k = b.k | project b.va, a.va": "va a.va",
		"scan b | project k, k + 1 as k | project k, b.k":                                                  "k b.k",
		"scan a as s | project s.k, s.name":                                                                "k name",
		"scan a | semi join (scan b) on a.k = b.k | project k":                                             "k",
		"scan b | aggregate count(*), sum(vb) / count(vb) + k as r, by k, rows + 1 as n":                   "k n count(*) r",
		"scan b | aggregate by (k)":                                                                        "k",
		"scan b | project k | window rank() + 1 as r, partition by k, order by k,":                         "k r",
		"scan b | project k | sort partition_id()":                                                         "k",
		"scan b | aggregate count(*) as n by partition_id()":                                               "partition_id() n",
		"let j = scan a | join (scan b) on a.k = b.k; scan j | project a.k, b.k, j.va, b.vb":               "a.k b.k va vb",
		"let j = scan a | cross join (scan b) | project a.k, b.k; scan j as x | cross join (scan j)":       "a.k b.k a.k b.k",
		"let v = scan b | project k; scan v | join (scan v as w) on v.k = w.k":                             "v.k w.k",
	} {
		var names []string
		for _, field := range plan.Schema(mustParse[*dsl.Query](t, script).Plan).Fields() {
			names = append(names, field.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%s has columns %s, want %s", script, got, want)
		}
	}
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		dataType, rows string
		want           []string
	}{
		{"int8", "(-128), (1.0), (1e2), (1 + 2), (null),", []string{"-128", "1", "100", "3", "null"}},
		{"uint64", "(18446744073709551615)", []string{"18446744073709551615"}},
		{"decimal(5, 2)", "(1), (-1.500)", []string{"1.00", "-1.50"}},
		{"float32", "(0.1), ('NaN'), ('-Infinity'), (cast('Infinity' as float64))", []string{"0.1", "NaN", "-Infinity", "Infinity"}},
		{"date", "('2024-02-29'), (timestamp '2024-01-01 00:00:00')", []string{"2024-02-29", "2024-01-01"}},
		{"timestamp", "('2024-02-29 10:00:00'), (date '2024-01-01')", []string{"2024-02-29 10:00:00", "2024-01-01 00:00:00"}},
		{"list<struct<a: int, b: string>>", "([{B: 'x'}, null, {b: 'y', a: 1}]), ([]), (null)", []string{"[{a: null, b: x}, null, {a: 1, b: y}]", "[]", "null"}},
		{"map<string, list<int>>", "({a: [1], 'b': null}), (map('c', [])), ({})", []string{"{a -> [1], b -> null}", "{c -> []}", "{}"}},
		{"list<int>", "", nil},
	} {
		column := mustParse[*dsl.InlineTable](t, "table t (c "+c.dataType+") values "+c.rows+" rows 5").Values.Column(0)
		var got []string
		for i := range column.Len() {
			got = append(got, eval.Text(column, i))
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s values %s:\n%s", c.dataType, c.rows, diff)
		}
	}
}

func TestPathsStartFromTheCatalogsFolder(t *testing.T) {
	script := dsl.NewScript("", "table t from ('a/*.csv', '/b', 's3a://c/d') with (null = 'NA') sorted by (k desc)")
	statement, err := script.Next(dsl.Catalog{Dir: "base"})
	if err != nil {
		t.Fatal(err)
	}
	table := statement.(*dsl.FileTable)
	if diff := cmp.Diff([]string{"base/a/*.csv", "/b", "s3a://c/d"}, table.Paths); diff != "" {
		t.Error(diff)
	}
	_, err = table.Arrange([]*plan.Column{plan.NewColumn("", "j", arrow.PrimitiveTypes.Int64)})
	if want := `1:75: unknown column "k"; expected j`; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

package dialect_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// written returns the SQL of a stage's one expression or measure, with columns under their own names; or the refusal.
func written(t *testing.T, stage string) string {
	table, err := plan.NewTable("t", arrow.NewSchema([]arrow.Field{
		{Name: "n", Type: arrow.PrimitiveTypes.Int64}, {Name: "u", Type: arrow.PrimitiveTypes.Uint8}, {Name: "x", Type: arrow.PrimitiveTypes.Float64},
		{Name: "s", Type: arrow.BinaryTypes.String}, {Name: "d", Type: arrow.PrimitiveTypes.Date32},
		{Name: "z", Type: &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "Asia/Tokyo"}},
	}, nil))
	if err != nil {
		t.Fatal(err)
	}
	node, err := dsl.ParsePipeline("scan t | "+stage, dsl.Catalog{Tables: []*plan.Table{table}})
	if err != nil {
		t.Fatal(err)
	}
	w := dialect.NewWriter()
	var names []string
	for _, c := range node.Inputs()[0].Columns() {
		names = append(names, w.Column(c), c.Name())
	}
	var sql string
	switch node := node.(type) {
	case *plan.Project:
		sql = w.Expr(node.Exprs()[0])
	case *plan.Aggregate:
		sql = w.Measure(node.Measures()[0], plan.Complete, "", "")
	}
	if w.Err() != nil {
		return w.Err().Error()
	}
	return strings.NewReplacer(names...).Replace(sql)
}

func TestExpressions(t *testing.T) {
	for source, want := range map[string]string{
		"n + -1":                             "(n + (-1L))",
		"u + u":                              "if((u + u) NOT BETWEEN 0 AND 255, raise_error(concat('overflow: ', CAST((u + u) AS STRING), ' does not fit uint8')), CAST((u + u) AS SMALLINT))",
		"x = 0":                              "((x + 0F) = CAST('0' AS DOUBLE))",
		"d + 1":                              "date_from_unix_date((unix_date(d) + 1))",
		"dayofweek(z)":                       "(dayofweek(convert_timezone('UTC', 'Asia/Tokyo', CAST(z AS TIMESTAMP_NTZ))) - 1)",
		`s like 'a\%'`:                       `(s LIKE replace('a\\%', '\\', '\\\\'))`,
		"sqrt(x)":                            "if(x < 0D, raise_error(concat('sqrt(', x, ') is undefined')), sqrt(x))",
		"nullif(n, 0)":                       "if(n = 0L, NULL, n)",
		"repeat(s, 9000000000)":              "repeat(s, 1073741824)",
		"replace(s, '$1 #2', '''; -- ${x}')": `replace(s, '$1 #2', '\'; -- ${x}')`,
		"ltrim('$2 #1', s)":                  "trim(LEADING s FROM '$2 #1')",
		`regexp_matches(s, '^\d+?k$', 'i')`:  `regexp_like(s, '\\A[0-9]+?[Kk\\x{212a}]\\z')`,
		`regexp_replace(s, '(a)', '\17$')`:   `regexp_replace(s, '\\A((?s:.)*?)((a))', '$1$3\\7\\$')`,
		"regexp_matches(s, s)":               "regexp_matches with t.s, which is not a constant, cannot run on Spark",
		"regexp_replace(s, 'a*', '', 'g')":   "regexp_replace with the pattern 'a*', which repeats what may be empty, cannot run on Spark",
		"regexp_extract_all(s, '(a)|b', 1)":  "regexp_extract_all of group 1, which a match of '(a)|b' may lack, cannot run on Spark",
		"greatest({'a': n}, {'b': n})":       "greatest over maps cannot run on Spark",
		"cast(s as interval)":                "a cast from string to interval, other than of a constant, cannot run on Spark",
	} {
		if got := written(t, "project "+source+" as e"); got != want {
			t.Errorf("%s is written\n%s, not\n%s", source, got, want)
		}
	}
}

func TestMeasures(t *testing.T) {
	for source, want := range map[string]string{
		"count(*)":           "count(*)",
		"count(distinct x)":  "count(DISTINCT (x + 0F))",
		"sum(u)":             "CAST(sum(u) AS BIGINT)",
		"every(n > 0)":       "bool_and((n > 0L))",
		"stddev(distinct x)": "stddev_samp(DISTINCT (x + 0F))",
		"string_agg(s, '-')": "if(count(s) = 0, NULL, array_join(collect_list(s), '-'))",
		"median(z)":          "quantile_cont of timestamp('Asia/Tokyo') cannot run on Spark",
	} {
		if got := written(t, "aggregate "+source+" as m"); got != want {
			t.Errorf("%s is written\n%s, not\n%s", source, got, want)
		}
	}
}

// Each of these mentions an argument several times.
func TestNestedCallsGrowLinearly(t *testing.T) {
	for _, pattern := range [][2]string{{"sqrt(@)", "x"}, {"floor(@)", "x"}, {"upper(@)", "s"}, {"right(@, n)", "s"}, {"split_part(@, s, n)", "s"}} {
		source := pattern[1]
		for range 40 {
			source = strings.Replace(pattern[0], "@", source, 1)
		}
		if sql := written(t, "project "+source+" as e"); len(sql) > 40*2000 || !strings.Contains(sql, "transform(") {
			t.Errorf("40 nested calls of %s take %d bytes: %.100s", pattern[0], len(sql), sql)
		}
	}
}

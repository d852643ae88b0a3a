package spark_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/plantest"
)

func TestSQL(t *testing.T) { plantest.Run(t, "testdata", plantest.Options{}) }

func expectText(t *testing.T, text string, want ...string) {
	t.Helper()
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in\n%s", part, text)
		}
	}
}

func TestBranchesFollowTheSize(t *testing.T) {
	for _, c := range []struct {
		partitions   int
		clause, want string
	}{
		{256, "rows 1000", "256 partitions in 2 branches"},
		{4, "rows 5000000", "4 partitions in 4 branches"},
		{256, "rows 5000000", "256 partitions in 8 branches"},
		{256, "rows 100000000", "256 partitions in 25 branches"},
		{1000, "rows 10000000000", "1000 partitions in 256 branches"},
		{1000, "rows 100000000000", "left to Spark's shuffle, because its rows are too many for 256 branches"},
		{64, "", "64 partitions in 64 branches"},
		{65, "", "left to Spark's shuffle, because it has more than 64 partitions of unknown size"},
		{65, "; set spark_branches = 30", "65 partitions in 30 branches"},
		{1_000_000, "rows 5000000", "1000000 partitions in 8 branches"},
	} {
		e := newSession(t, "", fmt.Sprintf("set spark_branches = 0; table t (k int64) partitioned by hash(k) into %d %s", c.partitions, c.clause)).explain("scan t | aggregate count(*) as n by k")
		expectText(t, strings.Join(e.Spark.Notes, "\n"), c.want)
		if cut := strings.Contains(e.query(), "COALESCE(1)"); cut == strings.HasPrefix(c.want, "left") {
			t.Errorf("%s, yet the query is\n%s", c.want, e.query())
		}
	}
}

func TestWhatMayVaryIsComputedOnce(t *testing.T) {
	s := newSession(t, "", `set broadcast_rows = 100; table big (k int64) partitioned by hash(k) into 4 rows 1000000; table small (k int64, f float64) rows 50`)
	for side, varies := range map[string]bool{
		"filter f > 0": false,
		"limit 5":      true,
		"window row_number() as n order by f | filter n = 1": true,
		"aggregate sum(f) as total by k | filter total > 1":  true,
	} {
		e := s.explain("scan big | join (scan small | " + side + ") on big.k < small.k | aggregate count(*) as n by big.k")
		if strings.Contains(e.query(), "UNION ALL") == varies || strings.Contains(strings.Join(e.Spark.Notes, ""), "may differ between them") != varies {
			t.Errorf("%s: %v\n%s", side, e.Spark.Notes, e.query())
		}
	}
}

// An early sum takes in rows that the join drops, so it may pass int64 where the query's own does not.
func TestEarlySumHas38Digits(t *testing.T) {
	s := newSession(t, "", `set broadcast_rows = 0; table shops (id int64, region string) rows 1000;
		table sales (shop int64, n int64) rows 10000000 statistics (shop (distinct = 1000))`)
	e := s.explain("scan sales | join (scan shops) on shop = id | aggregate sum(n) as total by region")
	expectText(t, e.query(), "% 4294967296) AS DECIMAL(38, 0))) AS total_early")
}

func TestStrayNullsGoToOneBranch(t *testing.T) {
	query := func(coarse, fine string) string {
		declarations, pipeline := strays(coarse, fine)
		statements := must(spark.Compile(t.Context(), splitAboveJoin(newSession(t, "", declarations), pipeline), spark.Options{})).Statements()
		return regexp.MustCompile(`\(k_\d+ \+ 0F\)`).ReplaceAllString(statements[len(statements)-1], "k")
	}
	conditions := func(query string) []string { return regexp.MustCompile(`WHERE .*\bk\b.*`).FindAllString(query, -1) }
	// The first input has only the first two targets, so the second of them takes its nulls.
	want := []string{
		"WHERE ((k IS NOT NULL AND k < 2D))", "WHERE (NOT (k IS NOT NULL AND k < 2D))",
		"WHERE ((k IS NOT NULL AND k < 6D))", "WHERE (NOT (k IS NOT NULL AND k < 6D))",
	}
	if got := conditions(query("range(k) splits (4)", "range(k) splits (2, 4, 6)")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	want = []string{
		"WHERE (NOT (pmod(hash(k), 4) IN (2)))", "WHERE (NOT (pmod(hash(k), 4) IN (3)))",
		"WHERE (pmod(hash(k), 4) IN (2))", "WHERE (pmod(hash(k), 4) IN (3))",
	}
	if got := conditions(query("hash(k) into 2", "hash(k) into 4")); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestTextStaysText(t *testing.T) {
	s := newSession(t, "", "table \"t; DROP\" (\"a` b\" string, s struct<\"x`y\": int32>) from 's3a://bucket/it''s/${x}'")
	e := s.explain("scan \"t; DROP\" | filter \"a` b\" = 'x'' OR 1=1 -- \\\n\x1b' | project s.\"x`y\" as \"*/ evil\"")
	expectText(t, strings.Join(e.Spark.Statements, "\n"), `'x\' OR 1=1 -- \\\u000a\u001b'`, "`a`` b` STRING", ".`x``y` AS evil_", `'s3a://bucket/it\'s/${x}'`, "variable.substitute = false")
	if strings.Contains(e.query(), "; DROP") {
		t.Error(e.query())
	}

	folder := filepath.Join(t.TempDir(), "{a,b}[0]")
	s.exec("table one (k int32) values (1)")
	s.mustLocal(fmt.Sprintf("scan one | write '%s'", folder))
	s.exec("table odd from '%s'", folder)
	expectText(t, strings.Join(s.explain("scan odd").Spark.Statements, "\n"), `/\\{a,b\\}\\[0\\]/part-00000.parquet'`)
}

func TestNestedCallsDoNotGrowExponentially(t *testing.T) {
	s := newSession(t, "", "table t (x float64, u uint8, z timestamp('Asia/Tokyo')) rows 10")
	for template, e := range map[string]string{"floor(%s * 3)": "x", "(%s + u)": "u", "date_trunc('hour', %s + interval '1 day')": "z"} {
		for range 30 {
			e = fmt.Sprintf(template, e)
		}
		if size := len(s.explain("scan t | project " + e + " as e").query()); size > 100_000 {
			t.Errorf("%s takes %d bytes", template, size)
		}
	}
}

func TestRefusals(t *testing.T) {
	s := newSession(t, "", "table t (k int64, s string, i interval) partitioned by round_robin into 2000 rows 10; table one (k int64) values (1)")
	stored := filepath.Join(s.store("scan one"), "part-00000.parquet")
	hidden := filepath.Join(t.TempDir(), "_hidden.parquet")
	if err := os.Link(stored, hidden); err != nil {
		t.Fatal(err)
	}
	s.exec("table hidden from '%s'; table twice from ('%s', '%[2]s')", hidden, stored)
	for statement, want := range map[string]string{
		"explain scan t | filter s like s escape s":                                   "like with the escape t.s",
		"explain scan t | project partition_id()":                                     "partition_id() of more than 1024 partitions",
		"explain scan t | write 'out'":                                                "writing column t.i, which is interval, cannot run on Spark",
		"explain scan one | write 's3a://b/o' overwrite":                              "overwrite cannot run on Spark",
		"explain scan one | project k as \"a\x1bb\" | write 'out'":                    "unprintable character",
		"explain scan hidden":                                                         "passes over a file with such a name",
		"explain scan twice":                                                          "twice cannot run on Spark",
		"explain scan t | project k" + strings.Repeat(" + k", 300):                    "an expression nested more than",
		"explain scan one" + strings.Repeat(" | window count(*) as n | limit 9", 200): "operators deep",
		"table far from 's3a://b/t'":                                                  "must declare its columns",
		"table far (k int64) from 's3a://b/t' partitioned by range(k)":                "split points cannot be derived",
		"table far (k int64) from 's3a://b/t' partitioned by hash(k) into 4":          "its layout has 4, but it lists 1",
		"table far (k int64) from ('hdfs://n/t', 'local')":                            `path "local" is not a URL`,
		"table far (k int64) from 'file:///t'; set engine = local; scan far":          "only Spark can read file:///t",
		"set engine = local; scan one | write 'file:///t'":                            "only Spark writes to a URL",
	} {
		s.exec("set engine = spark")
		s.fails(statement, want)
	}
}

type foreign struct{ plan.Node }

func (foreign) String() string { return "Sample 10%" }

func TestPlansThatAreNotOurs(t *testing.T) {
	s := newSession(t, "", "table t (k int64, d decimal(9, 2)) partitioned by round_robin into 2 rows 1000000")
	scan := must(s.Physical(t.Context(), "scan t"))
	k, d := scan.Columns()[0], scan.Columns()[1]
	own := &plan.Function{Name: "shout", Params: []arrow.DataType{k.Type()}, Result: k.Type(),
		Eval: func(memory.Allocator, []arrow.Array, int) (arrow.Array, error) { return nil, nil }}
	grouped := must(plan.NewAggregate(scan, plan.Keep(k)))
	single := must(plan.NewExchange(scan, plan.ExchangeSpec{Kind: plan.ExchangeGather, Target: plan.Partitioning{Layout: layout.Single{}}, Mapping: layout.AllToAll(2, 1)}))
	for want, root := range map[string]plan.Node{
		"operator Sample cannot run on Spark":                         &foreign{scan},
		"function shout, which is written in Go, cannot run on Spark": must(plan.NewProject(scan, plan.As(must(own.Call(k)), "x"))),
		"Aggregate is a logical operator":                             grouped,
		"needs each group in one partition":                           plan.NewHashAggregate(grouped),
		"the final phase of a decimal avg":                            must(plan.NewHashAggregate(must(plan.NewAggregate(single, nil, must(plan.NewMeasure("a", plan.Avg, d))))).Split()),
		"no plan":                                                     nil,
	} {
		if _, err := spark.Compile(t.Context(), root, spark.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEveryExpressionAndRandomPlanCompiles(t *testing.T) {
	for _, f := range families {
		s := newSession(t, "", fmt.Sprintf("table t (%s) rows 1", f.columns))
		expectText(t, s.explain(projection("t", split(f.same+";"+f.failing))).query(), " AS e0_")
	}
	for seed := range slow.Cases(uint64(200)) {
		declarations, pipeline := randomScript(seed)
		expectText(t, newSession(t, "", declarations).explain(pipeline).query(), "SELECT")
	}
}

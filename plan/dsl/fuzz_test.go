package dsl_test

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
	"github.com/unshuffle-go/unshuffle/rules"
)

// FuzzParse holds that any text gives statements or a well-formed error with a place.
func FuzzParse(f *testing.F) {
	for _, c := range badScripts {
		f.Add(strings.Replace(c.script, "‸", "", 1))
	}
	f.Add(prelude + "table t (m map<string, list<struct<a: date>>>) values ({'x': [{a: '2024-01-01'}]}); relate range(k desc) splits (2, 1) to a")
	f.Add("scan a | full join (scan b) as c on a.k = c.k | window lag(va, 2) as l order by vb | aggregate sum(l) / 2 by date_trunc('day', date) | write 'f'")
	f.Fuzz(func(t *testing.T, script string) {
		_, err := parse(script)
		if err == nil {
			return
		}
		placed, ok := errors.AsType[*dsl.Error](err)
		if !ok {
			t.Fatalf("the error has no place: %v", err)
		}
		if message := placed.Error(); strings.HasSuffix(message, "expected ") || strings.ContainsAny(message, "\n\x1b") || strings.Count(placed.Excerpt, "\n") != 1 {
			t.Fatalf("malformed error:\n%s\n%s", message, placed.Excerpt)
		}
	})
}

const fuzzTables = `
table a (k int64, va int64, g string, f double) partitioned by range(k) splits (10, 20, 30) sorted by (k) rows 1000000;
table b (k int32, vb decimal(6, 1), ts timestamp) partitioned by range(k nulls first) splits (20) rows 50000;
table c (k int64, l list<struct<n: int>>) partitioned by hash(k) into 4 rows 3;
table t (k int64, v int64) partitioned by range(k desc) splits (25, 5);
let big = scan a | filter va > 2;
`

var fuzzPipelines = []string{
	"scan a | join (scan b) on a.k = b.k and va > vb | aggregate sum(va * vb) as s, count(distinct g) by a.k",
	"scan a | full join (scan c) on a.k is not distinct from c.k | aggregate avg(f) by coalesce(a.k, c.k), l | limit 3",
	"scan big | anti join (scan big | project k + 1 as j) on k = j or f < 1e0 | sort g desc nulls last, f | limit 2 offset 1",
	"scan b | window rank() as r, lag(vb, 1, 0) as p partition by date_trunc('day', ts) order by k | filter r between 1 and 2",
	"scan t | union (scan a | project k, va), (scan c | project k, length(l)) | distinct | repartition range(k, v) splits ((10, 1))",
	"scan c | repartition hash(k) into 2 | project *, partition_id() as p | cross join (scan t) | filter c.k in (1, 15) and not p = v",
	"scan a | left join (scan b) on a.k = b.k | right join (scan t) on t.k = b.k | filter case when g like 'x%' then va else 0 end = 7",
	"scan a | repartition range(f) into 2 | semi join (scan b | repartition round_robin into 3) on cast(f as int) = vb | repartition single",
	"select g, sum(va), grouping(g) from a left join b using (k) where va not in (select v from t) group by rollup (g) order by 2 limit 3",
	"with x as (select k, rank() over w r from a window w as (order by f)) select * from x except all select k, v from t",
	"select (select max(v) + a.va from t where t.k < a.k), exists (select 1 from c, unnest(l) e where e.n = a.k) from a | distinct",
	"select * from t, lateral (select vb from b where b.k = t.k order by ts limit 1) x where v > all (values (1), (t.k))",
}

// FuzzOptimize holds that whatever binds also optimizes and verifies, with its columns unchanged.
func FuzzOptimize(f *testing.F) {
	for _, pipeline := range slices.Concat(fuzzPipelines, goldenPipelines(f)) {
		f.Add(pipeline)
	}
	var catalog dsl.Catalog
	if _, err := declare(&catalog, fuzzTables); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, pipeline string) {
		logical, err := dsl.ParsePipeline(pipeline, catalog)
		if err != nil {
			if slices.Contains(fuzzPipelines, pipeline) {
				t.Fatal(err)
			}
			return
		}
		for _, options := range []distribution.Options{{TargetPartitions: 3, BroadcastRows: 100}, {TargetPartitions: 2, DisableRelationships: true}} {
			physical, err := rules.Optimize(t.Context(), logical, rules.Options{Distribution: options})
			if err != nil {
				t.Fatal(err)
			}
			if want, got := plan.Schema(logical), plan.Schema(physical); !want.Equal(got) {
				t.Fatalf("the columns were %v and became %v in\n%s", want, got, plan.Format(physical))
			}
		}
	})
}

// goldenPipelines gives the golden files' pipelines as seeds. Many of them bind, as their tables have the same names.
func goldenPipelines(f *testing.F) (pipelines []string) {
	goldens, pipeline := os.DirFS("../../testdata/plans"), regexp.MustCompile(`(?m)^(?:explain \w* ?)?((?:scan|select|with) [^;]*);`)
	err := fs.WalkDir(goldens, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".plan") {
			return err
		}
		content, err := fs.ReadFile(goldens, name)
		for _, match := range pipeline.FindAllSubmatch(content, -1) {
			pipelines = append(pipelines, string(match[1]))
		}
		return err
	})
	if err != nil {
		f.Fatal(err)
	}
	return pipelines
}

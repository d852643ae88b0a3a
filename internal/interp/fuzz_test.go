package interp_test

import (
	"context"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/interp"
	"github.com/unshuffle-go/unshuffle/plan"
)

const fuzzTables = `
set target_partitions = 3; set check_layouts = all; set broadcast_rows = 3;
table a (k int64, va int64, g string, f double) partitioned by range(k) splits (10, 20, 30) sorted by (k)
  values (1, 5, 'x', 0), (10, null, 'y', -0.0), (15, 7, null, 'NaN'), (15, 7, 'x', 1.5), (30, 2, 'y', null), (null, 1, 'z', 2);
table b (k int32, vb decimal(6, 1), ts timestamp) partitioned by range(k nulls first) splits (20)
  values (15, 0.5, '2024-01-01 10:00:00'), (20, 7, '2024-01-02 00:00:00'), (null, null, null), (30, 2, '2024-03-01 09:30:00');
table c (k int64, l list<struct<n: int>>) partitioned by hash(k) into 4 values (1, [{n: 1}]), (15, []), (null, null);
table t (k int64, v int64) partitioned by range(k desc) splits (25, 5) values (30, 1), (15, 2), (1, 2);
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
}

// FuzzOptimize holds that whatever binds also optimizes, with its columns unchanged.
func FuzzOptimize(f *testing.F) {
	for _, pipeline := range slices.Concat(fuzzPipelines, goldenPipelines(f)) {
		f.Add(pipeline)
	}
	var sessions []*interp.Session
	for _, relationships := range []string{"on", "off"} {
		session := interp.New(interp.Options{})
		if err := session.Exec(context.Background(), fuzzTables+"set layout_relationships = "+relationships); err != nil {
			f.Fatal(err)
		}
		sessions = append(sessions, session)
	}
	f.Fuzz(func(t *testing.T, pipeline string) {
		logical, err := sessions[0].Logical(pipeline)
		if err != nil {
			if slices.Contains(fuzzPipelines, pipeline) {
				t.Fatal(err)
			}
			return
		}
		for _, session := range sessions {
			physical, err := session.Physical(t.Context(), pipeline)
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
	goldens, pipeline := os.DirFS(root+"/testdata/plans"), regexp.MustCompile(`(?m)^(?:explain \w* ?)?(scan [^;]*);`)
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

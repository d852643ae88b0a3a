package substrait_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

const smallTables = `
set target_partitions = 3; set broadcast_rows = 0;
table r (k int64, v int32, s string) partitioned by range(k) splits (10, 20) sorted by (k)
  values (25, 1, 'e'), (3, 2, 'a%'), (12, 2, 'Bc'), (null, 4, null), (1, null, 'd'), (21, 6, 'f');
table h (k int64, w decimal(10, 2)) partitioned by hash(k) into 4 sorted by (w desc)
  values (3, 1.50), (12, -2.25), (12, 7.00), (40, null), (null, 3.00), (1, 0.01), (2, 9.99);
table wide (k int64, v int32) partitioned by hash(k) into 3 rows 1000000 values (3, 1), (null, 2), (12, 3), (7, 3);
table dealt (k int64) partitioned by round_robin into 4 rows 1000000 values (3), (3), (null);
table typed (u uint8, big uint64, f float32, d date, ts timestamp, z timestamp('Europe/Paris'), b binary,
  l list<struct<x: int8, y: string>>, st struct<p: int16, q: struct<n: bool>>, m map<string, struct<c: date>>)
  partitioned by round_robin into 2 values
  (200, 18446744073709551615, 1.5, '2024-02-29', '2024-01-31 10:20:30', '2024-12-31 23:30:00Z', x'00ff', [{x: 1, y: 'a'}], {p: 1, q: {n: true}}, map('k', {c: date '2020-01-01'})),
  (null, null, null, null, null, null, null, null, null, null);`

var identity = &plan.Function{
	Name: "Lower", Params: []arrow.DataType{arrow.PrimitiveTypes.Int64}, Result: arrow.PrimitiveTypes.Int64,
	Eval: func(_ memory.Allocator, args []arrow.Array, _ int) (arrow.Array, error) {
		args[0].Retain()
		return args[0], nil
	},
}

// unorderedPipelines between them use every operation and every kind of node.
var unorderedPipelines = []string{
	"scan typed",
	"scan r | filter false",
	"scan r | project k + v, k - 1, k * v, k / v, k % v, div(k, 2), -k, abs(v), round(k, -1), floor(k), ceil(k / 3), null as nothing",
	"scan h | project w + 1, w * w, w / 3, w % 2, -w, round(w, 1), floor(w), cast(w as float64) % 2, w = 1.5, w in (7, null)",
	"scan r | project k = v, k <> v, k < v, k <= v, k > v, k >= v, k is distinct from v, s is null, not (k > 2 and v > 1 or s = 'd')",
	"scan r | project case when k > 20 then s when k > 10 then 'mid' end, coalesce(v, k, 0), hash(k, s), xxhash64(s)",
	`scan r | project s like 'a\%', s like 'a!%' escape '!', substring(s, 2), substring(s, -1, v), substring(s, 0, 1), length(s), lower(s), upper(s), s || 'x', starts_with(s, 'B'), ends_with(s, 'c'), contains(s, '%')`,
	"scan typed | project year(z), quarter(d), month(z), day(ts), hour(z), hour(d), minute(ts), second(ts), date_trunc('month', z), date_bin(interval '1 hour', ts)",
	"scan typed | project d + 1, d - date '2020-01-01', d + interval '-14 months 2 days', ts - interval '1.5 seconds', -(ts - timestamp '2020-01-01 00:00:00'), cast(ts as timestamp('+05:30')), z > cast('2024-01-01' as timestamp('Europe/Paris'))",
	"scan typed | project u = 200, big = 18446744073709551615, f + f, b = x'00ff', length(b), length(l), st.q.n, coalesce(st, {p: 2, q: {n: false}}).p, cast(st as string), cast(l as list<struct<i: int64, j: binary>>), [u, 1], [], map(), map(1, st), {a: l, b: m}",
	"scan r | aggregate count(*), count(s), sum(k), avg(k), min(s), max(k) by v",
	"scan h | aggregate sum(w), avg(w), count(*), max(w)",
	"scan h | filter w > 100 | aggregate sum(w), avg(w), count(*)",
	"scan h | aggregate count(distinct w), sum(distinct w), avg(w) by k % 2",
	"scan typed | aggregate sum(big), avg(f), min(z), max(l) by st, m",
	"scan r | project v | distinct",
	"scan r | full join (scan h) on r.k = h.k and v < w",
	"scan r | right join (scan h) on r.k + 1 is not distinct from h.k",
	"scan r | left join (scan h) on r.k > h.k",
	"scan r | semi join (scan h) on r.k = h.k | anti join (scan h as g) on v = g.k",
	"scan r | cross join (scan r as again) | aggregate count(*)",
	"scan r | window row_number(), rank(), dense_rank(), lag(s), lead(k, 2, 0), sum(k), count(*) partition by v order by k desc",
	"scan r | window max(s), count(distinct v)",
	"scan r | project k | union (scan h | project k), (scan r | project v)",
	"scan r | project k, v | union (scan h | project k, w) | aggregate count(*), sum(v), avg(v), min(k) by k",
	"scan wide | full join (scan wide as other) on wide.k = other.k | aggregate count(*), avg(other.v) by wide.k",
	"scan dealt | project k, k as again | union (scan wide | project k, k + 1) | aggregate count(*) by k, again",
	"scan r | project k, partition_id()",
	"scan r | filter k > 15 | project k, partition_id()",
	"scan r | repartition hash(v, s) into 5 | project k, partition_id()",
	"scan r | repartition hash(k + 1) into 5 | filter partition_id() > 1",
	"scan r | repartition range(k) splits (20) | project k, partition_id()",
	"scan r | repartition range(v desc, s) splits ((4, 'x'), (2, 'a')) | project k, partition_id()",
	"scan r | repartition single | project k, partition_id()",
	"scan r | aggregate count(*) by k | repartition range(k) splits (10, 20) | project k, partition_id()",
	"scan r | repartition range(v) into 2",
	"scan r | repartition round_robin into 2",
}

var orderedPipelines = []string{
	"scan r | sort k",
	"scan r | sort k | project s | limit 3 offset 1",
	"scan r | sort k desc | limit 2",
	"scan r | sort s desc nulls last",
	"scan h | sort w desc",
	"scan h | sort w desc | project k | limit 3",
	"scan h | filter k = 12 | sort w desc",
	"scan h | union (scan h) | sort w desc | limit 5 | project w",
	"scan r | window sum(v) as running order by s | sort s | project running",
	"scan r | sort s | limit 4 | sort k desc | filter k > 1",
}

func TestExportGivesTheSameRows(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	for i, pipeline := range slices.Concat(unorderedPipelines, orderedPipelines) {
		t.Run(pipeline, func(t *testing.T) {
			back := exported(t, s, []string{"plan.pb", "plan.json"}[i%2], pipeline)
			checkRows(t, rowsOf(t, s, back), rowsOf(t, s, pipeline), i >= len(unorderedPipelines))
			if got, want := plan.Schema(must(s.Logical(back))), plan.Schema(must(s.Logical(pipeline))); !got.Equal(want) {
				t.Errorf("the schema is %v, want %v", got, want)
			}
		})
	}
}

// An export must not rest on a layout or an order that only its own tables have.
func TestExportKeepsItsOrderOverOtherLayouts(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	plain := strings.NewReplacer("partitioned by range(k) splits (10, 20) sorted by (k)", "", "hash(k) into 4 sorted by (w desc)", "round_robin into 2")
	other := newSession(t, interp.Options{}, plain.Replace(smallTables))
	for _, pipeline := range orderedPipelines {
		t.Run(pipeline, func(t *testing.T) {
			checkRows(t, rowsOf(t, other, exported(t, s, "plan.pb", pipeline)), rowsOf(t, s, pipeline), true)
		})
	}
}

func TestExchangesAreExported(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	path := strings.Split(exported(t, s, "plan.pb", "scan r | repartition hash(v) into 5"), "'")[1]
	var p pb.Plan
	if err := proto.Unmarshal(must(os.ReadFile(path)), &p); err != nil {
		t.Fatal(err)
	}
	exchange := p.GetRelations()[0].GetRoot().GetInput().GetExchange()
	if fields := exchange.GetScatterByFields().GetFields(); exchange.GetPartitionCount() != 5 || len(fields) != 1 || fields[0].GetDirectReference().GetStructField().GetField() != 1 {
		t.Errorf("got %v", exchange)
	}
}

func TestPlannersFunctionSurvivesExport(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	scan := must(s.Logical("scan r")).(*plan.Scan)
	data := must(substrait.Export(must(plan.NewProject(scan, plan.As(must(identity.Call(scan.Column("k"))), "same")))))
	back := must(substrait.Import(data, substrait.Catalog{Tables: []*plan.Table{scan.Table()}, Functions: []*plan.Function{identity}}))
	if text := plan.Format(back); !strings.Contains(text, "Lower(r.k)") {
		t.Errorf("got %s", text)
	}
	if _, err := substrait.Import(data, substrait.Catalog{Tables: []*plan.Table{scan.Table()}}); err == nil || !strings.Contains(err.Error(), `unknown function "Lower"`) {
		t.Errorf("without the function: %v", err)
	}
}

func TestExportRefusals(t *testing.T) {
	s := newSession(t, interp.Options{}, smallTables)
	scan := must(s.Logical("scan r"))
	deep := plan.Expr(scan.Columns()[0])
	for range 4000 {
		deep = must(plan.NewCall(plan.OpAbs, deep))
	}
	for want, node := range map[string]plan.Node{
		"Write cannot be exported": must(s.Physical(t.Context(), fmt.Sprintf("scan r | write '%s'", t.TempDir()))),
		"optimize the plan first":  must(s.Logical("scan r | sort v")),
		"nested too deeply":        must(plan.NewProject(scan, plan.As(deep, "deep"))),
	} {
		if _, err := substrait.Export(node); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAStageKeepsThePointsOfALayoutOnACast(t *testing.T) {
	s := newSession(t, interp.Options{}, "table t (k int32) partitioned by range(cast(k as float64)) splits (5) values (1), (7);")
	physical := must(s.Physical(t.Context(), "scan t | full join (scan t as u) on t.k = u.k | project t.k, coalesce(t.k, u.k) as either"))
	stage, catalog := must(stages.Cut(physical)).Stages[0], substrait.Catalog{Tables: []*plan.Table{must(s.Logical("scan t")).(*plan.Scan).Table()}}
	target := must(substrait.ImportStage(must(substrait.ExportStage(stage)), catalog)).Outputs[0].Target
	if r, ok := target.Layout.(*layout.Range); !ok || r.Points()[0][0].Compare(layout.Int(5)) != 0 {
		t.Errorf("%v came back as %v", stage.Outputs[0].Target, target)
	}
}

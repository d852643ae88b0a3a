package spark_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

const numbers = `
table t (k int64, g int32, v int64, f float64, d decimal(9, 2), u uint64) partitioned by range(k) splits (10, 20, 30) sorted by (k, v) values
  (1, 1, 9223372036854775807, 0.5, 1.01, 18446744073709551610), (1, 1, 1, 0.5, 1.01, 1), (1, 1, -50, 0.25, 0.03, 1), (12, 2, 5, null, null, null), (12, 1, 6, 2, 9999999.99, 2),
  (25, null, 7, 4, -0.01, 0), (31, 2, 8, 8, 0.02, 0), (35, 2, null, 16, 0, 0), (null, 1, -100, 32, 5, 0), (null, null, -11, 64, 6, 0);
table r (k int64, w int32) partitioned by round_robin into 3 values (1, 1), (12, 2), (12, 3), (40, 4), (null, 5);
table h (k int64, w int32) partitioned by hash(k) into 4 values (1, 1), (12, 2), (12, 3), (40, 4), (null, 5);`

const measures = `count(*) as n, count(v) as c, sum(v) as s, sum(g) as sg, sum(f) as sf, sum(d) as sd, sum(u) as su, min(d) as lo, max(f) as hi, avg(g) as ag, avg(v) as av, avg(f) as af, avg(d) as ad,
	count(distinct g) as dg, sum(distinct d) as dd, avg(distinct f) as df, sum(distinct u) as du`

func TestLiveOperators(t *testing.T) {
	s := live(t, numbers+"set check_layouts = all")
	for _, pipeline := range []string{
		"scan t | aggregate " + measures,
		"scan t | aggregate " + measures + " by k",
		"scan t | aggregate " + measures + " by g, 1 as one",
		"scan t | filter v = 1000 | aggregate " + measures,
		"scan t | filter false | aggregate count(*) as n by k",
		"scan t | window " + measures + " partition by k",
		"scan t | window " + measures + " partition by g order by k desc",
		"scan t | window row_number() as n, lag(v) as a, lead(v, 2, g) as b, lag(f, 0) as c, lag(v, 1, -1) as e partition by g order by k, v",
		"scan t | window rank() as r, count(*) as n",
		"scan t | project g | distinct",
		"scan t | project k | union (scan r | project k), (scan h | project k) | aggregate count(*) as n by k",
		"scan t | cross join (scan r) | aggregate count(*) as n",
		"scan r | project k, w, partition_id() as p",
		"scan t | filter k > 20 | project v, partition_id() as p",
		"scan h | filter partition_id() <> 1 | project w",
		"scan r | repartition range(k desc, w) splits ((null, 9), (12, 3)) | project w, partition_id() as p",
		"scan t | join (scan h) on t.k = h.k | repartition range(t.k) splits (10, 20, 30) | project w, v, partition_id() as p",
		"scan t | repartition round_robin into 3 | project partition_id() as p | aggregate count(*) as n, max(p) < 3 as fits",
		"scan t | limit 3 | aggregate count(*) as n",
		"scan t | sort v | limit 4 | join (scan t) as other on t.k = other.k | project t.v, other.v",
	} {
		s.agree(pipeline, false)
	}
	for _, pipeline := range []string{
		"scan t",
		"scan t | sort k, v | project f",
		"scan t | sort g desc, v nulls first | project f | filter f > 0.3",
		"scan t | sort v desc nulls last | limit 3 offset 2 | project k",
		"scan t | sort v | limit 5 | filter g = 1 | limit 2",
		"scan t | sort v | limit 5000000000 offset 7",
		"scan t | sort k, v | project f | limit 4",
		"scan t | sort v | limit 0",
		"scan t | aggregate count(*) as n by k | sort k",
		"scan h | filter k = 12 | sort w desc",
		"scan r | filter w <> 3 | repartition range(k) splits (5, 20, 50) | project w",
	} {
		s.agree(pipeline, true)
	}
}

func TestLiveJoins(t *testing.T) {
	s := live(t, numbers+"set check_layouts = all")
	for kind := range strings.FieldsSeq("inner left right full semi anti") {
		for broadcast, condition := range map[int]string{0: "t.k is not distinct from r.k and v <> w", 100: "t.k = r.k", 101: "t.k < r.k"} {
			s.exec("set broadcast_rows = %d", broadcast)
			s.agree(fmt.Sprintf("scan t | %s join (scan r) on %s", kind, condition), false)
		}
	}
}

// A sampled range has no fixed points, but its partitions must still be ranges.
func TestLiveSampledPartitionsAreRanges(t *testing.T) {
	s := live(t, numbers)
	for _, key := range []string{"k", "k desc", "g nulls first, f desc nulls last"} {
		rows, err := s.Rows(t.Context(), fmt.Sprintf("scan t | repartition range(%s) into 3 | project *, partition_id() as p | sort %[1]s | project p", key))
		ids := strings.Join(slices.Concat(rows...), "")
		if err != nil || len(rows) != 10 || !slices.IsSorted([]byte(ids)) || ids[0] == ids[9] {
			t.Errorf("range(%s) has the partitions %s: %v", key, ids, err)
		}
	}
}

// randomScript returns tables of related layouts, and a pipeline that joins them on keys that may be null or NaN.
func randomScript(seed uint64) (declarations, pipeline string) {
	r := rand.New(rand.NewPCG(seed, 0))
	pick := func(options ...string) string { return options[r.IntN(len(options))] }
	keyType, values := "int64", []string{"null", "null", "-1", "0", "1", "2", "3", "4", "5", "6", "7"}
	if r.IntN(3) == 0 {
		keyType, values = "float64", append(values, "'NaN'", "'Infinity'")
	}
	order, hashed := pick("", "", "desc", "nulls first", "desc nulls last"), r.IntN(3) == 0
	layout := func(key string) string {
		if hashed {
			return fmt.Sprintf("hash(%s) into %s", key, pick("2", "4", "8"))
		}
		points := strings.Fields(pick("4", "2 4 6", "1 2 3 4 5 6", "4 6", "3 5"))
		if strings.HasPrefix(order, "desc") {
			slices.Reverse(points)
		}
		return fmt.Sprintf("range(%s %s) splits (%s)", key, order, strings.Join(points, ", "))
	}
	declarations = fmt.Sprintf("set target_partitions = %s; set spark_branches = %s; set broadcast_rows = %s;", pick("2", "4", "8"), pick("8", "8", "0", "3"), pick("0", "0", "8"))
	for _, name := range []string{"a", "b", "c"} {
		var rows []string
		for i := range 4 + r.IntN(10) {
			rows = append(rows, fmt.Sprintf("(%s, %d)", pick(values...), i))
		}
		placed := pick(layout("k"), layout("k"), layout("k"), layout("k"), "round_robin into 2", "single")
		declarations += fmt.Sprintf("\ntable %s (k %s, v%[1]s int32) partitioned by %[3]s values %s;", name, keyType, placed, strings.Join(rows, ", "))
	}
	key := pick("a.k", "b.k", "b.k", "coalesce(a.k, b.k)")
	pipeline = fmt.Sprintf("scan a %s | %s join (scan b %s) on a.k = b.k | project %s as k, va, vb | %s join (scan c) on k1 %s c.k",
		pick("", "", "| filter k > 2 or k is null"), pick("inner", "left", "left", "right", "full"), pick("", "", "| union (scan a)", "| sort vb | limit 5"), key,
		pick("inner", "left", "right", "full", "semi", "anti"), pick("=", "=", "=", "is not distinct from"))
	pipeline = strings.Replace(pipeline, " as k,", " as k1,", 1)
	return declarations, pipeline + pick("", "", " | aggregate count(*) as n, sum(va) as s by k1", " | window count(*) as n partition by k1",
		" | repartition "+layout("k1")+" | project k1, va, partition_id() as p")
}

// SPARK_TEST_SEEDS asks for more random plans.
func TestLiveRandomPlans(t *testing.T) {
	liveRemote(t)
	seeds, _ := strconv.ParseUint(os.Getenv("SPARK_TEST_SEEDS"), 10, 64)
	for seed := range max(seeds, 40) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			declarations, pipeline := randomScript(seed)
			live(t, declarations+"set check_layouts = all").agree(pipeline, false)
			if t.Failed() {
				t.Log(declarations)
			}
		})
	}
}

// strays has a split of rows whose null keys an outer join has left in every partition.
func strays(coarse, fine string) (declarations, pipeline string) {
	return fmt.Sprintf(`set target_partitions = 4;
		table a (k float64, va int32) partitioned by %[1]s values (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7), ('NaN', 8), (null, 9), ('-0.0', 10);
		table b (k float64) partitioned by %[1]s values (2), (7), ('NaN'), (0);
		table c (k float64) partitioned by %[2]s rows 1000000 values (2), (3), ('NaN'), (null), (0);`, coarse, fine),
		"scan a | left join (scan b) on a.k = b.k | left join (scan c) on b.k = c.k"
}

func TestLiveSplitsKeepStrayNullsOnce(t *testing.T) {
	for coarse, fine := range map[string]string{
		"range(k) splits (4)":      "range(k) splits (2, 4, 6)",
		"range(k desc) splits (4)": "range(k desc) splits ('NaN', 4, 0)",
		"hash(k) into 2":           "hash(k) into 6",
	} {
		declarations, pipeline := strays(coarse, fine)
		s := live(t, declarations+"set check_layouts = all")
		physical := splitAboveJoin(s, pipeline)
		want := rowsOf(t, must(exec.Run(t.Context(), physical, exec.Options{})))
		for _, branches := range []int{6, 3} {
			result := must(must(spark.Compile(t.Context(), physical, spark.Options{Branches: branches, CheckLayouts: exec.CheckAll})).Run(t.Context(), liveRemote(t)))
			got := rowsOf(t, result)
			if shuffled, _ := result.ShuffleBytes(); len(want) != 10 || !slices.Equal(got, want) || shuffled != 0 {
				t.Errorf("%s, %d branches: %d bytes shuffled, and the rows\n%v, want\n%v", fine, branches, shuffled, got, want)
			}
		}
	}
}

// splitAboveJoin builds the plan by hand, since the optimizer is free to split the tables instead.
func splitAboveJoin(s session, pipeline string) plan.Node {
	var scans []*plan.Scan
	for n := range plan.Walk(must(s.Logical(pipeline))) {
		if scan, ok := n.(*plan.Scan); ok {
			scans = append(scans, scan)
		}
	}
	a, b, c := scans[0], scans[1], scans[2]
	leftJoin := func(left, right plan.Node, l, r *plan.Scan) plan.Node {
		return must(plan.NewHashJoin(left, right, plan.JoinSpec{Kind: plan.Left, Keys: []plan.JoinKey{{Left: l.Column("k"), Right: r.Column("k")}}}))
	}
	fine := c.Table().Partitioning().Layout
	split := must(plan.NewExchange(leftJoin(a, b, a, b), plan.ExchangeSpec{
		Kind:    plan.ExchangeSplit,
		Target:  plan.Partitioning{Layout: fine, Keys: []plan.Expr{b.Column("k")}, StrayNulls: true},
		Mapping: layout.Relate(b.Table().Partitioning().Layout, fine).Mapping,
	}))
	return leftJoin(split, c, b, c)
}

// rowsOf reads a result to its end, and returns its rows as sorted text.
func rowsOf(t *testing.T, result array.RecordReader) []string {
	t.Helper()
	defer result.Release()
	var rows []string
	for result.Next() {
		for i := range int(result.RecordBatch().NumRows()) {
			var row string
			for _, column := range result.RecordBatch().Columns() {
				row += eval.Text(column, i) + "|"
			}
			rows = append(rows, row)
		}
	}
	if err := result.Err(); err != nil {
		t.Error(err)
	}
	slices.Sort(rows)
	return rows
}

// A planner's own plans may have partial aggregates, and limits on each partition with none above.
func TestLivePlansMadeForTheLocalEngine(t *testing.T) {
	s := live(t, numbers+"set engine = local")
	scan := must(s.Physical(t.Context(), "scan t"))
	v := plan.SortKey{Expr: scan.Columns()[2], Order: layout.Order{Descending: true}}
	whole := must(plan.NewHashAggregate(must(plan.NewAggregate(scan, plan.Keep(scan.Columns()[0]),
		must(plan.NewMeasure("n", plan.Count)), must(plan.NewMeasure("s", plan.Sum, v.Expr)), must(plan.NewMeasure("a", plan.Avg, v.Expr))))).Split())
	for _, physical := range []plan.Node{
		whole,
		must(s.Physical(t.Context(), "scan t | filter v = 1000 | aggregate count(*) as n, avg(f) as a, sum(u) as s, min(d) as m")),
		must(plan.NewPartitionLimit(scan, 1)),
		must(plan.NewPartitionSort(scan, 2, v)),
		must(plan.NewProject(scan)),
	} {
		got := rowsOf(t, must(must(spark.Compile(t.Context(), physical, spark.Options{})).Run(t.Context(), liveRemote(t))))
		if want := rowsOf(t, must(exec.Run(t.Context(), physical, exec.Options{}))); !slices.Equal(got, want) {
			t.Errorf("%s\ngot %v, want %v", plan.Format(physical), got, want)
		}
	}
}

func TestLivePlansAtTheLimits(t *testing.T) {
	s := live(t, numbers+"table wide (k int64) partitioned by range(k) splits ("+strings.Join(multiples(0, 20_000, 3), ", ")+") values (59000), (5), (null), (700), (-1)")
	s.agree("scan r | project k"+strings.Repeat(" + w", 195)+" as total", false)
	s.agree("scan r | filter k in ("+strings.Join(multiples(0, 5000, 4), ", ")+")", false)
	s.agree("scan r"+strings.Repeat(" | window max(w) as m partition by k | project k, m + 1 as w", 45), false)
	s.agree("scan wide", true)
	s.agree("scan wide | join (scan t) on wide.k > t.k | aggregate count(*) as n by wide.k", false)
}

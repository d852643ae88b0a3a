package spark_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/plan"
)

const demo = `
table orders from '../../testdata/demo/orders' partitioned by range(o_orderkey) splits (15000, 30000, 45000);
table lineitem from '../../testdata/demo/lineitem' partitioned by range(l_orderkey) splits (7500, 15000, 22500, 30000, 37500, 45000, 52500);
let revenue = scan lineitem | join (scan orders) on l_orderkey = o_orderkey
  | aggregate sum(l_extendedprice) as revenue, count(distinct l_shipmode) as modes, count(distinct l_quantity) as sizes by o_orderkey | filter revenue > 400000;`

func TestLiveShuffleBytes(t *testing.T) {
	s := live(t, demo)
	s.exec("table h8 from '%s'", s.store("scan lineitem | repartition hash(l_orderkey) into 8"))
	s.exec("table h4 from '%s'", s.store("scan orders | repartition hash(o_orderkey) into 4"))
	const bucketed = "scan h8 | full join (scan h4) on l_orderkey = o_orderkey and l_quantity > 49 | filter coalesce(o_totalprice, l_extendedprice * 4) > 375000"
	for _, c := range []struct {
		partitions         int
		pipeline, exchange string
	}{
		{4, "scan revenue", "Exchange group"},
		{8, "scan revenue", "Exchange split"},
		{4, bucketed, "Exchange group"},
		{4, "scan revenue | window rank() as r partition by o_orderkey order by modes | left join (scan orders) as o on revenue.o_orderkey = o.o_orderkey | sort revenue.o_orderkey", "Exchange group"},
	} {
		s.exec("set layout_relationships = on; set target_partitions = %d", c.partitions)
		if text := plan.Format(must(s.Physical(t.Context(), c.pipeline))); !strings.Contains(text, c.exchange) {
			t.Errorf("no %s in\n%s", c.exchange, text)
		}
		s.agree(c.pipeline, false)
		on := s.shuffleBytes(c.pipeline)
		s.exec("set layout_relationships = off")
		s.agree(c.pipeline, false)
		off := s.shuffleBytes(c.pipeline)
		if t.Logf("%s to %d: %d bytes shuffled, and %d with relationships off", c.exchange, c.partitions, on, off); on != 0 || off == 0 {
			t.Errorf("%s: want none, and some", c.pipeline)
		}
	}
}

// raw runs SQL in a session of the test's own, and returns the first column of the last statement's rows.
func raw(t testing.TB, statements ...string) (values []string, shuffled int64) {
	t.Helper()
	session := must(connect.Open(t.Context(), liveRemote(t), nil))
	defer func() { _ = session.Close() }()
	for _, statement := range statements {
		execution := must(session.Query(t.Context(), connect.SQL(statement)))
		values = nil
		for {
			data, err := execution.Next()
			if errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("%s: %v", statement, err)
			}
			for reader := must(ipc.NewReader(bytes.NewReader(data))); reader.Next(); {
				for i := range int(reader.RecordBatch().NumRows()) {
					values = append(values, strings.Clone(reader.RecordBatch().Column(0).ValueStr(i)))
				}
			}
		}
		shuffled = execution.ShuffleBytes()
	}
	return values, shuffled
}

func TestLiveSparkReadsOurBuckets(t *testing.T) {
	s := live(t, demo)
	items, orders := s.store("scan lineitem | project l_orderkey as k | repartition hash(k) into 4"), filepath.Join(t.TempDir(), "orders")
	s.exec("scan orders | project o_orderkey as k | filter k %% 3 = 0 | repartition hash(k) into 4 | write '%s'", orders)
	const create = "CREATE TABLE %s (k BIGINT) USING parquet CLUSTERED BY (k) INTO 4 BUCKETS LOCATION 'file:%s'"
	raw(t, "DROP TABLE IF EXISTS written_here", "DROP TABLE IF EXISTS written_there", fmt.Sprintf(create, "written_here", items), fmt.Sprintf(create, "written_there", orders))
	defer raw(t, "DROP TABLE written_here", "DROP TABLE written_there")

	// With no shuffle, a row in the wrong bucket would miss its match.
	got, shuffled := raw(t, "SET spark.sql.autoBroadcastJoinThreshold = -1", "SELECT k FROM written_here JOIN written_there USING (k)")
	want := slices.Concat(s.mustLocal("scan lineitem | filter l_orderkey % 3 = 0 | project l_orderkey")...)
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) || shuffled != 0 {
		t.Errorf("%d rows, want %d; %d bytes shuffled", len(got), len(want), shuffled)
	}
}

func TestLiveWriteKeepsTheLayout(t *testing.T) {
	s := live(t, numbers+`table odd ("a b" map<string, int32>, "partition" timestamp, "x.y" list<struct<z: date>>) values ({'a': 1}, '2024-01-01 10:00:00', [{z: date '0001-01-01'}])`)
	folder := filepath.Join(t.TempDir(), "it's [a] {folder} 100%")
	for _, c := range [][2]string{
		{"scan t | project k, v", "range(k) splits (10, 20, 30) sorted by (k, v)"},
		{"scan t | aggregate count(*) as n by k", "range(k) splits (10, 20, 30)"},
		{"scan r | repartition range(k desc) splits (100, 50, 12)", "range(k desc) splits (100, 50, 12)"},
		{"scan t | project k, d | repartition hash(d) into 5", "hash(d) into 5"},
		{"scan t | project g, v | sort g desc, v", "sorted by (g desc, v)"},
		{"scan t | repartition range(g) into 3 | aggregate count(*) as n by g", "range(g)"},
		{"scan r", "round_robin"},
		{"scan t | project k | limit 0", "Scan back"},
		{"scan odd", "Scan back"},
	} {
		s.exec("%s | write '%s' overwrite", c[0], strings.ReplaceAll(folder, "'", "''"))
		s.exec("table back from '%s'", strings.ReplaceAll(folder, "'", "''"))
		if text := plan.Format(must(s.Physical(t.Context(), "scan back"))); !strings.Contains(text, c[1]) {
			t.Errorf("%s was recorded as %s", c[0], text)
		}
		// The local engine checks the recorded layout and order as it reads.
		got, want := s.mustLocal("scan back"), s.mustLocal(c[0])
		slices.SortFunc(got, slices.Compare)
		if slices.SortFunc(want, slices.Compare); !slices.EqualFunc(got, want, slices.Equal) {
			t.Errorf("%s: read back %v, want %v", c[0], got, want)
		}
		s.agree("scan back", false)
	}

	s.fails(fmt.Sprintf("scan t | project 1 / (g - 2) as x | write '%s' overwrite", strings.ReplaceAll(folder, "'", "''")), "DIVIDE_BY_ZERO")
	if rows, left := s.mustLocal("scan back"), must(os.ReadDir(filepath.Dir(folder))); len(rows) != 1 || len(left) != 1 {
		t.Errorf("a failed write left %v, and the rows %v", left, rows)
	}
}

// file:// URLs take the same way as s3a:// and hdfs:// ones: only Spark opens them.
func TestLiveTablesOnTheCluster(t *testing.T) {
	s := live(t, numbers)
	base := "file://" + t.TempDir() + "/a b"
	s.exec("scan t | project k, v | write '%s'", base)
	s.fails(fmt.Sprintf("scan t | project k, v | write '%s'", base), "PATH_ALREADY_EXISTS")
	declare := func(columns, clauses string, order ...int) {
		var paths []string
		for _, p := range order {
			paths = append(paths, fmt.Sprintf("'%s/partition=%d'", base, p))
		}
		s.exec("table far (%s) from (%s) %s", columns, strings.Join(paths, ", "), clauses)
	}
	const columns, ranged = "k int64, v int64", "partitioned by range(k) splits (10, 20, 30)"

	declare(columns, ranged+" sorted by (k, v)", 0, 1, 2, 3)
	const join = "scan %s as x | join (scan t) on x.k = t.k | project x.k, x.v, t.v"
	got, err := s.Rows(t.Context(), fmt.Sprintf(join+" | sort x.k, x.v, t.v", "far"))
	if want := s.mustLocal(fmt.Sprintf(join+" | sort x.k, x.v, t.v", "t")); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %v, want %v: %v", got, want, err)
	}
	if shuffled := s.shuffleBytes(fmt.Sprintf(join, "far")); shuffled != 0 {
		t.Errorf("%d bytes were shuffled", shuffled)
	}

	declare(columns, ranged+" sorted by (v desc)", 0, 1, 2, 3)
	s.fails("scan far", ".parquet: the rows are not sorted by")
	declare("k int64 not null", "", 0, 3)
	s.fails("scan far", "column k is declared not null")
	declare("k int64, w int64", "", 0)
	s.fails("scan far", "`w` cannot be resolved")
	declare(columns, "", 0, 7)
	s.fails("scan far", "partition=7")
	declare(columns, "partitioned by hash(k) into 2", 0, 3)
	s.fails("scan far", "puts in partition")
	declare(columns, ranged, 0, 2, 1, 3)
	s.fails("scan far | filter k < 5 | project v", "/a b/partition=")
	s.exec("set check_layouts = off")
	if rows, err := s.Rows(t.Context(), "scan far | filter k < 5"); len(rows) != 3 {
		t.Errorf("unchecked, got %v: %v", rows, err)
	}
}

func TestLiveOtherFormats(t *testing.T) {
	csv := filepath.Join(t.TempDir(), "t.csv")
	if err := os.WriteFile(csv, []byte("k;name\n"+strings.Repeat("1;it's\n2;\n3;c\n", 30_000)), 0o666); err != nil {
		t.Fatal(err)
	}
	s := live(t, demo+fmt.Sprintf("table c from '%s'", csv))
	s.agree("scan c | join (scan orders) on k = o_orderkey | aggregate count(*) as n by name, o_orderdate", false)
	s.agree("scan lineitem", false)

	// Nanoseconds, a file name that is a pattern, and declared types that are not the stored ones.
	odd := filepath.Join(t.TempDir(), "{a,b} [1]*.parquet")
	stamps := columntest.Batch(
		columntest.FromJSON(t, &arrow.TimestampType{Unit: arrow.Nanosecond}, `[-1, 1999, null]`),
		columntest.FromJSON(t, arrow.FixedWidthTypes.Timestamp_ms, `[-1, 1999, null]`),
		columntest.FromJSON(t, arrow.PrimitiveTypes.Float64, `[1, 2.5, "NaN"]`))
	defer stamps.Release()
	writer := must(pqarrow.NewFileWriter(stamps.Schema(), must(os.Create(odd)), nil, pqarrow.DefaultWriterProps()))
	if err := errors.Join(writer.Write(stamps), writer.Close()); err != nil {
		t.Fatal(err)
	}
	float := stamps.ColumnName(2)
	s.exec("table odd from '%s'; table rounded (%s int32) from '%[1]s'", filepath.Dir(odd), float)
	s.agree("scan odd", false)
	s.agree("scan odd | filter "+float+" > 3", false)
	s.fails("scan rounded", "2.5 does not fit the declared type int32")
	s.exec("table wider (O_CUSTKEY decimal(30, 2)) from '../../testdata/demo/orders'")
	s.agree("scan wider | aggregate max(o_custkey) as m", false)
}

// The server's log is the witness: nothing that a client can ask tells of another session's jobs.
func TestLiveCancellingStopsTheJobAndReleasesTheSession(t *testing.T) {
	s := live(t, demo)
	path := os.Getenv("SPARK_TEST_LOG")
	before := len(must(os.ReadFile(path)))
	logged := func(pattern string) func() bool {
		return func() bool { return regexp.MustCompile(pattern).Match(must(os.ReadFile(path))[before:]) }
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := s.Rows(ctx, `scan lineitem | cross join (scan lineitem) as b | cross join (scan orders)
			| aggregate max(hash(lineitem.l_orderkey, b.l_orderkey, o_orderkey)) as m`)
		done <- err
	}()
	eventually(t, "the endless stage", logged(`Submitting \d+ missing tasks from ShuffleMapStage`))
	cancelled := time.Now()
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	t.Logf("returned %v after cancelling", time.Since(cancelled))
	eventually(t, "the end of a task", logged(`Lost task .* TaskKilled`))
	eventually(t, "the session's release", logged(`Closing session with userId: unshuffle`))

	if got, _ := raw(t, "SHOW VIEWS"); len(got) > 0 {
		t.Errorf("another session sees the views %v", got)
	}
	if got, _ := raw(t, "SELECT 'A' AS a FROM VALUES (1) AS t(x) WHERE X = 1"); len(got) != 1 {
		t.Error("another session has our case sensitivity")
	}
}

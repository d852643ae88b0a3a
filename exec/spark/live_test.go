package spark_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

// The tests named TestLive need a Spark Connect server, which make test-spark provides.

func liveRemote(t testing.TB) string {
	remote := os.Getenv("SPARK_TEST_REMOTE")
	if remote == "" {
		t.Skip("needs Spark: run make test-spark")
	}
	return remote
}

// session is an interpreter whose engine is Spark, except within local.
type session struct {
	*interp.Session
	t testing.TB
}

func newSession(t testing.TB, remote, script string) session {
	t.Helper()
	s := session{interp.New(interp.Options{Format: render.JSON, Allocator: columntest.Allocator(t)}), t}
	// Tables this small would get only two branches.
	s.exec("set spark_branches = 8; set target_partitions = 2; set broadcast_rows = 0; set engine = spark; set spark_remote = '%s'; %s", remote, script)
	return s
}

func live(t testing.TB, script string) session {
	t.Helper()
	return newSession(t, liveRemote(t), script)
}

func (s session) exec(format string, args ...any) {
	s.t.Helper()
	if err := s.Exec(s.t.Context(), fmt.Sprintf(format, args...)); err != nil {
		s.t.Fatal(interp.Message(err))
	}
}

func (s session) local(pipeline string) ([][]string, error) {
	s.exec("set engine = local")
	defer s.exec("set engine = spark")
	return s.Rows(s.t.Context(), pipeline)
}

func (s session) mustLocal(pipeline string) [][]string {
	s.t.Helper()
	rows, err := s.local(pipeline)
	if err != nil {
		s.t.Fatalf("%s\nlocally: %v", pipeline, err)
	}
	return rows
}

func (s session) output(statement string, into any) {
	s.t.Helper()
	var out bytes.Buffer
	if err := s.Run(s.t.Context(), interp.Script{Text: statement}, &out); err != nil {
		s.t.Fatal(interp.Message(err))
	}
	if err := json.Unmarshal(out.Bytes(), into); err != nil {
		s.t.Fatal(err)
	}
}

type explanation struct {
	Rows         int64
	ShuffleBytes *int64 `json:"shuffle_bytes"`
	Spark        struct{ Notes, Statements []string }
}

func (s session) explain(pipeline string) (e explanation) {
	s.t.Helper()
	s.output("explain "+pipeline, &e)
	return e
}

func (e explanation) query() string { return e.Spark.Statements[len(e.Spark.Statements)-1] }

func (s session) shuffleBytes(pipeline string) int64 {
	s.t.Helper()
	e := s.explain("analyze " + pipeline)
	if e.ShuffleBytes == nil {
		s.t.Fatalf("%s: no shuffle_bytes", pipeline)
	}
	return *e.ShuffleBytes
}

// agree compares Spark's rows with the local engine's: in order, if ordered, and otherwise as multisets.
func (s session) agree(pipeline string, ordered bool) {
	s.t.Helper()
	want := s.mustLocal(pipeline)
	got, err := s.Rows(s.t.Context(), pipeline)
	if err != nil {
		s.t.Errorf("%s\n%v", pipeline, err)
		return
	}
	if !ordered {
		slices.SortFunc(want, slices.Compare)
		slices.SortFunc(got, slices.Compare)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		s.t.Errorf("%s\n-local +spark\n%s", pipeline, diff)
	}
}

func (s session) fails(statement, want string) {
	s.t.Helper()
	if err := s.Exec(s.t.Context(), statement); err == nil || !strings.Contains(err.Error(), want) {
		s.t.Errorf("%s\ngot error %v, want one with %q", statement, err, want)
	}
}

// store writes a pipeline's rows with the local engine, and returns the folder.
func (s session) store(pipeline string) string {
	s.t.Helper()
	folder := filepath.Join(s.t.TempDir(), "stored")
	s.mustLocal(fmt.Sprintf("%s | write '%s'", pipeline, folder))
	return folder
}

func TestLivePlanningCases(t *testing.T) {
	liveRemote(t)
	paths, _ := filepath.Glob("../../testdata/cases/*.plan")
	if len(paths) == 0 {
		t.Fatal("no cases")
	}
	for _, path := range paths {
		var expected struct {
			Ordered bool
			Error   string
		}
		if err := json.Unmarshal(must(os.ReadFile(strings.TrimSuffix(path, "plan")+"json")), &expected); err != nil {
			t.Fatal(err)
		}
		if expected.Error != "" {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			declarations, rest, _ := strings.Cut(string(must(os.ReadFile(path))), "\nscan")
			pipeline := "scan" + strings.TrimRight(rest, "; \n")
			s := live(t, "set check_layouts = all;\n"+declarations)
			s.agree(pipeline, expected.Ordered)
			s.exec("set layout_relationships = off")
			s.agree(pipeline, expected.Ordered)
		})
	}
}

func TestLiveTPCH(t *testing.T) {
	var tables strings.Builder
	for _, name := range strings.Fields("customer lineitem nation orders part partsupp region supplier") {
		fmt.Fprintf(&tables, "table %s from '../../testdata/tpch/sf0.01/%[1]s.parquet';", name)
	}
	s := live(t, tables.String()+"set broadcast_rows = 2000")
	s.exec("table lineitem from '%s'", s.store("scan lineitem | repartition range(l_orderkey) splits (15000, 30000, 45000)"))
	s.exec("table orders from '%s'", s.store("scan orders | repartition range(o_orderkey) splits (30000)"))
	near := cmp.Comparer(func(a, b string) bool {
		x, errX := strconv.ParseFloat(a, 64)
		y, errY := strconv.ParseFloat(b, 64)
		return a == b || errX == nil && errY == nil && math.Abs(x-y) <= 1e-12*math.Abs(x)
	})
	for q := 1; q <= 22; q++ {
		t.Run(fmt.Sprint("q", q), func(t *testing.T) {
			s := session{s.Session, t}
			pipeline := fmt.Sprintf("substrait '../../testdata/tpch/substrait/q%02d.pb'", q)
			want := s.mustLocal(pipeline)
			got, err := s.Rows(t.Context(), pipeline)
			if diff := cmp.Diff(want, got, near); err != nil || diff != "" {
				t.Errorf("%v\n-local +spark\n%s", err, diff)
			}
		})
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

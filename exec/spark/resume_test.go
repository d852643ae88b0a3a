package spark_test

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
)

// cuttingProxy forwards connections to a server on loopback, and cuts each as soon as cut says so of what is passing.
func cuttingProxy(t *testing.T, remote string, cut func(fromServer bool, passed int, data []byte) bool) (proxied string, cuts *atomic.Int64) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { _ = listener.Close() })
	cuts = new(atomic.Int64)
	forward := func(to, from net.Conn, fromServer bool) {
		defer func() { _, _ = to.Close(), from.Close() }()
		for buffer, passed := make([]byte, 16<<10), 0; ; {
			n, err := from.Read(buffer)
			if passed += n; err != nil {
				return
			}
			if cut(fromServer, passed, buffer[:n]) {
				cuts.Add(1)
				return
			}
			if _, err := to.Write(buffer[:n]); err != nil {
				return
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			if server, err := net.Dial("tcp", strings.TrimPrefix(remote, "sc://")); err == nil {
				go forward(client, server, true)
				go forward(server, client, false)
			}
		}
	}()
	return "sc://" + listener.Addr().String(), cuts
}

func TestLiveACutStreamLosesAndRepeatsNoRow(t *testing.T) {
	remote, cuts := cuttingProxy(t, liveRemote(t), func(fromServer bool, passed int, _ []byte) bool { return fromServer && passed > 1500<<10 })
	s := newSession(t, remote, "table d (n int64) partitioned by range(n) splits (2, 4, 6, 8) values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)")
	query, number := "scan d", "d.n"
	for i := range 4 {
		query, number = query+fmt.Sprintf(" | cross join (scan d) as d%d", i), fmt.Sprintf("(%s) * 10 + d%d.n", number, i)
	}
	s.agree(query+fmt.Sprintf(" | project %s as id, '%s' as filler", number, strings.Repeat("x", 30)), false)
	if cuts.Load() < 2 {
		t.Errorf("the stream was cut %d times", cuts.Load())
	}
}

// A second run of the write would fail, since its folder exists by then.
func TestLiveACutWriteRunsOnce(t *testing.T) {
	for _, lost := range []string{"the request", "the answer"} {
		var seen, done atomic.Bool
		remote, cuts := cuttingProxy(t, liveRemote(t), func(fromServer bool, _ int, data []byte) bool {
			if !fromServer && strings.Contains(string(data), "unshuffle-staging") {
				seen.Store(true)
			}
			// The answer is a response of the query, not a frame of flow control.
			due := lost == "the request" || fromServer && len(data) > 100
			return seen.Load() && due && done.CompareAndSwap(false, true)
		})
		s, folder := newSession(t, remote, "table t (k int64) values (1), (2), (3)"), filepath.Join(t.TempDir(), "out")
		s.exec("scan t | write '%s'; table back from '%[1]s'", folder)
		if rows := s.mustLocal("scan back | aggregate count(*), sum(k)"); cuts.Load() != 1 || !slices.Equal(rows[0], []string{"3", "6"}) {
			t.Errorf("with %s lost in %d cuts, the folder has %v", lost, cuts.Load(), rows)
		}
	}
}

// Spark writes the file, so that it says what the legacy calendar means.
func TestLiveTheLegacyCalendarReadsAsOnSpark(t *testing.T) {
	session := must(connect.Open(t.Context(), liveRemote(t), []connect.Setting{
		{Key: "spark.sql.parquet.datetimeRebaseModeInWrite", Value: "LEGACY"}, {Key: "spark.sql.parquet.int96RebaseModeInWrite", Value: "LEGACY"},
		{Key: "spark.sql.session.timeZone", Value: "America/Los_Angeles"},
	}))
	defer func() { _ = session.Close() }()
	folder := filepath.Join(t.TempDir(), "legacy")
	rows := "SELECT id, date_add(DATE '0001-01-01', CAST(id AS INT) * 997) AS d, TIMESTAMP '0001-01-01 01:02:03' + make_interval(0, 0, 0, CAST(id AS INT) * 997) AS t FROM range(0, 720, 1, 2)"
	if err := session.WriteParquet(t.Context(), connect.SQL(rows), folder); err != nil {
		t.Fatal(err)
	}
	s := live(t, fmt.Sprintf("table t from '%s' partitioned by range(d)", folder))
	s.agree("scan t", false)
	if got := must(s.Rows(t.Context(), "scan t | filter d = date '0001-01-01' | project id")); len(got) != 1 {
		t.Errorf("got %v", got)
	}
}

func methodsOf(m *mock) string {
	var methods []string
	for _, r := range m.received() {
		methods = append(methods, r.method)
	}
	return strings.Join(methods, " ")
}

func TestAQueryIsResumedAndNotStartedAgain(t *testing.T) {
	var streams atomic.Int64
	m := newMock(t, func(_ context.Context, send func(string) error) error {
		n := streams.Add(1)
		if err := send(wordsResponse(t, fmt.Sprint(n))); err != nil || n == 3 {
			return err
		}
		return status.Error(map[int64]codes.Code{1: codes.Unavailable, 2: codes.Internal}[n], "[INVALID_CURSOR.DISCONNECTED]")
	})
	rows, err := newSession(t, m.remote, words).Rows(t.Context(), "scan t")
	if err != nil || fmt.Sprint(rows) != "[[1] [2] [3]]" || !strings.Contains(methodsOf(m), "ExecutePlan ReattachExecute ReattachExecute ReleaseExecute Interrupt") {
		t.Errorf("got %v, %v after %s", rows, err, methodsOf(m))
	}
	for _, r := range m.received()[1:] {
		if r.ServerSession != "first" && r.method != "ReleaseSession" {
			t.Errorf("%s would be accepted by a server that has restarted", r.method)
		}
	}
}

func TestRowsOutOfPlaceAreAnError(t *testing.T) {
	batch := strings.Replace(wordsResponse(t, "a"), `{"data"`, `{"rowCount": 1, "startOffset": 0, "data"`, 1)
	m := newMock(t, func(_ context.Context, send func(string) error) error { _ = send(batch); return send(batch) })
	newSession(t, m.remote, words).fails("scan t", "after 1 rows, Spark sent a batch that starts at row 0")
}

func TestRefusedSettings(t *testing.T) {
	for key, want := range map[string]string{
		"spark.sql.unionOutputPartitioning": "",
		"spark.sql.ansi.enabled":            "", // the mock has every setting at true
		"spark.sql.session.timeZone":        "the server refuses spark.sql.session.timeZone = UTC",
	} {
		m := newMock(t, func(context.Context, func(string) error) error { return nil })
		m.refuse = func(r request) error {
			if slices.ContainsFunc(r.Operation.Set.Pairs, func(p struct{ Key string }) bool { return p.Key == key }) {
				return status.Error(codes.Internal, "[CONFIG_NOT_AVAILABLE]")
			}
			return nil
		}
		if _, err := newSession(t, m.remote, words).Rows(t.Context(), "scan t"); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", key, err, want)
		}
	}
}

func TestLargeStrings(t *testing.T) {
	response := batchResponse(ipcStream(
		columntest.FromJSON(t, arrow.BinaryTypes.LargeString, `["a"]`),
		columntest.FromJSON(t, arrow.MapOf(arrow.BinaryTypes.LargeString, arrow.ListOf(arrow.BinaryTypes.LargeBinary)), `[[{"key": "k", "value": ["AP8="]}]]`)))
	m := newMock(t, func(_ context.Context, send func(string) error) error { return send(response) })
	rows, err := newSession(t, m.remote, "table t (s string, m map<string, list<binary>>) values ('a', null)").Rows(t.Context(), "scan t")
	if err != nil || fmt.Sprint(rows) != "[[a {k -> [00ff]}]]" {
		t.Errorf("got %v, %v", rows, err)
	}
}

package spark_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

const words = "table t (s string) values ('a')"

func wordsResponse(t *testing.T, values ...string) string {
	return batchResponse(ipcStream(columntest.FromJSON(t, arrow.BinaryTypes.String, `["`+strings.Join(values, `","`)+`"]`)))
}

func compiled(s session, pipeline string) *spark.Job {
	physical := must(s.Physical(s.t.Context(), pipeline))
	return must(spark.Compile(s.t.Context(), physical, spark.Options{Allocator: columntest.Allocator(s.t)}))
}

func TestBatchesStreamAtAnySize(t *testing.T) {
	slow.Skip(t)
	first, large := wordsResponse(t, "a", "b"), wordsResponse(t, strings.Repeat("x", 5<<20))
	firstWasRead := make(chan struct{})
	m := newMock(t, func(_ context.Context, send func(string) error) error {
		err := send(first)
		<-firstWasRead
		return errors.Join(err, send(large))
	})
	result := must(compiled(newSession(t, "", words), "scan t").Run(t.Context(), m.remote))
	defer result.Release()
	if !result.Next() || result.RecordBatch().NumRows() != 2 || result.Schema().Field(0).Name != "s" {
		t.Fatalf("the first batch is wrong: %v", result.Err())
	}
	if _, measured := result.ShuffleBytes(); measured {
		t.Error("shuffle bytes are reported before the end")
	}
	close(firstWasRead)
	if !result.Next() || len(result.RecordBatch().Column(0).ValueStr(0)) != 5<<20 || result.Next() || result.Err() != nil {
		t.Fatalf("the large batch is wrong: %v", result.Err())
	}
	m.expectReleased(t)
}

func TestSentRowsKeepTheirNullsAndPartitions(t *testing.T) {
	m := newMock(t, func(context.Context, func(string) error) error { return nil })
	s := newSession(t, m.remote, "table t (k uint8, unread string) partitioned by range(k) splits (10, 200) values (255, 'a'), (null, 'b'), (1, 'c')")
	for filter, want := range map[string][]string{"k is null or k < 5": {"1|0|", "255|2|", "null|2|"}, "k > 220": {"255|2|", "null|2|"}} {
		s.exec("scan t | filter %s | project k", filter)
		if got := m.lastSent(t); !slices.Equal(got, want) {
			t.Errorf("%s: sent %v", filter, got)
		}
	}
	s.exec("table t (k int64) values (null), (null); scan t")
	if got := m.lastSent(t); !slices.Equal(got, []string{"null|0|", "null|0|"}) {
		t.Errorf("sent %v", got)
	}
}

func TestAnalyzeCountsEachShuffleOnce(t *testing.T) {
	metric := func(name string, id, bytes int) string {
		return fmt.Sprintf(`{"name": %q, "planId": %d, "executionMetrics": {"shuffleBytesWritten": {"value": %d}, "dataSize": {"value": 7}}}`, name, id, bytes)
	}
	rows := wordsResponse(t, "a", "b", "c")
	m := newMock(t, func(_ context.Context, send func(string) error) error {
		operators := []string{metric("Exchange", 1, 100), metric("Exchange", 2, 20), metric("Exchange", 1, 100), metric("ReusedExchange", 3, 20)}
		return errors.Join(send(rows), send(`{"metrics": {"metrics": [`+strings.Join(operators, ",")+`]}}`))
	})
	if e := newSession(t, m.remote, words).explain("analyze scan t"); e.Rows != 3 || *e.ShuffleBytes != 120 {
		t.Errorf("%d rows, %d bytes", e.Rows, *e.ShuffleBytes)
	}
}

func TestStoppingInterruptsAndReleases(t *testing.T) {
	rows := wordsResponse(t, "a")
	for _, how := range []string{"release", "cancel while reading", "cancel while idle"} {
		t.Run(how, func(t *testing.T) {
			m := newMock(t, func(ctx context.Context, send func(string) error) error {
				err := send(rows)
				<-ctx.Done()
				return err
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := must(compiled(newSession(t, "", words), "scan t").Run(ctx, m.remote))
			if !result.Next() {
				t.Fatal(result.Err())
			}
			switch how {
			case "cancel while reading":
				time.AfterFunc(time.Millisecond, cancel)
				if result.Next() || !errors.Is(result.Err(), context.Canceled) {
					t.Errorf("got %v", result.Err())
				}
			case "cancel while idle":
				cancel()
				eventually(t, "the session's release", func() bool {
					return slices.ContainsFunc(m.received(), func(r request) bool { return r.method == "ReleaseSession" })
				})
			}
			result.Release()
			m.expectReleased(t)
		})
	}
}

func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s did not happen", what)
		}
	}
}

func TestFailuresAreShortAndKeepSecrets(t *testing.T) {
	const secret = "c2VjcmV0=="
	stream := ipcStream(columntest.FromJSON(t, arrow.BinaryTypes.String, `["abcdefgh"]`))
	wrongType := batchResponse(ipcStream(columntest.FromJSON(t, arrow.PrimitiveTypes.Int8, `[1]`)))
	failing := func(code codes.Code, message string) func(func(string) error) error {
		return func(func(string) error) error { return status.Error(code, message) }
	}
	sending := func(response string) func(func(string) error) error {
		return func(send func(string) error) error { return send(response) }
	}
	for want, answer := range map[string]func(func(string) error) error{
		"^on Spark: \\[DIVIDE_BY_ZERO\\] Division by zero.$": failing(codes.Internal, "[DIVIDE_BY_ZERO] Division by zero. Use `try_divide` to tolerate it. SQLSTATE: 22012\n== SQL ==\n..."),
		"^on Spark: x{400}…$":                                failing(codes.Internal, strings.Repeat("x", 2000)),
		"refused the credentials: bad token \\*\\*\\*$":      failing(codes.Unauthenticated, "bad token "+secret),
		"^lost the connection to Spark at 127.0.0.1":         failing(codes.Unavailable, "error reading from server: EOF"),
		"^cannot read Spark's result: .*found int8":          sending(wrongType),
		"^cannot read Spark's result: .*EOF":                 sending(batchResponse(stream[:len(stream)-20])),
	} {
		m := newMock(t, func(_ context.Context, send func(string) error) error { return answer(send) })
		_, err := newSession(t, m.remote+"/;token="+secret+";X-Team=blue%20sky;retry_seconds=0", words).Rows(t.Context(), "scan t")
		if err == nil || !regexp.MustCompile(want).MatchString(err.Error()) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %s", err, want)
		}
		m.expectReleased(t)
		for _, r := range m.received() {
			if !slices.Equal(r.headers["authorization"], []string{"Bearer " + secret}) || !slices.Equal(r.headers["x-team"], []string{"blue sky"}) {
				t.Errorf("%s has the headers %v", r.method, r.headers)
			}
		}
	}
}

func TestBadConnections(t *testing.T) {
	slow.Skip(t)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	closed := listener.Addr().String()
	if err := listener.Close(); err != nil {
		t.Fatal(err)
	}
	plain := newMock(t, nil)
	for remote, want := range map[string]string{
		"":                                    "expected set spark_remote",
		"sc://" + closed + "/;token=hunter2":  "cannot reach Spark at " + closed + ": connection refused",
		"sc://127.0.0.1:hunter2":              "looks like sc://HOST:PORT",
		"sc://hunter2@" + closed:              "looks like sc://HOST:PORT",
		"sc://" + closed + "/token=hunter2":   "looks like sc://HOST:PORT",
		"sc://" + closed + "/;hunter2":        "NAME=VALUE",
		"sc://" + closed + "/;token=hunter2%": "NAME=VALUE",
		"sc://" + closed + "/;session_id=1":   "a session of its own",
		plain.remote + "/;use_ssl=true":       "TLS handshake",
	} {
		err := newSession(t, remote, words).Exec(t.Context(), "scan t")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(interp.Message(err), "hunter2") {
			t.Errorf("%s: got %v, want %q", remote, err, want)
		}
	}
}

func TestNothingIsSentForAPlanThatCannotRun(t *testing.T) {
	slow.Skip(t)
	m := newMock(t, nil)
	s := newSession(t, m.remote, "table t (k int64, s string) values (1, 'a'), (20, 'b'); table none (k int64) rows 10")
	s.exec("table unsorted from '%s' sorted by (k desc)", s.store("scan t | sort k | repartition single"))
	s.fails("scan unsorted", "part-00000.parquet")
	s.fails("scan none", "has no data")
	s.fails("scan t | project cast(s as interval)", "a cast from string to interval, other than of a constant, cannot run on Spark")
	s.fails(fmt.Sprintf("scan t | write '%s'", s.store("scan t")), "overwrite")
	s.exec("table wide (s string) values ('%s'); table copies (n int32) values (1)%s", strings.Repeat("x", 1<<20), strings.Repeat(", (1)", 64))
	large := must(s.Physical(t.Context(), "scan wide | cross join (scan copies) | project s"))
	result := must(exec.Run(t.Context(), large, exec.Options{}))
	defer result.Release()
	var batches []arrow.RecordBatch
	for result.Next() {
		result.RecordBatch().Retain()
		batches = append(batches, result.RecordBatch())
	}
	table := must(exec.MemoryTable(must(plan.NewTable("large", result.Schema())), batches...))
	if _, err := must(spark.Compile(t.Context(), plan.NewScan(table, ""), spark.Options{})).Run(t.Context(), m.remote); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("got %v", err)
	}
	if got := m.received(); len(got) > 0 {
		t.Errorf("the server received %v", got)
	}
}

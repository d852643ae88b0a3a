package manifest

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func roundTrip(t *testing.T, p plan.Partitioning, column *plan.Column) plan.Partitioning {
	var back Record
	written := New(p, nil, map[*plan.Column]string{column: "k"}, make([][]string, p.Layout.Partitions()))
	if err := json.Unmarshal(must(json.Marshal(written)), &back); err != nil {
		t.Fatal(err)
	}
	got, _, err := back.Bind(func(string) *plan.Column { return column })
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestSplitPointsAreKeptExactly(t *testing.T) {
	p, f := arrow.PrimitiveTypes, arrow.FixedWidthTypes
	for _, c := range []struct {
		t arrow.DataType
		v layout.Value
	}{
		{p.Int64, layout.Int(math.MinInt64)}, {p.Uint64, layout.Uint(math.MaxUint64)}, {p.Int8, layout.Null()}, {f.Boolean, layout.Bool(true)},
		{p.Float64, layout.Float(math.NaN())}, {p.Float64, layout.Float(math.Inf(-1))}, {p.Float32, layout.Float32(0.1)},
		{&arrow.Decimal128Type{Precision: 38, Scale: 38}, layout.Decimal(decimal128.FromI64(-1), 38)},
		{arrow.BinaryTypes.String, layout.String("\x00'\"é")}, {arrow.BinaryTypes.String, layout.String("")}, {arrow.BinaryTypes.Binary, layout.Binary([]byte{0xff})},
		{f.Date32, layout.Date(math.MinInt32)}, {f.Timestamp_us, layout.Instant(-1)}, {&arrow.TimestampType{Unit: arrow.Microsecond}, layout.Timestamp(math.MaxInt64)},
	} {
		column := plan.NewColumn("", "k", c.t)
		got := roundTrip(t, must(plan.ByRange([]plan.SortKey{{Expr: column}}, layout.Point{c.v})), column)
		if r, ok := got.Layout.(*layout.Range); !ok || r.Points()[0][0].Compare(c.v) != 0 {
			t.Errorf("%v came back as %v", c.v, got)
		}
	}
}

func TestKeysAreKeptOrNothingIsClaimed(t *testing.T) {
	at := plan.NewColumn("", "k", &arrow.TimestampType{Unit: arrow.Microsecond})
	hour := plan.LiteralOf(layout.Interval(arrow.MonthDayNanoInterval{Nanoseconds: 3600e9}))
	for _, key := range []plan.Expr{
		must(plan.NewCall(plan.OpDateBin, hour, at)),
		must(plan.NewCall(plan.OpDateTrunc, plan.LiteralOf(layout.String("day")), at)),
		must(plan.NewCast(at, &arrow.TimestampType{TimeZone: "Asia/Tokyo"})),
		must(plan.NewCast(must(plan.NewCall(plan.OpYear, at)), &arrow.Decimal128Type{Precision: 9, Scale: 2})),
	} {
		if got := roundTrip(t, must(plan.ByHash(4, key)), at); len(got.Keys) != 1 || !plan.Equal(got.Keys[0], key) {
			t.Errorf("%v came back as %v", key, got)
		}
	}
	text := plan.NewColumn("", "k", arrow.BinaryTypes.String)
	stray := must(plan.ByHash(2, text))
	stray.StrayNulls = true
	for _, p := range []plan.Partitioning{
		stray,
		must(plan.ByRange([]plan.SortKey{{Expr: text}}, layout.Point{layout.String("\xff")})),
		must(plan.ByHash(2, text, must(plan.NewCast(must(plan.NewCall(plan.OpList, text)), arrow.ListOf(arrow.BinaryTypes.Binary))))),
	} {
		if got := roundTrip(t, p, text).String(); got != "round_robin into 2" {
			t.Errorf("%v came back as %s", p, got)
		}
	}
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}

func stage(t *testing.T, folder, text string) (*Staging, *Record) {
	s := must(Stage(folder, true))
	put(t, filepath.Join(s.Dir(), "data"), text)
	put(t, filepath.Join(s.Dir(), "_SUCCESS"), "")
	return s, New(plan.Partitioning{Layout: layout.Single{}}, nil, nil, [][]string{{"data"}})
}

func publish(t *testing.T, folder, text string) {
	s, record := stage(t, folder, text)
	defer s.Close()
	if err := s.Commit(t.Context(), record); err != nil {
		t.Fatal(err)
	}
}

func expectData(t *testing.T, folder, want string) {
	t.Helper()
	if got := string(must(os.ReadFile(filepath.Join(folder, "data")))); got != want {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestOverwriteRefusesWhatItDidNotWrite(t *testing.T) {
	for _, name := range []string{"notes.txt", ".hidden", "data"} {
		folder := t.TempDir()
		publish(t, folder, "old")
		begun, record := stage(t, folder, "new")
		put(t, filepath.Join(folder, name), "someone else's")
		_, refusal := Stage(folder, true)
		for _, err := range []error{refusal, begun.Commit(t.Context(), record)} {
			if err == nil || !strings.Contains(err.Error(), "it holds "+name) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		begun.Close()
		if string(must(os.ReadFile(filepath.Join(folder, name)))) != "someone else's" {
			t.Errorf("%s was lost", name)
		}
	}
}

func TestAKilledWriteChangesNothingAndIsClearedAway(t *testing.T) {
	parent := t.TempDir()
	if !tryLock(must(os.Open(parent))) {
		t.Skip("this system has no file locks")
	}
	folder := filepath.Join(parent, "out")
	publish(t, folder, "old")
	killed, _ := stage(t, folder, "half")
	_ = killed.lock.Close() // all that the end of its process does
	alive, record := stage(t, folder, "newest")
	expectData(t, folder, "old")

	publish(t, folder, "new")
	expectData(t, folder, "new")
	if err := alive.Commit(t.Context(), record); err != nil {
		t.Fatal(err)
	}
	alive.Close()
	expectData(t, folder, "newest")
	if left := must(os.ReadDir(parent)); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestALinkToTheFolderIsKept(t *testing.T) {
	folder, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(folder, link); err != nil {
		t.Skip(err)
	}
	publish(t, link, "rows")
	expectData(t, folder, "rows")
}

package exec_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// feed is an added leaf that has the rows of a table, and claims what it is told to.
type feed struct {
	scan   *plan.Scan
	claims plan.Properties
}

func (f *feed) Inputs() []plan.Node                          { return nil }
func (f *feed) Columns() []*plan.Column                      { return f.scan.Columns() }
func (f *feed) String() string                               { return "Feed" }
func (f *feed) WithInputs(...plan.Node) (plan.Node, error)   { return f, nil }
func (f *feed) Properties([]plan.Properties) plan.Properties { return f.claims }

func (f *feed) Run(ctx context.Context, r exec.RunRequest) (array.RecordReader, error) {
	return f.scan.Table().Source().Open(ctx, plan.ScanRequest{Table: f.scan.Table(), Partition: r.Partition, Columns: []int{0}, Allocator: r.Allocator})
}

func placed(place placer, keys []int64) *plan.Scan {
	return plan.NewScan(must(exec.MemoryTable(keyTable(place, nil), keyBatch(memory.DefaultAllocator, keys))), "")
}

func TestALeafHasThePartitionsThatItClaims(t *testing.T) {
	rows := placed(byHash(8), sequence(0, 100))
	leaf := &feed{rows, plan.Properties{Partitionings: []plan.Partitioning{byHash(8)(key(rows))}}}
	physical := must(rules.Optimize(t.Context(), must(plan.NewAggregate(leaf, plan.Keep(key(leaf)))), rules.Options{}))
	got, _ := mustRun(t, physical, exec.Options{})
	if slices.Sort(got); !slices.Equal(got, sequence(0, 100)) || strings.Contains(plan.Format(physical), "Exchange") {
		t.Errorf("got %v from\n%s", got, plan.Format(physical))
	}
}

func TestFalseClaimsAreErrors(t *testing.T) {
	rows := placed(byRange(50), []int64{3, 2, 1, 60, 61, 62})
	k := key(rows)
	laidOut := func(places ...plan.Partitioning) plan.Properties { return plan.Properties{Partitionings: places} }
	bounded := byRange(50)(k)
	bounded.Layout = must(bounded.Layout.(*layout.Range).WithBounds([]layout.Bounds{{First: points(1)[0], Last: points(3)[0]}, {Empty: true}}))
	narrow := byHash(2)(plan.LiteralOf(layout.Int(1)))
	narrow.Keys = []plan.Expr{k}
	for want, claims := range map[string]plan.Properties{
		"has 4 partitions, and the node has 2":      laidOut(byRange(50)(k), byHash(4)(k)),
		"but the layout hashes int32":               laidOut(narrow),
		"a leaf's range needs split points":         laidOut(bySample(2)(k)),
		"has no layout":                             laidOut(plan.Partitioning{}),
		"says of 3 whether they are empty":          {Partitionings: []plan.Partitioning{anyhow(2)(k)}, Empty: make([]bool, 3)},
		"its rows would be repeated":                {Partitionings: []plan.Partitioning{anyhow(2)(k)}, Replicated: true},
		"check_layouts: in the output of Feed":      laidOut(byRange(2)(k)),
		"is not sorted":                             {Partitionings: []plan.Partitioning{anyhow(2)(k)}, Order: []plan.SortKey{{Expr: k}}},
		"partition 0 is declared empty":             {Empty: []bool{true, false}},
		"partition 1 is declared empty, but has ro": laidOut(bounded),
	} {
		physical, err := rules.Optimize(t.Context(), must(plan.NewRepartition(&feed{rows, claims}, byRange(10, 50)(k))), rules.Options{})
		if err == nil {
			_, _, err = run(t, physical, exec.Options{})
		}
		expectError(t, err, want)
	}
}

// pair gives each partition of its first input and then of its second.
type pair struct {
	inputs []plan.Node
	needs  func(first, second plan.Expr) []plan.Requirement
}

func (p *pair) Inputs() []plan.Node                           { return p.inputs }
func (p *pair) Columns() []*plan.Column                       { return p.inputs[0].Columns() }
func (p *pair) String() string                                { return "Pair" }
func (p *pair) WithInputs(in ...plan.Node) (plan.Node, error) { return &pair{in, p.needs}, nil }
func (p *pair) Requirements() []plan.Requirement              { return p.needs(key(p.inputs[0]), key(p.inputs[1])) }

func (p *pair) Run(ctx context.Context, r exec.RunRequest) (array.RecordReader, error) {
	first, _ := readKeys(r.Inputs[0])
	second, _ := readKeys(r.Inputs[1])
	return stream.ToReader(ctx, keySchema, stream.Of(keyBatch(r.Allocator, append(first, second...)))), nil
}

func TestRequirementsOfTwoInputs(t *testing.T) {
	type needs = []plan.Requirement
	anywhere, copied := plan.Requirement{AnyPartitioning: true}, plan.Requirement{Broadcast: true}
	for name, c := range map[string]struct {
		needs                       func(a, b plan.Expr) needs
		second                      placer
		partitions, exchanges, rows int
	}{
		"both anywhere":    {func(_, _ plan.Expr) needs { return needs{anywhere, anywhere} }, anyhow(4), 4, 0, 110},
		"unequal":          {func(_, _ plan.Expr) needs { return needs{anywhere, anywhere} }, anyhow(3), 4, 1, 110},
		"beside keys":      {func(_, b plan.Expr) needs { return needs{anywhere, {Keys: []plan.Expr{b}}} }, byHash(3), 3, 1, 110},
		"beside one":       {func(_, _ plan.Expr) needs { return needs{anywhere, {}} }, anyhow(3), 1, 2, 110},
		"broadcast second": {func(_, _ plan.Expr) needs { return needs{anywhere, copied} }, anyhow(3), 4, 1, 140},
		"broadcast first":  {func(_, _ plan.Expr) needs { return needs{copied, anywhere} }, anyhow(3), 3, 1, 310},
		"broadcast both":   {func(_, _ plan.Expr) needs { return needs{copied, copied} }, anyhow(3), 1, 2, 110},
		"broadcast sorted": {func(_, b plan.Expr) needs {
			return needs{anywhere, {Broadcast: true, Order: []plan.SortKey{{Expr: b}}}}
		}, anyhow(3), 4, 2, 140},
	} {
		logical := &pair{[]plan.Node{placed(anyhow(4), sequence(0, 100)), placed(c.second, sequence(0, 10))}, c.needs}
		physical := must(rules.Optimize(t.Context(), logical, rules.Options{Distribution: distribution.Options{TargetPartitions: 2}}))
		got, _ := mustRun(t, physical, exec.Options{CheckLayouts: exec.CheckAll})
		if text := plan.Format(physical); len(got) != c.rows || plan.Partitions(physical) != c.partitions || strings.Count(text, "Exchange") != c.exchanges {
			t.Errorf("%s: %d rows from\n%s", name, len(got), text)
		}
		if err := distribution.Verify(logical); (err == nil) != (c.exchanges == 0) {
			t.Errorf("%s: verifying the plan with no exchanges gives %v", name, err)
		}
	}
}

func TestARuntimeFilterPassesAnOperatorThatAllowsIt(t *testing.T) {
	large, small := placed(anyhow(4), sequence(0, 50_000)), placed(anyhow(2), sequence(7, 10))
	values := plan.NewScan(small.Table(), "v")
	join := must(plan.NewJoin(plan.Inner, &hidden{among{large, values}}, small, must(plan.NewCall(plan.OpEqual, key(large), key(small)))))
	physical := must(rules.Optimize(t.Context(), join, rules.Options{Distribution: distribution.Options{TargetPartitions: 4}}))
	_, below, _ := strings.Cut(plan.Format(physical), "Among\n")
	got, _ := mustRun(t, physical, exec.Options{})
	if slices.Sort(got); !slices.Equal(got, sequence(7, 10)) || !strings.HasPrefix(strings.TrimSpace(below), "ApplyFilter") {
		t.Errorf("got %v from\n%s", got, plan.Format(physical))
	}
}

// hidden is among, but does not tell that it drops rows.
type hidden struct{ among }

func (*hidden) EstimateRows(inputs []float64) float64 { return inputs[0] }

func (*hidden) WithInputs(in ...plan.Node) (plan.Node, error) {
	return &hidden{among{in[0], in[1]}}, nil
}

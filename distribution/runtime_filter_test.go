package distribution_test

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

func column(n plan.Node, name string) plan.Expr {
	for _, c := range n.Columns() {
		if c.Name() == name {
			return c
		}
	}
	return nil
}

// withFilter sends a column of the scan of tiny to one of the scan of a, whatever lies above them.
func withFilter(root plan.Node, from, to string, spec plan.ApplySpec) plan.Node {
	return replaced(root, func(s *plan.Scan) plan.Node {
		switch s.Table().Name() {
		case "tiny":
			return must(plan.NewSendFilter(s, plan.SendSpec{Filter: spec.Filter, Keys: []plan.Expr{column(s, from)}}))
		case "a":
			spec.Keys = []plan.Expr{column(s, to)}
			return must(plan.NewApplyFilter(s, spec))
		}
		return s
	})
}

func TestVerifyJudgesFilters(t *testing.T) {
	s := sessionWith(t, tables+`set runtime_filters = off; set shared_subplans = off;
		set disabled_rules = 'PushSemiJoin, OuterToInner, InferFilters';`)
	const joined, changes, differs = " | join (scan tiny) on a.k = tiny.k", "could change the rows", "compares"
	for _, c := range []struct {
		pipeline, key, want string
		spec                plan.ApplySpec
	}{
		{pipeline: "scan a" + joined},
		{pipeline: "scan a" + joined, key: "v", want: differs},
		{pipeline: "scan a | join (scan tiny) on a.k is not distinct from tiny.k", want: differs},
		{pipeline: "scan a | left join (scan tiny) on a.k = tiny.k", want: changes},
		{pipeline: "scan a | anti join (scan tiny) on a.k = tiny.k", want: changes},
		{pipeline: "scan tiny | anti join (scan a) on a.k = tiny.k"},
		{pipeline: "scan a | limit 7" + joined, want: changes},
		{pipeline: "scan a | window count(*) as n partition by v" + joined, want: changes},
		{pipeline: "scan a | window count(*) as n partition by k" + joined},
		{pipeline: "scan a | aggregate count(*) as n by k | project k, 1 % (n - 1) as x" + joined, want: changes},
		{pipeline: "scan a | aggregate count(*) as n by k | project k, 1 % (n - 1) as x" + joined, spec: plan.ApplySpec{Steady: true}},
		{pipeline: "scan a | full join (scan b) on a.v = b.v" + joined, want: changes},
		{pipeline: "scan a | join (scan tiny | union (scan h)) as u on a.k = u.k", want: "needs a sender that has every key"},
		{pipeline: "scan a | union (scan tiny)", want: "needs its sender on the other side of a join"},
		{pipeline: "scan a" + joined, spec: plan.ApplySpec{Senders: [][]int{{0}, {1}, {2}, {3}}}, want: "needs the keys of every partition"},
	} {
		c.spec.Filter = &plan.RuntimeFilter{Name: "f", NullsMatch: []bool{false}}
		err := distribution.Verify(withFilter(must(s.Physical(t.Context(), c.pipeline)), "k", cmp.Or(c.key, "k"), c.spec))
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.pipeline, err, c.want)
		}
	}
}

func TestVerifyFollowsASenderIntoASharedBroadcast(t *testing.T) {
	s := sessionWith(t, tables+"set runtime_filters = off;")
	const first = "scan b | semi join (scan tiny) on b.v = tiny.k | project b.k | union "
	for second, sound := range map[string]bool{
		"(scan a | semi join (scan tiny) on a.v = tiny.k | project a.k)": true,
		"(scan a | semi join (scan tiny) on a.v = tiny.v | project a.k)": false,
		"(scan a | anti join (scan tiny) on a.v = tiny.k | project a.k)": false,
	} {
		root := must(s.Physical(t.Context(), first+second))
		filter := &plan.RuntimeFilter{Name: "f", NullsMatch: []bool{false}}
		if !strings.Contains(plan.Format(root), "Reuse b1") {
			t.Fatalf("no broadcast is shared:\n%s", plan.Format(root))
		}
		if err := distribution.Verify(withFilter(root, "k", "v", plan.ApplySpec{Filter: filter})); (err == nil) != sound {
			t.Errorf("%s: got %v", second, err)
		}
	}
}

// The second join's sender lies below its projection, where the first join's volatile call would cut it off.
func TestABroadcastWithAVolatileCallIsNotShared(t *testing.T) {
	eval := func(memory.Allocator, []arrow.Array, int) (arrow.Array, error) { return nil, errors.ErrUnsupported }
	next := &plan.Function{Name: "next", Result: arrow.PrimitiveTypes.Int64, Volatile: true, Eval: eval}
	s := interp.New(interp.Options{Functions: []*plan.Function{next}})
	if err := s.Exec(t.Context(), `set target_partitions = 2;
		table f (k int64, j int64, v int64) partitioned by hash(j) into 3 rows 100000;
		table d (k int64) rows 5000;`); err != nil {
		t.Fatal(err)
	}
	for value, shared := range map[string]bool{"k * 2": true, "next()": false} {
		root, err := s.Physical(t.Context(), `scan f as z | left join (scan d | filter k in (1, 2, 3) | project k, `+value+` as y) on z.k = d.k | project z.k, y
			| union (scan f | aggregate sum(v) as v by k, j | filter k > 100 | semi join (scan d | filter k in (1, 2, 3)) as e on f.k = e.k + 1 | project f.k, v)`)
		if err != nil {
			t.Errorf("%s: %v", value, err)
		} else if got := plan.Format(root); strings.Contains(got, "Reuse b1") != shared || !strings.Contains(got, "SendFilter") {
			t.Errorf("%s: got\n%s", value, got)
		}
	}
}

func TestVerifyRefusesWrongSlicesAndCycles(t *testing.T) {
	s := sessionWith(t, tables+"set runtime_filters = off;")
	root := must(s.Physical(t.Context(), "scan a | join (scan tiny) on a.k = tiny.k"))
	filter := func() *plan.RuntimeFilter { return &plan.RuntimeFilter{Name: "f", NullsMatch: []bool{false}} }
	slices := must(plan.ByHash(4, column(root, "k")))
	if err := distribution.Verify(withFilter(root, "k", "k", plan.ApplySpec{Filter: filter(), Slices: slices})); err == nil || !strings.Contains(err.Error(), "laid out as its slices") {
		t.Errorf("slices of another layout: got %v", err)
	}
	filters := map[bool]*plan.RuntimeFilter{false: filter(), true: filter()}
	cycle := replaced(root, func(scan *plan.Scan) plan.Node {
		keys, isA := []plan.Expr{column(scan, "k")}, scan.Table().Name() == "a"
		receiver := must(plan.NewApplyFilter(scan, plan.ApplySpec{Filter: filters[isA], Keys: keys}))
		return must(plan.NewSendFilter(receiver, plan.SendSpec{Filter: filters[!isA], Keys: keys}))
	})
	if err := distribution.Verify(cycle); err == nil || !strings.Contains(err.Error(), "would wait for its own rows") {
		t.Errorf("each side waits for the other: got %v", err)
	}
}

func TestNestedUsesArePlannedOnceEach(t *testing.T) {
	slow.Skip(t)
	const depth = 8
	script := tables + "let t0 = scan a | aggregate max(v) as v by k;"
	for i := range depth {
		script += fmt.Sprintf("let t%d = scan t%d as x | join (scan t%[2]d as y) on x.k = y.v | aggregate max(x.v + y.k) as v by x.k as k;", i+1, i)
	}
	text := plan.Format(must(sessionWith(t, script).Physical(t.Context(), fmt.Sprint("scan t", depth))))
	if strings.Count(text, "Scan ") != 1 || strings.Count(text, "Share ") != depth || strings.Count(text, "Reuse ") != depth {
		t.Errorf("want one scan, and each of %d subplans once:\n%s", depth, text)
	}
}

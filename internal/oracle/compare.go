package oracle

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// Trial is one random plan, with its tables, settings and right answer.
type Trial struct {
	// Options may be added to before Run.
	Options     rules.Options
	parallelism int
	writes      bool
	generator   *generator
	root        *relation
	sql         string // if the plan was drawn as a query
}

// NewTrial draws the trial that a seed stands for.
func NewTrial(seed uint64) *Trial {
	g := newGenerator(seed, families...)
	return g.trial(g.root())
}

// trial draws the settings under which a plan runs.
func (g *generator) trial(root *relation) *Trial {
	t := &Trial{generator: g, root: root, parallelism: pick(g, 1, 2, 8)}
	t.Options.Distribution = distribution.Options{
		TargetPartitions:          pick(g, 1, 2, 2, 3, 4, 7),
		BroadcastRows:             pick[int64](g, 0, 0, 0, 10, 10_000, 10_000),
		DisableRelationships:      g.chance(0.1),
		DisablePartialAggregation: g.chance(0.1),
		DisableRuntimeFilters:     g.chance(0.1),
		DisableSharing:            g.chance(0.1),
	}
	t.writes = g.chance(0.1)
	if g.chance(0.3) { // odd weights reach the plans that the usual ones never choose
		t.Options.Distribution.Weights = pick(g, distribution.Weights{Row: 1}, distribution.Weights{Work: 1}, distribution.Weights{Byte: 1, Wait: 100})
	}
	t.Options.Distribution.KeepEagerAggregation = g.chance(0.5)
	// No rule may lean on another for its soundness.
	if share := pick(g, 0, 0, 0, 0, 0, 0, 0, 0.2, 0.2, 1); share > 0 {
		for _, rule := range rules.Builtin() {
			if g.chance(share) {
				t.Options.Disabled = append(t.Options.Disabled, rule.Name())
			}
		}
	}
	return t
}

// Run optimizes and runs the plan, and returns the physical plan.
// An error describes the smallest part of the plan that goes wrong, with its tables.
func (t *Trial) Run(ctx context.Context) (plan.Node, error) {
	physical, err := t.run(ctx, t.root)
	if err == nil {
		return physical, nil
	}
	failing := t.root
	for _, node := range slices.Backward(slices.Collect(plan.Walk(t.root.node))[1:]) {
		if part := t.generator.stages[node]; part != nil {
			if partPhysical, partErr := t.run(ctx, part); partErr != nil {
				failing, physical, err = part, partPhysical, partErr
				break
			}
		}
	}
	return physical, fmt.Errorf("%w\n%s", err, t.describe(failing, physical))
}

func (t *Trial) run(ctx context.Context, want *relation) (_ plan.Node, err error) {
	const hang = time.Minute
	ctx, cancel := context.WithTimeout(ctx, hang)
	defer cancel()
	logical := want.node
	if t.writes {
		if logical, err = written(logical); err != nil {
			return nil, err
		}
	}
	traced := t.Options
	traced.Distribution.Trace = new(distribution.Trace)
	physical, err := rules.Optimize(ctx, logical, traced)
	if err != nil {
		return nil, fmt.Errorf("optimizing: %w", err)
	}
	for _, choice := range traced.Distribution.Trace.Choices {
		if slices.ContainsFunc(choice.Alternatives, func(a distribution.Alternative) bool { return !(a.Cost >= 0 && a.Cost <= math.MaxFloat64) }) {
			return physical, fmt.Errorf("a cost is negative or no number: %v", choice)
		}
	}
	if !slices.Equal(physical.Columns(), logical.Columns()) {
		return physical, errors.New("the physical plan has other columns")
	}
	if err := checkEstimates(physical, t.Options.Distribution.TargetPartitions); err != nil {
		return physical, err
	}
	options := t.Options.Distribution
	if len(t.Options.Disabled) > 0 { // some of the names switch off parts of the search
		options.KeepJoinOrder, options.KeepBuildSides, options.DisableEagerAggregation = true, true, true
	}
	again, err := distribution.Enforce(ctx, physical, options)
	if err != nil {
		return physical, fmt.Errorf("enforcing again: %w", err)
	}
	// Only an exchange marks a plan as enforced. One without is searched again, and later rules may have changed what is cheapest.
	if hasExchange(physical) && again != physical && plan.Format(again) != plan.Format(physical) {
		return physical, fmt.Errorf("enforcing again gives another plan:\n%s", plan.Format(again))
	}
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	got, err := collect(ctx, physical, exec.Options{Allocator: mem, Parallelism: t.parallelism, CheckLayouts: exec.CheckAll})
	if err != nil {
		return physical, fmt.Errorf("running: %w", err)
	}
	if leaked := mem.CurrentAlloc(); leaked != 0 {
		return physical, fmt.Errorf("running: %d bytes were not released", leaked)
	}
	return physical, want.admits(got)
}

func collect(ctx context.Context, physical plan.Node, options exec.Options) ([]row, error) {
	stored := &sink{}
	options.Sink = stored
	result, err := exec.Run(ctx, physical, options)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	rows, err := readAll(result)
	return append(rows, slices.Concat(stored.partitions...)...), err
}

func readAll(result array.RecordReader) (rows []row, _ error) {
	for result.Next() {
		batch := result.RecordBatch()
		for i := range int(batch.NumRows()) {
			r := make(row, batch.NumCols())
			for k, column := range batch.Columns() {
				r[k] = valueAt(column, i)
			}
			rows = append(rows, r)
		}
	}
	return rows, result.Err()
}

// errWrongRows marks a plan that ran and gave a wrong answer.
var errWrongRows = errors.New("wrong rows")

// admits checks that got is one of the answers that r allows.
func (r *relation) admits(got []row) error {
	type rankedRow struct {
		rank int
		text string
	}
	ranks, unseen := r.kept, map[rankedRow]int{}
	if ranks == nil {
		ranks = mapped(r.rows, func(at placedRow) int { return at.rank })
	}
	for _, at := range r.rows {
		unseen[rankedRow{at.rank, at.key()}]++
	}
	wrong := func(problem string) error {
		return fmt.Errorf("%w: %s\ngot  %s\nwant %s", errWrongRows, problem, listed(got), listed(mapped(r.rows, func(at placedRow) row { return at.row })))
	}
	if len(got) != len(ranks) {
		return wrong(fmt.Sprintf("%d in place of %d", len(got), len(ranks)))
	}
	for i, values := range got {
		key := rankedRow{ranks[i], values.key()}
		if unseen[key]--; unseen[key] < 0 {
			return wrong(fmt.Sprintf("(%v) cannot be row %d", values, i+1))
		}
	}
	return nil
}

func listed(rows []row) string {
	const shown = 24
	texts := mapped(rows[:min(len(rows), shown)], func(r row) string { return "(" + r.String() + ")" })
	if len(rows) > shown {
		texts = append(texts, "…")
	}
	return strings.Join(texts, " ")
}

func (t *Trial) describe(r *relation, physical plan.Node) string {
	var b strings.Builder
	fmt.Fprintf(&b, "settings: %+v, without %v\n", t.Options.Distribution, t.Options.Disabled)
	for _, table := range t.generator.tables {
		for node := range plan.Walk(r.node) {
			if scan, ok := node.(*plan.Scan); ok && scan.Table() == table.Table {
				b.WriteString(table.describe())
				break
			}
		}
	}
	if t.sql != "" {
		fmt.Fprintf(&b, "query: %s\n", t.sql)
	}
	fmt.Fprintf(&b, "logical:\n%s", plan.Format(r.node))
	if physical != nil {
		fmt.Fprintf(&b, "physical:\n%s", plan.Format(physical))
	}
	return b.String()
}

func (t *table) describe() string {
	columns := mapped(t.Columns(), func(c *plan.Column) string { return c.Name() + " " + plan.TypeName(c.Type()) })
	text := fmt.Sprintf("table %s (%s)\n", t.Name(), strings.Join(columns, ", "))
	bounded, _ := t.Partitioning().Layout.(*layout.Range)
	for partition := range t.Partitioning().Layout.Partitions() {
		var rows []row
		for _, at := range t.rows {
			if at.partition == partition {
				rows = append(rows, at.row)
			}
		}
		text += fmt.Sprintf("  %d: %s", partition, listed(rows))
		if bounded != nil && bounded.Bounds() != nil {
			text += fmt.Sprintf(" within %v", bounded.Bounds()[partition])
		}
		text += "\n"
	}
	return text
}

func hasExchange(root plan.Node) bool {
	for n := range plan.Walk(root) {
		if _, ok := n.(*plan.Exchange); ok {
			return true
		}
	}
	return false
}

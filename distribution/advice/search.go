package advice

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// Layouts are compared by the rows that they move. These prices, in rows moved, only settle what that leaves open.
const (
	// scanPrice is for a row that pruning would not have read.
	scanPrice = 1.0 / 1024
	// rewritePrice is for a row that must be rewritten. It is below scanPrice, so that pruning can be worth a rewrite.
	rewritePrice = scanPrice / 2
	// leastGain is the share of the cost of the queries that it changes that a move must save. Less is within the estimates' noise.
	leastGain = 0.02
	// botherShare is the share of the workload's cost that a table's rewrite must save, however small the table.
	botherShare = 0.002
)

// The search stops when it has planned so many scans, or the whole workload so many times if that is more.
const (
	budgetScans  = 24_000
	budgetPasses = 12
)

type search struct {
	judge
	workers  int
	progress func(int, distribution.Volume)
	tables   []*table
	queries  []*query
	families []*family
	budget   int

	chosen assignment
	costs  []cost // of each query under chosen
}

func newSearch(ctx context.Context, tables []*plan.Table, workload []Query, options Options) (*search, error) {
	s := &search{
		judge:   judge{options: options.Optimizer, byTable: map[*plan.Table]*table{}},
		workers: options.Optimizer.Distribution.TargetPartitions, progress: options.Progress,
	}
	for i, t := range tables {
		s.tables = append(s.tables, newTable(t, i))
		s.byTable[t] = s.tables[i]
	}
	lightest := math.Inf(1)
	for _, q := range workload {
		lightest = min(lightest, cmp.Or(q.Weight, 1))
	}
	for _, q := range workload {
		q.Weight = cmp.Or(q.Weight, 1)
		if err := s.add(ctx, &query{Query: q, index: len(s.queries), weight: q.Weight / lightest, costs: map[string]cost{}}); err != nil {
			return nil, fmt.Errorf("query %s: %w", q.Name, err)
		}
	}
	for _, t := range s.tables {
		if err := t.settle(s.workers); err != nil {
			return nil, err
		}
	}
	s.families, s.budget = familiesOf(s.tables, s.workers), max(s.budget, budgetScans)
	return s, nil
}

func (s *search) add(ctx context.Context, q *query) error {
	lowered, err := rules.Lower(ctx, q.Plan, s.options)
	if err != nil {
		return err
	}
	for scan := range inspect.Scans(q.Plan) {
		q.scans++
		if t := s.byTable[scan.Table()]; t != nil && !slices.Contains(q.tables, t) {
			q.tables, t.queries = append(q.tables, t), append(t.queries, q)
		}
	}
	s.queries, s.budget = append(s.queries, q), s.budget+budgetPasses*q.scans
	(&survey{q, s.byTable, s.workers, estimate.New(), map[*plan.Column][]origin{}}).visit(lowered)
	return nil
}

// start returns today's costs, and chooses layouts that have no flaw.
func (s *search) start(ctx context.Context) (before []cost, err error) {
	s.chosen = slice.Map(s.tables, func(t *table) *variant { return t.today })
	if before, err = s.cost(ctx, s.queries, s.chosen); err != nil {
		return nil, err
	}
	s.costs = slices.Clone(before)
	s.report()
	flawed := false
	for _, t := range s.tables {
		s.chosen[t.index], flawed = t.fallback, flawed || t.fallback != t.today
	}
	if flawed {
		s.costs, err = s.cost(ctx, s.queries, s.chosen)
	}
	return before, err
}

func (s *search) total(costs []cost) (total distribution.Volume) {
	for i, c := range costs {
		w := s.queries[i].Weight
		total = distribution.Volume{Rows: total.Rows + w*c.moved.Rows, Bytes: total.Bytes + w*c.moved.Bytes}
	}
	return total
}

func (s *search) report() {
	if s.progress != nil {
		s.progress(s.plans, s.total(s.costs))
	}
}

// improve makes the most promising move that has not been tried, until none is left. If any was kept, all are tried
// again: a move can become good once another is made. Where nothing relevant has changed, that plans nothing.
func (s *search) improve(ctx context.Context) {
	const mostRounds = 4
	if s.workers == 1 {
		return
	}
	s.try(ctx, s.guess())
	for round, changed := 0, true; changed && round < mostRounds; round++ {
		changed = false
		tried := map[string]bool{}
		for moves := s.moves(); len(moves) > 0 && s.spent < s.budget && ctx.Err() == nil; {
			m, id := moves[0], moves[0].id()
			if moves = moves[1:]; !tried[id] && s.try(ctx, m) {
				moves, changed = s.moves(), true
			}
			tried[id] = true
		}
		// A move of a whole family takes along tables that gain nothing by it.
		for _, t := range s.tables {
			changed = s.try(ctx, move{t.fallback}) || changed
		}
	}
}

// price is the cost of a query under the chosen layouts, by its weight.
func (s *search) price(q *query) float64 {
	c := s.costs[q.index]
	return q.weight * (c.moved.Rows + scanPrice*c.scanned)
}

// bother is what any rewrite costs besides its rows.
func (s *search) bother() float64 {
	return slice.SumOf(s.queries, func(q *query) float64 { return botherShare * s.price(q) })
}

// price is the cost of the rewrite. Split points age as a table grows, and Spark cannot record them, so a hash wins a tie.
func (v *variant) price(bother float64) float64 {
	if !v.rewrites {
		return 0
	}
	if v.Partitioning().SortKeys() != nil {
		return 1.25 * (bother + rewritePrice*v.of.size.Rows)
	}
	return bother + rewritePrice*v.of.size.Rows
}

// try makes a move if it is worth it. It plans first the queries that have most to gain and to lose, and gives up
// once those that are left could not make up the loss even by moving nothing.
func (s *search) try(ctx context.Context, m move) bool {
	const batch = 4 // not the number of CPUs, on which the advice would then depend
	m = s.changes(m)
	if len(m) == 0 {
		return false
	}
	defer s.report()
	next, undoes, bother := slices.Clone(s.chosen), true, s.bother()
	var gain, moved, scanned, changed float64 // what the rewrite, movement and pruning save, and what the changed queries cost
	for _, v := range m {
		next[v.of.index], gain, undoes = v, gain+s.chosen[v.of.index].price(bother)-v.price(bother), undoes && v == v.of.fallback
	}
	queries, hopes := s.affected(m)
	costs := slices.Clone(s.costs)
	for from := 0; from < len(queries); from += batch {
		hope := slice.Sum(hopes[from:])
		if gain+moved+scanned+hope <= 0 || !undoes && gain+moved+scanned+hope <= leastGain*changed {
			return false
		}
		some := queries[from:min(from+batch, len(queries))]
		found, err := s.cost(ctx, some, next)
		if err != nil { // interrupted, or the layouts cannot be planned and so are no good
			return false
		}
		for i, q := range some {
			old := s.costs[q.index]
			if costs[q.index] = found[i]; math.Abs(old.moved.Rows-found[i].moved.Rows) > leastGain*old.moved.Rows {
				changed += s.price(q)
			}
			moved, scanned = moved+q.weight*(old.moved.Rows-found[i].moved.Rows), scanned+q.weight*scanPrice*(old.scanned-found[i].scanned)
		}
	}
	if moved < 0 {
		scanned = min(scanned, 0) // pruning never pays for more rows moved
	}
	if gain += moved + scanned; gain <= 0 || !undoes && gain <= leastGain*changed {
		return false
	}
	s.chosen, s.costs = next, costs
	return true
}

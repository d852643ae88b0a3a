package translate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Every task of a query carries all of its branches, so their cost grows faster than their number.
// Small tables therefore get few, each with several partitions, and more come only with rows that pay for them.
const (
	fewestBranches = 2
	// The first branches are for the cores of one machine, and pay sooner.
	firstBranches      = 8
	rowsPerFirstBranch = 250e3
	rowsPerBranch      = 4e6
	mostBranches       = 256
	mostRowsPerBranch  = 64e6
	// mostUnsized is the most partitions that are cut, one to a branch, when a table's size is unknown.
	mostUnsized = 64
	// mostBroadcastScans bounds the scans of a broadcast side, all of which every branch plans again.
	mostBroadcastScans = 32
	// mostRereading bounds the rows that branches read to pick theirs from an unaligned join side,
	// as a multiple of the aligned side's rows, which that saves from a shuffle.
	mostRereading = 4
	mostChannels  = 1 << 20
)

// facts is what decides whether a node is cut.
type facts struct {
	rows    float64 // an estimate of the output
	scanned float64 // the rows of the tables below, broadcast ones aside
	unsized bool    // whether one of those tables has no estimate
	scans   int     // how many the node's SQL has when it is not itself cut
	// varies is set if two evaluations may give different rows, so that two branches must not both evaluate it.
	varies bool
	// obstacle says why the rows of some partitions cannot be had without a shuffle, if they cannot.
	obstacle string
}

func (t *translator) factsOf(n plan.Node) *facts {
	if f := t.facts[n]; f != nil {
		return f
	}
	f := &facts{varies: varies(n)}
	t.facts[n] = f
	for _, input := range n.Inputs() {
		in := t.factsOf(input)
		f.varies = f.varies || in.varies
		if groups := t.groupsOf(input); groups != nil && needsRowsTogether(input) && t.startsWhole(n) {
			f.scans += in.scans * len(groups)
		} else {
			f.scans += in.scans
		}
		if !inspect.IsBroadcast(input) {
			f.scanned, f.unsized = f.scanned+in.scanned, f.unsized || in.unsized
		}
	}
	f.rows = t.estimates.Of(n).Rows
	if scan, ok := n.(*plan.Scan); ok {
		rows, sized := scan.Table().Rows()
		f.scanned, f.unsized, f.scans = float64(rows)*float64(scan.PartitionsRead())/float64(plan.Partitions(n)), !sized, 1
	}
	f.obstacle = t.obstacleOf(n)
	return f
}

// startsWhole reports whether n's input is written whole even when n is in a branch.
func (t *translator) startsWhole(n plan.Node) bool {
	e, ok := n.(*plan.Exchange)
	return ok && e.Spec().Kind != plan.ExchangeGroup && e.Spec().Kind != plan.ExchangeSplit
}

func varies(n plan.Node) bool {
	unstable := func(m plan.Measure) bool {
		how := function.MeasureNamed(m.Func).Varies
		return how == function.WithOrder || m.Frame.Unit == plan.FrameRows || how == function.InRounding && arrow.IsFloating(m.Args[0].Type().ID())
	}
	switch n := n.(type) {
	case *plan.Limit, *plan.PartitionLimit:
		return true
	case *plan.PartitionSort:
		_, top := n.Top()
		return top
	case *plan.Window:
		return slices.ContainsFunc(n.Measures(), unstable)
	case *plan.HashAggregate:
		return slices.ContainsFunc(n.Measures(), unstable)
	case *plan.Exchange:
		return isDealt(n)
	}
	return false
}

const variesReason = "%s would be computed in several branches, and may differ between them (it has a limit, a row number or a float sum)"

func (t *translator) obstacleOf(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Scan:
		if t.storages[n.Table()].Inseparable {
			return fmt.Sprintf("the partitions of %s are not separate files", n.Alias())
		}
	case *plan.HashJoin:
		return cmp.Or(t.sideObstacle(n, n.Left(), n.Right()), t.sideObstacle(n, n.Right(), n.Left()))
	case *plan.Exchange:
		kind := n.Spec().Kind
		if t.startsWhole(n) {
			return fmt.Sprintf("a %s exchange remains below it", kind)
		}
		if kind == plan.ExchangeSplit && n.RoutedInputs() > 0 && t.factsOf(n.Input()).varies {
			return fmt.Sprintf(variesReason, "the input of a split")
		}
		if n.Channels() > mostChannels {
			return fmt.Sprintf("an exchange has more than %d channels", mostChannels)
		}
	}
	for _, input := range n.Inputs() {
		if obstacle := t.factsOf(input).obstacle; obstacle != "" {
			return obstacle
		}
	}
	return ""
}

func (t *translator) sideObstacle(join *plan.HashJoin, side, other plan.Node) string {
	f := t.factsOf(side)
	switch {
	case inspect.IsBroadcast(side) && inspect.IsBroadcast(other):
		return "both sides of a join are broadcast"
	case inspect.IsBroadcast(side) && f.varies && plan.Partitions(join) > 1:
		return fmt.Sprintf(variesReason, "a broadcast")
	case inspect.IsBroadcast(side) && f.scans > mostBroadcastScans:
		return "a broadcast is too large a query to repeat in every branch"
	case inspect.IsBroadcast(side) || t.factsOf(other).obstacle == "" && t.worthRouting(join, side, other):
		return ""
	}
	return f.obstacle
}

// worthRouting reports whether each branch should pick its rows from side and shuffle only those,
// so that other, which is in place, need not be shuffled.
func (t *translator) worthRouting(join *plan.HashJoin, side, other plan.Node) bool {
	e, ok := side.(*plan.Exchange)
	if !ok || !t.startsWhole(e) || !dialect.CanPlace(e.Spec().Target.Layout) || e.Channels() > mostChannels {
		return false
	}
	in, stays := t.factsOf(e.Input()), t.factsOf(other)
	readings := min(float64(t.branchCount(join)), float64(e.Channels())/float64(e.Spec().Mapping.Sources()))
	return in.obstacle == "" && !in.varies && !in.unsized && in.scanned*(readings-1) <= mostRereading*stays.rows
}

// needsRowsTogether reports whether Spark would shuffle for n.
func needsRowsTogether(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.HashJoin:
		return !slices.ContainsFunc(n.Inputs(), inspect.IsBroadcast)
	case *plan.HashAggregate, *plan.Window:
		return true
	}
	return false
}

// live lists the partitions that may have rows.
func (t *translator) live(n plan.Node) []int {
	empty, parts := t.properties[n].Empty, []int{}
	for p := range plan.Partitions(n) {
		if empty == nil || !empty[p] {
			parts = append(parts, p)
		}
	}
	return parts
}

// branchCount is 0 where branches would be too many to plan, or too few for the rows.
func (t *translator) branchCount(n plan.Node) int {
	f, partitions := t.factsOf(n), max(len(t.live(n)), 1)
	switch {
	case t.options.Branches > 0:
		return min(partitions, t.options.Branches)
	case f.unsized && partitions <= mostUnsized:
		return partitions
	case f.unsized || partitions > mostBranches && f.scanned > mostBranches*mostRowsPerBranch:
		return 0
	}
	paid := max(fewestBranches, min(f.scanned/rowsPerFirstBranch, firstBranches), f.scanned/rowsPerBranch)
	return min(partitions, int(math.Ceil(min(paid, mostBranches))))
}

// groupsOf returns the partitions of each branch, in order, or nil if n cannot be cut.
func (t *translator) groupsOf(n plan.Node) [][]int {
	count := t.branchCount(n)
	if count == 0 || t.factsOf(n).obstacle != "" {
		return nil
	}
	parts, groups := t.live(n), make([][]int, count)
	for i := range groups {
		groups[i] = parts[i*len(parts)/count : (i+1)*len(parts)/count]
	}
	return groups
}

func (t *translator) whyWhole(n plan.Node) string {
	f := t.factsOf(n)
	switch {
	case f.obstacle != "":
		return f.obstacle
	case f.unsized:
		return fmt.Sprintf("it has more than %d partitions of unknown size (give each table's rows, or set the branches)", mostUnsized)
	}
	return fmt.Sprintf("its rows are too many for %d branches", mostBranches)
}

func (t *translator) branches(groups [][]int, branch func(parts []int) query, n plan.Node) query {
	queries := slice.Map(groups, branch)
	t.note(n, "%s in %s", text.Count(len(t.live(n)), "partition"), text.CountOf(len(groups), "branch", "branches"))
	return unionAll(queries)
}

// cutInto answers a request for all of n's rows with branches.
func (t *translator) cutInto(groups [][]int, n plan.Node, r request, finish func(query) query) relation {
	var first *relation
	all := t.branches(groups, func(parts []int) query {
		r.cut, r.parts = true, parts
		branch := t.emit(n, r)
		if first == nil {
			first = &branch // a union takes its names from the first
		}
		return finish(branch.selecting(append(t.Columns(n.Columns()), branch.hidden()...)...))
	}, n)
	return relation{query: all, order: first.order, id: first.id}
}

// together writes the input of an operator that needs related rows in one task.
func (t *translator) together(input plan.Node, r request) relation {
	r.limit = 0
	rel := t.emit(input, r)
	if !r.cut {
		return rel
	}
	for _, p := range t.layoutsOf(input) {
		if t.options.CheckBranches && dialect.CanPlace(p.Layout) {
			rel.query = rel.filtered(t.Assertion(p, r.parts, fmt.Sprintf("%s gave a row outside its partition of %v", inspect.Name(input), p)))
		}
	}
	rel.query = rel.inOneTask()
	return rel
}

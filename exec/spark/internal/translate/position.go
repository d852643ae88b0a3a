package translate

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// This file recovers where the plan has a row: in which partition, and at what place in the order.

// mostNumbered bounds the partitions that are read one by one, for want of keys to compute their ids from.
const mostNumbered = 1024

// layoutsOf includes a scan's layout when its keys are not among the scan's columns.
func (t *translator) layoutsOf(n plan.Node) []plan.Partitioning {
	switch n := n.(type) {
	case *plan.Scan:
		p := n.Table().Partitioning()
		p.Keys = inspect.InScan(n, p.Keys...)
		return []plan.Partitioning{p}
	case *plan.Exchange:
		return []plan.Partitioning{n.Spec().Target}
	}
	return t.properties[n].Partitionings
}

// exactLayout returns a layout that places every row of n, null keys included. A range is preferred.
func (t *translator) exactLayout(n plan.Node) (best plan.Partitioning, ok bool) {
	for _, p := range t.layoutsOf(n) {
		if dialect.CanPlace(p.Layout) && !p.StrayNulls && (!ok || p.SortKeys() != nil && best.SortKeys() == nil) {
			best, ok = p, true
		}
	}
	return best, ok
}

// idOf returns the partition id as an expression of n's columns, or "".
func (t *translator) idOf(n plan.Node, r request) string {
	if plan.Partitions(n) == 1 {
		return "0"
	}
	if r.cut && len(r.parts) <= 1 {
		return strconv.Itoa(append(slices.Clip(r.parts), 0)[0])
	}
	if p, ok := t.exactLayout(n); ok {
		return t.PartitionOf(p, r.parts)
	}
	return ""
}

// passesID reports whether n, asked for ids, can get them from its input or from Spark.
func passesID(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Filter, *plan.Project, *plan.PartitionLimit, *plan.PartitionSort, *plan.Window, *plan.Unnest:
		return true
	case *plan.Exchange:
		return isDealt(n)
	}
	return false
}

// idSource returns the node that answers a request for n's partition ids.
func (t *translator) idSource(n plan.Node) (source plan.Node, computed bool) {
	for {
		if _, exact := t.exactLayout(n); exact || plan.Partitions(n) == 1 {
			return n, true
		}
		if _, exchange := n.(*plan.Exchange); exchange || !passesID(n) {
			return n, false
		}
		n = n.Inputs()[0]
	}
}

func (t *translator) canNumber(n plan.Node) bool {
	source, computed := t.idSource(n)
	return computed || passesID(source) || t.factsOf(source).obstacle == "" && len(t.live(source)) <= mostNumbered
}

// dealtBySpark reports whether each of n's partitions is a task of Spark's already.
func (t *translator) dealtBySpark(n plan.Node) bool {
	source, computed := t.idSource(n)
	for ; n != source; n = n.Inputs()[0] {
		if needsRowsTogether(n) || varies(n) {
			return false
		}
	}
	return !computed && passesID(source)
}

// numbered reads n's partitions one by one, each with its id.
func (t *translator) numbered(n plan.Node, r request) relation {
	if !r.cut {
		r.parts = t.live(n)
	}
	if obstacle := t.factsOf(n).obstacle; obstacle != "" {
		t.Refuse("partition_id() of rows that no key places, where %s,", obstacle)
		return relation{}
	}
	if len(r.parts) > mostNumbered {
		t.Refuse("partition_id() of more than %d partitions that no key places", mostNumbered)
		return relation{}
	}
	groups := [][]int{nil}
	if len(r.parts) > 0 {
		groups = slices.Collect(slices.Chunk(r.parts, 1))
	}
	r.byPartition = false
	return t.cutInto(groups, n, r, func(q query) query { return q })
}

// isDealt reports whether an exchange leaves it to the engine where a row goes.
func isDealt(e *plan.Exchange) bool {
	return layout.IsDeferred(e.Spec().Target.Layout) || e.Spec().Kind == plan.ExchangeRoundRobin
}

// dealt shuffles by a hint, and takes the plan's partitions from Spark's.
func (t *translator) dealt(r relation, hint, id string) relation {
	r.id = t.Fresh("partition")
	r.query = r.hinted(hint).nested().adding(id + " AS " + r.id)
	return r
}

// deal has Spark make a sampled range or a round robin, whose partitions can be had only by running it.
func (t *translator) deal(target plan.Partitioning, input relation) relation {
	keys, n := target.SortKeys(), target.Layout.Partitions()
	if keys == nil {
		return t.dealt(input, fmt.Sprintf("REPARTITION(%d)", n), "spark_partition_id()")
	}
	// The hint takes bare columns, and only ascends. A descending range is therefore numbered from its end,
	// and keys are used only up to a change of direction: ranges of leading keys are ranges of all.
	descending, id := keys[0].Order.Descending, "spark_partition_id()"
	if descending {
		id = fmt.Sprintf("%d - %s", n-1, id)
	}
	arguments := strconv.Itoa(n)
	var items []string
	for _, key := range keys {
		if key.Order.Descending != descending {
			break
		}
		late := " IS NULL"
		if key.Order.NullsFirst != descending {
			late = " IS NOT NULL"
		}
		for _, sql := range []string{t.Expr(key.Expr) + late, t.Key(key.Expr)} {
			name := t.Fresh("key")
			items, arguments = append(items, sql+" AS "+name), arguments+", "+name
		}
	}
	input.query = input.adding(items...)
	return t.dealt(input, "REPARTITION_BY_RANGE("+arguments+")", id)
}

// inheritsOrder reports whether n's rows are in the order of its input's.
func inheritsOrder(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Filter, *plan.Project, *plan.Limit, *plan.PartitionLimit, *plan.Window, *plan.Unnest:
		return true
	case *plan.Exchange:
		return n.Spec().Kind == plan.ExchangeGather && n.Spec().InTurn && len(n.Spec().Order) == 0
	}
	return false
}

// orderWithin returns the order in each partition of a node that does not inherit one.
func (t *translator) orderWithin(n plan.Node) []plan.SortKey {
	switch n := n.(type) {
	case *plan.Scan:
		keys := slices.Clone(n.Table().Order())
		for i := range keys {
			keys[i].Expr = inspect.InScan(n, keys[i].Expr)[0]
		}
		return keys
	case *plan.PartitionSort:
		return n.Keys()
	case *plan.Exchange:
		if len(n.Spec().Order) > 0 {
			return n.Spec().Order
		}
		if layout.IsDeferred(n.Spec().Target.Layout) {
			return n.Spec().Target.SortKeys()
		}
	}
	return t.properties[n].Order
}

// hasOrder reports whether anything is known of the order of n's rows, read in partition order.
func (t *translator) hasOrder(n plan.Node) bool {
	for inheritsOrder(n) {
		n = n.Inputs()[0]
	}
	_, placed := t.exactLayout(n)
	return placed || len(t.orderWithin(n)) > 0
}

// orderOf returns expressions by which all of n's rows sort into the plan's order: by partition, then within each.
func (t *translator) orderOf(n plan.Node, r request) []orderColumn {
	keys := t.orderWithin(n)
	var order []orderColumn
	_, moved := n.(*plan.Exchange)
	p, placed := t.exactLayout(n)
	if placed && len(keys) == 0 && plan.Partitions(n) > mostBranches && (moved || r.byPartition) {
		keys = p.SortKeys() // a range's keys put its partitions in order too, without listing its many points
	}
	wanted := moved || len(keys) > 0 || r.byPartition
	if alone := r.byPartition && len(r.parts) <= 1; placed && wanted && !alone && plan.Partitions(n) > 1 && !leads(p.SortKeys(), keys) {
		order = append(order, orderColumn{name: t.PartitionOf(p, r.parts)})
	}
	return append(order, slice.Map(keys, t.orderBy)...)
}

func (t *translator) orderBy(key plan.SortKey) orderColumn {
	return orderColumn{t.Key(key.Expr), dialect.Direction(key.Order)}
}

// leads reports whether a sort by keys also sorts by the partitions of a range.
func leads(ranged, keys []plan.SortKey) bool {
	return len(ranged) > 0 && len(ranged) <= len(keys) && slices.EqualFunc(ranged, keys[:len(ranged)], func(a, b plan.SortKey) bool {
		return a.Order == b.Order && plan.Equal(a.Expr, b.Expr)
	})
}

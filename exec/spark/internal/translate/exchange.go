package translate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (t *translator) exchange(e *plan.Exchange, r, original request) relation {
	spec := e.Spec()
	if inspect.IsBroadcast(e) && plan.Partitions(e) > 1 {
		t.Refuse("a broadcast exchange that does not feed a join")
	}
	if r.cut {
		return relation{query: t.route(e, r.parts)}
	}
	// All the rows are wanted, wherever they are: the operator that needs them together has Spark shuffle them.
	below := request{order: r.order}
	if plan.Partitions(e) == 1 {
		below.limit = r.limit
	}
	input := t.emit(e.Input(), below)
	if r.id || original.order && spec.Kind == plan.ExchangeRoundRobin {
		input = t.deal(spec.Target, input)
		if !r.id {
			input.id = ""
		}
	}
	return input
}

// route returns the rows that an exchange sends to some of its outputs, by reading the inputs that map to them.
func (t *translator) route(e *plan.Exchange, parts []int) query {
	mapping, target := e.Spec().Mapping, e.Spec().Target
	reached := map[int][]int{} // of each source, the targets among parts
	for _, part := range parts {
		for _, source := range mapping.SourcesOf(part) {
			reached[source] = append(reached[source], part)
		}
	}
	sources := slices.Sorted(maps.Keys(reached))
	whole := func(source int) bool { return len(reached[source]) == mapping.Fanout(source) }

	// Sources that take the same condition are read together.
	conditions, takers := []string{}, map[string][]int{}
	shared := ""
	if !target.StrayNulls && slices.ContainsFunc(sources, func(s int) bool { return !whole(s) }) {
		// Each row belongs to one of its source's targets, so its key alone decides.
		shared = t.Within(target, parts, 0, target.Layout.Partitions()-1)
	}
	for _, source := range sources {
		condition := shared
		if target.StrayNulls && !whole(source) {
			condition = t.withStrays(target, mapping.TargetsOf(source), reached[source])
		}
		if takers[condition] == nil {
			conditions = append(conditions, condition)
		}
		takers[condition] = append(takers[condition], source)
	}
	if len(conditions) == 0 {
		return t.empty(e.Columns())
	}
	pieces := make([]query, len(conditions))
	for i, condition := range conditions {
		pieces[i] = t.emit(e.Input(), request{cut: true, parts: takers[condition]}).query
		if condition != "" {
			pieces[i] = pieces[i].filtered(condition)
		}
		if len(pieces) > 1 {
			pieces[i] = pieces[i].selecting(t.Columns(e.Columns())...)
		}
	}
	if t.startsWhole(e) {
		t.note(e, "each branch shuffles its share of this side, and the other side stays in place")
		return unionAll(pieces).selecting(t.Columns(e.Columns())...).hinted("REPARTITION(1)").nested()
	}
	return unionAll(pieces)
}

// withStrays picks the rows of one source that go to some of its targets, when a row with a null key may
// belong to none of them. Such a row goes to the nearest target of a range, and to the first of any other layout,
// so that the conditions of all the targets cover every row exactly once.
func (t *translator) withStrays(target plan.Partitioning, targets, wanted []int) string {
	if target.SortKeys() == nil && wanted[0] == targets[0] {
		others := slices.DeleteFunc(slices.Clone(targets), func(p int) bool {
			_, found := slices.BinarySearch(wanted, p)
			return found
		})
		return fmt.Sprintf("(NOT %s)", t.Within(target, others, 0, 0))
	}
	return t.Within(target, wanted, targets[0], targets[len(targets)-1])
}

// broadcast names a join's small side once, for all the branches.
func (t *translator) broadcast(e plan.Node) query {
	if t.broadcasts[e] == "" {
		body := t.emit(e.Inputs()[0], request{}).selecting(t.Columns(e.Columns())...)
		t.broadcasts[e] = t.Fresh("broadcast")
		t.ctes = append(t.ctes, t.broadcasts[e]+" AS "+parenthesized(body.String()))
	}
	return query{from: t.broadcasts[e]}
}

package translate

import (
	"fmt"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A runtime filter becomes a semi join with a broadcast of its sender's keys. Spark computes the sender again
// for that, so it is done only where the rows dropped would have been shuffled, and the sender is small and cheap.
const (
	mostKeptByReduction = 0.5
	mostReductionKeys   = 2e6
	// leastDroppedPerKey is how many rows must be dropped for each that is broadcast, or shuffled for the sender.
	leastDroppedPerKey = 4
	// mostRescanned bounds the rows that the sender reads again, as a multiple of those dropped.
	mostRescanned      = 4
	mostReductionScans = 16
	// mostShufflingSenders bounds how often the query doubles, since one such sender may hold another's reduction.
	mostShufflingSenders = 3
)

// A reduction keeps the rows that match a row of sender.
type reduction struct {
	sender plan.Node
	// keys have the sender's on the right.
	keys []plan.JoinKey
	// cte is set once the keys are written, as columns. writing stops a sender from being reduced by itself.
	cte     string
	columns []plan.JoinKey
	writing bool
}

// planReductions chooses among the filters of a plan. plain has the nodes that stand for its own in the plan being written.
func (t *translator) planReductions(root plan.Node, plain map[plan.Node]plan.Node) {
	if len(plain) == 0 {
		return
	}
	plainOf := func(n plan.Node) plan.Node {
		if plain[n] != nil {
			return plain[n]
		}
		return n
	}
	senders, above, places := map[*plan.RuntimeFilter]*plan.SendFilter{}, map[plan.Node]plan.Node{}, map[plan.Node]int{}
	for n := range plan.Walk(root) {
		places[n]++
		for _, input := range n.Inputs() {
			above[input] = n
		}
		if send, ok := n.(*plan.SendFilter); ok {
			senders[send.Spec().Filter] = send
		}
	}
	estimates, shuffling := estimate.New(), 0
	for n := range plan.Walk(root) {
		apply, ok := n.(*plan.ApplyFilter)
		if !ok || senders[apply.Spec().Filter] == nil || places[inspect.BelowRuntimeFilters(apply)] > 1 {
			continue // a node that stands in two places cannot be reduced in one
		}
		spec, send := apply.Spec(), senders[apply.Spec().Filter]
		holdsSender := map[plan.Node]bool{}
		for at := plan.Node(send); at != nil; at = above[at] {
			holdsSender[at] = true
		}
		shuffled := false
		for at := n; at != nil && !holdsSender[at] && !inspect.IsBroadcast(at); at = above[at] {
			shuffled = shuffled || t.shuffles(plainOf(above[at]))
		}
		r := &reduction{sender: plainOf(send)}
		for i, key := range spec.Keys {
			r.keys = append(r.keys, plan.JoinKey{Left: key, Right: send.Spec().Keys[i], NullsMatch: spec.Filter.NullsMatch[i]})
		}
		if !shuffled {
			continue
		}
		receiver, again := plainOf(apply), t.rowsShuffled(r.sender, estimates)
		if again > 0 && shuffling == mostShufflingSenders || !t.pays(r, receiver, again, estimates) {
			continue
		}
		if again > 0 {
			shuffling++
		}
		t.reductions[receiver] = append(t.reductions[receiver], r)
		t.note(receiver, "cut by a semi join before it is shuffled, for runtime filter %s", spec.Filter.Name)
	}
}

// shuffles reports whether Spark shuffles the input of a node, or the branches their shares of it.
func (t *translator) shuffles(n plan.Node) bool {
	return n != nil && (needsRowsTogether(n) && t.groupsOf(n) == nil || t.startsWhole(n) && !inspect.IsBroadcast(n) && plan.Partitions(n) > 1)
}

// rowsShuffled estimates what Spark shuffles for a subplan, with no reduction in it.
func (t *translator) rowsShuffled(root plan.Node, estimates *estimate.Estimator) (rows float64) {
	for n := range plan.Walk(root) {
		if _, groups := n.(*plan.HashAggregate); groups && t.shuffles(n) {
			rows += min(estimates.Of(n).Rows*float64(plan.Partitions(n)), estimates.Of(n.Inputs()[0]).Rows)
		} else if needsRowsTogether(n) && t.shuffles(n) {
			for _, input := range n.Inputs() {
				rows += estimates.Of(input).Rows
			}
		}
	}
	return rows
}

// pays is given the rows that computing the sender again shuffles.
func (t *translator) pays(r *reduction, receiver plan.Node, again float64, estimates *estimate.Estimator) bool {
	sender, rows, keys := t.factsOf(r.sender), estimates.Of(receiver), estimates.Of(r.sender)
	kept := estimate.Matched(rows, keys, r.keys)
	dropped := rows.Rows * (1 - kept)
	return !sender.varies && !sender.unsized && sender.scans <= mostReductionScans && kept <= mostKeptByReduction &&
		keys.Rows <= mostReductionKeys && keys.Rows+again <= dropped/leastDroppedPerKey && sender.scanned <= mostRescanned*dropped
}

// reduced applies a node's reductions to its rows.
func (t *translator) reduced(n plan.Node, q query) query {
	for _, r := range t.reductions[n] {
		if r.writing {
			continue
		}
		t.writeKeys(r)
		if q = q.open(); q.hint != "" || len(q.where) > 0 {
			q = q.nested()
		}
		rows, keys := t.Fresh("side"), t.Fresh("side")
		condition := t.joinCondition(plan.JoinSpec{Keys: r.columns})
		q = query{hint: "BROADCAST(" + keys + ")", from: fmt.Sprintf("%s %s %s %s %s ON %s", q.from, rows, joinWords[plan.Semi], r.cte, keys, condition)}.nested()
	}
	return q
}

// writeKeys names a sender's keys once, for all the branches.
func (t *translator) writeKeys(r *reduction) {
	if r.cte != "" {
		return
	}
	r.writing = true
	body := t.emit(r.sender, request{})
	var items []string
	for _, key := range r.keys {
		column := plan.NewColumn("", "key", key.Right.Type())
		items = append(items, t.Expr(key.Right)+" AS "+t.Column(column))
		r.columns = append(r.columns, plan.JoinKey{Left: key.Left, Right: column, NullsMatch: key.NullsMatch})
	}
	r.cte, r.writing = t.Fresh("keys"), false
	t.ctes = append(t.ctes, r.cte+" AS "+parenthesized(body.selecting(items...).String()))
}

package rules

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// tableRows is a subplan that only filters and computes from the rows of one scan.
type tableRows struct {
	scan       *plan.Scan
	conditions []plan.Expr
	// values defines the subplan's columns by the scan's.
	values map[*plan.Column]plan.Expr
}

// tableBelow returns the table that a subplan only filters and computes from, or nil.
func tableBelow(node plan.Node) *plan.Table {
	switch n := node.(type) {
	case *plan.Scan:
		return n.Table()
	case *plan.Filter, *plan.Project:
		return tableBelow(n.Inputs()[0])
	}
	return nil
}

func (r *run) tableRowsOf(node plan.Node) (t tableRows, ok bool, err error) {
	switch n := node.(type) {
	case *plan.Scan:
		return tableRows{scan: n, values: map[*plan.Column]plan.Expr{}}, n.Filter() == nil && n.PartitionsRead() == plan.Partitions(n), nil
	case *plan.Filter, *plan.Project:
		t, ok, err = r.tableRowsOf(n.Inputs()[0])
	}
	exprs := slices.Clone(inspect.Exprs(node))
	for i := 0; ok && i < len(exprs); i++ {
		exprs[i], ok, err = r.inline(exprs[i], t.values)
		ok = ok && r.harmless(exprs[i])
	}
	if p, projects := node.(*plan.Project); ok && projects {
		t.values = map[*plan.Column]plan.Expr{}
		for i, c := range p.Columns() {
			t.values[c] = exprs[i]
		}
	} else if ok {
		t.conditions = append(t.conditions, exprs...)
	}
	return t, ok, err
}

func (t tableRows) valueOf(c *plan.Column) plan.Expr {
	if e := t.values[c]; e != nil {
		return e
	}
	return c
}

// dropSelfJoin reads a table once where it is joined with itself on a key: a row can match only itself,
// so the right side's conditions and columns can be computed from the left's row.
var dropSelfJoin = define("DropSelfJoin", "removes a join of a table with itself on a unique key", func(r *run, j *plan.Join) (plan.Node, error) {
	if table := tableBelow(j.Left()); table == nil || table != tableBelow(j.Right()) {
		return j, nil
	}
	if j.Kind() == plan.Right || j.Kind() == plan.Full || j.Condition() == nil || !r.harmless(j.Condition()) {
		return j, nil
	}
	var sides [2]tableRows
	for side, input := range j.Inputs() {
		var ok bool
		var err error
		if sides[side], ok, err = r.tableRowsOf(input); !ok {
			return j, err
		}
	}
	l, other := sides[left], sides[right]
	scan := plan.NewScan(l.scan.Table(), l.scan.Alias())
	own := map[*plan.Column]plan.Expr{}
	for i, c := range scan.Columns() {
		own[l.scan.TableColumns()[i]], own[other.scan.TableColumns()[i]] = c, c
	}
	var failure error
	restated := func(e plan.Expr, defined map[*plan.Column]plan.Expr) plan.Expr {
		next, err := plan.Substitute(e, defined)
		if err != nil {
			failure, next = err, e
		}
		return next
	}
	values := map[*plan.Column]plan.Expr{}
	for side, input := range j.Inputs() {
		for _, c := range input.Columns() {
			values[c] = restated(sides[side].valueOf(c), own)
		}
	}
	var same []plan.JoinKey
	for _, key := range scalar.SpecOf(j).Keys {
		if key.Left, key.Right = restated(key.Left, values), restated(key.Right, values); plan.Equal(key.Left, key.Right) {
			same = append(same, key)
		}
	}
	if len(same) == 0 || !r.facts.MatchesOnce(scan, same, right) {
		return j, failure
	}
	onScan := func(e plan.Expr) plan.Expr { return restated(e, own) }
	conditions := slice.Map(l.conditions, onScan)
	matches, err := plan.And(append(slice.Map(other.conditions, onScan), restated(j.Condition(), values))...)
	if err != nil || failure != nil {
		return nil, errors.Join(err, failure)
	}
	r.because("%s is joined with itself on a unique key, so each row can match only itself", scan.Table().Name())
	return selfJoined(j, scan, conditions, matches, values)
})

// selfJoined gives a join's rows from a scan in which matches says whether a row matches itself.
func selfJoined(j *plan.Join, scan *plan.Scan, conditions []plan.Expr, matches plan.Expr, values map[*plan.Column]plan.Expr) (plan.Node, error) {
	matched, err := plan.NewCall(plan.OpCoalesce, matches, boolLiteral(false))
	if err != nil {
		return nil, err
	}
	if !joinkind.KeepsUnmatched(j.Kind(), left) {
		conditions = append(conditions, matches)
	} else if j.Kind() == plan.Anti {
		unmatched, err := plan.NewCall(plan.OpNot, matched)
		if err != nil {
			return nil, err
		}
		conditions = append(conditions, unmatched)
	}
	projections := plan.Keep(j.Columns()...)
	for i, c := range j.Columns() {
		switch projections[i].Expr = values[c]; {
		case c == j.Mark():
			projections[i].Expr = matched
		case joinkind.Pads(j.Kind(), right) && readsSide(j, right, c):
			if projections[i].Expr, err = plan.NewCall(plan.OpCase, matches, values[c]); err != nil {
				return nil, err
			}
		}
	}
	rows, err := filtered(scan, conditions)
	if err != nil {
		return nil, err
	}
	return plan.NewProject(rows, projections...)
}

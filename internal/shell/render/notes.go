package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
)

// notes says what the figures rest on, and where most is to be gained.
func (e Explanation) notes() []string {
	if e.Logical || e.Terse {
		return nil
	}
	var tables []*plan.Table
	var costliest, itsParent plan.Node
	most := 0.0
	for parent := range plan.Walk(parentOf{e.Root}) {
		for _, n := range parent.Inputs() {
			if scan, ok := n.(*plan.Scan); ok && !slices.Contains(tables, scan.Table()) {
				tables = append(tables, scan.Table())
			}
			if _, ok := n.(*plan.Exchange); ok && e.movedBy(n).Rows > most {
				costliest, itsParent, most = n, parent, e.movedBy(n).Rows
			}
		}
	}
	notes := e.assumptions(tables)
	if x, ok := costliest.(*plan.Exchange); ok {
		name, _, _ := strings.Cut(x.String(), " [")
		notes = append(notes, fmt.Sprintf("Moves most: %s, with %s. %s", text.Shorten(name, 120), aboutRows(most), e.remedy(x, itsParent)))
	}
	return notes
}

// parentOf stands above a plan's root, so that every node has a parent.
type parentOf struct{ plan.Node }

func (p parentOf) Inputs() []plan.Node { return []plan.Node{p.Node} }

func (e Explanation) assumptions(tables []*plan.Table) (notes []string) {
	note := func(format string, applies func(*plan.Table) bool) {
		var names []string
		for _, t := range tables {
			if applies(t) {
				names = append(names, token.Name(t.Name()))
			}
		}
		if names != nil {
			notes = append(notes, fmt.Sprintf(format, text.Shorten(strings.Join(names, ", "), 200)))
		}
	}
	note(fmt.Sprintf(`Assumed one partition, so that nothing need move, for %%s (no data and no layout). Declare one, such as "partitioned by round_robin into %d".`, max(e.Workers, 2)),
		func(t *plan.Table) bool { return t.Source() == nil && t.Partitioning().Layout.Partitions() == 1 })
	note(`Assumed `+aboutRows(estimate.UnknownRows)+` for %s (size unknown). Declare it with "rows N".`, func(t *plan.Table) bool {
		_, known := t.Rows()
		return !known
	})
	claims := func(t *plan.Table) bool {
		return len(t.Partitioning().Keys) > 0 || len(t.Order()) > 0
	}
	note("Not checked: the declared layout of %s, for want of data.", func(t *plan.Table) bool { return claims(t) && t.Source() == nil })
	unchecked := func(t *plan.Table) bool { return claims(t) && t.Source() != nil && e.Checked != nil && !e.Checked(t) }
	if e.ChecksOff {
		note("Not checked: the declared layout of %s, because check_layouts is off.", unchecked)
	} else {
		note("Not checked yet: the declared layout of %s. The first query to run checks it.", unchecked)
	}
	note("Not checked: the unique keys of %s.", func(t *plan.Table) bool { return len(t.UniqueKeys()) > 0 && (t.Source() == nil || e.ChecksOff) })
	return notes
}

// remedy says what would remove an exchange, or at least shrink it.
func (e Explanation) remedy(x *plan.Exchange, parent plan.Node) string {
	const shrink = "only a filter, limit or grouping below it would make it move less."
	spec := x.Spec()
	if join, ok := parent.(*plan.HashJoin); ok && len(join.Spec().Keys) > 0 && len(spec.Target.Keys) == 0 {
		var sides [2][]plan.Expr
		for _, key := range join.Spec().Keys {
			sides[0], sides[1] = append(sides[0], key.Left), append(sides[1], key.Right)
		}
		left, leftKeys, _ := storedAs(join.Left(), sides[0])
		right, rightKeys, _ := storedAs(join.Right(), sides[1])
		if left == nil || right == nil {
			return "The join's keys are computed by the query, so " + shrink
		}
		return fmt.Sprintf("To remove it, partition %s by (%s) and %s by (%s) alike.", token.Name(left.Name()), listed(leftKeys), token.Name(right.Name()), listed(rightKeys))
	}
	if len(spec.Target.Keys) == 0 {
		return "No layout of a table would remove it: " + shrink
	}
	table, keys, direct := storedAs(x.Input(), spec.Target.Keys)
	if table == nil {
		return "Its keys are computed by the query, so " + shrink
	}
	wanted := text.Shorten(plan.Partitioning{Layout: spec.Target.Layout, Keys: keys}.String(), 120)
	if direct {
		return fmt.Sprintf("To remove it, partition %s by %s.", token.Name(table.Name()), wanted)
	}
	return fmt.Sprintf("To remove it, partition %s by %s, though a join below it may then move more.", token.Name(table.Name()), wanted)
}

func listed(keys []plan.Expr) string {
	names := slice.Map(keys, plan.Expr.String)
	return text.Shorten(strings.Join(names, ", "), 120)
}

// storedAs restates keys over the columns of the one table that they come from, or returns a nil table.
// direct says that no join lies between.
func storedAs(n plan.Node, keys []plan.Expr) (_ *plan.Table, stored []plan.Expr, direct bool) {
	const mostParts = 100 // a chain of projections can double a key at every step
	keys, direct = slices.Clone(keys), true
	for {
		var projections []plan.Projection
		switch node := n.(type) {
		case *plan.Project:
			projections = node.Projections()
		case *plan.HashAggregate:
			projections = node.Keys()
		}
		defined := map[*plan.Column]plan.Expr{}
		for _, p := range projections {
			defined[p.Column] = p.Expr
		}
		scan, isScan := n.(*plan.Scan)
		if isScan {
			for i, c := range scan.TableColumns() {
				defined[c] = scan.Table().Columns()[i]
			}
		}
		for i, key := range keys {
			var err error
			if keys[i], err = plan.Substitute(key, defined); err != nil || len(slices.Collect(plan.WalkExpr(keys[i]))) > mostParts {
				return nil, nil, false
			}
		}
		if isScan {
			return scan.Table(), keys, direct
		}
		read := plan.ColumnsOf(keys...)
		from := slices.IndexFunc(n.Inputs(), func(input plan.Node) bool {
			return len(read) > 0 && !slices.ContainsFunc(read, func(c *plan.Column) bool { return !slices.Contains(input.Columns(), c) })
		})
		if from < 0 {
			return nil, nil, false
		}
		n, direct = n.Inputs()[from], direct && len(n.Inputs()) == 1
	}
}

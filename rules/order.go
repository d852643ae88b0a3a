package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// orderJoins keeps the order in which joins were written unless it holds a cross join that another order avoids.
// Inner joins commute and associate. One whose condition can fail does not take part, as its inputs guard it.
var orderJoins = define("OrderJoins", "reorders inner joins so that each has a key", (*run).orderJoinsBelow)

// joinTree is a run of inner joins, taken apart.
type joinTree struct {
	leaves     []plan.Node
	conditions []plan.Expr
	keyless    int
}

func (r *run) commutes(n plan.Node) (*plan.Join, bool) {
	j, ok := n.(*plan.Join)
	return j, ok && j.Kind() == plan.Inner && r.harmless(j.Condition())
}

func (r *run) orderJoinsBelow(n plan.Node) (plan.Node, error) {
	if _, inTree := r.commutes(n); !inTree {
		return inspect.MapInputs(n, r.orderJoinsBelow)
	}
	var tree joinTree
	n, err := r.takeApart(n, &tree)
	if err != nil || tree.keyless == 0 {
		return n, err
	}
	groups := tree.connectedGroups()
	if tree.keyless < len(groups) {
		return n, nil
	}
	crossed, err := slice.TryMap(groups, crossJoin)
	if err != nil {
		return nil, err
	}
	// Later rules take each condition down to its join.
	next, err := crossJoin(crossed)
	if err == nil {
		next, err = filtered(next, tree.conditions)
	}
	if err != nil {
		return nil, err
	}
	return selected(next, n.Columns())
}

// takeApart adds n to the tree, and returns it with the joins below the tree's leaves in order.
func (r *run) takeApart(n plan.Node, tree *joinTree) (_ plan.Node, err error) {
	if err := r.ctx.Err(); err != nil {
		return nil, err
	}
	j, inTree := r.commutes(n)
	inputs := inspect.InputsOf(n)
	for i, input := range inputs {
		if inTree {
			inputs[i], err = r.takeApart(input, tree)
		} else {
			inputs[i], err = r.orderJoinsBelow(input)
		}
		if err != nil {
			return nil, err
		}
	}
	if n, err = inspect.WithInputs(n, inputs...); !inTree {
		tree.leaves = append(tree.leaves, n)
		return n, err
	}
	tree.conditions = append(tree.conditions, plan.Conjuncts(j.Condition())...)
	if !hasKey(j) {
		tree.keyless++
	}
	return n, err
}

// connectedGroups splits the leaves where no equality links them. Within a group, each leaf is the first one,
// as written, that is linked to those before it.
func (t joinTree) connectedGroups() [][]plan.Node {
	links := t.links()
	var groups [][]plan.Node
	reached := make([]bool, len(t.leaves))
	for first := range t.leaves {
		if reached[first] {
			continue
		}
		var group []plan.Node
		reached[first] = true
		for frontier := []int{first}; len(frontier) > 0; slices.Sort(frontier) {
			leaf := frontier[0]
			group, frontier = append(group, t.leaves[leaf]), frontier[1:]
			for _, other := range links[leaf] {
				if !reached[other] {
					reached[other], frontier = true, append(frontier, other)
				}
			}
		}
		groups = append(groups, group)
	}
	return groups
}

// links lists, for each leaf, those with which it shares an equality.
func (t joinTree) links() [][]int {
	owner := map[*plan.Column]int{}
	for i, leaf := range t.leaves {
		for _, c := range leaf.Columns() {
			owner[c] = i
		}
	}
	leavesOf := func(e plan.Expr) []int {
		return slices.Compact(slice.Map(plan.ColumnsOf(e), func(c *plan.Column) int { return owner[c] }))
	}
	links := make([][]int, len(t.leaves))
	for _, condition := range t.conditions {
		if c, ok := condition.(*plan.Call); ok && (c.Op() == plan.OpEqual || c.Op() == plan.OpNotDistinct) {
			if a, b := leavesOf(c.Args()[0]), leavesOf(c.Args()[1]); len(a) == 1 && len(b) == 1 {
				links[a[0]], links[b[0]] = append(links[a[0]], b[0]), append(links[b[0]], a[0])
			}
		}
	}
	return links
}

func crossJoin(nodes []plan.Node) (all plan.Node, err error) {
	all = nodes[0]
	for _, n := range nodes[1:] {
		if all, err = plan.NewJoin(plan.Inner, all, n, nil); err != nil {
			return nil, err
		}
	}
	return all, nil
}

package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// fromItem binds a chain of joins. What is lateral in it may read the relations before it.
func (b *binder) fromItem(item *fromItemSyntax, before []relation) (relation, error) {
	first, err := b.relation(item.First, before)
	if err != nil {
		return first, err
	}
	// Each waiting join is between two neighbours of the stack.
	stack, waiting := []relation{first}, []*sqlJoinSyntax(nil)
	for _, j := range item.Joins {
		right, err := b.relation(j.Right, slices.Concat(before, stack))
		if err != nil {
			return right, err
		}
		stack, waiting = append(stack, right), append(waiting, j)
		conditions := j.Conditions
		if j.Natural || strings.EqualFold(j.Kind, "cross") {
			conditions = append([]*joinConditionSyntax{nil}, conditions...)
		}
		for _, condition := range conditions {
			n := len(waiting) - 1
			if n < 0 {
				return right, errorAt(condition.Pos.Offset, "no join is left for this condition; a natural or cross join takes none")
			}
			joined, err := b.sqlJoin(stack[n], stack[n+1], waiting[n], condition)
			if err == nil {
				err = b.grow(j.Pos.Offset, 0, len(joined.visible))
			}
			if err != nil {
				return right, locate(waiting[n].Pos.Offset, err)
			}
			stack, waiting = append(stack[:n], joined), waiting[:n]
		}
	}
	if len(waiting) > 0 {
		return first, errorAt(waiting[0].EndPos.Offset, `the join has no condition; expected "on" or "using", or "cross join" to pair all rows`)
	}
	return stack[0], nil
}

// sqlJoin takes no condition for a natural or a cross join.
func (b *binder) sqlJoin(left, right relation, j *sqlJoinSyntax, c *joinConditionSyntax) (joined relation, err error) {
	kind := joinKinds[strings.ToLower(j.Kind)]
	var condition plan.Expr
	switch {
	case j.Natural:
		return b.joinUsing(kind, left, right, sharedNames(left, right, j.Pos.Offset))
	case c == nil:
	case c.Using != nil:
		return b.joinUsing(kind, left, right, c.Using)
	default:
		if condition, err = b.scopeOver(left, right).condition(c.On.expr); err != nil {
			return joined, err
		}
	}
	if joined.visible = left.visible; kind != plan.Semi && kind != plan.Anti {
		joined.visible = slices.Concat(left.visible, right.visible)
	}
	joined.node, err = b.plans.Join(kind, left.node, right.node, condition)
	return joined, err
}

func sharedNames(left, right relation, at int) (names []*name) {
	for _, c := range left.visible {
		if n := (name{at: at, text: c.Name()}); matching(n, right.visible, (*plan.Column).Name) != nil {
			names = append(names, &n)
		}
	}
	return names
}

// joinUsing merges each pair of columns into one, which comes first.
func (b *binder) joinUsing(kind plan.JoinKind, left, right relation, names []*name) (relation, error) {
	defer b.within(nil)()
	sides := [2]*scope{b.scopeOver(left), b.scopeOver(right)}
	var equalities []plan.Expr
	var merged []*plan.Column
	var computed []plan.Projection
	paired := map[*plan.Column]bool{}
	for _, n := range names {
		l, leftErr := sides[0].column(*n)
		r, rightErr := sides[1].column(*n)
		switch {
		case leftErr != nil:
			return left, leftErr
		case rightErr != nil:
			return left, rightErr
		case paired[l]:
			return left, errorAt(n.at, "column %s is named twice", text.Quote(n.text))
		}
		equal, err := plan.NewCall(plan.OpEqual, l, r)
		if err != nil {
			return left, locate(n.at, err)
		}
		equalities, paired[l], paired[r] = append(equalities, equal), true, true
		switch kind {
		case plan.Right:
			l = r
		case plan.Full:
			either, err := plan.NewCall(plan.OpCoalesce, l, r)
			if err != nil {
				return left, locate(n.at, err)
			}
			computed = append(computed, plan.As(either, l.Name()))
			l = computed[len(computed)-1].Column
		}
		merged = append(merged, l)
	}
	condition, err := plan.And(equalities...)
	if err != nil {
		return left, err
	}
	node, err := b.plans.Join(kind, left.node, right.node, condition)
	if kind == plan.Semi || kind == plan.Anti {
		return relation{node, left.visible}, err
	}
	if err == nil && computed != nil {
		node, err = b.plans.Project(node, append(plan.Keep(node.Columns()...), computed...)...)
	}
	others := slices.DeleteFunc(slices.Concat(left.visible, right.visible), func(c *plan.Column) bool { return paired[c] })
	return relation{node, append(merged, others...)}, err
}

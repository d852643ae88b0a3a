package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// exprRule returns a rule that applies step to each call of a node, and again when its arguments have changed.
// Going from the top flattens a deep tree of ors in one step. step gives the call itself, or an expression
// of the same type and value.
func exprRule(name, summary string, step func(*run, *plan.Call) (plan.Expr, error)) Rule {
	return Rule{name, summary, func(r *run, n plan.Node) (plan.Node, error) {
		next, err := exprWalk{r, &name, step}.all(inspect.Exprs(n))
		if next == nil {
			return n, err
		}
		return withExprs(n, next)
	}, withCalls}
}

func isCall(e plan.Expr) bool {
	_, ok := e.(*plan.Call)
	return ok
}

// A stableCall is one in which a rule has nothing to do.
type stableCall struct {
	rule *string
	call *plan.Call
}

type exprWalk struct {
	run  *run
	rule *string
	step func(*run, *plan.Call) (plan.Expr, error)
}

// all gives nil if none of the expressions changes.
func (w exprWalk) all(exprs []plan.Expr) (changed []plan.Expr, _ error) {
	for i, e := range exprs {
		next, err := w.one(e)
		if err != nil {
			return nil, err
		}
		if next != e {
			if changed == nil {
				changed = append(changed, exprs...)
			}
			changed[i] = next
		}
	}
	return changed, nil
}

func (w exprWalk) one(e plan.Expr) (plan.Expr, error) {
	for {
		c, ok := e.(*plan.Call)
		if !ok {
			return e, nil
		}
		key, remembered := stableCall{w.rule, c}, !isSmall(c, 2)
		if remembered && w.run.stable[key] {
			return e, nil
		}
		var err error
		if e, err = w.step(w.run, c); err != nil {
			return nil, err
		}
		if e != plan.Expr(c) {
			continue
		}
		args, err := w.all(c.Args())
		if err != nil {
			return nil, err
		}
		if args == nil {
			if remembered {
				w.run.stable[key] = true
			}
			return e, nil
		}
		if e, err = c.WithArgs(args...); err != nil {
			return nil, err
		}
	}
}

// isSmall reports whether e is quicker to look through again than to look up.
func isSmall(e plan.Expr, levels int) bool {
	c, ok := e.(*plan.Call)
	return !ok || levels > 0 && len(c.Args()) <= 2 && slice.Every(c.Args(), func(arg plan.Expr) bool { return isSmall(arg, levels-1) })
}

// foldConstants uses the evaluator that runs the query, so the value is the same. A constant that fails is left
// as it is: it may stand in a branch that no row takes, or over no rows at all.
var foldConstants = exprRule("FoldConstants", "computes what does not depend on the row", func(r *run, c *plan.Call) (plan.Expr, error) {
	const longestText = 1 << 16
	if slices.ContainsFunc(scalar.StrictArgs(c), isNull) {
		return nullOf(c.Type())
	}
	// A scalar argument that is still a call is folded first, or has failed.
	folded := func(arg plan.Expr) bool { return scalar.IsLiteral(arg) || arrow.IsNested(arg.Type().ID()) }
	if slice.Every(c.Args(), folded) && !arrow.IsNested(c.Type().ID()) && !r.traits.Of(c).Varies {
		if v, err := eval.Constant(c); err == nil && len(v.Text()) <= longestText {
			return plan.NewLiteral(v, c.Type())
		}
	}
	switch c.Op() {
	case plan.OpCase:
		return foldCase(c)
	case plan.OpCoalesce:
		return foldCoalesce(c)
	}
	return c, nil
})

// foldCase drops the branches that no row can take.
func foldCase(c *plan.Call) (plan.Expr, error) {
	args := c.Args()
	var kept []plan.Expr
	otherwise := args[len(args)-1]
	for branch := range slices.Chunk(args[:len(args)-1], 2) {
		if isBool(branch[0], true) {
			otherwise = branch[1]
			break
		}
		if !scalar.IsLiteral(branch[0]) {
			kept = append(kept, branch...)
		}
	}
	switch len(kept) {
	case 0:
		return otherwise, nil
	case len(args) - 1:
		return asCoalesce(c)
	}
	return plan.NewCall(plan.OpCase, append(kept, otherwise)...)
}

// asCoalesce writes case when a is null then b else a end as coalesce(a, b), through which a full join keeps its layout.
func asCoalesce(c *plan.Call) (plan.Expr, error) {
	test, fallback, value := c.Args()[0], c.Args()[1], c.Args()[2]
	if not, ok := asCall(test, plan.OpNot); ok {
		test, fallback, value = not.Args()[0], value, fallback
	}
	if isNull, ok := asCall(test, plan.OpIsNull); ok && len(c.Args()) == 3 && !plan.IsVolatile(value) && plan.Equal(isNull.Args()[0], value) {
		return plan.NewCall(plan.OpCoalesce, value, fallback)
	}
	return c, nil
}

// foldCoalesce drops nulls, and whatever follows a literal.
func foldCoalesce(c *plan.Call) (plan.Expr, error) {
	kept := slices.DeleteFunc(slices.Clone(c.Args()), isNull)
	if i := slices.IndexFunc(kept, scalar.IsLiteral); i >= 0 {
		kept = kept[:i+1]
	}
	switch len(kept) {
	case 0:
		return nullOf(c.Type())
	case 1:
		return kept[0], nil
	case len(c.Args()):
		return c, nil
	}
	return plan.NewCall(plan.OpCoalesce, kept...)
}

// unwrapCasts leaves a column bare, so that it can prune partitions. A widening cast keeps every value, and so its
// order against any constant that the narrower type holds exactly. Other casts round, and stay.
var unwrapCasts = exprRule("UnwrapCasts", "compares a widened column with a constant in the column's own type", func(_ *run, c *plan.Call) (plan.Expr, error) {
	if !scalar.Compares(c.Op()) {
		return c, nil
	}
	op, subject, constants := scalar.Oriented(c)
	narrow := scalar.Uncast(subject)
	if narrow == subject {
		return c, nil
	}
	if exact, ok := retyped(constants, narrow.Type()); ok {
		return plan.NewCall(op, append([]plan.Expr{narrow}, exact...)...)
	}
	// No date equals a time of day, so the dates before one are those up to its own. The cast could fail, and this cannot.
	byDay := map[plan.Op]plan.Op{plan.OpLess: plan.OpLessEqual, plan.OpLessEqual: plan.OpLessEqual, plan.OpGreater: plan.OpGreater, plan.OpGreaterEqual: plan.OpGreater}
	if byDay[op] == "" || narrow.Type().ID() != arrow.DATE32 || !scalar.IsLiteral(constants[0]) {
		return c, nil
	}
	day, err := plan.NewCast(constants[0], narrow.Type())
	if err != nil {
		return nil, err
	}
	return plan.NewCall(byDay[op], narrow, day)
})

package rules

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// simplifyBooleans uses only identities that hold with null as a third value: "x or not x" is not one.
// Operands keep their order, so that each still guards those after it.
var simplifyBooleans = exprRule("SimplifyBooleans", "flattens and, or and not, and drops constant and repeated operands", func(r *run, c *plan.Call) (plan.Expr, error) {
	switch c.Op() {
	case plan.OpAnd, plan.OpOr:
		return r.simplifyConnective(c)
	case plan.OpNot:
		return simplifyNot(c)
	case plan.OpIn:
		if len(c.Args()) == 2 {
			return plan.NewCall(plan.OpEqual, c.Args()...)
		}
	case plan.OpEqual, plan.OpNotEqual:
		op, subject, others := scalar.Oriented(c)
		if isBool(others[0], op == plan.OpEqual) {
			return subject, nil
		}
		if isBool(others[0], op != plan.OpEqual) {
			return plan.NewCall(plan.OpNot, subject)
		}
	}
	return c, nil
})

func (r *run) simplifyConnective(c *plan.Call) (plan.Expr, error) {
	decisive := c.Op() == plan.OpOr
	if isSimple(c) {
		return c, nil
	}
	kept, seen := make([]plan.Expr, 0, len(c.Args())), exprSet{}
	for _, operand := range operands(c, c.Op()) {
		if isBool(operand, decisive) {
			return operand, nil
		}
		if !isBool(operand, !decisive) && (plan.IsVolatile(operand) || r.insert(seen, operand)) {
			kept = append(kept, operand)
		}
	}
	if slices.Equal(kept, c.Args()) {
		return c, nil
	}
	return connect(c.Op(), kept)
}

// isSimple is a quick test that a short "and" or "or" is flat, and has no literal and no operand twice.
func isSimple(c *plan.Call) bool {
	const short = 8
	for i, operand := range c.Args() {
		if _, nested := asCall(operand, c.Op()); i == short || nested || scalar.IsLiteral(operand) || scalar.Index(c.Args()[:i], operand) >= 0 {
			return false
		}
	}
	return true
}

// operands splits e at its ands, or at its ors.
func operands(e plan.Expr, op plan.Op) []plan.Expr { return appendOperands(nil, e, op) }

func appendOperands(all []plan.Expr, e plan.Expr, op plan.Op) []plan.Expr {
	c, ok := asCall(e, op)
	if !ok {
		return append(all, e)
	}
	for _, arg := range c.Args() {
		all = appendOperands(all, arg, op)
	}
	return all
}

// opposite holds for floats too, because NaN has its place in their order.
var opposite = map[plan.Op]plan.Op{
	plan.OpEqual: plan.OpNotEqual, plan.OpNotEqual: plan.OpEqual,
	plan.OpLess: plan.OpGreaterEqual, plan.OpGreaterEqual: plan.OpLess,
	plan.OpGreater: plan.OpLessEqual, plan.OpLessEqual: plan.OpGreater,
}

func simplifyNot(not *plan.Call) (_ plan.Expr, err error) {
	inner, ok := not.Args()[0].(*plan.Call)
	switch {
	case !ok:
	case inner.Op() == plan.OpNot:
		return inner.Args()[0], nil
	case opposite[inner.Op()] != "":
		return plan.NewCall(opposite[inner.Op()], inner.Args()...)
	case inner.Op() == plan.OpOr:
		// Conjuncts can be pushed down one by one.
		negated, err := slice.TryMap(inner.Args(), func(arg plan.Expr) (plan.Expr, error) { return plan.NewCall(plan.OpNot, arg) })
		if err != nil {
			return nil, err
		}
		return connect(plan.OpAnd, negated)
	}
	return not, nil
}

// factorOrs rests on the distributive law, which holds with nulls. A factor is evaluated sooner than it was,
// so one that can fail stays in its branches, unless it opens the first and is evaluated on every row already.
var factorOrs = exprRule("FactorOrs", "takes a condition that every branch of an or shares out of it", func(r *run, c *plan.Call) (plan.Expr, error) {
	if c.Op() != plan.OpOr || r.traits.Of(c).Impure {
		return c, nil
	}
	common := operands(c.Args()[0], plan.OpAnd)
	opening := common[0]
	common = slices.DeleteFunc(common, func(e plan.Expr) bool {
		return scalar.IsLiteral(e) || plan.IsVolatile(e) || !r.harmless(e) && e != opening
	})
	for _, branch := range c.Args()[1:] {
		if len(common) == 0 {
			break
		}
		has := r.setOf(operands(branch, plan.OpAnd))
		common = slices.DeleteFunc(common, func(e plan.Expr) bool { return !r.containsEitherWay(has, e) })
	}
	if len(common) == 0 {
		return c, nil
	}
	shared, branches := r.setOf(common), make([]plan.Expr, len(c.Args()))
	for i, branch := range c.Args() {
		var err error
		rest := slices.DeleteFunc(operands(branch, plan.OpAnd), func(e plan.Expr) bool { return r.containsEitherWay(shared, e) })
		if branches[i], err = connect(plan.OpAnd, rest); err != nil {
			return nil, err
		}
	}
	rest, err := connect(plan.OpOr, branches)
	if err != nil {
		return nil, err
	}
	return connect(plan.OpAnd, append(common, rest))
})

// containsEitherWay also finds a comparison with its operands swapped, as b = a for a = b.
func (r *run) containsEitherWay(set exprSet, e plan.Expr) bool {
	c, ok := e.(*plan.Call)
	if found := r.contains(set, e); found || !ok || scalar.Mirrored(c.Op()) == "" {
		return found
	}
	swapped, err := plan.NewCall(scalar.Mirrored(c.Op()), c.Args()[1], c.Args()[0])
	return err == nil && r.contains(set, swapped)
}

func (r *run) setOf(exprs []plan.Expr) exprSet {
	set := exprSet{}
	for _, e := range exprs {
		r.insert(set, e)
	}
	return set
}

// orToIn only writes an or as what "in" is defined to be. A list is tested by one look-up, however long it is.
var orToIn = exprRule("OrToIn", "writes equalities of one expression with constants as an in list", func(_ *run, c *plan.Call) (plan.Expr, error) {
	if c.Op() != plan.OpOr || plan.IsVolatile(c) {
		return c, nil
	}
	var list []plan.Expr
	for _, branch := range c.Args() {
		test, ok := branch.(*plan.Call)
		if !ok || test.Op() != plan.OpEqual && test.Op() != plan.OpIn {
			return c, nil
		}
		_, subject, options := scalar.Oriented(test)
		if list == nil {
			list = []plan.Expr{subject}
		}
		alike := func(option plan.Expr) bool {
			return scalar.IsLiteral(option) && arrow.TypeEqual(option.Type(), subject.Type())
		}
		if !plan.Equal(subject, list[0]) || !slice.Every(options, alike) {
			return c, nil
		}
		list = append(list, options...)
	}
	return plan.NewCall(plan.OpIn, list...)
})

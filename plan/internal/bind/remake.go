package bind

import (
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// remake builds n's operator over other inputs. read rewrites its expressions, and define the columns that it defines.
func (b *Binder) remake(n plan.Node, inputs []plan.Node, read func(plan.Expr) plan.Expr, define func(*plan.Column) *plan.Column) plan.Node {
	projections := func(old []plan.Projection) []plan.Projection {
		return slice.Map(old, func(p plan.Projection) plan.Projection {
			e := read(p.Expr)
			if passed, ok := e.(*plan.Column); ok && p.Expr == plan.Expr(p.Column) {
				return plan.Projection{Column: passed, Expr: passed}
			}
			return plan.Projection{Column: define(p.Column), Expr: e}
		})
	}
	measures := func(old []plan.Measure) []plan.Measure {
		remade := mapMeasures(old, read)
		for i, m := range remade {
			remade[i].Column = define(m.Column)
		}
		return remade
	}
	optional := func(c *plan.Column) *plan.Column {
		if c == nil {
			return nil
		}
		return define(c)
	}
	switch op := operatorOf(n).(type) {
	case *plan.Empty:
		return plan.NewEmpty(slice.Map(op.Columns(), define)...)
	case *plan.Filter:
		return b.filter(inputs[0], read(op.Condition()))
	case *plan.Project:
		return b.project(inputs[0], projections(op.Projections())...)
	case *plan.Aggregate:
		return b.aggregate(inputs[0], projections(op.Keys()), measures(op.Measures())...)
	case *plan.Window:
		return b.window(inputs[0], slice.Map(op.PartitionBy(), read), mapKeys(op.OrderBy(), read), measures(op.Measures())...)
	case *plan.Sort:
		sorted := b.sort(inputs[0], mapKeys(op.Keys(), read))
		if top, ok := op.Top(); ok {
			return b.limit(sorted, top, 0)
		}
		return sorted
	case *plan.Limit:
		return b.limit(inputs[0], op.Count(), op.Offset())
	case *plan.Unnest:
		return b.unnest(inputs[0], read(op.List()), define(op.Element()), optional(op.Position()))
	case *plan.Union:
		return b.union(slice.Map(op.Columns(), define), inputs...)
	case *plan.Join:
		return b.join(op.Kind(), optional(op.Mark()), inputs[0], inputs[1], slice.Map(plan.Conjuncts(op.Condition()), read)...)
	case *plan.Repartition:
		target := op.Target()
		target.Keys = slice.Map(target.Keys, read)
		return must(b.Repartition(inputs[0], target))
	}
	fail("%s is not supported in or around a subquery of this form", inspect.Name(n))
	return nil
}

func same[T any](value T) T { return value }

// over builds n's operator, as it is, over other inputs.
func (b *Binder) over(n plan.Node, inputs ...plan.Node) plan.Node {
	return b.remake(n, inputs, same, same)
}

// copyOf returns the same plan with new columns, and the new column for each old one. Outer columns stay.
// One node cannot stand in two places of a plan, as a column means one thing in all of it.
func (b *Binder) copyOf(root plan.Node) (plan.Node, substitution) {
	renamed := substitution{}
	define := func(c *plan.Column) *plan.Column {
		other := twin(c)
		renamed[c] = other
		return other
	}
	var clone func(n plan.Node) plan.Node
	clone = func(n plan.Node) plan.Node {
		if b.copiedNodes, b.copiedColumns = b.copiedNodes+1, b.copiedColumns+len(n.Columns()); b.copiedNodes > maxCopiedNodes || b.copiedColumns > maxCopiedColumns {
			fail("the plan is too large: making its subqueries into joins passes the limit of %d more stages or %d more columns", maxCopiedNodes, maxCopiedColumns)
		}
		old, isScan := n.(*plan.Scan)
		if !isScan {
			return b.remake(n, slice.Map(n.Inputs(), clone), renamed.apply, define)
		}
		scan := plan.NewScan(old.Table(), old.Alias())
		for i, c := range old.TableColumns() {
			renamed[c] = scan.TableColumns()[i]
		}
		return must(scan.WithColumns(slice.Pick(scan.TableColumns(), old.Ordinals())...))
	}
	return clone(root), renamed
}

// exprsOf lists the expressions of n's own operator.
func exprsOf(n plan.Node) []plan.Expr {
	switch op := operatorOf(n).(type) {
	case *plan.Join:
		return plan.Conjuncts(op.Condition())
	case *plan.Repartition:
		return nil
	default:
		return inspect.Exprs(op)
	}
}

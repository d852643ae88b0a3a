package rules

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A filter tests its conjuncts in order, each on the rows that the earlier ones passed. So a conjunct that can
// fail is guarded by those before it and by everything below the filter, and the rules here keep those guards.

// dropTrueFilter removes a filter that keeps every row.
var dropTrueFilter = New("DropTrueFilter", "removes a filter that is always true", func(f *plan.Filter) (plan.Node, error) {
	if isBool(f.Condition(), true) {
		return f.Input(), nil
	}
	return f, nil
})

// mergeFilters puts the lower conditions first, where they still guard the upper ones.
var mergeFilters = define("MergeFilters", "joins filters that follow each other", func(r *run, f *plan.Filter) (plan.Node, error) {
	var conditions []plan.Expr
	input := plan.Node(f)
	for lower, ok := f, true; ok && !r.impure(lower); lower, ok = input.(*plan.Filter) {
		conditions, input = append(conditions, lower.Condition()), lower.Input()
	}
	if len(conditions) < 2 {
		return f, nil
	}
	var conjuncts []plan.Expr
	for _, condition := range slices.Backward(conditions) {
		conjuncts = append(conjuncts, plan.Conjuncts(condition)...)
	}
	return filtered(input, conjuncts)
})

// descent says how a condition on a node's output reads on its inputs: one condition for each input, nil for one
// that it does not concern. It gives nil if the condition must stay above the node.
type descent func(condition plan.Expr) ([]plan.Expr, error)

// A filter gathers the others as it sinks, so carrying it down thousands of stages would take quadratic time.
// Once long filters have moved this often they stay, except at an inner join, which needs them for its keys.
const (
	longFilter     = 16
	mostLongPushes = 100
)

// pushFilter moves the conjuncts of f that can descend to below its input. seesAll says that every value which a
// conjunct would meet down there also reaches the filter now. Only then may one that can fail go down, and only
// with all that come before it.
func (r *run) pushFilter(f *plan.Filter, seesAll bool, descend descent) (plan.Node, error) {
	node := f.Input()
	if r.impure(f) || r.impure(node) {
		return f, nil
	}
	conjuncts := plan.Conjuncts(f.Condition())
	j, isJoin := node.(*plan.Join)
	long := len(conjuncts) > longFilter && (!isJoin || j.Kind() != plan.Inner)
	if long && r.longPushes >= mostLongPushes {
		return f, nil
	}
	var stay []plan.Expr
	pushed := make([][]plan.Expr, len(node.Inputs()))
	for _, conjunct := range conjuncts {
		var below []plan.Expr
		if r.harmless(conjunct) || !plan.IsVolatile(conjunct) && seesAll && len(stay) == 0 {
			var err error
			if below, err = descend(conjunct); err != nil {
				return nil, err
			}
		}
		if below == nil {
			stay = append(stay, conjunct)
		}
		for i, condition := range below {
			if condition != nil {
				pushed[i] = append(pushed[i], condition)
			}
		}
	}
	if len(stay) == len(conjuncts) {
		return f, nil
	}
	if long {
		r.longPushes++
	}
	inputs, err := filteredInputs(node, pushed...)
	if err != nil {
		return nil, err
	}
	if node, err = node.WithInputs(inputs...); err != nil {
		return nil, err
	}
	return filtered(node, stay)
}

func filteredInputs(n plan.Node, conditions ...[]plan.Expr) (inputs []plan.Node, err error) {
	inputs = make([]plan.Node, len(conditions))
	for i, input := range n.Inputs() {
		if inputs[i], err = filtered(input, conditions[i]); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

// filterOver returns a rule for a filter whose input has type N.
func filterOver[N plan.Node](name, summary string, rewrite func(*run, *plan.Filter, N) (plan.Node, error)) Rule {
	return define(name, summary, func(r *run, f *plan.Filter) (plan.Node, error) {
		if input, ok := f.Input().(N); ok {
			return rewrite(r, f, input)
		}
		return f, nil
	})
}

func unchanged(condition plan.Expr) ([]plan.Expr, error) { return []plan.Expr{condition}, nil }

func (r *run) inlining(defined map[*plan.Column]plan.Expr) descent {
	return func(condition plan.Expr) ([]plan.Expr, error) {
		inlined, ok, err := r.inline(condition, defined)
		// One that can fail will prune no partition and pass few joins, so it is not worth computing more twice.
		if t := r.traits.Of(condition); !ok || t.CanFail && r.traits.Of(inlined).Weight > t.Weight {
			return nil, err
		}
		return unchanged(inlined)
	}
}

// pushFilterThroughProject is sound because a projection maps rows one to one, and has computed on every row
// the expressions that the condition takes over.
var pushFilterThroughProject = filterOver("PushFilterThroughProject", "filters before a projection", func(r *run, f *plan.Filter, p *plan.Project) (plan.Node, error) {
	return r.pushFilter(f, true, r.inlining(definitions(p.Projections())))
})

// pushFilterThroughSort leaves a top-k alone: which rows come first depends on the rows that the filter drops.
var pushFilterThroughSort = filterOver("PushFilterThroughSort", "filters before a sort", func(r *run, f *plan.Filter, s *plan.Sort) (plan.Node, error) {
	if _, limited := s.Top(); limited {
		return f, nil
	}
	return r.pushFilter(f, true, unchanged)
})

// pushFilterThroughRepartition keeps each row in its partition when keys alone place it. A round robin and sampled
// split points depend on the other rows, which matters once the plan can see partition_id().
var pushFilterThroughRepartition = filterOver("PushFilterThroughRepartition", "filters before rows are moved", func(r *run, f *plan.Filter, p *plan.Repartition) (plan.Node, error) {
	if r.readsPartitionID && !layout.IsFixed(p.Target().Layout) {
		return f, nil
	}
	return r.pushFilter(f, true, unchanged)
})

// pushFilterThroughUnion is sound because each output row is a row of one input.
var pushFilterThroughUnion = filterOver("PushFilterThroughUnion", "filters each input of a union", func(r *run, f *plan.Filter, u *plan.Union) (plan.Node, error) {
	renames := slice.Map(u.Inputs(), func(input plan.Node) map[*plan.Column]plan.Expr { return definitions(renaming(u, input)) })
	return r.pushFilter(f, true, func(condition plan.Expr) ([]plan.Expr, error) {
		return slice.TryMap(renames, func(rename map[*plan.Column]plan.Expr) (plan.Expr, error) { return plan.Substitute(condition, rename) })
	})
})

// renaming defines a union's columns by those of one input.
func renaming(u *plan.Union, input plan.Node) []plan.Projection {
	projections := plan.Keep(u.Columns()...)
	for i, c := range input.Columns() {
		projections[i].Expr = c
	}
	return projections
}

// pushFilterThroughAggregate moves a condition on the keys, which keeps or drops whole groups.
// An aggregate with no keys gives its row even for no input, so nothing passes it.
var pushFilterThroughAggregate = filterOver("PushFilterThroughAggregate", "filters on grouping keys before grouping", func(r *run, f *plan.Filter, a *plan.Aggregate) (plan.Node, error) {
	if len(a.Keys()) == 0 {
		return f, nil
	}
	keys, inline := a.Columns()[:len(a.Keys())], r.inlining(definitions(a.Keys()))
	return r.pushFilter(f, true, func(condition plan.Expr) ([]plan.Expr, error) {
		if !scalar.ReadsOnly(condition, keys) || !respectsEquality(condition) {
			return nil, nil
		}
		return inline(condition)
	})
})

// pushFilterThroughWindow moves a condition on the partition keys, which keeps or drops all of a row's peers with it.
var pushFilterThroughWindow = filterOver("PushFilterThroughWindow", "filters on a window's partition keys before the window", func(r *run, f *plan.Filter, w *plan.Window) (plan.Node, error) {
	var keys []*plan.Column
	for _, key := range w.PartitionBy() {
		if c, ok := key.(*plan.Column); ok {
			keys = append(keys, c)
		}
	}
	return r.pushFilter(f, true, func(condition plan.Expr) ([]plan.Expr, error) {
		if !scalar.ReadsOnly(condition, keys) || !respectsEquality(condition) {
			return nil, nil
		}
		return unchanged(condition)
	})
})

// pushFilterThroughOwn takes a planner's own operator at its word. It may drop rows, so it guards a condition that can fail.
// The operator itself is the switch, so the rule is not among those that can be disabled.
var pushFilterThroughOwn = filterOver("PushFilterThroughOperator", "filters before an added operator that allows it", func(r *run, f *plan.Filter, n plan.FilterPasser) (plan.Node, error) {
	return r.pushFilter(f, false, func(condition plan.Expr) ([]plan.Expr, error) {
		read := plan.ColumnsOf(condition)
		i := slices.IndexFunc(n.Inputs(), func(input plan.Node) bool { return scalar.ReadsOnly(condition, input.Columns()) })
		if len(read) == 0 || i < 0 || !scalar.ReadsOnly(condition, n.PassedColumns()) {
			return nil, nil
		}
		below := make([]plan.Expr, len(n.Inputs()))
		below[i] = condition
		return below, nil
	})
})

// respectsEquality reports whether e has one value for all rows whose columns are equal as keys.
// -0.0 equals 0.0 and a map equals itself in another order, yet a cast to string or a hash tells them apart.
func respectsEquality(e plan.Expr) bool {
	switch e := e.(type) {
	case *plan.Column:
		return !scalar.HasEqualVariants(e.Type())
	case *plan.Call:
		return slice.Every(e.Args(), func(arg plan.Expr) bool {
			_, bare := scalar.Unwidened(arg).(*plan.Column)
			return bare && (scalar.Compares(e.Op()) || e.Op() == plan.OpIsNull) || respectsEquality(arg)
		})
	}
	return true
}

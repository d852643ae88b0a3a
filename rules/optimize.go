package rules

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Options says how to optimize. The zero Options runs every built-in rule.
type Options struct {
	// Distribution says how exchanges are placed.
	Distribution distribution.Options
	// Rules are a planner's own. They see logical nodes, and are tried on each before the built-in rules.
	Rules []Rule
	// Disabled names rules that must not run. An unknown name is an error.
	Disabled []string
	// Trace, if set, is called each time a rule fires.
	Trace func(Step)
	// Reason, if set, is told why a rule has removed or split an operator, or dropped rows early.
	Reason func(rule, reason string)
}

// Optimize returns a verified physical plan that gives the rows of a logical one, in the same columns.
func Optimize(ctx context.Context, logical plan.Node, options Options) (plan.Node, error) {
	r, err := newRun(ctx, logical, options)
	if err != nil {
		return nil, err
	}
	r.searched = options.Trace == nil && !options.Distribution.KeepBuildSides && !r.hasPlaced
	lowered, err := r.runBatches(logical, logicalBatches(options.Rules), lowering())
	if err != nil {
		return nil, err
	}
	placed, err := distribution.Enforce(ctx, lowered, options.searchOptions())
	if err != nil {
		return nil, err
	}
	options.reportEager(lowered, placed)
	shrunk, err := r.runBatches(placed, shrinking())
	if err != nil || shrunk == placed {
		return shrunk, err
	}
	if err := distribution.Verify(shrunk); err != nil {
		return nil, fmt.Errorf("the plan does not verify after its inputs were shrunk: %w", err)
	}
	return shrunk, nil
}

// Rewrite applies the logical rules alone, and returns a logical plan with the same columns.
func Rewrite(ctx context.Context, logical plan.Node, options Options) (plan.Node, error) {
	return options.run(ctx, logical, logicalBatches(options.Rules))
}

// Lower rewrites a logical plan and chooses its joins and aggregates. The result is what [distribution.Enforce] takes.
func Lower(ctx context.Context, logical plan.Node, options Options) (plan.Node, error) {
	return options.run(ctx, logical, logicalBatches(options.Rules), lowering())
}

// Builtin lists the built-in rules that [Options.Disabled] may name, in the order in which they are first tried.
func Builtin() []Rule {
	var all []Rule
	for _, b := range slices.Concat(logicalBatches(nil), lowering(), searching(), shrinking()) {
		for _, rule := range b.rules {
			if rule.name != lowerNode.name && rule.name != pushFilterThroughOwn.name && !slices.ContainsFunc(all, named(rule.name)) {
				all = append(all, rule)
			}
		}
	}
	return all
}

func named(name string) func(Rule) bool {
	return func(r Rule) bool { return strings.EqualFold(r.name, name) }
}

func logicalBatches(own []Rule) []batch {
	if len(own) == 0 {
		return builtinBatches()
	}
	return batchesWith(own)
}

var builtinBatches = sync.OnceValue(func() []batch { return batchesWith(nil) })

func batchesWith(own []Rule) []batch {
	simplify := batch{name: "Simplify", recurs: true, rules: slices.Concat(own, []Rule{
		foldConstants, simplifyBooleans, unwrapCasts, factorOrs, orToIn,
		propagateEmpty, dropTrueFilter, mergeFilters, markToSemi, singleToLeft, outerToInner,
		pushFilterThroughProject, pushFilterThroughSort, pushFilterThroughRepartition, pushFilterThroughUnion,
		pushFilterThroughAggregate, pushFilterThroughWindow, pushFilterThroughUnnest, pushFilterThroughJoin, pushFilterThroughOwn,
		extractJoinKeys, pushJoinCondition, deriveFiltersFromOrs, inferFilters,
		dropIdentityProject, mergeProjects, flattenUnions,
		mergeLimits, pushLimitThroughProject, topK, dropUnseenSort,
	})}
	return []batch{
		simplify,
		{name: "OrderJoins", rules: []Rule{orderJoins}, atRoot: true},
		simplify,
		{name: "Refine", rules: []Rule{extractComputedKeys, groupInputs, limitInputs}},
		simplify,
		{name: "Eliminate", rules: []Rule{dropUnusedJoin, innerToSemi}, atRoot: true},
		{name: "Split", rules: []Rule{dropSelfJoin, splitOrJoin, dropNeedlessGrouping, dropDeterminedKeys, splitDistinct}},
		simplify,
		{name: "Prune", rules: []Rule{pruneColumns}, atRoot: true},
		simplify,
	}
}

func lowering() []batch {
	return []batch{{name: "Lower", rules: []Rule{lowerNode, chooseBuildSide}}}
}

// searching is never run: it only lists its rules.
func searching() []batch {
	return []batch{{rules: []Rule{pushSemiJoin, pushSmallJoin, eagerAggregation}}}
}

func shrinking() []batch {
	return []batch{{name: "Shrink", rules: []Rule{limitGroups, dropNullKeys}}}
}

func (o Options) run(ctx context.Context, root plan.Node, batches ...[]batch) (plan.Node, error) {
	r, err := newRun(ctx, root, o)
	if err != nil {
		return nil, err
	}
	return r.runBatches(root, batches...)
}

func (r *run) runBatches(root plan.Node, batches ...[]batch) (_ plan.Node, err error) {
	disabled := r.options.Disabled
	if r.options.Distribution.KeepJoinOrder {
		disabled = append(slices.Clip(disabled), orderJoins.name)
	}
	for _, b := range slices.Concat(batches...) {
		for _, name := range disabled {
			b.rules = slices.DeleteFunc(slices.Clone(b.rules), named(name))
		}
		if root, err = r.runBatch(b, root); err != nil {
			return nil, err
		}
	}
	return root, nil
}

func (o Options) check() error {
	if len(o.Rules) == 0 && len(o.Disabled) == 0 {
		return nil
	}
	known := Builtin()
	for _, rule := range o.Rules {
		if rule.name == "" || rule.apply == nil {
			return errors.New("a rule needs a name and a function: build it with rules.New")
		}
		if slices.ContainsFunc(known, named(rule.name)) || named(rule.name)(lowerNode) {
			return fmt.Errorf("two rules are named %s", rule.name)
		}
		known = append(known, rule)
	}
	for _, name := range o.Disabled {
		if !slices.ContainsFunc(known, named(name)) {
			names := slice.Map(known, func(rule Rule) string { return rule.name })
			return fmt.Errorf("unknown rule %q: the rules that can be switched off are %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

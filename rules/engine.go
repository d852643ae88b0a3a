package rules

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// batch is a set of rules that run together, over the whole plan, until none fires.
type batch struct {
	name  string
	rules []Rule
	// atRoot tries each rule once, on the root: such a rule walks the plan itself.
	atRoot bool
	recurs bool
}

// run is the state of one optimization.
type run struct {
	ctx     context.Context
	options Options
	// patience bounds both the firings at one place and the depth of the plan. Rules that end stay far below it.
	patience int

	batch   batch
	settled map[plan.Node]plan.Node // what the batch made of each node that it has finished
	// The batch that recurs keeps its own settled, so that it visits only what has changed since.
	kept, scratch map[plan.Node]plan.Node
	path          []ancestor
	fired         []string
	reasons       []string // of the rule being tried

	// readsPartitionID says that the plan can see which partition a row is in.
	readsPartitionID bool
	// searched says that the search will choose every build side again, and that no trace shows the first choice.
	// It does not below a node that has been placed.
	searched, hasPlaced bool
	added               exprSet // the conditions that have been inferred
	longPushes          int

	// Nodes and expressions are immutable, so what is learnt of one holds for the whole run.
	traits    *trait.Cache
	stable    map[stableCall]bool
	facts     *facts.Prover
	estimates *estimate.Estimator
}

// ancestor is a node above the one being rewritten, with its inputs as they stand.
type ancestor struct {
	node   plan.Node
	inputs []plan.Node
	at     int
}

func newRun(ctx context.Context, root plan.Node, options Options) (*run, error) {
	if err := errors.Join(ctx.Err(), options.check()); err != nil {
		return nil, err
	}
	r := &run{
		ctx: ctx, options: options,
		added:  exprSet{},
		traits: trait.NewCache(), stable: map[stableCall]bool{},
		facts: facts.New(), estimates: estimate.New(),
	}
	seen := make(map[plan.Node]plan.Node, 32)
	for pending := append(make([]plan.Node, 0, 16), root); len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; isMissing(n) {
			return nil, errors.New("the plan is missing a node")
		}
		if seen[n] == nil {
			seen[n], pending = n, append(pending, n.Inputs()...)
			r.readsPartitionID, r.hasPlaced = r.readsPartitionID || readsPartitionID(n), r.hasPlaced || inspect.IsPlaced(n)
		}
	}
	r.patience, r.scratch = 500+10*len(seen), seen
	return r, nil
}

func readsPartitionID(n plan.Node) bool {
	return slices.ContainsFunc(inspect.Exprs(n), func(e plan.Expr) bool { return plan.IsVolatile(e) && scalar.Calls(e, plan.OpPartitionID) })
}

// rows estimates the rows of a node.
func (r *run) rows(n plan.Node) float64 { return r.estimates.Of(n).Rows }

func (r *run) runBatch(b batch, root plan.Node) (_ plan.Node, err error) {
	r.batch, r.fired = b, r.fired[:0]
	switch {
	case b.recurs:
		if r.kept == nil {
			r.kept = make(map[plan.Node]plan.Node, 3*len(r.scratch))
		}
		r.settled = r.kept
		return r.settle(root)
	case !b.atRoot:
		clear(r.scratch)
		r.settled = r.scratch
		return r.settle(root)
	}
	for _, rule := range b.rules {
		if root, err = r.try(&rule, root); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// settle rewrites a node until no rule fires on it or below it. A node is tried before its inputs, so that filters
// gather as they sink and each is pushed once, and again whenever they change.
func (r *run) settle(start plan.Node) (plan.Node, error) {
	for n, round := start, 0; ; round++ {
		if done, ok := r.settled[n]; ok {
			if n != start {
				r.settled[start] = done
			}
			return done, nil
		}
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		if round > r.patience || len(r.path) > r.patience {
			return nil, r.cycleError()
		}
		next, err := r.fireFirst(n)
		if err == nil && next == n {
			next, err = r.settleInputs(n)
		}
		if err != nil {
			return nil, err
		}
		if next == n {
			if r.settled[n] = n; n == start {
				return n, nil
			}
		}
		n = next
	}
}

func (r *run) settleInputs(n plan.Node) (plan.Node, error) {
	inputs, changed := n.Inputs(), false
	for i, input := range inputs {
		r.path = append(r.path, ancestor{n, inputs, i})
		next, err := r.settle(input)
		if err != nil {
			return nil, err
		}
		if r.path = r.path[:len(r.path)-1]; next == input {
			continue
		}
		if !changed {
			inputs, changed = slices.Clone(inputs), true
		}
		inputs[i] = next
	}
	if !changed {
		return n, nil
	}
	return n.WithInputs(inputs...)
}

func (r *run) fireFirst(n plan.Node) (plan.Node, error) {
	kind := kindOf(n)
	if slices.ContainsFunc(inspect.Exprs(n), isCall) {
		kind |= withCalls
	}
	for i := range r.batch.rules {
		rule := &r.batch.rules[i]
		if rule.concerns&kind == 0 {
			continue
		}
		if next, err := r.try(rule, n); err != nil || next != n {
			return next, err
		}
	}
	return n, nil
}

// try applies a rule to one node, and holds it to its promise.
func (r *run) try(rule *Rule, n plan.Node) (plan.Node, error) {
	r.reasons = nil
	next, err := rule.apply(r, n)
	switch {
	case err != nil:
		return nil, fmt.Errorf("rule %s failed on %s: %w", rule.name, inspect.Name(n), err)
	case next == n:
		return n, nil
	case isMissing(next):
		return nil, fmt.Errorf("rule %s broke the plan: it replaced %s by nothing", rule.name, inspect.Name(n))
	case !slices.Equal(next.Columns(), n.Columns()):
		return nil, fmt.Errorf("rule %s broke the plan: it replaced %s, with columns %v, by %s, with other columns %v",
			rule.name, inspect.Name(n), n.Columns(), inspect.Name(next), next.Columns())
	}
	r.fired = append(r.fired, rule.name)
	for _, reason := range r.reasons {
		r.options.Reason(rule.name, reason)
	}
	if r.options.Trace == nil {
		return next, nil
	}
	before, beforeErr := r.wholePlan(n)
	after, afterErr := r.wholePlan(next)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, fmt.Errorf("rule %s broke the plan: %w", rule.name, err)
	}
	r.options.Trace(Step{Rule: rule.name, Before: before, After: after})
	return next, nil
}

// wholePlan returns the plan with n at the place being rewritten.
func (r *run) wholePlan(n plan.Node) (_ plan.Node, err error) {
	for _, a := range slices.Backward(r.path) {
		inputs := slices.Clone(a.inputs)
		inputs[a.at] = n
		if n, err = inspect.WithInputs(a.node, inputs...); err != nil {
			return nil, err
		}
	}
	return n, nil
}

func (r *run) cycleError() error {
	const recent = 200
	names := slices.Compact(slices.Sorted(slices.Values(r.fired[max(len(r.fired)-recent, 0):])))
	return fmt.Errorf("the rules of batch %s never finish; these keep firing: %s", r.batch.name, strings.Join(names, ", "))
}

// isMissing also catches the nil pointer that a constructor returns beside an error.
func isMissing(n plan.Node) bool {
	v := reflect.ValueOf(n)
	return n == nil || v.Kind() == reflect.Pointer && v.IsNil()
}

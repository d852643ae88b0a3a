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
}

// run is the state of one optimization.
type run struct {
	ctx     context.Context
	options Options
	// patience bounds both the firings at one place and the depth of the plan. Rules that end stay far below it.
	patience int

	batch   batch
	settled map[plan.Node]plan.Node            // what the batch made of each node that it has finished
	earlier map[string]map[plan.Node]plan.Node // settled, by batch, so that a second run visits only what changed
	path    []ancestor
	fired   []string
	reasons []string // of the rule being tried

	// readsPartitionID says that the plan can see which partition a row is in.
	readsPartitionID bool
	added            exprSet // the conditions that have been inferred
	longPushes       int

	// Nodes and expressions are immutable, so what is learnt of one holds for the whole run.
	traits    *trait.Cache
	stable    map[string]map[*plan.Call]bool // by rule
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
	r := &run{
		ctx: ctx, options: options,
		earlier: map[string]map[plan.Node]plan.Node{}, added: exprSet{},
		traits: trait.NewCache(), stable: map[string]map[*plan.Call]bool{},
		facts: facts.New(), estimates: estimate.New(),
	}
	seen := map[plan.Node]bool{}
	for pending := []plan.Node{root}; len(pending) > 0; {
		n := pending[len(pending)-1]
		if pending = pending[:len(pending)-1]; isMissing(n) {
			return nil, errors.New("the plan is missing a node")
		}
		if !seen[n] {
			seen[n], pending = true, append(pending, n.Inputs()...)
			r.readsPartitionID = r.readsPartitionID || readsPartitionID(n)
		}
	}
	r.patience = 500 + 10*len(seen)
	return r, nil
}

func readsPartitionID(n plan.Node) bool {
	return slices.ContainsFunc(inspect.Exprs(n), func(e plan.Expr) bool { return plan.IsVolatile(e) && scalar.Calls(e, plan.OpPartitionID) })
}

// rows estimates the rows of a node.
func (r *run) rows(n plan.Node) float64 { return r.estimates.Of(n).Rows }

func (r *run) runBatch(b batch, root plan.Node) (_ plan.Node, err error) {
	if r.earlier[b.name] == nil {
		r.earlier[b.name] = map[plan.Node]plan.Node{}
	}
	r.batch, r.settled, r.fired = b, r.earlier[b.name], nil
	if !b.atRoot {
		return r.settle(root)
	}
	for _, rule := range b.rules {
		if root, err = r.try(rule, root); err != nil {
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
			r.settled[start] = done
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
			r.settled[n] = n
		}
		n = next
	}
}

func (r *run) settleInputs(n plan.Node) (_ plan.Node, err error) {
	inputs := slices.Clone(n.Inputs())
	for i, input := range inputs {
		r.path = append(r.path, ancestor{n, inputs, i})
		if inputs[i], err = r.settle(input); err != nil {
			return nil, err
		}
		r.path = r.path[:len(r.path)-1]
	}
	return inspect.WithInputs(n, inputs...)
}

func (r *run) fireFirst(n plan.Node) (plan.Node, error) {
	for _, rule := range r.batch.rules {
		if next, err := r.try(rule, n); err != nil || next != n {
			return next, err
		}
	}
	return n, nil
}

// try applies a rule to one node, and holds it to its promise.
func (r *run) try(rule Rule, n plan.Node) (plan.Node, error) {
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

// Package rules turns a logical plan into a physical one: it rewrites the plan, lowers it, and has package
// distribution place its exchanges. [Optimize] does all three. Nothing here keeps state between calls, so plans
// may be optimized from several goroutines at once.
//
// A [Rule] replaces one node by another with the same columns and rows. Named batches of rules run in turn, each
// until none of its rules fires. Every built-in rule keeps three further promises:
//
//   - A query that ran without an error still does. An expression that can fail, such as a division, is never
//     evaluated on a row that a filter or a join kept from it. The exception is a join key, which is computed
//     on its side's rows even if the other side has none. A rewrite may remove an error.
//   - partition_id() keeps its value, and a volatile function is never folded, copied or moved.
//   - A Repartition stays where its layout can be seen.
package rules

import "github.com/unshuffle-go/unshuffle/plan"

// Rule is a named rewrite. Build one with [New].
type Rule struct {
	name, summary string
	// apply returns the node itself when it has nothing to do.
	apply func(*run, plan.Node) (plan.Node, error)
	// concerns has every kind of node on which it may do something.
	concerns kinds
}

// kinds is a set of the commonest types of node, so that most rules are passed over without a call.
type kinds uint8

const (
	scans kinds = 1 << iota
	filters
	projects
	joins
	aggregates
	exchanges
	otherNodes
	// withCalls is any node that has a call among its expressions.
	withCalls
)

func kindOf(node plan.Node) kinds {
	switch node.(type) {
	case *plan.Scan:
		return scans
	case *plan.Filter:
		return filters
	case *plan.Project:
		return projects
	case *plan.Join:
		return joins
	case *plan.Aggregate:
		return aggregates
	case *plan.Exchange:
		return exchanges
	}
	return otherNodes
}

// kindsOf returns the kinds that a node of type N may be.
func kindsOf[N plan.Node]() kinds {
	var sample N
	if plan.Node(sample) == nil { // N is an interface
		return ^withCalls
	}
	return kindOf(sample)
}

// New returns a rule that is tried on each node of type N, which may be an interface. The name stands in traces,
// errors and [Options.Disabled], and the summary says in a line what the rule does.
//
// rewrite returns its argument to leave it as it is. A replacement must have the same columns in the same order.
// The rule is tried again on what it returns, so it must not fire for ever.
func New[N plan.Node](name, summary string, rewrite func(N) (plan.Node, error)) Rule {
	if rewrite == nil {
		return Rule{name: name, summary: summary}
	}
	return define(name, summary, func(_ *run, n N) (plan.Node, error) { return rewrite(n) })
}

// define is New for a rule that needs to know more than its node.
func define[N plan.Node](name, summary string, rewrite func(*run, N) (plan.Node, error)) Rule {
	return Rule{name, summary, func(r *run, node plan.Node) (plan.Node, error) {
		if n, ok := node.(N); ok {
			return rewrite(r, n)
		}
		return node, nil
	}, kindsOf[N]()}
}

// Name returns the rule's name.
func (r Rule) Name() string { return r.name }

// Summary says in a line what the rule does.
func (r Rule) Summary() string { return r.summary }

// Step is one firing of a rule.
type Step struct {
	Rule string
	// Before and After are the whole plan.
	Before, After plan.Node
}

package share

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
)

// searchFor plans a merged subplan for its uses. If they all need rows together by some of the keys that it groups
// by, then to lay it out on those alone costs it no more, and saves each use an exchange.
func (s *sharer) searchFor(c *class) (plan.Node, error) {
	lowered, err := s.withLeaves(c.merged)
	if err != nil {
		return nil, err
	}
	plain, err := s.Search(lowered)
	keys := c.commonKeys()
	if err != nil || len(keys) == 0 || groupingKeys(lowered) <= len(keys) {
		return plain, err
	}
	const leastGroupsEach = 4
	rows := s.Estimator.Of(lowered)
	if rows.Groups(keys) < float64(leastGroupsEach*s.Workers) {
		return plain, nil
	}
	placed, err := s.Search(&together{lowered, keys})
	if err != nil {
		return nil, err
	}
	if placed = placed.Inputs()[0]; s.costOf(placed) < s.costOf(plain)+rows.Rows {
		return placed, nil
	}
	return plain, nil
}

// groupingKeys counts the keys of the aggregate that gives a plan its rows, if one does.
func groupingKeys(node plan.Node) int {
	switch n := node.(type) {
	case *plan.HashAggregate:
		return len(n.Keys())
	case *plan.Project, *plan.Filter:
		return groupingKeys(n.Inputs()[0])
	}
	return 0
}

// commonKeys returns the merged plan's columns that are among the keys of the next operator above every use.
func (c *class) commonKeys() (keys []plan.Expr) {
	for i, use := range c.uses {
		var own []plan.Expr
		for _, column := range use.node.Columns() {
			var merged plan.Expr = column
			if i > 0 {
				merged = c.names[i-1][column]
			}
			if isKeyAbove(use, column) && (i == 0 || slices.Contains(keys, merged)) {
				own = append(own, merged)
			}
		}
		keys = own
	}
	return keys
}

func isKeyAbove(f *form, c plan.Expr) bool {
	if f.parent == nil {
		return false
	}
	switch n := f.parent.node.(type) {
	case *plan.Filter:
		return isKeyAbove(f.parent, c)
	case *plan.Project:
		at := slices.Index(n.Exprs(), c)
		return at >= 0 && isKeyAbove(f.parent, n.Columns()[at])
	case *plan.Window:
		return slices.Contains(n.PartitionBy(), c)
	case *plan.HashAggregate:
		return slices.ContainsFunc(n.Keys(), func(key plan.Projection) bool { return key.Expr == c })
	case *plan.HashJoin:
		return slices.ContainsFunc(n.Spec().Keys, func(key plan.JoinKey) bool { return key.Left == c || key.Right == c })
	}
	return false
}

// together stands for a subplan's uses while it is planned.
type together struct {
	input plan.Node
	keys  []plan.Expr
}

func (t *together) Inputs() []plan.Node              { return []plan.Node{t.input} }
func (t *together) Columns() []*plan.Column          { return t.input.Columns() }
func (t *together) Requirements() []plan.Requirement { return []plan.Requirement{{Keys: t.keys}} }
func (t *together) String() string                   { return "sharing" }

func (t *together) WithInputs(inputs ...plan.Node) (plan.Node, error) {
	return &together{inputs[0], t.keys}, nil
}

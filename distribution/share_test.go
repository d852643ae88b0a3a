package distribution_test

import (
	"slices"
	"testing"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Where one Scan stands on both sides of a join, its columns above the join are those of the side that gives them.
func TestSharingKeepsTwoUsesOfOneScanApart(t *testing.T) {
	table := must(sessionWith(t, tables).Logical("scan a")).(*plan.Scan).Table()
	atGreatest := func(rows, measured *plan.Scan) plan.Node {
		measured = must(measured.WithColumns(measured.Column("v")))
		greatest := must(plan.NewMeasure("m", plan.Max, measured.Column("v")))
		one := plan.NewHashAggregate(must(plan.NewAggregate(measured, nil, greatest)))
		return must(plan.NewHashJoin(rows, one, plan.JoinSpec{Kind: plan.Semi, Keys: []plan.JoinKey{{Left: rows.Column("k"), Right: greatest.Column}}}))
	}
	both := plan.NewScan(table, "")
	root := must(plan.NewUnion(atGreatest(plan.NewScan(table, ""), plan.NewScan(table, "")), atGreatest(both, both)))
	enforced := must(distribution.Enforce(t.Context(), root, distribution.Options{TargetPartitions: 4}))
	uses := 0
	for node := range plan.Walk(enforced) {
		if use, ok := node.(*plan.Shared); ok {
			if uses++; !slices.Equal(use.Ordinals(), []int{0, 1}) {
				t.Errorf("%v takes the columns %v of its subplan", use, use.Ordinals())
			}
		}
	}
	if uses != 2 {
		t.Errorf("want two uses of one subplan:\n%s", plan.Format(enforced))
	}
}

package rules_test

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/plantest"
	"github.com/unshuffle-go/unshuffle/rules"
)

// Each rule has a golden file in which it fires on every plan, and one in which it fires on none.
// This holds however the files' output is updated.
func TestEachRuleFiresOnlyWhereItShould(t *testing.T) {
	for _, rule := range rules.Builtin() {
		if name := rule.Name(); name == "PushSemiJoin" || name == "PushSmallJoin" {
			continue // other names for a part of OrderJoins
		}
		for file, want := range map[string]bool{"fires": true, "kept": false} {
			t.Run(rule.Name()+"/"+file, func(t *testing.T) {
				plans := 0
				optimize := func(ctx context.Context, logical plan.Node, options rules.Options) (plan.Node, error) {
					fired := false
					options.Trace = func(step rules.Step) { fired = fired || step.Rule == rule.Name() }
					physical, err := rules.Optimize(ctx, logical, options)
					if plans++; err != nil || fired != want {
						t.Errorf("fired = %v, want %v (error: %v), on\n%s", fired, want, err, plan.Format(logical))
					}
					return physical, err
				}
				plantest.RunFile(t, filepath.Join("../testdata/plans/rules", rule.Name(), file+".plan"), plantest.Options{Optimize: optimize})
				if plans == 0 {
					t.Error("the file optimizes no plan")
				}
			})
		}
	}
}

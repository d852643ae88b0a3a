package oracle

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

func TestRandomPlansSurviveSubstrait(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+slow.Cases(*plans/4); seed++ {
		trial := NewTrial(seed)
		physical, err := rules.Optimize(t.Context(), trial.root.node, trial.Options)
		if err == nil {
			err = runExported(t.Context(), trial, physical, substrait.Export)
		}
		if err == nil {
			err = runExported(t.Context(), trial, trial.root.node, substrait.ExportPortable)
		}
		if err != nil {
			t.Errorf("-seed %d -plans 4: %v\n%s", seed, err, trial.describe(trial.root, physical))
		}
	}
}

func runExported(ctx context.Context, trial *Trial, physical plan.Node, export func(plan.Node) ([]byte, error)) error {
	var catalog substrait.Catalog
	for n := range plan.Walk(physical) {
		if scan, ok := n.(*plan.Scan); ok && !slices.Contains(catalog.Tables, scan.Table()) {
			catalog.Tables = append(catalog.Tables, scan.Table())
		}
	}
	data, err := export(physical)
	if err != nil {
		// These are all that Substrait cannot say.
		for _, refusal := range []string{"a list that is not written out", "which is no whole number", "partition_id(), with no exchanges"} {
			if strings.Contains(err.Error(), refusal) {
				return nil
			}
		}
		return err
	}
	logical, err := substrait.Import(data, catalog)
	if err != nil {
		return err
	}
	if physical, err = rules.Optimize(ctx, logical, trial.Options); err != nil {
		return err
	}
	got, err := collect(ctx, physical, exec.Options{})
	if err != nil {
		return err
	}
	return trial.root.admits(got)
}

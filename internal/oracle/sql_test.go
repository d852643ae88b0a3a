package oracle

import (
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

func TestRandomSQL(t *testing.T) {
	const mostFailures = 5
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+slow.Cases(*plans/4); seed++ {
		trial, err := NewSQLTrial(seed)
		if err == nil {
			_, err = trial.Run(t.Context())
		}
		if err != nil {
			t.Errorf("-seed %d -plans 4: %v", seed, err)
			if failures++; failures == mostFailures {
				t.FailNow()
			}
		}
	}
}

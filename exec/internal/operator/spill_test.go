package operator_test

import (
	"testing"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

// peakOf reads a stream, and returns its rows and the most that was held meanwhile.
func peakOf(f fixture, s stream.Stream) (rows, peak int64) {
	defer s.Close()
	if err := stream.Each(f.Context(), s, func(batch arrow.RecordBatch) error {
		rows, peak = rows+batch.NumRows(), max(peak, f.env.Budget.Used())
		return nil
	}); err != nil {
		f.Fatal(err)
	}
	return rows, peak
}

func TestLargeInputsSpillAndStayNearTheLimit(t *testing.T) {
	slow.Skip(t)
	const limit, rows = 512 << 10, 100_000
	for name, spread := range map[string]int64{"many keys": rows, "a hot key": 1} {
		f, unlimited := newFixture(t, 0, limit), newFixture(t, 0, 0)
		large, small := f.table(int64Type, rows, spread), f.table(int64Type, 5, spread)
		join := must(plan.NewHashJoin(small.node, large.node, plan.JoinSpec{Kind: plan.Full, Keys: []plan.JoinKey{{Left: small.k, Right: large.k}}}))
		distinct := must(plan.NewMeasure("n", plan.Count, large.k))
		distinct.Distinct = true
		aggregate := func(m plan.Measure) func(fixture) stream.Stream {
			node := plan.NewHashAggregate(must(plan.NewAggregate(large.node, plan.Keep(large.node.Columns()...), m)))
			return func(f fixture) stream.Stream { return operator.Aggregate(node, f.stream(large), f.env) }
		}
		for kind, open := range map[string]func(fixture) stream.Stream{
			"join":     func(f fixture) stream.Stream { return operator.Join(join, f.stream(small), f.stream(large), f.env) },
			"count":    aggregate(must(plan.NewMeasure("n", plan.Count))),
			"distinct": aggregate(distinct),
		} {
			want, whole := peakOf(unlimited, open(unlimited))
			spilled := f.env.Spill.Batches()
			if got, peak := peakOf(f, open(f)); got != want || whole > limit && (peak > 2*limit || f.env.Spill.Batches() == spilled) {
				t.Errorf("%s, %s: %d rows of %d, in %d bytes where the whole takes %d", kind, name, got, want, peak, whole)
			}
		}
	}
}

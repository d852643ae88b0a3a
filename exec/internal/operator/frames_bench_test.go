package operator_test

import (
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/operator"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A frame a thousand times as wide must cost only a few more levels of the tree.
func BenchmarkFrameRatios(b *testing.B) {
	const narrow, wide, mostRatio = 100, 100_000, 5
	env := operator.Env{Allocator: memory.DefaultAllocator, Budget: stream.NewBudget(0)}
	input, open := shuffledKeys(1, 1)
	for _, f := range []plan.MeasureFunc{plan.Sum, plan.Min, "stddev_samp", "median"} {
		elapsed := func(b *testing.B, width int) float64 {
			frame := plan.Frame{Unit: plan.FrameRows, Start: boundAt(-width), End: boundAt(0)}
			node, start := must(plan.NewWindow(input.node, nil, nil, framed(frame, f, input.v))), time.Now()
			if err := failure(b.Context(), operator.Window(node, open(), env)); err != nil {
				b.Fatal(err)
			}
			return time.Since(start).Seconds()
		}
		b.Run(string(f), func(b *testing.B) {
			var narrowTime, wideTime float64
			for b.Loop() {
				narrowTime, wideTime = narrowTime+elapsed(b, narrow), wideTime+elapsed(b, wide)
			}
			if b.ReportMetric(wideTime/narrowTime, "wide/narrow"); wideTime > mostRatio*narrowTime {
				b.Errorf("a frame of %d rows takes %.1f times as long as one of %d", wide, wideTime/narrowTime, narrow)
			}
		})
	}
}

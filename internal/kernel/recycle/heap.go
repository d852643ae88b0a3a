package recycle

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// leastHeap is how far the heap may grow before it is collected. By default that is 4 MB, which a query passes many times.
const leastHeap = 64 << 20

// PrepareHeap tunes the whole process for queries, and so is for a program to call as it starts, not for a library.
// A memory limit still has the collector run sooner.
func PrepareHeap() {
	if os.Getenv("GOGC") != "" {
		return
	}
	// The advice outlasts the block, so whatever later takes its place costs one page fault where it would cost 512.
	debug.SetGCPercent(-1)
	preferHugePages(make([]byte, 2*leastHeap))
	runtime.GC()
	pace(struct{}{})
}

// pace lets the heap double, or reach leastHeap, and does so again after each collection.
func pace(struct{}) {
	const defaultLeastHeap = 4 << 20 // which the runtime scales by the percentage
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(int(max(100*leastHeap/max(live[0].Value.Uint64(), defaultLeastHeap), 200) - 100))
	runtime.AddCleanup(new(*byte), pace, struct{}{})
}

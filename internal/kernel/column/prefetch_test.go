package column

import "testing"

func TestPrefetcherSpreadsABatchOverItsSteps(t *testing.T) {
	const rows = 8192
	offsets := make([]int32, rows+1)
	for i := range offsets {
		offsets[i] = int32(7 + 13*i)
	}
	flat := &Flat{rows: rows, columns: []flatColumn{
		{width: 8, data: make([]byte, 8*rows)},
		{offsets: make([]int32, rows+1)}, // empty strings
		{offsets: offsets, data: make([]byte, offsets[rows])},
	}}
	var p Prefetcher
	for _, steps := range []int{1, 2, 7, 257} {
		p.Start(flat, steps)
		taken := 0
		for ; p.next < len(p.buffers) && taken <= steps; taken++ {
			p.Step()
		}
		if taken > steps || taken < steps*9/10 {
			t.Errorf("a batch divided over %d steps took %d", steps, taken)
		}
	}
}

package column

import (
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

// A buffer larger than cacheBytes would leave the cache before it was used.
const cacheBytes = 1 << 20

// A Prefetcher brings a batch into the cache a little at a time, so that memory is busy while its caller computes.
// The zero value has nothing to fetch.
type Prefetcher struct {
	buffers     [][]byte
	next, share int
}

// Start divides the batch over about the given number of calls of Step.
func (p *Prefetcher) Start(f *Flat, steps int) {
	p.Stop()
	total := 0
	add := func(b []byte) {
		if len(b) <= cacheBytes {
			p.buffers, total = append(p.buffers, b), total+len(b)
		}
	}
	for _, c := range f.columns {
		if c.width > 0 {
			add(c.data)
		} else {
			add(arrow.GetBytes(c.offsets))
			add(c.data[c.offsets[0]:c.offsets[f.rows]])
		}
	}
	p.share = (total/steps + cacheline.Size) &^ (cacheline.Size - 1)
}

// Step fetches the next share.
func (p *Prefetcher) Step() {
	for left := p.share; left > 0 && p.next < len(p.buffers); p.next++ {
		b := p.buffers[p.next]
		if len(b) > left {
			cacheline.Prefetch(b[:left])
			p.buffers[p.next] = b[left:]
			return
		}
		cacheline.Prefetch(b)
		left -= len(b)
	}
}

// Stop lets go of the batch.
func (p *Prefetcher) Stop() {
	clear(p.buffers)
	p.buffers, p.next = p.buffers[:0], 0
}

// warm reads values from memory in order, which is quicker than a gather's first touch of each line.
func warm[T any](values []T) {
	var v T
	if size := len(values) * int(unsafe.Sizeof(v)); size <= cacheBytes {
		cacheline.Touch(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), size))
	}
}

package hash

import (
	"math"

	"github.com/unshuffle-go/unshuffle/internal/kernel/cacheline"
)

const (
	// shortString bounds the strings that scalar code takes in order of length.
	shortString = 32
	// worthOrdering is the fewest strings among which enough lengths repeat.
	worthOrdering = 48
	bucketCount   = 128
)

// buckets sorts up to maxLanes items by a small key. Each bucket is a linked list, which unlike a
// counting sort has no chain of dependent stores when keys repeat. Links are an item plus one.
type buckets struct {
	head [bucketCount]uint16
	next [maxLanes]uint16
}

func (b *buckets) add(key, item int) {
	head := &b.head[uint(key)%bucketCount]
	b.next[uint(item)%maxLanes], *head = *head, uint16(item+1)
}

// take empties one bucket onto the end of items, last added first.
func (b *buckets) take(key int, items []uint16) []uint16 {
	for link := b.head[key]; link != 0; link = b.next[(link-1)%maxLanes] {
		items = append(items, link-1)
	}
	b.head[key] = 0
	return items
}

// A lengthOrder holds lanes by the length of their strings. In scalar code a short string costs
// most where its branches are mispredicted, and among equal lengths they are not.
type lengthOrder struct {
	counts [shortString]int
	lanes  [shortString][maxLanes + 8]placedLane // padded, so that the rows fall in different cache sets
}

type placedLane struct{ lane, start uint32 }

// take removes and returns the lanes of one length, the last twice if their number is odd.
func (o *lengthOrder) take(length int) []placedLane {
	count := o.counts[length]
	o.counts[length] = 0
	if count%2 != 0 {
		o.lanes[length][count] = o.lanes[length][count-1]
		count++
	}
	return o.lanes[length][:count]
}

// orderByLength puts in s.order the live lanes whose strings are short and well formed, and in s.rest the others.
func (s *leafScratch) orderByLength(n int, column *node, at selection) {
	cacheline.Touch(column.upcoming[:min(len(column.upcoming), n*shortString)])
	column.upcoming = nil
	s.rest = *at.live
	if n < worthOrdering || column.meanLength() >= shortString {
		return
	}
	s.rest = mask{}
	offsets, size, o := as[uint32](column.values)[at.base:], uint32(min(len(column.data), math.MaxInt32)), &s.order
	for lane := range at.live.lanes(n) {
		p := at.pos[uint(lane)%maxLanes]
		start, end := offsets[p], offsets[p+1]
		length := end - start
		if length >= shortString || start >= size || end > size {
			s.rest.set(lane)
			continue
		}
		count := o.counts[length]
		o.counts[length] = count + 1
		o.lanes[length][uint(count)%maxLanes] = placedLane{uint32(lane), start}
	}
}

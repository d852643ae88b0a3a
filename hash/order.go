package hash

const (
	// shortString bounds the strings that scalar code takes in order of length.
	shortString = 64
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

// orderByLength puts in s.buckets and s.starts the live lanes whose strings are short and well formed,
// and in s.rest the others. It returns a bit for each length found. In scalar code a short string costs
// most where its branches are mispredicted, and among equal lengths they are not.
func (s *leafScratch) orderByLength(n int, column *node, at selection) (lengths uint64) {
	touch(s, column.upcoming[:min(len(column.upcoming), n*shortString)])
	column.upcoming = nil
	if n < worthOrdering || column.meanLength() >= shortString/2 {
		s.rest = *at.live
		return 0
	}
	offsets, size := as[int32](column.values)[at.base:], len(column.data)
	for lane, p := range at.pos[:n] {
		start, end := offsets[p], offsets[p+1]
		length := end - start
		if start|end < 0 || int(end) > size {
			length = shortString
		}
		s.starts[lane], s.lengths[lane] = int(start), length
	}
	s.rest = mask{}
	for lane := range at.live.lanes(n) {
		if length := uint(s.lengths[lane%maxLanes]); length < shortString {
			s.buckets.add(int(length), lane)
			lengths |= 1 << length
		} else {
			s.rest.set(lane)
		}
	}
	return lengths
}

// touch is the portable way to warm the cache. It keeps what it read so that the compiler keeps the loads.
func touch(s *leafScratch, b []byte) {
	var sum byte
	for i := 0; i < len(b); i += 64 {
		sum += b[i]
	}
	s.touched = sum
}

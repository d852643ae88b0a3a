package hash

// shortString bounds the strings that are hashed together whatever their lengths.
const shortString = 64

// A lengthOrder holds lanes by the length of their strings. In scalar code a string
// costs most where its branches are mispredicted, and among equal lengths they are not.
type lengthOrder struct {
	counts [shortString]uint16
	lanes  [shortString][maxLanes + 32]uint16 // padded, so that the rows fall in different cache sets
}

func (o *lengthOrder) add(length, lane int) {
	o.lanes[length][o.counts[length]] = uint16(lane)
	o.counts[length]++
}

// take removes and returns the lanes of one length.
func (o *lengthOrder) take(length int) []uint16 {
	lanes := o.lanes[length][:o.counts[length]]
	o.counts[length] = 0
	return lanes
}

// orderByLength fills s.order and s.starts with the live lanes whose strings are short
// and well formed, and s.rest with the others. It returns a bit for each length found.
func (s *leafScratch) orderByLength(n int, column *node, at selection) (lengths uint64) {
	s.rest = mask{}
	touch(s, column.upcoming[:min(len(column.upcoming), n*shortString)])
	column.upcoming = nil
	offsets, size := as[int32](column.values)[at.base:], len(column.data)
	for lane := range at.live.lanes(n) {
		p := at.pos[lane]
		start, end := int(offsets[p]), int(offsets[p+1])
		length := end - start
		if start|end < 0 || uint(length) >= shortString || end > size {
			s.rest.set(lane)
			continue
		}
		s.starts[lane] = start
		s.order.add(length, lane)
		lengths |= 1 << (length & 63)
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

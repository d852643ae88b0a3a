package hash

import "github.com/apache/arrow-go/v18/arrow"

// A walker takes lanes down a tree of nodes to the kernels. It owns all the
// working memory of one call.
type walker[H state] struct {
	*kernels[H]
	tree   tree
	roots  []*node
	err    error // the first bad offset or index; lanes that meet one go no further
	leaf   leafScratch
	masks  stack[mask]
	places stack[positions]
	lists  stack[listScratch[H]]
	sweeps uint64
	// postponed holds the longest rows of a list column until there are enough to share passes.
	postponed rows
	root      *node
}

// leafScratch is the working memory of a leaf. Leaves do not nest, so one is enough.
type leafScratch struct {
	ints     [maxLanes]uint32
	longs    [maxLanes]uint64
	starts   positions
	lengths  [maxLanes]int32
	integers [maxLanes*bigIntegerSize + shortString]byte
	rest     mask
	spans    [maxLanes]span
	buckets  buckets
	order    lengthOrder
	members  [maxLanes]uint16
}

// A span is the byte string of one lane. Kernels may read up to its capacity.
type span struct {
	bytes []byte
	lane  int
}

// A stack lends one value to each level of nesting, and keeps them for reuse.
type stack[T any] struct {
	items []*T
	depth int
}

func (s *stack[T]) push() *T {
	if s.depth == len(s.items) {
		s.items = append(s.items, new(T))
	}
	s.depth++
	return s.items[s.depth-1]
}

func (s *stack[T]) pop() { s.depth-- }

func (w *walker[H]) reset() {
	w.tree.reset()
	w.roots, w.err = w.roots[:0], nil
}

func (w *walker[H]) fail(n *node, p int, problem string) {
	if w.err == nil {
		w.err = n.malformed("element %d %s", p, problem)
	}
}

const (
	badBytes = "has offsets outside its data"
	badList  = "has offsets outside its child"
	badIndex = "has an index outside its dictionary"
)

func (w *walker[H]) foldColumn(root *node, hashes []H) {
	w.root = root
	for row := 0; row < len(hashes) && w.err == nil; row += maxLanes {
		w.fold(root, hashes[row:min(row+maxLanes, len(hashes))], dense(row))
		if waiting := w.postponed.count; waiting > 0 && (waiting > maxLanes/2 || row+maxLanes >= len(hashes) || w.err != nil) {
			w.foldPostponed(root.leaf(), hashes)
		}
	}
}

// fold hashes one element of n into each live lane.
func (w *walker[H]) fold(n *node, h []H, at selection) {
	if n.valid.bytes == nil {
		w.foldValid(n, h, at)
		return
	}
	live := w.masks.push()
	live.narrow(at, len(h), n.valid, n.cache)
	switch live.count(len(h)) {
	case 0:
	case len(h):
		w.foldValid(n, h, at.only(allLive))
	default:
		w.foldValid(n, h, at.only(live))
	}
	w.masks.pop()
}

// foldValid is fold once no live lane is null.
func (w *walker[H]) foldValid(n *node, h []H, at selection) {
	s := &w.leaf
	switch n.kind {
	case kindNothing:
	case kindInt:
		w.ints(h, as[uint32](n.values), at, 1)
	case kindLong:
		w.longs(h, as[uint64](n.values), at, 1)
	case kindToInt:
		n.toInts(s.ints[:], at.base, at.pos[:len(h)])
		w.ints(h, s.ints[:], dense(0).only(at.live), 1)
	case kindToLong:
		n.toLongs(s.longs[:], at.base, at.pos[:len(h)])
		w.longs(h, s.longs[:], dense(0).only(at.live), 1)
	case kindString:
		w.shortStrings(s, h, n, at)
		if rest := s.rest.count(len(h)); w.width > 1 && rest >= w.width {
			w.foldBytes(n, h, at.only(&s.rest))
		} else if rest > 0 {
			w.foldStrings(n, h, at.only(&s.rest))
		}
	case kindLargeString, kindStringView, kindFixedBytes, kindBigInteger:
		w.foldBytes(n, h, at)
	case kindStruct:
		for field := n.child; field != nil; field = field.next {
			w.fold(field, h, at)
		}
	case kindList, kindListView, kindFixedList:
		w.foldLists(n, h, at)
	case kindDictionary:
		w.foldDictionary(n, h, at)
	case kindRunEnd:
		w.foldRunEnd(n, h, at)
	}
}

// foldStrings is the plain loop.
func (w *walker[H]) foldStrings(n *node, h []H, at selection) {
	offsets := as[int32](n.values)[at.base:]
	for lane := range at.live.lanes(len(h)) {
		p := at.pos[lane]
		b, ok := between(n.data, int64(offsets[p]), int64(offsets[p+1]))
		if !ok {
			w.fail(n, at.base+p, badBytes)
		}
		if isMurmur3(h[lane]) {
			h[lane] = H(murmurBytes(uint32(h[lane]), b))
		} else {
			h[lane] = H(xxBytes(uint64(h[lane]), b))
		}
	}
}

func (w *walker[H]) foldBytes(n *node, h []H, at selection) {
	s := &w.leaf
	count := 0
	for lane := range at.live.lanes(len(h)) {
		p := at.base + at.pos[lane]
		b, ok := n.bytesAt(p, s.integers[lane*bigIntegerSize:])
		if !ok {
			w.fail(n, p, badBytes)
		}
		s.spans[count] = span{b, lane}
		count++
	}
	w.spans(s, h, s.spans[:count])
	clear(s.spans[:count])
}

func (w *walker[H]) foldDictionary(n *node, h []H, at selection) {
	indices := w.places.push()
	defer w.places.pop()
	clear(indices[:len(h)]) // the index under a null may be anything
	found := false
	for lane := range at.live.lanes(len(h)) {
		p := at.base + at.pos[lane]
		var index int64
		if n.id == arrow.INT32 {
			index = entry(n.values, 4, p)
		} else {
			index = n.integer(p)
		}
		if uint64(index) >= uint64(n.child.length) {
			w.fail(n, p, badIndex)
			return
		}
		indices[lane], found = int(index), true
	}
	if found {
		w.fold(n.child, h, selection{pos: indices, live: at.live})
	}
}

func (w *walker[H]) foldRunEnd(n *node, h []H, at selection) {
	runs := w.places.push()
	var run, start, end int
	for lane, pos := range at.pos[:len(h)] {
		if p := at.base + pos; p < start || p >= end {
			run, end = n.runOf(p, run+1)
			start = p
		}
		runs[lane] = run
	}
	w.fold(n.child, h, selection{pos: runs, live: at.live})
	w.places.pop()
}

// runOf returns the run that holds element p, and the element at which it ends. It tries
// guess first. Even if the run ends are out of order, the run exists and ends after p.
func (n *node) runOf(p, guess int) (run, end int) {
	target := int64(n.offset + p)
	low, high := 0, n.child.length-1
	if guess > 0 && guess <= high && n.integer(guess-1) <= target && target < n.integer(guess) {
		low, high = guess, guess
	}
	for low < high {
		if middle := low + (high-low)/2; n.integer(middle) > target {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return high, int(min(n.integer(high)-int64(n.offset), int64(n.length)))
}

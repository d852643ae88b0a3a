package hash

// minIntegerLanes stands for kernels.minLanes where the elements are integers without nulls.
const minIntegerLanes = 4

// listScratch is the working memory of one level of lists.
type listScratch[H state] struct {
	rows    rows
	order   [maxLanes]uint16 // of rows, from longest to shortest
	buckets buckets

	// The lanes of a pass over ragged lists.
	h    [maxLanes]H
	pos  positions
	live mask

	spaced positions // multiples of stride, of which the first filled are set
	stride int
	filled int
}

// foldLists hashes one list into each live lane.
func (w *walker[H]) foldLists(n *node, h []H, at selection) {
	leaf := n.leaf()
	if leaf.kind == kindNothing {
		return
	}
	// Passes would visit each element of a run, where a row can skip a run of nulls.
	if len(h) < max(w.lanesFor(leaf), w.width) || leaf.kind == kindRunEnd {
		w.foldEachRow(n, h, at)
		return
	}
	s := w.lists.push()
	defer w.lists.pop()
	start, length, uniform := n.uniformLists(leaf, at, len(h))
	switch {
	case uniform && len(h)&(w.width-1) == 0:
		w.foldUniform(s, leaf, h, start, length)
	case !uniform && len(h) < 2*w.lanesFor(leaf): // most passes would have too few lanes
		w.foldEachRow(n, h, at)
	default:
		w.findElements(&s.rows, n, leaf, at, len(h))
		// Only a whole column's rows can wait: anywhere else, more is about to be folded into them.
		firstRow := -1
		if n == w.root {
			firstRow = at.base
		}
		w.foldRagged(s, &s.rows, leaf, h, firstRow)
	}
}

func (w *walker[H]) foldEachRow(n *node, h []H, at selection) {
	for lane := range at.live.lanes(len(h)) {
		p := at.base + at.pos[lane]
		h[lane] = w.foldValidRow(n, h[lane], p, p+1)
	}
}

// lanesFor returns the fewest lanes that are worth a pass over leaf.
func (k *kernels[H]) lanesFor(leaf *node) int {
	if leaf.isPlainInteger() {
		return minIntegerLanes
	}
	return k.minLanes
}

// isPlainInteger reports whether a kernel can run along consecutive elements of n by itself.
func (n *node) isPlainInteger() bool {
	return (n.kind == kindInt || n.kind == kindLong) && n.valid.bytes == nil
}

// leaf returns the node whose elements the passes over list n take.
func (n *node) leaf() *node {
	leaf := n.child
	for leaf.isContiguousList() {
		leaf = leaf.child
	}
	return leaf
}

// isContiguousList reports whether consecutive lists of n are one range of its child.
// The boundaries between lists add nothing to a hash, so such a level can be passed through.
func (n *node) isContiguousList() bool {
	return (n.kind == kindList || n.kind == kindFixedList) && n.valid.bytes == nil
}

// elements returns the range of n's child that lists start up to end cover.
// For a list view that must be a single list.
func (w *walker[H]) elements(n *node, start, end int) (from, to int) {
	if n.kind == kindFixedList {
		return start * n.width, end * n.width
	}
	first, last := entry(n.values, n.width, start), int64(0)
	if n.kind == kindListView {
		last = first + entry(n.data, n.width, start)
	} else {
		last = entry(n.values, n.width, end)
	}
	if first < 0 || first > last || last > int64(n.child.length) {
		w.fail(n, start, badList)
		return 0, 0
	}
	return int(first), int(last)
}

// uniformLists reports whether the lanes hold adjacent lists with the same number of
// elements of leaf, and if so the first element and that number.
func (n *node) uniformLists(leaf *node, at selection, lanes int) (start, length int, ok bool) {
	if !at.isDense() || at.live != allLive || n.kind == kindListView {
		return 0, 0, false
	}
	start, length, ok = at.base, 1, true
	for ; n != leaf && ok && length > 0; n = n.child {
		switch {
		case n.kind == kindFixedList:
			start, length = start*n.width, length*n.width
		case n.width == 4:
			start, length, ok = evenlySpaced(as[int32](n.values)[start:][:lanes*length+1], lanes, length, n.child.length)
		default:
			start, length, ok = evenlySpaced(as[int64](n.values)[start:][:lanes*length+1], lanes, length, n.child.length)
		}
	}
	return start, length, ok
}

// evenlySpaced reports whether every stride-th offset rises by one step, from 0 or more to at most limit.
func evenlySpaced[O int32 | int64](offsets []O, steps, stride, limit int) (first, step int, ok bool) {
	want, last := offsets[0], offsets[len(offsets)-1]
	if want < 0 || last < want || int64(last) > int64(limit) {
		return 0, 0, false
	}
	rise := (last - want) / O(steps)
	first, rest, wrong := int(want), offsets, O(0)
	for ; stride == 1 && len(rest) > 4 && wrong == 0; rest = rest[4:] {
		wrong = (rest[0] ^ want) | (rest[1] ^ (want + rise)) | (rest[2] ^ (want + 2*rise)) | (rest[3] ^ (want + rise + 2*rise))
		want += 4 * rise
	}
	for i := 0; uint(i) < uint(len(rest)) && wrong == 0; i += stride {
		wrong = rest[i] ^ want
		want += rise
	}
	return first, int(rise), wrong == 0
}

// foldUniform needs no sorting and no copy of the hashes: lane i is row i in every pass.
func (w *walker[H]) foldUniform(s *listScratch[H], leaf *node, h []H, start, length int) {
	switch length {
	case 0:
		return
	case 1:
		w.fold(leaf, h, dense(start))
		return
	}
	if need := min(len(h), w.passLanes); s.stride != length || s.filled < need {
		s.spaced.spaced(need, length)
		s.stride, s.filled = length, need
	}
	for len(h) > 0 {
		lanes := min(len(h), w.passLanes)
		next := start + lanes*length
		w.sweeps++
		w.passes(leaf, h[:lanes], selection{start, &s.spaced, allLive, w.sweeps}, length, &upcoming{next, lanes})
		h, start = h[lanes:], next
	}
}

// upcoming is the elements that will be hashed next. Passes stride through memory in a way that the
// processor cannot foresee, so each pass asks for its share of them.
type upcoming struct{ next, perPass int }

// warmUp takes the next share of elements of n.
func (w *walker[H]) warmUp(n *node, u *upcoming) {
	if from, to := u.next, min(u.next+u.perPass, n.length); from >= 0 && from < to {
		w.warmRange(n, from, to)
		u.next = to
	}
}

func (w *walker[H]) warmRange(n *node, from, to int) {
	switch n.kind {
	case kindStruct:
		for field := n.child; field != nil; field = field.next {
			w.warmRange(field, from, to)
		}
	case kindString:
		n.upcoming, _ = between(n.data, entry(n.values, 4, from), entry(n.values, 4, to))
		// The next share's offsets, which are needed to find its bytes.
		w.warm(n.values[to*n.width:][:min(to-from, n.length-to)*n.width])
	case kindInt, kindLong, kindToInt, kindToLong, kindStringView, kindFixedBytes, kindBigInteger:
		w.warm(n.values[from*n.width : to*n.width])
	default:
	}
}

// passes hashes count consecutive elements into each live lane.
func (w *walker[H]) passes(leaf *node, h []H, at selection, count int, next *upcoming) {
	switch {
	case leaf.isPlainInteger() && leaf.kind == kindInt:
		w.ints(h, as[uint32](leaf.values), at, count)
	case leaf.isPlainInteger():
		w.longs(h, as[uint64](leaf.values), at, count)
	default:
		for pass, lanes := 0, len(h); pass < count; pass++ {
			if count-pass > 2*lanes { // what comes next is more of the same rows, so the lanes take turns
				w.warmUp(leaf, &upcoming{at.base + at.pos[uint32(pass)%uint32(lanes)] + lanes, lanes})
			} else {
				w.warmUp(leaf, next)
			}
			w.fold(leaf, h, at)
			at.base++
		}
	}
}

package hash

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	// passLanes is the most lanes in a pass over list elements. The rows' elements
	// should stay in the first-level cache from one pass to the next.
	passLanes = 128
	// minLanes is the fewest lanes for which a pass beats finishing each row alone.
	minLanes = 4
	// countedLengths bounds the lengths that a counting sort puts in order.
	countedLengths = 128
)

// listScratch is the working memory of one level of lists.
type listScratch[H state] struct {
	// The rows that have elements: their lanes, their elements, and their order from longest to shortest.
	lane          [maxLanes]uint16
	start, length [maxLanes]int
	order         [maxLanes]uint16

	// The lanes of a pass.
	h    [maxLanes]H
	pos  positions
	live mask

	spaced positions // multiples of stride, of which the first filled are set
	stride int
	filled int
}

// foldLists hashes one list into each live lane.
func (w *walker[H]) foldLists(n *node, h []H, at selection) {
	leaf := n.child
	for leaf.isContiguousList() {
		leaf = leaf.child
	}
	if leaf.kind == kindNothing {
		return
	}
	// Passes would visit each element of a run, where a row can skip a run of nulls.
	if len(h) < minLanes || leaf.kind == kindRunEnd {
		for lane := range at.live.lanes(len(h)) {
			p := at.base + at.pos[lane]
			h[lane] = w.foldValidRow(n, h[lane], p, p+1)
		}
		return
	}
	s := w.lists.push()
	if start, length, ok := n.uniformLists(leaf, at, len(h)); ok && len(h)&(w.width-1) == 0 {
		w.foldUniform(s, leaf, h, start, length)
	} else {
		w.foldRagged(s, leaf, h, w.findElements(s, n, leaf, at, len(h)))
	}
	w.lists.pop()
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
			start, length, ok = evenlySpaced(arrow.GetData[int32](n.values)[start:][:lanes*length+1], length, n.child.length)
		default:
			start, length, ok = evenlySpaced(arrow.GetData[int64](n.values)[start:][:lanes*length+1], length, n.child.length)
		}
	}
	return start, length, ok
}

// evenlySpaced reports whether every stride-th offset rises by one step, from 0 or more to at most limit.
func evenlySpaced[O int32 | int64](offsets []O, stride, limit int) (first, step int, ok bool) {
	want, rise := offsets[0], offsets[stride]-offsets[0]
	if want < 0 || offsets[stride] < want {
		return 0, 0, false
	}
	for i := 0; uint(i) < uint(len(offsets)); i += stride {
		if offsets[i] != want || want < 0 {
			return 0, 0, false
		}
		want += rise
	}
	return int(offsets[0]), int(rise), int64(offsets[len(offsets)-1]) <= int64(limit)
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
	if need := min(len(h), passLanes); s.stride != length || s.filled < need {
		s.spaced.spaced(need, length)
		s.stride, s.filled = length, need
	}
	for lanes := range slices.Chunk(h, passLanes) {
		w.passes(leaf, lanes, selection{start, &s.spaced, allLive}, length)
		start += len(lanes) * length
	}
}

// passes hashes count consecutive elements into each live lane.
func (w *walker[H]) passes(leaf *node, h []H, at selection, count int) {
	switch {
	case leaf.kind == kindInt && leaf.valid.bytes == nil:
		w.ints(h, arrow.GetData[uint32](leaf.values), at, count)
	case leaf.kind == kindLong && leaf.valid.bytes == nil:
		w.longs(h, arrow.GetData[uint64](leaf.values), at, count)
	default:
		for range count {
			w.fold(leaf, h, at)
			at.base++
		}
	}
}

// findElements records in s the live lanes that have elements of leaf, and returns their number.
func (w *walker[H]) findElements(s *listScratch[H], n, leaf *node, at selection, lanes int) (rows int) {
	for lane := range at.live.lanes(lanes) {
		start := at.base + at.pos[lane]
		end := start + 1
		for level := n; level != leaf && start < end; level = level.child {
			start, end = w.elements(level, start, end)
		}
		s.lane[rows], s.start[rows], s.length[rows] = uint16(lane), start, end-start
		if start < end {
			rows++
		}
	}
	return rows
}

// sortByLength orders the rows from longest to shortest.
func (s *listScratch[H]) sortByLength(rows int) []uint16 {
	var next [countedLengths]uint16
	longest := 0
	for _, length := range s.length[:rows] {
		length = min(length, countedLengths-1)
		next[length]++
		longest = max(longest, length)
	}
	uncounted, place := next[countedLengths-1], uint16(0)
	for length := longest; length > 0; length-- {
		next[length], place = place, place+next[length]
	}
	for row, length := range s.length[:rows] {
		length = min(length, countedLengths-1)
		s.order[next[length]] = uint16(row)
		next[length]++
	}
	if uncounted > 1 {
		slices.SortFunc(s.order[:uncounted], func(a, b uint16) int { return cmp.Compare(s.length[b], s.length[a]) })
	}
	return s.order[:rows]
}

// foldRagged takes the rows longest first, so that those with elements left are always a prefix of the lanes.
func (w *walker[H]) foldRagged(s *listScratch[H], leaf *node, h []H, rows int) {
	for order := range slices.Chunk(s.sortByLength(rows), passLanes) {
		for i, row := range order {
			s.h[i], s.pos[i] = h[s.lane[row]], s.start[row]
		}
		left, done := len(order), 0
		for left >= minLanes {
			at := selection{done, &s.pos, allLive}
			padded := (left + w.width - 1) &^ (w.width - 1)
			if padded != left {
				at.live = s.live.first(left)
				for i := left; i < padded; i++ {
					s.pos[i] = s.pos[0] // dead lanes follow the longest row, whose elements exist
				}
			}
			shortest := s.length[order[left-1]]
			w.passes(leaf, s.h[:padded], at, shortest-done)
			for done = shortest; left > 0 && s.length[order[left-1]] == done; {
				left--
			}
		}
		for i, row := range order[:left] {
			s.h[i] = w.foldRow(leaf, s.h[i], s.start[row]+done, s.start[row]+s.length[row])
		}
		for i, row := range order {
			h[s.lane[row]] = s.h[i]
		}
	}
}

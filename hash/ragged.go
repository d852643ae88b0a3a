package hash

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	// A row is postponed when fewer than postponeBelow lanes are left, and it has more than postponeAbove elements to go.
	postponeBelow = 16
	postponeAbove = 8
)

// rows are hashes that have elements to take.
type rows struct {
	count               int
	hash, start, length [maxLanes]int // hash is an index into the hashes
}

// findElements sets r to the live lanes that have elements of leaf.
func (w *walker[H]) findElements(r *rows, n, leaf *node, at selection, lanes int) {
	count := 0
	if n.kind == kindList && n.width == 4 && n.child == leaf {
		offsets := as[int32](n.values)[at.base:]
		for lane := range at.live.lanes(lanes) {
			p := at.pos[lane]
			start, end := int(offsets[p]), int(offsets[p+1])
			if start < 0 || start > end || end > leaf.length {
				w.fail(n, at.base+p, badList)
				break
			}
			r.hash[count], r.start[count], r.length[count] = lane, start, end-start
			count += int(uint(start-end) >> (bits.UintSize - 1))
		}
		r.count = count
		return
	}
	for lane := range at.live.lanes(lanes) {
		start := at.base + at.pos[lane]
		end := start + 1
		for level := n; level != leaf && start < end; level = level.child {
			start, end = w.elements(level, start, end)
		}
		r.hash[count], r.start[count], r.length[count] = lane, start, end-start
		count += int(uint(start-end) >> (bits.UintSize - 1))
	}
	r.count = count
}

// sortByLength appends the rows to order, from longest to shortest.
func (r *rows) sortByLength(b *buckets, order []uint16) []uint16 {
	const lastBucket = bucketCount - 1 // holds every greater length too
	longest := 0
	for row := r.count - 1; row >= 0; row-- {
		length := min(r.length[row], lastBucket)
		b.add(length, row)
		longest = max(longest, length)
	}
	if order = b.take(lastBucket, order); len(order) > 1 {
		slices.SortFunc(order, func(x, y uint16) int { return cmp.Compare(r.length[y], r.length[x]) })
	}
	for length := longest; length > 0; length-- {
		order = b.take(length, order)
	}
	return order
}

// foldRagged takes the rows longest first, so that those with elements left are always a prefix
// of the lanes. If h[0] is row firstRow of the column, rather than -1, the last few may be postponed.
func (w *walker[H]) foldRagged(s *listScratch[H], r *rows, leaf *node, h []H, firstRow int) {
	if r.count == 0 {
		return
	}
	minLanes := w.lanesFor(leaf)
	next := upcoming{next: r.start[r.count-1] + r.length[r.count-1]}
	for sorted := r.sortByLength(&s.buckets, s.order[:0]); len(sorted) > 0; {
		order := sorted[:min(len(sorted), w.passLanes)]
		sorted = sorted[len(order):]
		for i, row := range order {
			s.h[i], s.pos[i] = h[r.hash[row]], r.start[row]
		}
		w.sweeps++
		sweep, left, done := w.sweeps, len(order), 0
		for left >= minLanes {
			shortest := r.length[order[left-1]]
			if left < postponeBelow && shortest-done > postponeAbove && firstRow >= 0 {
				break
			}
			at := selection{done, &s.pos, allLive, sweep}
			padded := (left + w.width - 1) &^ (w.width - 1)
			if padded != left {
				at.live = s.live.first(left)
				for i := left; i < padded; i++ {
					s.pos[i] = s.pos[0] // dead lanes follow the longest row, whose elements exist
				}
			}
			next.perPass = left
			w.passes(leaf, s.h[:padded], at, shortest-done, &next)
			for done = shortest; left > 0 && r.length[order[left-1]] == done; {
				left--
			}
		}
		for i, row := range order[:left] {
			start, length := r.start[row]+done, r.length[row]-done
			if p := &w.postponed; length > postponeAbove && firstRow >= 0 && p.count < maxLanes {
				p.hash[p.count], p.start[p.count], p.length[p.count] = firstRow+r.hash[row], start, length
				p.count++
			} else {
				s.h[i] = w.foldRow(leaf, s.h[i], start, start+length)
			}
		}
		for i, row := range order {
			h[r.hash[row]] = s.h[i]
		}
	}
}

func (w *walker[H]) foldPostponed(leaf *node, hashes []H) {
	w.foldRagged(w.lists.push(), &w.postponed, leaf, hashes, -1)
	w.lists.pop()
	w.postponed.count = 0
}

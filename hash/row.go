package hash

import "github.com/apache/arrow-go/v18/arrow"

// foldRow hashes the elements of n from start up to end into one row. It finishes
// the rows that are too few to fill lanes.
func (w *walker[H]) foldRow(n *node, h H, start, end int) H {
	if n.valid.bytes == nil {
		return w.foldValidRow(n, h, start, end)
	}
	for p := start; p < end; p++ {
		if n.valid.bit(p) != 0 {
			h = w.foldValidRow(n, h, p, p+1)
		}
	}
	return h
}

func (w *walker[H]) foldValidRow(n *node, h H, start, end int) H {
	s := &w.leaf
	switch n.kind {
	case kindNothing:
	case kindInt:
		return w.rowInts(h, arrow.GetData[uint32](n.values)[start:end])
	case kindLong:
		return w.rowLongs(h, arrow.GetData[uint64](n.values)[start:end])
	case kindToInt:
		for ; start < end; start += maxLanes {
			count := min(end-start, maxLanes)
			n.toInts(s.ints[:], start, consecutive[:count])
			h = w.rowInts(h, s.ints[:count])
		}
	case kindToLong:
		for ; start < end; start += maxLanes {
			count := min(end-start, maxLanes)
			n.toLongs(s.longs[:], start, consecutive[:count])
			h = w.rowLongs(h, s.longs[:count])
		}
	case kindString, kindLargeString, kindStringView, kindFixedBytes, kindBigInteger:
		for p := start; p < end; p++ {
			b, ok := n.bytesAt(p, s.integers[:])
			if !ok {
				w.fail(n, p, badBytes)
			}
			h = w.rowBytes(h, b)
		}
	case kindStruct:
		for p := start; p < end; p++ {
			for field := n.child; field != nil; field = field.next {
				if field.valid.bytes == nil || field.valid.bit(p) != 0 {
					h = w.foldValidRow(field, h, p, p+1)
				}
			}
		}
	case kindList, kindFixedList:
		if start < end {
			from, to := w.elements(n, start, end)
			h = w.foldRow(n.child, h, from, to)
		}
	case kindListView:
		for p := start; p < end; p++ {
			from, to := w.elements(n, p, p+1)
			h = w.foldRow(n.child, h, from, to)
		}
	case kindDictionary:
		for p := start; p < end; p++ {
			index := n.integer(p)
			if uint64(index) >= uint64(n.child.length) {
				w.fail(n, p, badIndex)
				break
			}
			h = w.foldRow(n.child, h, int(index), int(index)+1)
		}
	case kindRunEnd:
		h = w.foldRuns(n, h, start, end)
	}
	return h
}

func (w *walker[H]) foldRuns(n *node, h H, start, end int) H {
	for run := 0; start < end; {
		var runEnd int
		run, runEnd = n.runOf(start, run+1)
		for range min(runEnd, end) - start {
			before := h
			// A value that leaves the hash as it was, as a null does, would do so for the whole run.
			if h = w.foldRow(n.child, h, run, run+1); h == before {
				break
			}
		}
		start = runEnd
	}
	return h
}

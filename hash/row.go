package hash

import "unsafe"

// foldRow hashes the elements of n from start up to end into one row. It finishes
// the rows that are too few to fill lanes.
func (w *walker[H]) foldRow(n *node, h H, start, end int) H {
	if len(n.fields) > 0 {
		if folded, ok := foldPlainFields(h, n.valid, n.fields, start, end); ok {
			return folded
		}
	}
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
		return rowInts(h, as[uint32](n.values)[start:end])
	case kindLong:
		return rowLongs(h, as[uint64](n.values)[start:end])
	case kindToInt:
		for ; start < end; start += maxLanes {
			count := min(end-start, maxLanes)
			n.toInts(s.ints[:], start, consecutive[:count])
			h = rowInts(h, s.ints[:count])
		}
	case kindToLong:
		for ; start < end; start += maxLanes {
			count := min(end-start, maxLanes)
			n.toLongs(s.longs[:], start, consecutive[:count])
			h = rowLongs(h, s.longs[:count])
		}
	case kindString, kindLargeString, kindStringView, kindFixedBytes, kindBigInteger:
		for p := start; p < end; p++ {
			b, ok := n.bytesAt(p, s.integers[:])
			if !ok {
				w.fail(n, p, badBytes)
			}
			h = rowBytes(h, b)
		}
	case kindStruct:
		return w.foldFields(n, h, start, end)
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

func (w *walker[H]) foldFields(n *node, h H, start, end int) H {
	for p := start; p < end; p++ {
		for f := n.child; f != nil; f = f.next {
			h = w.foldRow(f, h, p, p+1)
		}
	}
	return h
}

// isMurmur3 is a constant in each instantiation, so a choice made on it costs nothing.
func isMurmur3[H state](h H) bool { return unsafe.Sizeof(h) == 4 }

func rowInts[H state](h H, values []uint32) H {
	if isMurmur3(h) {
		return H(murmurRowInts(uint32(h), values))
	}
	return H(xxRowInts(uint64(h), values))
}

func rowLongs[H state](h H, values []uint64) H {
	if isMurmur3(h) {
		return H(murmurRowLongs(uint32(h), values))
	}
	return H(xxRowLongs(uint64(h), values))
}

func rowBytes[H state](h H, b []byte) H {
	if isMurmur3(h) {
		return H(murmurBytes(uint32(h), b))
	}
	return H(xxBytes(uint64(h), b))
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

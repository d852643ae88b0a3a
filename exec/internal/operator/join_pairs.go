package operator

import "github.com/unshuffle-go/unshuffle/exec/internal/keytable"

// A pairCursor is how far the pairs of a probe batch have been listed.
type pairCursor struct {
	row    int
	listed int32 // of that row's pairs
}

// listPairs sets probeRows and buildRows to the next pairs with equal keys, at most pairLimit of
// them. Build rows are given by their place in key order.
func (j *join) listPairs() {
	j.probeRows, j.buildRows = resize(j.probeRows, j.pairLimit), resize(j.buildRows, j.pairLimit)
	var n int
	if j.table.starts == nil {
		n = j.listSinglePairs()
	} else {
		n = j.listManyPairs()
	}
	j.probeRows, j.buildRows = j.probeRows[:n], j.buildRows[:n]
}

func (j *join) listSinglePairs() int {
	from := j.cursor.row
	j.cursor.row = min(from+j.pairLimit, len(j.ids))
	ids, probeRows, buildRows := j.ids[from:j.cursor.row], j.probeRows, j.buildRows
	if j.padsInPlace() {
		countFrom(int32(from), probeRows[:len(ids)])
		return copy(buildRows, ids)
	}
	n := 0
	for i, id := range ids {
		probeRows[n], buildRows[n] = int32(from+i), id
		n += int(^uint32(id) >> 31) // a miss is overwritten, which needs no branch
	}
	return n
}

func (j *join) listManyPairs() int {
	ids, starts, probeRows, buildRows := j.ids, j.table.starts, j.probeRows, j.buildRows
	row, listed, pads, n := j.cursor.row, j.cursor.listed, j.padsInPlace(), 0
	// A join that asks only whether a row has a match skips rows known to have one.
	var settled []bool
	if !j.shape.pairs {
		settled = j.buildMatched
	}
	for ; row < len(ids) && n < len(probeRows); row, listed = row+1, 0 {
		id := ids[row]
		if id == keytable.Missing {
			if pads {
				probeRows[n], buildRows[n] = int32(row), -1
				n++
			}
			continue
		}
		at, end := starts[id]+listed, starts[id+1]
		stop := at + min(end-at, int32(len(probeRows)-n))
		for ; at < stop; at++ {
			if settled == nil || !settled[at] {
				probeRows[n], buildRows[n] = int32(row), at
				n++
			}
		}
		if stop < end {
			listed = stop - starts[id]
			break
		}
	}
	j.cursor = pairCursor{row, listed}
	return n
}

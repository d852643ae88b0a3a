package operator

import (
	"context"
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A largeWindow is one window that is past the memory limit. Its rows lie on disk in chunks. Each chunk's measures
// are computed as if its rows were all in memory, except that rows of other chunks are read when they are needed.
type largeWindow struct {
	env     Env
	node    *plan.Window
	orderAt []int // the columns of the order keys
	memory  pin   // for the rows of an aggregate that needs all of a frame at once

	chunks []windowChunk
	starts []int32 // of each chunk, and then the number of rows
	// lastKeys holds the order keys of each chunk's last row.
	lastKeys   [][]arrow.Array
	aggregates map[*plan.Column]*accumulate.Chunked

	next     int // the chunk to compute
	loaded   arrow.RecordBatch
	loadedAt int
}

// A windowChunk knows its place among the window's peer groups, which may reach into other chunks.
type windowChunk struct {
	*stream.Spilled
	groupsBefore int32
	// The group of its first row starts at firstStart, and that of its last row runs from lastStart up to lastEnd.
	firstStart, lastStart, lastEnd int32
	groups                         int32
}

// canSpill is false if a measure needs all of a frame's rows at once, and the frame may be most of the window.
func canSpill(node *plan.Window) bool {
	return !slices.ContainsFunc(node.Measures(), func(m plan.Measure) bool {
		frame := m.Frame.OrDefault()
		return m.Func.IsAggregate() && !accumulate.CanChunk(m) && (frame.Start.Kind == plan.UnboundedPreceding || frame.End.Kind == plan.UnboundedFollowing)
	})
}

func newLargeWindow(env Env, node *plan.Window, orderAt []int) *largeWindow {
	return &largeWindow{env: env, node: node, orderAt: orderAt, memory: newPin(env, node), starts: []int32{0}, aggregates: map[*plan.Column]*accumulate.Chunked{}}
}

func (l *largeWindow) rows() int32 { return l.starts[len(l.chunks)] }

// add stores the next rows, in chunks that each take a small part of the limit.
func (l *largeWindow) add(batch arrow.RecordBatch) error {
	const chunksInLimit, leastRows = 32, 16
	rows := batch.NumRows()
	step := min(max(l.env.Budget.Limit()/chunksInLimit*rows/(column.Size(batch)+1), leastRows), stream.BatchRows)
	if int64(l.rows())+rows > math.MaxInt32 {
		return tooLarge(l.node, errors.New("one window has over 2,147,483,647 rows"))
	}
	for from := int64(0); from < rows; from += step {
		chunk := batch.NewSlice(from, min(from+step, rows))
		err := l.addChunk(chunk)
		if chunk.Release(); err != nil {
			return err
		}
	}
	return nil
}

func (l *largeWindow) addChunk(batch arrow.RecordBatch) error {
	rows, start, orderKeys := int32(batch.NumRows()), l.rows(), columnsAt(batch, l.orderAt)
	found, err := findWindows(l.env, batch, nil, l.orderAt, nil)
	if err != nil {
		return err
	}
	chunk := windowChunk{groups: int32(len(found.continues)), firstStart: start, lastEnd: start + rows}
	if n := len(l.chunks); n > 0 {
		before := l.chunks[n-1]
		compare, err := keys.NewComparator(l.lastKeys[n-1], orderKeys, nil)
		if err != nil {
			return err
		}
		if chunk.groupsBefore = before.groupsBefore + before.groups; compare(0, 0) == 0 {
			chunk.groupsBefore, chunk.firstStart = chunk.groupsBefore-1, before.lastStart
			l.chunks[n-1].lastEnd = start + found.firstPeer[1]
		}
	}
	if chunk.lastStart = start + found.firstPeer[chunk.groups-1]; chunk.groups == 1 {
		chunk.lastStart = chunk.firstStart
	}
	if chunk.Spilled, err = l.env.Spill.Write(batch); err != nil {
		return err
	}
	for i, key := range orderKeys {
		orderKeys[i] = column.Take(l.env.Allocator, key, []int32{rows - 1})
	}
	l.chunks, l.starts, l.lastKeys = append(l.chunks, chunk), append(l.starts, start+rows), append(l.lastKeys, orderKeys)
	return nil
}

// end follows the last row. It finds where the groups end that span more than two chunks.
func (l *largeWindow) end() {
	for i := len(l.chunks) - 2; i >= 0; i-- {
		if l.chunks[i].lastStart == l.chunks[i+1].lastStart {
			l.chunks[i].lastEnd = l.chunks[i+1].lastEnd
		}
	}
}

// load returns a chunk, which is valid until the next call.
func (l *largeWindow) load(chunk int) (_ arrow.RecordBatch, err error) {
	if l.loaded == nil || l.loadedAt != chunk {
		drop(&l.loaded)
		l.loaded, err = l.env.Spill.Read(l.chunks[chunk].Spilled)
		l.loadedAt = chunk
	}
	return l.loaded, err
}

// nextChunk returns the next chunk as a part of its window. The caller releases its batch.
func (l *largeWindow) nextChunk() (windows, error) {
	chunk, base := l.chunks[l.next], l.starts[l.next]
	batch, err := l.load(l.next)
	if err != nil {
		return windows{}, err
	}
	_, order := plan.SplitSortKeys(l.node.OrderBy())
	w, err := findWindows(l.env, batch, nil, l.orderAt, order)
	if err != nil {
		return windows{}, err
	}
	batch.Retain()
	w.large, w.base, w.groupsBefore = l, base, chunk.groupsBefore
	w.firstPeer[0], w.firstPeer[chunk.groups] = chunk.firstStart-base, chunk.lastEnd-base
	l.next++
	return w, nil
}

func (l *largeWindow) columns(at ...int) accumulate.Chunks {
	return accumulate.Chunks{Starts: l.starts, Load: func(chunk int) ([]arrow.Array, error) {
		batch, err := l.load(chunk)
		if err != nil {
			return nil, err
		}
		return columnsAt(batch, at), nil
	}}
}

// take is [column.TryTake] of one column. It is quick where the rows mostly ascend.
func (l *largeWindow) take(col int, rows []int32) (arrow.Array, error) {
	chunks := l.columns(col)
	var pieces []arrow.Array
	defer func() { column.Release(pieces) }()
	for len(rows) > 0 {
		chunk := l.loadedAt
		if at := slices.IndexFunc(rows, func(row int32) bool { return row >= 0 }); at >= 0 {
			chunk = chunks.Of(rows[at])
		}
		var within []int32
		for ; len(rows) > 0 && (rows[0] < 0 || rows[0] >= l.starts[chunk] && rows[0] < l.starts[chunk+1]); rows = rows[1:] {
			within = append(within, max(rows[0]-l.starts[chunk], -1))
		}
		values, err := chunks.Load(chunk)
		if err != nil {
			return nil, err
		}
		piece, err := column.TryTake(l.env.Allocator, values[0], within)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, piece)
	}
	return column.Concat(l.env.Allocator, pieces)
}

// search returns, for each of some limits, the first row that reaches it. searchIn gives the first such among some order keys.
func (l *largeWindow) search(searchIn func(orderKey arrow.Array, limits []int32) ([]int32, error), limits int) ([]int32, error) {
	var pieces []arrow.Array
	for _, last := range l.lastKeys {
		pieces = append(pieces, last[0])
	}
	if len(pieces) > 1 {
		// Searches need no more than this, so it is joined once.
		joined, err := column.Concat(l.env.Allocator, pieces)
		if err != nil {
			return nil, err
		}
		column.Release(pieces)
		l.lastKeys = [][]arrow.Array{{joined}}
	}
	all := countFrom(0, make([]int32, limits))
	found, err := searchIn(l.lastKeys[0][0], all)
	for from, to := 0, 0; err == nil && from < limits; from = to {
		chunk := found[from]
		for to < limits && found[to] == chunk {
			found[to], to = l.starts[chunk], to+1
		}
		if int(chunk) == len(l.chunks) {
			continue
		}
		batch, err := l.load(int(chunk))
		if err != nil {
			return nil, err
		}
		within, err := searchIn(batch.Column(l.orderAt[0]), all[from:to])
		if err != nil {
			return nil, err
		}
		for i, row := range within {
			found[from+i] += row
		}
	}
	return found, err
}

// aggregate computes a measure of the columns at argAt over frames of the window's rows.
func (l *largeWindow) aggregate(ctx context.Context, m plan.Measure, argAt []int, starts, ends []int32) (_ arrow.Array, err error) {
	if accumulate.CanChunk(m) {
		if l.aggregates[m.Column] == nil {
			if l.aggregates[m.Column], err = accumulate.NewChunked(ctx, l.env.Allocator, m, l.columns(argAt...)); err != nil {
				return nil, err
			}
		}
		return l.aggregates[m.Column].Over(ctx, starts, ends)
	}
	first, last := slices.Min(starts), slices.Max(ends)
	for i := range starts {
		starts[i], ends[i] = starts[i]-first, ends[i]-first
	}
	defer l.memory.release()
	var bytes int64
	for chunk := sort.Search(len(l.chunks), func(i int) bool { return l.starts[i+1] > first }); l.starts[chunk] < last; chunk++ {
		bytes += l.chunks[chunk].Bytes()
	}
	// The rows are needed only for a moment, so they compete with no others.
	if bytes > l.env.Budget.Limit() {
		if err := l.memory.set(bytes); err != nil {
			return nil, err
		}
	}
	l.memory.grow(bytes)
	args := make([]arrow.Array, len(argAt))
	defer column.Release(args)
	rows := append(countFrom(first, make([]int32, last-first)), -1) // never none
	for i, at := range argAt {
		if args[i], err = l.take(at, rows); err != nil {
			return nil, err
		}
	}
	return accumulate.Sliding(ctx, l.env.Allocator, m, args, starts, ends)
}

func (l *largeWindow) release() {
	drop(&l.loaded)
	for _, last := range l.lastKeys {
		column.Release(last)
	}
	for _, aggregate := range l.aggregates {
		aggregate.Release()
	}
}

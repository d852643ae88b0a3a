package operator

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// mergedBytes ends a merged batch of wide rows early.
const mergedBytes = 4 << 20

// Merge merges streams that are sorted by the given columns. Equal rows come in the order of their inputs.
func Merge(inputs []stream.Stream, columns []int, order layout.Ordering, mem memory.Allocator) stream.Stream {
	return merge(inputs, columns, order, mem, mergedBytes)
}

func merge(inputs []stream.Stream, columns []int, order layout.Ordering, mem memory.Allocator, batchBytes int64) stream.Stream {
	if len(inputs) == 1 {
		return inputs[0]
	}
	m := &merger{columns: columns, order: order, mem: mem, batchBytes: batchBytes, cursors: make([]mergeCursor, len(inputs))}
	for i, input := range inputs {
		m.cursors[i].input = input
	}
	return drive(m)
}

type merger struct {
	columns    []int
	order      layout.Ordering
	mem        memory.Allocator
	batchBytes int64
	cursors    []mergeCursor
	// losers is a tournament: node n holds the cursor that lost there, its children are 2n and 2n+1,
	// cursor i is leaf len(cursors)+i, and node 0 holds the winner.
	losers []int

	// The output batch so far: the spans it draws on, and the span of each of its rows.
	spans []column.Span
	picks []int32
}

type mergeCursor struct {
	input    stream.Stream
	batch    arrow.RecordBatch // nil once the input has ended
	encode   keys.Encoder
	rowBytes int64
	row      int
	key      []byte
	prefix   [2]uint64 // the start of key, which decides most comparisons
	span     int       // its place in spans plus one, or zero
}

func (m *merger) start(ctx context.Context) error {
	n := len(m.cursors)
	if n == 0 {
		return io.EOF
	}
	winners := make([]int, 2*n)
	for i := range m.cursors {
		if err := m.refill(ctx, &m.cursors[i]); err != nil {
			return err
		}
		winners[n+i] = i
	}
	m.losers = make([]int, n)
	for node := n - 1; node > 0; node-- {
		winners[node], m.losers[node] = winners[2*node], winners[2*node+1]
		if m.before(m.losers[node], winners[node]) {
			winners[node], m.losers[node] = m.losers[node], winners[node]
		}
	}
	m.losers[0] = winners[1]
	return nil
}

// refill moves a cursor to its input's next row, in a new batch.
func (m *merger) refill(ctx context.Context, c *mergeCursor) error {
	for {
		drop(&c.batch)
		batch, err := c.input.Read(ctx)
		if stream.IsEnd(err) {
			c.input.Close()
			c.prefix = [2]uint64{^uint64(0)} // no key starts with 0xff
			return nil
		}
		if err != nil {
			return err
		}
		if c.batch = batch; batch.NumRows() > 0 {
			break
		}
	}
	var err error
	if c.encode, err = keys.NewEncoder(columnsAt(c.batch, m.columns), m.order); err != nil {
		return err
	}
	c.row, c.span, c.rowBytes = 0, 0, column.Size(c.batch)/c.batch.NumRows()
	c.loadKey()
	return nil
}

func (c *mergeCursor) loadKey() {
	key := c.encode(c.key[:0], c.row)
	padded := append(key, make([]byte, 16)...)
	c.prefix = [2]uint64{binary.BigEndian.Uint64(padded), binary.BigEndian.Uint64(padded[8:])}
	c.key = padded[:len(key)]
}

func (m *merger) before(i, j int) bool {
	a, b := &m.cursors[i], &m.cursors[j]
	switch {
	case a.prefix[0] != b.prefix[0]:
		return a.prefix[0] < b.prefix[0]
	case a.prefix[1] != b.prefix[1]:
		return a.prefix[1] < b.prefix[1]
	case len(a.key) > 16:
		if c := bytes.Compare(a.key, b.key); c != 0 {
			return c < 0
		}
	}
	return i < j
}

// replay finds the winner again after the last one has moved on.
func (m *merger) replay() {
	winner := m.losers[0]
	for node := (len(m.cursors) + winner) / 2; node > 0; node /= 2 {
		if m.before(m.losers[node], winner) {
			winner, m.losers[node] = m.losers[node], winner
		}
	}
	m.losers[0] = winner
}

func (m *merger) next(ctx context.Context) (arrow.RecordBatch, error) {
	defer m.dropSpans()
	for size := int64(0); len(m.picks) < stream.BatchRows && size < m.batchBytes; m.replay() {
		c := &m.cursors[m.losers[0]]
		if c.batch == nil {
			break
		}
		if c.span == 0 {
			c.batch.Retain()
			m.spans = append(m.spans, column.Span{Batch: c.batch, From: c.row})
			c.span = len(m.spans)
		}
		m.picks, size = append(m.picks, int32(c.span-1)), size+c.rowBytes
		c.row++
		m.spans[c.span-1].To = c.row
		if c.row < int(c.batch.NumRows()) {
			c.loadKey()
		} else if err := m.refill(ctx, c); err != nil {
			return nil, err
		}
	}
	return m.gather()
}

// gather copies the spans whole and then permutes them, which is cheaper than copying row by row.
func (m *merger) gather() (arrow.RecordBatch, error) {
	switch len(m.spans) {
	case 0:
		return nil, io.EOF
	case 1:
		return m.spans[0].Slice(), nil
	}
	joined, err := column.ConcatSpans(m.mem, m.spans[0].Batch.Schema(), m.spans)
	if err != nil {
		return nil, err
	}
	defer joined.Release()
	nextRow := make([]int32, len(m.spans))
	for i, span := range m.spans[:len(m.spans)-1] {
		nextRow[i+1] = nextRow[i] + int32(span.To-span.From)
	}
	for i, span := range m.picks {
		m.picks[i] = nextRow[span]
		nextRow[span]++
	}
	return column.TakeBatch(m.mem, joined, m.picks), nil
}

func (m *merger) dropSpans() {
	for _, span := range m.spans {
		span.Batch.Release()
	}
	for i := range m.cursors {
		m.cursors[i].span = 0
	}
	clear(m.spans)
	m.spans, m.picks = m.spans[:0], m.picks[:0]
}

func (m *merger) release() {
	for i := range m.cursors {
		drop(&m.cursors[i].batch)
		m.cursors[i].input.Close()
	}
}

package exchange

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// mergeWidth bounds the inputs that one merge holds open.
const mergeWidth = 64

// combine makes one stream of some partitions.
func (x *Exchange) combine(from Partitions, partitions []int32) stream.Stream {
	if x.Merge != nil && len(partitions) > 1 {
		return &merged{x: x, pending: pending{from, partitions}}
	}
	return &chain{pending: pending{from, partitions}}
}

// Chain reads the first n partitions one after another.
func Chain(from Partitions, n int) stream.Stream {
	return &chain{pending: pending{from, slice.Indices[int32](n)}}
}

// pending is the partitions that have not been opened.
type pending struct {
	from Partitions
	rest []int32
}

func (p *pending) open() stream.Stream {
	next := p.rest[0]
	p.rest = p.rest[1:]
	return p.from.Open(int(next))
}

func (p *pending) skip() {
	for _, i := range p.rest {
		p.from.Skip(int(i))
	}
	p.rest = nil
}

// chain reads partitions one after another.
type chain struct {
	pending
	current stream.Stream
}

func (c *chain) Read(ctx context.Context) (arrow.RecordBatch, error) {
	for {
		if c.current == nil {
			if len(c.rest) == 0 {
				return nil, io.EOF
			}
			c.current = c.open()
		}
		batch, err := c.current.Read(ctx)
		if !stream.IsEnd(err) {
			return batch, err
		}
		c.closeCurrent()
	}
}

func (c *chain) closeCurrent() {
	if s := c.current; s != nil {
		c.current = nil
		s.Close()
	}
}

func (c *chain) Close() {
	c.skip()
	c.closeCurrent()
}

// merged merges sorted partitions. While they are too many to hold open, it first merges
// neighbours into buffered runs.
type merged struct {
	x *Exchange
	pending
	runs   []stream.Stream
	result stream.Stream
}

func (m *merged) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if m.result == nil {
		if err := m.prepare(ctx); err != nil {
			return nil, err
		}
	}
	return m.result.Read(ctx)
}

func (m *merged) prepare(ctx context.Context) error {
	tooMany := len(m.rest) > mergeWidth
	for len(m.rest) > 0 {
		first := len(m.runs)
		for range min(len(m.rest), mergeWidth) {
			m.runs = append(m.runs, m.open())
		}
		if tooMany {
			if err := m.collapse(ctx, first); err != nil {
				return err
			}
		}
	}
	for len(m.runs) > mergeWidth {
		for first := 0; first < len(m.runs); first++ {
			if err := m.collapse(ctx, first); err != nil {
				return err
			}
		}
	}
	m.result, m.runs = m.x.Merge(m.runs), nil
	return nil
}

// collapse replaces up to mergeWidth runs with one.
func (m *merged) collapse(ctx context.Context, first int) error {
	end := min(first+mergeWidth, len(m.runs))
	merge := m.x.Merge(slices.Clone(m.runs[first:end]))
	defer merge.Close()
	run := stream.NewBuffer(m.x.env.Budget, m.x.env.Spill)
	m.runs = slices.Replace(m.runs, first, end, stream.Stream(run))
	return stream.Each(ctx, merge, run.Add)
}

func (m *merged) Close() {
	m.skip()
	for _, run := range m.runs {
		run.Close()
	}
	m.runs = nil
	if m.result != nil {
		m.result.Close()
	}
}

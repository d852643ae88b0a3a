package accumulate

import (
	"context"
	"maps"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Chunks are the rows of a window that does not fit in memory.
type Chunks struct {
	// Starts holds the first row of each chunk, and then the number of rows.
	Starts []int32
	// Load returns a measure's arguments in one chunk. They are valid until the next call.
	Load func(chunk int) ([]arrow.Array, error)
}

// Of returns the chunk that has a row.
func (c Chunks) Of(row int32) int {
	at, found := slices.BinarySearch(c.Starts, row)
	if found {
		return at
	}
	return at - 1
}

// CanChunk reports whether [NewChunked] takes a measure: one whose value can be merged from those of parts.
func CanChunk(m plan.Measure) bool {
	_, _, ok := phasesOf(m)
	return ok && !inWindow(m).Distinct
}

// Chunked computes an aggregate over frames of any width, and holds one chunk at a time. A frame merges the rows
// at its two ends, which it reads, with the partial aggregates of the whole chunks between them.
type Chunked struct {
	output
	chunks   Chunks
	partials []plan.Measure
	final    plan.Measure
	// levels[k] has the partial aggregates of each 2^k chunks.
	levels [][]arrow.Array
}

// NewChunked reads every chunk once. The caller releases the result, even after an error.
func NewChunked(ctx context.Context, mem memory.Allocator, m plan.Measure, chunks Chunks) (*Chunked, error) {
	c, count := &Chunked{output: output{mem, m}, chunks: chunks}, len(chunks.Starts)-1
	if len(m.Args) == 0 {
		return c, nil
	}
	c.partials, c.final, _ = phasesOf(m)
	c.levels = make([][]arrow.Array, bits.Len(uint(count)))
	var states []Accumulator
	for range c.levels {
		for _, partial := range c.partials {
			states = append(states, New(mem, partial, plan.Partial))
			defer states[len(states)-1].Release()
		}
	}
	for chunk := range count {
		args, err := chunks.Load(chunk)
		for i := 0; err == nil && i < len(states); i++ {
			node := chunk >> (i / len(c.partials))
			err = states[i].Add(node+1, slices.Repeat([]int32{int32(node)}, args[0].Len()), args)
		}
		if err != nil {
			return c, err
		}
		if err := ctx.Err(); err != nil {
			return c, err
		}
	}
	for i, state := range states {
		level := i / len(c.partials)
		values, err := state.Result(0, (count-1)>>level+1)
		if err != nil {
			return c, err
		}
		c.levels[level] = append(c.levels[level], values)
	}
	return c, nil
}

// Over returns the aggregate over the rows from starts[i] up to ends[i], for each i.
func (c *Chunked) Over(ctx context.Context, starts, ends []int32) (arrow.Array, error) {
	if len(c.measure.Args) == 0 {
		return Sliding(ctx, c.mem, c.measure, nil, starts, ends)
	}
	s, frameOf := slidingOver(c.output, nil, starts, ends)
	total, frames := New(c.mem, c.final, plan.Final), upTo(len(s.starts))
	defer total.Release()
	if err := s.addRows(total, len(frames), frames, c.levels[0], slices.Repeat([]int32{-1}, len(frames))); err != nil {
		return nil, err
	}
	// Each frame has the chunks from first up to last whole, and the rest of its rows in those on either side.
	first, last, ragged := make([]int32, len(frames)), make([]int32, len(frames)), map[int][]int32{}
	for i, start := range s.starts {
		if end := s.ends[i]; start < end {
			head, tail := c.chunks.Of(start), c.chunks.Of(end-1)
			first[i], last[i] = int32(head), int32(tail+1)
			if start > c.chunks.Starts[head] {
				ragged[head], first[i] = append(ragged[head], int32(i)), first[i]+1
			}
			if end < c.chunks.Starts[tail+1] && first[i] < last[i] {
				ragged[tail], last[i] = append(ragged[tail], int32(i)), last[i]-1
			}
		}
	}
	for _, chunk := range slices.Sorted(maps.Keys(ragged)) {
		if err := c.addPart(ctx, total, s, chunk, ragged[chunk]); err != nil {
			return nil, err
		}
	}
	for _, states := range c.levels {
		var ids, nodes []int32
		for i := range frames {
			if first[i] < last[i] && first[i]%2 == 1 {
				ids, nodes = append(ids, int32(i)), append(nodes, first[i])
			}
			if first[i] < last[i] && last[i]%2 == 1 {
				ids, nodes = append(ids, int32(i)), append(nodes, last[i]-1)
			}
			first[i], last[i] = (first[i]+1)/2, last[i]/2
		}
		if err := s.addRows(total, len(frames), ids, states, nodes); err != nil {
			return nil, err
		}
	}
	values, err := total.Result(0, len(frames))
	if err != nil {
		return nil, err
	}
	defer values.Release()
	return column.TryTake(c.mem, values, frameOf)
}

// addPart adds to some frames the rows that they have in one chunk.
func (c *Chunked) addPart(ctx context.Context, total Accumulator, all sliding, chunk int, frames []int32) error {
	args, err := c.chunks.Load(chunk)
	if err != nil {
		return err
	}
	part, from, to := sliding{output: c.output, args: args}, c.chunks.Starts[chunk], c.chunks.Starts[chunk+1]
	for _, i := range frames {
		part.starts, part.ends = append(part.starts, max(all.starts[i], from)-from), append(part.ends, min(all.ends[i], to)-from)
	}
	return part.addByTree(ctx, c.partials, total, len(all.starts), frames)
}

// Release frees the partial aggregates.
func (c *Chunked) Release() {
	for _, states := range c.levels {
		column.Release(states)
	}
	c.levels = nil
}

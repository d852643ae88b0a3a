package exec

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/check"
	"github.com/unshuffle-go/unshuffle/exec/internal/exchange"
	"github.com/unshuffle-go/unshuffle/exec/internal/runtimefilter"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A stage runs one occurrence of a node. It is the exchange.Partitions of the node's output.
type stage struct {
	query      *query
	node       plan.Node
	name       string
	partitions int
	consumer   *stage
	open       func(ctx context.Context, partition int) (stream.Stream, error)
	skip       func(partition int)
	claims     *check.Checker // under CheckAll
	sifting    *sifting
	sifted     *stage // the input, if this stage hands its tests down to that

	spill       *stream.Spill
	exchange    *exchange.Exchange
	sender      *runtimefilter.Sender
	copies      int64 // how many partitions each row read stands for
	rows, bytes atomic.Int64
	nanos       atomic.Int64
}

func (q *query) newStage(node plan.Node, consumer *stage) *stage {
	s := &stage{query: q, node: node, partitions: plan.Partitions(node), consumer: consumer, skip: func(int) {}, spill: q.newSpill(), copies: 1}
	q.stages[node] = append(q.stages[node], s)
	s.name = inspect.Name(node)
	return s
}

// Open does no work until the stream is read.
func (s *stage) Open(partition int) stream.Stream {
	open := func(ctx context.Context) (stream.Stream, error) {
		rows, err := s.open(ctx, partition)
		if err != nil || s.claims == nil {
			return rows, err
		}
		return s.checked(rows, partition)
	}
	return &measured{stage: s, rows: stream.Lazy(open, func() { s.skip(partition) })}
}

func (s *stage) Skip(partition int) { s.skip(partition) }

func (s *stage) checked(rows stream.Stream, partition int) (stream.Stream, error) {
	claims, err := s.claims.Partition(s.query.Allocator, partition)
	if err != nil {
		rows.Close()
		return nil, err
	}
	return stream.Map(rows, func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
		if err := claims.Check(batch); err != nil {
			return nil, fmt.Errorf("check_layouts: in the output of %v: %w", s.node, err)
		}
		batch.Retain()
		return batch, nil
	}), nil
}

func (s *stage) addTo(total *Stats) {
	total.Rows += s.rows.Load() * s.copies
	total.Bytes += s.bytes.Load() * s.copies
	total.Spills += s.spill.Batches()
	total.SpilledBytes += s.spill.Bytes()
	if s.sender != nil {
		total.FilterBytes += s.sender.BytesSent()
	}
	if s.exchange != nil {
		total.RowsRouted += s.exchange.RowsRouted()
		total.Time += s.exchange.Busy()
	} else {
		total.Time += max(time.Duration(s.nanos.Load()), 0)
	}
}

// measured is one partition of a stage. It counts what passes, turns panics into errors, leaves
// out empty batches, and frees the partition's resources as soon as it ends.
type measured struct {
	stage *stage
	rows  stream.Stream
	err   error
}

func (m *measured) Read(ctx context.Context) (arrow.RecordBatch, error) {
	if m.err != nil {
		return nil, m.err
	}
	s, start := m.stage, time.Now()
	batch, err := m.read(ctx)
	if err == nil {
		s.rows.Add(batch.NumRows())
		s.bytes.Add(column.Size(batch))
	} else {
		if closeErr := m.close(); closeErr != nil && stream.IsEnd(err) {
			err = closeErr
		}
		m.err = err
	}
	elapsed := int64(time.Since(start))
	s.nanos.Add(elapsed)
	if s.consumer != nil {
		s.consumer.nanos.Add(-elapsed)
	}
	return batch, err
}

func (m *measured) read(ctx context.Context) (_ arrow.RecordBatch, err error) {
	defer stream.Recover(&err, m.stage.name)
	for ctx.Err() == nil {
		batch, err := m.rows.Read(ctx)
		if err != nil || batch.NumRows() > 0 {
			return batch, err
		}
		batch.Release()
	}
	return nil, ctx.Err()
}

func (m *measured) close() (err error) {
	defer stream.Recover(&err, m.stage.name)
	if rows := m.rows; rows != nil {
		m.rows = nil
		rows.Close()
	}
	return nil
}

func (m *measured) Close() {
	_ = m.close() // the rows are no longer wanted, so a panic here loses none
}

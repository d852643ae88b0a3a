package exec

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// write stores every partition, and commits only if all were stored whole.
func (q *query) write(w *plan.Write) error {
	if q.Sink == nil {
		return errors.New("the plan writes, but the options give no sink")
	}
	s := q.newStage(w, nil)
	input, err := q.prepare(w.Input())
	if err != nil {
		return err
	}
	input.consumer = s
	tx, err := q.Sink.Begin(q.ctx, w)
	if err != nil {
		return err
	}
	committed := false
	defer func() {
		if !committed {
			tx.Abort()
		}
	}()

	schema := plan.Schema(w.Input())
	err = q.eachPartition("Write", input.partitions, func(ctx context.Context, p int) error {
		defer func(start time.Time) { s.nanos.Add(int64(time.Since(start))) }(time.Now())
		rows := stream.ToReader(ctx, schema, q.conform(input.Open(p), schema))
		defer rows.Release()
		if err := tx.WritePartition(ctx, p, rows); err != nil {
			return err
		}
		if rows.Next() {
			return fmt.Errorf("the sink did not read all the rows of partition %d", p)
		}
		return rows.Err()
	})
	if err != nil {
		return err
	}
	s.rows.Store(input.rows.Load())
	s.bytes.Store(input.bytes.Load())
	err = tx.Commit(q.ctx)
	committed = err == nil
	return err
}

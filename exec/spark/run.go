package spark

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// concurrentRequests hides the round trips of a job with many views.
const concurrentRequests = 8

// Result streams a job's rows, in the schema that [plan.Schema] gives its root. A write has none.
// Reading it to its end, releasing it or cancelling the context ends the Spark job and releases the session.
type Result struct {
	array.RecordReader
	rows *rows
}

// ShuffleBytes returns how many bytes the query's shuffles wrote, as Spark measured them.
// It reports false until the last row has been read, and for a write, of which Spark sends no metrics.
func (r *Result) ShuffleBytes() (int64, bool) {
	if r.rows == nil || !r.rows.ended {
		return 0, false
	}
	return r.rows.execution.ShuffleBytes(), true
}

// Run checks the tables, and starts the job on the Spark Connect server at remote, such as sc://HOST:15002.
// A write is finished when Run returns. The caller releases the result.
func (j *Job) Run(ctx context.Context, remote string) (*Result, error) {
	if err := connect.Check(remote); err != nil {
		return nil, err
	}
	schema := plan.Schema(j.root)
	if write, ok := j.root.(*plan.Write); ok {
		if err := j.write(ctx, remote, write); err != nil {
			return nil, err
		}
		return &Result{RecordReader: stream.ToReader(context.WithoutCancel(ctx), schema, stream.Of())}, nil // it has happened, whatever ctx says now
	}
	session, err := j.open(ctx, remote)
	if err != nil {
		return nil, err
	}
	r, err := query(ctx, session, j.program.Query, schema, j.options.Allocator)
	if err != nil {
		release(session)
		return nil, err
	}
	closeQuery := r.stop
	r.stop = sync.OnceFunc(func() {
		closeQuery()
		release(session)
	})
	r.unwatch = context.AfterFunc(ctx, r.stop)
	return &Result{RecordReader: stream.ToReader(ctx, schema, r), rows: r}, nil
}

// release does not fail a query whose outcome is already known: a server expires a session that was left behind.
func release(session *connect.Session) { _ = session.Close() }

// open returns a session in which the tables have been checked and the views exist.
func (j *Job) open(ctx context.Context, remote string) (*connect.Session, error) {
	for _, t := range j.tables {
		if err := j.checkHere(ctx, t); err != nil {
			return nil, err
		}
	}
	relations, err := slice.TryMap(j.views, func(v view) (connect.Relation, error) { return v.relation(ctx, j.options.Allocator) })
	if err != nil {
		return nil, err
	}
	session, err := connect.Open(ctx, remote, settings())
	if err != nil {
		return nil, err
	}
	for _, t := range j.tables {
		if err == nil {
			err = inTable(t.Table, refuseLakeRoot(ctx, session, t))
		}
		if err == nil && t.checks != nil {
			err = inTable(t.Table, t.checks.run(ctx, session))
		}
	}
	if err == nil {
		err = concurrently(ctx, len(j.views), func(ctx context.Context, i int) error {
			return inTable(j.views[i].Table, session.CreateView(ctx, j.views[i].Name, relations[i]))
		})
	}
	if err != nil {
		release(session)
		return nil, err
	}
	return session, nil
}

func concurrently(ctx context.Context, n int, do func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrentRequests)
	for i := range n {
		group.Go(func() error { return do(ctx, i) })
	}
	return group.Wait()
}

// checkHere has the local engine check a table that it can read, which it does even when it is asked for no partition.
func (j *Job) checkHere(ctx context.Context, t *table) error {
	if t.checks != nil {
		return nil
	}
	scan := plan.NewScan(t.Table, "")
	scan, err := scan.WithFilter(nil, slices.Repeat([]bool{true}, plan.Partitions(scan)))
	if err != nil {
		return err
	}
	result, err := exec.Run(ctx, scan, exec.Options{Allocator: j.options.Allocator, CheckLayouts: j.options.CheckLayouts})
	if err == nil {
		result.Release()
	}
	return err
}

// rows is the stream of a query's result.
type rows struct {
	execution *connect.Execution
	schema    *arrow.Schema
	mem       memory.Allocator
	part      *ipc.Reader // nil between the parts of the result
	ended     bool
	stop      func()
	unwatch   func() bool
}

func query(ctx context.Context, session *connect.Session, sql string, schema *arrow.Schema, mem memory.Allocator) (*rows, error) {
	ctx, cancel := context.WithCancel(ctx)
	execution, err := session.Query(ctx, connect.SQL(sql))
	if err != nil {
		cancel()
		return nil, err
	}
	return &rows{execution: execution, schema: schema, mem: mem, stop: cancel}, nil
}

func (r *rows) Read(context.Context) (arrow.RecordBatch, error) {
	batch, err := r.next()
	if err != nil {
		r.ended = errors.Is(err, io.EOF)
		r.Close()
	}
	return batch, err
}

func (r *rows) next() (arrow.RecordBatch, error) {
	for {
		if r.part == nil {
			data, err := r.execution.Next()
			if err != nil {
				return nil, err
			}
			if r.part, err = ipc.NewReader(bytes.NewReader(data), ipc.WithAllocator(r.mem)); err != nil {
				return nil, unreadable(err)
			}
		}
		for r.part.Next() {
			if r.part.RecordBatch().NumRows() > 0 {
				batch, err := rewireBatch(r.mem, r.part.RecordBatch(), r.schema)
				return batch, unreadable(err)
			}
		}
		if err := r.part.Err(); err != nil {
			return nil, unreadable(err)
		}
		r.part.Release()
		r.part = nil
	}
}

// unreadable hides the cause's identity, since an io.EOF in it would pass for the end of the result.
func unreadable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot read Spark's result: %s", err.Error())
}

func (r *rows) Close() {
	if r.part != nil {
		r.part.Release()
		r.part = nil
	}
	if r.unwatch != nil {
		r.unwatch()
	}
	r.stop()
}

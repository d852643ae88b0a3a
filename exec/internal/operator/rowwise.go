package operator

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Filter keeps the rows for which the node's condition is true.
func Filter(node *plan.Filter, input stream.Stream, env Env) stream.Stream {
	return drive(&filter{node: node, input: input, env: env})
}

type filter struct {
	node      *plan.Filter
	input     stream.Stream
	env       Env
	schema    *arrow.Schema
	predicate *eval.Predicate
	rows      []int32
}

func (f *filter) start(context.Context) (err error) {
	f.schema = schemaWithout(plan.Schema(f.node), f.node.Columns(), f.env.Unread)
	f.predicate, err = f.env.Programs.predicate(f.node.Condition(), f.node.Columns())
	return err
}

func (f *filter) next(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := f.input.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	if f.rows, err = f.predicate.Select(f.env.forEval(), batch, f.rows); err != nil || len(f.rows) == 0 {
		return nil, err
	}
	return assemble(f.schema, len(f.rows), func(col int) (arrow.Array, error) {
		return takeAscending(f.env.Allocator, batch.Column(col), f.rows)
	})
}

func (f *filter) release() { f.input.Close() }

// Project computes the node's columns from each row.
func Project(node *plan.Project, input stream.Stream, env Env) stream.Stream {
	return drive(&project{node: node, input: input, env: env})
}

type project struct {
	node    *plan.Project
	input   stream.Stream
	env     Env
	schema  *arrow.Schema
	program *eval.Program
}

func (p *project) start(context.Context) (err error) {
	p.schema = plan.Schema(p.node)
	p.program, err = p.env.Programs.compile(p.node.Exprs(), p.node.Input().Columns())
	return err
}

func (p *project) next(ctx context.Context) (arrow.RecordBatch, error) {
	batch, err := p.input.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	cols, err := p.program.Eval(p.env.forEval(), batch)
	if err != nil {
		return nil, err
	}
	defer column.Release(cols)
	return array.NewRecordBatch(p.schema, cols, batch.NumRows()), nil
}

func (p *project) release() { p.input.Close() }

// Limit skips offset rows and keeps the next count. It closes its input with the last of them.
func Limit(input stream.Stream, count, offset int64) stream.Stream {
	return drive(&limit{input: input, wanted: count, skip: offset})
}

type limit struct {
	input        stream.Stream
	wanted, skip int64
}

func (l *limit) start(context.Context) error { return nil }

func (l *limit) next(ctx context.Context) (arrow.RecordBatch, error) {
	if l.wanted == 0 {
		return nil, io.EOF
	}
	batch, err := l.input.Read(ctx)
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	from := min(l.skip, batch.NumRows())
	kept := min(l.wanted, batch.NumRows()-from)
	l.skip -= from
	if l.wanted -= kept; l.wanted == 0 {
		l.input.Close()
	}
	if kept == 0 {
		return nil, nil
	}
	return column.Span{Batch: batch, From: int(from), To: int(from + kept)}.Slice(), nil
}

func (l *limit) release() { l.input.Close() }

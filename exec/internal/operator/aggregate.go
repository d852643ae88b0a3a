package operator

import (
	"context"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Partial that makes a group of over four in five rows is not worth its table. It then passes
// on several times as many rows ungrouped, and tries again for twice as long, in case groups repeat
// only at a distance.
const (
	firstTrialRows = 1 << 16
	bypassFactor   = 8
)

// Aggregate groups its input. A Partial may give several rows for a group, and so never needs to spill.
func Aggregate(node *plan.HashAggregate, input stream.Stream, env Env) stream.Stream {
	if node.Streams() {
		return drive(&streamAggregate{aggregate: aggregate{node: node, input: input, env: env, held: hold{budget: env.Budget}}})
	}
	return drive(&aggregate{node: node, input: input, env: env, held: hold{budget: env.Budget}, trialRows: firstTrialRows})
}

type aggregate struct {
	node    *plan.HashAggregate
	input   stream.Stream
	env     Env
	schema  *arrow.Schema
	program *eval.Program

	groups   *groups
	pinned   pin
	held     hold // in place of pinned, for a Partial
	emitting bool
	ended    bool

	trialRows, bypassRows int64

	valuesSchema *arrow.Schema
	copy         *stream.Buffer // of the values, if groups keep them
	overflow     *buckets       // nil until memory is full
	rest         stream.Stream  // the groups of the buckets
}

// aggregateExprs lists the keys, then each measure's arguments.
func aggregateExprs(node *plan.HashAggregate) []plan.Expr {
	return inspect.WithArgs(inspect.Projected(node.Keys()), node.Measures())
}

// splitInputs cuts the values of aggregateExprs into the keys and each measure's arguments.
func splitInputs(node *plan.HashAggregate, values []arrow.Array) (keys []arrow.Array, args [][]arrow.Array) {
	keys, values = values[:len(node.Keys())], values[len(node.Keys()):]
	for _, m := range node.Measures() {
		args, values = append(args, values[:len(m.Args)]), values[len(m.Args):]
	}
	return keys, args
}

func (a *aggregate) start(context.Context) (err error) {
	a.schema, a.pinned = plan.Schema(a.node), newPin(a.env, a.node)
	a.groups = newGroups(a.node, a.env.Allocator)
	if a.env.cuts == 0 {
		a.program, err = a.env.Programs.compile(aggregateExprs(a.node), a.node.Input().Columns())
	}
	return err
}

func (a *aggregate) next(ctx context.Context) (arrow.RecordBatch, error) {
	if a.rest != nil {
		return a.rest.Read(ctx)
	}
	if a.emitting {
		return a.emit()
	}
	batch, err := a.input.Read(ctx)
	if stream.IsEnd(err) {
		a.closeInput()
		a.emitting, a.ended = true, true
		return nil, a.groups.finish()
	}
	if err != nil {
		return nil, err
	}
	defer batch.Release()
	if a.program == nil { // a bucket holds the values themselves
		return nil, a.addWhole(ctx, int(batch.NumRows()), batch.Columns())
	}
	values, err := a.program.Eval(a.env.forEval(), batch)
	if err != nil {
		return nil, err
	}
	defer column.Release(values)
	rows := int(batch.NumRows())
	if a.node.Phase() != plan.Partial {
		return nil, a.addWhole(ctx, rows, values)
	}
	keys, args := splitInputs(a.node, values)
	return a.addPartial(rows, keys, args)
}

func (a *aggregate) addPartial(rows int, keys []arrow.Array, args [][]arrow.Array) (arrow.RecordBatch, error) {
	if a.bypassRows > 0 {
		a.bypassRows -= int64(rows)
		return a.ungrouped(rows, keys, args)
	}
	for i, m := range a.node.Measures() {
		// The sum of these rows might not fit the Partial's column, though the whole sum would.
		if accumulate.Huge(m, args[i]) {
			return a.ungrouped(rows, keys, args)
		}
	}
	g := a.groups
	if err := g.add(rows, keys, args); err != nil {
		return nil, err
	}
	fits := a.held.set(g.bytes())
	if (!fits || g.rows >= a.trialRows) && 5*int64(g.count) > 4*g.rows && len(keys) > 0 {
		a.bypassRows, a.trialRows = bypassFactor*g.rows, 2*g.rows
	}
	a.emitting = !fits || a.bypassRows > 0 || g.rows >= accumulate.SafeRows
	return nil, nil
}

// ungrouped gives a Partial's output with every row as a group of its own.
func (a *aggregate) ungrouped(rows int, keys []arrow.Array, args [][]arrow.Array) (arrow.RecordBatch, error) {
	ids := countFrom(0, make([]int32, rows))
	return assemble(a.schema, rows, func(col int) (arrow.Array, error) {
		if col < len(keys) {
			return retained(keys[col]), nil
		}
		return accumulate.Single(a.env.Allocator, a.node.Measures()[col-len(keys)], args[col-len(keys)], ids)
	})
}

func (a *aggregate) emit() (arrow.RecordBatch, error) {
	if a.groups.emitted < a.groups.count {
		return a.groups.emit(a.schema)
	}
	if a.ended && a.overflow == nil {
		return nil, io.EOF
	}
	if a.overflow != nil {
		a.rest = a.overflowGroups()
	}
	a.groups.release()
	a.pinned.release()
	a.held.release()
	a.groups, a.emitting = newGroups(a.node, a.env.Allocator), false
	return nil, nil
}

func (a *aggregate) closeInput() {
	if a.input.Close(); a.copy != nil {
		a.copy.Close()
	}
}

func (a *aggregate) release() {
	if a.closeInput(); a.rest != nil {
		a.rest.Close()
	}
	if a.groups != nil {
		a.groups.release()
	}
	a.pinned.release()
	a.held.release()
}

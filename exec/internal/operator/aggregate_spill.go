package operator

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

// When its memory is full, an aggregate goes on with the groups that it has, and leaves the rows of all others to buckets.
// No group is then in two places, so no states are merged. What it spills is its keys and arguments, already computed.
//
// A group that keeps its values, as for a median, goes on growing. Such an aggregate therefore also keeps a copy of
// its input, drops its groups when memory is full, and leaves every row to the buckets.

const (
	// leastGroupLimit is what the values of one group may always take, since they cannot be spilled.
	leastGroupLimit = 16 << 20
	// mostCuts ends the cutting of keys that differ and hash alike.
	mostCuts = 12
)

func keepsValues(m plan.Measure) bool {
	f := function.MeasureNamed(m.Func)
	return (m.Distinct || f.Partials == nil) && !f.IgnoresDuplicates
}

func (a *aggregate) valuesBatch(rows int, values []arrow.Array) arrow.RecordBatch {
	if a.valuesSchema == nil {
		fields := make([]arrow.Field, len(values))
		for i, v := range values {
			fields[i] = arrow.Field{Type: v.DataType(), Nullable: true}
		}
		a.valuesSchema = arrow.NewSchema(fields, nil)
	}
	return array.NewRecordBatch(a.valuesSchema, values, int64(rows))
}

// addWhole adds rows to an aggregate whose groups must be complete.
func (a *aggregate) addWhole(ctx context.Context, rows int, values []arrow.Array) error {
	keys, args := splitInputs(a.node, values)
	if a.overflow != nil {
		return a.addToKnownGroups(rows, values)
	}
	if err := a.groups.add(rows, keys, args); err != nil {
		return err
	}
	limit, growing := a.env.Budget.Limit(), slices.ContainsFunc(a.node.Measures(), keepsValues)
	if growing && len(keys) > 0 && limit > 0 {
		if a.copy == nil {
			a.copy = stream.NewBuffer(a.env.Budget, a.env.Spill)
		}
		batch := a.valuesBatch(rows, values)
		defer batch.Release()
		if err := a.copy.Add(batch); err != nil {
			return err
		}
	}
	// The table doubles as it grows, and holds both sizes while it does.
	switch bytes := a.groups.bytes(); {
	case a.pinned.grow(bytes + a.groups.table.Bytes()):
	case a.groups.count > 1 && !growing:
		a.overflow = new(buckets)
	case a.groups.count > 1 && a.env.cuts < mostCuts && bytes > 64<<10:
		return a.startAgain(ctx)
	case bytes > max(limit, leastGroupLimit):
		return fmt.Errorf("the values of one group of %s do not fit in memory_limit, and cannot spill: raise memory_limit", describe(a.pinned.owner))
	}
	return nil
}

func (a *aggregate) startAgain(ctx context.Context) error {
	a.groups.release()
	a.pinned.release()
	a.groups, a.overflow = newGroups(a.node, a.env.Allocator), new(buckets)
	return stream.Each(ctx, a.copy, func(values arrow.RecordBatch) error {
		return a.addToKnownGroups(int(values.NumRows()), values.Columns())
	})
}

func (a *aggregate) addToKnownGroups(rows int, values []arrow.Array) error {
	g, batch := a.groups, a.valuesBatch(rows, values)
	defer batch.Release()
	keys := values[:len(a.node.Keys())]
	if g.count == 0 {
		return a.overflow.scatter(a.env, batch, keys, nil)
	}
	g.ids = resize(g.ids, rows)
	if err := g.table.Find(&g.scratch, keys, g.ids); err != nil {
		return err
	}
	if err := a.overflow.scatter(a.env, batch, keys, func(row int) bool { return g.ids[row] == keytable.Missing }); err != nil {
		return err
	}
	var known []int32
	for row, id := range g.ids {
		if id != keytable.Missing {
			g.ids[len(known)], known = id, append(known, int32(row))
		}
	}
	if len(known) == 0 {
		return nil
	}
	taken, err := assemble(a.valuesSchema, len(known), func(col int) (arrow.Array, error) {
		return takeAscending(a.env.Allocator, values[col], known)
	})
	if err != nil {
		return err
	}
	defer taken.Release()
	_, args := splitInputs(a.node, taken.Columns())
	g.ids = g.ids[:len(known)]
	return g.accumulate(args)
}

// overflowGroups aggregates each bucket on its own.
func (a *aggregate) overflowGroups() stream.Stream {
	env := a.env
	env.cuts++
	return eachBucket(func(b int) stream.Stream {
		if a.overflow[b].rows == 0 {
			return nil
		}
		return drive(&aggregate{node: a.node, input: a.overflow[b].read(env), env: env, held: hold{budget: env.Budget}})
	})
}

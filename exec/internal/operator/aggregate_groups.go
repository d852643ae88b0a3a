package operator

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/accumulate"
	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// groups is the state of an aggregate: rows are added, and then the groups are emitted.
type groups struct {
	node     *plan.HashAggregate
	mem      memory.Allocator
	table    *keytable.Table
	measures []accumulate.Accumulator
	// keys holds, for each batch that began groups, the key columns of their first rows. Keys are
	// never decoded from the table.
	keys     [][]arrow.Array
	keyBytes int64

	rows           int64
	count, emitted int

	scratch keytable.Scratch
	ids     []int32
}

func newGroups(node *plan.HashAggregate, mem memory.Allocator) *groups {
	g := &groups{node: node, mem: mem, table: keytable.New()}
	for _, m := range node.Measures() {
		g.measures = append(g.measures, accumulate.New(mem, m, node.Phase()))
	}
	return g
}

func (g *groups) add(rows int, keyColumns []arrow.Array, args [][]arrow.Array) error {
	g.rows += int64(rows)
	g.ids = resize(g.ids, rows)
	if len(keyColumns) == 0 {
		clear(g.ids)
		g.count = 1
	} else if err := g.assign(keyColumns); err != nil {
		return err
	}
	return g.accumulate(args)
}

// accumulate adds rows whose groups are in g.ids.
func (g *groups) accumulate(args [][]arrow.Array) error {
	for i, measure := range g.measures {
		if err := measure.Add(g.count, g.ids, args[i]); err != nil {
			return err
		}
	}
	return nil
}

// assign sets the group of each row, and keeps the keys of new groups.
func (g *groups) assign(keyColumns []arrow.Array) error {
	fresh, err := g.table.Insert(&g.scratch, keyColumns, g.ids)
	if err != nil || len(fresh) == 0 {
		return err
	}
	g.count = g.table.Len()
	chunk := make([]arrow.Array, len(keyColumns))
	g.keys = append(g.keys, chunk)
	for i, col := range keyColumns {
		chunk[i] = column.Take(g.mem, col, fresh)
	}
	g.keyBytes += sizeOf(chunk)
	return nil
}

func (g *groups) bytes() int64 {
	total := g.table.Bytes() + g.keyBytes
	for _, measure := range g.measures {
		total += measure.Bytes()
	}
	return total
}

// finish ends the input. Without keys there is a group even if there was no row.
func (g *groups) finish() error {
	g.table.Release()
	if len(g.node.Keys()) > 0 || g.count > 0 {
		return nil
	}
	var none []arrow.Array
	defer func() { column.Release(none) }()
	for _, e := range aggregateExprs(g.node) {
		none = append(none, column.Nulls(g.mem, e.Type(), 0))
	}
	_, args := splitInputs(g.node, none)
	return g.add(0, nil, args)
}

// emit returns the next groups: those of one chunk of keys, or of as many as fit a batch.
func (g *groups) emit(schema *arrow.Schema) (arrow.RecordBatch, error) {
	const batchBytes = 16 << 20
	keyCount, rows, chunks := len(g.node.Keys()), 1, 0
	if keyCount > 0 {
		rows, chunks = g.keys[0][0].Len(), 1
		for bytes := sizeOf(g.keys[0]); chunks < len(g.keys) && bytes < batchBytes && rows+g.keys[chunks][0].Len() <= stream.BatchRows; chunks++ {
			rows, bytes = rows+g.keys[chunks][0].Len(), bytes+sizeOf(g.keys[chunks])
		}
	}
	defer func() {
		g.releaseKeys(chunks)
		g.emitted += rows
	}()
	return assemble(schema, rows, func(col int) (arrow.Array, error) {
		if col >= keyCount {
			return g.measures[col-keyCount].Result(g.emitted, g.emitted+rows)
		}
		pieces := make([]arrow.Array, chunks)
		for i := range pieces {
			pieces[i] = g.keys[i][col]
		}
		joined, err := column.Concat(g.mem, pieces)
		if err != nil {
			return nil, err
		}
		defer joined.Release()
		return keys.Normalize(g.mem, joined)
	})
}

func (g *groups) releaseKeys(chunks int) {
	for i := range chunks {
		column.Release(g.keys[i])
		g.keys[i] = nil
	}
	g.keys = g.keys[chunks:]
}

func (g *groups) release() {
	g.scratch.Release()
	recycle.Free(g.ids)
	g.ids = nil
	g.table.Release()
	g.releaseKeys(len(g.keys))
	for _, measure := range g.measures {
		measure.Release()
	}
}

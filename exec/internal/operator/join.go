package operator

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

// pairBytes bounds the strings and lists in a batch of pairs, which may repeat the widest rows.
const pairBytes = 32 << 20

// Join holds one input in memory, or else on disk, and streams the other past it.
func Join(node *plan.HashJoin, left, right stream.Stream, env Env) stream.Stream {
	if len(node.Spec().Sorted) > 0 {
		return mergeJoinOf(node, left, right, env)
	}
	if node.Spec().BuildLeft {
		return joinOf(shapeOf(node), left, right, env)
	}
	return joinOf(shapeOf(node), right, left, env)
}

func joinOf(shape joinShape, build, probe stream.Stream, env Env) stream.Stream {
	table := new(joinTable)
	return drive(&join{
		shape: shape, input: probe, env: env,
		obtain: func(ctx context.Context) (*joinTable, error) { return table, table.fill(ctx, shape, build, env) },
		giveUp: func() {
			build.Close()
			table.release()
		},
	})
}

type join struct {
	shape  joinShape
	input  stream.Stream
	env    Env
	obtain func(context.Context) (*joinTable, error)
	giveUp func()

	table      *joinTable
	keys       *eval.Program
	residual   *eval.Predicate
	output     pairLayout
	candidates pairLayout // what the residual reads

	batch     arrow.RecordBatch // the probe batch in hand
	ids       []int32           // the key of each of its rows
	pairLimit int
	cursor    pairCursor
	// Which rows have matched. Each is kept only if its side outputs lone rows, and probeMatched
	// only under a residual, without which ids tell, and for a single join.
	probeMatched, buildMatched []bool
	marks                      pin
	hot                        *hotKeys // nil unless only matches under a residual are asked for

	buckets stream.Stream // the whole output, if the build side did not fit
	pass    *blockPass    // set if the table is only a block of the build side

	probed  bool
	nextRow int // of the build side, once probed

	scratch                        keytable.Scratch
	probeRows, buildRows, selected []int32
}

// A pairLayout says where each column of a batch of pairs comes from.
type pairLayout struct {
	schema  *arrow.Schema
	sources []pairSource
}

type pairSource struct {
	fromBuild, isMark bool
	column            int
}

func (s joinShape) layout(columns []*plan.Column, unread map[*plan.Column]bool) pairLayout {
	sources := make(map[*plan.Column]pairSource)
	for i, c := range s.build.columns {
		sources[c] = pairSource{fromBuild: true, column: i}
	}
	for i, c := range s.probe.columns {
		sources[c] = pairSource{column: i}
	}
	sources[s.node.Mark()] = pairSource{isMark: true}
	l := pairLayout{schema: schemaWithout(schemaOf(columns), columns, unread)}
	for _, c := range columns {
		l.sources = append(l.sources, sources[c])
	}
	return l
}

func (j *join) start(ctx context.Context) (err error) {
	j.output = j.shape.layout(j.shape.node.Columns(), j.env.Unread)
	if j.keys, err = j.env.Programs.compile(j.shape.probe.keys, j.shape.probe.columns); err != nil {
		return err
	}
	if residual := j.shape.node.Spec().Residual; residual != nil {
		read := plan.ColumnsOf(residual)
		if j.candidates = j.shape.layout(read, nil); !j.shape.pairs {
			j.hot = newHotKeys(j.shape.node)
		}
		if j.residual, err = j.env.Programs.predicate(residual, read); err != nil {
			return err
		}
	}
	if j.table, err = j.obtain(ctx); err != nil {
		return err
	}
	if j.table.overflow != nil {
		j.buckets, err = j.joinBuckets(ctx)
		return err
	}
	if j.table.rows == 0 && !j.shape.probe.keepsUnmatched {
		return io.EOF
	}
	if j.shape.build.keepsLoneRows() {
		j.marks = newPin(j.env, j.shape.node)
		j.marks.grow(int64(j.table.rows))
		j.buildMatched = make([]bool, j.table.rows)
	}
	return nil
}

func (j *join) next(ctx context.Context) (arrow.RecordBatch, error) {
	switch {
	case j.buckets != nil:
		return j.buckets.Read(ctx)
	case j.probed:
		return j.loneBuildRows()
	case j.batch == nil:
		return nil, j.readProbe(ctx)
	case j.cursor.row < len(j.ids):
		return j.nextPairs()
	}
	defer drop(&j.batch)
	return j.loneProbeRows()
}

// readProbe takes the next probe batch in hand and looks up its keys.
func (j *join) readProbe(ctx context.Context) error {
	batch, err := j.input.Read(ctx)
	if stream.IsEnd(err) {
		j.probed = true
		j.input.Close()
		return nil
	}
	if err != nil {
		return err
	}
	j.batch, j.ids, j.cursor = batch, resize(j.ids, int(batch.NumRows())), pairCursor{}
	if err := j.lookUp(); err != nil {
		return err
	}
	if !j.shape.visitsPairs() {
		j.cursor.row = len(j.ids)
		j.markKeys()
		return nil
	}
	if j.shape.probe.keepsLoneRows() && (j.residual != nil || j.shape.node.Kind() == plan.Single || j.pass != nil) {
		j.probeMatched = slices.Grow(j.probeMatched[:0], len(j.ids))[:len(j.ids)]
		clear(j.probeMatched)
	}
	widest := j.table.widest
	if j.table.starts != nil {
		for _, col := range batch.Columns() {
			widest += widestRow(col)
		}
	}
	mostPairs := int64(len(j.ids)) * int64(j.table.rows-j.table.keyCount+1)
	j.pairLimit = int(min(mostPairs, pairBytes/(widest+1)+1, int64(max(stream.BatchRows, len(j.ids)))))
	if j.hot != nil && j.table.starts != nil {
		return j.searchHotKeys(ctx)
	}
	return nil
}

func (j *join) lookUp() error {
	if j.table.keys == nil && j.table.sortedKeys == nil {
		for i := range j.ids {
			j.ids[i] = int32(j.table.keyCount) - 1 // the one key of a nested loop, or missing from an empty table
		}
		return nil
	}
	keys, err := j.keys.Eval(j.env.forEval(), j.batch)
	if err != nil {
		return err
	}
	defer column.Release(keys)
	if err := j.find(keys); err != nil {
		return err
	}
	for i, key := range j.shape.node.Spec().Keys {
		if !key.NullsMatch {
			keytable.SetWhereNull(j.ids, keys[i], keytable.Missing)
		}
	}
	return nil
}

func (j *join) find(keyColumns []arrow.Array) error {
	if j.table.sortedKeys != nil {
		return keys.Match(keyColumns, j.table.sortedKeys, j.shape.node.Spec().Sorted, j.ids)
	}
	return j.table.keys.Find(&j.scratch, keyColumns, j.ids)
}

// markKeys marks every build row whose key the probe batch has, visiting each key once.
func (j *join) markKeys() {
	if j.buildMatched == nil {
		return
	}
	for _, id := range j.ids {
		if id == keytable.Missing {
			continue
		}
		for at, end := j.table.span(id); at < end && !j.buildMatched[at]; at++ {
			j.buildMatched[at] = true
		}
	}
}

func (j *join) nextPairs() (arrow.RecordBatch, error) {
	j.listPairs()
	if err := j.matchListed(); err != nil || !j.shape.pairs || len(j.probeRows) == 0 {
		return nil, err
	}
	j.table.toRows(j.buildRows)
	return j.gather(j.output, j.probeRows, j.buildRows, nil)
}

// matchListed keeps the listed pairs that match, and marks their rows.
func (j *join) matchListed() error {
	if j.residual != nil && len(j.probeRows) > 0 {
		if err := j.applyResidual(); err != nil {
			return err
		}
	}
	// A single join keeps marks only for its left side.
	probeTwice, buildTwice := markRows(j.probeMatched, j.probeRows), markRows(j.buildMatched, j.buildRows)
	if j.shape.node.Kind() == plan.Single && (probeTwice || buildTwice) {
		return secondRow(j.shape.node)
	}
	return nil
}

// markRows reports whether a row was marked already.
func markRows(matched []bool, rows []int32) (twice bool) {
	if matched == nil {
		return false
	}
	for _, row := range rows {
		if row >= 0 {
			twice, matched[row] = twice || matched[row], true
		}
	}
	return twice
}

// applyResidual keeps the listed pairs for which the residual is true.
func (j *join) applyResidual() error {
	j.selected = append(j.selected[:0], j.buildRows...)
	j.table.toRows(j.selected)
	candidates, err := j.gather(j.candidates, j.probeRows, j.selected, nil)
	if err != nil {
		return err
	}
	defer candidates.Release()
	if j.selected, err = j.residual.Select(j.env.forEval(), candidates, j.selected); err != nil {
		return err
	}
	for i, pair := range j.selected {
		j.probeRows[i], j.buildRows[i] = j.probeRows[pair], j.buildRows[pair]
	}
	j.probeRows, j.buildRows = j.probeRows[:len(j.selected)], j.buildRows[:len(j.selected)]
	return nil
}

// padsInPlace reports whether an unmatched probe row is listed among the pairs, with build row -1.
func (j *join) padsInPlace() bool {
	return j.shape.pairs && j.shape.probe.keepsUnmatched && j.residual == nil && j.pass == nil
}

func (j *join) loneProbeRows() (arrow.RecordBatch, error) {
	side := j.shape.probe
	if !side.keepsLoneRows() || j.padsInPlace() {
		return nil, nil
	}
	if j.residual == nil {
		j.probeMatched = slices.Grow(j.probeMatched[:0], len(j.ids))[:len(j.ids)]
		for i, id := range j.ids {
			j.probeMatched[i] = id != keytable.Missing
		}
	}
	if j.pass != nil {
		if err := j.pass.combine(j.shape.node, j.probeMatched); err != nil || !j.pass.isLast {
			return nil, err
		}
	}
	rows, n := resize(j.probeRows, len(j.ids)), 0
	for i, matched := range j.probeMatched {
		rows[n] = int32(i)
		if side.keeps(matched) {
			n++
		}
	}
	if j.probeRows = rows; n == 0 {
		return nil, nil
	}
	return j.gather(j.output, rows[:n], nil, j.probeMatched)
}

func (j *join) loneBuildRows() (arrow.RecordBatch, error) {
	if j.nextRow == len(j.buildMatched) {
		return nil, io.EOF
	}
	first := j.nextRow
	j.buildRows = j.buildRows[:0]
	for ; j.nextRow < len(j.buildMatched) && len(j.buildRows) < stream.BatchRows; j.nextRow++ {
		if j.shape.build.keeps(j.buildMatched[j.nextRow]) {
			j.buildRows = append(j.buildRows, int32(j.nextRow))
		}
	}
	if len(j.buildRows) == 0 {
		return nil, nil
	}
	j.table.toRows(j.buildRows)
	return j.gather(j.output, nil, j.buildRows, j.buildMatched[first:j.nextRow])
}

// gather makes a batch of rows of both sides. A side with nil rows is all null. Only a mark join reads marks.
func (j *join) gather(layout pairLayout, probeRows, buildRows []int32, marks []bool) (arrow.RecordBatch, error) {
	mem, n := j.env.Allocator, max(len(probeRows), len(buildRows))
	wholeBatch := len(probeRows) == len(j.ids) && isIdentity(probeRows)
	return assemble(layout.schema, n, func(col int) (arrow.Array, error) {
		switch source := layout.sources[col]; {
		case source.isMark:
			b := array.NewBooleanBuilder(mem)
			defer b.Release()
			b.AppendValues(marks, nil)
			return b.NewArray(), nil
		case source.fromBuild && buildRows != nil && j.table.rows > 0:
			return column.TryTake(mem, j.table.columns[source.column], buildRows)
		case source.fromBuild || probeRows == nil:
			return column.Nulls(mem, layout.schema.Field(col).Type, n), nil
		case wholeBatch:
			return retained(j.batch.Column(source.column)), nil
		default:
			return column.TryTake(mem, j.batch.Column(source.column), probeRows)
		}
	})
}

func isIdentity(rows []int32) bool {
	for i, row := range rows {
		if int(row) != i {
			return false
		}
	}
	return true
}

func (j *join) release() {
	drop(&j.batch)
	if j.input.Close(); j.buckets != nil {
		j.buckets.Close()
	}
	j.marks.release()
	j.scratch.Release()
	for _, rows := range [][]int32{j.ids, j.probeRows, j.buildRows} {
		recycle.Free(rows)
	}
	j.giveUp()
}

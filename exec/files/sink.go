package files

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/uuid"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/exec/internal/manifest"
	"github.com/unshuffle-go/unshuffle/exec/internal/summary"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Sink writes a folder with one Parquet file for each partition, and a record of their layout, order and statistics that [Open] finds again.
// The folder appears whole or not at all, and replaces nothing but an earlier write.
type Sink struct{}

// Begin implements [exec.Sink].
func (Sink) Begin(_ context.Context, write *plan.Write) (exec.Transaction, error) {
	t := &transaction{write: write, schema: plan.Schema(write.Input())}
	if err := parquetfile.CheckWritable(t.schema); err != nil {
		return nil, t.blame(err)
	}
	t.summary = summary.New(t.schema, write.Partitioning().Layout.Partitions(), 0)
	var err error
	if t.staging, err = manifest.Stage(write.Path(), write.Overwrite()); err != nil {
		return nil, err
	}
	_, hashed := write.Partitioning().Layout.(*layout.Hash)
	job := uuid.NewString()
	for p := range write.Partitioning().Layout.Partitions() {
		name := fmt.Sprintf("part-%05d.parquet", p)
		if hashed {
			name = fmt.Sprintf("part-%05d-%s_%05d.c000.snappy.parquet", p, job, p)
		}
		t.names = append(t.names, []string{name})
	}
	return t, nil
}

type transaction struct {
	write   *plan.Write
	schema  *arrow.Schema
	staging *manifest.Staging
	summary *summary.Collector
	names   [][]string // of each partition's one file
}

func (t *transaction) blame(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %w", store.Blame(t.write.Path(), err))
}

func (t *transaction) path(partition int) string {
	return filepath.Join(t.staging.Dir(), t.names[partition][0])
}

func (t *transaction) WritePartition(ctx context.Context, partition int, rows array.RecordReader) error {
	handle, err := os.Create(t.path(partition))
	if err != nil {
		return t.blame(err)
	}
	buffered := bufio.NewWriterSize(handle, 64<<10)
	observed := &observedRows{RecordReader: rows, summary: t.summary, partition: partition}
	err = cmp.Or(parquetfile.Write(ctx, buffered, t.schema, observed), observed.err)
	// The buffer remembers the system's own error, which the library would have reworded.
	err = cmp.Or(buffered.Flush(), err)
	return cmp.Or(rows.Err(), ctx.Err(), t.blame(cmp.Or(err, handle.Close())))
}

func (t *transaction) Commit(ctx context.Context) error {
	record := manifest.Describe(t.write, t.names)
	if record.IsSampled() {
		var err error
		if record, err = t.withPoints(ctx, record); err != nil {
			return t.blame(err)
		}
	}
	statistics, _, err := t.summary.Finish(ctx)
	if err == nil {
		err = record.SetStatistics(t.schema, statistics)
	}
	if err != nil {
		return cmp.Or(ctx.Err(), t.blame(err))
	}
	if err := t.staging.Commit(ctx, record); err != nil {
		return err
	}
	t.staging.Close()
	return nil
}

func (t *transaction) Abort() { t.staging.Close() }

// withPoints turns the record of a sampled layout into that of a range, so that no reader has to look for the points.
func (t *transaction) withPoints(ctx context.Context, sampled *manifest.Record) (*manifest.Record, error) {
	paths := make([]string, len(t.names))
	for p := range paths {
		paths[p] = t.path(p)
	}
	d, err := OpenPartitions(ctx, paths, Options{Schema: t.schema})
	if err != nil {
		return nil, err
	}
	partitioning, order, err := sampled.Bind(d.base.Column)
	if err != nil {
		return nil, err
	}
	placed, err := keyedBy(d.base, partitioning.SortKeys()).recoverPoints(ctx, d.groups)
	if err != nil {
		return nil, err
	}
	columns, names := map[*plan.Column]string{}, make([][]string, len(placed.partitions))
	for _, c := range d.Columns() {
		columns[c] = c.Name()
	}
	for p, files := range placed.partitions {
		for _, f := range files {
			names[p] = append(names[p], filepath.Base(f.path))
		}
	}
	partitioning.Layout = placed.layout
	return manifest.New(partitioning, order, columns, names), nil
}

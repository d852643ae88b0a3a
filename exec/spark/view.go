package spark

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/translate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// maxSentBytes bounds the rows that are sent of one table. Spark takes messages of up to 128 MiB by default.
const maxSentBytes = 64 << 20

type view struct {
	*translate.View
	schema string
}

func (v view) String() string {
	if v.Paths != nil {
		return describeView(v.Name, v.schema, v.Paths)
	}
	columns := make([]string, len(v.Ordinals))
	for i, ordinal := range v.Ordinals {
		columns[i] = fmt.Sprintf("%s (%v), ", translate.SentColumn(ordinal), v.Table.Columns()[ordinal])
	}
	return fmt.Sprintf("VIEW %s OF the rows of table %s, sent as Arrow: %s%s (the partition)", v.Name, v.Table.Name(), strings.Join(columns, ""), translate.SentID)
}

func describeView(name, schema string, paths []string) string {
	quoted := slice.Map(paths, dialect.Quote)
	if schema != "" {
		name += " (" + schema + ")"
	}
	return fmt.Sprintf("VIEW %s OF parquet %s", name, strings.Join(quoted, ", "))
}

func (v view) relation(ctx context.Context, mem memory.Allocator) (connect.Relation, error) {
	if v.Paths != nil {
		return connect.Parquet(v.Paths, v.schema), nil
	}
	rows, err := v.sentRows(ctx, mem)
	return connect.Rows(rows), err
}

// sentRows reads the table here, and returns its rows with their partitions as an IPC stream.
func (v view) sentRows(ctx context.Context, mem memory.Allocator) ([]byte, error) {
	root, err := v.reading()
	if err != nil {
		return nil, err
	}
	result, err := exec.Run(ctx, root, exec.Options{Allocator: mem, CheckLayouts: exec.CheckOff})
	if err != nil {
		return nil, err
	}
	defer result.Release()
	fields := result.Schema().Fields()
	for i := range fields {
		fields[i].Type = dialect.Wire(fields[i].Type)
	}
	schema := arrow.NewSchema(fields, nil)

	var stream bytes.Buffer
	// The writer takes new memory for the bitmap of a column of nulls, so it keeps Arrow's allocator, which zeroes it.
	writer := ipc.NewWriter(&stream, ipc.WithSchema(schema))
	defer func() { _ = writer.Close() }() // for the failures below
	for result.Next() {
		batch, err := rewireBatch(mem, result.RecordBatch(), schema)
		if err != nil {
			return nil, err
		}
		err = writer.Write(batch)
		batch.Release()
		if err != nil {
			return nil, err
		}
		if stream.Len() > maxSentBytes {
			return nil, inTable(v.Table, fmt.Errorf("its rows are over the limit of %d MiB that can be sent to Spark: write it as Parquet first", maxSentBytes>>20))
		}
	}
	if err := cmp.Or(result.Err(), writer.Close()); err != nil {
		return nil, err
	}
	return stream.Bytes(), nil
}

// reading returns the local plan that gives the view's rows.
func (v view) reading() (plan.Node, error) {
	scan := plan.NewScan(v.Table, "")
	var columns []*plan.Column
	var projections []plan.Projection
	for _, ordinal := range v.Ordinals {
		c := scan.TableColumns()[ordinal]
		columns, projections = append(columns, c), append(projections, plan.As(c, translate.SentColumn(ordinal)))
	}
	pruned := slices.Repeat([]bool{true}, plan.Partitions(scan))
	for _, p := range v.Partitions {
		pruned[p] = false
	}
	scan, err := scan.WithColumns(columns...)
	if err != nil {
		return nil, err
	}
	if scan, err = scan.WithFilter(nil, pruned); err != nil {
		return nil, err
	}
	id, err := plan.NewCall(plan.OpPartitionID)
	if err != nil {
		return nil, err
	}
	return plan.NewProject(scan, append(projections, plan.As(id, translate.SentID))...)
}

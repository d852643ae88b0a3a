// Package engine is the least that runs stages: workers that are given bytes, and Arrow IPC files between them.
// A test of package stages runs it as a module of its own, so it can use exported names only.
package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

// folder is an exec.Store with a file for each part. It lets a task touch only the parts that it was assigned.
type folder struct {
	path string
	task stages.Task
}

func (f folder) file(p stages.Part) string {
	return filepath.Join(f.path, fmt.Sprintf("%d-%d-%d-%d.arrows", p.Stage, p.Task, p.Output, p.Partition))
}

func (f folder) Open(_ context.Context, part stages.Part) (array.RecordReader, error) {
	if !slices.Contains(f.task.Reads, part) {
		return nil, errors.New("the task was not said to read it")
	}
	file, err := os.Open(f.file(part))
	if err != nil {
		return nil, err
	}
	reader, err := ipc.NewReader(file)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return fileReader{reader, file}, nil
}

type fileReader struct {
	*ipc.Reader
	file *os.File
}

func (r fileReader) Release() {
	r.Reader.Release()
	_ = r.file.Close()
}

func (f folder) Write(_ context.Context, part stages.Part, rows array.RecordReader) error {
	if !slices.Contains(f.task.Writes, part) {
		return fmt.Errorf("the task was not said to write %+v", part)
	}
	file, err := os.Create(f.file(part))
	if err != nil {
		return err
	}
	writer := ipc.NewWriter(file, ipc.WithSchema(rows.Schema()))
	for err == nil && rows.Next() {
		err = writer.Write(rows.RecordBatch())
	}
	return errors.Join(err, rows.Err(), writer.Close(), file.Close())
}

// work is all that a worker does. It has its own catalog, and has never seen the plan.
func work(ctx context.Context, catalog substrait.Catalog, shipped []byte, task int, dir string) error {
	stage, err := substrait.ImportStage(shipped, catalog)
	if err != nil {
		return err
	}
	return exec.RunTask(ctx, stage, task, folder{dir, stage.Task(task)}, exec.Options{})
}

// runStage has the workers run every task, and returns the rows that they wrote, as text.
func runStage(ctx context.Context, stage *stages.Stage, workers substrait.Catalog, dir string) (rows [][]string, _ error) {
	shipped, err := substrait.ExportStage(stage)
	if err != nil {
		return nil, err
	}
	for task := range stage.Tasks() {
		if err := work(ctx, workers, shipped, task, dir); err != nil {
			return nil, fmt.Errorf("stage %d, task %d: %w", stage.ID, task, err)
		}
		written := folder{dir, stages.Task{Reads: stage.Task(task).Writes}}
		for _, part := range written.task.Reads {
			if part.Output > 0 {
				continue
			}
			reader, err := written.Open(ctx, part)
			if err != nil {
				return nil, err
			}
			rows, err = appendRows(rows, reader)
			if reader.Release(); err != nil {
				return nil, err
			}
		}
	}
	return rows, nil
}

func appendRows(rows [][]string, reader array.RecordReader) ([][]string, error) {
	for reader.Next() {
		for i := range int(reader.RecordBatch().NumRows()) {
			var row []string
			for _, column := range reader.RecordBatch().Columns() {
				if row = append(row, column.ValueStr(i)); column.IsNull(i) {
					row[len(row)-1] = ""
				}
			}
			rows = append(rows, row)
		}
	}
	return rows, reader.Err()
}

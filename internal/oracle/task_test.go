package oracle

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	staged "github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

// Each plan runs from the bytes of its stages, once as it was cut and once with the rest planned again now and then.
func TestRandomPlansInStages(t *testing.T) {
	slow.Skip(t)
	failures := 0
	for seed := *firstSeed; seed < *firstSeed+*plans/4 && failures < 5; seed++ {
		trial := NewTrial(seed)
		logical, err := trial.root.node, error(nil)
		if trial.writes {
			logical, err = written(logical)
		}
		var physical plan.Node
		if err == nil {
			physical, err = rules.Optimize(t.Context(), logical, trial.Options)
		}
		for _, replans := range []float64{0, 0.5} {
			if err == nil {
				err = runInStages(t.Context(), trial, physical, replans, rand.New(rand.NewPCG(seed, 0)))
			}
		}
		if err != nil {
			failures++
			t.Errorf("-seed %d -plans 4: %v\n%s", seed, err, trial.describe(trial.root, physical))
		}
	}
}

func runInStages(ctx context.Context, trial *Trial, physical plan.Node, replans float64, random *rand.Rand) error {
	var catalog substrait.Catalog
	for n := range plan.Walk(physical) {
		if scan, ok := n.(*plan.Scan); ok && !slices.Contains(catalog.Tables, scan.Table()) {
			catalog.Tables = append(catalog.Tables, scan.Table())
		}
	}
	graph, err := staged.Cut(physical)
	if err != nil {
		return err
	}
	mem := memory.NewCheckedAllocator(memory.DefaultAllocator)
	store, done, history := &partStore{parts: map[staged.Part]storedPart{}}, map[int]staged.Outcome{}, ""
	for next := 0; next < len(graph.Stages); next++ {
		stage := graph.Stages[next]
		history += fmt.Sprintf("stage %d:\n%s", stage.ID, plan.Format(stage.Plan))
		rows, count, err := store.run(ctx, stage, catalog, exec.Options{Allocator: mem, Parallelism: trial.parallelism, CheckLayouts: exec.CheckOff})
		if err == nil && next == len(graph.Stages)-1 {
			err = trial.root.admits(rowsIn(rows))
		} else if done[stage.ID] = (staged.Outcome{Rows: count}); err == nil && random.Float64() < replans {
			graph, err = graph.Replan(ctx, done, trial.Options.Distribution)
			next, history = -1, history+"planned again\n"
		}
		if err != nil {
			return fmt.Errorf("%w\n%s", err, history)
		}
	}
	for _, part := range store.parts {
		for _, batch := range part.batches {
			batch.Release()
		}
	}
	if leaked := mem.CurrentAlloc(); leaked != 0 {
		return fmt.Errorf("%d bytes were not released\n%s", leaked, history)
	}
	return nil
}

type storedPart struct {
	schema  *arrow.Schema
	batches []arrow.RecordBatch
}

// partStore holds a task to the parts that its stage lists.
type partStore struct {
	mu    sync.Mutex
	parts map[staged.Part]storedPart
	task  staged.Task
}

func rowsIn(parts []storedPart) (rows []row) {
	for _, part := range parts {
		reader, _ := array.NewRecordReader(part.schema, part.batches)
		more, _ := readAll(reader)
		reader.Release()
		rows = append(rows, more...)
	}
	return rows
}

// run returns the parts of a stage's first output, and counts their rows.
func (s *partStore) run(ctx context.Context, stage *staged.Stage, catalog substrait.Catalog, options exec.Options) (rows []storedPart, count int64, _ error) {
	data, err := substrait.ExportStage(stage)
	if err != nil {
		return nil, 0, err
	}
	shipped, err := substrait.ImportStage(data, catalog)
	if err != nil {
		return nil, 0, err
	}
	if got, want := plan.Schema(shipped.Plan), plan.Schema(stage.Plan); !got.Equal(want) {
		return nil, 0, fmt.Errorf("the stage came back with %v, not %v", got, want)
	}
	for task := range stage.Tasks() {
		s.task = stage.Task(task)
		if err := exec.RunTask(ctx, shipped, task, s, options); err != nil {
			return nil, 0, err
		}
		for _, part := range s.task.Writes {
			stored, ok := s.parts[part]
			if !ok {
				return nil, 0, fmt.Errorf("%+v was not written", part)
			}
			if part.Output == 0 {
				rows = append(rows, stored)
				for _, batch := range stored.batches {
					count += batch.NumRows()
				}
			}
		}
	}
	return rows, count, nil
}

func (s *partStore) Open(_ context.Context, part staged.Part) (array.RecordReader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, ok := s.parts[part]
	if !ok || !slices.Contains(s.task.Reads, part) {
		return nil, fmt.Errorf("it is not written, or not among %v", s.task.Reads)
	}
	return array.NewRecordReader(stored.schema, stored.batches)
}

func (s *partStore) Write(_ context.Context, part staged.Part, rows array.RecordReader) error {
	stored := storedPart{schema: rows.Schema()}
	for rows.Next() {
		rows.RecordBatch().Retain()
		stored.batches = append(stored.batches, rows.RecordBatch())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, again := s.parts[part]; again || !slices.Contains(s.task.Writes, part) {
		return fmt.Errorf("%+v is written twice, or is not among %v", part, s.task.Writes)
	}
	s.parts[part] = stored
	return rows.Err()
}

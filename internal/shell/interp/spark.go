package interp

import (
	"context"
	"errors"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func (s *Session) onSpark() bool { return s.settings.engine == "spark" }

func (s *Session) compileForSpark(ctx context.Context, physical plan.Node) (*spark.Job, error) {
	return spark.Compile(ctx, physical, spark.Options{
		Allocator:    s.options.Allocator,
		CheckLayouts: layoutChecks[s.settings.checkLayouts],
		Branches:     int(s.settings.sparkBranches),
	})
}

func (s *Session) runOnSpark(ctx context.Context, job *spark.Job) (*spark.Result, error) {
	if s.settings.sparkRemote == "" {
		return nil, errors.New("engine spark has no server; expected set spark_remote = 'sc://HOST:PORT' first")
	}
	s.nowDoing(activity{doing: "running on Spark"})
	return job.Run(ctx, s.settings.sparkRemote)
}

// explainOnSpark says what would be sent and, with analyze, runs it.
func (s *Session) explainOnSpark(ctx context.Context, physical plan.Node, analyze bool) (*render.SparkJob, error) {
	job, err := s.compileForSpark(ctx, physical)
	if err != nil {
		return nil, err
	}
	shown := &render.SparkJob{Notes: job.Notes(), Statements: job.Statements()}
	if !analyze {
		return shown, nil
	}
	result, err := s.runOnSpark(ctx, job)
	if err != nil {
		return nil, err
	}
	defer result.Release()
	shown.Rows = new(int64)
	for result.Next() {
		*shown.Rows += result.RecordBatch().NumRows()
	}
	if bytes, measured := result.ShuffleBytes(); measured {
		shown.ShuffleBytes = &bytes
	}
	return shown, result.Err()
}

func isURL(path string) bool { return strings.Contains(path, "://") }

// declareOnCluster opens nothing, so the statement has to say all that a table is.
func (s *Session) declareOnCluster(statement *dsl.FileTable) error {
	if statement.Schema == nil {
		return errors.New("only Spark reads a URL that does not start with s3://, so the table must declare its columns; expected table NAME (COLUMN TYPE, …) from …")
	}
	if len(statement.Options) > 0 {
		return errors.New(`a table at a URL is Parquet, and takes no "with" options`)
	}
	table, err := plan.NewTable(statement.Name, statement.Schema)
	if err != nil {
		return err
	}
	declared, err := statement.Arrange(table.Columns())
	if err != nil {
		return err
	}
	if len(declared.DeriveRange) > 0 {
		return errors.New("split points cannot be derived from files at a URL; expected splits (…), and one path for each partition")
	}
	if declared.Partitioning.Layout != nil {
		if table, err = table.WithPartitioning(declared.Partitioning); err != nil {
			return err
		}
	}
	if table, err = table.WithOrder(declared.Order...); err != nil {
		return err
	}
	if table, err = statement.Annotate(table); err != nil {
		return err
	}
	if table, err = spark.FileTable(table, statement.Paths...); err != nil {
		return err
	}
	s.add(table, statement.Rows)
	s.urls[table.Name()] = statement.Paths
	return nil
}

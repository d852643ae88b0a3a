package spark

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/translate"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// FileTable returns t with its rows in Parquet files that only the cluster can read. There is one path for each
// partition: the URL of a file, of a folder or of a Hadoop glob, such as s3a://bucket/orders/part-0-*.
// A table in a single partition that is given several paths becomes a round robin of them.
func FileTable(t *plan.Table, paths ...string) (*plan.Table, error) {
	if i := slices.IndexFunc(paths, func(path string) bool { return !isURL(path) }); i >= 0 {
		return nil, fmt.Errorf("path %q is not a URL: the paths of a table on the cluster all start like s3a:// or hdfs://", paths[i])
	}
	if _, single := t.Partitioning().Layout.(layout.Single); single && len(paths) > 1 {
		spread, err := layout.NewRoundRobin(len(paths))
		if err != nil {
			return nil, err
		}
		if t, err = t.WithPartitioning(plan.Partitioning{Layout: spread}); err != nil {
			return nil, err
		}
	}
	if n := t.Partitioning().Layout.Partitions(); n != len(paths) {
		return nil, fmt.Errorf("a table on the cluster lists one path for each partition: its layout has %d, but it lists %d", n, len(paths))
	}
	return t.WithSource(&clusterFiles{slices.Clone(paths)}), nil
}

type clusterFiles struct{ paths []string }

func (c *clusterFiles) Open(context.Context, plan.ScanRequest) (array.RecordReader, error) {
	return nil, fmt.Errorf("only Spark can read %s: run the plan with the spark engine", c.paths[0])
}

// table is a scanned table, and how Spark gets at it.
type table struct {
	*plan.Table
	translate.Storage
	// checks is nil unless only the cluster can read the table.
	checks *clusterChecks
}

func locate(ctx context.Context, scanned *plan.Table, checked bool) (_ *table, err error) {
	t, partitions := &table{Table: scanned}, scanned.Partitioning().Layout.Partitions()
	var paths []string
	switch source := scanned.Source().(type) {
	case *clusterFiles:
		if len(source.paths) != partitions {
			return nil, fmt.Errorf("it has %d partitions, but %d paths", partitions, len(source.paths))
		}
		// One path may be a folder of any size, which must not be forced into one task.
		t.Inseparable, paths = partitions == 1, source.paths
		t.Files = func(parts, ordinals []int, _ plan.Expr) ([]translate.FileGroup, error) {
			group := translate.FileGroup{Paths: slice.Pick(source.paths, parts), Fields: slice.Map(ordinals, scanned.Schema().Field)}
			slices.Sort(group.Paths)
			return []translate.FileGroup{group}, nil
		}
		if t.checks, err = newClusterChecks(t, source.paths, checked); err != nil {
			return nil, err
		}
	case *files.Source:
		if source.Format() != files.Parquet {
			return t, nil
		}
		for p := range partitions {
			t.Inseparable = t.Inseparable || source.Shares(p)
			for _, path := range source.Files(p) {
				if !isURL(path) {
					if path, err = filepath.Abs(path); err != nil {
						return nil, err
					}
				}
				paths = append(paths, path)
			}
		}
		t.Files = func(parts, ordinals []int, filter plan.Expr) ([]translate.FileGroup, error) {
			groups, err := groupFiles(ctx, source, parts, ordinals, filter)
			return groups, inTable(scanned, err)
		}
	}
	if all := slices.Sorted(slices.Values(paths)); !t.Inseparable {
		for i := 1; i < len(all); i++ {
			if all[i] == all[i-1] {
				return nil, fmt.Errorf("reading %s twice cannot run on Spark: use a union", all[i])
			}
		}
	}
	return t, nil
}

// schemaOf lists some columns of a table of files as Spark's schema. Left to infer one, Spark would run a job for each view.
func schemaOf(fields []arrow.Field) (string, error) {
	w := dialect.NewWriter()
	var columns []string
	for _, f := range fields {
		if f.Type != nil && f.Type.ID() != arrow.NULL {
			columns = append(columns, w.Identifier(f.Name)+" "+w.FileType(f.Type))
		}
	}
	if columns == nil {
		return "`no column` INT", nil // a schema cannot be empty, and a column that the files lack reads as null
	}
	return strings.Join(columns, ", "), w.Err()
}

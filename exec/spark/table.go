package spark

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/translate"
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
	switch source := scanned.Source().(type) {
	case *clusterFiles:
		if len(source.paths) != partitions {
			return nil, fmt.Errorf("it has %d partitions, but %d paths", partitions, len(source.paths))
		}
		// One path may be a folder of any size, which must not be forced into one task.
		t.Paths, t.Fields, t.Inseparable = slices.Collect(slices.Chunk(source.paths, 1)), scanned.Schema().Fields(), partitions == 1
		if t.checks, err = newClusterChecks(t, checked); err != nil {
			return nil, err
		}
	case *files.Source:
		if source.Format() != files.Parquet {
			return t, nil
		}
		if err := t.listFiles(ctx, source, partitions); err != nil {
			return nil, err
		}
	default:
		return t, nil
	}
	if all := slices.Sorted(slices.Values(slices.Concat(t.Paths...))); t.checks != nil || !t.Inseparable {
		for i := 1; i < len(all); i++ {
			if all[i] == all[i-1] {
				return nil, fmt.Errorf("reading %s twice cannot run on Spark: use a union", all[i])
			}
		}
	}
	return t, nil
}

// globEscapes keeps Hadoop from reading a file's name as a pattern.
var globEscapes = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`)

func (t *table) listFiles(ctx context.Context, source *files.Source, partitions int) error {
	var local []string
	t.Paths = make([][]string, partitions)
	for p := range t.Paths {
		t.Inseparable = t.Inseparable || source.Shares(p)
		for _, path := range source.Files(p) {
			if name := filepath.Base(path); name[0] == '_' || name[0] == '.' || strings.HasSuffix(name, "._COPYING_") {
				return fmt.Errorf("reading %s cannot run on Spark, which passes over a file with such a name", path)
			}
			absolute, err := filepath.Abs(path)
			if err != nil {
				return err
			}
			// The scheme keeps a cluster from looking in its default file system.
			t.Paths[p], local = append(t.Paths[p], "file:"+globEscapes.Replace(filepath.ToSlash(absolute))), append(local, path)
		}
	}

	// Spark reads every file by one schema, and gives nulls for a name that a file spells otherwise.
	local = slices.Compact(local)
	stored := make([][]arrow.Field, len(local))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i, path := range local {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				stored[i], err = storedFields(path, t.Columns())
			}
			return err
		})
	}
	if err := group.Wait(); err != nil || len(stored) == 0 {
		return err
	}
	t.Fields = stored[0]
	for _, fields := range stored[1:] {
		for i, f := range fields {
			if f.Name != t.Fields[i].Name || !arrow.TypeEqual(f.Type, t.Fields[i].Type) {
				t.Fields[i].Type = nil
			}
		}
	}
	return nil
}

// storedFields returns how a file has each column: in a plan's type if Spark reads it as that, and else in its own.
func storedFields(path string, columns []*plan.Column) (_ []arrow.Field, err error) {
	reader, err := file.OpenParquetFile(path, false)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	defer func() { err = errors.Join(err, reader.Close()) }()
	footer := reader.MetaData()
	own, err := pqarrow.FromParquet(footer.Schema, &pqarrow.ArrowReadProperties{}, footer.KeyValueMetadata())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	foreign := map[string]bool{}
	for i := range footer.Schema.NumColumns() {
		leaf := footer.Schema.Column(i)
		switch logical := leaf.LogicalType().(type) {
		case schema.TimestampLogicalType:
			if logical.TimeUnit() == schema.TimeUnitNanos {
				foreign[leaf.ColumnPath()[0]] = true
			}
		case schema.TimeLogicalType, schema.Float16LogicalType, schema.UUIDLogicalType:
			foreign[leaf.ColumnPath()[0]] = true
		}
	}

	all, fields := own.Fields(), make([]arrow.Field, len(columns))
	for i, c := range columns {
		found := own.FieldIndices(c.Name())
		if len(found) == 0 {
			found = []int{slices.IndexFunc(all, func(f arrow.Field) bool { return strings.EqualFold(f.Name, c.Name()) })}
		}
		if found[0] < 0 {
			return nil, fmt.Errorf("%s has no column %v", path, c)
		}
		fields[i] = all[found[0]]
		if canonical, err := plan.CanonicalType(fields[i].Type); err == nil && !foreign[fields[i].Name] {
			fields[i].Type = canonical
		}
	}
	return fields, nil
}

// schemaOf lists some columns of a table of files as Spark's schema. Left to infer one, Spark would run a job for each view.
func (t *table) schemaOf(ordinals []int) (string, error) {
	if t.Paths == nil {
		return "", nil
	}
	w := dialect.NewWriter()
	var columns []string
	for _, i := range ordinals {
		if f := t.Fields[i]; f.Type.ID() != arrow.NULL {
			columns = append(columns, w.Identifier(f.Name)+" "+w.FileType(f.Type))
		}
	}
	if columns == nil {
		return "`no column` INT", nil // a schema cannot be empty, and a column that the files lack reads as null
	}
	return strings.Join(columns, ", "), w.Err()
}

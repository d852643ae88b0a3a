package spark

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/connect"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/layout"
)

// checkedView holds the table that is being checked. The views of the query itself all end in a number.
const checkedView = "checked"

// clusterChecks tests, on the cluster, what is declared of a table that only the cluster can read.
type clusterChecks struct {
	table  *table
	paths  []string
	schema string
	// names fails if the files lack a declared column, which Spark would otherwise read as nulls.
	names string
	// items are the columns of the view that survey reads.
	items []string
	// survey gives a row of surveySchema for each file. It is empty if there is no claim to test.
	survey string
}

var surveySchema = arrow.NewSchema([]arrow.Field{
	{Name: "file", Type: arrow.BinaryTypes.String},
	{Name: "lowest", Type: arrow.PrimitiveTypes.Int32}, // of the partitions in which the file's rows belong
	{Name: "highest", Type: arrow.PrimitiveTypes.Int32},
	{Name: "fault", Type: arrow.BinaryTypes.String, Nullable: true},
}, nil)

func newClusterChecks(t *table, paths []string, withClaims bool) (_ *clusterChecks, err error) {
	c, w := &clusterChecks{table: t, paths: paths}, dialect.NewWriter()
	var stored, faults []string
	for i, f := range t.Schema().Fields() {
		stored = append(stored, w.Identifier(f.Name))
		c.items = append(c.items, w.Loaded(f, f.Type)+" AS "+w.Column(t.Columns()[i]))
		if !f.Nullable {
			faults = append(faults, fault(w.Column(t.Columns()[i])+" IS NULL", fmt.Sprintf("column %v is declared not null, but holds a null", t.Columns()[i])))
		}
	}
	c.items = append(c.items, "_metadata.file_path AS file", "_metadata.row_index AS position")
	c.names = fmt.Sprintf("SELECT %s FROM %s LIMIT 0", strings.Join(stored, ", "), checkedView)
	if c.schema, err = schemaOf(t.Schema().Fields()); err != nil {
		return nil, err
	}

	p, place, together := t.Partitioning(), "0", "PARTITION BY file "
	if layout.WithoutBounds(p.Layout) != p.Layout {
		w.Refuse("checking the bounds of partitions on the cluster")
	}
	if c.isKeyed() {
		place, together = w.PartitionOf(p, nil), "PARTITION BY place "
	} else if p.Layout.Partitions() == 1 {
		together = ""
	}
	if keys := t.Order(); len(keys) > 0 {
		// Sorted by the keys and then by position, the rows keep their positions only if they were in order.
		position := "file, position"
		byKeys := strings.Join(append(w.SortKeys(keys), position), ", ")
		moved := fmt.Sprintf("row_number() OVER (%sORDER BY %s) <> row_number() OVER (%[1]sORDER BY %[3]s)", together, byKeys, position)
		faults = append(faults, fault(moved, fmt.Sprintf("the rows are not sorted by %v", keys)))
	}
	if withClaims && (c.isKeyed() || len(faults) > 0) {
		c.survey = fmt.Sprintf(`SELECT file, min(place), max(place), min(fault) FROM (
  SELECT file, place, CASE %s END AS fault FROM (SELECT *, %s AS place FROM %s)
) GROUP BY file`, strings.Join(append(faults, "WHEN false THEN ''"), " "), place, checkedView)
	}
	return c, w.Err()
}

func fault(condition, message string) string {
	return "WHEN " + condition + " THEN " + dialect.Quote(message)
}

func (c *clusterChecks) isKeyed() bool {
	l := c.table.Partitioning().Layout
	return l.Keys() > 0 && l.Partitions() > 1
}

func (c *clusterChecks) statements() []string {
	if c == nil {
		return nil
	}
	all := []string{describeView(checkedView, "", c.paths), c.names}
	if c.survey != "" {
		all = append(all, describeView(checkedView, c.schema, c.paths)+" AS "+strings.Join(c.items, ", "), c.survey)
	}
	return all
}

func (c *clusterChecks) run(ctx context.Context, session *connect.Session) error {
	ask := func(files connect.Relation, sql string, result *arrow.Schema, each func(arrow.RecordBatch) error) error {
		if err := session.CreateView(ctx, checkedView, files); err != nil {
			return err
		}
		rows, err := query(ctx, session, sql, result, memory.DefaultAllocator)
		if err != nil {
			return err
		}
		defer rows.Close()
		return stream.Each(ctx, rows, each)
	}
	if err := ask(connect.Parquet(c.paths, ""), c.names, arrow.NewSchema(nil, nil), func(arrow.RecordBatch) error { return nil }); err != nil || c.survey == "" {
		return err
	}
	homes, err := c.homes(ctx, session)
	if err != nil {
		return err
	}
	return ask(connect.Parquet(c.paths, c.schema).Select(c.items...), c.survey, surveySchema, func(batch arrow.RecordBatch) error {
		for i := range int(batch.NumRows()) {
			file := plainPath(batch.Column(0).(*array.String).Value(i))
			home, listed := homes[file]
			if c.isKeyed() && !listed {
				return fmt.Errorf("%s appeared while the table was being checked", file)
			}
			for _, places := range batch.Columns()[1:3] {
				if place := int(places.(*array.Int32).Value(i)); c.isKeyed() && place != home {
					return fmt.Errorf("%s is in partition %d, but has a row that %v puts in partition %d", file, home, c.table.Partitioning(), place)
				}
			}
			if faults := batch.Column(3).(*array.String); faults.IsValid(i) {
				return fmt.Errorf("%s: %s", file, faults.Value(i))
			}
		}
		return nil
	})
}

// homes asks Spark which files each partition's path stands for.
func (c *clusterChecks) homes(ctx context.Context, session *connect.Session) (map[string]int, error) {
	listed := make([][]string, len(c.paths))
	err := concurrently(ctx, len(listed), func(ctx context.Context, p int) (err error) {
		listed[p], err = session.InputFiles(ctx, connect.Parquet(c.paths[p:p+1], c.schema))
		return err
	})
	homes := map[string]int{}
	for p, files := range listed {
		for _, file := range files {
			file = plainPath(file)
			if other, taken := homes[file]; taken {
				return nil, fmt.Errorf("%s is in both partition %d and partition %d", file, other, p)
			}
			homes[file] = p
		}
	}
	return homes, err
}

// plainPath decodes a file's URL, which Spark spells now as file:/a and now as file:///a.
func plainPath(file string) string {
	u, err := url.Parse(file)
	if err != nil {
		return file
	}
	return u.Scheme + "://" + u.Host + u.Path
}

package spark

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// CopyDDL returns Spark SQL that copies the table of Spark's catalog with this table's name to a new Parquet table,
// in this table's layout. A hash of columns becomes buckets. Spark records no other layout, so any other on a key
// becomes a partition column that holds each row's partition number.
func CopyDDL(table *plan.Table, name string) (string, error) {
	w, p := dialect.NewWriter(), table.Partitioning()
	used := plan.ColumnsOf(p.Keys...)
	w.KeepNames(used)
	create, from := "CREATE TABLE "+w.Identifier(name)+" USING parquet", w.Identifier(table.Name())
	_, hashed := p.Layout.(*layout.Hash)
	var sql string
	switch n := p.Layout.Partitions(); {
	case len(p.Keys) == 0:
		sql = fmt.Sprintf("%s AS SELECT /*+ REPARTITION(%d) */ * FROM %s;", create, n, from)
	case hashed && slices.EqualFunc(p.Keys, used, func(key plan.Expr, c *plan.Column) bool { return key == plan.Expr(c) }):
		// Sending each bucket's rows to one task gives one file for each.
		keys := strings.Join(w.Columns(used), ", ")
		sql = fmt.Sprintf("%s CLUSTERED BY (%s) INTO %d BUCKETS AS SELECT * FROM %s DISTRIBUTE BY pmod(hash(%s), %d);", create, keys, n, from, keys, n)
	default:
		id := "partition_id"
		for slices.ContainsFunc(table.Columns(), func(c *plan.Column) bool { return strings.EqualFold(c.Name(), id) }) {
			id += "_"
		}
		sql = fmt.Sprintf("%s PARTITIONED BY (%s) AS SELECT *, %s AS %[2]s FROM %[4]s DISTRIBUTE BY %[2]s;", create, id, w.PartitionOf(p, nil), from)
	}
	if err := w.Err(); err != nil {
		return "", err
	}
	if strings.Contains(sql, "${") { // which Spark would replace, even within quotes
		sql = "SET spark.sql.variable.substitute = false;\n" + sql
	}
	return sql, nil
}

package files_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
)

// These tests read what testdata/lake/write_tables.py has had pyarrow, delta-rs and pyiceberg write.
func libraryTables(t *testing.T) string {
	folder := os.Getenv("LAKE_TABLES")
	if folder == "" {
		t.Skip("make test-lake writes the tables")
	}
	return folder
}

var libraryQueries = []string{
	"filter id = 34", "filter id in (3, -7, 150)", "filter id is null", "filter day = date '2023-12-31'", "filter day is null",
	"filter year(day) = 2024", "filter at >= timestamp '2024-01-01 00:00:00'", "filter cast(at as date) = date '1969-12-31'",
	"filter instant < timestamp '2023-12-30 05:00:00Z'", "filter city = 'São Paulo'", "filter city > 'xxxxxxxx'", "filter upper(city) = 'OSLO'",
	"filter size between -10 and -1", "filter price = -0.01 or price > 250", "filter ratio > 0.99", "filter not open", "filter place.x = 3",
	"aggregate count(*) by id", "aggregate count(*) by day, city", "aggregate count(*) by city", "aggregate count(*) by size",
	"aggregate count(*) by price", "aggregate count(*) by date_trunc('month', at)", "aggregate count(*) by date_trunc('day', instant)",
}

func TestLibraryTablesGiveTheirOwnRows(t *testing.T) {
	folder := libraryTables(t)
	for _, format := range []string{"hive", "delta", "iceberg"} {
		truths := must(filepath.Glob(filepath.Join(folder, format, "*.parquet")))
		if len(truths) == 0 {
			t.Errorf("there are no %s tables", format)
		}
		for _, truth := range truths {
			root := strings.TrimSuffix(truth, ".parquet")
			t.Run(format+"/"+filepath.Base(root), func(t *testing.T) {
				s := laketest.Start(t, "", fmt.Sprintf("table t from '%s'; table truth from '%s';", root, truth))
				ok(t, s.Do(fmt.Sprintf("table again from '%s' partitioned by %s;", root, s.Described("t", "layout")), io.Discard))
				want(t, s.Described("again", "layout"), s.Described("t", "layout"))
				columns := " | project " + strings.Join(s.ColumnNames("truth"), ", ")
				want(t, len(s.ColumnNames("t")), len(s.ColumnNames("truth")))
				s.Want("scan again"+columns, s.Sorted("scan truth"))
				for _, query := range libraryQueries {
					s.Want("scan t"+columns+" | "+query, s.Sorted("scan truth | "+query))
				}
				// The other side may adopt the layout, which has the engine place rows as the library did.
				s.Want("scan truth | repartition "+s.Described("t", "layout")+" | aggregate count(*) by "+placedOr(s, "0"), s.Sorted("scan t | aggregate count(*) by "+placedOr(s, "0")))
			})
		}
	}
}

// placedOr returns what tells the partitions of table t apart, if keys place its rows.
func placedOr(s laketest.Session, otherwise string) string {
	if strings.Contains(s.Described("t", "layout"), "(") {
		return "partition_id() as p"
	}
	return otherwise + " as p"
}

func TestLibraryLayoutsRouteNoRow(t *testing.T) {
	folder := libraryTables(t)
	for _, c := range []struct{ a, b, query string }{
		{"hive/by_day_city", "hive/by_day", "scan a | aggregate count(*) by day, city"},
		{"hive/by_day_city", "hive/by_day", "scan a | aggregate count(distinct id) by city"},
		{"hive/by_day_city", "delta/by_day", "scan a | join (scan b) on a.day = b.day | aggregate count(*), sum(b.size)"},
		{"delta/by_day_city", "iceberg/by_identity", "scan a | left join (scan b) on a.day = b.day and a.city = b.city | aggregate count(*), sum(b.size)"},
		{"iceberg/by_day_bucket", "iceberg/by_bucket", "scan a | join (scan b) on a.id = b.id | aggregate count(*), sum(b.size)"},
		{"iceberg/by_day_bucket", "iceberg/finer", "scan a | full join (scan b) on a.id = b.id | aggregate count(*), sum(b.size)"},
		{"iceberg/by_day_bucket", "iceberg/by_day_bucket", "scan a | join (scan b) on a.at = b.at | aggregate count(*), sum(b.size)"},
		{"iceberg/by_day_bucket", "iceberg/by_bucket", "scan a | window count(*) as n partition by date_trunc('month', at) | aggregate sum(n)"},
	} {
		s := laketest.Start(t, folder, fmt.Sprintf("set target_partitions = 2; table a from '%s'; table b from '%s';", c.a, c.b))
		s.RoutesNothing(c.query)
		s.Want(c.query, laketest.Start(t, folder, fmt.Sprintf("table a from '%s.parquet'; table b from '%s.parquet';", c.a, c.b)).Sorted(c.query))
	}
}

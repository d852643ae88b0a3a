package spark_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLiveIcebergBuckets(t *testing.T) {
	s := live(t, `set check_layouts = all;
		table t (n int32, l int64, s string, b binary, d date, ts timestamp, m decimal(9, 2)) values
		(34, 34, 'iceberg', x'00010203', date '2017-11-16', timestamp '2017-11-16 22:31:08', 14.20),
		(-1, -9000000000, 'Zürich é', x'ff', date '1969-01-01', timestamp '1969-12-31 23:59:59.999999', -1.28),
		(0, 0, '', x'', date '1970-01-01', timestamp '1970-01-01 00:00:00', 0), (7, 7, 'ab', x'8000fe', null, null, 1.28), (8, 8, 'abcd', null, null, null, -1.29),
		(null, null, null, null, null, null, null);
		table eight (k int64) partitioned by range(k) splits (3) * bucket(k) into 8 values (1), (2), (3), (4), (34), (null);
		table two (k int32) partitioned by bucket(k) into 2 values (1), (3), (34), (35), (null)`)
	for key := range strings.FieldsSeq("n l s b d ts m") {
		s.agree(fmt.Sprintf("scan t | repartition bucket(%s) into 997 | project %[1]s, partition_id()", key), false)
	}
	s.agree("scan eight | full join (scan two) on eight.k = two.k", false)
	s.agree("scan eight | project k, partition_id()", false)
}

// The Delta table's files have a column under another name, lack its partition column, and lack one that was added.
func TestLiveSnapshotFiles(t *testing.T) {
	s, root := live(t, "table v (a int32) values (1), (2), (3), (4)"), t.TempDir()
	field := func(name, typ, physical string) string {
		return fmt.Sprintf(`{"name":%q,"type":%q,"metadata":{"delta.columnMapping.physicalName":%q}}`, name, typ, physical)
	}
	schema := `{"type":"struct","fields":[` + field("n", "long", "a") + "," + field("a", "string", "added") + "," + field("day", "date", "p") + "]}"
	log := fmt.Sprintf(`{"protocol":{"minReaderVersion":2}}
		{"metaData":{"schemaString":%q,"partitionColumns":["day"],"configuration":{"delta.columnMapping.mode":"name"}}}`, schema)
	for i, f := range []struct{ pipeline, day string }{
		{"scan v", `"2024-01-31"`}, {"scan v | project cast(a as int64) * 10 as a, 'new' as added", `"2024-01-31"`}, {"scan v", `"2024-02-01"`}, {"scan v", "null"}, {"scan v", ""},
	} {
		data, name := must(os.ReadFile(filepath.Join(s.store(f.pipeline), "part-00000.parquet"))), fmt.Sprint(i, ".parquet")
		if err := os.WriteFile(filepath.Join(root, name), data, 0o666); err != nil {
			t.Fatal(err)
		}
		if f.day != "" { // the last is not in the snapshot
			log += fmt.Sprintf("\n"+`{"add":{"path":%q,"size":%d,"partitionValues":{"p":%s}}}`, name, len(data), f.day)
		}
	}
	if err := os.Mkdir(filepath.Join(root, "_delta_log"), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(root, "_delta_log", fmt.Sprintf("%020d.json", 0)), []byte(log), 0o666); err != nil {
		t.Fatal(err)
	}
	s.exec("table t from '%s'", root)
	s.agree("scan t", false)
	s.agree("scan t | filter day < date '2024-02-01' | aggregate count(*)", false)
	const grouping = "scan t | aggregate sum(n), count(a) by day"
	if s.agree(grouping, false); s.shuffleBytes(grouping) != 0 {
		t.Error("a grouping on the partition column was shuffled")
	}
}

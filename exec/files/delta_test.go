package files_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
)

const (
	deltaProtocol = `{"protocol":{"minReaderVersion":1,"minWriterVersion":2}}`
	deltaFields   = `{"name":"k","type":"string","nullable":true},{"name":"n","type":"long","nullable":true}`
)

// addFile writes a file with one row, and returns what an action says of it.
func addFile(t *testing.T, root, name, k string, n int) string {
	data := laketest.Parquet(t, []arrow.Field{field("n", int64Type)}, fmt.Sprintf(`{"n": %d}`, n))
	put(t, root, "a b/"+name, data)
	stats := fmt.Sprintf(`{"numRecords":1,"minValues":{"n":%d},"maxValues":{"n":%[1]d},"nullCount":{"n":0}}`, n)
	return fmt.Sprintf(`"path":"a%%20b/%s","size":%d,"partitionValues":{"k":%s},"stats":%q`, name, len(data), k, stats)
}

// deltaTable has the rows (x, 2), (y, 3) and (null, 4), and a file with a row that was deleted.
func deltaTable(t *testing.T) (dir, root string) {
	dir = t.TempDir()
	root = filepath.Join(dir, "t")
	add := func(name, k string, n int) string { return `{"add":{` + addFile(t, root, name, k, n) + `}}` }
	laketest.Commit(t, root, 0, deltaProtocol, laketest.DeltaMetadata(deltaFields, `"k"`, ""), add("1.parquet", `"x"`, 1), add("3.parquet", `"y"`, 3))
	laketest.Commit(t, root, 1, `{"commitInfo":{}}`, `{"remove":{"path":"a%20b/1.parquet"}}`, add("2.parquet", `"x"`, 2), add("4.parquet", "null", 4))
	return dir, root
}

func TestDeltaSnapshot(t *testing.T) {
	dir, root := deltaTable(t)
	s := laketest.Start(t, dir, "table t from 't'; table declared (n int32) from 't';")
	s.Want("scan t", "null,4 x,2 y,3")
	s.Want("scan declared", "2 3 4")
	want(t, s.Described("t", "layout"), "range(k) splits ('y', null)")
	want(t, s.Described("t", "rows"), "3")
	known := tableOf(t, open(t, root), files.Layout{}).Statistics().Columns
	want(t, fmt.Sprint(known["k"].Distinct, known["n"].Min, known["n"].Max), "2 2 4")

	ok(t, os.Remove(filepath.Join(root, "a b", "3.parquet")))
	ok(t, s.Do("set broadcast_rows = 10; table t from 't'; table few (m int64) values (2);", io.Discard))
	s.Want("scan t | filter k = 'x'", "x,2")
	s.Want("scan t | filter n > 3", "null,4")
	s.Refuses("scan t;", "3.parquet", "does not exist")
}

func TestRuntimeFiltersPruneListedFiles(t *testing.T) {
	dir, root := deltaTable(t)
	laketest.Commit(t, root, 2, `{"add":{"path":"never-written.parquet","size":9,"partitionValues":{"k":"z"},`+
		`"stats":"{\"numRecords\":5000000,\"minValues\":{\"n\":100},\"maxValues\":{\"n\":9000000},\"nullCount\":{\"n\":0}}"}}`)
	s := laketest.Start(t, dir, "table t from 't'; table few (m int64, label string) values (2, 'a'), (200, 'b');")
	s.Want("scan t | join (scan few | filter label = 'a') on n = m | project k, n", "x,2")
}

func TestDeltaCheckpoints(t *testing.T) {
	texts := arrow.MapOf(stringType, stringType)
	fields := []arrow.Field{
		field("add", arrow.StructOf(field("path", stringType), field("size", int64Type), field("partitionValues", texts), field("stats", stringType))),
		field("metaData", arrow.StructOf(field("schemaString", stringType), field("partitionColumns", arrow.ListOf(stringType)), field("configuration", texts))),
		field("protocol", arrow.StructOf(field("minReaderVersion", arrow.PrimitiveTypes.Int32))),
	}
	head := fmt.Sprintf(`{"protocol":{"minReaderVersion":1}},{"metaData":{"schemaString":%q,"partitionColumns":["k"],"configuration":[]}}`, `{"type":"struct","fields":[`+deltaFields+`]}`)
	const version, id = "_delta_log/00000000000000000005.checkpoint.", "80a083e8-7026-4e79-81be-64bd76c43a11"
	for name, write := range map[string]func(root, add string){
		"one file": func(root, add string) { put(t, root, version+"parquet", laketest.Parquet(t, fields, head+","+add)) },
		"parts": func(root, add string) {
			put(t, root, version+"0000000001.0000000002.parquet", laketest.Parquet(t, fields, add))
			put(t, root, version+"0000000002.0000000002.parquet", laketest.Parquet(t, fields, head))
			put(t, root, "_delta_log/00000000000000000006.checkpoint.0000000001.0000000002.parquet", laketest.Parquet(t, fields, head)) // never finished
		},
		"sidecars": func(root, add string) {
			put(t, root, version+id+".json", []byte(deltaProtocol+laketest.DeltaMetadata(deltaFields, `"k"`, "")+`{"sidecar":{"path":"s.parquet"}}`))
			put(t, root, "_delta_log/_sidecars/s.parquet", laketest.Parquet(t, fields, add))
		},
	} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			data := laketest.Parquet(t, []arrow.Field{field("n", int64Type)}, `{"n": 1}`)
			put(t, root, "1.parquet", data)
			write(root, fmt.Sprintf(`{"add":{"path":"1.parquet","size":%d,"partitionValues":[{"key":"k","value":"x"}]}}`, len(data)))
			laketest.Commit(t, root, 6, `{"add":{`+addFile(t, root, "2.parquet", `"y"`, 2)+`}}`)
			laketest.Start(t, root, "table t from '.';").Want("scan t", "x,1 y,2")
		})
	}
}

func TestDeltaColumnMapping(t *testing.T) {
	mapped := func(name, typ string, id int) string {
		return fmt.Sprintf(`{"name":%q,"type":%s,"metadata":{"delta.columnMapping.id":%d,"delta.columnMapping.physicalName":"col-%[3]d"}}`, name, typ, id)
	}
	point := `{"type":"struct","fields":[` + mapped("added", `"string"`, 6) + "," + mapped("x", `"long"`, 5) + `]}`
	fields := mapped("k", `"date"`, 1) + "," + mapped("renamed", `"long"`, 2) + "," + mapped("again", `"long"`, 7) + "," +
		mapped("points", `{"type":"map","keyType":"string","valueType":{"type":"array","elementType":`+point+`}}`, 4)
	for mode, prefix := range map[string]string{"name": "col-", "id": "other-"} {
		root, stored := t.TempDir(), func(id int, typ arrow.DataType) arrow.Field { return laketest.Field(fmt.Sprint(prefix, id), typ, id) }
		data := laketest.Parquet(t, []arrow.Field{stored(3, int64Type), stored(2, arrow.PrimitiveTypes.Int32), stored(4, arrow.MapOf(stringType, arrow.ListOf(arrow.StructOf(stored(5, int64Type)))))},
			fmt.Sprintf(`{"%[1]s3": 30, "%[1]s2": 20, "%[1]s4": [{"key": "a", "value": [{"%[1]s5": 50}, null]}]}`, prefix))
		put(t, root, "1.parquet", data)
		laketest.Commit(t, root, 0, `{"protocol":{"minReaderVersion":3,"readerFeatures":["columnMapping","typeWidening"]}}`,
			laketest.DeltaMetadata(fields, `"k"`, `"delta.columnMapping.mode":"`+mode+`"`),
			fmt.Sprintf(`{"add":{"path":"1.parquet","size":%d,"partitionValues":{"col-1":"2024-01-31"}}}`, len(data)))
		laketest.Start(t, root, "table t from '.';").Want("scan t", "2024-01-31,20,null,{a -> [{added: null, x: 50}, null]}")
	}
}

func TestDeltaStatisticsAllowForTruncation(t *testing.T) {
	root, long := t.TempDir(), "abcdefghijklmnopqrstuvwxyzabcdef"
	data := laketest.Parquet(t, []arrow.Field{field("s", stringType), field("ts", arrow.FixedWidthTypes.Timestamp_us), field("f", float64Type)},
		`{"s": "`+long+`é", "ts": "2024-01-01T00:00:00.001999Z", "f": "NaN"}`)
	put(t, root, "1.parquet", data)
	stats := `{"numRecords":1,"maxValues":{"s":"` + long + `\u007f","ts":"2024-01-01T01:00:00.001+01:00","f":1}}`
	laketest.Commit(t, root, 0, deltaProtocol, laketest.DeltaMetadata(`{"name":"s","type":"string"},{"name":"ts","type":"timestamp"},{"name":"f","type":"double"}`, "", ""),
		fmt.Sprintf(`{"add":{"path":"1.parquet","size":%d,"stats":%q}}`, len(data), stats))
	laketest.Start(t, root, "table t from '.';").Want("scan t | filter s = '"+long+"é' and ts > timestamp '2024-01-01 00:00:00.0015Z' and f > 2 | aggregate count(*)", "1")
}

func TestDeltaRefusals(t *testing.T) {
	vector := `"path":"v.parquet","size":1,"deletionVector":{"storageType":"u","pathOrInlineDv":"x"}`
	for action, cause := range map[string]string{
		`{"add":{` + vector + `}}`: "deletion vectors",
		`{"protocol":{"minReaderVersion":3,"readerFeatures":["catalogManaged"]}}`: `reader feature "catalogManaged"`,
		`{"protocol":{"minReaderVersion":4}}`:                                     "reader version 4",
		laketest.DeltaMetadata(`{"name":"v","type":"variant"}`, "", ""):           `the type "variant"`,
		`{"add":{"path":"cut`: "00000000000000000002.json: action 1 is corrupt",
		``:                    "the commit is empty",
	} {
		dir, root := deltaTable(t)
		laketest.Commit(t, root, 2, action)
		laketest.Start(t, dir, "").Refuses("table t from 't';", cause)
	}
	dir, root := deltaTable(t)
	laketest.Commit(t, root, 2, `{"add":{`+vector+`}}`)
	laketest.Commit(t, root, 3, `{"remove":{`+vector+`}}`)
	s := laketest.Start(t, dir, "table t from 't';")
	s.Want("scan t | aggregate sum(n)", "9")
	ok(t, os.Remove(filepath.Join(root, "_delta_log", "00000000000000000001.json")))
	s.Refuses("table t from 't';", "commit 1 is missing")
}

func TestFilesOfATableAreNotPlainFiles(t *testing.T) {
	dir, _ := deltaTable(t)
	s := laketest.Start(t, dir, "table one from 't/a b/1.parquet';")
	s.Want("scan one", "1")
	for _, path := range []string{"'t/a b'", "'t/*/*.parquet'", "'*'", "'.'", "('t/a b', 't/a b')", "('t')"} {
		s.Refuses("table x from "+path+";", "belong to a Delta table", filepath.Join(dir, "t"))
	}
}

func TestEmptyDeltaTable(t *testing.T) {
	root := t.TempDir()
	laketest.Commit(t, root, 0, deltaProtocol, laketest.DeltaMetadata(deltaFields, `"k"`, ""))
	for _, clauses := range []string{"", "sorted by (n)", "partitioned by range(k)", "partitioned by bucket(n) into 2 * range(k) splits ('a')"} {
		laketest.Start(t, root, "table t from '.' "+clauses+";").Want("scan t | aggregate count(*)", "0")
	}
}

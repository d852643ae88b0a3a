package files_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	ice "github.com/apache/iceberg-go"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
)

var (
	icebergSchema = ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.Int64Type{}}, ice.NestedField{ID: 2, Name: "day", Type: ice.DateType{}})
	// The files have the columns under earlier names, and in another order.
	icebergFields = []arrow.Field{laketest.Field("id", arrow.FixedWidthTypes.Date32, 2), laketest.Field("key", arrow.PrimitiveTypes.Int32, 1)}
)

// specOf partitions by a bucket of id and a transform of day, either of which may be nil.
func specOf(id int, transforms ...ice.Transform) ice.PartitionSpec {
	var fields []ice.PartitionField
	for i, transform := range transforms {
		if transform != nil {
			fields = append(fields, ice.PartitionField{SourceIDs: []int{i + 1}, FieldID: 1000 + 10*id + i, Name: fmt.Sprintf("p%d_%d", id, i), Transform: transform})
		}
	}
	return ice.NewPartitionSpecID(id, fields...)
}

func buckets(n int) ice.Transform { return ice.BucketTransform{NumBuckets: n} }

// manifestOf has a file for each of the ids 0 to 23, on one of four days around the end of January. The library places them.
func manifestOf(t *testing.T, spec ice.PartitionSpec) laketest.Manifest {
	m := laketest.Manifest{Spec: spec}
	for id := range 24 {
		day := time.Date(2024, 1, 30+id%4, 0, 0, 0, 0, time.UTC)
		values, partition := []ice.Literal{ice.Int64Literal(id), ice.DateLiteral(day.Unix() / 86_400)}, map[int]any{}
		for _, f := range spec.Fields() {
			switch v := f.Transform.Apply(ice.Optional[ice.Literal]{Valid: true, Val: values[f.SourceIDs[0]-1]}).Val.(type) {
			case ice.Int32Literal:
				partition[f.FieldID] = int32(v)
			case ice.DateLiteral:
				partition[f.FieldID] = int32(v)
			}
		}
		m.Files = append(m.Files, laketest.DataFile{Name: fmt.Sprintf("%d-%d.parquet", spec.ID(), id), Rows: 1, Partition: partition,
			Data: laketest.Parquet(t, icebergFields, fmt.Sprintf(`{"key": %d, "id": %q}`, id, day.Format(time.DateOnly)))})
	}
	return m
}

func TestIcebergLayouts(t *testing.T) {
	dir := t.TempDir()
	for name, specs := range map[string][]ice.PartitionSpec{
		"events": {specOf(0, buckets(8), ice.DayTransform{})}, "users": {specOf(0, buckets(4))},
		"finer":     {specOf(0, buckets(4), ice.MonthTransform{}), specOf(1, buckets(6), ice.DayTransform{})},
		"unrelated": {specOf(0, buckets(4), ice.DayTransform{}), specOf(1, buckets(3))},
	} {
		var manifests []laketest.Manifest
		for _, spec := range specs {
			manifests = append(manifests, manifestOf(t, spec))
		}
		laketest.Iceberg(t, filepath.Join(dir, name), icebergSchema, nil, manifests...)
	}
	s := laketest.Start(t, dir, `set target_partitions = 2; table events from 'events'; table users from 'users/metadata/v1.metadata.json';
		table finer from 'finer'; table unrelated from 'unrelated'; table coarser from 'events' partitioned by bucket(id) into 2;
		table spark (k int64) partitioned by hash(k) into 4 values (1), (2), (3), (null);`)
	want(t, s.Described("events", "layout"), "bucket(id) into 8 * range(day) splits (date '2024-01-31', date '2024-02-01', date '2024-02-02')")
	want(t, s.Described("finer", "layout"), "bucket(id) into 2 * range(day) splits (date '2024-02-01')")
	want(t, s.Described("unrelated", "layout"), "round_robin into 2")
	for query, rows := range map[string]string{
		"scan events | join (scan users) on events.id = users.id | aggregate count(*)":   "24",
		"scan events | join (scan finer) on events.day = finer.day | aggregate count(*)": "288",
		"scan coarser | join (scan finer) on coarser.id = finer.id | aggregate count(*)": "48",
		"scan events | aggregate count(distinct id) by date_trunc('month', day)":         "2024-01-01,12 2024-02-01,12",
	} {
		s.RoutesNothing(query)
		s.Want(query, rows)
	}
	s.Want("scan users | join (scan spark) on id = k | project k", "1 2 3")
	s.Want("scan unrelated | repartition "+s.Described("events", "layout")+" | project id, partition_id() as p | distinct", s.Sorted("scan events | project id, partition_id() as p"))
	s.Refuses("table wrong from 'users' partitioned by bucket(day) into 2 * hash(id) into 2;", "no bucket number")

	// Under either spec, 7 is in another bucket than 0.
	ok(t, os.Remove(filepath.Join(dir, "unrelated/data/0-7.parquet")))
	ok(t, os.Remove(filepath.Join(dir, "unrelated/data/1-7.parquet")))
	s.Want("scan unrelated | filter id = 0", "0,2024-01-30 0,2024-01-30")
	s.Refuses("scan unrelated;", "7.parquet", "does not exist")
	s.Refuses("table x from 'events/data';", "belong to an Iceberg table")
}

func TestIcebergColumnsThatFilesLack(t *testing.T) {
	root := t.TempDir()
	schema := ice.NewSchema(0, ice.NestedField{ID: 1, Name: "id", Type: ice.Int64Type{}}, ice.NestedField{ID: 2, Name: "day", Type: ice.DateType{}},
		ice.NestedField{ID: 3, Name: "tier", Type: ice.StringType{}, InitialDefault: "basic"})
	migrated := laketest.Manifest{Spec: specOf(0, nil, ice.IdentityTransform{}), Files: []laketest.DataFile{{
		Name: "1.parquet", Rows: 1, Partition: map[int]any{1001: ice.Date(1)}, Data: laketest.Parquet(t, []arrow.Field{field("old", int64Type)}, `{"old": 5}`),
	}}}
	laketest.Iceberg(t, root, schema, map[string]string{"schema.name-mapping.default": `[{"field-id": 1, "names": ["id", "old"]}]`}, migrated)
	s := laketest.Start(t, root, "table t from '.';")
	s.Want("scan t", "5,1970-01-02,basic")
	laketest.Iceberg(t, root, schema, nil, migrated)
	s.Refuses("table t from '.'; scan t;", "1.parquet", "no field ids")
}

func TestIcebergRefusals(t *testing.T) {
	root := t.TempDir()
	s, data := laketest.Start(t, root, ""), manifestOf(t, specOf(0))
	laketest.Iceberg(t, root, icebergSchema, nil, data,
		laketest.Manifest{Spec: specOf(0), Files: []laketest.DataFile{{Name: "d.parquet", Rows: 1, Content: ice.EntryContentPosDeletes}}})
	s.Refuses("table t from '.';", "position delete files")

	data.Files[0].Rows = 2
	laketest.Iceberg(t, root, icebergSchema, nil, data)
	s.Refuses("table t from '.'; scan t;", "it has 1 rows, but the table lists it with 2")

	metadata := must(os.ReadFile(filepath.Join(root, "metadata/v1.metadata.json")))
	put(t, root, "metadata/00002-a.metadata.json", metadata)
	put(t, root, "metadata/00002-b.metadata.json", []byte(`{"format-version": 4}`))
	s.Refuses("table t from '.';", "2 latest metadata files")
	s.Refuses("table t from 'metadata/00002-b.metadata.json';", "format version 4")
	put(t, root, "metadata/version-hint.text", []byte("00002-a\n"))
	ok(t, s.Do("table t from '.';", io.Discard))

	manifest := must(os.ReadFile(filepath.Join(root, "metadata/m0.avro")))
	for cut := 0; cut < len(manifest); cut += 1 + (len(manifest)-cut)/8 {
		put(t, root, "metadata/m0.avro", manifest[:cut])
		s.Refuses("table t from '.';", "m0.avro")
	}
}

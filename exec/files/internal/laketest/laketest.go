// Package laketest writes small Delta and Iceberg tables, and runs scripts over them.
package laketest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	ice "github.com/apache/iceberg-go"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/plan"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Put writes a file, and the folders above it.
func Put(t testing.TB, path string, data []byte) {
	t.Helper()
	check(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, data, 0o666)))
}

// Field returns a nullable field with a field id, or without one if id is 0.
func Field(name string, t arrow.DataType, id int) arrow.Field {
	f := arrow.Field{Name: name, Type: t, Nullable: true}
	if id > 0 {
		f.Metadata = arrow.NewMetadata([]string{"PARQUET:field_id"}, []string{strconv.Itoa(id)})
	}
	return f
}

// Parquet returns a file of rows, which are JSON objects with commas between them.
func Parquet(t testing.TB, fields []arrow.Field, rows string, options ...parquet.WriterProperty) []byte {
	t.Helper()
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader("["+rows+"]"))
	check(t, err)
	var out bytes.Buffer
	w, err := pqarrow.NewFileWriter(batch.Schema(), &out, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	check(t, err)
	check(t, errors.Join(w.Write(batch), w.Close()))
	return out.Bytes()
}

// Commit writes one version of a Delta table's log.
func Commit(t testing.TB, root string, version int, actions ...string) {
	t.Helper()
	Put(t, filepath.Join(root, "_delta_log", fmt.Sprintf("%020d.json", version)), []byte(strings.Join(actions, "\n")+"\n"))
}

// DeltaMetadata returns the action that gives a table its fields, partition columns and configuration, each in JSON without its brackets.
func DeltaMetadata(fields, partitionBy, configuration string) string {
	return fmt.Sprintf(`{"metaData":{"format":{"provider":"parquet"},"schemaString":%q,"partitionColumns":[%s],"configuration":{%s}}}`,
		`{"type":"struct","fields":[`+fields+`]}`, partitionBy, configuration)
}

// DataFile is an entry of an Iceberg manifest. With no Data it is only listed.
type DataFile struct {
	Name      string
	Data      []byte
	Rows      int64
	Partition map[int]any
	Content   ice.ManifestEntryContent
}

// Manifest is the files that were written under one spec.
type Manifest struct {
	Spec  ice.PartitionSpec
	Files []DataFile
}

// WrittenAt is where the metadata says that every Iceberg table is, so that each is read as a copy.
const WrittenAt = "s3://elsewhere/table"

// Iceberg writes a table of one snapshot.
func Iceberg(t testing.TB, root string, schema *ice.Schema, properties map[string]string, manifests ...Manifest) {
	t.Helper()
	const snapshot = int64(1)
	var listed []ice.ManifestFile
	var specs []ice.PartitionSpec
	for i, m := range manifests {
		content := ice.ManifestContentData
		if m.Files[0].Content != ice.EntryContentData {
			content = ice.ManifestContentDeletes
		}
		var out bytes.Buffer
		w, err := ice.NewManifestWriter(2, &out, m.Spec, schema, snapshot, ice.WithManifestWriterContent(content))
		check(t, err)
		for _, f := range m.Files {
			if f.Data != nil {
				Put(t, filepath.Join(root, "data", f.Name), f.Data)
			}
			b, err := ice.NewDataFileBuilder(m.Spec, f.Content, WrittenAt+"/data/"+f.Name, ice.ParquetFile, f.Partition, nil, nil, f.Rows, int64(max(len(f.Data), 1)))
			check(t, err)
			check(t, w.Add(ice.NewManifestEntry(ice.EntryStatusADDED, new(snapshot), nil, nil, b.Build())))
		}
		check(t, w.Close())
		name := fmt.Sprintf("metadata/m%d.avro", i)
		manifest, err := w.ToManifestFile(WrittenAt+"/"+name, int64(out.Len()), ice.WithManifestFileContent(content))
		check(t, err)
		Put(t, filepath.Join(root, name), out.Bytes())
		listed, specs = append(listed, manifest), append(specs, m.Spec)
	}
	var list bytes.Buffer
	check(t, ice.WriteManifestList(2, &list, snapshot, nil, new(int64(1)), 0, listed))
	Put(t, filepath.Join(root, "metadata", "list.avro"), list.Bytes())
	metadata, err := json.Marshal(map[string]any{
		"format-version": 2, "location": WrittenAt, "schemas": []*ice.Schema{schema}, "current-schema-id": schema.ID, "partition-specs": specs,
		"properties": properties, "current-snapshot-id": snapshot,
		"snapshots": []map[string]any{{"snapshot-id": snapshot, "manifest-list": WrittenAt + "/metadata/list.avro"}},
	})
	check(t, err)
	Put(t, filepath.Join(root, "metadata", "v1.metadata.json"), metadata)
}

// Session runs statements with paths relative to a folder.
type Session struct {
	*interp.Session
	t   testing.TB
	dir string
}

// Start returns a session that checks every layout that it derives, and has run a script.
func Start(t testing.TB, dir, script string) Session {
	t.Helper()
	s := Session{interp.New(interp.Options{}), t, dir}
	check(t, s.Do("set target_partitions = 4; set broadcast_rows = 0; set check_layouts = all;"+script, io.Discard))
	return s
}

// Do runs a script.
func (s Session) Do(script string, out io.Writer) error {
	return s.Run(s.t.Context(), interp.Script{Text: script, Dir: s.dir}, out)
}

// Sorted returns a query's rows in the order of their text, with commas between values and spaces between rows.
func (s Session) Sorted(query string) string {
	s.t.Helper()
	rows, err := s.Rows(s.t.Context(), query)
	if err != nil {
		s.t.Fatalf("%s: %v", query, err)
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, ",")
	}
	slices.Sort(lines)
	return strings.Join(lines, " ")
}

// Want fails the test unless a query gives these [Session.Sorted] rows.
func (s Session) Want(query, rows string) {
	s.t.Helper()
	if got := s.Sorted(query); got != rows {
		s.t.Errorf("%s:\n got %.300s\nwant %.300s", query, got, rows)
	}
}

// Refuses fails the test unless a script ends with an error that has each of the parts.
func (s Session) Refuses(script string, parts ...string) {
	s.t.Helper()
	err := s.Do(script, io.Discard)
	if err == nil || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(err.Error(), part) }) {
		s.t.Errorf("%s: got error %v, want one with %q", script, err, parts)
	}
}

// RoutesNothing fails the test if a query's plan places any row by its key.
func (s Session) RoutesNothing(query string) {
	s.t.Helper()
	root, err := s.Physical(s.t.Context(), query)
	check(s.t, err)
	for n := range plan.Walk(root) {
		if e, ok := n.(*plan.Exchange); ok && e.RoutedInputs() > 0 {
			s.t.Errorf("%s: %v", query, e)
		}
	}
}

// Described returns a line of \describe: a column's type, or a property such as the layout.
func (s Session) Described(table, name string) string {
	s.t.Helper()
	var out strings.Builder
	check(s.t, s.Do(`\describe `+table, &out))
	for line := range strings.Lines(out.String()) {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(line), name+" "); ok {
			return strings.Trim(rest, " |│")
		}
	}
	return ""
}

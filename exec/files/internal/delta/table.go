package delta

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// knownFeatures are the reader features that are implemented, or that are refused only where a file or a column uses them.
var knownFeatures = []string{
	"columnMapping", "timestampNtz", "v2Checkpoint", "vacuumProtocolCheck", "typeWidening", "typeWidening-preview",
	"deletionVectors", "variantType", "variantType-preview",
}

// Read returns the latest version of the table at an absolute path.
func Read(ctx context.Context, s *store.Store, root string) (*snapshot.Table, error) {
	current, err := replay(ctx, s, root)
	if err != nil {
		return nil, err
	}
	table, err := current.table()
	return table, store.Blame(root, err)
}

func (s *state) refuseUnsupported() error {
	if v := s.protocol.MinReaderVersion; v > 3 {
		return fmt.Errorf("the Delta table needs reader version %d, and versions up to 3 are supported", v)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return fmt.Errorf("the Delta table needs the reader feature %.60q, which is not supported", feature)
		}
	}
	if provider := cmp.Or(s.metadata.Format.Provider, "parquet"); provider != "parquet" {
		return fmt.Errorf("the Delta table's files are %.60q, and only Parquet is supported", provider)
	}
	for _, f := range s.files {
		if f.DeletionVector != nil {
			return fmt.Errorf("the Delta table has deletion vectors, which are not supported (deletionVectors, on %s); "+
				"REORG TABLE … APPLY (PURGE) rewrites the files without them", f.Path)
		}
	}
	return nil
}

func (s *state) table() (*snapshot.Table, error) {
	if err := s.refuseUnsupported(); err != nil {
		return nil, err
	}
	mapping := "none"
	if s.protocol.MinReaderVersion >= 2 {
		mapping = strings.ToLower(cmp.Or(s.metadata.Configuration["delta.columnMapping.mode"], mapping))
	}
	if !slices.Contains([]string{"none", "name", "id"}, mapping) {
		return nil, fmt.Errorf("the Delta table has the column mapping mode %.60q, which is not supported", mapping)
	}
	var schema dataType
	if err := json.Unmarshal([]byte(s.metadata.Schema), &schema); err != nil || len(schema.Fields) == 0 {
		return nil, errors.New("the Delta table's schema is corrupt or empty")
	}
	table := &snapshot.Table{Columns: schema.column(mapping).Children, Files: make([]snapshot.File, len(s.files))}
	// The log names a column as its files do, even where they are searched by id.
	physical := slice.Map(schema.Fields, func(f field) string { return f.physicalName(mapping) })

	var group sync.WaitGroup
	for worker, workers := 0, runtime.GOMAXPROCS(0); worker < workers; worker++ {
		group.Go(func() {
			for i := worker; i < len(s.files); i += workers {
				f := &table.Files[i]
				f.Path, f.Size = s.files[i].Path, s.files[i].Size
				f.Rows, f.Stats = parseStats(s.files[i].Stats, table.Columns, physical)
			}
		})
	}
	group.Wait()
	for _, name := range s.metadata.PartitionColumns {
		if err := s.addPartition(table, name, physical); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func (s *state) addPartition(table *snapshot.Table, name string, physical []string) error {
	i := slices.IndexFunc(table.Columns, func(c snapshot.Column) bool { return strings.EqualFold(c.Name, name) })
	if i < 0 {
		return fmt.Errorf("the Delta table is partitioned by %.60q, which is not in its schema", name)
	}
	c := &table.Columns[i]
	if c.Type == nil || c.Type.ID() == arrow.BINARY { // writers disagree on how to spell bytes
		c.Type, c.Unsupported = nil, cmp.Or(c.Unsupported, "a binary partition column")
		return nil
	}
	c.ID, c.StoredNames = snapshot.NoID, nil // the log has the value, whatever a file stores
	parse := snapshot.Parser(c.Type)
	for f, file := range s.files {
		value := snapshot.PartitionValue{Column: i, Constant: true}
		text, found := file.PartitionValues[physical[i]]
		for key, other := range file.PartitionValues {
			if !found && strings.EqualFold(key, physical[i]) {
				text = other
			}
		}
		if text != "" {
			v, err := parse(text)
			if err != nil {
				return fmt.Errorf("the partition value of %q for %s: %w", name, file.Path, err)
			}
			value = snapshot.Identity(i, v)
		}
		table.Files[f].Partition = append(table.Files[f].Partition, value)
	}
	return nil
}

// dataType is a type in a schema: a primitive's name, or an object.
type dataType struct {
	Name                            string `json:"type"`
	Fields                          []field
	ElementType, KeyType, ValueType *dataType
}

func (t *dataType) UnmarshalJSON(data []byte) error {
	type object dataType
	if data[0] == '"' {
		return json.Unmarshal(data, &t.Name)
	}
	return json.Unmarshal(data, (*object)(t))
}

type field struct {
	Name     string
	Type     dataType
	Nullable *bool
	Metadata struct {
		ID           *int   `json:"delta.columnMapping.id"`
		PhysicalName string `json:"delta.columnMapping.physicalName"`
	}
}

func (f field) physicalName(mapping string) string {
	if mapping == "none" {
		return f.Name
	}
	return cmp.Or(f.Metadata.PhysicalName, f.Name)
}

var primitives = map[string]arrow.DataType{
	"boolean": arrow.FixedWidthTypes.Boolean, "string": arrow.BinaryTypes.String, "binary": arrow.BinaryTypes.Binary,
	"byte": arrow.PrimitiveTypes.Int8, "short": arrow.PrimitiveTypes.Int16, "integer": arrow.PrimitiveTypes.Int32, "long": arrow.PrimitiveTypes.Int64,
	"float": arrow.PrimitiveTypes.Float32, "double": arrow.PrimitiveTypes.Float64, "date": arrow.FixedWidthTypes.Date32,
	"timestamp": arrow.FixedWidthTypes.Timestamp_us, "timestamp_ntz": &arrow.TimestampType{Unit: arrow.Microsecond}, "void": arrow.Null,
}

func (t *dataType) column(mapping string) snapshot.Column {
	c := snapshot.Column{Type: primitives[t.Name], ID: snapshot.NoID}
	var precision, scale int32
	_, notDecimal := fmt.Sscanf(strings.ReplaceAll(t.Name, " ", ""), "decimal(%d,%d)", &precision, &scale)
	switch {
	case c.Type != nil:
	case notDecimal == nil:
		c.Type = &arrow.Decimal128Type{Precision: precision, Scale: scale}
	case t.Name == "array" && t.ElementType != nil:
		c.Children = []snapshot.Column{t.ElementType.column(mapping)}
		c.Nest(arrow.LIST)
	case t.Name == "map" && t.KeyType != nil && t.ValueType != nil:
		c.Children = []snapshot.Column{t.KeyType.column(mapping), t.ValueType.column(mapping)}
		c.Nest(arrow.MAP)
	case t.Name == "struct":
		for _, f := range t.Fields {
			child := f.Type.column(mapping)
			child.Name, child.Required, child.StoredNames = f.Name, f.Nullable != nil && !*f.Nullable, []string{f.physicalName(mapping)}
			if mapping == "id" && f.Metadata.ID != nil {
				child.ID, child.StoredNames = *f.Metadata.ID, nil
			}
			c.Children = append(c.Children, child)
		}
		c.Nest(arrow.STRUCT)
	default:
		c.Unsupported = fmt.Sprintf("the type %.60q", t.Name)
	}
	return c
}

// Package snapshot states what a table format knows of a table without opening its data: the columns, the files,
// and each file's partition values and statistics.
package snapshot

import (
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Table is one version of a table.
type Table struct {
	Columns []Column
	Files   []File
}

// NoID is the ID of a column that is found by name alone.
const NoID = -1

// Column is a column or a part of one, and the way to find it in a data file.
type Column struct {
	Name string
	// Type is nil if the column cannot be read. Unsupported then says why.
	Type        arrow.DataType
	Unsupported string
	Required    bool
	// ID finds the column in a file that has field ids. StoredNames find it in any other file.
	ID          int
	StoredNames []string
	// Default is the value in a file that lacks the column, and whose partition does not give it.
	Default layout.Value
	// Children are a struct's fields, a list's element, or a map's key and value.
	Children []Column
}

// Nest gives a column whose children are set its type, which is a struct, a list or a map.
func (c *Column) Nest(kind arrow.Type) {
	fields := make([]arrow.Field, len(c.Children))
	for i, child := range c.Children {
		if fields[i] = (arrow.Field{Name: child.Name, Type: child.Type, Nullable: true}); child.Type == nil {
			c.Unsupported = child.Unsupported
			return
		}
	}
	c.Type = Nested(kind, fields)
}

// Nested returns the struct, list or map of some parts.
func Nested(kind arrow.Type, parts []arrow.Field) arrow.DataType {
	switch kind {
	case arrow.LIST:
		return arrow.ListOf(parts[0].Type)
	case arrow.MAP:
		return arrow.MapOf(parts[0].Type, parts[1].Type)
	}
	return arrow.StructOf(parts...)
}

// File is one data file.
type File struct {
	store.Object
	// Rows is negative if the metadata does not say.
	Rows      int64
	Partition []PartitionValue
	// Stats is nil, or has an entry for each column.
	Stats []Stats
}

// Stats is what is proven of one column of a file.
type Stats = parquetfile.Stats

// PartitionValue is what one partition field says of a column in all the rows of a file.
type PartitionValue struct {
	Column int
	// Unless Buckets is set, the column lies between Min and Max, or is null if they are.
	Min, Max layout.Value
	// Constant says that every row has the value Min, which the file need not store.
	Constant bool
	// Buckets, if it is not 0, is the modulus of Iceberg's bucket, and Bucket is the rows'.
	Buckets, Bucket int
}

// Identity returns the partition value of a column that has one value.
func Identity(column int, v layout.Value) PartitionValue {
	return PartitionValue{Column: column, Min: v, Max: v, Constant: true}
}

// Narrow adds what the partition value proves to the statistics of its column.
func (p PartitionValue) Narrow(s Stats) Stats {
	switch {
	case p.Buckets > 0:
		return s
	case p.Min.IsNull():
		return Stats{AllNull: true, NullsCounted: true}
	case p.Min.Kind() == layout.KindFloat && math.IsNaN(p.Min.Float()):
		return Stats{NoNulls: true, NullsCounted: true, MayBeNaN: true}
	}
	// Statistics that reach outside the partition are looser than it is.
	within := func(v layout.Value) bool { return !v.IsNull() && v.Compare(p.Min) >= 0 && v.Compare(p.Max) <= 0 }
	if !within(s.Min) {
		s.Min = p.Min
	}
	if !within(s.Max) || s.Max.Compare(s.Min) < 0 {
		s.Max = p.Max
	}
	return Stats{Min: s.Min, Max: s.Max, NoNulls: true, NullsCounted: true, Distinct: s.Distinct, Bytes: s.Bytes}
}

// AbovePrefix returns a bound above every string that starts with a prefix. No UTF-8 holds its last byte.
func AbovePrefix(prefix string) layout.Value { return layout.String(prefix + "\xff") }

// Parser returns a function that reads text as values of a type, and reads each distinct text once.
func Parser(t arrow.DataType) func(text string) (layout.Value, error) {
	known := map[string]layout.Value{}
	return func(text string) (layout.Value, error) {
		v, ok := known[text]
		if ok {
			return v, nil
		}
		v, err := Cast(layout.String(text), arrow.BinaryTypes.String, t)
		if err != nil {
			return v, fmt.Errorf("%.60q is not a value of type %s", text, plan.TypeName(t))
		}
		known[text] = v
		return v, nil
	}
}

// Cast converts a value as a plan would.
func Cast(v layout.Value, from, to arrow.DataType) (layout.Value, error) {
	literal, err := plan.NewLiteral(v, from)
	if err != nil {
		return v, err
	}
	cast, err := plan.NewCast(literal, to)
	if err != nil {
		return v, err
	}
	return eval.Constant(cast)
}

package files

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A snapshot finds its columns in a file by field id or by physical name, at every depth. So a column may have been
// renamed, moved, added or dropped since the file was written.

func fieldID(f arrow.Field) int {
	text, _ := f.Metadata.GetValue("PARQUET:field_id")
	if id, err := strconv.Atoi(text); err == nil && id >= 0 {
		return id
	}
	return snapshot.NoID
}

func hasID(f arrow.Field) bool { return fieldID(f) != snapshot.NoID }

// findField returns -1 if the column is not among the fields.
func findField(c snapshot.Column, fields []arrow.Field) int {
	if c.ID != snapshot.NoID && slices.ContainsFunc(fields, hasID) {
		return slices.IndexFunc(fields, func(f arrow.Field) bool { return fieldID(f) == c.ID })
	}
	for _, same := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, name := range c.StoredNames {
			if i := slices.IndexFunc(fields, func(f arrow.Field) bool { return same(f.Name, name) }); i >= 0 {
				return i
			}
		}
	}
	return -1
}

var errNoIDs = errors.New("it has no field ids, and the table has no names by which to find its columns")

// bindStored finds the columns of a snapshot in one of its files.
func (f *file) bindStored(d *Dataset, entry *snapshot.File) error {
	fields := f.data.Schema().Fields()
	if !slices.ContainsFunc(fields, hasID) && slices.ContainsFunc(d.stored, func(c storedColumn) bool { return c.ID != snapshot.NoID }) &&
		!slices.ContainsFunc(d.stored, func(c storedColumn) bool { return c.StoredNames != nil }) {
		return errNoIDs
	}
	for i, c := range d.Columns() {
		stored := d.stored[i]
		index := findField(stored.Column, fields)
		if index < 0 {
			b, err := constantBinding(stored, entry, c)
			if err != nil {
				return err
			}
			f.columns = append(f.columns, b)
			continue
		}
		b, err := bindField(index, fields[index].Type, c, &stored.Column)
		if err != nil {
			return err
		}
		f.columns = append(f.columns, b)
	}
	return nil
}

func constantBinding(stored storedColumn, entry *snapshot.File, c *plan.Column) (b binding, err error) {
	b = binding{index: -1, wanted: c.Type(), constant: stored.Default}
	for _, p := range entry.Partition {
		if p.Constant && p.Column == stored.position {
			b.constant = p.Min
		}
	}
	if b.constant.IsNull() && stored.Required {
		return b, fmt.Errorf("it has no value for column %q, which the table requires", c.Name())
	}
	if b.constant.IsNull() {
		return b, nil
	}
	typed, ok := retypePartition(snapshot.Identity(0, b.constant), stored.Type, c.Type())
	if !ok {
		return b, fmt.Errorf("column %q: %v does not fit the declared type %s", c.Name(), b.constant, plan.TypeName(c.Type()))
	}
	b.constant = typed.Min
	return b, nil
}

// A projection rebuilds a nested column of a file with the fields that the table has now. Its leaves keep their stored types.
type projection struct {
	typ   arrow.DataType
	parts []projectedPart // nil for a column that is kept as it is
	// reorders is set if pairing the fields by position, here or below, would be wrong.
	reorders bool
}

type projectedPart struct {
	projection
	from  int // -1 for a field that the file lacks
	value layout.Value
}

// partsOf returns a struct's fields, a list's element, or a map's key and value.
func partsOf(t arrow.DataType) []arrow.Field {
	if m, ok := t.(*arrow.MapType); ok {
		return []arrow.Field{m.KeyField(), m.ItemField()}
	}
	if nested, ok := t.(arrow.NestedType); ok {
		return nested.Fields()
	}
	return nil
}

// projectionOf is given a column's type as the file has it, with its field ids, and in its canonical form.
func projectionOf(c *snapshot.Column, raw, canonical arrow.DataType) projection {
	p := projection{typ: canonical}
	rawParts, parts := partsOf(raw), partsOf(canonical)
	if c == nil || c.Children == nil || c.Type.ID() != canonical.ID() || len(rawParts) != len(parts) {
		return p
	}
	fields := make([]arrow.Field, len(c.Children))
	for i := range c.Children {
		child := &c.Children[i]
		part := projectedPart{projection{typ: child.Type}, i, child.Default}
		if canonical.ID() == arrow.STRUCT {
			part.from = findField(*child, rawParts)
		}
		if part.from >= 0 {
			part.projection = projectionOf(child, rawParts[part.from].Type, parts[part.from].Type)
		}
		p.parts, p.reorders = append(p.parts, part), p.reorders || part.reorders || part.from != i || len(parts) != len(fields)
		fields[i] = arrow.Field{Name: child.Name, Type: part.typ, Nullable: true}
	}
	p.typ = snapshot.Nested(canonical.ID(), fields)
	return p
}

// apply shares the buffers of data. The caller releases the result.
func (p projection) apply(mem memory.Allocator, data arrow.ArrayData) (arrow.ArrayData, error) {
	if p.parts == nil {
		data.Retain()
		return data, nil
	}
	if m, ok := p.typ.(*arrow.MapType); ok {
		entries, err := projection{typ: m.Elem(), parts: p.parts}.apply(mem, data.Children()[0])
		if err != nil {
			return nil, err
		}
		defer entries.Release()
		return array.NewData(m, data.Len(), data.Buffers(), []arrow.ArrayData{entries}, data.NullN(), data.Offset()), nil
	}
	children := make([]arrow.ArrayData, len(p.parts))
	for i, part := range p.parts {
		if part.from < 0 {
			filled, err := repeat(mem, part.value, part.typ, data.Offset()+data.Len())
			if err != nil {
				return nil, err
			}
			defer filled.Release()
			children[i] = filled.Data()
			continue
		}
		var err error
		if children[i], err = part.apply(mem, data.Children()[part.from]); err != nil {
			return nil, err
		}
		defer children[i].Release()
	}
	return array.NewData(p.typ, data.Len(), data.Buffers(), children, data.NullN(), data.Offset()), nil
}

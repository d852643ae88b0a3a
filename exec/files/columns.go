package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/csvfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/jsonfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// binding is where a file keeps one of the table's columns.
type binding struct {
	// index is -1 for a column that the file does not store, and that is the constant in every row.
	index          int
	constant       layout.Value
	stored, wanted arrow.DataType // both canonical
	projection     projection
}

// names finds a column exactly, or else ignoring case where that leaves one.
type names struct{ exact, folded map[string][]int }

func namesOf(schema *arrow.Schema) names {
	n := names{map[string][]int{}, map[string][]int{}}
	for i, field := range schema.Fields() {
		lower := strings.ToLower(field.Name)
		n.exact[field.Name], n.folded[lower] = append(n.exact[field.Name], i), append(n.folded[lower], i)
	}
	return n
}

func (n names) find(name string) []int {
	if exact := n.exact[name]; exact != nil {
		return exact
	}
	return n.folded[strings.ToLower(name)]
}

func canonicalSchema(declared *arrow.Schema) (*arrow.Schema, error) {
	if declared == nil {
		return nil, nil
	}
	table, err := plan.NewTable("declaration", declared)
	if err != nil {
		return nil, err
	}
	return table.Schema(), nil
}

func surveysOf[F datafile.File](files []*file) []F {
	surveys := make([]F, len(files))
	for i, f := range files {
		surveys[i] = f.data.(F)
	}
	return surveys
}

// settleText gives text files their types, which come from the rows of all of them.
func settleText(files []*file, declared *arrow.Schema) error {
	if files[0].format == JSON {
		return jsonfile.Settle(surveysOf[*jsonfile.File](files))
	}
	if files[0].format != CSV {
		return nil
	}
	surveys := surveysOf[*csvfile.File](files)
	if declared == nil {
		return csvfile.Settle(surveys, nil)
	}
	declaredNames := namesOf(declared)
	return csvfile.Settle(surveys, func(name string) arrow.DataType {
		if found := declaredNames.find(name); len(found) == 1 {
			return declared.Field(found[0]).Type
		}
		return nil
	})
}

// commonSchema returns the columns of the files, in the order in which they first appear. Unless the table evolves,
// every file must have them all: another is more likely a stray.
func commonSchema(files []*file, evolves bool) (*arrow.Schema, error) {
	first := files[0].data.Schema()
	fields, firstNames := first.Fields(), namesOf(first)
	typedBy := make([]*file, len(fields))
	for i := range fields {
		fields[i].Type, fields[i].Nullable = arrow.Null, true
	}
	for k, f := range files {
		if k > 0 && f.data.Schema() == files[k-1].data.Schema() {
			continue
		}
		seen := make([]bool, len(fields))
		for _, field := range f.data.Schema().Fields() {
			if evolves && firstNames.find(field.Name) == nil {
				fields, seen, typedBy = append(fields, arrow.Field{Name: field.Name, Type: arrow.Null, Nullable: true}), append(seen, false), append(typedBy, nil)
				firstNames = namesOf(arrow.NewSchema(fields, nil))
			}
			found := firstNames.find(field.Name)
			switch {
			case len(found) == 0:
				return nil, fmt.Errorf("%s has a column %q, which %s does not; declare the columns to read", f.path, field.Name, files[0].path)
			case len(found) > 1 || seen[found[0]]:
				return nil, fmt.Errorf("%s: two columns are named %q", f.path, field.Name)
			}
			t, err := plan.CanonicalType(field.Type)
			if err != nil {
				return nil, fmt.Errorf("%s: column %q: %w; declare the other columns to read those alone", f.path, field.Name, err)
			}
			i := found[0]
			seen[i] = true
			if fields[i].Type.ID() == arrow.NULL {
				fields[i].Type, typedBy[i] = t, f
			} else if t.ID() != arrow.NULL && !arrow.TypeEqual(t, fields[i].Type) {
				return nil, fmt.Errorf("%s: column %q is %s, but in %s it is %s; declare the columns to convert them",
					f.path, field.Name, plan.TypeName(t), typedBy[i].path, plan.TypeName(fields[i].Type))
			}
		}
		for i, ok := range seen {
			if !ok && !evolves {
				return nil, fmt.Errorf("%s has no column %q, which %s does; declare the columns to read", f.path, fields[i].Name, files[0].path)
			}
		}
	}
	return arrow.NewSchema(fields, nil), nil
}

// bind finds the table's columns in each opened file.
func (d *Dataset) bind() error {
	for i, f := range d.files {
		if i > 0 && f.data.Schema() == d.files[i-1].data.Schema() {
			f.columns = slices.Clone(d.files[i-1].columns)
		} else if err := d.bindFile(f); err != nil {
			return f.blame(err)
		}
		for _, p := range f.partition {
			f.columns[p.Column].constant = p.Min
		}
		f.dropUnproven()
	}
	return nil
}

func (d *Dataset) bindFile(f *file) error {
	schema := f.data.Schema()
	own := namesOf(schema)
	for i, c := range d.Columns() {
		_, inFolder := f.constant(i)
		if own.find(c.Name()) == nil && (inFolder || d.base.Schema().Field(i).Nullable && d.wasAdded(c.Name(), own)) {
			f.columns = append(f.columns, binding{index: -1, wanted: c.Type()})
			continue
		}
		index, err := findColumn(own, schema, c.Name())
		if err != nil {
			return err
		}
		b, err := bindField(index, schema.Field(index).Type, c, nil)
		if err != nil {
			return err
		}
		f.columns = append(f.columns, b)
	}
	return nil
}

// wasAdded reports whether another file has a column together with some of the given ones.
// Otherwise the name is misspelt, or the file that lacks it is of another table.
func (d *Dataset) wasAdded(name string, older names) bool {
	if d.holders == nil {
		d.holders = map[string]*arrow.Schema{}
		for _, f := range d.files {
			for i := range f.data.Schema().NumFields() {
				d.holders[strings.ToLower(f.data.Schema().Field(i).Name)] = f.data.Schema()
			}
		}
	}
	newer := d.holders[strings.ToLower(name)]
	return newer != nil && slices.ContainsFunc(newer.Fields(), func(f arrow.Field) bool { return older.find(f.Name) != nil })
}

func findColumn(own names, schema *arrow.Schema, name string) (int, error) {
	found := own.find(name)
	if len(found) == 0 {
		return 0, fmt.Errorf("it has no column %q; its columns are %s", name, listNames(schema))
	}
	if len(found) > 1 {
		return 0, fmt.Errorf("%d of its columns could be %q", len(found), name)
	}
	return found[0], nil
}

// bindField binds a column to a field of a file. A column of a snapshot also says how to find its parts.
func bindField(index int, raw arrow.DataType, c *plan.Column, listed *snapshot.Column) (binding, error) {
	stored, err := plan.CanonicalType(raw)
	if err != nil {
		return binding{}, fmt.Errorf("column %q: %w", c.Name(), err)
	}
	if raw.ID() == arrow.DURATION && arrow.IsInteger(c.Type().ID()) {
		stored = arrow.PrimitiveTypes.Int64 // the count of its own unit
	}
	b := binding{index: index, stored: stored, wanted: c.Type(), projection: projectionOf(listed, raw, stored)}
	return b, checkReadable(c, b.projection.typ)
}

func checkReadable(c *plan.Column, stored arrow.DataType) error {
	if _, err := plan.NewCast(plan.NewColumn("", c.Name(), stored), c.Type()); err != nil || !sameFieldNames(stored, c.Type()) {
		return fmt.Errorf("column %q is %s, which cannot be read as %s", c.Name(), plan.TypeName(stored), plan.TypeName(c.Type()))
	}
	return nil
}

// repeat returns a column that has one value in every row.
func repeat(mem memory.Allocator, v layout.Value, t arrow.DataType, rows int) (arrow.Array, error) {
	one, err := eval.ArrayOf(mem, t, []layout.Value{v})
	if err != nil {
		return nil, err
	}
	defer one.Release()
	return column.Take(mem, one, make([]int32, rows)), nil
}

// sameFieldNames guards against a cast, which pairs the fields of structs by position whatever they are called.
func sameFieldNames(a, b arrow.DataType) bool {
	x, aNested := a.(arrow.NestedType)
	y, bNested := b.(arrow.NestedType)
	return !aNested || !bNested || slices.EqualFunc(x.Fields(), y.Fields(), func(f, g arrow.Field) bool {
		return strings.EqualFold(f.Name, g.Name) && sameFieldNames(f.Type, g.Type)
	})
}

func listNames(schema *arrow.Schema) string {
	const shown = 20
	var list []string
	for _, field := range schema.Fields()[:min(shown, schema.NumFields())] {
		list = append(list, fmt.Sprintf("%.60q", field.Name))
	}
	if more := schema.NumFields() - shown; more > 0 {
		list = append(list, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(list, ", ")
}

// convert returns a file's column in the table's type.
func (b binding) convert(mem memory.Allocator, read arrow.Array) (arrow.Array, error) {
	stored, err := column.Convert(mem, read, b.stored)
	if err == nil && b.projection.parts != nil {
		defer stored.Release()
		data, err := b.projection.apply(mem, stored.Data())
		if err != nil {
			return nil, err
		}
		defer data.Release()
		stored, b.stored = array.MakeFromData(data), b.projection.typ
	}
	if err != nil || arrow.TypeEqual(b.stored, b.wanted) {
		return stored, err
	}
	defer stored.Release()
	cast, err := eval.Cast(mem, stored, b.wanted)
	if err != nil || !mayRound(b.stored, b.wanted) {
		return cast, err
	}
	if err := checkLossless(mem, stored, cast); err != nil {
		cast.Release()
		return nil, err
	}
	return cast, nil
}

// mayRound reports whether a cast can quietly drop part of a value. A float is allowed to: it never promises to be exact.
func mayRound(from, to arrow.DataType) bool {
	if fromNested, ok := from.(arrow.NestedType); ok {
		toNested, ok := to.(arrow.NestedType)
		if !ok || toNested.NumFields() != fromNested.NumFields() {
			return false
		}
		toFields := toNested.Fields()
		for i, field := range fromNested.Fields() {
			if mayRound(field.Type, toFields[i].Type) {
				return true
			}
		}
		return false
	}
	exact := arrow.IsInteger(to.ID()) || to.ID() == arrow.DECIMAL128 || to.ID() == arrow.DATE32 || to.ID() == arrow.BOOL
	return exact && !arrow.IsBaseBinary(from.ID()) && from.ID() != arrow.NULL && !arrow.TypeEqual(from, to) && !plan.Widens(from, to)
}

func checkLossless(mem memory.Allocator, stored, cast arrow.Array) error {
	back, err := eval.Cast(mem, cast, stored.DataType())
	if err != nil {
		return err
	}
	defer back.Release()
	compare, err := keys.NewColumnComparator(stored, back, keys.Order{})
	if err != nil {
		return err
	}
	for row := range stored.Len() {
		if compare(row, row) != 0 {
			return fmt.Errorf("%s does not fit the declared type %s", eval.Text(stored, row), plan.TypeName(cast.DataType()))
		}
	}
	return nil
}

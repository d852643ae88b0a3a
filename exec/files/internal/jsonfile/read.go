package jsonfile

import (
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/tidwall/gjson"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/internal/slice"
)

type reader struct {
	objects *objects
	columns []appender
	split   func(object gjson.Result) []gjson.Result
	order   []int // of the columns among the file's
}

// appender appends values of one shape to a builder.
type appender struct {
	builder array.Builder
	present func(gjson.Result) error
}

// Read reads the given columns of blocks from to to-1.
func (f *File) Read(r io.ReaderAt, from, to int, columns []int, mem memory.Allocator) (datafile.Reader, error) {
	objects, err := f.objectsAt(r, f.starts[from])
	if err != nil {
		return nil, err
	}
	builders := slice.Map(columns, func(column int) array.Builder { return array.NewBuilder(mem, f.schema.Field(column).Type) })
	out := &reader{objects: objects, columns: slice.Map(builders, newAppender), split: splitter(arrow.StructOf(f.schema.Fields()...)), order: columns}
	return datafile.NewTextReader(out, builders, slice.Sum(f.rows[from:to])), nil
}

func (r *reader) Offset() int64 { return r.objects.at.offset }

func (r *reader) AppendRow() error {
	object, err := r.objects.next()
	if err != nil {
		return err
	}
	values := r.split(object)
	for i, c := range r.columns {
		if err := c.append(values[r.order[i]]); err != nil {
			return fmt.Errorf("line %d: %w", r.objects.at.lines, err)
		}
	}
	return nil
}

// splitter returns a function that gives an object's value for each field, valid until it is called again.
func splitter(t *arrow.StructType) func(gjson.Result) []gjson.Result {
	values := make([]gjson.Result, t.NumFields())
	return func(object gjson.Result) []gjson.Result {
		clear(values)
		object.ForEach(func(key, value gjson.Result) bool {
			if i := fieldIndex(t, key.Str); i >= 0 {
				values[i] = value
			}
			return true
		})
		return values
	}
}

func (a appender) append(v gjson.Result) error {
	if v.Type == gjson.Null {
		a.builder.AppendNull()
		return nil
	}
	return a.present(v)
}

func newAppender(builder array.Builder) appender {
	a := appender{builder: builder}
	switch b := builder.(type) {
	case *array.StringBuilder:
		a.present = func(v gjson.Result) error {
			if v.Type == gjson.String {
				b.Append(v.Str)
			} else {
				b.Append(v.Raw)
			}
			return nil
		}
	case *array.StructBuilder:
		split, fields := splitter(b.Type().(*arrow.StructType)), make([]appender, b.NumField())
		for i := range fields {
			fields[i] = newAppender(b.FieldBuilder(i))
		}
		a.present = func(v gjson.Result) (err error) {
			b.Append(true)
			for i, value := range split(v) {
				err = errors.Join(err, fields[i].append(value))
			}
			return err
		}
	case *array.MapBuilder:
		a.present = eachItem(b, newAppender(b.KeyBuilder()).append, newAppender(b.ItemBuilder()))
	case *array.ListBuilder:
		a.present = eachItem(b, func(gjson.Result) error { return nil }, newAppender(b.ValueBuilder()))
	default: // a number or a bool, which JSON spells as Arrow does
		a.present = func(v gjson.Result) error { return b.AppendValueFromString(v.Raw) }
	}
	return a
}

func eachItem(b array.ListLikeBuilder, key func(gjson.Result) error, items appender) func(gjson.Result) error {
	return func(v gjson.Result) (err error) {
		b.Append(true)
		v.ForEach(func(name, value gjson.Result) bool {
			err = errors.Join(key(name), items.append(value))
			return err == nil
		})
		return err
	}
}

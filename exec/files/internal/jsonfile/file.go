// Package jsonfile reads JSON lines: one object on each line, whose members are the columns.
package jsonfile

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/tidwall/gjson"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
)

const maxLineBytes = 256 << 20

// File is what one pass over a file has learned. [Settle] completes it.
type File struct {
	name   string
	shape  *shape
	starts []place // of each block
	rows   []int64
	schema *arrow.Schema
}

// place is the start of a line in the decoded text.
type place struct {
	offset int64
	lines  int // before it
}

// Open reads a whole file to learn its columns, or what it holds of the declared ones.
func Open(ctx context.Context, name string, r io.ReaderAt, declared *arrow.Schema) (*File, error) {
	f, parts := &File{name: name, shape: &shape{}}, 0
	if declared != nil {
		f.shape.declared = arrow.StructOf(declared.Fields()...)
	}
	objects, err := f.objectsAt(r, place{})
	for blockBytes := datafile.TextBlockBytes(name); err == nil; err = ctx.Err() {
		start := objects.at
		object, err := objects.next()
		if errors.Is(err, io.EOF) {
			return f, nil
		}
		if err != nil {
			return nil, err
		}
		if !json.Valid([]byte(object.Raw)) || !utf8.ValidString(object.Raw) || !object.IsObject() {
			return nil, fmt.Errorf("line %d is not one whole JSON object in UTF-8; a table needs JSON lines, with an object on each", objects.at.lines)
		}
		if err := f.shape.add(object, 0, &parts); err != nil {
			return nil, fmt.Errorf("line %d: %w", objects.at.lines, err)
		}
		if len(f.starts) == 0 || start.offset-f.starts[len(f.starts)-1].offset >= blockBytes {
			f.starts, f.rows = append(f.starts, start), append(f.rows, 0)
		}
		f.rows[len(f.rows)-1]++
	}
	return nil, err
}

// Settle gives the files of one table the same columns: every member that any of their objects has.
func Settle(files []*File) error {
	all := &shape{declared: files[0].shape.declared}
	for _, f := range files {
		all.merge(f.shape)
	}
	columns, ok := all.dataType().(*arrow.StructType)
	if !ok {
		return fmt.Errorf("%s: no object has a member, so the columns must be declared", files[0].name)
	}
	schema := arrow.NewSchema(columns.Fields(), nil)
	for _, f := range files {
		f.schema, f.shape = schema, nil
	}
	return nil
}

// Schema lists the file's columns.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Blocks gives the row count of each block.
func (f *File) Blocks() []int64 { return f.rows }

// objects reads the lines that are not blank.
type objects struct {
	lines *bufio.Scanner
	at    place // after the last
}

func (f *File) objectsAt(r io.ReaderAt, at place) (*objects, error) {
	text, err := datafile.Text(f.name, r)
	if err == nil {
		_, err = io.CopyN(io.Discard, text, at.offset)
	}
	if err != nil {
		return nil, fmt.Errorf("it cannot be read: %v", err) //nolint:errorlint // an io.EOF here is not the end of the rows
	}
	o := &objects{lines: bufio.NewScanner(text), at: at}
	o.lines.Buffer(make([]byte, 64<<10), maxLineBytes)
	o.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		o.at.offset += int64(advance)
		return advance, line, err
	})
	return o, nil
}

func (o *objects) next() (gjson.Result, error) {
	for o.lines.Scan() {
		o.at.lines++
		if line := string(bytes.TrimSpace(o.lines.Bytes())); line != "" {
			object := gjson.Parse(line)
			object.Raw = line
			return object, nil
		}
	}
	switch err := o.lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return gjson.Result{}, fmt.Errorf("line %d is over the limit of %d MiB", o.at.lines+1, maxLineBytes>>20)
	case err != nil:
		return gjson.Result{}, fmt.Errorf("it is truncated or cannot be read: %w", err)
	}
	return gjson.Result{}, io.EOF
}

package csvfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// File is what one pass over a CSV file has learned. [Settle] completes it.
type File struct {
	path    string
	options Options
	dialect dialect
	start   place // of the header, or of the rows if there is none

	header     []string
	headerLine int // 0 if there is none
	columns    []evidence
	blocks     []place
	rows       []int64
	total      int64

	// keepEmpty says that a row of empty cells is a row of nulls, as programs write them, and not a gap in a spreadsheet.
	keepEmpty bool
	empty     struct{ rows, line, atEnd, blanks int }
	notes     []string

	repeats      []int // for each row that repeats the header, its block
	secondHeader int   // the line of a first row that looks like one
	lastLine     int
	lastLabel    string // the last row's first cell that is not blank

	schema      *arrow.Schema
	readings    []reading // for each column of the schema
	dropRepeats bool
}

// Open reads a whole file to learn its dialect, its columns and what their cells could be.
func Open(ctx context.Context, path string, r io.ReaderAt, options Options, declared *arrow.Schema) (*File, error) {
	d, start, sample, err := sniff(path, r, options)
	if err != nil {
		return nil, err
	}
	f := &File{path: path, options: options, dialect: d}
	if err := f.locate(start, sample, declared); err != nil {
		return nil, err
	}
	limit := int64(-1)
	if options.Footer != nil && *options.Footer > 0 {
		if limit, err = f.countRows(ctx, r); err != nil {
			return nil, err
		}
		limit = max(limit-int64(*options.Footer), 0)
	}
	unread := *f
	f.keepEmpty = options.EmptyRows == "keep" || options.EmptyRows == "" && limit < 0 && f.headerLine <= 1
	if err := f.survey(ctx, r, limit); err != nil {
		return nil, err
	}
	// A title, a footer, blank lines and empty rows left over at the end are all marks of a spreadsheet.
	if options.EmptyRows == "" && f.keepEmpty && f.empty.rows > 0 && (f.empty.blanks > 0 || f.empty.atEnd > 1 || f.hasTotals()) {
		*f = unread
		if err := f.survey(ctx, r, limit); err != nil {
			return nil, err
		}
	}
	switch {
	case options.EmptyRows != "" || f.empty.rows == 0:
	case f.keepEmpty:
		f.note("rows with only empty cells (%d, from line %d) are read as rows of nulls; to drop them add: with (empty_rows = 'drop')", f.empty.rows, f.empty.line)
	default:
		f.note("rows with only empty cells (%d, from line %d) are dropped; to read them as rows of nulls add: with (empty_rows = 'keep')", f.empty.rows, f.empty.line)
	}
	return f, f.checkGuesses(declared)
}

// Schema lists the file's columns.
func (f *File) Schema() *arrow.Schema { return f.schema }

// Blocks gives the row count of each block.
func (f *File) Blocks() []int64 { return f.rows }

func (f *File) recordsAt(r io.ReaderAt, at place) (*records, error) {
	text, err := f.dialect.text(r, at.offset)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return f.dialect.records(text, at), err
}

// body returns a reader that is past the header, and its place.
func (f *File) body(r io.ReaderAt) (*records, place, error) {
	reader, err := f.recordsAt(r, f.start)
	if err != nil || f.headerLine == 0 {
		return reader, f.start, err
	}
	cells, err := reader.next()
	if err != nil {
		return nil, place{}, err
	}
	f.header = slice.Map(cells, trim)
	reader.dropped = records{}.dropped
	return reader, reader.end, checkText(cells, f.headerLine)
}

func (f *File) countRows(ctx context.Context, r io.ReaderAt) (n int64, err error) {
	reader, _, err := f.body(r)
	for ; err == nil; n++ {
		if _, err = reader.next(); errors.Is(err, io.EOF) {
			return n, nil
		}
		if n%4096 == 0 && err == nil {
			err = ctx.Err()
		}
	}
	return 0, err
}

// survey reads at most limit rows, or all if it is negative.
func (f *File) survey(ctx context.Context, r io.ReaderAt, limit int64) error {
	reader, next, err := f.body(r)
	if err != nil {
		return err
	}
	f.columns = slices.Repeat([]evidence{newEvidence()}, len(f.header))
	reader.emptyWidth = f.emptyWidth()
	blockBytes := datafile.TextBlockBytes(f.path)
	var first []string // judged last, against all the others
	firstLine, width := 0, filledWidth(f.header)
	for ; f.total != limit; f.total++ {
		cells, err := reader.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		label := slices.IndexFunc(cells, func(cell string) bool { return trim(cell) != "" })
		if label >= 0 {
			f.lastLine, f.lastLabel, f.empty.atEnd = reader.line(), trim(cells[label]), 0
			if err := f.checkRow(cells, width); err != nil {
				return err
			}
		} else {
			f.empty.rows, f.empty.line, f.empty.atEnd = f.empty.rows+1, cmp.Or(f.empty.line, next.lines+1), f.empty.atEnd+1
		}
		if len(f.blocks) == 0 || next.offset-f.blocks[len(f.blocks)-1].offset >= blockBytes {
			if err := ctx.Err(); err != nil {
				return err
			}
			f.blocks, f.rows = append(f.blocks, next), append(f.rows, 0)
		}
		f.rows[len(f.rows)-1]++
		switch next = reader.end; {
		case label < 0:
		case f.repeatsHeader(cells):
			f.repeats = append(f.repeats, len(f.rows)-1)
		case first == nil:
			first, firstLine = slices.Clone(cells), f.lastLine
		default:
			f.addRow(cells, f.lastLine)
		}
	}
	if f.empty.blanks = reader.dropped.blanks; !f.keepEmpty {
		f.empty.rows, f.empty.line = reader.dropped.empties, reader.dropped.line
	}
	f.addFirstRow(first, firstLine)
	f.settleRepeats()
	return nil
}

func (f *File) emptyWidth() int {
	if !f.keepEmpty {
		return 0
	}
	return len(f.header)
}

// checkRow allows blank cells beyond the header, and nothing else: a short row may be all that is left of a truncated file.
func (f *File) checkRow(cells []string, width int) error {
	if f.headerLine == 0 {
		width = len(f.header)
	}
	if len(cells) < width || len(cells) > len(f.header) && filledWidth(cells) > len(f.header) {
		return fmt.Errorf("line %d has %d cells separated by %q, but the table has %d columns", f.lastLine, len(cells), f.dialect.delimiter, width)
	}
	return checkText(cells, f.lastLine)
}

func checkText(cells []string, line int) error {
	for _, cell := range cells {
		if !utf8.ValidString(cell) {
			return fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", line)
		}
	}
	return nil
}

func (f *File) addRow(cells []string, line int) {
	for i, cell := range cells[:min(len(cells), len(f.columns))] {
		switch c, cell := &f.columns[i], trim(cell); {
		case f.options.isNull(cell), isSpreadsheetError(cell):
			c.filled = c.filled || cell != ""
		default:
			c.add(cell, line)
		}
	}
}

// isNull reports whether a trimmed cell is null in a column that is not text.
func (o Options) isNull(cell string) bool {
	if o.Null != nil {
		return cell == "" || cell == *o.Null
	}
	switch cell {
	case "", "NA", "N/A", "n/a", "#N/A", "NULL", "null", `\N`:
		return true
	}
	return false
}

// isSpreadsheetError reports whether a cell is a failed formula. It leaves its column's type alone, so that
// reading it is an error with a line number, and numbers do not quietly become text.
func isSpreadsheetError(cell string) bool {
	switch cell {
	case "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!":
		return true
	}
	return false
}

func (f *File) typedColumns() int {
	return slice.Count(f.columns, func(e evidence) bool { return e.isTyped() })
}

func (f *File) addFirstRow(cells []string, line int) {
	before := f.typedColumns()
	f.addRow(cells, line)
	if f.headerLine != 0 && before >= 2 && f.typedColumns() < before && !slices.ContainsFunc(cells, isValue) {
		f.secondHeader = line
	}
}

func (f *File) repeatsHeader(cells []string) bool {
	return f.headerLine != 0 && slices.EqualFunc(cells, f.header, func(cell, name string) bool {
		return trim(strings.TrimPrefix(cell, "\uFEFF")) == name
	})
}

// settleRepeats decides on rows that equal the header, as joining files leaves them.
// They are headers if they could not be rows: if one of their words would fall in a column of values.
func (f *File) settleRepeats() {
	if len(f.repeats) == 0 {
		return
	}
	for i, name := range f.header {
		f.dropRepeats = f.dropRepeats || f.columns[i].isTyped() && name != "" && !isValue(name)
	}
	if !f.dropRepeats {
		f.addRow(f.header, f.headerLine)
		return
	}
	for _, block := range slices.Backward(f.repeats) {
		if f.rows[block]--; f.rows[block] == 0 {
			f.blocks, f.rows = slices.Delete(f.blocks, block, block+1), slices.Delete(f.rows, block, block+1)
		}
	}
}

package render

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

const (
	flushBytes         = 64 << 10
	terminalCellLength = 100
)

// appender appends the text of an array's value at a row.
type appender = func(dst []byte, row int) []byte

// Rows writes a result. CSV and JSON are written as the rows arrive.
func (p Printer) Rows(rows array.RecordReader) error {
	switch p.Format {
	case CSV, Spreadsheet:
		return p.stream(rows, p.csvSyntax(rows.Schema()))
	case JSON:
		return p.stream(rows, jsonSyntax(rows.Schema()))
	case DOT, Mermaid:
		return p.AsComments(func(plain Printer) error { return plain.table(rows) })
	}
	return p.table(rows)
}

// AsComments writes what has no picture as a picture's comments, so that the output still renders.
func (p Printer) AsComments(write func(plain Printer) error) error {
	marker, isPicture := map[Format]string{DOT: "// ", Mermaid: "%% "}[p.Format]
	if !isPicture {
		return write(p)
	}
	var plain strings.Builder
	if err := write(Printer{Out: &plain, MaxRows: p.MaxRows}); err != nil || plain.Len() == 0 {
		return err
	}
	// Mermaid obeys a %%{…}%% directive even inside a comment.
	comments := strings.NewReplacer("\n", "\n"+marker, "%{", "% {").Replace(strings.TrimSuffix(plain.String(), "\n"))
	return p.Lines(marker + comments)
}

func orNull(values arrow.Array, null string, valid appender) appender {
	if values.NullN() == 0 {
		return valid
	}
	return func(dst []byte, row int) []byte {
		if isNull(values, row) {
			return append(dst, null...)
		}
		return valid(dst, row)
	}
}

func isNull(values arrow.Array, row int) bool {
	return values.DataType().ID() == arrow.NULL || values.IsNull(row)
}

func isNumber(t arrow.DataType) bool {
	return arrow.IsInteger(t.ID()) || arrow.IsFloating(t.ID()) || arrow.IsDecimal(t.ID())
}

func (p Printer) table(rows array.RecordReader) error {
	grid := NewGrid(fieldNames(rows.Schema())...)
	for i, field := range rows.Schema().Fields() {
		grid.rightAligned[i] = isNumber(field.Type)
	}
	var total int64
	for rows.Next() {
		batch := rows.RecordBatch()
		total += batch.NumRows()
		shown := int(batch.NumRows())
		if p.MaxRows > 0 {
			shown = min(shown, p.MaxRows-len(grid.rows))
		}
		grid.rows = append(grid.rows, p.cells(batch, shown)...)
	}
	if err := rows.Err(); err != nil {
		return err
	}
	footer := text.Count(total, "row")
	if total > int64(len(grid.rows)) {
		footer += fmt.Sprintf(", the first %d shown; set max_rows = 0 shows all", len(grid.rows))
	}
	return errors.Join(p.grid(grid), p.Lines(p.Paint(Faint, "("+footer+")")))
}

func (p Printer) cells(batch arrow.RecordBatch, count int) [][]cell {
	rows := make([][]cell, count)
	for _, column := range batch.Columns() {
		spell := eval.NewFormatter(column)
		for row := range rows {
			value, style := string(spell(nil, row)), Plain
			if isNull(column, row) {
				style = Faint
			}
			if p.Terminal {
				value = text.Shorten(value, terminalCellLength)
			}
			rows[row] = append(rows[row], newCell(value, style))
		}
	}
	return rows
}

func fieldNames(schema *arrow.Schema) []string {
	return slice.Map(schema.Fields(), func(f arrow.Field) string { return f.Name })
}

// rowSyntax is what stands around the values of a streamed result.
type rowSyntax struct {
	header                            []byte
	openRow, closeRow, between, final string
	column                            func(arrow.Array) appender
}

func (p Printer) stream(rows array.RecordReader, syntax rowSyntax) error {
	buffer, between, midLine := syntax.header, "", false
	columns := make([]appender, rows.Schema().NumFields())
	for rows.Next() {
		batch := rows.RecordBatch()
		for i := range columns {
			columns[i] = syntax.column(batch.Column(i))
		}
		for row := range int(batch.NumRows()) {
			buffer = append(append(buffer, between...), syntax.openRow...)
			for i, column := range columns {
				if i > 0 {
					buffer = append(buffer, ',')
				}
				buffer = column(buffer, row)
			}
			buffer, between = append(buffer, syntax.closeRow...), syntax.between
			if len(buffer) >= flushBytes {
				if _, err := p.Out.Write(buffer); err != nil {
					return err
				}
				buffer, midLine = buffer[:0], syntax.final != ""
			}
		}
	}
	if err := rows.Err(); err != nil {
		// A failed result is left unfinished, so that nothing takes it for whole.
		if midLine {
			_, _ = io.WriteString(p.Out, "\n") // the query's error is the one to report
		}
		return err
	}
	_, err := p.Out.Write(append(buffer, syntax.final...))
	return err
}

// csvSyntax writes null as an empty field and the empty string as "", which encoding/csv cannot tell apart.
func (p Printer) csvSyntax(schema *arrow.Schema) rowSyntax {
	var header []byte
	for i, name := range fieldNames(schema) {
		if i > 0 {
			header = append(header, ',')
		}
		header = p.quoteField(append(header, name...), len(header))
	}
	return rowSyntax{header: append(header, '\n'), closeRow: "\n", column: func(values arrow.Array) appender {
		spell := eval.NewFormatter(values)
		if isNumber(values.DataType()) {
			return orNull(values, "", spell)
		}
		return orNull(values, "", func(dst []byte, row int) []byte { return p.quoteField(spell(dst, row), len(dst)) })
	}}
}

// quoteField quotes the field at the end of a line, from start on, if it needs that.
func (p Printer) quoteField(line []byte, start int) []byte {
	if p.Terminal {
		line = append(line[:start], text.Escape(string(line[start:]))...)
	}
	special := ",\"\r\n"
	if p.Format == Spreadsheet {
		line, special = keepText(line, start), ",\"\r\n;\t" // which some locales take for the separator
	}
	if field := line[start:]; len(field) > 0 && !bytes.ContainsAny(field, special) {
		return line
	}
	field := bytes.ReplaceAll(line[start:], []byte(`"`), []byte(`""`))
	return append(append(append(line[:start], '"'), field...), '"')
}

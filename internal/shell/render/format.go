// Package render prints results, plans and relationships between layouts, for
// people (tables and pictures) and for programs (CSV and JSON).
package render

import (
	"encoding/json"
	"io"
	"strings"
)

// Format is an output format, by the name that --format takes.
type Format string

// The formats. DOT and Mermaid draw plans and relationships only.
const (
	Table Format = "table"
	CSV   Format = "csv"
	// Spreadsheet is CSV in which no text is taken for a formula.
	Spreadsheet Format = "spreadsheet"
	JSON        Format = "json"
	DOT         Format = "dot"
	Mermaid     Format = "mermaid"
)

// Formats lists every format.
var Formats = []Format{Table, CSV, Spreadsheet, JSON, DOT, Mermaid}

func (f Format) isForPrograms() bool { return f == CSV || f == Spreadsheet || f == JSON }

// Printer writes in one format. The zero Format is Table.
type Printer struct {
	Out    io.Writer
	Format Format
	Color  bool

	// Terminal says that a person reads the output: long cells of a table are cut, and CSV escapes control characters.
	Terminal bool
	// MaxRows cuts a table short. Zero shows every row.
	MaxRows int
	// Width is the number of columns that tables and plans must fit. Zero means any.
	Width int
}

// Style is a terminal's code for a colour or a weight.
type Style string

// The styles in use.
const (
	Plain   Style = ""
	Bold    Style = "1"
	Faint   Style = "2"
	Red     Style = "31"
	Green   Style = "32"
	Yellow  Style = "33"
	Blue    Style = "34"
	Magenta Style = "35"
	Cyan    Style = "36"
)

// Paint returns s in a style, if the printer has colour.
func (p Printer) Paint(style Style, s string) string {
	if !p.Color || style == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Lines writes lines of text as they are.
func (p Printer) Lines(lines ...string) error {
	text := strings.Join(lines, "\n") + "\n"
	if p.Format == Spreadsheet {
		text = p.asCells(text)
	}
	_, err := io.WriteString(p.Out, text)
	return err
}

func writeJSON[T any](out io.Writer, value T) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

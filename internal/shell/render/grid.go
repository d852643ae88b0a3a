package render

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/rivo/uniseg"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Grid is text in aligned columns.
type Grid struct {
	header       []string
	rightAligned []bool
	rows         [][]cell
}

type cell struct {
	text  string
	width int
	style Style
}

func newCell(s string, style Style) cell {
	s = text.Escape(s)
	return cell{s, uniseg.StringWidth(s), style}
}

// NewGrid returns a grid with the given column names.
func NewGrid(header ...string) *Grid {
	return &Grid{header: header, rightAligned: make([]bool, len(header))}
}

// Add appends a row, with one text for each column.
func (g *Grid) Add(texts ...string) { g.rows = append(g.rows, newCells(texts, Plain)) }

func newCells(texts []string, style Style) []cell {
	return slice.Map(texts, func(s string) cell { return newCell(s, style) })
}

// grid writes a grid: its header, a rule, and its rows.
func (p Printer) grid(g *Grid) error {
	rows := append([][]cell{newCells(g.header, Bold)}, g.rows...)
	widths := make([]int, len(g.header))
	for _, row := range rows {
		for i, c := range row {
			widths[i] = max(widths[i], c.width)
		}
	}
	if p.Width >= leastWidth && len(widths) > 0 {
		var fits bool
		if widths, fits = g.narrowed(widths, p.Width); !fits {
			return p.records(g)
		}
	}
	var lines []string
	for n, row := range rows {
		for _, line := range wrapRow(row, widths) {
			lines = append(lines, p.gridLine(line, widths, g.rightAligned))
		}
		if n == 0 {
			rule := slice.Map(widths, func(width int) string { return strings.Repeat("─", width+2) })
			lines = append(lines, p.Paint(Faint, strings.Join(rule, "┼")))
		}
	}
	return p.Lines(lines...)
}

func (p Printer) gridLine(row []cell, widths []int, rightAligned []bool) string {
	parts := make([]string, len(widths))
	for i, c := range row {
		if padding := strings.Repeat(" ", max(widths[i]-c.width, 0)); rightAligned[i] {
			parts[i] = padding + p.Paint(c.style, c.text)
		} else {
			parts[i] = p.Paint(c.style, c.text) + padding
		}
	}
	return strings.TrimRight(" "+strings.Join(parts, p.Paint(Faint, " │ ")), " ")
}

// Listing writes a grid in the printer's format, as a result whose columns are strings.
func (p Printer) Listing(g *Grid) error {
	if !p.Format.isForPrograms() {
		return p.AsComments(func(p Printer) error { return p.grid(g) })
	}
	fields := slice.Map(g.header, func(name string) arrow.Field { return arrow.Field{Name: name, Type: arrow.BinaryTypes.String} })
	builder := array.NewRecordBuilder(memory.NewGoAllocator(), arrow.NewSchema(fields, nil))
	for _, row := range g.rows {
		for i, c := range row {
			builder.Field(i).(*array.StringBuilder).Append(c.text)
		}
	}
	rows, err := array.NewRecordReader(builder.Schema(), []arrow.RecordBatch{builder.NewRecordBatch()})
	if err != nil {
		return err
	}
	return p.Rows(rows)
}

// Prose writes text for people, in a form that does not break the printer's format.
func (p Printer) Prose(prose string) error {
	prose = strings.TrimSuffix(prose, "\n")
	if p.Format == JSON {
		return writeJSON(p.Out, map[string]string{"text": prose})
	}
	return p.AsComments(func(p Printer) error { return p.fitted(strings.Split(prose, "\n")...) })
}

// Heading writes a line above what follows. CSV and JSON, which are for programs, have none.
func (p Printer) Heading(heading string) error {
	if p.Format.isForPrograms() {
		return nil
	}
	return p.AsComments(func(p Printer) error { return p.Lines("", p.Paint(Bold, text.Escape(heading))) })
}

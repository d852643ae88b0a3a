package render

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// leastWidth is the narrowest terminal that output is fitted to.
const leastWidth = 20

// fitted writes lines of text, each wrapped to the printer's width.
func (p Printer) fitted(lines ...string) error {
	if p.Width < leastWidth {
		return p.Lines(lines...)
	}
	var wrapped []string
	for _, line := range lines {
		wrapped = append(wrapped, fit(line, p.Width)...)
	}
	return p.Lines(wrapped...)
}

// fit wraps a line under its own indentation, with a margin that sets the rest apart from a node's inputs.
// A very deep plan is indented no further than half the width.
func fit(line string, width int) []string {
	if displayWidth(line) <= width {
		return []string{line}
	}
	const hanging = "    "
	body := strings.TrimLeft(line, " ")
	indent := strings.Repeat(" ", min(len(line)-len(body), width/2))
	lines := breakLines(body, width-len(indent), width-len(indent)-len(hanging))
	for i := range lines {
		if i > 0 {
			lines[i] = hanging + lines[i]
		}
		lines[i] = indent + lines[i]
	}
	return lines
}

// styleCode matches what Paint adds, which takes no room.
var styleCode = regexp.MustCompile("\x1b\\[[0-9;]*m")

func displayWidth(s string) int { return uniseg.StringWidth(styleCode.ReplaceAllString(s, "")) }

// breakLines breaks text at spaces, and within a word only if that is wider than a line.
func breakLines(s string, firstWidth, width int) (lines []string) {
	var line strings.Builder
	room := firstWidth
	flush := func() {
		lines, room = append(lines, strings.TrimRight(line.String(), " ")), width
		line.Reset()
	}
	for word := range strings.SplitAfterSeq(s, " ") {
		if needs := displayWidth(strings.TrimRight(word, " ")); needs > max(room, 0) && needs <= width && line.Len() > 0 {
			flush()
		}
		for word != "" {
			part, size := "", 0
			if word[0] == '\x1b' {
				part = styleCode.FindString(word)
			}
			if part == "" {
				part, _, size, _ = uniseg.FirstGraphemeClusterInString(word, -1)
			}
			if size > max(room, 0) && part != " " && line.Len() > 0 {
				flush()
			}
			line.WriteString(part)
			word, room = word[len(part):], room-size
		}
	}
	flush()
	return lines
}

// narrowed returns column widths that fit, by capping the widest columns of text. It reports false if they would be
// too narrow to read. Numbers are never broken.
func (g *Grid) narrowed(widths []int, width int) ([]int, bool) {
	const narrowest = 12
	capped := slices.Clone(widths)
	for most := min(slices.Max(widths), width); ; most-- {
		total := 3*len(widths) - 1
		for i, w := range widths {
			if !g.rightAligned[i] {
				capped[i] = min(w, most)
			}
			total += capped[i]
		}
		if total <= width || most <= narrowest {
			return capped, total <= width
		}
	}
}

// wrapRow breaks a row's cells into as many lines as they need.
func wrapRow(row []cell, widths []int) [][]cell {
	lines := [][]cell{slices.Clone(row)}
	for i, c := range row {
		if c.width <= widths[i] {
			continue
		}
		for n, part := range breakLines(c.text, widths[i], widths[i]) {
			if n == len(lines) {
				lines = append(lines, make([]cell, len(row)))
			}
			lines[n][i] = cell{part, displayWidth(part), c.style}
		}
	}
	return lines
}

// records writes each row as a block with one line for each column, for a grid that has too many to fit side by side.
func (p Printer) records(g *Grid) error {
	names, widths := newCells(g.header, Bold), make([]int, 2)
	for _, name := range names {
		widths[0] = min(max(widths[0], name.width), p.Width/3)
	}
	widths[1] = p.Width - widths[0] - 5
	var lines []string
	rows := g.rows
	if len(rows) == 0 {
		rows = [][]cell{make([]cell, len(names))}
	}
	for n, row := range rows {
		if len(g.rows) > 0 {
			lines = append(lines, p.Paint(Faint, fmt.Sprint("─ row ", n+1, " ─")))
		}
		for i, c := range row {
			for _, line := range wrapRow([]cell{names[i], c}, widths) {
				lines = append(lines, p.gridLine(line, widths, []bool{false, false}))
			}
		}
	}
	return p.Lines(lines...)
}

package render

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf8"
)

// keepText puts an apostrophe before the field at the end of a line, from start on, if a spreadsheet would take it for a formula.
// Some skip spaces first, and some read the full-width signs as the ordinary ones.
func keepText(line []byte, start int) []byte {
	first, _ := utf8.DecodeRune(bytes.TrimLeft(line[start:], " \u00a0\u3000"))
	if bytes.ContainsRune([]byte("=+-@\t\r\n＝＋－＠"), first) && first != utf8.RuneError {
		return slices.Insert(line, start, '\'')
	}
	return line
}

// asCells makes one cell of each line of a text, such as a plan with its users' names and strings.
func (p Printer) asCells(text string) string {
	var cells []byte
	for line := range strings.Lines(text) {
		cells = append(p.quoteField(append(cells, strings.TrimSuffix(line, "\n")...), len(cells)), '\n')
	}
	return string(cells)
}

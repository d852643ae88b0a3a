package render

import (
	"regexp"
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

package csvfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// findHeader returns the index of the row that names the columns, below any title.
func findHeader(rows []sampleRow, declared *arrow.Schema) (int, error) {
	width, _ := usualWidth(rows)
	if declared != nil {
		for i, row := range rows {
			if namesAll(row.cells, declared) && len(row.cells) >= width-1 {
				return i, nil
			}
		}
	}
	filled := 0
	for _, row := range rows {
		if len(row.cells) == width {
			filled = max(filled, filledWidth(row.cells))
		}
	}
	h := slices.IndexFunc(rows, func(row sampleRow) bool { return len(row.cells) == width && filledWidth(row.cells) == filled })
	if h == 0 || slices.ContainsFunc(rows[h].cells, isValue) {
		return 0, nil
	}
	// The first full row has only words. It is the header if the rows below differ from it in kind, or if it stands apart.
	setApart := rows[h].line > rows[h-1].end.lines+1
	valuesAbove := slices.ContainsFunc(rows[1:h], func(row sampleRow) bool { return len(row.cells) == width && filledWidth(row.cells) > 2 })
	valuesBelow := slices.ContainsFunc(rows[h+1:], func(row sampleRow) bool { return slices.ContainsFunc(row.cells, isValue) })
	switch {
	case !valuesAbove && (setApart || valuesBelow):
		return h, nil
	case filledWidth(rows[0].cells) > 1 && !setApart:
		return 0, nil
	}
	return 0, fmt.Errorf("line %d could be a title or the header; if the header is line %d add: with (skip = %d), and otherwise: with (skip = %d)",
		rows[0].line, rows[h].line, rows[h].line-1, rows[0].line-1)
}

func namesAll(cells []string, declared *arrow.Schema) bool {
	return slice.Every(declared.Fields(), func(field arrow.Field) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(trim(cell), field.Name) })
	})
}

// isValue reports whether a cell is a number, a date or a boolean.
func isValue(cell string) bool {
	c := newEvidence()
	c.add(trim(cell), 0)
	return c.isTyped() && (c.certainNumber || c.forms&anyNumber == 0) // a column may be named (1)
}

// locate finds the header and the place at which the rows start.
func (f *File) locate(start place, rows []sampleRow, declared *arrow.Schema) error {
	f.start = start
	if f.options.Header != nil && !*f.options.Header {
		if declared != nil {
			for _, field := range declared.Fields() {
				f.header = append(f.header, field.Name)
			}
		} else if len(rows) > 0 {
			f.header = make([]string, len(rows[0].cells))
		} else {
			return errors.New("it is empty, so its columns must be declared")
		}
		return nil
	}
	if len(rows) == 0 {
		return errors.New("it is empty: it has not even a header")
	}
	h := 0
	if f.options.Skip == nil {
		var err error
		if h, err = findHeader(rows, declared); err != nil {
			return err
		}
	}
	if h > 0 {
		f.start = rows[h-1].end
	}
	f.headerLine = rows[h].line
	return nil
}

// checkGuesses refuses a file whose first or last row is probably not what it was taken for.
func (f *File) checkGuesses(declared *arrow.Schema) error {
	if f.options.Header == nil && f.headerLooksLikeRow() && (declared == nil || !namesAll(f.header, declared)) {
		return fmt.Errorf("line %d looks like a row and not a header; add: with (header = false), or: with (header = true)", f.headerLine)
	}
	if f.options.Footer == nil && f.hasTotals() {
		return fmt.Errorf("line %d (%q) looks like a row of totals; to drop it add: with (footer = 1), and to keep it: with (footer = 0)", f.lastLine, f.lastLabel)
	}
	if declared == nil && f.secondHeader != 0 {
		return fmt.Errorf("line %d has words where the rows below have values, like a second header or a row of units; "+
			"remove it, make it the header by adding: with (skip = %d), or declare the columns as strings", f.secondHeader, f.secondHeader-1)
	}
	return nil
}

func (f *File) hasTotals() bool {
	return f.total > 1 && slices.Contains([]string{"total", "totals", "grand total"}, strings.ToLower(strings.TrimSuffix(f.lastLabel, ":")))
}

func (f *File) headerLooksLikeRow() bool {
	for i, name := range f.header {
		if f.columns[i].isTyped() && name != "" && !isValue(name) {
			return false
		}
	}
	return slices.ContainsFunc(f.header, isValue)
}

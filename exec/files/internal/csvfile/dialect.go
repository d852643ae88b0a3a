// Package csvfile reads CSV as people save it. It settles the dialect and the column types from the whole file,
// and where the file allows two readings it stops and names the option that chooses between them.
package csvfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Options is files.CSVOptions, which documents the fields.
type Options struct {
	Delimiter rune
	Header    *bool
	Skip      *int
	Footer    *int
	Null      *string
	Decimal   rune
	DateOrder string
}

// Validate checks the options alone.
func (o Options) Validate() error {
	switch {
	case strings.ContainsRune("\"\r\n\uFFFD", o.Delimiter) || !utf8.ValidRune(o.Delimiter):
		return fmt.Errorf("%q cannot be the delimiter", o.Delimiter)
	case o.Skip != nil && *o.Skip < 0, o.Footer != nil && *o.Footer < 0:
		return errors.New("skip and footer cannot be negative")
	case o.Decimal != 0 && o.Decimal != '.' && o.Decimal != ',':
		return fmt.Errorf("decimal must be '.' or ',', not %q", o.Decimal)
	case o.DateOrder != "" && o.DateOrder != "dmy" && o.DateOrder != "mdy":
		return fmt.Errorf("date_order must be 'dmy' or 'mdy', not %q", o.DateOrder)
	}
	return nil
}

const (
	sampleBytes = 1 << 20
	sampleRows  = 200
)

// dialect is how a file's text is cut into cells.
type dialect struct {
	delimiter rune
	padded    bool // a space follows every delimiter
	returns   bool // lines end with a carriage return alone
}

// place is a position in the decoded text, at the start of a line.
type place struct {
	offset int64
	lines  int // before it
}

// text returns the file's text from an offset on.
func (d dialect) text(r io.ReaderAt, offset int64) (*bufio.Reader, error) {
	var text io.Reader = transform.NewReader(io.NewSectionReader(r, 0, math.MaxInt64), unicode.BOMOverride(transform.Nop))
	if d.returns {
		text = returnsAsNewlines{text}
	}
	buffered := bufio.NewReaderSize(text, 64<<10)
	_, err := io.CopyN(io.Discard, buffered, offset)
	return buffered, err
}

type returnsAsNewlines struct{ io.Reader }

func (r returnsAsNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}

// records reads the rows that are not empty.
type records struct {
	csv   *csv.Reader
	start place
}

func (d dialect) records(text io.Reader, start place) *records {
	r := csv.NewReader(text)
	r.Comma, r.TrimLeadingSpace, r.FieldsPerRecord, r.ReuseRecord = d.delimiter, d.padded, -1, true
	return &records{r, start}
}

// next returns cells that are valid until it is called again.
func (r *records) next() ([]string, error) {
	for {
		cells, err := r.csv.Read()
		if err != nil {
			return nil, r.explain(err)
		}
		if filledWidth(cells) > 0 {
			return cells, nil
		}
	}
}

func (r *records) explain(err error) error {
	parse, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, csv.ErrBareQuote):
		return fmt.Errorf(`line %d: a cell that is not in quotes holds a quote; put the cell in quotes and write its own as ""`, r.start.lines+parse.Line)
	}
	return fmt.Errorf("line %d: a quoted cell is never closed, or text follows its closing quote", r.start.lines+parse.StartLine)
}

// line is where the last row began.
func (r *records) line() int {
	line, _ := r.csv.FieldPos(0)
	return r.start.lines + line
}

// after is the place that follows the last row, whose cells are given.
func (r *records) after(cells []string) place {
	line, _ := r.csv.FieldPos(len(cells) - 1)
	return place{r.start.offset + r.csv.InputOffset(), r.start.lines + line + strings.Count(cells[len(cells)-1], "\n")}
}

// filledWidth counts the cells up to the last that is not blank.
func filledWidth(cells []string) int {
	n := len(cells)
	for n > 0 && trim(cells[n-1]) == "" {
		n--
	}
	return n
}

func trim(cell string) string { return strings.TrimSpace(cell) }

// sampleRow is one of the first rows under some dialect.
type sampleRow struct {
	cells []string
	line  int
	end   place
}

// sniff settles the dialect from the start of the file, and returns the rows that follow any skipped lines.
func sniff(r io.ReaderAt, options Options) (dialect, place, []sampleRow, error) {
	text, _ := dialect{}.text(r, 0)
	head, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return dialect{}, place{}, nil, err
	}
	d := dialect{delimiter: options.Delimiter, returns: !bytes.Contains(head, []byte("\n"))}
	if d.returns = d.returns && bytes.Contains(bytes.TrimSuffix(head, []byte("\r")), []byte("\r")); d.returns {
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
	}
	if end := bytes.LastIndexByte(head, '\n'); len(head) == sampleBytes && end > 0 {
		head = head[:end+1]
	}
	var start place
	for line := range bytes.Lines(head) {
		named, isSep := strings.CutPrefix(strings.Trim(string(line), "\"\r\n"), "sep=") // Excel's first line
		isSep = isSep && start.lines == 0 && len(named) == 1 && named != `"`
		if isSep && d.delimiter == 0 {
			d.delimiter = rune(named[0])
		}
		if options.Skip == nil && !isSep || options.Skip != nil && start.lines == *options.Skip {
			break
		}
		start = place{start.offset + int64(len(line)), start.lines + 1}
	}
	head = head[start.offset:]
	if d.delimiter == 0 {
		if d.delimiter, err = chooseDelimiter(head, start); err != nil {
			return dialect{}, place{}, nil, err
		}
	}
	rows := d.sample(head, start)
	if d.padded = d.delimiter != '\t' && isPadded(rows); d.padded {
		rows = d.sample(head, start)
	}
	return d, start, rows, nil
}

// sample is lenient about quotes: under the wrong delimiter they fall anywhere, and a title may have its own.
func (d dialect) sample(head []byte, start place) []sampleRow {
	reader := d.records(bytes.NewReader(head), start)
	reader.csv.LazyQuotes = true
	var rows []sampleRow
	for len(rows) < sampleRows {
		cells, err := reader.next()
		if err != nil {
			break
		}
		rows = append(rows, sampleRow{slices.Clone(cells), reader.line(), reader.after(cells)})
	}
	return rows
}

// usualWidth returns the most common number of cells, and how many rows have it. Ties go to the wider.
func usualWidth(rows []sampleRow) (width, count int) {
	counts := map[int]int{}
	for _, row := range rows {
		n := len(row.cells)
		if counts[n]++; counts[n] > count || counts[n] == count && n > width {
			width, count = n, counts[n]
		}
	}
	return width, count
}

// chooseDelimiter picks the candidate that cuts the most rows into the same number of cells.
func chooseDelimiter(head []byte, start place) (rune, error) {
	best, rival, bestScore := ',', rune(0), []int{0, 0}
	for _, candidate := range ",;\t|" {
		rows := dialect{delimiter: candidate}.sample(head, start)
		rows = slices.DeleteFunc(rows, func(row sampleRow) bool { return len(row.cells) == 1 || cutsQuotes(row.cells) })
		width, count := usualWidth(rows)
		switch score := []int{count, width}; {
		case slices.Compare(score, bestScore) > 0:
			best, rival, bestScore = candidate, 0, score
		case count > 0 && slices.Equal(score, bestScore):
			rival = candidate
		}
	}
	if rival != 0 {
		return 0, fmt.Errorf("line %d: the cells could be separated by %q or by %q; choose one, as in: with (delimiter = '%c')", start.lines+1, best, rival, rival)
	}
	return best, nil
}

// cutsQuotes reports whether a delimiter has cut through a cell that the real delimiter leaves in quotes.
func cutsQuotes(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool {
		return strings.Count(cell, `"`)%2 == 1 && (strings.Contains(cell, `,"`) || strings.Contains(cell, `;"`) || strings.Contains(cell, "\t\""))
	})
}

func isPadded(rows []sampleRow) bool {
	width, _ := usualWidth(rows)
	for _, row := range rows {
		if len(row.cells) == width {
			return width > 1 && !slices.ContainsFunc(row.cells[1:], func(cell string) bool { return !strings.HasPrefix(cell, " ") })
		}
	}
	return false
}

// Package csvfile reads CSV as people save it. It settles the dialect and the column types from the whole file,
// and where the file allows two readings it stops and names the option that chooses between them.
package csvfile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/transform"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/datafile"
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
	Escape    rune
	EmptyRows string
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
	case o.Escape < 0 || o.Escape >= utf8.RuneSelf || o.Escape == '\r' || o.Escape == '\n' || o.Escape != 0 && o.Escape == o.Delimiter:
		return fmt.Errorf("%q cannot be the escape character", o.Escape)
	case o.EmptyRows != "" && o.EmptyRows != "keep" && o.EmptyRows != "drop":
		return fmt.Errorf("empty_rows must be 'keep' or 'drop', not %q", o.EmptyRows)
	}
	return nil
}

const (
	sampleBytes = 1 << 20
	sampleRows  = 200
)

// dialect is how a file's text is cut into cells.
type dialect struct {
	name      string // of the file, which says how it is compressed
	delimiter rune
	escape    byte // 0 if a quote is written twice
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
	text, err := datafile.Text(d.name, r)
	if err != nil {
		return nil, fmt.Errorf("it cannot be decompressed: %v", err) //nolint:errorlint // an io.EOF here is not the end of the rows
	}
	if d.escape != 0 && d.escape != '"' {
		text = transform.NewReader(text, &unescaper{escape: d.escape})
	}
	if d.returns {
		text = returnsAsNewlines{text}
	}
	buffered := bufio.NewReaderSize(text, 64<<10)
	_, err = io.CopyN(io.Discard, buffered, offset)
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

// records reads rows, and passes over blank lines.
type records struct {
	csv   *csv.Reader
	start place
	// emptyWidth, unless it is 0, is the table's: a row with that many empty cells is then a row of nulls.
	// In a table of one column, so is a blank line between rows.
	emptyWidth int

	end     place    // after the last row
	held    []string // a row that waits for the blank lines before it
	blanks  int
	dropped struct{ blanks, empties, line int }
}

func (d dialect) records(text io.Reader, start place) *records {
	r := csv.NewReader(text)
	r.Comma, r.TrimLeadingSpace, r.FieldsPerRecord, r.ReuseRecord = d.delimiter, d.padded, -1, true
	return &records{csv: r, start: start, end: start}
}

// next returns cells that are valid until it is called again.
func (r *records) next() ([]string, error) {
	for above := r.end.lines; r.held == nil; {
		cells, err := r.csv.Read()
		if err != nil {
			return nil, r.explain(err)
		}
		blanks := r.line() - above - 1
		if r.emptyWidth == 1 {
			r.blanks += blanks
		} else {
			r.dropped.blanks += blanks
		}
		if above = r.after(cells).lines; filledWidth(cells) > 0 || r.emptyWidth > 0 && len(cells) >= r.emptyWidth {
			r.held = cells
		} else if len(cells) > 1 {
			r.dropped.empties, r.dropped.line = r.dropped.empties+1, cmp.Or(r.dropped.line, r.line())
		} else {
			r.dropped.blanks++
		}
	}
	if r.blanks > 0 {
		r.blanks--
		return []string{""}, nil
	}
	cells := r.held
	r.held, r.end = nil, r.after(cells)
	return cells, nil
}

func (r *records) explain(err error) error {
	parse, ok := errors.AsType[*csv.ParseError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it is truncated")
	case !ok:
		return err
	case errors.Is(err, csv.ErrBareQuote):
		return fmt.Errorf(`line %d: a cell that is not in quotes holds a quote; put the cell in quotes and write its own as ""`, r.start.lines+parse.Line)
	}
	return fmt.Errorf(`line %d: a quoted cell is never closed, or text follows its closing quote; if a quote inside is written \", add: with (escape = '\')`,
		r.start.lines+parse.StartLine)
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
func sniff(name string, r io.ReaderAt, options Options) (dialect, place, []sampleRow, error) {
	d := dialect{name: name, delimiter: options.Delimiter, escape: byte(options.Escape)}
	text, err := d.text(r, 0)
	if err != nil {
		return dialect{}, place{}, nil, err
	}
	head, err := io.ReadAll(io.LimitReader(text, sampleBytes))
	if err != nil {
		return dialect{}, place{}, nil, fmt.Errorf("it is truncated or cannot be read: %w", err)
	}
	if d.returns = !bytes.Contains(head, []byte("\n")) && bytes.Contains(bytes.TrimSuffix(head, []byte("\r")), []byte("\r")); d.returns {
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
		rows = append(rows, sampleRow{slices.Clone(cells), reader.line(), reader.end})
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

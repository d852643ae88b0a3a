package csvfile

import (
	"fmt"
	"regexp"

	"github.com/apache/arrow-go/v18/arrow"
)

// Notes lists the readings that were chosen where the file allows another, each with the way to choose that one.
func (f *File) Notes() []string { return f.notes }

func (f *File) note(format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf(format, args...))
}

var timeName = regexp.MustCompile(`(?i)date|datum|day|time|when|(^|[ _])(at|on|due|born|start|end|created|updated)$`)

// noteType says why a column that was not declared has a type that its cells hardly suggest.
func (f *File) noteType(name string, e *evidence, t arrow.DataType) {
	switch text := t.ID() == arrow.STRING; {
	case text && e.shortYear && e.forms&anyDate != 0:
		f.note("column %q is read as text, since its years have two digits; to read dates add: with (date_order = 'dmy') or 'mdy'", name)
	case text && e.forms&anyNumber != 0 && e.mixedCurrencies:
		f.note("column %q is read as text, since it has amounts in several currencies", name)
	case text && e.forms&anyNumber != 0 && !e.certainNumber:
		f.note("column %q is read as text; if its brackets or last dashes mark negative numbers, declare it as a number", name)
	case text && e.misfit != "":
		f.note("column %q is read as text, since %s is unlike the values in its other rows", name, e.misfit)
	case isNumeric(t) && !e.notSerial && timeName.MatchString(name):
		f.note("column %q is read as numbers, which look like a spreadsheet's serial dates; if they are, declare it as a date or a timestamp", name)
	}
}

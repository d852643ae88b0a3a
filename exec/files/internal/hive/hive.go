// Package hive reads partition columns from the name=value folders above a table's files.
package hive

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/layout"
)

const nullFolder = "__HIVE_DEFAULT_PARTITION__"

// Key is a partition column.
type Key struct {
	Name  string
	texts []string // for each file
}

// IsPartition reports whether a folder's name gives a column its value.
func IsPartition(name string) bool { return strings.IndexByte(name, '=') > 0 && name[0] != '.' }

// Keys returns the partition columns of some files, outermost first. below returns the part of a file's path, with
// slashes, in which they are looked for. Only the keys that wanted accepts count, and every file must have the same ones.
func Keys(paths []string, below func(path string) string, wanted func(name string) bool) ([]Key, error) {
	var keys []Key
	for i, path := range paths {
		folders := strings.Split(below(path), "/")
		for _, folder := range folders[:len(folders)-1] {
			name, text, _ := strings.Cut(folder, "=")
			if name = unescape(name); !IsPartition(folder) || !wanted(name) {
				continue
			}
			k := slices.IndexFunc(keys, func(k Key) bool { return strings.EqualFold(k.Name, name) })
			switch {
			case k < 0 && i > 0:
				return nil, errUneven(path, paths[0], name)
			case k < 0:
				k, keys = len(keys), append(keys, Key{Name: name})
			case len(keys[k].texts) > i:
				return nil, fmt.Errorf("%s: two of its folders give the column %q", path, name)
			}
			if text = unescape(text); !utf8.ValidString(name + text) {
				return nil, fmt.Errorf("%s: the folder %q does not spell UTF-8", path, folder)
			}
			keys[k].texts = append(keys[k].texts, text)
		}
		for _, k := range keys {
			if len(k.texts) == i {
				return nil, errUneven(paths[0], path, k.Name)
			}
		}
	}
	return keys, nil
}

func errUneven(with, without, name string) error {
	return fmt.Errorf("%s is in a folder %s=…, but %s is not; choose the files with a glob, or declare the other columns", with, name, without)
}

// unescape decodes each %XX. As in Hive, any other percent sign stands for itself.
func unescape(s string) string {
	if !strings.Contains(s, "%") {
		return s
	}
	var out []byte
	for i := 0; i < len(s); i++ {
		if s[i] == '%' && i+2 < len(s) {
			if b, err := strconv.ParseUint(s[i+1:i+3], 16, 8); err == nil {
				out, i = append(out, byte(b)), i+2
				continue
			}
		}
		out = append(out, s[i])
	}
	return string(out)
}

// Values returns each file's value in a type. With an error, it gives the index of the file to blame.
func (k Key) Values(t arrow.DataType) (_ []layout.Value, blamed int, err error) {
	values, parse := make([]layout.Value, len(k.texts)), snapshot.Parser(t)
	for i, text := range k.texts {
		if text == nullFolder || text == "" && !arrow.IsBaseBinary(t.ID()) {
			continue
		}
		if values[i], err = parse(text); err != nil {
			return nil, i, fmt.Errorf("its folder for column %q: %w", k.Name, err)
		}
	}
	return values, 0, nil
}

// A kind is a type that Spark infers for a folder's value.
type kind uint8

const (
	null kind = iota
	integer
	long
	decimal
	double
	date
	timestamp
	text
)

var (
	wholeNumber = regexp.MustCompile(`^[+-]?\d+$`)
	realNumber  = regexp.MustCompile(`^[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|NaN|Infinity)$`)
)

func kindOf(s string) (_ kind, digits int) {
	if s == nullFolder {
		return null, 0
	}
	if _, err := strconv.ParseInt(s, 10, 32); err == nil {
		return integer, 10
	}
	if _, err := strconv.ParseInt(s, 10, 64); err == nil {
		return long, 20
	}
	if digits = len(strings.TrimLeft(s, "+-0")); wholeNumber.MatchString(s) && digits <= 38 {
		return decimal, digits
	}
	if _, err := strconv.ParseFloat(s, 64); err == nil && realNumber.MatchString(s) {
		return double, 0
	}
	if _, err := time.Parse(time.DateOnly, s); err == nil {
		return date, 0
	}
	if _, err := time.Parse(time.DateTime, s); err == nil {
		return timestamp, 0
	}
	return text, 0
}

// Type infers the column's type from all of its values, as Spark does.
func (k Key) Type() arrow.DataType {
	var has [text + 1]bool
	precision, seen := 0, map[string]bool{}
	for _, s := range k.texts {
		if !seen[s] {
			found, digits := kindOf(s)
			seen[s], has[found], precision = true, true, max(precision, digits)
		}
	}
	wide := has[long] || has[decimal]
	isNumber, isTime := has[integer] || wide || has[double], has[date] || has[timestamp]
	switch {
	case has[text] || isNumber == isTime || has[double] && wide: // a double would round a wide number
		return arrow.BinaryTypes.String
	case has[timestamp]:
		return &arrow.TimestampType{Unit: arrow.Microsecond}
	case has[date]:
		return arrow.FixedWidthTypes.Date32
	case has[double]:
		return arrow.PrimitiveTypes.Float64
	case has[decimal]:
		return &arrow.Decimal128Type{Precision: int32(precision)}
	case has[long]:
		return arrow.PrimitiveTypes.Int64
	}
	return arrow.PrimitiveTypes.Int32
}

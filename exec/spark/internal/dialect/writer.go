// Package dialect writes a plan's expressions in Spark SQL, with the plan's meaning wherever Spark's differs.
//
// It assumes a session with [Settings]. Spark lacks some of a plan's types, so a value travels as [Wire] says:
// an unsigned integer in the next wider type, a zoned timestamp as an instant, an interval as a struct,
// and a map as the list of its entries, which unlike Spark's maps can be compared, joined and sorted.
package dialect

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Settings are the session's options on which the SQL's meaning depends, as names and values.
var Settings = [][2]string{
	{"spark.sql.ansi.enabled", "true"},
	{"spark.sql.caseSensitive", "true"},
	{"spark.sql.session.timeZone", "UTC"},
	{"spark.sql.timestampType", "TIMESTAMP_LTZ"},
	{"spark.sql.variable.substitute", "false"},
	{"spark.sql.parser.escapedStringLiterals", "false"},
	{"spark.sql.mapKeyDedupPolicy", "EXCEPTION"},
	{"spark.sql.decimalOperations.allowPrecisionLoss", "true"},
	{"spark.sql.legacy.parquet.nanosAsLong", "true"},
	{"spark.sql.parquet.outputTimestampType", "TIMESTAMP_MICROS"},
	// The first rule would take the average of short decimals in floating point. The second fails on a mark join over a union.
	// The last two would move a semi or anti join: below the hint that keeps its branch in one task, and out of the plan's order.
	{"spark.sql.optimizer.excludedRules", optimizerRule + "DecimalAggregates," + optimizerRule + "PushProjectionThroughUnion," +
		optimizerRule + "PushDownLeftSemiAntiJoin," + optimizerRule + "PushLeftSemiLeftAntiThroughJoin"},
}

// maxDepth keeps Spark's parser within its stack.
const maxDepth = 200

// Writer names columns and writes expressions for one query. The first thing that it cannot write is kept for Err.
type Writer struct {
	// PartitionID is the SQL of partition_id().
	PartitionID string

	names map[*plan.Column]string
	count int
	depth int
	err   error
}

// NewWriter returns a writer that has named no columns.
func NewWriter() *Writer { return &Writer{names: map[*plan.Column]string{}} }

// Err returns the first refusal.
func (w *Writer) Err() error { return w.err }

// Fail keeps an error, which may be nil, unless there is an earlier one.
func (w *Writer) Fail(err error) {
	if w.err == nil {
		w.err = err
	}
}

// Refuse records something that Spark cannot run, and returns SQL to stand in for it.
func (w *Writer) Refuse(format string, args ...any) string {
	if w.err == nil {
		w.err = fmt.Errorf("%s cannot run on Spark", text.Escape(fmt.Sprintf(format, args...)))
	}
	return "NULL"
}

// Fresh returns a new name that needs no quotes, and recalls the hint.
func (w *Writer) Fresh(hint string) string {
	const longest = 24
	plain := strings.Map(func(r rune) rune {
		if r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' || r >= '0' && r <= '9' || r == '_' {
			return r
		}
		return -1
	}, hint)
	if plain == "" || plain[0] < 'A' {
		plain = "c" + plain
	}
	w.count++
	return plain[:min(len(plain), longest)] + "_" + strconv.Itoa(w.count)
}

// Column returns a column's name in the query.
func (w *Writer) Column(c *plan.Column) string {
	if w.names[c] == "" {
		w.names[c] = w.Fresh(c.Name())
	}
	return w.names[c]
}

// KeepNames makes columns go by their own names, as those of a table in Spark's catalog do.
func (w *Writer) KeepNames(columns []*plan.Column) {
	for _, c := range columns {
		w.names[c] = w.Identifier(c.Name())
	}
}

// Columns returns a new slice of names.
func (w *Writer) Columns(columns []*plan.Column) []string {
	return slice.Map(columns, w.Column)
}

// Identifier quotes a name that must reach Spark as it is. An identifier has no escapes for unprintable characters.
func (w *Writer) Identifier(name string) string {
	if text.Escape(name) != name {
		return w.Refuse("the name %s, which has an unprintable character,", text.Quote(name))
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

// Quote returns a string literal, on one line.
func Quote(s string) string {
	if !utf8.ValidString(s) {
		return fmt.Sprintf("CAST(X'%x' AS STRING)", s)
	}
	var b strings.Builder
	for _, r := range s {
		switch {
		case r == '\'' || r == '\\':
			b.WriteString(`\` + string(r))
		case strconv.IsPrint(r):
			b.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&b, `\U%08x`, r)
		default:
			fmt.Fprintf(&b, `\u%04x`, r)
		}
	}
	return "'" + b.String() + "'"
}

// let gives body a way to mention a value many times. A long one is bound by a lambda,
// since copying it at every level would make nested calls grow exponentially.
func (w *Writer) let(value string, body func(v string) string) string {
	const longestCopied = 100
	if len(value) <= longestCopied {
		return body(value)
	}
	return w.each(call("array", value), body) + "[0]"
}

// each maps over a list.
func (w *Writer) each(list string, body func(element string) string) string {
	v := w.Fresh("v")
	return call("transform", list, v+" -> "+body(v))
}

func call(name string, args ...string) string { return name + "(" + strings.Join(args, ", ") + ")" }

func infix(op string, operands ...string) string {
	return "(" + strings.Join(operands, " "+op+" ") + ")"
}

func cast(value, typ string) string { return "CAST(" + value + " AS " + typ + ")" }

// unlessNull is for a result, such as a struct, that would not be null by itself.
func unlessNull(value, result string) string { return call("if", value+" IS NULL", "NULL", result) }

// guarded fails, quoting the value, where bad holds.
func guarded(bad, value, before, after, result string) string {
	return call("if", bad, call("raise_error", call("concat", Quote(before), cast(value, "STRING"), Quote(after))), result)
}

const optimizerRule = "org.apache.spark.sql.catalyst.optimizer."

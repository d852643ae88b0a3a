package render

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/distribution/advice"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Advice is advice, and the statements that apply it.
type Advice struct {
	*advice.Advice
	Workers                     int
	Statements, SparkStatements []string
}

// Layout spells a table's layout in full, as repartition takes it.
func Layout(table *plan.Table) string { return spellLayout(table, false) }

func spellLayout(table *plan.Table, brief bool) string {
	p := table.Partitioning()
	return p.Layout.Spell(slice.Map(p.Keys, plan.Expr.String), brief)
}

// Advice writes advice. CSV has one row for each table.
func (p Printer) Advice(a Advice) error {
	switch p.Format {
	case JSON:
		return writeJSON(p.Out, a.json())
	case CSV, Spreadsheet:
		grid := NewGrid("table", "layout", "changed", "reason")
		for _, t := range a.Tables {
			grid.Add(t.Current.Name(), Layout(t.Advised), strconv.FormatBool(t.Advised != t.Current), t.Reason)
		}
		return p.Listing(grid)
	}
	return p.AsComments(func(p Printer) error {
		return errors.Join(p.fitted(p.adviceOnTables(a)...), p.grid(a.outcomes()), p.fitted(p.adviceSummary(a)...), p.statements(a))
	})
}

func (p Printer) adviceOnTables(a Advice) []string {
	lines := []string{p.Paint(Bold, "Layouts for "+text.Count(a.Workers, "worker"))}
	for _, t := range a.Tables {
		verb, style := "keep ", Plain
		if t.Advised != t.Current {
			verb, style = "change to ", Green
		}
		lines = append(lines, "  "+p.Paint(style, text.Escape(token.Name(t.Current.Name())+": "+verb+spellLayout(t.Advised, true))),
			"    "+p.Paint(Faint, text.Escape(t.Reason)))
	}
	return append(lines, "")
}

func (a Advice) outcomes() *Grid {
	grid := NewGrid("query", "weight", "rows before", "rows after", "bytes before", "bytes after", "change")
	grid.rightAligned = []bool{false, true, true, true, true, true, false}
	for _, q := range a.Queries {
		grid.Add(q.Query.Name, strconv.FormatFloat(q.Query.Weight, 'g', -1, 64), about(q.Before.Rows), about(q.After.Rows),
			bytesText(q.Before.Bytes), bytesText(q.After.Bytes), change(q.Before, q.After))
		if isWorse(q) {
			grid.rows[len(grid.rows)-1][len(grid.header)-1].style = Red
		}
	}
	return grid
}

// Estimates that differ by less than this factor are the same.
const noticeable = 1.05

func isWorse(q advice.Outcome) bool { return q.After.Rows+1 > noticeable*(q.Before.Rows+1) }

func change(before, after distribution.Volume) string {
	times := func(ratio float64) string {
		if ratio >= 10 {
			return strings.TrimPrefix(about(ratio), "~") + "×"
		}
		return fmt.Sprintf("%.1f×", ratio)
	}
	switch ratio := (before.Rows + 1) / (after.Rows + 1); {
	case ratio > noticeable && after.Rows < 1:
		return "none move"
	case ratio > noticeable:
		return times(ratio) + " fewer"
	case ratio < 1/noticeable && before.Rows < 1:
		return "worse"
	case ratio < 1/noticeable:
		return "worse: " + times(1/ratio)
	}
	return ""
}

func (p Printer) adviceSummary(a Advice) []string {
	lines := []string{"", p.Paint(Bold, "The workload moves "+aboutVolume(a.Before)+" before, and "+aboutVolume(a.After)+" after.")}
	var worse []string
	for _, q := range a.Queries {
		if isWorse(q) {
			worse = append(worse, q.Query.Name)
		}
	}
	if worse != nil {
		lines = append(lines, text.Escape(text.Shorten("Worse: "+strings.Join(worse, ", "), lineLength))+".")
	}
	rewrite := "Nothing needs rewriting."
	if len(a.Statements) > 0 {
		rewrite = "The rewrite reads, moves and writes " + aboutVolume(a.Rewrite) + "."
		if saved := a.Before.Bytes - a.After.Bytes; saved >= 1 && a.After.Rows < a.Before.Rows {
			rewrite += " That many bytes are saved in " + text.Count(int64(min(math.Ceil(a.Rewrite.Bytes/saved), 1e18)), "run") + " of the workload."
		}
	}
	lines = append(lines, rewrite)
	lines = append(lines, slice.Map(a.Notes, text.Escape)...)
	if a.Interrupted {
		lines = append(lines, p.Paint(Yellow, "Interrupted: this is the best so far."))
	}
	return lines
}

// statements are never wrapped, so that they can be copied whole.
func (p Printer) statements(a Advice) error {
	var lines []string
	section := func(heading string, statements []string) {
		if len(statements) > 0 {
			lines = append(lines, "", p.Paint(Bold, heading))
		}
		for _, statement := range statements {
			lines = append(lines, "    "+text.Escape(statement))
		}
	}
	section("To apply it here:", a.Statements)
	section("On Spark:", a.SparkStatements)
	if lines == nil {
		return nil
	}
	return p.Lines(lines...)
}

type volumeJSON struct {
	Rows  float64 `json:"rows_moved"`
	Bytes float64 `json:"bytes_moved"`
}

func volumeOf(v distribution.Volume) volumeJSON {
	return volumeJSON{math.Round(v.Rows), math.Round(v.Bytes)}
}

type adviceJSON struct {
	Tables          []tableAdviceJSON `json:"tables"`
	Before          volumeJSON        `json:"before"`
	After           volumeJSON        `json:"after"`
	Queries         []outcomeJSON     `json:"queries"`
	Rewrite         volumeJSON        `json:"rewrite"`
	Statements      []string          `json:"statements"`
	SparkStatements []string          `json:"spark_statements"`
	Notes           []string          `json:"notes"`
	Interrupted     bool              `json:"interrupted"`
}

type tableAdviceJSON struct {
	Table   string `json:"table"`
	Layout  string `json:"layout"`
	Changed bool   `json:"changed"`
	Reason  string `json:"reason"`
}

type outcomeJSON struct {
	Query  string     `json:"query"`
	Weight float64    `json:"weight"`
	Before volumeJSON `json:"before"`
	After  volumeJSON `json:"after"`
}

func (a Advice) json() adviceJSON {
	list := func(s []string) []string { return append([]string{}, s...) } // never null
	out := adviceJSON{
		Tables: []tableAdviceJSON{}, Before: volumeOf(a.Before), After: volumeOf(a.After), Rewrite: volumeOf(a.Rewrite),
		Statements: list(a.Statements), SparkStatements: list(a.SparkStatements), Notes: list(a.Notes), Interrupted: a.Interrupted,
	}
	for _, t := range a.Tables {
		out.Tables = append(out.Tables, tableAdviceJSON{t.Current.Name(), Layout(t.Advised), t.Advised != t.Current, t.Reason})
	}
	for _, q := range a.Queries {
		out.Queries = append(out.Queries, outcomeJSON{q.Query.Name, q.Query.Weight, volumeOf(q.Before), volumeOf(q.After)})
	}
	return out
}

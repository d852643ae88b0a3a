package interp

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/distribution/advice"
	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func (s *Session) advise(ctx context.Context, statement *dsl.Advise, p render.Printer) error {
	shown, err := s.advice(ctx, statement)
	if err == nil {
		err = p.Advice(shown)
	}
	if err == nil && shown.Interrupted {
		return ErrInterrupted
	}
	return err
}

func (s *Session) advice(ctx context.Context, statement *dsl.Advise) (render.Advice, error) {
	workload, err := s.workload(ctx, statement)
	if err != nil {
		return render.Advice{}, err
	}
	s.nowDoing(activity{doing: "costing the workload"})
	options := advice.Options{Optimizer: s.optimizerOptions(), Progress: func(plans int, moved distribution.Volume) {
		s.nowDoing(activity{doing: "advising", detail: fmt.Sprintf(", %s plans, %s rows move; Ctrl-C gives the best so far",
			humanize.Comma(int64(plans)), strings.TrimSpace(humanize.SIWithDigits(moved.Rows, 1, "")))})
	}}
	found, err := advice.Advise(ctx, s.catalog.Tables, workload, options)
	if err != nil {
		return render.Advice{}, err
	}
	shown := render.Advice{Advice: found, Workers: int(s.settings.targetPartitions)}
	for _, q := range workload {
		for n := range plan.Walk(q.Plan) {
			if scan, ok := n.(*plan.Scan); ok && !slices.Contains(s.catalog.Tables, scan.Table()) {
				if note := "Left as it is, since it is not a declared table: " + scan.Table().Name() + "."; !slices.Contains(found.Notes, note) {
					found.Notes = append(found.Notes, note)
				}
			}
		}
	}
	folders := map[string]bool{}
	for _, t := range found.Tables {
		if t.Advised == t.Current {
			continue
		}
		shown.Statements = append(shown.Statements, s.applying(t, folders)...)
		ddl, err := spark.CopyDDL(t.Advised, t.Advised.Name()+"_advised")
		if err != nil {
			found.Notes = append(found.Notes, fmt.Sprintf("No Spark DDL for %s: %v.", t.Advised.Name(), err))
			continue
		}
		shown.SparkStatements = append(shown.SparkStatements, ddl)
	}
	return shown, nil
}

// applying returns the statements that put a table in its advised layout. They overwrite nothing.
func (s *Session) applying(t advice.Table, folders map[string]bool) []string {
	name, laidOut := token.Name(t.Current.Name()), render.Layout(t.Advised)
	var unique string
	for _, key := range t.Current.UniqueKeys() {
		unique += " unique (" + columnNames(key) + ")"
	}
	if t.Current.Source() == nil {
		return []string{"table " + name + " (" + columnTypes(t.Current) + ") partitioned by " + laidOut + unique + statedClauses(t.Current) + ";"}
	}
	folder := layout.String(newFolder(t.Current.Name(), folders)).String()
	statements := []string{"scan " + name + " | repartition " + laidOut + " | write " + folder + ";", "table " + name + " from " + folder + unique + ";"}
	if t.Current.Statistics().Sample != nil {
		statements = append(statements, "analyze "+name+";")
	}
	return statements
}

// newFolder names a folder after a table, whose name may be any text, in a way that no other table's shares.
func newFolder(table string, taken map[string]bool) string {
	folder := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return '_'
	}, table)
	for folder == "" || taken[folder] {
		folder += "_"
	}
	taken[folder] = true
	return "advised/" + folder
}

func columnNames(columns []*plan.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = token.Name(c.Name())
	}
	return strings.Join(names, ", ")
}

func columnTypes(table *plan.Table) string {
	var columns []string
	for _, field := range table.Schema().Fields() {
		column := token.Name(field.Name) + " " + plan.TypeName(field.Type)
		if !field.Nullable {
			column += " not null"
		}
		columns = append(columns, column)
	}
	return strings.Join(columns, ", ")
}

// statedClauses spells the rows and statistics clauses of a table with no data.
func statedClauses(table *plan.Table) (clauses string) {
	if rows, known := table.Rows(); known {
		clauses = fmt.Sprint(" rows ", rows)
	}
	var columns []string
	for _, column := range table.Columns() {
		c := table.Statistics().Columns[column.Name()]
		var figures []string
		state := func(known bool, figure string) {
			if known {
				figures = append(figures, figure)
			}
		}
		state(c.Distinct > 0, fmt.Sprint("distinct = ", c.Distinct))
		state(!c.Min.IsNull(), "min = "+c.Min.String())
		state(!c.Max.IsNull(), "max = "+c.Max.String())
		state(c.NullShare > 0, fmt.Sprint("nulls = ", c.NullShare))
		state(c.Width > 0, fmt.Sprint("width = ", c.Width))
		for _, f := range c.Frequent {
			state(true, fmt.Sprintf("frequent = %v, share = %v", f.Value, f.Share))
		}
		if figures != nil {
			columns = append(columns, token.Name(column.Name())+" ("+strings.Join(figures, ", ")+")")
		}
	}
	if columns != nil {
		clauses += " statistics (" + strings.Join(columns, ", ") + ")"
	}
	return clauses
}

package files_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

type explained struct {
	Op, Table string
	Rows      int
	Children  []explained
}

func (e explained) scanned(table string) (rows int) {
	if e.Table == table {
		return e.Rows
	}
	for _, child := range e.Children {
		rows += child.scanned(table)
	}
	return rows
}

func TestARuntimeFilterSkipsRowGroups(t *testing.T) {
	dir, digits := t.TempDir(), make([]string, 400)
	for i := range digits {
		digits[i] = fmt.Sprint(i)
	}
	s := interp.New(interp.Options{Format: render.JSON})
	run := func(script string) string {
		var out strings.Builder
		if err := s.Run(t.Context(), interp.Script{Text: script, Dir: dir}, &out); err != nil {
			t.Fatal(err)
		}
		return out.String()
	}
	// The files are in ranges of their keys, but the table does not say so.
	run(`table digits (d int64) values (` + strings.Join(digits, "), (") + `);
		scan digits as x | cross join (scan digits as y) | project x.d as n, date '2020-01-01' + cast(x.d as int32) as day, 'k' || cast(1000 + x.d as string) as name, y.d as v
		  | repartition range(n) splits (50, 100, 150, 200, 250, 300, 350) | write 'facts';
		table facts from 'facts/*.parquet' partitioned by round_robin into 2;
		table wanted (n int64, day date, name string) values (3, date '2020-01-04', 'k1003'), (399, date '2021-02-03', 'k1399');
		analyze;`)
	for _, condition := range []string{"facts.n = wanted.n", "facts.day = wanted.day", "facts.name = wanted.name"} {
		var plan explained
		if err := json.Unmarshal([]byte(run("explain analyze scan facts | join (scan wanted) on "+condition)), &plan); err != nil {
			t.Fatal(err)
		}
		if plan.Rows != 800 || plan.scanned("facts") != 40_000 {
			t.Errorf("on %s: %d rows of %d scanned, want 800 of the 40000 in two files", condition, plan.Rows, plan.scanned("facts"))
		}
	}
}

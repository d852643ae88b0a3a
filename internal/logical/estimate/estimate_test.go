package estimate_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sessionOf(t *testing.T, script string) *interp.Session {
	session := interp.New(interp.Options{})
	if err := session.Exec(t.Context(), script); err != nil {
		t.Fatal(err)
	}
	return session
}

func TestFormulas(t *testing.T) {
	session := sessionOf(t, `
		table orders (k int64, v int64) rows 1000;
		table items (k int64) rows 4000;
		table none (k int64) rows 0;
		table unknown (k int64);
		let tenth = scan orders | filter v = 1 | project k as id;
		table days (d int64, year int32) rows 36500 statistics (d (min = 1, max = 36500), year (min = 1950, max = 2049));
		table sales (day int64, shop string, n int32) rows 1000000 statistics (
			day (min = 20001, max = 21825), shop (distinct = 11, nulls = 0.2, frequent = 'big', share = 0.5), n (min = 1, max = 100));`)
	for text, want := range map[string]float64{
		"scan unknown":                                          estimate.UnknownRows,
		"scan none | filter k > 1":                              0,
		"scan none | aggregate count(*) as n":                   1,
		"scan orders | limit 2 | filter k = 1":                  1,
		"scan orders | filter k = 1 or k = 2":                   200,
		"scan orders | project k | union (scan items)":          5000,
		"scan items | distinct | aggregate count(*) as n by k":  400,
		"scan orders | cross join (scan items)":                 4e6,
		"scan orders | join (scan items) on orders.k = items.k": 4000,
		"scan items | left join (scan tenth) on k = id":         4000,

		"scan sales | filter n > 10 and n <= 30":                             200_000,
		"scan sales | filter n > 10 | filter n > 5":                          900_000,
		"scan sales | filter n <> 7":                                         990_000,
		"scan sales | filter n > 100":                                        1,
		"scan sales | filter shop is null":                                   200_000,
		"scan sales | filter shop = 'big'":                                   400_000,
		"scan sales | filter shop in ('a', 'b')":                             80_000,
		"scan sales | aggregate count(*) as c by shop, n":                    1200,
		"scan sales | join (scan days) on day = d":                           1_000_000,
		"scan days | semi join (scan sales) on day = d":                      1825,
		"scan days | semi join (scan sales) on day = d | filter year = 2005": 365,
		"scan days | anti join (scan sales) on day = d":                      34_675,
		"scan sales | join (scan days | filter year = 2005) on day = d":      200_000, // the year is taken to be one of the five
	} {
		if got := estimate.New().Of(must(session.Logical(text))).Rows; math.Abs(got-want) > 0.001*want {
			t.Errorf("%s: got %v rows, want %v", text, got, want)
		}
	}
}

// shop has a calendar far longer than its sales, receipts of ten lines, and four suppliers for each part.
func shop(t *testing.T) *interp.Session {
	dir, script := t.TempDir(), ""
	write := func(name, header string, rows int, row func(i int) string) {
		var text strings.Builder
		for i := range rows {
			text.WriteString("\n" + row(i))
		}
		path := filepath.Join(dir, name+".csv")
		if err := os.WriteFile(path, []byte(header+text.String()), 0o666); err != nil {
			t.Fatal(err)
		}
		script += fmt.Sprintf("table %s from '%s';", name, path)
	}
	mixed := func(i, salt, n int) int {
		return int(uint64(i+salt*1_000_003) * 0x9e3779b97f4a7c15 >> 20 * 0xbf58476d1ce4e5b9 >> 40 % uint64(n))
	}
	write("days", "d,year,week", 36_500, func(i int) string { return fmt.Sprintf("%d,%d,%d", i, 1950+i/365, i/7) })
	write("parts", "p,name", 2000, func(i int) string {
		return fmt.Sprintf("%d,%s %d", i, []string{"red", "dark green", "blue", "tan"}[mixed(i, 1, 4)], i)
	})
	write("offers", "op,os", 8000, func(i int) string { return fmt.Sprintf("%d,%d", i/4, (i/4+i%4*100)%400) })
	write("lines", "receipt,day,customer,part,supplier,n", 120_000, func(i int) string {
		part := mixed(i, 4, 2000)
		return fmt.Sprintf("%d,%d,%d,%d,%d,%d", i/10, 18_250+mixed(i/10, 2, 1825), mixed(i/10, 3, 8000), part, (part+mixed(i, 5, 4)*100)%400, 1+mixed(i, 6, 50))
	})
	return sessionOf(t, script+"analyze; set target_partitions = 4")
}

// Each query is estimated as it is finally planned, so runtime filters must not be counted twice.
func TestEstimatesAfterAnalyze(t *testing.T) {
	slow.Skip(t)
	session := shop(t)
	for _, query := range []string{
		"select * from lines join days on day = d where year = 2001",
		"select * from lines join days on day = d where year = 2030 or year = 2001",
		"select * from lines join parts on part = p where name like '%green%'",
		"select * from lines join offers on part = op and supplier = os",
		"select * from lines, offers, parts where part = op and supplier = os and op = p and name like 'red%'",
		"select distinct customer from lines join days on day = d where year = 2002",
		"select distinct receipt, customer from lines",
		"select * from lines join days on day = d where week in (select week from days where d in (18300, 18301))",
		"select * from days where not exists (select 1 from lines where day = d)",
		"select part from lines group by part having sum(n) > 1600",
		"select * from lines l where n = (select max(n) from lines where receipt = l.receipt)",
	} {
		physical := must(session.Physical(t.Context(), query))
		got, want := estimate.New().TotalRows(physical), must(strconv.ParseFloat(must(session.Rows(t.Context(), "select count(*) from ("+query+")"))[0][0], 64))
		if got > 1.5*want || want > 1.5*got {
			t.Errorf("%s: estimated %.0f rows for %.0f\n%s", query, got, want, plan.Format(physical))
		}
	}
}

func TestPartialGroupsFollowTheLayout(t *testing.T) {
	session := sessionOf(t, "table t (k int64, j int64) partitioned by hash(k) into 8 rows 1000000 statistics (k (distinct = 100), j (distinct = 100))")
	for text, want := range map[string]float64{
		"scan t | filter j > 0 | project k":                   100,
		"scan t | project j":                                  800,
		"scan t | repartition hash(j) into 8 | project j":     100,
		"scan t | repartition round_robin into 8 | project k": 800,
	} {
		node := must(session.Logical(text))
		if got := estimate.New().Of(node).PartialGroups([]plan.Expr{node.Columns()[0]}, 8); math.Abs(got-want) > 1 {
			t.Errorf("%s: got %v groups, want %v", text, got, want)
		}
	}
}

package spark_test

import (
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/plan"
)

func TestLiveRewrites(t *testing.T) {
	s := live(t, numbers+`set broadcast_rows = 0;
		table many (k int64, n int64, d decimal(9, 3)) partitioned by round_robin into 2 rows 10000000 statistics (k (distinct = 4))
			values (1, 9223372036854775807, 0.001), (1, 5, 0.001), (1, -10, 0), (12, null, -2), (7, 9223372036854775807, 1), (7, 1, null), (null, 3, 3);`)
	for _, query := range []string{
		"select w, count(*), sum(n), avg(d), sum(w) from r left join many using (k) group by w",
		"select v, w from t full join h on t.k = h.k or g = w",
		"select v from t where exists (select 1 from h where t.k = h.k or g = w)",
		"select g, count(distinct k), avg(d), count(*) from t group by g",
		"select count(distinct k), count(distinct d), min(n) from many where d between 0 and 0.001",
		"select k, v from t qualify rank() over (partition by g order by v) <= 2",
		"select k, count(*), avg(d) from many group by rollup (k)",
	} {
		s.agree(query, false)
	}
	// With no filter to drop them first, the rows of key 7 are summed past int64 below the join.
	s.exec("set runtime_filters = off")
	s.agree("select w, sum(n) from r left join many using (k) group by w", false)
}

// Each join reads its own columns of the days, and its fact table is cut by a sender inside their broadcast.
func TestLiveSharedBroadcast(t *testing.T) {
	s := live(t, `set broadcast_rows = 1000;
		table store (day int64, amount int64) partitioned by round_robin into 2 rows 10000000 values (1, 10), (2, 20), (2, 5), (3, 30), (null, 1);
		table web (day int64, amount int64) partitioned by round_robin into 2 rows 10000000 values (2, 200), (3, 300), (4, 400);
		table days (day int64, next int64, year int64) rows 500 values (1, 2, 2000), (2, 3, 2001), (3, 4, 2001), (4, null, 2001);`)
	const both = `scan store | repartition hash(amount) into 2 | join (scan days | filter year = 2001) as d on store.day = d.day | project amount, d.next
		| union (scan web | repartition hash(amount) into 2 | join (scan days | filter year = 2001) as e on web.day = e.next | project amount, e.day)`
	physical, notes := plan.Format(must(s.Physical(t.Context(), both))), strings.Join(s.explain(both).Spark.Notes, "\n")
	if !strings.Contains(physical, "Reuse b1") || strings.Count(notes, "cut by a semi join") != 2 {
		t.Errorf("want a shared broadcast and two semi joins, got\n%s%s", physical, notes)
	}
	s.agree(both, false)
}

package spark_test

import (
	"strings"
	"testing"
)

func TestLiveSubqueriesAndUnnest(t *testing.T) {
	s := live(t, numbers+"set check_layouts = all")
	for _, broadcast := range []int{0, 100} {
		s.exec("set broadcast_rows = %d", broadcast)
		for _, query := range []string{
			"select v, exists (select 1 from h where h.k = t.k and w > g), k in (select k from r) from t",
			"select v, (select w from h where h.k = t.k and w <> 3), (select k from r where w = g) from t",
			"select v, (select w from r where r.k = t.k and w <= g) from t",
		} {
			s.agree(query, false)
		}
	}
	s.agree("select v, exists (select 1 from r where w > t.k), (select w from r where k = 40) from t", false)
	s.agree("select k, exists (select 1 from h where h.w = u.k) from (select k from t union all select k from r) u", false)
	s.agree("select k, e, n from t, unnest(case when g = 1 then [k, null, v] end) with ordinality as u(e, n)", false)
	s.agree("select k, g, sum(d), count(*) from t group by cube (k, g)", false)
	for _, query := range []string{"select (select w from h where h.k = t.k) from t", "select (select w from r where r.k = t.k and w >= g) from t"} {
		if _, err := s.Rows(t.Context(), query); err == nil || !strings.Contains(err.Error(), "more than one row") {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestLiveFrames(t *testing.T) {
	s := live(t, numbers+`table e (d date, ts timestamp, z timestamp('UTC'), n int32) values
		('2024-01-31', '2024-01-31 10:00:00', '2024-01-31 10:00:00Z', 1), ('2024-02-29', '2024-01-31 22:00:00', '2024-02-01 10:00:00Z', 2),
		('2024-03-01', '2024-02-01 22:00:01', null, 4), (null, null, '2024-02-01 10:00:01Z', 8), ('2024-03-31', '2024-02-01 22:00:01', null, 16);`)
	for _, query := range []string{
		`select v, sum(d) over w, min(f) over w, count(*) over w, first_value(v) over w, last_value(v) over w, nth_value(v, 2) over w,
			ntile(3) over w, percent_rank() over w, cume_dist() over w from t window w as (order by k, v rows between 2 preceding and 1 following)`,
		`select v, count(*) over (order by k range between 11 preceding and 5.5 following), sum(g) over (order by v desc range between current row and 2 following),
			max(v) over (partition by g order by f range between 4 preceding and 1 preceding), avg(f) over (order by d range between 1 following and unbounded following),
			count(distinct g) over (order by k range between unbounded preceding and 11 following) from t`,
		`select n, sum(n) over (order by d range interval '1 month' preceding), sum(n) over (order by d desc range between current row and 29 following),
			sum(n) over (order by ts range between interval '12 hours' preceding and interval '1 day' following), sum(n) over (order by z range interval '1 day' preceding) from e`,
	} {
		s.agree(query, false)
	}
}

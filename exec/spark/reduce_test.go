package spark_test

import (
	"strings"
	"testing"
)

// starSession stores 40,000 facts, which are not laid out on their key, and 2,000 rows for them to match.
func starSession(t *testing.T, remote string) session {
	s := newSession(t, remote, "table digits (d int64) values ("+strings.Join(multiples(0, 200, 1), "), (")+");"+
		"let numbers = scan digits as x | cross join (scan digits as y) | project x.d * 200 + y.d as n")
	s.exec("table facts from '%s'", s.store("scan numbers | project n, case when n % 7 > 0 then n % 2000 end as k, xxhash64(n) as v | repartition round_robin into 4"))
	s.exec("table keys from '%s'", s.store("scan numbers | filter n < 2000 | project nullif(n, 20) as k, n % 20 as kind | repartition round_robin into 2"))
	s.exec("analyze; let few = scan keys | filter kind = 0; let totals = scan facts | aggregate max(v) as top, count(*) as n by k")
	return s
}

const starJoin = "scan facts | join (scan few) on facts.k = few.k"

func TestAFilterIsASemiJoinWhereItSavesAShuffle(t *testing.T) {
	s := starSession(t, "sc://127.0.0.1:1")
	reduces := func(pipeline string) bool { return strings.Contains(s.explain(pipeline).query(), "SEMI JOIN") }
	if !reduces(starJoin) {
		t.Errorf("no semi join in\n%s", s.explain(starJoin).query())
	}
	if reduces("scan facts | join (scan few | limit 50) as few on facts.k = few.k") {
		t.Error("a sender with a limit was computed twice")
	}
	if s.exec("set broadcast_rows = 1000"); reduces(starJoin) {
		t.Error("rows that are not shuffled were reduced")
	}
}

func TestLiveFiltersAndSharing(t *testing.T) {
	s := starSession(t, liveRemote(t))
	for _, pipeline := range []string{
		starJoin,
		"scan facts | join (scan few) on facts.k is not distinct from few.k | aggregate count(*), min(v) by facts.k",
		"scan facts | join (scan few | join (scan keys as other | filter kind = 0) on few.k = other.k) on facts.k = few.k | aggregate count(*), min(v)",
		"scan few | left join (scan totals) on few.k = totals.k",
		"scan totals as a | join (scan totals | aggregate max(n) as most) as m on a.n = most | project k, top",
	} {
		s.agree(pipeline, false)
	}
	filtered := s.shuffleBytes(starJoin)
	s.exec("set runtime_filters = off")
	if whole := s.shuffleBytes(starJoin); filtered > whole/4 {
		t.Errorf("%d bytes were shuffled with the filter, and %d without", filtered, whole)
	}
}

func TestLiveASemiJoinInPlaceShufflesNothing(t *testing.T) {
	s := starSession(t, liveRemote(t))
	for _, name := range []string{"facts", "keys"} {
		s.exec("table %s from '%s'", name, s.store("scan "+name+" | repartition range(k) splits (1000)"))
	}
	for _, kind := range []string{"semi", "anti"} {
		pipeline := "scan keys | " + kind + " join (scan facts | filter v % 50 = 0) on facts.k = keys.k"
		if s.agree(pipeline, false); s.shuffleBytes(pipeline) != 0 {
			t.Errorf("%s join: %d bytes were shuffled", kind, s.shuffleBytes(pipeline))
		}
	}
}

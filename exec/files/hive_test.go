package files_test

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/laketest"
)

// treeOf writes a file in each folder, whose one row has its position as n.
func treeOf(t *testing.T, folders ...string) string {
	dir := t.TempDir()
	for i, folder := range folders {
		put(t, dir, filepath.Join("t", folder, fmt.Sprintf("%d.parquet", i)), laketest.Parquet(t, []arrow.Field{field("n", int64Type)}, fmt.Sprintf(`{"n": %d}`, i)))
	}
	return dir
}

func TestFolderColumnsAreTypedAsSparkTypesThem(t *testing.T) {
	for _, c := range []struct{ a, b, typ, rows string }{
		{"01", "-2", "int32", "0,1 1,-2"},
		{"1", "3000000000", "int64", "0,1 1,3000000000"},
		{"1", "123456789012345678901", "decimal(21, 0)", "0,1 1,123456789012345678901"},
		{"1", "2.5", "float64", "0,1.0 1,2.5"},
		{"3000000000", "2.5", "string", "0,3000000000 1,2.5"},
		{"2024-02-29", "__HIVE_DEFAULT_PARTITION__", "date", "0,2024-02-29 1,null"},
		{"2024-02-29", "2024-03-01 10%3A00%3A00", "timestamp", "0,2024-02-29 00:00:00 1,2024-03-01 10:00:00"},
		{"2024-02-29", "7", "string", "0,2024-02-29 1,7"},
		{"a%2Fb%3Dc", "50%", "string", "0,a/b=c 1,50%"},
		{"notes.md", "Z%C3%BCrich", "string", "0,notes.md 1,Zürich"},
		{"true", "", "string", "0,true 1,"},
	} {
		s := laketest.Start(t, treeOf(t, "_k="+c.a, "_k="+c.b), "table t from 't';")
		want(t, s.Described("t", "_k"), c.typ)
		s.Want("scan t", c.rows)
	}
}

func TestHiveLayout(t *testing.T) {
	dir := treeOf(t, "d=2024-01-30/r=a", "d=2024-01-31/r=b", "d=2024-02-02/r=a", "d=2024-02-02/r=b", "d=__HIVE_DEFAULT_PARTITION__/r=a")
	s := laketest.Start(t, dir, "set target_partitions = 2; table t from 't';")
	want(t, s.Described("t", "layout"), "range(d) splits (date '2024-01-31', date '2024-02-02', null) * range(r) splits ('b')")
	for query, rows := range map[string]string{
		"scan t | aggregate count(distinct n) by d, r | aggregate count(*)": "5",
		"scan t | aggregate count(distinct n) by r":                         "a,3 b,2",
		"scan t | aggregate count(distinct n) by date_trunc('month', d)":    "2024-01-01,2 2024-02-01,2 null,1",
	} {
		s.RoutesNothing(query)
		s.Want(query, rows)
	}
	ok(t, s.Do(`table declared (r string, n int32, d string) from 't' partitioned by hash(r) into 3;
		table others (n int64) from 't'; table ordered from 't' sorted by (n desc); table some from 't/d=2024-02-02/*/*.parquet';`, io.Discard))
	want(t, s.Described("declared", "layout"), "hash(r) into 3")
	s.Want("scan declared | filter r = 'b'", "b,1,2024-01-31 b,3,2024-02-02")
	s.Want("scan others", "0 1 2 3 4")
	s.Want("scan ordered | aggregate count(*)", "5")
	s.Want("scan some", "2,a 3,b")
	s.Refuses("table bad (n int64, r int32) from 't';", "r=a", `"a" is not a value of type int32`)
	s.Refuses("table bad (m int64, r string) from 't';", `no column "m"`)
	laketest.Start(t, treeOf(t, "d=1", "."), "table fine (n int64) from 't';").Refuses("table t from 't';", "is in a folder d=…")
}

func TestDeclaredHiveTableOpensOnlyWhatItReads(t *testing.T) {
	dir := treeOf(t, "k=1", "k=2", "k=3")
	put(t, dir, "t/k=3/2.parquet", []byte("no longer Parquet"))
	s := laketest.Start(t, dir, "table t (n int64, k int32) from 't';")
	s.Want("scan t | filter k < 3", "0,1 1,2")
	s.Want("scan t | filter k % 2 = 0", "1,2")
	s.Refuses("scan t;", "k=3/2.parquet", "not Parquet")
}

func TestColumnsAddedLater(t *testing.T) {
	dir := treeOf(t, "k=1")
	put(t, dir, "t/k=2/new.parquet", laketest.Parquet(t, []arrow.Field{field("tier", stringType), field("n", int64Type)}, `{"n": 1, "tier": "x"}`))
	s := laketest.Start(t, dir, "table t from 't'; table lazy (tier string, k int32) from 't'; table plain (n int64, tier string) from 't';")
	s.Want("scan t", "0,null,1 1,x,2")
	s.Want("scan lazy", "null,1 x,2")
	s.Want("scan plain | filter tier is null", "0,null")
	s.Refuses("table strict (n int64, tier string not null) from 't';", `no column "tier"`)
}

func TestFilesThatStoreTheirFolderColumnKeepIt(t *testing.T) {
	s := laketest.Start(t, treeOf(t, "n=0", "n=1"), "table t from 't';")
	want(t, s.Described("t", "layout"), "range(n) splits (1)")
	s = laketest.Start(t, treeOf(t, "n=1", "n=0"), "table t (n int64) from 't';")
	want(t, s.Described("t", "layout"), "round_robin into 2")
	s.Want("scan t | filter n = 0", "0")
}

func TestHiveTreeOfCSV(t *testing.T) {
	dir := t.TempDir()
	put(t, dir, "t/k=1/a.csv", []byte("n,m\n10,x\n"))
	put(t, dir, "t/k=2/a.csv", []byte("n,m\n20,y\n"))
	s := laketest.Start(t, dir, "table t from 't'; table keys (k int64) from 't';")
	s.Want("scan t | filter k = 2", "20,y,2")
	s.Want("scan t | aggregate count(*) by k", "1,1 2,1")
	s.Want("scan keys", "1 2")
}

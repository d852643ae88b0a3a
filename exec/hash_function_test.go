package exec_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

func TestAnEnginesOwnHashFunction(t *testing.T) {
	own := []*layout.HashFunction{{Name: "digits", Hash: func(hashes []uint32, keys []arrow.Array) error {
		for i := range hashes {
			hashes[i] = uint32(len(keys[0].ValueStr(i)))
		}
		return nil
	}}}
	s := interp.New(interp.Options{HashFunctions: own})
	err := s.Exec(t.Context(), `set check_layouts = all; set target_partitions = 2; set broadcast_rows = 0;
		table a (k int64) partitioned by bucket(k) into 4 using digits values (1), (20), (300), (4000), (5);
		table b (k int64) partitioned by bucket(k) into 2 using DIGITS values (1), (20), (4000)`)
	if err != nil {
		t.Fatal(err)
	}
	for query, want := range map[string]string{
		"scan a | join (scan b) on a.k = b.k | project a.k | sort k":                                                     "[[1] [20] [4000]]",
		"scan a | filter k = 300 | project k, partition_id()":                                                            "[[300 3]]",
		"scan b | repartition range(k) splits (10) * bucket(k) into 3 using digits | project k, partition_id() | sort k": "[[1 1] [20 5] [4000 4]]",
	} {
		if rows, err := s.Rows(t.Context(), query); err != nil || fmt.Sprint(rows) != want {
			t.Errorf("%s: got %v, %v; want %s", query, rows, err, want)
		}
	}

	root, err := s.Physical(t.Context(), "scan b | repartition range(k) splits (10) * bucket(k) into 3 using digits")
	if err != nil {
		t.Fatal(err)
	}
	exported, err := substrait.Export(root)
	if err != nil {
		t.Fatal(err)
	}
	tables := []*plan.Table{root.Inputs()[0].(*plan.Scan).Table()}
	if _, err := substrait.Import(exported, substrait.Catalog{Tables: tables}); err == nil || !strings.Contains(err.Error(), "no hash function") {
		t.Errorf("an import without the function gave %v", err)
	}
	if imported, err := substrait.Import(exported, substrait.Catalog{Tables: tables, HashFunctions: own}); err != nil || !strings.HasSuffix(imported.String(), "* bucket(b.k) into 3 using digits") {
		t.Errorf("got %v, %v; want %v", imported, err, root)
	}
}

package substrait_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column/columntest"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
)

// eachQuery calls check with the path of each TPC-H plan, and its answer.
func eachQuery(t *testing.T, check func(t *testing.T, path string, answer [][]string)) {
	for q := 1; q <= 22; q++ {
		name := fmt.Sprintf("q%02d", q)
		t.Run(name, func(t *testing.T) {
			_, answer := readAnswer(filepath.Join(tpch, "answers", name+".csv"))
			check(t, filepath.Join(tpch, "substrait", name+".pb"), answer)
		})
	}
}

func TestTPCH(t *testing.T) {
	for _, partitions := range []int{1, 2, 7} {
		for _, ranged := range []bool{false, true} {
			tables := tpchIn(partitions, ranged)
			for _, broadcast := range []int{0, 100_000} {
				t.Run(fmt.Sprintf("partitions=%d,ranged=%t,broadcast=%d", partitions, ranged, broadcast), func(t *testing.T) {
					if partitions != 2 || ranged || broadcast > 0 {
						slow.Skip(t)
					}
					t.Parallel()
					settings := fmt.Sprintf("set target_partitions = %d; set broadcast_rows = %d", partitions, broadcast)
					s := newSession(t, interp.Options{Tables: tables, Allocator: columntest.Allocator(t)}, settings)
					eachQuery(t, func(t *testing.T, path string, answer [][]string) {
						checkRows(t, rowsOf(t, s, importing(path)), answer, true)
					})
				})
			}
		}
	}
}

func TestTPCHSurvivesExport(t *testing.T) {
	slow.Skip(t)
	for name, broadcast := range map[string]int{"plan.pb": 0, "plan.json": 100_000} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, interp.Options{Tables: tpchIn(3, true)}, fmt.Sprintf("set target_partitions = 3; set broadcast_rows = %d", broadcast))
			eachQuery(t, func(t *testing.T, path string, answer [][]string) {
				checkRows(t, rowsOf(t, s, exported(t, s, name, importing(path))), answer, true)
			})
		})
	}
}

func TestTPCHAsJSONOverParquet(t *testing.T) {
	slow.Skip(t)
	script := "set target_partitions = 2;"
	for _, name := range tpchTables {
		script += fmt.Sprintf("table %s from '%s/sf0.01/%[1]s.parquet';", name, tpch)
	}
	s := newSession(t, interp.Options{}, script)
	eachQuery(t, func(t *testing.T, path string, answer [][]string) {
		var p pb.Plan
		asJSON := filepath.Join(t.TempDir(), "plan.json")
		if err := proto.Unmarshal(must(os.ReadFile(path)), &p); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(asJSON, must(protojson.Marshal(&p)), 0o600); err != nil {
			t.Fatal(err)
		}
		checkRows(t, rowsOf(t, s, importing(asJSON)), answer, true)
	})
}

func TestOtherDataFusionPlans(t *testing.T) {
	answers := must(filepath.Glob("testdata/datafusion/*.csv"))
	if len(answers) == 0 {
		t.Fatal("no answers found")
	}
	for _, partitions := range []int{1, 3} {
		s := newSession(t, interp.Options{Tables: tpchIn(partitions, true)}, fmt.Sprintf("set target_partitions = %d; set broadcast_rows = 0", partitions))
		for _, path := range answers {
			name := strings.TrimSuffix(filepath.Base(path), ".csv")
			t.Run(fmt.Sprintf("%s/partitions=%d", name, partitions), func(t *testing.T) {
				header, answer := readAnswer(path)
				direct := importing(strings.TrimSuffix(path, ".csv") + ".pb")
				for _, pipeline := range []string{direct, exported(t, s, "plan.pb", direct)} {
					checkRows(t, rowsOf(t, s, pipeline), answer, strings.Contains(name, "limit") || strings.Contains(name, "offset"))
					if names := columnNames(s, pipeline); !slices.Equal(names, header) {
						t.Errorf("the columns are %q, want %q", names, header)
					}
				}
			})
		}
	}
}

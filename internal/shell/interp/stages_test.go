package interp_test

import (
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/render"
)

func TestExplainStagesInEachFormat(t *testing.T) {
	const script = `table "a<b" (k int64) partitioned by range(k) splits (10, 20); explain stages scan "a<b" | repartition range(k) splits (15);`
	for format, wanted := range map[render.Format][]string{
		render.JSON:    {`{"stages":[{"id":0,"tasks":3,"inputs":[],`, `"inputs":[{"stage":0,"output":0,"partitions":2,"channels":4,"sources":[[0,1],[1,2]]}]`, `"plan":{"op":"Input"`},
		render.DOT:     {`Stage 0: 3 tasks\nScan \"a<b\"`, `n0 -> n1 [label=" range, 4 channels"`},
		render.Mermaid: {`a#60;b`, `n0 -.->|" range, 4 channels"| n1`},
	} {
		got := run(t, format, script)
		for _, want := range wanted {
			if !strings.Contains(got, want) {
				t.Errorf("%s is not in\n%s", want, got)
			}
		}
	}
}

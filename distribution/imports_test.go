package distribution_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The verifier is worth having only while it shares no guess with the search whose plans it checks.
func TestProofDependsOnNeitherSearchNorEstimates(t *testing.T) {
	for path := range strings.FieldsSeq(string(must(exec.Command("go", "list", "-deps", "./internal/proof").Output()))) {
		if strings.HasSuffix(path, "/internal/search") || strings.HasSuffix(path, "/logical/estimate") {
			t.Errorf("proof depends on %s", path)
		}
	}
}

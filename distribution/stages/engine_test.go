package stages_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/unshuffle-go/unshuffle"

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "TPCH_DIR="+must(filepath.Abs("../../testdata/tpch")))
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestCuttingAndShippingLinkNothingHeavy(t *testing.T) {
	linked := goCommand(t, ".", "list", "-deps", ".", "../../plan/substrait")
	if heavy := regexp.MustCompile(`(?m)^.*(parquet|iceberg-go|avro|minio|net/http|grpc|readline).*$`).FindAllString(linked, -1); heavy != nil {
		t.Errorf("a planner links %v", heavy)
	}
}

func TestAnotherModuleRunsTPCHTaskByTask(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds another module")
	}
	dir, root := t.TempDir(), must(filepath.Abs("../.."))
	// With this module's own requirements, nothing has to be downloaded.
	for _, path := range append(must(filepath.Glob("testdata/engine/*.go")), "../../go.mod", "../../go.sum") {
		if err := os.WriteFile(filepath.Join(dir, filepath.Base(path)), must(os.ReadFile(path)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	goCommand(t, dir, "mod", "edit", "-module", "example.com/engine", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	output := goCommand(t, dir, "test", "-v", "-vet=off", "-buildvcs=false", ".")
	if passed := strings.Count(output, "--- PASS: TestTPCH/q"); passed != 2*22 {
		t.Errorf("%d runs passed:\n%s", passed, output)
	}
	t.Log(regexp.MustCompile(`as first cut.*`).FindString(output))
}

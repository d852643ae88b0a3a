package rules_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

const module = "github.com/unshuffle-go/unshuffle"

func goCommand(t *testing.T, dir string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}

func TestPlannerLinksNothingHeavy(t *testing.T) {
	linked := goCommand(t, "..", "list", "-deps", "./hash", "./layout", "./plan", "./distribution", "./distribution/advice", "./rules", "./internal/eval")
	if !strings.Contains(linked, "github.com/apache/arrow-go/v18/arrow\n") {
		t.Fatalf("these are not the packages that a planner links:\n%s", linked)
	}
	if heavy := regexp.MustCompile(`(?m)^.*(parquet|iceberg-go|avro|minio|net/http|grpc|protobuf|readline|arrow/compute).*$`).FindAllString(linked, -1); heavy != nil {
		t.Errorf("a planner links %v", heavy)
	}
}

// The page's code, and the README's after it, runs as another module, so it can use exported names only.
func TestEmbeddingPageRunsInAnotherModule(t *testing.T) {
	slow.Skip(t)
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join("..", name))
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	page := read("docs/embedding.md")
	blocks := func(page, language string) (text string) {
		for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
			text += block[1]
		}
		return text
	}
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "testdata"), 0o755); err != nil {
		t.Fatal(err)
	}
	// With this module's own requirements, nothing has to be downloaded.
	for name, content := range map[string]string{
		"go.mod": read("go.mod"), "go.sum": read("go.sum"), "testdata/unique.plan": blocks(page, "text"),
		"planner_test.go": blocks(page, "go") + blocks(read("README.md"), "go"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	root, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	goCommand(t, dir, "mod", "edit", "-module", "example.com/planner", "-require", module+"@v0.0.0", "-replace", module+"="+root)
	output := goCommand(t, dir, "test", "-v", "-vet=off", "-buildvcs=false", ".")
	for _, name := range []string{
		"Example", "Example_optimize", "Example_source", "Example_function", "Example_operator", "Example_rule", "Example_exchange", "TestPlans/unique",
	} {
		if !strings.Contains(output, "--- PASS: "+name+" ") {
			t.Errorf("%s did not run:\n%s", name, output)
		}
	}
}

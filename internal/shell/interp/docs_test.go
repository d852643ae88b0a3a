package interp_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
)

const root = "../../.."

var update = flag.Bool("update", false, "rewrite the output of the examples in the docs")

var planBlock = regexp.MustCompile("(?ms)^```plan\n(.*?)^```$")

// TestDocs runs each page's ```plan blocks in one session, in order, and compares what a block prints
// with what follows its ---- line. Paths start from a scratch folder that links to the repository's
// own folders, so that an example may both read testdata and write.
func TestDocs(t *testing.T) {
	pages, err := filepath.Glob(root + "/docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatalf("no pages (error: %v)", err)
	}
	readme, _ := filepath.Glob(root + "/*.md")
	for _, page := range append(readme, pages...) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			content, err := os.ReadFile(page)
			if err != nil {
				t.Fatal(err)
			}
			session, dir := interp.New(interp.Options{Reproducible: true}), scratchRoot(t)
			if err := session.Set("target_partitions", "4"); err != nil {
				t.Fatal(err)
			}
			for _, block := range planBlock.FindAllStringSubmatch(string(content), -1) {
				script, want, hasOutput := strings.Cut(block[1], "\n----\n")
				var out strings.Builder
				if err := session.Run(t.Context(), interp.Script{Name: "example.plan", Text: script, Dir: dir}, &out); err != nil {
					out.WriteString("error: " + interp.Message(err) + "\n")
					hasOutput = true
				}
				if got := strings.ReplaceAll(out.String(), dir+"/", ""); hasOutput && got != want && *update {
					content = []byte(strings.Replace(string(content), block[1], script+"\n----\n"+got, 1))
					if err := os.WriteFile(page, content, 0o666); err != nil {
						t.Fatal(err)
					}
				} else if hasOutput && got != want {
					t.Errorf("this block:\n%s\nprints:\n%s", block[1], got)
				}
			}
		})
	}
}

func scratchRoot(t *testing.T) string {
	dir := t.TempDir()
	for _, folder := range []string{"testdata", "docs"} {
		target, err := filepath.Abs(filepath.Join(root, folder))
		if err == nil {
			err = os.Symlink(target, filepath.Join(dir, folder))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

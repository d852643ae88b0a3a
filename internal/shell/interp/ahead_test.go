package interp

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestTablesOpenedTogetherAreDeclaredInTurn(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "t.csv"), []byte("k\n1\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for rest, want := range map[string]string{
		"table c from 'missing.csv'; table d from 't.csv'; table e (;": "f:2:1: " + filepath.Join(dir, "missing.csv"),
		"table c from; table d from 't.csv';":                          "f:2:13: ",
	} {
		s := New(Options{})
		err := s.Run(t.Context(), Script{Name: "f", Dir: dir, Text: "table a from 't.csv'; table b (k int);\n" + rest}, io.Discard)
		if err == nil || !strings.HasPrefix(err.Error(), want) || !slices.Equal(s.Names(), []string{"a", "b"}) {
			t.Errorf("%s: got %v, with %v declared", rest, err, s.Names())
		}
	}
}

package main

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func output(t *testing.T, dir string, args ...string) string {
	out, _ := planrepl(t, dir, args...).CombinedOutput()
	return string(out)
}

func TestExportReplacesOnlyAPlan(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"t.csv": "k\n1\n", "settings.json": `{"relations": []}`, "empty": ""} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	output(t, dir, "-c", declare+"scan t | write 'out'; export substrait 'p.pb' scan t; export substrait 'p.json' scan t")
	for name, isReplaced := range map[string]bool{"t.csv": false, "settings.json": false, "out/part-00000.parquet": false, "out/_unshuffle.json": false, "p.pb": true, "p.json": true, "empty": true} {
		before, err := os.ReadFile(filepath.Join(dir, name))
		said := output(t, dir, "-c", declare+"export substrait '"+name+"' scan t | limit 1")
		after, _ := os.ReadFile(filepath.Join(dir, name))
		if err != nil || (string(before) != string(after)) != isReplaced || strings.Contains(said, "is not a Substrait plan") == isReplaced {
			t.Errorf("%s: %v, %q", name, err, said)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(dir, ".export-*")); left != nil {
		t.Errorf("%v are left", left)
	}
}

func TestTheWorkingFolderIsNotWritten(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{".", "./", "x/..", dir} {
		if said := output(t, dir, "-c", declare+"scan t | write '"+path+"' overwrite"); !strings.Contains(said, "it is the working folder") {
			t.Errorf("%s: %s", path, said)
		}
	}
}

func TestSpreadsheetsGetNoFormula(t *testing.T) {
	script := `table t ("=h" string, n int) values ('=1+1', -1), ('+a', 2), (' -b', null), ('@c;=d', 3), ('e=f', 4), ('', 5); scan t`
	if got, want := output(t, t.TempDir(), "--format=spreadsheet", "-c", script), "'=h,n\n'=1+1,-1\n'+a,2\n' -b,\n\"'@c;=d\",3\ne=f,4\n\"\",5\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := output(t, t.TempDir(), "--format=spreadsheet", "-c", declare+"explain scan t | project 'a,=1' as s"); !strings.HasPrefix(got, `"Project 'a,=1'`) {
		t.Errorf("got %q", got)
	}
}

func TestOneInterruptEndsABlockedResult(t *testing.T) {
	cmd := planrepl(t, t.TempDir(), "--format=csv", "-c", digits+endless)
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = reader.Close(), writer.Close() }()
	cmd.Stdout, cmd.Stderr = writer, writer
	if err = cmd.Start(); err == nil {
		_, err = bufio.NewReader(reader).ReadString('\n')
	}
	time.Sleep(200 * time.Millisecond) // for the pipe to fill
	if err != nil || cmd.Process.Signal(os.Interrupt) != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitInterrupted {
		t.Error(err)
	}
}

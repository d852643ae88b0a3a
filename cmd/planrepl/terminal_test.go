//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/google/go-cmp/cmp"
)

const (
	ctrlC   = "\x03"
	ctrlD   = "\x04"
	upArrow = "\x1b[A"
)

// terminal is planrepl in a pseudo-terminal.
type terminal struct {
	*testing.T
	cmd         *exec.Cmd
	device      *os.File
	output      chan string
	all, unread string
}

func openTerminal(t *testing.T, home string, env ...string) *terminal {
	t.Helper()
	cmd := planrepl(t, home)
	cmd.Env = append(cmd.Env, env...)
	device, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 500})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = device.Close() })
	term := &terminal{T: t, cmd: cmd, device: device, output: make(chan string, 10_000)}
	go func() {
		defer close(term.output)
		for buffer := make([]byte, 64<<10); ; {
			n, err := device.Read(buffer)
			if err != nil {
				return
			}
			term.output <- string(buffer[:n])
		}
	}()
	term.expect("plan> ")
	return term
}

// expect reads past each of the texts in turn.
func (t *terminal) expect(texts ...string) {
	t.Helper()
	for _, text := range texts {
		for !strings.Contains(t.unread, text) {
			select {
			case more, open := <-t.output:
				if !open {
					t.Fatalf("planrepl ended before %q, after %q", text, t.unread)
				}
				t.all, t.unread = t.all+more, t.unread+more
			case <-time.After(time.Minute):
				t.Fatalf("no %q after %q", text, t.unread)
			}
		}
		_, t.unread, _ = strings.Cut(t.unread, text)
	}
}

func (t *terminal) press(keys string, thenExpect ...string) {
	t.Helper()
	if _, err := t.device.WriteString(keys); err != nil {
		t.Fatal(err)
	}
	t.expect(thenExpect...)
}

// enter types a line, and waits for its output and the next prompt.
func (t *terminal) enter(line string, output ...string) {
	t.Helper()
	t.press(line+"\r", "\n")
	t.expect(append(output, "plan> ")...)
}

func (t *terminal) quit() {
	t.Helper()
	t.press(ctrlD)
	if err := t.cmd.Wait(); err != nil {
		t.Errorf("Ctrl-D: %v", err)
	}
}

func TestHistoryKeepsWholeStatements(t *testing.T) {
	home := t.TempDir()
	term := openTerminal(t, home)
	term.press("table t (s string) -- a comment; not the end\r", "\n", "... ")
	term.enter("  values ('a;b'); scan t;", "a;b", "(1 row)")
	term.enter("set spark_remote = 'sc://h:1/;token=hunter2';")
	term.enter("set spark_remote = sc://h:1/;token=hunter2;", "unexpected")
	term.press("scan t | project 'two\r", "\n", "... ")
	term.enter("lines' as x;", `two\nlines`)
	term.enter(`\tables`, "values")
	term.enter(upArrow+upArrow+upArrow, "(1 row)")
	term.quit()

	path := filepath.Join(home, ".planrepl_history")
	saved, err := os.ReadFile(path)
	want := `table t (s string) values ('a;b');
scan t;
"scan t | project 'two\nlines' as x;"
\tables
scan t;
`
	if diff := cmp.Diff(want, string(saved)); diff != "" || err != nil {
		t.Error(diff, err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the history file is not private: %v, %v", info, err)
	}

	term = openTerminal(t, home)
	term.enter(strings.Repeat(upArrow, 5))
	term.enter("scan t;", "a;b")
	term.quit()
}

func TestTabCompletes(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	term.enter(`\dem`+"\t", "Declared")
	term.enter("set max_r\t = 1;")
	term.press("sc\t cust\t\r", "\n", "... ")
	term.enter("\t| proj\t upp\t(cit\t) as c | sort c;", "LIMA", "the first 1 shown")
	term.quit()
}

func TestCtrlCKeepsTheTables(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	term.enter(digits)
	term.press("scan d | filter\r", "\n", "... ")
	term.press("half typed"+ctrlC, "^C", "plan> ")
	term.press(endless+" | limit 1 offset 9000000000000;\r", "rows scanned; Ctrl-C cancels")
	term.press(ctrlC, "interrupted", "plan> ")
	term.enter("scan d | aggregate sum(n);", "45")
	term.quit()
}

func TestColour(t *testing.T) {
	for noColor, want := range map[string]bool{"": true, "1": false} {
		term := openTerminal(t, t.TempDir(), "NO_COLOR="+noColor)
		term.enter(declare+"scan t; scan u;", "(2 rows)", "unknown table")
		term.quit()
		if got := strings.Contains(term.all, "\x1b[0m"); got != want {
			t.Errorf("with NO_COLOR=%s, colour is %v in %q", noColor, got, term.all)
		}
	}
}

func TestCtrlCClearsTheLineWithCompletionsOpen(t *testing.T) {
	term := openTerminal(t, t.TempDir())
	for _, tabs := range []string{"\t", "\t\t"} { // the second starts choosing among them
		term.press("s"+tabs, "ubstrait")
		term.press(ctrlC, "^C", "plan> ")
		term.enter("select 41 + 1;", "42", "(1 row)")
	}
	term.quit()
}

package main

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const asCommand = "PLANREPL_TEST_AS_COMMAND"

// TestMain lets the tests start their own binary as planrepl.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
	}
	m.Run()
}

func planrepl(t *testing.T, dir string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Dir, cmd.Env = dir, []string{asCommand + "=1", "HOME=" + dir, "TERM=xterm"}
	return cmd
}

const (
	declare = "table t (k int) values (1), (2);"
	digits  = "table d (n int) values (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);"
)

// endless has more rows than any test waits for.
var endless = "scan d" + strings.Repeat(" | cross join (scan d)", 12)

func TestCommandLine(t *testing.T) {
	dir := t.TempDir()
	for name, script := range map[string]string{"t.plan": declare, "-q.plan": "scan t | limit 1", "bad.plan": "scan t;\nscan t | sort j;\nscan t;"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args           []string
		stdin          string
		status         int
		stdout, stderr string // patterns for the whole of each
	}{
		{args: []string{"-c", declare + "scan t"}, stdout: " k\n───\n 1\n 2\n\\(2 rows\\)\n"},
		{args: []string{"t.plan", "--format", "csv", "-c", "scan t", "--", "-q.plan"}, stdout: "k\n1\n2\nk\n1\n"},
		{args: []string{"--format=json"}, stdin: "\uFEFF" + declare + "\r\nscan t\r\n", stdout: `{"columns":\["k"\],"rows":\[\[1\],\[2\]\]}\n`},
		{args: []string{"t.plan", "-", "--format=csv"}, stdin: "\\timing\nscan t;\n\\quit\nscan nothing", stdout: "k\n1\n2\n", stderr: "Timing is on.\nTime: .*s\n"},
		{args: []string{"-c", "table z (t timestamp('Asia/Tokyo')) values ('2024-01-01 00:00:00Z'); scan z", "--format=csv"}, stdout: "t\n2024-01-01 09:00:00\\+09:00\n"},
		{args: []string{"-c", ""}},
		{args: []string{"--help"}, stdout: "(?s)planrepl .*--format.*"},
		{args: []string{"--version"}, stdout: "planrepl .*\n"},
		{
			args: []string{"--format=csv", "t.plan", "bad.plan", "t.plan"}, status: 1, stdout: "k\n1\n2\n",
			stderr: "bad.plan:2:15: unknown column \"j\"; expected k\nscan t \\| sort j;\n {14}\\^\n",
		},
		{args: []string{"missing.plan"}, status: 1, stderr: "planrepl: .*missing.plan.*\n"},
		{args: []string{"t.plan", "--format", "xml"}, status: 2, stderr: "planrepl: unknown format \"xml\".*\n.*--help.*\n"},
		{args: []string{"--frmat"}, status: 2, stderr: "planrepl: .*frmat\n.*\n"},
		{args: []string{"-c"}, status: 2, stderr: "planrepl: .*-c\n.*\n"},
	} {
		var stdout, stderr strings.Builder
		cmd := planrepl(t, dir, c.args...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(c.stdin), &stdout, &stderr
		err := cmd.Run()
		matches := func(pattern, s string) bool { return regexp.MustCompile("^" + pattern + "$").MatchString(s) }
		if cmd.ProcessState.ExitCode() != c.status || !matches(c.stdout, stdout.String()) || !matches(c.stderr, stderr.String()) {
			t.Errorf("planrepl %q: %v\nstdout: %s\nstderr: %s", c.args, err, &stdout, &stderr)
		}
	}
}

func TestStopsQuietlyWhenTheReaderLeaves(t *testing.T) {
	var stderr strings.Builder
	cmd := planrepl(t, t.TempDir(), "--format=csv", "-c", digits+endless)
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = bufio.NewReader(stdout).ReadString('\n')
	}
	if err != nil || stdout.Close() != nil {
		t.Fatal(err)
	}
	if err := cmd.Wait(); cmd.ProcessState.ExitCode() != exitBrokenPipe || stderr.Len() > 0 {
		t.Errorf("%v: %s", err, &stderr)
	}
}

// Planrepl runs scripts in the plan language, or reads statements at a prompt.
// Run planrepl --help for its flags; docs/language.md describes the language.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
	_ "time/tzdata" // timestamp('Europe/Paris') must work where the system has no zone files

	"golang.org/x/term"

	_ "github.com/unshuffle-go/unshuffle/cmd/planrepl/internal/grammar"
	_ "github.com/unshuffle-go/unshuffle/cmd/planrepl/internal/heap"
	"github.com/unshuffle-go/unshuffle/cmd/planrepl/internal/repl"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

const usage = `planrepl optimizes and runs query plans over partitioned tables.

Usage:
  planrepl              start the REPL, or run standard input if it is not a terminal
  planrepl FILE...      run scripts in one session; - is standard input
  planrepl -c 'TEXT'    run TEXT

Flags, before or after files:
  -c TEXT               a script to run, in its place among the files
  --format FORMAT       table (the default), csv, json, or spreadsheet: CSV whose text is never a formula;
                        dot or mermaid for explain and relate
  --help, --version

Environment:
  NO_COLOR              turns colour off
  PLANREPL_HISTORY      the history file, by default ~/.planrepl_history; empty keeps none

Exit status: 0, 1 for an error in a script or its data, 2 for wrong usage.

Try: planrepl -c '\demo'    or    planrepl -c '\help'
`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130 // as a shell reports SIGINT
	exitBrokenPipe  = 141 // and SIGPIPE

	unwindTime = 3 * time.Second
)

type arguments struct {
	scripts []func() (interp.Script, error)
	format  render.Format
	version bool
}

func main() { os.Exit(run(os.Args[1:])) }

func run(words []string) int {
	args, err := parseArguments(words)
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Print(usage)
		return 0
	case err != nil:
		fmt.Fprintf(os.Stderr, "planrepl: %s\nRun planrepl --help for usage.\n", interp.Message(err))
		return exitUsage
	case args.version:
		fmt.Println(version())
		return 0
	}

	// A signal must unwind the query, so that spill files and half-written folders are removed.
	signal.Ignore(syscall.SIGPIPE)
	signals := slices.DeleteFunc([]os.Signal{syscall.SIGTERM, syscall.SIGHUP}, signal.Ignored)
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	console := newConsole(args.format)
	context.AfterFunc(ctx, func() {
		// A read of standard input ignores ctx. A write is waited for, so that the exit status says whether it happened.
		for time.Sleep(unwindTime); console.Session.IsWriting(); {
			time.Sleep(unwindTime)
		}
		os.Exit(exitInterrupted)
	})

	switch err := execute(ctx, console, args.scripts); {
	case err == nil, errors.Is(err, interp.ErrQuit):
		return 0
	case errors.Is(err, interp.ErrInterrupted):
		return exitInterrupted
	case repl.ReaderLeft(err):
		return exitBrokenPipe
	}
	return exitFailure
}

func parseArguments(words []string) (arguments, error) {
	var args arguments
	flags := flag.NewFlagSet("planrepl", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	format := flags.String("format", string(render.Table), "")
	flags.BoolVar(&args.version, "version", false, "")
	flags.Func("c", "", func(script string) error {
		args.scripts = append(args.scripts, func() (interp.Script, error) { return interp.Script{Name: "<command>", Text: script}, nil })
		return nil
	})
	for len(words) > 0 {
		if err := flags.Parse(words); err != nil {
			return args, err
		}
		files := min(1, flags.NArg())
		if parsed := len(words) - flags.NArg(); parsed > 0 && words[parsed-1] == "--" {
			files = flags.NArg()
		}
		for _, path := range flags.Args()[:files] {
			args.scripts = append(args.scripts, func() (interp.Script, error) { return readScript(path) })
		}
		words = flags.Args()[files:]
	}
	args.format = render.Format(*format)
	if !slices.Contains(render.Formats, args.format) {
		return args, fmt.Errorf("unknown format %s; expected table, csv, spreadsheet, json, dot or mermaid", text.Quote(*format))
	}
	return args, nil
}

func readScript(path string) (interp.Script, error) {
	if path == "-" {
		return interp.ReadScript("<stdin>", os.Stdin)
	}
	return interp.LoadScript(path)
}

func newConsole(format render.Format) *repl.Console {
	options := interp.Options{Format: format, Color: wantsColor(os.Stdout), Notices: os.Stderr, Allocator: recycle.Allocator{}, OnMemoryLimit: tuneCollector}
	console := &repl.Console{Out: os.Stdout, Messages: render.Printer{Out: os.Stderr, Color: wantsColor(os.Stderr)}}
	if isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb" {
		console.Progress = repl.NewProgress(os.Stderr)
		options.Notices = console.Progress.Share(os.Stderr)
	}
	if isTerminal(os.Stdout) {
		options.Terminal = true
		options.Width = func() int { // asked each time, as the window may be resized
			width, _, _ := term.GetSize(int(os.Stdout.Fd())) // 0, which fits nothing, if it is unknown
			return width
		}
		if console.Progress != nil {
			console.Out = console.Progress.Share(os.Stdout)
		}
	}
	console.Session = interp.New(options)
	return console
}

// tuneCollector has the collector work harder as the heap nears what the limit allows, where letting it double
// between collections would cost more than the rows themselves. The margin is for what the limit does not count.
func tuneCollector(memoryLimit int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(min(memoryLimit, 1<<60)/4*5 + 48<<20)
	}
}

// execute reports its own errors, and returns them for the exit status.
func execute(ctx context.Context, console *repl.Console, scripts []func() (interp.Script, error)) error {
	if len(scripts) == 0 && isTerminal(os.Stdin) {
		fmt.Fprintf(os.Stderr, "%s\nEnd statements with \";\". \\help shows how, \\demo gives a tour, Ctrl-D exits.\n", version())
		err := console.Interact(ctx, historyPath())
		console.Report(err)
		return err
	}
	if len(scripts) == 0 {
		scripts = append(scripts, func() (interp.Script, error) { return readScript("-") })
	}
	for _, read := range scripts {
		script, err := read()
		if err != nil {
			console.Report(fmt.Errorf("planrepl: %w", err))
			return err
		}
		if err := console.Run(ctx, script); err != nil {
			return err
		}
	}
	return nil
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func wantsColor(file *os.File) bool {
	return isTerminal(file) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func historyPath() string {
	if path, set := os.LookupEnv("PLANREPL_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".planrepl_history")
}

func version() string {
	number := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		number = info.Main.Version
	}
	return fmt.Sprintf("planrepl %s, %s", number, runtime.Version())
}

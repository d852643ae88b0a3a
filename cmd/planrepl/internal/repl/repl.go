// Package repl is the interactive terminal: line editing, history, completion and progress.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/chzyer/readline"

	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/shell/render"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

const (
	prompt             = "plan> "
	continuationPrompt = "  ... "
)

// Console runs scripts for a user, who may be at a terminal.
type Console struct {
	Session  *interp.Session
	Out      io.Writer
	Messages render.Printer // on standard error
	Progress *Progress      // nil without a terminal
}

// Run runs a script until it ends or is interrupted, and reports its error.
func (c *Console) Run(ctx context.Context, script interp.Script) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process
	err := c.Progress.During(c.Session.Status, func() error { return c.Session.Run(ctx, script, interruptible{ctx, c.Out}) })
	reporting := *c
	reporting.Messages.Out = interruptible{ctx, c.Messages.Out} // it may be the same pipe
	reporting.Report(err)
	return err
}

// Report prints an error, with its source line if it has one. Quitting, and a reader that has seen enough, are no news.
func (c *Console) Report(err error) {
	if err == nil || errors.Is(err, interp.ErrQuit) || ReaderLeft(err) {
		return
	}
	first, rest, _ := strings.Cut(interp.Message(err), "\n")
	lines := []string{c.Messages.Paint(render.Red, first)}
	if rest != "" {
		lines = append(lines, rest)
	}
	_ = c.Messages.Lines(lines...) // there is nowhere left to report a failure
}

// ReaderLeft reports whether err only says that standard output was closed, as by head.
func ReaderLeft(err error) bool {
	failed, ok := errors.AsType[*os.PathError](err)
	return ok && failed.Path == os.Stdout.Name() && errors.Is(failed, syscall.EPIPE)
}

// repl is the state of one interactive run.
type repl struct {
	*Console
	editor  *readline.Instance
	history historyFile // empty when history is not kept
	pending string      // the lines of an unfinished statement
}

// Interact reads and runs statements until Ctrl-D or \quit. An empty historyPath keeps no history on disk.
func (c *Console) Interact(ctx context.Context, historyPath string) (err error) {
	r := &repl{Console: c, history: historyFile(historyPath)}
	r.editor, err = readline.NewEx(&readline.Config{
		AutoComplete:           r,
		FuncFilterInputRune:    r.closeCompletions,
		HistoryLimit:           historyLimit,
		HistorySearchFold:      true,
		DisableAutoSaveHistory: true,
		Stdout:                 os.Stderr,
		EOFPrompt:              "\n",
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.editor.Close()) }()
	defer context.AfterFunc(ctx, func() { _ = r.editor.Close() })() // ends a wait at the prompt
	r.loadHistory()
	for ctx.Err() == nil {
		if r.pending == "" {
			r.editor.SetPrompt(c.Messages.Paint(render.Cyan, prompt))
		} else {
			r.editor.SetPrompt(c.Messages.Paint(render.Faint, continuationPrompt))
		}
		line, err := r.editor.Readline()
		switch {
		case errors.Is(err, readline.ErrInterrupt):
			r.pending = ""
		case errors.Is(err, io.EOF):
			if r.pending != "" {
				r.Report(errors.New(`the last statement has no ";" and was not run`))
			}
			return nil
		case err != nil:
			return err
		case errors.Is(r.accept(ctx, line), interp.ErrQuit):
			return nil
		}
	}
	return nil
}

// closeCompletions lets Ctrl-C clear the line. With completions open, readline would spend it on closing them.
func (r *repl) closeCompletions(key rune) (rune, bool) {
	if key == readline.CharInterrupt {
		r.editor.Operation.ExitCompleteMode(false)
	}
	return key, true
}

// accept adds a line to the pending text, and runs the statements that it completes.
func (r *repl) accept(ctx context.Context, line string) error {
	if word := strings.ToLower(strings.Trim(line, " ;")); r.pending == "" && (word == "help" || word == "quit" || word == "exit") {
		line = `\` + word
	}
	typed := r.pending + line + "\n"
	entries, end := split(typed)
	r.pending = typed[end:]
	if token.At(typed, end).Kind == token.End {
		r.pending = ""
	}
	// Without its quotes, a connection string falls apart at its semicolons, and the pieces look harmless.
	holdsSecret := text.Redact(typed) != typed
	for _, entry := range entries {
		if !holdsSecret {
			r.remember(entry)
		}
	}
	if end == 0 {
		return nil
	}
	err := r.Run(ctx, interp.Script{Name: "<repl>", Text: typed[:end]})
	if err != nil {
		r.pending = ""
	}
	return err
}

func (r *repl) loadHistory() {
	if r.history == "" {
		return
	}
	entries, err := r.history.load()
	r.checkHistory(err)
	for _, entry := range entries {
		r.checkHistory(r.editor.SaveHistory(entry))
	}
}

func (r *repl) remember(entry string) {
	// Saving nothing first leaves the recalled entry, whose text readline would save in place of ours.
	r.checkHistory(errors.Join(r.editor.SaveHistory(""), r.editor.SaveHistory(entry)))
	if r.history != "" {
		r.checkHistory(r.history.add(entry))
	}
}

func (r *repl) checkHistory(err error) {
	if err != nil {
		r.Report(fmt.Errorf("history will not be saved: %w", err))
		r.history = ""
	}
}

// Do completes the word before the cursor, for readline.
func (r *repl) Do(line []rune, cursor int) (options [][]rune, wordLength int) {
	before := string(line[:cursor])
	if r.pending != "" && strings.TrimSpace(before) == "" {
		return [][]rune{[]rune("  ")}, 0 // indentation, typed or pasted
	}
	suffixes, word := completions(r.Session, r.pending+before)
	for _, suffix := range suffixes {
		if text.Escape(suffix) == suffix {
			options = append(options, []rune(suffix))
		}
	}
	return options, utf8.RuneCountInString(word)
}

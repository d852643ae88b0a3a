package dsl

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// Error is an error at a place in a script.
type Error struct {
	File         string // empty when the text has no name
	Line, Column int    // both count from 1; Column counts characters
	Err          error

	// Excerpt is two lines: the source around the place, and a caret under it.
	// It is safe to print on a terminal, and credentials are masked.
	Excerpt string
}

// Error returns one line, "file:line:column: cause".
func (e *Error) Error() string {
	message := fmt.Sprintf("%d:%d: %v", e.Line, e.Column, e.Err)
	if e.File != "" {
		message = e.File + ":" + message
	}
	return text.Escape(text.Redact(message))
}

// Unwrap returns the cause.
func (e *Error) Unwrap() error { return e.Err }

// source is a script's text. Positions are byte offsets until an error needs more.
type source struct {
	file, text string
}

// place is where a statement, or a part of one, stands.
type place struct {
	source *source
	at     int
}

// Wrap returns err as an [*Error] at the statement's place, unless it is nil or has a place already.
func (p place) Wrap(err error) error { return p.source.wrap(p.at, err) }

// wrap gives err a position, unless it is nil or has one already.
func (s *source) wrap(at int, err error) error {
	if _, placed := errors.AsType[*Error](err); placed || err == nil {
		return err
	}
	if e, ok := errors.AsType[*offsetError](err); ok {
		at = e.at
	}
	start := strings.LastIndexByte(s.text[:at], '\n') + 1
	line, _, _ := strings.Cut(s.text[start:], "\n")
	return &Error{
		File:    s.file,
		Line:    strings.Count(s.text[:start], "\n") + 1,
		Column:  utf8.RuneCountInString(s.text[start:at]) + 1,
		Err:     err,
		Excerpt: excerpt(line, at-start),
	}
}

// excerpt shows a line, or of a long one the part around a byte offset, with a caret below.
func excerpt(line string, at int) string {
	const (
		wholeLine         = 160 // bytes
		longestCredential = 64 << 10
	)
	reach := 60 // characters on each side
	if len(line) <= wholeLine {
		reach = wholeLine
	}
	// Masking comes before the close cut, which could separate a credential from its name.
	skipped := max(0, at-longestCredential)
	line, at = text.Redact(line[skipped:min(len(line), at+(reach+1)*utf8.UTFMax)]), at-skipped
	start := at
	for n := 0; n < reach && start > 0; n++ {
		_, size := utf8.DecodeLastRuneInString(line[:start])
		start -= size
	}
	visible := func(s string) string { return text.Escape(strings.ReplaceAll(s, "\t", " ")) }
	before := visible(line[start:at])
	if start > 0 {
		before = "…" + before
	}
	after := visible(text.Shorten(strings.TrimSuffix(line[at:], "\r"), reach))
	return before + after + "\n" + strings.Repeat(" ", uniseg.StringWidth(before)) + "^"
}

// offsetError is raised where only the offset is known; [source.wrap] adds the rest.
type offsetError struct {
	at  int
	err error
}

func (e *offsetError) Error() string { return e.err.Error() }
func (e *offsetError) Unwrap() error { return e.err }

func errorAt(at int, format string, args ...any) error {
	return &offsetError{at, fmt.Errorf(format, args...)}
}

// locate gives err an offset, unless it is nil or has one already.
func locate(at int, err error) error {
	if _, located := errors.AsType[*offsetError](err); located || err == nil {
		return err
	}
	return &offsetError{at, err}
}

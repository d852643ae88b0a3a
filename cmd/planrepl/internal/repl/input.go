package repl

import (
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/token"
)

// split finds the complete statements and commands in typed text, and the offset at which they end.
// Each is given as history keeps it: without comments, and with a line break only inside quotes.
func split(typed string) (entries []string, end int) {
	var entry strings.Builder
	previousEnd := 0
	for t := token.At(typed, 0); t.Kind != token.End; t = token.At(typed, previousEnd) {
		isCommand := t.Text == `\` && entry.Len() == 0
		if isCommand {
			t.Text, _, _ = strings.Cut(typed[t.Offset:], "\n")
		}
		if entry.Len() > 0 && t.Offset > previousEnd {
			entry.WriteByte(' ')
		}
		entry.WriteString(t.Text)
		previousEnd = t.Offset + len(t.Text)
		if isCommand || t.Text == ";" {
			if entry.Len() > 1 {
				entries = append(entries, entry.String())
			}
			entry.Reset()
			end = previousEnd
		}
	}
	return entries, end
}

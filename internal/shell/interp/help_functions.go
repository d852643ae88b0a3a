package interp

import (
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// listFunctions writes the function table, and then a planner's own functions.
func (s *Session) listFunctions(out *strings.Builder) {
	for _, topic := range function.Topics {
		fmt.Fprintf(out, "\n%s:\n", topic.Name)
		for _, f := range topic.Scalars {
			if names := append([]string{f.Name}, f.Aliases...); f.Operator {
				listFunction(out, names[1:], f.Help)
			} else {
				listFunction(out, names, f.Help)
			}
		}
	}
	for i, heading := range []string{"Aggregates, which skip nulls", "Window functions"} {
		fmt.Fprintf(out, "\n%s:\n", heading)
		for _, f := range function.Measures {
			if f.WindowOnly == (i == 1) {
				listFunction(out, append([]string{f.Name}, f.Aliases...), f.Help)
			}
		}
	}
	if len(s.catalog.Functions) > 0 {
		out.WriteString("\nAdded:\n")
	}
	for _, f := range s.catalog.Functions {
		params := slice.Map(f.Params, plan.TypeName)
		listFunction(out, []string{text.Escape(f.Name)}, "("+strings.Join(params, ", ")+") "+plan.TypeName(f.Result))
	}
}

// listFunction writes a call, and beside it its meaning and other names, wrapped to fit a terminal.
func listFunction(out *strings.Builder, names []string, help string) {
	const callWidth, lineWidth = 36, 100
	arguments, meaning, ok := strings.Cut(help, ") ")
	if !ok {
		return
	}
	if len(names) > 1 {
		meaning += " (or " + strings.Join(names[1:], ", ") + ")"
	}
	line := []rune("  " + names[0] + arguments + ")")
	for i, word := range strings.Fields(meaning) {
		if i == 0 && len(line) >= callWidth || len(line)+1+len([]rune(word)) > lineWidth {
			out.WriteString(string(line) + "\n")
			line = nil
		}
		line = []rune(fmt.Sprintf("%-*s %s", callWidth, string(line), word))
	}
	out.WriteString(string(line) + "\n")
}

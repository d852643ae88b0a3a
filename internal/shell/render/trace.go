package render

import (
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Each step of a trace spells the whole plan twice, so both the steps and the text are bounded.
const (
	maxTraceSteps = 500
	maxTraceBytes = 8 << 20
)

// Trace collects the changes that the optimizer makes.
type Trace struct {
	steps          []step
	omitted, bytes int
	// Search is for the search to fill.
	Search distribution.Trace
}

type step struct {
	Rule string   `json:"rule"`
	Diff []string `json:"diff"`
}

type choice struct {
	Subject      string        `json:"subject"`
	Alternatives []alternative `json:"alternatives"`
}

type alternative struct {
	Plan string  `json:"plan"`
	Cost float64 `json:"cost"`
}

func (t *Trace) choices() []choice {
	choices := make([]choice, len(t.Search.Choices))
	for i, c := range t.Search.Choices {
		choices[i].Subject = c.Subject
		for _, a := range c.Alternatives {
			choices[i].Alternatives = append(choices[i].Alternatives, alternative(a))
		}
	}
	return choices
}

// Add records a rule's change as a diff of lines. Indentation is left out of
// the comparison, or moving one node would seem to change everything below it.
func (t *Trace) Add(rule string, before, after plan.Node) {
	if len(t.steps) == maxTraceSteps || t.bytes > maxTraceBytes {
		t.omitted++
		return
	}
	old, oldKey := planLines(before)
	now, nowKey := planLines(after)
	for _, line := range now {
		t.bytes += len(line)
	}
	t.bytes += len(nowKey)
	step := step{Rule: rule, Diff: []string{}}
	// The edits come from these very texts, so they always apply.
	diff, _ := udiff.ToUnifiedDiff("", "", oldKey, udiff.Lines(oldKey, nowKey), 2)
	added := 0
	for h, hunk := range diff.Hunks {
		if h > 0 {
			step.Diff = append(step.Diff, "  …")
		}
		i := hunk.FromLine - 1
		for _, line := range hunk.Lines {
			switch line.Kind {
			case udiff.Delete:
				step.Diff, i, added = append(step.Diff, "- "+old[i]), i+1, added-1
			case udiff.Insert:
				step.Diff, added = append(step.Diff, "+ "+now[i+added]), added+1
			default:
				step.Diff, i = append(step.Diff, "  "+now[i+added]), i+1
			}
		}
	}
	t.steps = append(t.steps, step)
}

func planLines(root plan.Node) (lines []string, unindented string) {
	var key strings.Builder
	var visit func(n plan.Node, indent string)
	visit = func(n plan.Node, indent string) {
		line := text.Escape(n.String())
		key.WriteString(line + "\n")
		lines = append(lines, indent+text.Shorten(line, lineLength))
		for _, input := range n.Inputs() {
			visit(input, indent+"  ")
		}
	}
	visit(root, "")
	return lines, key.String()
}

// Trace writes the steps that led to a plan, with a count of those left out, the choices of the search, and then the plan.
func (p Printer) Trace(t Trace, e Explanation) error {
	if p.Format == JSON {
		return writeJSON(p.Out, struct {
			nodeJSON
			Steps   []step   `json:"steps"`
			Omitted int      `json:"steps_omitted"`
			Choices []choice `json:"choices"`
		}{e.estimated().rootJSON(), append([]step{}, t.steps...), t.omitted, t.choices()})
	}
	err := p.AsComments(func(p Printer) error {
		var lines []string
		for i, step := range t.steps {
			lines = append(lines, p.Paint(Bold, fmt.Sprintf("%d. %s", i+1, text.Escape(step.Rule))))
			for _, line := range step.Diff {
				lines = append(lines, p.Paint(map[byte]Style{'-': Red, '+': Green}[line[0]], line))
			}
		}
		if t.omitted > 0 {
			lines = append(lines, "… and "+text.Count(t.omitted, "more step"))
		}
		for _, c := range t.choices() {
			lines = append(lines, p.Paint(Bold, "Weighed for "+text.Shorten(text.Escape(c.Subject), lineLength)))
			for _, a := range c.Alternatives {
				lines = append(lines, fmt.Sprintf("  cost %s: %s", humanize.CommafWithDigits(a.Cost, 1), text.Shorten(text.Escape(a.Plan), lineLength)))
			}
		}
		return p.fitted(append(lines, p.Paint(Bold, "Physical plan"))...)
	})
	if err != nil {
		return err
	}
	return p.Explain(e)
}

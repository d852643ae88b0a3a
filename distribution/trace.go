package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/search"
)

// Trace collects the choices that [Enforce] makes among several plans, up to the first few hundred.
// Calls that run at the same time must not share one.
type Trace struct {
	Choices []Choice
}

// A Choice is the plans that were weighed for some part of a query, cheapest first. The nodes above may
// still take a dearer one for its layout.
type Choice struct {
	Subject      string
	Alternatives []Alternative
}

// An Alternative is a plan as it is told to people, with its cost in the units of [Weights].
type Alternative struct {
	Plan string
	Cost float64
}

// recorder returns nil for a nil trace. Sharing plans some parts more than once, and each is recorded once.
func (t *Trace) recorder() func(search.Choice) {
	const mostChoices = 500
	if t == nil {
		return nil
	}
	return func(c search.Choice) {
		choice := Choice{Subject: c.Subject}
		for _, w := range c.Alternatives {
			choice.Alternatives = append(choice.Alternatives, Alternative(w))
		}
		if len(t.Choices) < mostChoices && !slices.ContainsFunc(t.Choices, func(known Choice) bool {
			return known.Subject == choice.Subject && slices.Equal(known.Alternatives, choice.Alternatives)
		}) {
			t.Choices = append(t.Choices, choice)
		}
	}
}

package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution/internal/monotone"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/layout"
)

// binArgument returns x if t is a bin of x.
func binArgument(t *term) (*term, bool) {
	if !t.isOpen() || len(t.args) == 0 {
		return nil, false
	}
	x := t.args[len(t.args)-1]
	return x, trait.Monotone(t.call)
}

// isBinOf reports whether t is x, or bins of bins of x.
func isBinOf(t, x *term) bool {
	if t = t.core(); t == x.core() {
		return true
	}
	inner, ok := binArgument(t)
	return ok && isBinOf(inner, x)
}

type binKey struct {
	layout   *layout.Range
	position int
	key, bin *term
}

// binRange restates a range over a bin of its key at a position.
func (a *Analysis) binRange(r *layout.Range, position int, key, bin *term) monotone.BinnedRange {
	result, ok := a.binned[binKey{r, position, key, bin}]
	if !ok {
		var calls monotone.Bins
		for t := bin.core(); t != key.core(); t = t.args[len(t.args)-1].core() {
			calls = slices.Insert(calls, 0, t.call)
		}
		result = calls.OfRange(r, position, key.core().typ)
		a.binned[binKey{r, position, key, bin}] = result
	}
	return result
}

package runtimefilter

import "github.com/unshuffle-go/unshuffle/plan"

// MayFilter reports whether the rows of a join's input (0 is the left) that match nothing can be dropped before it.
// That is not so of a side whose unmatched rows are output.
func MayFilter(kind plan.JoinKind, input int) bool {
	switch kind {
	case plan.Inner, plan.Semi:
		return true
	case plan.Left, plan.Anti, plan.Mark, plan.Single:
		return input == 1
	case plan.Right:
		return input == 0
	case plan.Full:
	}
	return false
}

// Package joinkind says which rows each kind of join outputs. Side 0 is the left input, and 1 the right.
package joinkind

import "github.com/unshuffle-go/unshuffle/plan"

// KeepsUnmatched reports whether a row of this side that matches nothing is in the join's output.
func KeepsUnmatched(kind plan.JoinKind, side int) bool {
	if side == 0 {
		return kind != plan.Inner && kind != plan.Right && kind != plan.Semi
	}
	return kind == plan.Right || kind == plan.Full
}

// Pads reports whether the join fills this side's columns with nulls for the other side's unmatched rows.
func Pads(kind plan.JoinKind, side int) bool {
	return !TestsExistence(kind) && KeepsUnmatched(kind, 1-side)
}

// TestsExistence reports whether a join asks only whether each left row has a match.
func TestsExistence(kind plan.JoinKind) bool {
	return kind == plan.Semi || kind == plan.Anti || kind == plan.Mark
}

package rules

import (
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// because gives the reason for the rewrite that the rule being tried is about to return.
// It is for a rewrite that leaves a plan looking unlike its query.
func (r *run) because(format string, args ...any) {
	if r.options.Reason != nil {
		r.reasons = append(r.reasons, fmt.Sprintf(format, args...))
	}
}

func listOf(exprs []plan.Expr) string {
	return strings.Join(slice.Map(exprs, plan.Expr.String), ", ")
}

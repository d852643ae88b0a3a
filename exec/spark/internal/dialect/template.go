package dialect

import (
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
)

// fromTable writes a call as the function table spells it.
func (w *Writer) fromTable(spelling string, args []plan.Expr) string {
	values := make([]string, len(args))
	for i, arg := range args {
		if strings.Contains(spelling, "#"+strconv.Itoa(i+1)) {
			values[i] = w.position(arg)
		} else {
			values[i] = w.Expr(arg)
		}
	}
	return w.spelled(strings.ReplaceAll(spelling, "#", "$"), values...)
}

// spelled calls a function by its name, or fills in SQL that has $1, $2, … for up to nine arguments.
func (w *Writer) spelled(spelling string, args ...string) string {
	if !strings.Contains(spelling, "$") {
		return call(spelling, args...)
	}
	var pairs []string
	var bind func(i int) string
	bind = func(i int) string {
		if i == len(args) {
			return strings.NewReplacer(pairs...).Replace(spelling)
		}
		mark := "$" + strconv.Itoa(i+1)
		rest := func(v string) string {
			pairs = append(pairs, mark, v)
			return bind(i + 1)
		}
		if strings.Count(spelling, mark) > 1 {
			return w.let(args[i], rest)
		}
		return rest(args[i])
	}
	return bind(0)
}

package oracle

import (
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

// otherFunction draws a function of one value of type t from beyond the operators. Some, such as sqrt, can fail.
func (g *generator) otherFunction(t arrow.DataType) func(plan.Expr) plan.Expr {
	of := func(op plan.Op, rest ...plan.Expr) func(plan.Expr) plan.Expr {
		return func(e plan.Expr) plan.Expr { return call(op, append([]plan.Expr{e}, rest...)...) }
	}
	n, part := intLiteral(g.IntN(6)-2), stringLiteral(pick(g, "a", "b", "ab", ""))
	switch id := t.ID(); {
	case arrow.IsNested(id):
		return of("element_at", n)
	case g.chance(0.3):
		return of(pick[plan.Op](g, "greatest", "least", "nullif"), must(plan.NewLiteral(g.nonNullOf(t).toLayout(t), t)))
	case isTime(t):
		return of(pick[plan.Op](g, "week", "isoyear", "dayofweek", "isodow", "dayofyear", "epoch_us", "decade"))
	case id == arrow.STRING:
		return pick(g, of("left", n), of("right", n), of("repeat", n), of("reverse"), of("trim", part), of("rtrim", part), of("strpos", part),
			of("lpad", n, part), of("replace", part, stringLiteral("c")), of("split_part", stringLiteral("b"), n), of("regexp_matches", stringLiteral("^a.?$")))
	}
	return pick(g, of("sign"), of("isnan"), of("sqrt"), of("isinf"))
}

func extremeOf(greatest bool, args row) value {
	values := slices.DeleteFunc(slices.Clone(args), value.isNull)
	if len(values) == 0 {
		return value{}
	} else if greatest {
		return slices.MaxFunc(values, compare)
	}
	return slices.MinFunc(values, compare)
}

func (v value) count() int { return int(v.exact.Num().Int64()) }

// nth counts from 1, or from the end if n is negative.
func nth[T string | value](items []T, n int) (item T) {
	if n < 0 {
		n += len(items) + 1
	}
	if n >= 1 && n <= len(items) {
		return items[n-1]
	}
	return item
}

// applyOther takes arguments that are not null.
func applyOther(call *plan.Call, args row) value {
	a, b := args[0], args[len(args)-1]
	switch t := call.Args()[0].Type(); {
	case isTime(t):
		return timeFunction(call.Op(), a, clockOf(a, t))
	case t.ID() == arrow.STRING:
		return textFunction(call.Op(), args)
	}
	switch call.Op() {
	case "element_at":
		return nth(a.items, b.count())
	case "sign":
		if math.IsNaN(a.float) {
			return integer(0)
		}
		return integer(int64(big.NewFloat(a.float).Sign()))
	case "isnan":
		return boolean(math.IsNaN(a.float))
	case "isinf":
		return boolean(math.IsInf(a.float, 0))
	case plan.OpRound: // of a spread, which is far from any tie
		return float(math.Round(a.float*math.Pow10(b.count())) / math.Pow10(b.count()))
	case "sqrt":
		rejectIf(a.float < 0, errFails)
		return float(math.Sqrt(a.float))
	}
	panic(rejection{errUnknown})
}

func timeFunction(op plan.Op, v value, clock time.Time) value {
	year, week := clock.ISOWeek()
	parts := map[plan.Op]int{
		"week": week, "isoyear": year, "dayofweek": int(clock.Weekday()), "isodow": (int(clock.Weekday())+6)%7 + 1, "dayofyear": clock.YearDay(),
		"epoch_us": int(v.whole),
	}
	part, known := parts[op]
	rejectIf(!known, errUnknown)
	return integer(int64(part))
}

func textFunction(op plan.Op, args row) value {
	s, other, characters := args[0].text, args[len(args)-1], []rune(args[0].text)
	kept := func(n int) int {
		if n < 0 {
			return max(len(characters)+n, 0)
		}
		return min(n, len(characters))
	}
	switch op {
	case "left":
		return text(string(characters[:kept(other.count())]))
	case "right":
		return text(string(characters[len(characters)-kept(other.count()):]))
	case "repeat":
		return text(strings.Repeat(s, max(other.count(), 0)))
	case "reverse":
		slices.Reverse(characters)
		return text(string(characters))
	case "trim":
		return text(strings.Trim(s, other.text))
	case "rtrim":
		return text(strings.TrimRight(s, other.text))
	case "strpos":
		return integer(int64(len([]rune((s + " ")[:strings.Index(s, other.text)+1]))))
	case "lpad":
		n := max(args[1].count(), 0)
		missing := max(n-len(characters), 0)
		rejectIf(missing > 0 && other.text == "", errFails)
		return text(string([]rune(strings.Repeat(other.text, missing))[:missing]) + string(characters[:kept(n)]))
	case "replace":
		if args[1].text == "" {
			return args[0]
		}
		return text(strings.ReplaceAll(s, args[1].text, other.text))
	case "split_part":
		return text(nth(strings.Split(s, args[1].text), other.count()))
	case "regexp_matches":
		return boolean(regexp.MustCompile(other.text).MatchString(s))
	}
	panic(rejection{errUnknown})
}

package dialect

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (w *Writer) stringCall(c *plan.Call) string {
	args := c.Args()
	value := w.Expr(args[0])
	switch c.Op() {
	case plan.OpLike:
		return w.like(value, args[1:])
	case plan.OpSubstring:
		return call("substring", append([]string{value}, slice.Map(args[1:], w.position)...)...)
	case plan.OpLower:
		// A plan maps each character to one other. Spark would look at what follows Σ, and make two of İ.
		return call("lower", call("translate", value, "'Σİ'", "'σi'"))
	case plan.OpUpper:
		return w.upper(value)
	}
	if arrow.IsNested(args[0].Type().ID()) {
		return call("size", value)
	}
	return call("length", value)
}

// position fits a position or a length into 32 bits, which no string outgrows.
func (w *Writer) position(e plan.Expr) string {
	const far = 1 << 30
	if l, ok := e.(*plan.Literal); ok && !l.Value().IsNull() {
		return fmt.Sprint(min(max(l.Value().Int(), -far), far))
	}
	return w.let(w.Expr(e), func(v string) string {
		return unlessNull(v, cast(fmt.Sprintf("least(greatest(%s, -%d), %[2]d)", v, far), "INT"))
	})
}

// upper keeps a character such as ß, of which Spark would make two.
func (w *Writer) upper(value string) string {
	var small, capital []rune // Greek with a subscript iota, which has a capital of one character as well as one of two
	for r := 'ᾀ'; r <= 'ῳ'; r++ {
		if u := unicode.ToUpper(r); u != r && unicode.IsTitle(u) {
			small, capital = append(small, r), append(capital, u)
		}
	}
	return w.let(value, func(v string) string {
		characters := call("regexp_extract_all", call("translate", v, Quote(string(small)), Quote(string(capital))), "'(?s).'", "0")
		singly := w.each(characters, func(c string) string { return fmt.Sprintf("if(length(upper(%s)) = 1, upper(%[1]s), %[1]s)", c) })
		return fmt.Sprintf("if(length(upper(%s)) = length(%[1]s), upper(%[1]s), array_join(%s, ''))", v, singly)
	})
}

// like differs from Spark's, which has a default escape, and allows it only before a wildcard or itself.
func (w *Writer) like(value string, args []plan.Expr) string {
	pattern, escape := w.Expr(args[0]), ""
	if len(args) > 1 {
		l, constant := args[1].(*plan.Literal)
		if constant && l.Value().IsNull() {
			return cast("NULL", "BOOLEAN")
		}
		if constant {
			escape = l.Value().Text()
		}
		if r, _ := utf8.DecodeRuneInString(escape); !constant || utf8.RuneCountInString(escape) > 1 || r > 0xffff || r == '%' || r == '_' {
			return w.Refuse("like with the escape %v, which is not one constant character other than a wildcard,", args[1])
		}
	}
	if escape == "" {
		if l, constant := args[0].(*plan.Literal); !constant || strings.Contains(l.Value().Text(), `\`) {
			pattern = call("replace", pattern, Quote(`\`), Quote(`\\`))
		}
		return infix("LIKE", value, pattern)
	}
	needless := fmt.Sprintf(`(?s)(%[1]s(?:%[1]s|[%%_]))|%[1]s(.)`, regexp.QuoteMeta(escape))
	return infix("LIKE", value, call("regexp_replace", pattern, Quote(needless), "'$1$2'")+" ESCAPE "+Quote(escape))
}

// text gives a value's text as the local engine spells it.
func (w *Writer) text(value string, t arrow.DataType) string {
	part := func(v string, t arrow.DataType) string { return call("coalesce", w.text(v, t), "'null'") }
	listed := func(open, end string, element func(v string) string) string {
		return call("concat", Quote(open), call("array_join", w.each(value, element), "', '"), Quote(end))
	}
	switch t := t.(type) {
	case *arrow.StringType:
		return value
	case *arrow.BinaryType:
		return call("lower", call("hex", value))
	case *arrow.Float32Type, *arrow.Float64Type:
		return w.let(value, func(v string) string { return w.floatText(v, t) })
	case *arrow.Date32Type, *arrow.TimestampType:
		return w.timeText(value, t)
	case *arrow.MonthDayNanoIntervalType:
		return w.let(value, intervalText)
	case *arrow.MapType:
		return listed("{", "}", func(v string) string {
			return call("concat", part(v+".key", t.KeyType()), "' -> '", part(v+".value", t.ItemType()))
		})
	case *arrow.ListType:
		return listed("[", "]", func(v string) string { return part(v, t.Elem()) })
	case *arrow.StructType:
		return w.let(value, func(v string) string {
			fields := []string{"', '"}
			for _, f := range t.Fields() {
				fields = append(fields, call("concat", Quote(f.Name+": "), part(v+"."+w.Identifier(f.Name), f.Type)))
			}
			return unlessNull(v, call("concat", "'{'", call("concat_ws", fields...), "'}'"))
		})
	}
	return cast(value, "STRING")
}

// floatText searches for the fewest digits that read back as the float, since older JVMs do not always print those.
func (w *Writer) floatText(v string, t arrow.DataType) string {
	spellings := w.each("sequence(0, 16)", func(digits string) string {
		return call("format_string", call("concat", "'%.'", cast(digits, "STRING"), "'e'"), cast(v, "DOUBLE"))
	})
	s := w.Fresh("s")
	shortest := fmt.Sprintf("filter(%s, %s -> %s = %s)[0]", spellings, s, cast(s, w.Type(t)), v)
	size := cast(call("abs", v), "DOUBLE")
	return caseOf([]string{
		fmt.Sprintf("%s IS NULL OR %s IN (0D, CAST('Infinity' AS DOUBLE), CAST('NaN' AS DOUBLE))", v, size), cast(v, "STRING"),
		fmt.Sprintf("%s >= 1e16D OR %[1]s < 1e-5D", size), shortest,
		call("regexp_replace", cast(cast(shortest, "DECIMAL(38, 21)"), "STRING"), Quote(`(?<=\d)0+$`), "''"),
	})
}

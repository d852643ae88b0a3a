package plan

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Format prints a plan as a tree, one node on each line, with inputs indented below it.
func Format(root Node) string {
	var b strings.Builder
	var write func(n Node, depth int)
	write = func(n Node, depth int) {
		b.WriteString(strings.Repeat("  ", depth) + n.String() + "\n")
		for _, input := range n.Inputs() {
			write(input, depth+1)
		}
	}
	write(root, 0)
	return b.String()
}

const (
	comparisonPrecedence = 4
	atomPrecedence       = 8
)

var precedences = map[Op]int{
	OpOr: 1, OpAnd: 2, OpNot: 3,
	OpEqual: 4, OpNotEqual: 4, OpLess: 4, OpLessEqual: 4, OpGreater: 4, OpGreaterEqual: 4, OpNotDistinct: 4, OpIsNull: 4, OpIn: 4, OpLike: 4,
	OpAdd: 5, OpSubtract: 5, OpMultiply: 6, OpDivide: 6, OpModulo: 6, OpNegate: 7,
}

func (c *Call) String() string { return exprString(c, false) }

// exprString leaves out the qualifiers of columns when bare is set.
func exprString(e Expr, bare bool) string {
	p := printer{bare: bare}
	p.expr(e, 0)
	return p.String()
}

type printer struct {
	strings.Builder
	bare bool
}

// expr writes e, in parentheses if it binds less tightly than the place needs.
func (p *printer) expr(e Expr, needs int) {
	switch e := e.(type) {
	case *Column:
		if p.bare {
			p.WriteString(quoteName(e.name))
		} else {
			p.WriteString(e.String())
		}
	case *Literal:
		if text := e.String(); needs >= atomPrecedence && text[0] == '-' {
			p.WriteString("(" + text + ")")
		} else {
			p.WriteString(text)
		}
	case *Call:
		precedence, operator := precedences[e.op]
		switch {
		case !operator:
			p.form(e)
		case precedence < needs:
			p.WriteString("(")
			p.operator(e, precedence)
			p.WriteString(")")
		default:
			p.operator(e, precedence)
		}
	}
}

func (p *printer) list(open string, items []Expr, end string) {
	p.WriteString(open)
	for i, item := range items {
		if i > 0 {
			p.WriteString(", ")
		}
		p.expr(item, 0)
	}
	p.WriteString(end)
}

func (p *printer) operator(c *Call, precedence int) {
	first := c.args[0]
	switch c.op {
	case OpNegate:
		p.WriteString("-")
		p.expr(first, atomPrecedence)
	case OpNot:
		if inner, ok := first.(*Call); ok && inner.op == OpIsNull {
			p.expr(inner.args[0], comparisonPrecedence+1)
			p.WriteString(" is not null")
			return
		}
		p.WriteString("not ")
		p.expr(first, comparisonPrecedence+1)
	case OpIsNull:
		p.expr(first, precedence+1)
		p.WriteString(" is null")
	case OpIn:
		p.expr(first, precedence+1)
		p.list(" in (", c.args[1:], ")")
	default:
		p.expr(first, max(precedence, min(precedence+1, comparisonPrecedence+1)))
		for i, arg := range c.args[1:] {
			if c.op == OpLike && i == 1 {
				p.WriteString(" escape ")
			} else {
				p.WriteString(" " + string(c.op) + " ")
			}
			p.expr(arg, precedence+1)
		}
	}
}

func (p *printer) form(c *Call) {
	switch c.op {
	case OpCast:
		p.list("cast(", c.args, " as "+TypeName(c.typ)+")")
	case OpList:
		p.list("[", c.args, "]")
	case OpField:
		p.expr(c.args[0], atomPrecedence)
		p.WriteString("." + fieldName(c.args[1]))
	case OpStruct:
		p.WriteString("{")
		for i := 0; i < len(c.args); i += 2 {
			if i > 0 {
				p.WriteString(", ")
			}
			p.list(fieldName(c.args[i])+": ", c.args[i+1:i+2], "")
		}
		p.WriteString("}")
	case OpCase:
		p.WriteString("case")
		for i := 0; i < len(c.args)-1; i += 2 {
			p.list(" when ", c.args[i:i+1], " then ")
			p.expr(c.args[i+1], 0)
		}
		p.list(" else ", c.args[len(c.args)-1:], " end")
	case OpFunction:
		p.list(quoteName(c.function.Name)+"(", c.args, ")")
	default:
		p.list(string(c.op)+"(", c.args, ")")
	}
}

func fieldName(e Expr) string {
	name, _ := constantOf(e, layout.KindString)
	return quoteName(name.Text())
}

func quoteName(name string) string {
	plain := name != ""
	for i, r := range name {
		plain = plain && (r == '_' || unicode.IsLetter(r) || i > 0 && unicode.IsDigit(r))
	}
	if plain {
		return name
	}
	return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
}

// brief spells an expression for an error message.
func brief(e Expr) string {
	const most = 60
	text := []rune(e.String())
	if len(text) > most {
		return string(text[:most]) + "…"
	}
	return string(text)
}

func joinFunc[T fmt.Stringer](items []T, spell func(T) string) string {
	parts := slice.Map(items, spell)
	return strings.Join(parts, ", ")
}

func join[T fmt.Stringer](items []T) string { return joinFunc(items, T.String) }

func typeList(exprs []Expr) string {
	return joinFunc(exprs, func(e Expr) string { return TypeName(e.Type()) })
}

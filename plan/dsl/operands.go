package dsl

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/token"
)

// selection parses an operand and the fields selected from it.
func (p *exprParser) selection() (*expr, error) {
	e, err := p.operand()
	for err == nil && p.accept(".") {
		if p.at("*") {
			return finish(&expr{kind: starExpr, at: p.Next().Pos.Offset, args: []*expr{e}})
		}
		var field name
		if field, err = p.anyName(); err == nil {
			e, err = finish(&expr{kind: fieldExpr, at: field.at, text: field.text, quoted: field.quoted, args: []*expr{e}})
		}
	}
	return e, err
}

func (p *exprParser) operand() (e *expr, err error) {
	e = &expr{at: p.offset()}
	switch t := p.Peek(); {
	case t.Type == numberToken:
		e.kind, e.text = numberExpr, p.Next().Value
	case t.Type == stringToken:
		e.kind, e.text = stringExpr, token.Unquote(p.Next().Value)
	case !startsExpr(t):
		err = unexpected(t, productions["expr"])
	case p.accept("null"):
		e.kind = nullExpr
	case p.at("true"), p.at("false"):
		e.kind, e.text = boolExpr, strings.ToLower(p.Next().Value)
	case p.accept("*"):
		e.kind = starExpr
	case p.accept("("):
		e.kind = tupleExpr
		if e.args, err = p.listUntil(")"); err == nil && len(e.args) == 1 {
			return e.args[0], nil
		}
	case p.accept("["):
		e.kind = listExpr
		e.args, err = p.listUntil("]")
	case p.accept("{"):
		err = p.braces(e)
	case p.accept("case"):
		err = p.cases(e)
	case t.Type == wordToken && p.atTypedLiteral():
		err = p.typedLiteral(e)
	case t.Type == wordToken && p.second().Value == "(":
		err = p.call(e)
	default:
		var n name
		n, err = p.anyName()
		e.kind, e.text, e.quoted = nameExpr, n.text, n.quoted
	}
	if err != nil {
		return nil, err
	}
	return finish(e)
}

func (p *exprParser) atTypedLiteral() bool {
	switch next := p.second(); {
	case p.at("interval"):
		return next.Type == stringToken || next.Type == numberToken
	case p.at("timestamp") && next.Value == "(":
		return true
	default:
		return next.Type == stringToken && (p.at("date") || p.at("timestamp") || p.at("x"))
	}
}

var intervalUnits = []string{"year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}

// typedLiteral parses date '…', timestamp '…', timestamp('ZONE') '…', interval '…' [UNIT] or x'…'.
func (p *exprParser) typedLiteral(e *expr) (err error) {
	e.kind, e.dataType = typedExpr, arrow.BinaryTypes.Binary
	if !p.accept("x") {
		if e.dataType, err = p.dataType(0); err != nil {
			return err
		}
	}
	isInterval := e.dataType.ID() == arrow.INTERVAL_MONTH_DAY_NANO
	switch t := p.Next(); {
	case t.Type == stringToken:
		e.text = token.Unquote(t.Value)
	case isInterval:
		e.text = t.Value
	default:
		return unexpected(t, expectation{what: "a timestamp in single quotes"})
	}
	if isInterval && slices.Contains(intervalUnits, strings.TrimSuffix(strings.ToLower(p.Peek().Value), "s")) {
		e.text += " " + p.Next().Value
	}
	return nil
}

func (p *exprParser) braces(e *expr) error {
	e.kind = bracesExpr
	for more := !p.at("}"); more; more = p.accept(",") {
		if p.Peek().Type == wordToken && p.second().Value == ":" && !p.at("true") && !p.at("false") && !p.at("null") {
			key := p.Next()
			e.args = append(e.args, &expr{kind: nameExpr, at: key.Pos.Offset, text: key.Value})
		} else if err := p.appendArg(e); err != nil {
			return err
		}
		if err := p.expect(":"); err != nil {
			return err
		}
		if err := p.appendArg(e); err != nil {
			return err
		}
	}
	return p.closeList("}")
}

func (p *exprParser) appendArg(e *expr) error {
	arg, err := p.expr(anyLevel)
	e.args = append(e.args, arg)
	return err
}

// cases parses what follows "case". With a subject, each condition becomes an equality.
func (p *exprParser) cases(e *expr) (err error) {
	e.kind = caseExpr
	var subject *expr
	if !p.at("when") {
		if subject, err = p.expr(anyLevel); err != nil {
			return err
		}
	}
	for more := true; more; more = p.at("when") {
		if err := p.expect("when"); err != nil {
			return err
		}
		condition, err := p.expr(anyLevel)
		if err == nil && subject != nil {
			condition, err = operator(condition.at, "=", subject, condition)
		}
		if err != nil {
			return err
		}
		e.args = append(e.args, condition)
		if err := p.expect("then"); err != nil {
			return err
		}
		if err := p.appendArg(e); err != nil {
			return err
		}
	}
	if p.accept("else") {
		if err := p.appendArg(e); err != nil {
			return err
		}
	}
	return p.expect("end")
}

// call parses a function call, with SQL's own forms of cast, extract and substring.
func (p *exprParser) call(e *expr) (err error) {
	e.kind, e.text = callExpr, strings.ToLower(p.Next().Value)
	p.Next()
	switch {
	case e.text == "cast":
		return p.cast(e)
	case e.text == "extract" && strings.EqualFold(p.second().Value, "from"):
		e.text = strings.ToLower(p.Next().Value)
		p.Next()
	}
	if e.distinct = p.accept("distinct"); p.accept(")") {
		return nil
	}
	if e.args, err = p.list(); err != nil {
		return err
	}
	for i, keyword := range []string{"from", "for"} {
		if e.text == "substring" && len(e.args) == i+1 && p.accept(keyword) {
			if err := p.appendArg(e); err != nil {
				return err
			}
		}
	}
	return p.closeList(")")
}

func (p *exprParser) cast(e *expr) (err error) {
	e.kind = castExpr
	if err := p.appendArg(e); err != nil {
		return err
	}
	if err := p.expect("as"); err != nil {
		return err
	}
	if e.dataType, err = p.dataType(0); err != nil {
		return err
	}
	return p.expect(")")
}

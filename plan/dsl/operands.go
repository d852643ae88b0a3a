package dsl

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/token"
)

// selection parses an operand and what follows it: fields, elements and casts.
func (p *exprParser) selection() (*expr, error) {
	e, err := p.operand()
	for err == nil {
		next := &expr{at: p.offset(), args: []*expr{e}}
		switch {
		case p.acceptAll(".", "*"):
			next.kind = starExpr
			return finish(next)
		case p.accept("."):
			var field name
			field, err = p.anyName()
			next.kind, next.at, next.text, next.quoted = fieldExpr, field.at, field.text, field.quoted
		case p.accept("::"):
			next.kind = castExpr
			next.dataType, err = p.dataType(0)
		case p.accept("["):
			err = p.subscript(next)
		default:
			return e, nil
		}
		if err == nil {
			e, err = finish(next)
		}
	}
	return nil, err
}

// subscript parses "i]" or "[first]:[last]]".
func (p *exprParser) subscript(e *expr) error {
	e.kind, e.text = operatorExpr, "element_at"
	bound := func(end, otherwise string) error {
		if !p.at(end) {
			return p.appendArg(e)
		}
		e.args = append(e.args, &expr{kind: numberExpr, at: e.at, text: otherwise})
		return nil
	}
	if err := bound(":", "1"); err != nil {
		return err
	}
	if p.accept(":") {
		e.text = "list_slice"
		if err := bound("]", "-1"); err != nil {
			return err
		}
	}
	return p.expect("]")
}

func (p *exprParser) operand() (e *expr, err error) {
	e = &expr{at: p.offset()}
	switch t := p.Peek(); {
	case t.Type == numberToken:
		e.kind, e.text = numberExpr, p.Next().Value
	case t.Type == stringToken:
		e.kind, e.text = stringExpr, token.Unquote(p.Next().Value)
	case !p.atExpr():
		err = unexpected(t, productions["expr"])
	case p.accept("null"):
		e.kind = nullExpr
	case p.at("true"), p.at("false"):
		e.kind, e.text = boolExpr, strings.ToLower(p.Next().Value)
	case p.accept("*"):
		e.kind = starExpr
	case p.atSubquery():
		e.kind = scalarExpr
		return p.subqueryExpr(e)
	case p.acceptExists():
		e.kind = existsExpr
		return p.subqueryExpr(e)
	case p.inSQL && p.acceptAll("grouping", "sets", "("):
		e.kind, e.text = callExpr, "grouping sets"
		e.args, err = p.listUntil(")")
	case p.accept("("):
		e.kind = tupleExpr
		if e.args, err = p.listUntil(")"); err == nil && len(e.args) == 1 {
			return e.args[0], nil
		}
	case p.accept("["), p.inSQL && p.acceptAll("array", "["):
		e.kind = listExpr
		e.args, err = p.listUntil("]")
	case p.accept("{"):
		err = p.braces(e)
	case p.accept("case"):
		err = p.cases(e)
	case p.inSQL && p.at("interval") && (p.second().Value == "(" || p.second().Value == "-" && p.atNegativeInterval()):
		err = p.intervalOf(e)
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

func (p *exprParser) acceptExists() bool {
	start := p.MakeCheckpoint()
	if p.accept("exists") && p.atSubquery() {
		return true
	}
	p.LoadCheckpoint(start)
	return false
}

func (p *exprParser) atTypedLiteral() bool {
	switch next := p.second(); {
	case p.at("interval"):
		return next.Type == stringToken || next.Type == numberToken
	case p.at("timestamp") && next.Value == "(":
		return true
	default:
		return next.Type == stringToken && (p.at("date") || p.at("timestamp") || p.at("timestamptz") || p.at("x"))
	}
}

var intervalUnits = []string{"year", "month", "week", "day", "hour", "minute", "second", "millisecond", "microsecond"}

func (p *exprParser) atIntervalUnit() bool {
	return slices.Contains(intervalUnits, strings.TrimSuffix(strings.ToLower(p.Peek().Value), "s"))
}

// atNegativeInterval tells "interval -3 day" from a subtraction.
func (p *exprParser) atNegativeInterval() bool {
	defer p.LoadCheckpoint(p.MakeCheckpoint())
	return p.acceptAll("interval", "-") && p.Next().Type == numberToken && p.atIntervalUnit()
}

// intervalOf parses "interval (EXPR) UNIT", which is that many of the unit.
func (p *exprParser) intervalOf(e *expr) error {
	p.Next()
	n, err := p.expr(signLevel)
	if err != nil {
		return err
	}
	if !p.atIntervalUnit() {
		return unexpected(p.Peek(), oneOf("a unit", intervalUnits))
	}
	unit := p.Next().Value
	e.kind, e.dataType = typedExpr, simpleTypes["interval"]
	if e.text = n.text + " " + unit; n.kind != numberExpr {
		one := *e
		one.text = "1 " + unit
		e.kind, e.text, e.args = operatorExpr, "*", []*expr{&one, n}
	}
	return nil
}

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
	if isInterval && p.atIntervalUnit() {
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

package dsl

import (
	"cmp"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

// callClauses is what an aggregate or a window function may have besides its arguments.
type callClauses struct {
	order       []*keySyntax
	withinGroup bool
	filter      *expr
	over        *overSyntax
}

// call parses a function call, with SQL's own forms of some.
func (p *exprParser) call(e *expr) (err error) {
	e.kind, e.text = callExpr, strings.ToLower(p.Next().Value)
	p.Next()
	switch {
	case e.text == "cast":
		return p.cast(e)
	case p.inSQL && e.text == "array" && p.at("select"):
		return errorAt(e.at, "array(select …) is not supported")
	case p.inSQL && (e.text == "any" || e.text == "all" || e.text == "some"):
		return errorAt(e.at, "%s of a list is not supported; expected a subquery, or in (…)", e.text)
	case e.text == "try_cast" && p.inSQL:
		return errorAt(e.at, "try_cast is not supported; a cast that fails is an error")
	case e.text == "extract" && strings.EqualFold(p.second().Value, "from"):
		p.extract(e)
	case e.text == "trim":
		p.trimSide(e)
	case e.text == "position":
		return p.position(e)
	case p.at("all") && (p.inSQL || startsOperand(p.second())):
		p.Next()
	default:
		e.distinct = p.accept("distinct")
	}
	if !p.at(")") {
		if err := p.arguments(e); err != nil {
			return err
		}
	}
	var clauses callClauses
	if p.at("order") {
		if clauses.order, err = p.order(); err != nil {
			return err
		}
	}
	if err := p.closeList(")"); err != nil {
		return err
	}
	if err := p.clauses(&clauses); err != nil {
		return err
	}
	if clauses.order != nil || clauses.filter != nil || clauses.over != nil {
		e.clauses = &clauses
	}
	return nil
}

func (p *exprParser) arguments(e *expr) error {
	args, err := p.list()
	if err != nil {
		return err
	}
	e.args = append(e.args, args...)
	switch e.text {
	case "substring", "substr":
		for i, keyword := range []string{"from", "for"} {
			if len(e.args) == 1 && i == 1 && p.at(keyword) {
				e.args = append(e.args, &expr{kind: numberExpr, at: e.at, text: "1"})
			}
			if len(e.args) == i+1 && p.accept(keyword) {
				if err := p.appendArg(e); err != nil {
					return err
				}
			}
		}
	case "trim", "ltrim", "rtrim":
		if len(e.args) == 1 && p.accept("from") {
			err = p.appendArg(e)
			e.args[0], e.args[1] = e.args[1], e.args[0]
		}
	}
	return err
}

// extract parses "PART from".
func (p *exprParser) extract(e *expr) {
	part := p.Next()
	p.Next()
	if e.text = strings.ToLower(part.Value); part.Type == stringToken {
		e.text = token.Unquote(e.text)
	}
	if function.ScalarNamed(e.text) == nil {
		e.text, e.args = "date_part", []*expr{{kind: stringExpr, at: part.Pos.Offset, text: e.text}}
	}
}

// trimSide parses "[both | leading | trailing] [from]". Each of these words may also be a column.
func (p *exprParser) trimSide(e *expr) {
	side := map[string]string{"both": "trim", "leading": "ltrim", "trailing": "rtrim"}[strings.ToLower(p.Peek().Value)]
	if side != "" && startsOperand(p.second()) {
		e.text = side
		p.Next()
	}
	if p.at("from") && startsOperand(p.second()) {
		p.Next()
	}
}

// position parses "part in text)", or the same with a comma.
func (p *exprParser) position(e *expr) error {
	part, err := p.expr(comparisonLevel)
	if err != nil {
		return err
	}
	if !p.accept("in") {
		// A planner may have a function of this name.
		for e.args = []*expr{part}; err == nil && p.accept(","); {
			err = p.appendArg(e)
		}
	} else if e.text, err = "strpos", p.appendArg(e); err == nil {
		e.args = append(e.args, part)
	}
	if err != nil {
		return err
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

func (p *exprParser) order() (keys []*keySyntax, err error) {
	if err := cmp.Or(p.expect("order"), p.expect("by")); err != nil {
		return nil, err
	}
	for more := true; more && err == nil; more = p.accept(",") {
		key := &keySyntax{}
		if key.Expr, err = p.expr(anyLevel); err == nil {
			keys, err = append(keys, key), key.Direction.Parse(p.PeekingLexer)
		}
	}
	return keys, err
}

// clauses parses "[within group (order by …)] [filter (where …)] [over WINDOW]".
func (p *exprParser) clauses(c *callClauses) (err error) {
	if c.order == nil && p.acceptAll("within", "group", "(") {
		if c.order, err = p.order(); err != nil {
			return err
		}
		if c.withinGroup, err = true, p.expect(")"); err != nil {
			return err
		}
	}
	if p.acceptAll("filter", "(", "where") {
		if c.filter, err = p.expr(anyLevel); err != nil {
			return err
		}
		if err := p.expect(")"); err != nil {
			return err
		}
	}
	p.acceptAll("respect", "nulls")
	if !p.accept("over") {
		return nil
	}
	if p.at("(") {
		c.over, err = production[overSyntax](p)
		return err
	}
	base, err := p.anyName()
	c.over = &overSyntax{Base: &windowName{base}}
	return err
}

package plan

import (
	"errors"
	"regexp/syntax"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

func (x *expansion) text() Expr {
	switch args := x.args; x.op {
	case "ilike":
		lowered := make([]Expr, len(args))
		for i := range args {
			lowered[i] = x.call(OpLower, x.arg(i, stringType))
		}
		if len(args) == 3 {
			if escape, constant := constantOf(args[2], layout.KindString); constant {
				lowered[2] = textLiteral(strings.ToLower(escape.Text()))
			}
		}
		return x.call(OpLike, lowered...)
	case "octet_length":
		return x.call(OpLength, x.arg(0, arrow.BinaryTypes.Binary))
	case "position":
		return x.call("strpos", x.arg(1, stringType), x.arg(0, stringType))
	case "regexp_full_match":
		x.checkPattern()
		return x.call("regexp_matches", slices.Concat([]Expr{x.arg(0, stringType), x.wrappedPattern("^(?:", ")$")}, args[2:])...)
	case "regexp_matches", "regexp_split_to_array":
		return x.withoutFlags(2)
	case "regexp_replace", "regexp_extract", "regexp_extract_all":
		return x.withoutFlags(3)
	}
	return nil
}

func (x *expansion) checkPattern() {
	if pattern, constant := constantOf(x.args[1], layout.KindString); constant {
		if _, err := syntax.Parse(pattern.Text(), syntax.Perl); err != nil {
			bad, _ := errors.AsType[*syntax.Error](err)
			x.fail("cannot read the pattern %s: %s", brief(x.args[1]), bad.Code)
		}
	}
}

func (x *expansion) wrappedPattern(before, after string) Expr {
	if pattern, constant := constantOf(x.args[1], layout.KindString); constant {
		return textLiteral(before + pattern.Text() + after)
	}
	return x.call(OpConcat, textLiteral(before), x.arg(1, stringType), textLiteral(after))
}

// withoutFlags moves the flags, which are argument at, into the pattern. It leaves only regexp_replace's g.
func (x *expansion) withoutFlags(at int) Expr {
	if x.checkPattern(); len(x.args) <= at {
		return nil
	}
	v, constant := constantOf(x.args[at], layout.KindString)
	flags, known := v.Text(), "cimnps"
	if x.op == "regexp_replace" {
		known += "g"
	}
	if !constant || strings.Trim(flags, known) != "" {
		return x.fail("needs constant flags among '%s', not %s", known, brief(x.args[at]))
	}
	args := slices.Clone(x.args[:at])
	if strings.Contains(flags, "g") {
		if args = append(args, textLiteral("g")); flags == "g" {
			return nil
		}
	}
	// Of two flags that contradict each other, the later holds.
	inline := ""
	if strings.LastIndex(flags, "i") > strings.LastIndex(flags, "c") {
		inline += "(?i)"
	}
	if strings.LastIndex(flags, "s") > strings.LastIndexAny(flags, "mnp") {
		inline += "(?s)"
	}
	if inline != "" {
		args[1] = x.wrappedPattern(inline, "")
	}
	return x.call(x.op, args...)
}

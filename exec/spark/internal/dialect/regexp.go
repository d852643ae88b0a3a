package dialect

import (
	"fmt"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// regexpCall needs constants: Java reads many of RE2's patterns otherwise, so each is parsed and written anew.
func (w *Writer) regexpCall(c *plan.Call) string {
	constants := make([]*plan.Literal, len(c.Args()))
	for i, arg := range c.Args()[1:] {
		l, constant := arg.(*plan.Literal)
		if !constant {
			return w.Refuse("%s with %v, which is not a constant,", c.Op(), arg)
		} else if l.Value().IsNull() {
			return cast("NULL", w.Type(c.Type()))
		}
		constants[i+1] = l
	}
	re, err := syntax.Parse(constants[1].Value().Text(), syntax.Perl)
	if err != nil {
		return w.Refuse("%s with the bad pattern %v", c.Op(), constants[1])
	}
	value, pattern, group := w.Expr(c.Args()[0]), javaPattern(re), int64(0)
	if c.Op() == "regexp_matches" {
		return call("regexp_like", value, Quote(pattern))
	}
	if len(constants) == 3 && c.Op() != "regexp_replace" {
		group = constants[2].Value().Int()
	}
	everyMatch := c.Op() != "regexp_extract" && (c.Op() != "regexp_replace" || len(constants) == 4)
	switch {
	case everyMatch && matchesEmpty(re) || hasEmptyLoop(re):
		// The two engines go on differently after an empty match.
		return w.Refuse("%s with the pattern %v, which repeats what may be empty,", c.Op(), constants[1])
	case c.Op() == "regexp_replace":
		return javaReplace(value, re, constants[2].Value().Text(), everyMatch)
	case c.Op() == "regexp_split_to_array":
		return call("split", value, Quote(pattern), "-1")
	case group < 0 || group > int64(re.MaxCap()) || everyMatch && group > 0 && !alwaysCaptures(re, int(group)):
		return w.Refuse("%s of group %d, which a match of %v may lack,", c.Op(), group, constants[1])
	}
	return call(string(c.Op()), value, Quote(pattern), fmt.Sprint(group))
}

// javaReplace captures what precedes the match and the match itself, as groups 1 and 2. Spark replaces every match,
// so only the first is replaced by tying the pattern to the start.
func javaReplace(value string, re *syntax.Regexp, replacement string, all bool) string {
	pieces, ok := function.Replacement(replacement, re.MaxCap())
	if !ok {
		return value
	}
	pattern, written := `\A((?s:.)*?)(`+javaPattern(re)+")", "$1"
	if all {
		pattern = "()(" + javaPattern(re) + ")"
	}
	for _, piece := range pieces {
		for _, r := range piece.Text {
			if r == '$' || r == '\\' || unicode.IsDigit(r) {
				written += `\`
			}
			written += string(r)
		}
		if piece.Group >= 0 {
			written += fmt.Sprint("$", piece.Group+2)
		}
	}
	return call("regexp_replace", value, Quote(pattern), Quote(written))
}

const wordCharacter = "[0-9A-Za-z_]"

var javaAtoms = map[syntax.Op]string{
	syntax.OpNoMatch: "(?!)", syntax.OpEmptyMatch: "(?:)", syntax.OpAnyChar: "(?s:.)", syntax.OpAnyCharNotNL: `[^\n]`,
	syntax.OpBeginText: `\A`, syntax.OpEndText: `\z`, syntax.OpBeginLine: `(?<![^\n])`, syntax.OpEndLine: `(?![^\n])`,
	syntax.OpWordBoundary:   strings.ReplaceAll("(?:(?<=w)(?!w)|(?<!w)(?=w))", "w", wordCharacter),
	syntax.OpNoWordBoundary: strings.ReplaceAll("(?:(?<=w)(?=w)|(?<!w)(?!w))", "w", wordCharacter),
}

// javaPattern spells out every class, so that nothing depends on Java's flags or its tables of Unicode.
func javaPattern(re *syntax.Regexp) string {
	parts := slice.Map(re.Sub, javaPattern)
	repeated := func(times string) string {
		if re.Flags&syntax.NonGreedy != 0 {
			times += "?"
		}
		if op := re.Sub[0].Op; op == syntax.OpCharClass || op == syntax.OpAnyCharNotNL || op == syntax.OpCapture {
			return parts[0] + times
		}
		return "(?:" + parts[0] + ")" + times
	}
	switch re.Op {
	case syntax.OpLiteral:
		for _, r := range re.Rune {
			alike := javaRune(r)
			if re.Flags&syntax.FoldCase != 0 {
				for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
					alike += javaRune(other)
				}
				alike = "[" + alike + "]"
			}
			parts = append(parts, alike)
		}
		return strings.Join(parts, "")
	case syntax.OpCharClass:
		for span := range slices.Chunk(re.Rune, 2) {
			parts = append(parts, javaRune(span[0])+"-"+javaRune(span[1]))
		}
		if len(parts) == 0 {
			return javaAtoms[syntax.OpNoMatch]
		}
		return "[" + strings.Join(parts, "") + "]"
	case syntax.OpCapture:
		return "(" + parts[0] + ")"
	case syntax.OpConcat:
		return strings.Join(parts, "")
	case syntax.OpAlternate:
		return "(?:" + strings.Join(parts, "|") + ")"
	case syntax.OpStar:
		return repeated("*")
	case syntax.OpPlus:
		return repeated("+")
	case syntax.OpQuest:
		return repeated("?")
	case syntax.OpRepeat:
		return repeated(strings.Replace(fmt.Sprintf("{%d,%d}", re.Min, re.Max), "-1", "", 1))
	}
	return javaAtoms[re.Op]
}

func javaRune(r rune) string {
	if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
		return string(r)
	}
	return fmt.Sprintf(`\x{%x}`, r)
}

func isOptional(re *syntax.Regexp) bool {
	return re.Op == syntax.OpStar || re.Op == syntax.OpQuest || re.Op == syntax.OpRepeat && re.Min == 0
}

func matchesEmpty(re *syntax.Regexp) bool {
	switch re.Op {
	case syntax.OpLiteral, syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL, syntax.OpNoMatch:
		return false
	case syntax.OpAlternate:
		return slices.ContainsFunc(re.Sub, matchesEmpty)
	}
	return isOptional(re) || !slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return !matchesEmpty(sub) })
}

func hasEmptyLoop(re *syntax.Regexp) bool {
	loops := re.Op == syntax.OpStar || re.Op == syntax.OpPlus || re.Op == syntax.OpRepeat
	return loops && matchesEmpty(re.Sub[0]) || slices.ContainsFunc(re.Sub, hasEmptyLoop)
}

func alwaysCaptures(re *syntax.Regexp, group int) bool {
	return re.Op == syntax.OpCapture && re.Cap == group ||
		re.Op != syntax.OpAlternate && !isOptional(re) && slices.ContainsFunc(re.Sub, func(sub *syntax.Regexp) bool { return alwaysCaptures(sub, group) })
}

package eval

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
)

// A pattern is the stretches between the % signs of a like. The first must match at the start and the last at
// the end. Each of the others is best matched as early as it can be, so nothing is ever tried twice.
type pattern []stretch

// A stretch is literal texts with one _ between each and the next.
type stretch []string

func like(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
	values, patterns := textsOf(args[0]), textsOf(args[1])
	escapes := texts{offsets: []int32{0, 0}}
	if len(args) == 3 {
		escapes = textsOf(args[2])
	}
	var p pattern
	var source, escape string
	varies, kept := patterns.mask|escapes.mask != 0, 0
	for _, r := range rows {
		i := int(r)
		if p == nil || varies && (patterns.at(i) != source || escapes.at(i) != escape) {
			var err error
			source, escape = patterns.at(i), escapes.at(i)
			if p, err = parsePattern(source, escape); err != nil {
				return nil, err
			}
		}
		rows[kept] = r
		kept += bit(p.matches(values.at(i)) == want)
	}
	return rows[:kept], nil
}

func parsePattern(source, escape string) (pattern, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, fmt.Errorf("the escape of like must be one character, not %s", text.Quote(escape))
	}
	var p pattern
	var current stretch
	var literal []byte
	for rest := source; rest != ""; {
		var escaped bool
		if escape != "" {
			rest, escaped = strings.CutPrefix(rest, escape)
		}
		if rest == "" {
			return nil, fmt.Errorf("the like pattern %s ends with its escape character", text.Quote(source))
		}
		_, size := utf8.DecodeRuneInString(rest)
		if escaped || rest[0] != '_' && rest[0] != '%' {
			literal = append(literal, rest[:size]...)
		} else {
			current, literal = append(current, string(literal)), literal[:0]
			if rest[0] == '%' {
				p, current = append(p, current), nil
			}
		}
		rest = rest[size:]
	}
	return append(p, append(current, string(literal))), nil
}

func (p pattern) matches(s string) bool {
	s, ok := p[0].cutPrefix(s)
	if !ok || len(p) == 1 {
		return ok && s == ""
	}
	s, ok = p[len(p)-1].cutSuffix(s)
	for i := 1; ok && i < len(p)-1; i++ {
		s, ok = p[i].cutFirst(s)
	}
	return ok
}

func (st stretch) cutPrefix(s string) (rest string, ok bool) {
	s, ok = strings.CutPrefix(s, st[0])
	for i := 1; ok && i < len(st); i++ {
		_, size := utf8.DecodeRuneInString(s)
		s, ok = strings.CutPrefix(s[size:], st[i])
		ok = ok && size > 0
	}
	return s, ok
}

func (st stretch) cutSuffix(s string) (rest string, ok bool) {
	s, ok = strings.CutSuffix(s, st[len(st)-1])
	for i := len(st) - 2; ok && i >= 0; i-- {
		_, size := utf8.DecodeLastRuneInString(s)
		s, ok = strings.CutSuffix(s[:len(s)-size], st[i])
		ok = ok && size > 0
	}
	return s, ok
}

// cutFirst returns what follows the first match in s.
func (st stretch) cutFirst(s string) (rest string, ok bool) {
	for {
		at := strings.Index(s, st[0])
		if at < 0 {
			return "", false
		}
		if rest, ok = st.cutPrefix(s[at:]); ok || at == len(s) {
			return rest, ok
		}
		_, size := utf8.DecodeRuneInString(s[at:])
		s = s[at+size:]
	}
}

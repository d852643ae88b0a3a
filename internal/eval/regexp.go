package eval

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/text"
)

// patterns holds the last regular expression that one call compiled, which is usually its only one.
type patterns struct{ last atomic.Pointer[regexp.Regexp] }

func (p *patterns) compile(source string) (*regexp.Regexp, error) {
	if re := p.last.Load(); re != nil && re.String() == source {
		return re, nil
	}
	re, err := regexp.Compile(strings.Clone(source))
	if bad, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("cannot read the pattern %s: %s", text.Quote(source), bad.Code)
	}
	p.last.Store(re)
	return re, err
}

func (p *patterns) matches(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
	s, sources, kept := textsOf(args[0]), textsOf(args[1]), 0
	for _, r := range rows {
		re, err := p.compile(sources.at(int(r)))
		if err != nil {
			return nil, err
		}
		rows[kept] = r
		kept += bit(re.MatchString(s.at(int(r))) == want)
	}
	return rows[:kept], nil
}

// eachMatchedText is eachText for a function of a text and its pattern.
func (p *patterns) eachMatchedText(c *call, appendRow func(dst []byte, re *regexp.Regexp, s string, row int) ([]byte, error)) (arrow.Array, error) {
	s, sources := textsOf(c.args[0]), textsOf(c.args[1])
	var failure error
	result, err := eachText(c, func(dst []byte, i int) []byte {
		var re *regexp.Regexp
		if failure == nil {
			re, failure = p.compile(sources.at(i))
		}
		if failure == nil {
			dst, failure = appendRow(dst, re, s.at(i), i)
		}
		return dst
	})
	if failure != nil && err == nil {
		result.Release()
		return nil, failure
	}
	return result, err
}

// group returns a group of a match, or false if it took no part or there is none such.
func group(s string, match []int, n int64) (string, bool) {
	if n < 0 || n >= int64(len(match)/2) || match[2*n] < 0 {
		return "", false
	}
	return s[match[2*n]:match[2*n+1]], true
}

func groupNumbers(c *call) ([]int64, int) {
	if len(c.args) < 3 {
		return []int64{0}, 0
	}
	return operand[int64](c.args[2])
}

func (p *patterns) replace(c *call) (arrow.Array, error) {
	news, most := textsOf(c.args[2]), 1
	if len(c.args) == 4 {
		most = -1
	}
	return p.eachMatchedText(c, func(dst []byte, re *regexp.Regexp, s string, i int) ([]byte, error) {
		matches := re.FindAllStringSubmatchIndex(s, most)
		if matches == nil {
			return append(dst, s...), nil
		}
		pieces, ok := function.Replacement(news.at(i), re.NumSubexp())
		limit, done := len(dst)+len(s)+maxGrowth, 0
		for k := 0; ok && k < len(matches); k++ {
			dst, done = append(dst, s[done:matches[k][0]]...), matches[k][1]
			for _, piece := range pieces {
				matched, _ := group(s, matches[k], int64(piece.Group))
				if dst = append(append(dst, piece.Text...), matched...); len(dst) > limit {
					return dst, errGrowth
				}
			}
		}
		return append(dst, s[done:]...), nil
	})
}

func (p *patterns) extract(c *call) (arrow.Array, error) {
	groups, mask := groupNumbers(c)
	return p.eachMatchedText(c, func(dst []byte, re *regexp.Regexp, s string, i int) ([]byte, error) {
		matched, _ := group(s, re.FindStringSubmatchIndex(s), groups[i&mask])
		return append(dst, matched...), nil
	})
}

func (p *patterns) extractAll(c *call) (arrow.Array, error) {
	s, sources := textsOf(c.args[0]), textsOf(c.args[1])
	groups, mask := groupNumbers(c)
	return eachTextList(c, func(i int, parts *array.StringBuilder) error {
		re, err := p.compile(sources.at(i))
		if err != nil {
			return err
		}
		for _, match := range re.FindAllStringSubmatchIndex(s.at(i), -1) {
			if matched, ok := group(s.at(i), match, groups[i&mask]); ok {
				parts.Append(matched)
			} else {
				parts.AppendNull()
			}
		}
		return nil
	})
}

func (p *patterns) split(c *call) (arrow.Array, error) {
	s, sources := textsOf(c.args[0]), textsOf(c.args[1])
	return eachTextList(c, func(i int, parts *array.StringBuilder) error {
		re, err := p.compile(sources.at(i))
		if err == nil && s.at(i) == "" {
			parts.Append("")
		} else if err == nil {
			parts.AppendValues(re.Split(s.at(i), -1), nil)
		}
		return err
	})
}

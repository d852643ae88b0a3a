package eval

import (
	"encoding/hex"
	"hash"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

func characters(s string) int64 { return int64(utf8.RuneCountInString(s)) }

func trimming(trim func(s, cutset string) string) kernel {
	return func(c *call) (arrow.Array, error) {
		s, cutsets := textsOf(c.args[0]), textsOf(c.args[len(c.args)-1])
		if len(c.args) == 2 {
			return eachText(c, func(dst []byte, i int) []byte { return append(dst, trim(s.at(i), cutsets.at(i))...) })
		}
		return eachText(c, func(dst []byte, i int) []byte {
			text := trim(s.at(i), " ")
			if text != "" && text[0]|text[len(text)-1] >= utf8.RuneSelf {
				text = trim(text, function.Spaces)
			}
			return append(dst, text...)
		})
	}
}

func left(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	counts, mask := operand[int64](c.args[1])
	return eachText(c, func(dst []byte, i int) []byte {
		text, n := s.at(i), counts[i&mask]
		if n < 0 {
			n += characters(text)
		}
		return append(dst, text[:skip(text, n)]...)
	})
}

func right(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	counts, mask := operand[int64](c.args[1])
	return eachText(c, func(dst []byte, i int) []byte {
		text, n := s.at(i), max(counts[i&mask], -maxOffset)
		if n >= 0 {
			n -= max(characters(text), n)
		}
		return append(dst, text[skip(text, -n):]...)
	})
}

func padding(before bool) kernel {
	return func(c *call) (arrow.Array, error) {
		s, pads := textsOf(c.args[0]), textsOf(c.args[2])
		lengths, mask := operand[int64](c.args[1])
		missing := func(i int) int64 { return max(lengths[i&mask], 0) - characters(s.at(i)) }
		for i := range c.rows {
			if !c.isNull(i) && pads.at(i) == "" && missing(i) > 0 {
				return nil, rowError{undefined, i}
			}
		}
		growth := func(i int) (int64, int) { return missing(i) / max(characters(pads.at(i)), 1), len(pads.at(i)) }
		return eachGrownText(c, growth, func(dst []byte, i int) []byte {
			text, pad, n := s.at(i), pads.at(i), missing(i)
			if n <= 0 {
				return append(dst, text[:skip(text, lengths[i&mask])]...)
			}
			if !before {
				dst, text = append(dst, text...), ""
			}
			each := characters(pad)
			return append(append(appendCopies(dst, pad, n/each), pad[:skip(pad, n%each)]...), text...)
		})
	}
}

func appendCopies(dst []byte, s string, n int64) []byte {
	for ; n > 0 && s != ""; n-- {
		dst = append(dst, s...)
	}
	return dst
}

func repeat(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	counts, mask := operand[int64](c.args[1])
	return eachGrownText(c, func(i int) (int64, int) { return max(counts[i&mask], 0) - 1, len(s.at(i)) },
		func(dst []byte, i int) []byte { return appendCopies(dst, s.at(i), counts[i&mask]) })
}

func reverse(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	return eachText(c, func(dst []byte, i int) []byte {
		for text := s.at(i); text != ""; {
			_, size := utf8.DecodeLastRuneInString(text)
			dst, text = append(dst, text[len(text)-size:]...), text[:len(text)-size]
		}
		return dst
	})
}

func replace(c *call) (arrow.Array, error) {
	s, olds, news := textsOf(c.args[0]), textsOf(c.args[1]), textsOf(c.args[2])
	growth := func(i int) (int64, int) {
		if added := len(news.at(i)) - len(olds.at(i)); added > 0 && olds.at(i) != "" {
			return int64(strings.Count(s.at(i), olds.at(i))), added
		}
		return 0, 0
	}
	return eachGrownText(c, growth, func(dst []byte, i int) []byte {
		for text, old := s.at(i), olds.at(i); ; {
			before, after, found := strings.Cut(text, old)
			if !found || old == "" {
				return append(dst, text...)
			}
			dst, text = append(append(dst, before...), news.at(i)...), after
		}
	})
}

func translate(c *call) (arrow.Array, error) {
	s, froms, tos := textsOf(c.args[0]), textsOf(c.args[1]), textsOf(c.args[2])
	var table map[rune]rune // -1 drops a character
	return eachText(c, func(dst []byte, i int) []byte {
		if table == nil || froms.mask|tos.mask != 0 {
			table = map[rune]rune{}
			to := []rune(tos.at(i))
			for k, r := range slices.Backward([]rune(froms.at(i))) {
				if table[r] = -1; k < len(to) {
					table[r] = to[k]
				}
			}
		}
		for _, r := range s.at(i) {
			if other, changes := table[r]; !changes {
				dst = utf8.AppendRune(dst, r)
			} else if other >= 0 {
				dst = utf8.AppendRune(dst, other)
			}
		}
		return dst
	})
}

func strpos(c *call) (arrow.Array, error) {
	s, parts := textsOf(c.args[0]), textsOf(c.args[1])
	return eachRow(c, func(i int) (int32, fault) {
		before, _, found := strings.Cut(s.at(i), parts.at(i))
		if !found {
			return 0, fine
		}
		return int32(characters(before) + 1), fine
	})
}

// splitPart takes an empty separator to stand between characters.
func splitPart(c *call) (arrow.Array, error) {
	s, separators := textsOf(c.args[0]), textsOf(c.args[1])
	positions, mask := operand[int64](c.args[2])
	return eachText(c, func(dst []byte, i int) []byte {
		text, separator, n := s.at(i), separators.at(i), positions[i&mask]
		if n < 0 && separator == "" {
			n += characters(text) + 1
		} else if n < 0 {
			n += int64(strings.Count(text, separator)) + 2
		}
		if n < 1 {
			return dst
		}
		for part := range strings.SplitSeq(text, separator) {
			if n--; n == 0 {
				return append(dst, part...)
			}
		}
		return dst
	})
}

func stringSplit(c *call) (arrow.Array, error) {
	s, separators := textsOf(c.args[0]), textsOf(c.args[1])
	return eachTextList(c, func(i int, parts *array.StringBuilder) error {
		if s.at(i) == "" {
			parts.Append("")
			return nil
		}
		for part := range strings.SplitSeq(s.at(i), separators.at(i)) {
			parts.Append(part)
		}
		return nil
	})
}

func concatWith(c *call) (arrow.Array, error) {
	if isAllNull(c.args[0]) {
		return column.Nulls(c.mem, c.typ, 1), nil
	}
	c.takeNulls(c.args[0])
	separators, parts, nulls := textsOf(c.args[0]), make([]texts, len(c.args)-1), make([]keys.Validity, len(c.args)-1)
	for k, arg := range c.args[1:] {
		parts[k], nulls[k] = textsOf(arg), keys.ValidityOf(arg)
	}
	growth := func(i int) (int64, int) {
		total, largest := 0, len(separators.at(i))
		for k := range parts {
			total, largest = total+len(separators.at(i))+len(parts[k].at(i)), max(largest, len(parts[k].at(i)))
		}
		return 1, total - largest
	}
	return eachGrownText(c, growth, func(dst []byte, i int) []byte {
		separator := ""
		for k := range parts {
			if !nulls[k].IsNull(i & parts[k].mask) {
				dst, separator = append(append(dst, separator...), parts[k].at(i)...), separators.at(i)
			}
		}
		return dst
	})
}

func ascii(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	return eachRow(c, func(i int) (int32, fault) {
		r, size := utf8.DecodeRuneInString(s.at(i))
		return r * int32(bit(size > 0)), fine
	})
}

func chr(c *call) (arrow.Array, error) {
	points := keys.Values[int64](c.args[0])
	for i, point := range points {
		if !c.isNull(i) && (int64(rune(point)) != point || !utf8.ValidRune(rune(point))) {
			return nil, rowError{undefined, i}
		}
	}
	return eachText(c, func(dst []byte, i int) []byte { return utf8.AppendRune(dst, rune(points[i])) })
}

func digest(start func() hash.Hash) kernel {
	return func(c *call) (arrow.Array, error) {
		s, h := keys.StringsOf(c.args[0]), start()
		var sum []byte
		return eachText(c, func(dst []byte, i int) []byte {
			h.Reset()
			h.Write(s.Data[s.Offsets[i]:s.Offsets[i+1]])
			sum = h.Sum(sum[:0])
			return hex.AppendEncode(dst, sum)
		})
	}
}

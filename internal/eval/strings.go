package eval

import (
	"slices"
	"strings"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// texts reads a string or binary argument without copying.
type texts struct {
	offsets []int32
	data    string
	mask    int
}

func textsOf(arr arrow.Array) texts {
	s := keys.StringsOf(arr)
	return texts{s.Offsets, unsafe.String(unsafe.SliceData(s.Data), len(s.Data)), maskOf(arr)}
}

func (t *texts) at(row int) string {
	row &= t.mask
	return t.data[t.offsets[row]:t.offsets[row+1]]
}

// eachText builds a string result from a function that appends each row that is not null.
func eachText(c *call, appendRow func(dst []byte, row int) []byte) (arrow.Array, error) {
	offsetBuf, offsets := newValues[int32](c.mem, c.rows+1)
	data := make([]byte, 0, 8*c.rows)
	offsets[0] = 0
	for i := range c.rows {
		if !c.isNull(i) {
			if data = appendRow(data, i); len(data) > maxOffset {
				offsetBuf.Release()
				return nil, column.ErrTooLarge
			}
		}
		offsets[i+1] = int32(len(data))
	}
	dataBuf, bytes := newValues[byte](c.mem, len(data))
	copy(bytes, data)
	return c.result(offsetBuf, dataBuf), nil
}

func textTest(op plan.Op) test {
	holds := strings.Contains
	switch op {
	case plan.OpStartsWith:
		holds = strings.HasPrefix
	case plan.OpEndsWith:
		holds = strings.HasSuffix
	}
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		a, b := textsOf(args[0]), textsOf(args[1])
		return keepIf(rows, want, func(i int) bool { return holds(a.at(i), b.at(i)) }), nil
	}
}

func substring(c *call) (arrow.Array, error) {
	s := textsOf(c.args[0])
	starts, ms := operand[int64](c.args[1])
	counts, mc := []int64{maxOf[int64]()}, 0
	if len(c.args) == 3 {
		counts, mc = operand[int64](c.args[2])
	}
	return eachText(c, func(dst []byte, i int) []byte {
		text, start, count := s.at(i), starts[i&ms], max(counts[i&mc], 0)
		if start > 0 {
			start--
		} else if start < 0 {
			// Characters counted before the text's beginning use up the count, if there is one.
			if start += int64(utf8.RuneCountInString(text)); start < 0 && len(c.args) == 3 {
				count += start
			}
		}
		text = text[skip(text, start):]
		return append(dst, text[:skip(text, count)]...)
	})
}

// skip returns the length in bytes of the first n characters of s, or of all if it has fewer.
func skip(s string, n int64) int {
	if n >= int64(len(s)) {
		return len(s)
	}
	for at := range s {
		if n--; n < 0 {
			return at
		}
	}
	return len(s)
}

func length(c *call) (arrow.Array, error) {
	if list, ok := c.args[0].(array.ListLike); ok {
		return eachRow(c, func(i int) (int32, fault) {
			from, to := list.ValueOffsets(i)
			return int32(to - from), fine
		})
	}
	s := textsOf(c.args[0])
	if c.args[0].DataType().ID() == arrow.BINARY {
		return eachRow(c, func(i int) (int32, fault) { return int32(len(s.at(i))), fine })
	}
	return eachRow(c, func(i int) (int32, fault) { return int32(utf8.RuneCountInString(s.at(i))), fine })
}

func lower(c *call) (arrow.Array, error) { return changeCase(c, 'A', strings.ToLower) }
func upper(c *call) (arrow.Array, error) { return changeCase(c, 'a', strings.ToUpper) }

// changeCase flips the 26 ASCII letters from first on, and leaves a text with other characters to change.
func changeCase(c *call, first byte, change func(string) string) (arrow.Array, error) {
	s := textsOf(c.args[0])
	return eachText(c, func(dst []byte, i int) []byte {
		text, start := s.at(i), len(dst)
		dst = slices.Grow(dst, len(text))[:start+len(text)]
		var all byte
		for k := range len(text) {
			all |= text[k]
			dst[start+k] = text[k] ^ byte(bit(text[k]-first < 26)<<5)
		}
		if all >= utf8.RuneSelf {
			return append(dst[:start], change(text)...)
		}
		return dst
	})
}

// concat knows its size beforehand, as a chain of them can double it at every step.
func concat(c *call) (arrow.Array, error) {
	parts, sizes := make([]texts, len(c.args)), make([]int64, len(c.args))
	for k, arg := range c.args {
		parts[k] = textsOf(arg)
		sizes[k] = int64(parts[k].offsets[arg.Len()]-parts[k].offsets[0]) * int64(c.rows/arg.Len())
	}
	size, err := combinedSize(sizes, c.rows)
	if err != nil {
		return nil, err
	}
	offsetBuf, offsets := newValues[int32](c.mem, c.rows+1)
	dataBuf, data := newValues[byte](c.mem, size)
	offsets[0], size = 0, 0
	for i := range c.rows {
		for k := range parts {
			size += copy(data[size:], parts[k].at(i))
		}
		offsets[i+1] = int32(size)
	}
	return c.result(offsetBuf, dataBuf), nil
}

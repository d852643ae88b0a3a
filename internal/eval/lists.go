package eval

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// lists reads a list or map argument.
type lists struct {
	array.ListLike
	mask int
}

func listsOf(arr arrow.Array) lists { return lists{arr.(array.ListLike), maskOf(arr)} }

// at returns where a row's elements start, and how many it has.
func (l lists) at(row int) (start, count int64) {
	start, end := l.ValueOffsets(row & l.mask)
	return start, end - start
}

// picked takes a row of values for each row of the call; -1 gives a null.
func (c *call) picked(values arrow.Array, pick func(row int) int64) (arrow.Array, error) {
	rows := c.validRows()
	for i, valid := range rows {
		if valid >= 0 {
			rows[i] = int32(pick(i))
		}
	}
	return column.TryTake(c.mem, values, rows)
}

// fromStart makes a position that counts back from the end count from 1.
func fromStart(position, count int64) int64 {
	if position < 0 {
		return position + count + 1
	}
	return position
}

func elementAt(c *call) (arrow.Array, error) {
	l := listsOf(c.args[0])
	positions, mask := operand[int64](c.args[1])
	return c.picked(l.ListValues(), func(i int) int64 {
		start, count := l.at(i)
		if n := fromStart(positions[i&mask], count); n >= 1 && n <= count {
			return start + n - 1
		}
		return -1
	})
}

func listSlice(c *call) (arrow.Array, error) {
	l := listsOf(c.args[0])
	firsts, mf := operand[int64](c.args[1])
	lasts, ml := operand[int64](c.args[2])
	buf, offsets := newValues[int32](c.mem, c.rows+1)
	defer buf.Release()
	var rows []int32
	offsets[0] = 0
	for i := range c.rows {
		if !c.isNull(i) {
			start, count := l.at(i)
			for n := max(fromStart(firsts[i&mf], count), 1); n <= min(fromStart(lasts[i&ml], count), count); n++ {
				rows = append(rows, int32(start+n-1))
			}
		}
		if offsets[i+1] = int32(len(rows)); len(rows) > maxOffset {
			return nil, column.ErrTooLarge
		}
	}
	elements, err := column.TryTake(c.mem, l.ListValues(), rows)
	if err != nil {
		return nil, err
	}
	defer elements.Release()
	return c.nested([]*memory.Buffer{buf}, elements), nil
}

// searcher returns a function that finds the call's second argument among the elements of its first, or gives -1.
func searcher(c *call, elements arrow.Array) (func(row int) int64, error) {
	l, mask := listsOf(c.args[0]), maskOf(c.args[1])
	compare, err := keys.NewColumnComparator(elements, c.args[1], keys.Order{})
	return func(i int) int64 {
		start, count := l.at(i)
		for at := start; at < start+count; at++ {
			if compare(int(at), i&mask) == 0 {
				return at
			}
		}
		return -1
	}, err
}

func listContains(c *call) (arrow.Array, error) {
	find, err := searcher(c, listsOf(c.args[0]).ListValues())
	if err != nil {
		return nil, err
	}
	return c.trueAt(keepIf(allRows(c.rows), true, func(i int) bool { return !c.isNull(i) && find(i) >= 0 })), nil
}

func mapValue(c *call) (arrow.Array, error) {
	m := c.args[0].(*array.Map)
	find, err := searcher(c, m.Keys())
	if err != nil {
		return nil, err
	}
	return c.picked(m.Items(), find)
}

func joinList(c *call) (arrow.Array, error) {
	l, separators := listsOf(c.args[0]), textsOf(c.args[1])
	elements, nulls := textsOf(l.ListValues()), keys.ValidityOf(l.ListValues())
	growth := func(i int) (int64, int) {
		_, count := l.at(i)
		return count - 1, len(separators.at(i))
	}
	return eachGrownText(c, growth, func(dst []byte, i int) []byte {
		start, count := l.at(i)
		separator := ""
		for at := int(start); at < int(start+count); at++ {
			if !nulls.IsNull(at) {
				dst, separator = append(append(dst, separator...), elements.at(at)...), separators.at(i)
			}
		}
		return dst
	})
}

// eachTextList builds a list of strings from a function that appends the elements of each row that is not null.
func eachTextList(c *call, appendRow func(row int, parts *array.StringBuilder) error) (arrow.Array, error) {
	parts := array.NewStringBuilder(c.mem)
	defer parts.Release()
	buf, offsets := newValues[int32](c.mem, c.rows+1)
	defer buf.Release()
	offsets[0] = 0
	for i := range c.rows {
		if !c.isNull(i) {
			if err := appendRow(i, parts); err != nil {
				return nil, err
			}
		}
		if offsets[i+1] = int32(parts.Len()); max(parts.Len(), parts.DataLen()) > maxOffset {
			return nil, column.ErrTooLarge
		}
	}
	elements := parts.NewArray()
	defer elements.Release()
	return c.nested([]*memory.Buffer{buf}, elements), nil
}

// extreme is greatest or least. It skips nulls, and keeps the first of equal values.
func extreme(greatest bool) kernel {
	return func(c *call) (arrow.Array, error) {
		all, err := column.Concat(c.mem, c.args)
		if err != nil {
			return nil, err
		}
		defer all.Release()
		compare, err := keys.NewColumnComparator(all, all, keys.Order{Descending: greatest})
		if err != nil {
			return nil, err
		}
		best, start := make([]int32, c.rows), 0
		for _, arg := range c.args {
			mask := maskOf(arg)
			for i := range best {
				if at := start + i&mask; start == 0 || compare(at, int(best[i])) < 0 {
					best[i] = int32(at)
				}
			}
			start += arg.Len()
		}
		return column.TryTake(c.mem, all, best)
	}
}

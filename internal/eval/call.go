package eval

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A call is one run of a kernel. Each argument has the call's rows, or one row that stands for all.
type call struct {
	mem   memory.Allocator
	typ   arrow.DataType
	args  []arrow.Array
	rows  int
	valid *memory.Buffer // the result's null bitmap; nil if no row is null
}

// apply runs a kernel. The result of a strict one is null wherever an argument is.
func apply(mem memory.Allocator, run kernel, t arrow.DataType, args []arrow.Array, strict bool) (arrow.Array, error) {
	c := &call{mem: mem, typ: t, args: args, rows: 1}
	defer c.release()
	for _, arg := range args {
		c.rows = max(c.rows, arg.Len())
		if strict && isAllNull(arg) {
			return column.Nulls(mem, t, 1), nil
		}
	}
	if strict {
		for _, arg := range args {
			c.takeNulls(arg)
		}
	}
	return run(c)
}

func (c *call) release() {
	if c.valid != nil {
		c.valid.Release()
	}
}

func (c *call) takeNulls(arg arrow.Array) {
	if !keys.ValidityOf(arg).HasNulls() {
		return
	}
	bits, offset := arg.NullBitmapBytes(), arg.Data().Offset()
	if c.valid == nil {
		c.valid = newBitmap(c.mem, c.rows)
		bitutil.CopyBitmap(bits, offset, c.rows, c.valid.Bytes(), 0)
		return
	}
	both := newBitmap(c.mem, c.rows)
	bitutil.BitmapAnd(c.valid.Bytes(), bits, 0, int64(offset), both.Bytes(), 0, int64(c.rows))
	c.valid.Release()
	c.valid = both
}

func (c *call) setNull(row int) {
	if c.valid == nil {
		c.valid = newBitmap(c.mem, c.rows)
		bitutil.SetBitsTo(c.valid.Bytes(), 0, int64(c.rows), true)
	}
	bitutil.ClearBit(c.valid.Bytes(), row)
}

func (c *call) isNull(row int) bool {
	return c.valid != nil && bitutil.BitIsNotSet(c.valid.Bytes(), row)
}

// result takes over the buffers that follow the null bitmap, and returns them as an array.
func (c *call) result(buffers ...*memory.Buffer) arrow.Array {
	defer releaseAll(buffers)
	return c.nested(buffers)
}

// nested returns an array that shares its buffers and children.
func (c *call) nested(buffers []*memory.Buffer, children ...arrow.Array) arrow.Array {
	nulls := 0
	if c.valid != nil {
		nulls = c.rows - bitutil.CountSetBits(c.valid.Bytes(), 0, c.rows)
	}
	var childData []arrow.ArrayData
	for _, child := range children {
		childData = append(childData, child.Data())
	}
	data := array.NewData(c.typ, c.rows, append([]*memory.Buffer{c.valid}, buffers...), childData, nulls, 0)
	defer data.Release()
	return array.MakeFromData(data)
}

// newValues allocates n values, whose content is undefined.
func newValues[T arrow.FixedWidthType](mem memory.Allocator, n int) (*memory.Buffer, []T) {
	if n == 0 {
		return memory.NewBufferBytes([]byte{}), nil
	}
	var v T
	buf := recycle.Buffer(mem, n*int(unsafe.Sizeof(v)))
	return buf, arrow.GetData[T](buf.Bytes())
}

func newBitmap(mem memory.Allocator, n int) *memory.Buffer {
	buf, bits := newValues[byte](mem, (n+7)/8)
	clear(bits)
	return buf
}

// maskOf gives the mask m for which row i of an argument is at index i&m.
func maskOf(arr arrow.Array) int { return -bit(arr.Len() != 1) }

func operand[T arrow.FixedWidthType](arr arrow.Array) (values []T, mask int) {
	return keys.Values[T](arr), maskOf(arr)
}

func isAllNull(arr arrow.Array) bool {
	return arr.DataType().ID() == arrow.NULL || arr.Len() == 1 && keys.ValidityOf(arr).IsNull(0)
}

func retained(arr arrow.Array) arrow.Array {
	arr.Retain()
	return arr
}

func releaseAll[T interface{ Release() }](all []T) {
	for _, one := range all {
		one.Release()
	}
}

// unchanged is the kernel of an operation that does nothing to its first argument.
func unchanged(c *call) (arrow.Array, error) { return retained(c.args[0]), nil }

func broadcast(mem memory.Allocator, arr arrow.Array, rows int) (arrow.Array, error) {
	if arr.Len() == rows {
		return retained(arr), nil
	}
	return column.TryTake(mem, arr, make([]int32, rows))
}

func broadcastAll(mem memory.Allocator, arrs []arrow.Array, rows int) ([]arrow.Array, error) {
	full := make([]arrow.Array, len(arrs))
	for i, arr := range arrs {
		var err error
		if full[i], err = broadcast(mem, arr, rows); err != nil {
			releaseAll(full[:i])
			return nil, err
		}
	}
	return full, nil
}

// A fault is why an operation has no result for some values.
type fault uint8

const (
	fine fault = iota
	overflow
	divisionByZero
	malformed
	undefined
)

func overflowIf(b bool) fault { return fault(bit(b)) }

// rowError is a fault at one row of a call, which explain puts into words.
type rowError struct {
	fault fault
	row   int
}

func (e rowError) Error() string { return fmt.Sprintf("row %d has no result", e.row) }

// eachRow builds a fixed-width result from a function of each row that is not null.
func eachRow[R arrow.FixedWidthType](c *call, f func(row int) (R, fault)) (arrow.Array, error) {
	buf, out := newValues[R](c.mem, c.rows)
	for i := range out {
		var v R
		if !c.isNull(i) {
			var problem fault
			if v, problem = f(i); problem != fine {
				buf.Release()
				return nil, rowError{problem, i}
			}
		}
		out[i] = v
	}
	return c.result(buf), nil
}

func unary[A, R arrow.FixedWidthType](f func(A) (R, fault)) kernel {
	return func(c *call) (arrow.Array, error) {
		a := keys.Values[A](c.args[0])
		return eachRow(c, func(i int) (R, fault) { return f(a[i]) })
	}
}

func pairwise[A, B, R arrow.FixedWidthType](f func(A, B) (R, fault)) kernel {
	return func(c *call) (arrow.Array, error) {
		a, ma := operand[A](c.args[0])
		b, mb := operand[B](c.args[1])
		return eachRow(c, func(i int) (R, fault) { return f(a[i&ma], b[i&mb]) })
	}
}

// explain names the values on which n failed, and n itself.
func explain(err error, n *node, args []arrow.Array) error {
	var at rowError
	if errors.As(err, &at) {
		values := make([]string, len(args))
		for i, arg := range args {
			values[i] = quoted(arg, at.row&maskOf(arg))
		}
		spelled := string(n.op) + "(" + strings.Join(values, ", ") + ")"
		if len(n.op) == 1 {
			spelled = strings.Join(values, " "+string(n.op)+" ")
		}
		switch at.fault {
		case divisionByZero:
			err = fmt.Errorf("division by zero: %s", spelled)
		case undefined:
			err = fmt.Errorf("%s is undefined", spelled)
		default:
			err = fmt.Errorf("overflow: %s does not fit %s", spelled, plan.TypeName(n.typ))
		}
	}
	if len(plan.ColumnsOf(n.expr)) == 0 {
		return err
	}
	return fmt.Errorf("%w, in %s", err, text.Escape(text.Shorten(n.expr.String(), 120)))
}

// quoted gives a value as messages show it.
func quoted(arr arrow.Array, row int) string {
	s := text.Escape(text.Shorten(Text(arr, row), 80))
	if arr.DataType().ID() == arrow.STRING {
		return "'" + s + "'"
	}
	return s
}

package hash

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// A kind is a way of hashing that several Arrow types share.
type kind uint8

const (
	kindNothing     kind = iota // adds nothing to any hash
	kindInt                     // 4 bytes, as stored
	kindLong                    // 8 bytes, as stored
	kindToInt                   // 4 bytes, once converted
	kindToLong                  // 8 bytes, once converted
	kindString                  // bytes between 32-bit offsets
	kindLargeString             // bytes between 64-bit offsets
	kindStringView
	kindFixedBytes
	kindBigInteger // the shortest big-endian two's complement
	kindStruct
	kindList
	kindListView
	kindFixedList
	kindDictionary
	kindRunEnd
)

// A node is an array with its type resolved, its slice offset applied and the sizes
// of its buffers checked, so that elements 0 to length-1 can be read without more checks.
// Offsets and indices are checked as they are used.
type node struct {
	kind   kind
	id     arrow.Type // of what is in values
	typ    arrow.DataType
	length int
	valid  bitmap // without bytes if nothing is null

	values  []byte           // fixed-width values, offsets, views, dictionary indices or run ends
	width   int              // bytes in each of those, or elements in a fixed-size list
	data    []byte           // the bytes of strings, or the sizes of list views
	buffers []*memory.Buffer // the bytes of string views
	offset  int              // where a boolean or run-end array starts
	scale   int64            // the factor from the unit of a time to that of Spark; see rescale

	mean     int       // see meanLength
	upcoming []byte    // the part of data to bring into the cache during the next pass
	cache    *bitCache // for valid; kept from one call to the next

	child *node // elements, values, or the first field
	next  *node // the next field

	fields []plainField // of a struct, if all are plain
}

// A tree hands out nodes, and reuses them from one call to the next.
type tree struct {
	nodes  []*node
	used   int
	fields []plainField
}

func (t *tree) add() *node {
	if t.used == len(t.nodes) {
		t.nodes = append(t.nodes, &node{cache: new(bitCache)})
	}
	t.used++
	return t.nodes[t.used-1]
}

// reset lets go of the caller's buffers.
func (t *tree) reset() {
	for _, n := range t.nodes[:t.used] {
		*n = node{cache: n.cache}
	}
	clear(t.fields)
	t.used, t.fields = 0, t.fields[:0]
}

func (n *node) malformed(format string, args ...any) error {
	return fmt.Errorf("malformed %s array: %s", n.typ, fmt.Sprintf(format, args...))
}

// describe returns the node for length elements of an array, from element skip on.
// It reads only array.Data, because the typed arrays fill caches without a lock.
func (t *tree) describe(arrayData arrow.ArrayData, skip, length int) (*node, error) {
	d, _ := arrayData.(*array.Data)
	if d == nil {
		return nil, errMissingArray
	}
	n := t.add()
	n.typ, n.length = d.DataType(), length
	n.id = n.typ.ID()
	if length < 0 || d.Offset() < 0 || d.Offset() > math.MaxInt-d.Len() {
		return nil, n.malformed("its offset is %d and its length %d", d.Offset(), d.Len())
	}
	if length > 0 && skip > d.Len()-length {
		return nil, n.malformed("it has %d elements, but its parent needs %d from element %d on", d.Len(), length, skip)
	}
	w := window{d, d.Offset() + skip}
	if d.NullN() != 0 && n.id != arrow.NULL && n.id != arrow.RUN_END_ENCODED && len(w.buffer(0)) > 0 {
		n.valid = bitmap{w.buffer(0), w.first}
		if err := n.checkBits(n.valid); err != nil {
			return nil, err
		}
	}
	switch n.id {
	case arrow.NULL:
		return n, nil
	case arrow.STRUCT:
		return t.describeStruct(n, w)
	case arrow.LIST, arrow.MAP, arrow.LARGE_LIST, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW, arrow.FIXED_SIZE_LIST:
		return n, t.describeList(n, w)
	case arrow.DICTIONARY:
		return n, t.describeDictionary(n, w)
	case arrow.RUN_END_ENCODED:
		return n, t.describeRunEnd(n, w)
	case arrow.INTERVAL_MONTH_DAY_NANO:
		return n, t.describeInterval(n, w)
	}
	return n, n.describeLeaf(w)
}

var errMissingArray = errors.New("malformed array: a child or a dictionary is missing")

// A window is an array's buffers and the first element of them that a node covers.
type window struct {
	*array.Data
	first int
}

// buffer has no spare capacity, because kernels take capacity as leave to read.
func (w window) buffer(i int) []byte {
	if buffers := w.Buffers(); i < len(buffers) && buffers[i] != nil {
		b := buffers[i].Bytes()
		return b[:len(b):len(b)]
	}
	return nil
}

// entries returns the node's part of a buffer that has an entry for each element, and extra more.
func (n *node) entries(w window, buffer, extra int) ([]byte, error) {
	if n.length == 0 {
		return nil, nil
	}
	b := w.buffer(buffer)
	count := uint(w.first+n.length) + uint(extra)
	overflow, end := bits.Mul(count, uint(n.width))
	if overflow != 0 || end > uint(len(b)) {
		return nil, n.malformed("buffer %d has %d bytes, too few for %d entries of %d bytes", buffer, len(b), count, n.width)
	}
	return b[w.first*n.width : end], nil
}

func (n *node) checkBits(b bitmap) error {
	if n.length > 0 && (b.offset+n.length-1)/8 >= len(b.bytes) {
		return n.malformed("a bitmap has %d bytes, too few for %d bits", len(b.bytes), b.offset+n.length)
	}
	return nil
}

func (t *tree) describeWhole(data arrow.ArrayData) (*node, error) {
	if d, _ := data.(*array.Data); d != nil {
		return t.describe(d, 0, d.Len())
	}
	return nil, errMissingArray
}

func (t *tree) describeStruct(n *node, w window) (*node, error) {
	if want := n.typ.(*arrow.StructType).NumFields(); len(w.Children()) != want {
		return nil, n.malformed("it has %d children for %d fields", len(w.Children()), want)
	}
	last := &n.child
	for _, child := range w.Children() {
		field, err := t.describe(child, w.first, n.length)
		if err != nil {
			return nil, err
		}
		if field.kind != kindNothing {
			n.kind, *last, last = kindStruct, field, &field.next
		}
	}
	if n.child != nil && n.child.next == nil && n.valid.bytes == nil {
		return n.child, nil
	}
	n.fields = t.plainFields(n)
	return n, nil
}

// plainFields returns those of a struct, or none unless all are plain.
func (t *tree) plainFields(n *node) []plainField {
	first := len(t.fields)
	for f := n.child; f != nil; f = f.next {
		if f.kind != kindInt && f.kind != kindLong && f.kind != kindString {
			return nil
		}
		t.fields = append(t.fields, plainField{f.kind, f.valid, f.values, f.data})
	}
	return t.fields[first:]
}

func (t *tree) describeList(n *node, w window) (err error) {
	if len(w.Children()) != 1 {
		return errMissingArray
	}
	n.width = 4
	if n.id == arrow.LARGE_LIST || n.id == arrow.LARGE_LIST_VIEW {
		n.width = 8
	}
	switch n.id {
	case arrow.FIXED_SIZE_LIST:
		n.kind, n.width = kindFixedList, int(n.typ.(*arrow.FixedSizeListType).Len())
		if n.width < 0 || n.width > 0 && w.first+n.length > math.MaxInt/n.width {
			return n.malformed("%d lists of its size cannot be addressed", w.first+n.length)
		}
		n.child, err = t.describe(w.Children()[0], w.first*n.width, n.length*n.width)
		return err
	case arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		n.kind = kindListView
		if n.data, err = n.entries(w, 2, 0); err == nil {
			n.values, err = n.entries(w, 1, 0)
		}
	default:
		n.kind = kindList
		n.values, err = n.entries(w, 1, 1)
	}
	if err == nil {
		n.child, err = t.describeWhole(w.Children()[0])
	}
	return err
}

func (t *tree) describeDictionary(n *node, w window) (err error) {
	index := n.typ.(*arrow.DictionaryType).IndexType
	if !arrow.IsInteger(index.ID()) {
		return unsupported(n.typ)
	}
	n.kind, n.id, n.width = kindDictionary, index.ID(), index.(arrow.FixedWidthDataType).Bytes()
	if n.values, err = n.entries(w, 1, 0); err != nil {
		return err
	}
	if d, _ := w.Dictionary().(*array.Data); d == nil && n.length == 0 {
		return nil // arrow-go lets an empty array go without a dictionary
	}
	n.child, err = t.describeWhole(w.Dictionary())
	return err
}

func (t *tree) describeRunEnd(n *node, w window) error {
	if len(w.Children()) != 2 {
		return errMissingArray
	}
	ends, err := t.describeWhole(w.Children()[0])
	if err != nil {
		return err
	}
	if ends.id != arrow.INT16 && ends.id != arrow.INT32 && ends.id != arrow.INT64 {
		return n.malformed("its run ends are %s", ends.typ)
	}
	n.kind, n.id, n.values, n.width, n.offset = kindRunEnd, ends.id, ends.values, ends.width, w.first
	if end := w.first + n.length; n.length > 0 && (ends.length == 0 || n.integer(ends.length-1) < int64(end)) {
		return n.malformed("its runs end before element %d", end)
	}
	n.child, err = t.describe(w.Children()[1], 0, ends.length)
	return err
}

// describeInterval treats an interval as a struct of its microseconds and its months.
func (t *tree) describeInterval(n *node, w window) (err error) {
	n.kind, n.width = kindStruct, arrow.MonthDayNanoIntervalSizeBytes
	n.values, err = n.entries(w, 1, 0)
	micros, months := t.add(), t.add()
	for _, part := range [...]*node{micros, months} {
		part.id, part.length, part.values, part.width = n.id, n.length, n.values, n.width
	}
	n.child, micros.kind, micros.next, months.kind = micros, kindToLong, months, kindToInt
	return err
}

// integer returns entry i of a node's dictionary indices, run ends or offsets.
func (n *node) integer(i int) int64 {
	switch n.id {
	case arrow.INT8:
		return int64(int8(n.values[i]))
	case arrow.UINT8:
		return int64(n.values[i])
	case arrow.INT16:
		return int64(as[int16](n.values)[i])
	case arrow.UINT16:
		return int64(as[uint16](n.values)[i])
	case arrow.UINT32:
		return int64(as[uint32](n.values)[i])
	}
	return entry(n.values, n.width, i)
}

// entry returns entry i of a buffer of 4-byte or 8-byte integers.
func entry(b []byte, width, i int) int64 {
	if width == 4 {
		return int64(as[int32](b)[i])
	}
	return as[int64](b)[i]
}

// as is arrow.GetData, but cheap enough to call for each element.
func as[T any](b []byte) []T {
	var value T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b))/unsafe.Sizeof(value))
}

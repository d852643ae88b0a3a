package exchange

import (
	"bytes"
	"encoding/binary"
	"math"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A locator finds how many split points lie at or before each row's key. It is safe for concurrent use.
//
// It maps the first key to a 64-bit word that never steps back as the key advances, and searches the
// points' words without a branch. Only a row that shares its word with a point, where words can hide
// a difference, is then compared in full.
type locator struct {
	ordering layout.Ordering
	points   []arrow.Array
	first    int      // the first of the points that are searched
	words    []uint64 // of those points
	ties     []int32  // for each, the first point with the same word
	tree     tree
	prefix   []byte // what all string points start with, and words leave out
	exact    bool   // equal words are equal keys, unless the row is null
}

// newLocator searches the rows from..to of points, which hold an array for each key and must outlive it.
func newLocator(ordering layout.Ordering, points []arrow.Array, from, to int) *locator {
	n := to - from
	l := &locator{ordering: ordering, points: points, first: from, words: make([]uint64, n), ties: make([]int32, n)}
	l.prefix = commonPrefix(points[0], from, to)
	l.exact = l.fill(l.words, points[0], from) && len(points) == 1 && !keys.ValidityOf(points[0]).HasNulls()
	for i := 1; i < n; i++ {
		if l.ties[i] = int32(i); l.words[i] == l.words[i-1] {
			l.ties[i] = l.ties[i-1]
		}
	}
	l.tree = newTree(l.words)
	return l
}

// locate writes to ids, for each row of the keys, a number from 0 to the count of points searched.
func (l *locator) locate(ids []int32, cols []arrow.Array) error {
	var compare keys.Comparator
	if !l.exact || !arrow.TypeEqual(cols[0].DataType(), l.points[0].DataType()) {
		var err error
		if compare, err = keys.NewComparator(cols, l.points, l.ordering); err != nil {
			return err
		}
	}
	var block [1024]uint64
	for at := 0; at < len(ids); at += len(block) {
		found := ids[at:min(at+len(block), len(ids))]
		words := block[:len(found)]
		l.fill(words, cols[0], at)
		l.tree.search(found, words)
		if compare != nil {
			l.breakTies(found, words, at, compare)
		}
	}
	if nulls := keys.ValidityOf(cols[0]); compare == nil && nulls.HasNulls() && l.ordering[0].NullsFirst {
		// A leading null shares word 0 with the least value, which may be a point.
		for i := range ids {
			if nulls.IsNull(i) {
				ids[i] = 0
			}
		}
	}
	return nil
}

func (l *locator) breakTies(found []int32, words []uint64, at int, compare keys.Comparator) {
	for i, id := range found {
		if id > 0 && l.words[id-1] == words[i] {
			from := int(l.ties[id-1])
			found[i] = int32(from + sort.Search(int(id)-from, func(p int) bool { return compare(at+i, l.first+from+p) < 0 }))
		}
	}
}

const signBit = 1 << 63

// fill writes the words of col's rows, starting at a row. It reports whether they tell all values apart.
func (l *locator) fill(words []uint64, col arrow.Array, at int) (exact bool) {
	var flip uint64
	if l.ordering[0].Descending {
		flip = math.MaxUint64
	}
	exact = true
	switch col.DataType().ID() {
	case arrow.INT8:
		integerWords(words, keys.Values[int8](col)[at:], flip^signBit)
	case arrow.INT16:
		integerWords(words, keys.Values[int16](col)[at:], flip^signBit)
	case arrow.INT32, arrow.DATE32:
		integerWords(words, keys.Values[int32](col)[at:], flip^signBit)
	case arrow.INT64, arrow.TIMESTAMP:
		integerWords(words, keys.Values[int64](col)[at:], flip^signBit)
	case arrow.UINT8:
		integerWords(words, keys.Values[uint8](col)[at:], flip)
	case arrow.UINT16:
		integerWords(words, keys.Values[uint16](col)[at:], flip)
	case arrow.UINT32:
		integerWords(words, keys.Values[uint32](col)[at:], flip)
	case arrow.UINT64:
		integerWords(words, keys.Values[uint64](col)[at:], flip)
	case arrow.FLOAT32:
		floatWords(words, keys.Values[float32](col)[at:], flip)
	case arrow.FLOAT64:
		floatWords(words, keys.Values[float64](col)[at:], flip)
	case arrow.DECIMAL128:
		exact = false
		for i, v := range keys.Values[decimal128.Num](col)[at:][:len(words)] {
			words[i] = decimalWord(v) ^ flip
		}
	case arrow.STRING, arrow.BINARY:
		exact = false
		texts := keys.StringsOf(col)
		for i := range words {
			words[i] = stringWord(texts.At(at+i), l.prefix) ^ flip
		}
	default:
		exact = false
		clear(words)
	}
	if nulls := keys.ValidityOf(col); nulls.HasNulls() {
		word := uint64(math.MaxUint64)
		if l.ordering[0].NullsFirst {
			word = 0
		}
		for i := range words {
			if nulls.IsNull(at + i) {
				words[i] = word
			}
		}
	}
	return exact
}

func integerWords[T arrow.IntType | arrow.UintType](words []uint64, values []T, flip uint64) {
	for i, v := range values[:len(words)] {
		words[i] = uint64(v) ^ flip
	}
}

func floatWords[T float32 | float64](words []uint64, values []T, flip uint64) {
	for i, v := range values[:len(words)] {
		words[i] = keys.FloatWord(float64(v)) ^ flip
	}
}

// decimalWord saturates to 64 bits.
func decimalWord(v decimal128.Num) uint64 {
	if v.HighBits() == int64(v.LowBits())>>63 {
		return v.LowBits() ^ signBit
	}
	return ^uint64(v.HighBits() >> 63)
}

// stringWord is the eight bytes after the prefix, or an extreme for a string without it.
func stringWord(s, prefix []byte) uint64 {
	if len(prefix) > 0 {
		switch bytes.Compare(s[:min(len(s), len(prefix))], prefix) {
		case -1:
			return 0
		case 1:
			return math.MaxUint64
		}
		s = s[len(prefix):]
	}
	if cap(s) >= 8 {
		// Reading on into the next values, and masking them off, needs no loop.
		return binary.BigEndian.Uint64(s[:8]) &^ (math.MaxUint64 >> (8 * uint(len(s))))
	}
	var padded [8]byte
	copy(padded[:], s)
	return binary.BigEndian.Uint64(padded[:])
}

// commonPrefix returns what the strings from..to start with. It is empty for other types.
func commonPrefix(col arrow.Array, from, to int) []byte {
	if id := col.DataType().ID(); id != arrow.STRING && id != arrow.BINARY || to-from < 2 {
		return nil
	}
	texts := keys.StringsOf(col)
	prefix := texts.At(from)
	for i := from + 1; i < to; i++ {
		for !bytes.HasPrefix(texts.At(i), prefix) {
			prefix = prefix[:len(prefix)-1]
		}
	}
	return prefix
}

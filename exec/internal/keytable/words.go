package keytable

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

// internedTag marks the word of an interned value. No short string or small decimal has its top byte.
const internedTag = 0x7f << 56

// internFunc gives the word of a value too long to be its own.
type internFunc func(value []byte) uint64

// reduce sets s.words to one word for each row of each column. The words of nulls are undefined.
func (s *Scratch) reduce(cols []arrow.Array, intern internFunc) error {
	s.words = s.words[:0]
	for k, col := range cols {
		words, err := s.reduceColumn(k, col, intern)
		if err != nil {
			return err
		}
		s.words = append(s.words, words)
	}
	return nil
}

func (s *Scratch) reduceColumn(k int, col arrow.Array, intern internFunc) ([]uint64, error) {
	switch col.DataType().ID() {
	case arrow.INT64, arrow.UINT64, arrow.TIMESTAMP:
		return keys.Values[uint64](col), nil
	}
	words := s.buffer(k, col.Len())
	switch col.DataType().ID() {
	case arrow.INT8, arrow.UINT8:
		widen(words, keys.Values[int8](col))
	case arrow.INT16, arrow.UINT16:
		widen(words, keys.Values[int16](col))
	case arrow.INT32, arrow.UINT32, arrow.DATE32:
		widen(words, keys.Values[int32](col))
	case arrow.FLOAT32:
		floatWords(words, keys.Values[float32](col))
	case arrow.FLOAT64:
		floatWords(words, keys.Values[float64](col))
	case arrow.STRING, arrow.BINARY:
		stringWords(words, keys.StringsOf(col), intern)
	case arrow.DECIMAL128:
		decimalWords(words, keys.Values[decimal128.Num](col), intern)
	default:
		encode, err := keys.NewEncoder([]arrow.Array{col}, nil)
		if err != nil {
			return nil, err
		}
		for i := range words {
			s.encoded = encode(s.encoded[:0], i)
			words[i] = bytesWord(s.encoded, intern)
		}
	}
	return words, nil
}

func widen[T int8 | int16 | int32](words []uint64, values []T) {
	for i, v := range values[:len(words)] {
		words[i] = uint64(v)
	}
}

func floatWords[T float32 | float64](words []uint64, values []T) {
	for i, v := range values[:len(words)] {
		words[i] = keys.FloatWord(float64(v))
	}
}

func stringWords(words []uint64, values keys.Strings, intern internFunc) {
	data, start := values.Data, int(values.Offsets[0])
	for i, offset := range values.Offsets[1:][:len(words)] {
		end := int(offset)
		if size := uint(end - start); size < 8 && start+8 <= len(data) {
			words[i] = binary.LittleEndian.Uint64(data[start:])&(1<<(size*8&63)-1) | uint64(size)<<56
		} else {
			words[i] = bytesWord(data[start:end], intern)
		}
		start = end
	}
}

// bytesWord packs up to seven bytes under their count, and interns more.
func bytesWord(value []byte, intern internFunc) uint64 {
	if len(value) >= 8 {
		return intern(value)
	}
	word := uint64(len(value)) << 56
	for i, b := range value {
		word |= uint64(b) << (8 * i)
	}
	return word
}

func decimalWords(words []uint64, values []decimal128.Num, intern internFunc) {
	for i, v := range values[:len(words)] {
		if low := int64(v.LowBits()); v.HighBits() == low>>62 && v.HighBits() == low>>63 {
			words[i] = uint64(low)
		} else {
			words[i] = intern(arrow.GetBytes(values[i : i+1]))
		}
	}
}

// buffer returns the k'th buffer, with n words.
func (s *Scratch) buffer(k, n int) []uint64 {
	for len(s.buffers) <= k {
		s.buffers = append(s.buffers, nil)
	}
	s.buffers[k] = resize(s.buffers[k], n)
	return s.buffers[k]
}

// writable returns column k's words, copied if they were the array's own memory.
func (s *Scratch) writable(k int) []uint64 {
	words := s.buffer(k, len(s.words[k]))
	copy(words, s.words[k])
	s.words[k] = words
	return words
}

// withNullMasks returns s.words with the words of nulls zeroed, followed by columns that have a
// bit for each null. Those are left out while they are all zero and the table is no wider than cols.
func (s *Scratch) withNullMasks(cols []arrow.Array, tableWidth int) [][]uint64 {
	addMasks := func() {
		for len(s.words) < len(cols)+(len(cols)+63)/64 {
			mask := s.buffer(len(s.words), cols[0].Len())
			clear(mask)
			s.words = append(s.words, mask)
		}
	}
	if tableWidth > len(cols) {
		addMasks()
	}
	for k, col := range cols {
		nulls := keys.ValidityOf(col)
		if !nulls.HasNulls() {
			continue
		}
		addMasks()
		words, mask := s.writable(k), s.words[len(cols)+k/64]
		for i := range words {
			if nulls.IsNull(i) {
				words[i] = 0
				mask[i] |= 1 << (k % 64)
			}
		}
	}
	return s.words
}

package pages

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

var (
	errTooLong = errors.New("a batch of its values takes more than 2 GB")
	errNotUTF8 = errors.New("a string is not UTF-8")
)

// text decodes strings and binary values.
type text struct {
	isString   bool
	entries    []entry
	dictionary []byte // the dictionary page, with padding

	offsetBuffer, dataBuffer *memory.Buffer
	offsets                  []int32 // of the values so far, and their end
	lastSize                 int     // of the batch before, as a guess at the next
}

type entry struct{ start, size uint32 }

// short values are copied as one block of fixed size, which needs no call. Both sides are padded for it.
type short = [padding]byte

func (t *text) width() int { return 4 + len(t.dictionary)/max(len(t.entries), 1) }

func (t *text) setDictionary(data []byte, n int) error {
	if n > len(data)/4 {
		return errShortPage
	}
	t.entries = make([]entry, n)
	at := 0
	for i := range t.entries {
		size, ok := valueSize(data, at)
		if !ok {
			return errShortPage
		}
		if t.isString && !utf8.Valid(data[at+4:at+4+size]) {
			return errNotUTF8
		}
		t.entries[i] = entry{uint32(at + 4), uint32(size)}
		at += 4 + size
	}
	t.dictionary = make([]byte, at+padding)
	copy(t.dictionary, data)
	return nil
}

// valueSize reads the length that precedes a value, and reports whether the value fits in the page.
func valueSize(data []byte, at int) (int, bool) {
	size := binary.LittleEndian.Uint32(data[at : at+4])
	return int(size), int64(size) <= int64(len(data)-at-4)
}

func (t *text) begin(mem memory.Allocator, rows int) {
	t.offsetBuffer, t.dataBuffer = allocate(mem, 4*(rows+1)), allocate(mem, t.lastSize+t.lastSize/16+padding)
	t.offsets = append(arrow.GetData[int32](t.offsetBuffer.Bytes())[:0], 0)
}

// extend adds n offsets for the caller to set, and returns the end of the values before them.
func (t *text) extend(n int) (ends []int32, start int) {
	had := len(t.offsets)
	t.offsets = t.offsets[:had+n]
	return t.offsets[had:], int(t.offsets[had-1])
}

// room returns the data buffer, grown to hold size bytes.
func (t *text) room(size int64) ([]byte, error) {
	if size > math.MaxInt32-padding {
		return nil, errTooLong
	}
	if need := int(size) + padding; need > t.dataBuffer.Len() {
		t.dataBuffer.Resize(max(need, t.dataBuffer.Len()*3/2))
	}
	return t.dataBuffer.Bytes(), nil
}

func (t *text) plain(data []byte, n int) ([]byte, error) {
	ends, end := t.extend(n)
	out, start, at := t.dataBuffer.Bytes(), end, 0
	for i := range ends {
		size, ok := valueSize(data, at)
		if !ok {
			return nil, errShortPage
		}
		if end+size+padding > len(out) {
			var err error
			if out, err = t.room(int64(end) + int64(size)); err != nil {
				return nil, err
			}
		}
		at += 4
		if size <= padding {
			block := *(*short)(data[at : at+padding])
			*(*short)(out[end:]) = block
		} else {
			copy(out[end:], data[at:at+size])
		}
		at, end = at+size, end+size
		ends[i] = int32(end)
	}
	if t.isString && !utf8.Valid(out[start:end]) {
		return nil, errNotUTF8
	}
	return data[at:], nil
}

func (t *text) lookup(indices []uint32) error {
	ends, end := t.extend(len(indices))
	ends = ends[:len(indices)]
	entries, dictionary, out := t.entries, t.dictionary, t.dataBuffer.Bytes()
	for i, index := range indices {
		if uint(index) >= uint(len(entries)) {
			return errIndex
		}
		start, size := int(entries[index].start), int(entries[index].size)
		if end+size+padding > len(out) {
			var err error
			if out, err = t.room(int64(end) + int64(size)); err != nil {
				return err
			}
		}
		if size <= padding {
			block := *(*short)(dictionary[start:])
			*(*short)(out[end:]) = block
		} else {
			copy(out[end:], dictionary[start:start+size])
		}
		end += size
		ends[i] = int32(end)
	}
	return nil
}

func (t *text) finish(valid []byte, rows int) []*memory.Buffer {
	offsets := t.offsets[:rows+1]
	for from, to := len(t.offsets)-1, rows; from < to; to-- {
		offsets[to] = offsets[from]
		if bitutil.BitIsSet(valid, to-1) {
			from--
		}
	}
	t.lastSize = int(offsets[rows])
	t.dataBuffer.ResizeNoShrink(t.lastSize)
	buffers := []*memory.Buffer{t.offsetBuffer, t.dataBuffer}
	t.offsetBuffer, t.dataBuffer, t.offsets = nil, nil, nil
	return buffers
}

func (t *text) abandon() {
	memory.ReleaseBuffers([]*memory.Buffer{t.offsetBuffer, t.dataBuffer})
	t.offsetBuffer, t.dataBuffer, t.offsets = nil, nil, nil
}

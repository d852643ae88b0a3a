package pages

import (
	"encoding/binary"
	"errors"
	"math"
	"unicode/utf8"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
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
	longest    int    // of the entries

	offsetBuffer, dataBuffer *memory.Buffer
	offsets                  []int32 // of the values so far, and their end
	lastSize                 int     // of the batch before, as a guess at the next
}

type entry struct{ start, size uint32 }

// short values are copied in two halves of fixed size, which needs no call. Both sides are padded for it.
type (
	short = [2]half
	half  = [padding / 2]byte
)

// width allows for rows that all take the longest entry: their batch is then at most 8 times the size intended.
func (t *text) width() int { return 4 + max(len(t.dictionary)/max(len(t.entries), 1), t.longest/8) }

func (t *text) setDictionary(data []byte, n int) error {
	if n > len(data)/4 {
		return errShortPage
	}
	t.entries = recycle.Dirty[entry](n)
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
		at, t.longest = at+4+size, max(t.longest, size)
	}
	t.dictionary = recycle.Dirty[byte](at + padding)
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
			source, target := data[at:at+padding], out[end:end+padding]
			*(*half)(target) = half(source)
			*(*half)(target[len(half{}):]) = half(source[len(half{}):])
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

func (*text) pick(p *picker, data []byte, n int) ([]byte, error) { return p.text(data, n) }

func (t *text) lookup(indices []uint32) error {
	ends, end := t.extend(len(indices))
	if t.longest > padding {
		return t.lookupLong(indices, ends, end)
	}
	out, err := t.room(int64(end + len(indices)*t.longest))
	if err != nil {
		return err
	}
	// Every copy stays inside both buffers: no value is longer than longest, and padding follows the last.
	from, to := unsafe.Pointer(unsafe.SliceData(t.dictionary)), unsafe.Pointer(unsafe.SliceData(out))
	entries, wide := t.entries, t.longest > len(half{})
	ends = ends[:len(indices)]
	for i, index := range indices {
		if uint(index) >= uint(len(entries)) {
			return errIndex
		}
		e := entries[index]
		source, target := (*short)(unsafe.Add(from, e.start)), (*short)(unsafe.Add(to, end))
		if target[0] = source[0]; wide {
			target[1] = source[1]
		}
		end += int(e.size)
		ends[i] = int32(end)
	}
	return nil
}

func (t *text) lookupLong(indices []uint32, ends []int32, end int) error {
	size := int64(end)
	for _, index := range indices {
		if uint(index) >= uint(len(t.entries)) {
			return errIndex
		}
		size += int64(t.entries[index].size)
	}
	out, err := t.room(size)
	if err != nil {
		return err
	}
	for i, index := range indices {
		e := t.entries[index]
		end += copy(out[end:], t.dictionary[e.start:e.start+e.size])
		ends[i] = int32(end)
	}
	return nil
}

func (t *text) finish(valid []byte, rows int) []*memory.Buffer {
	offsets := t.offsets[:rows+1]
	for from, to := len(t.offsets)-1, rows; from < to; to-- {
		offsets[to] = offsets[from]
		from -= int(valid[uint(to-1)/8] >> (uint(to-1) % 8) & 1)
	}
	t.lastSize = int(offsets[rows])
	t.dataBuffer.ResizeNoShrink(t.lastSize)
	buffers := []*memory.Buffer{t.offsetBuffer, t.dataBuffer}
	t.offsetBuffer, t.dataBuffer, t.offsets = nil, nil, nil
	return buffers
}

func (t *text) close() {
	memory.ReleaseBuffers([]*memory.Buffer{t.offsetBuffer, t.dataBuffer})
	recycle.Free(t.entries)
	recycle.Free(t.dictionary)
	*t = text{}
}

package compact

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
)

var kinds = []thrift.TType{thrift.BOOL, thrift.BYTE, thrift.I16, thrift.I32, thrift.I64, thrift.DOUBLE, thrift.STRING, thrift.UUID, thrift.LIST, thrift.SET, thrift.MAP, thrift.STRUCT}

type writer struct {
	*testing.T
	*thrift.TCompactProtocol
	out    *thrift.TMemoryBuffer
	random *rand.Rand
}

func newWriter(t *testing.T, seed uint64) writer {
	out := thrift.NewTMemoryBuffer()
	return writer{t, thrift.NewTCompactProtocolConf(out, nil), out, rand.New(rand.NewPCG(seed, 1))}
}

func (w writer) must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		w.Fatal(err)
	}
}

func (w writer) kind(depth int) thrift.TType {
	if depth == 0 {
		return kinds[w.random.IntN(len(kinds)-4)]
	}
	return kinds[w.random.IntN(len(kinds))]
}

func (w writer) value(kind thrift.TType, depth int) {
	ctx, n := w.Context(), w.random.IntN(20)
	switch kind {
	case thrift.BOOL:
		w.must(w.WriteBool(ctx, n%2 == 0))
	case thrift.BYTE:
		w.must(w.WriteByte(ctx, int8(n)))
	case thrift.I16, thrift.I32, thrift.I64:
		w.must(w.WriteI64(ctx, -1<<n))
	case thrift.DOUBLE:
		w.must(w.WriteDouble(ctx, 0.5))
	case thrift.STRING:
		w.must(w.WriteBinary(ctx, make([]byte, 10*n)))
	case thrift.UUID:
		w.must(w.WriteUUID(ctx, thrift.Tuuid{}))
	case thrift.LIST, thrift.SET:
		element := w.kind(depth)
		for w.must(w.WriteListBegin(ctx, element, n)); n > 0; n-- {
			w.value(element, depth-1)
		}
	case thrift.MAP:
		key, value := w.kind(0), w.kind(depth)
		for w.must(w.WriteMapBegin(ctx, key, value, n)); n > 0; n-- {
			w.value(key, 0)
			w.value(value, depth-1)
		}
	case thrift.STRUCT:
		for w.must(w.WriteStructBegin(ctx, "")); n > 0; n -= 3 {
			member := w.kind(depth)
			w.must(w.WriteFieldBegin(ctx, "", member, int16(w.random.IntN(40))))
			w.value(member, depth-1)
		}
		w.must(w.WriteFieldStop(ctx), w.WriteStructEnd(ctx))
	}
}

func TestReadsWhatTheLibraryWrites(t *testing.T) {
	for seed := range uint64(300) {
		w, ctx := newWriter(t, seed), t.Context()
		unknown := w.kind(2)
		w.must(w.WriteStructBegin(ctx, ""), w.WriteFieldBegin(ctx, "", unknown, 1))
		w.value(unknown, 2)
		w.must(
			w.WriteFieldBegin(ctx, "", thrift.I64, 300), w.WriteI64(ctx, math.MinInt64),
			w.WriteFieldBegin(ctx, "", thrift.BOOL, 2), w.WriteBool(ctx, true),
			w.WriteFieldBegin(ctx, "", thrift.STRING, 5), w.WriteString(ctx, "text"), w.WriteFieldStop(ctx))
		read := func(data []byte) (number int64, flag bool, text string, err error) {
			r := NewReader(data, 0)
			for f := (Field{}); r.Next(&f); {
				switch f.ID {
				case 300:
					number = r.Int(f)
				case 2:
					flag = r.Bool(f)
				case 5:
					text = string(r.Bytes(f))
				default:
					r.Skip(f)
				}
			}
			return number, flag, text, r.Err()
		}
		data := w.out.Bytes()
		if number, flag, text, err := read(data); number != math.MinInt64 || !flag || text != "text" || err != nil {
			t.Fatalf("seed %d: got %d, %t, %q, %v", seed, number, flag, text, err)
		}
		if _, _, _, err := read(data[:w.random.IntN(len(data))]); err == nil {
			t.Fatalf("seed %d: a part of the bytes was read as the whole", seed)
		}
	}
}

func TestRefuses(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		read func(*Reader, Field)
	}{
		"a string for a number":       {[]byte{0x18, 1, 'a', 0}, func(r *Reader, f Field) { r.Int(f) }},
		"a number past 32 bits":       {[]byte{0x15, 0x80, 0x80, 0x80, 0x80, 0x10, 0}, func(r *Reader, f Field) { r.Int32(f) }},
		"a number past 64 bits":       {append([]byte{0x16}, bytes.Repeat([]byte{0xff}, 12)...), func(r *Reader, f Field) { r.Int(f) }},
		"a list longer than its data": {[]byte{0x19, 0xfc, 0xff, 0xff, 0x7f, 0}, func(r *Reader, f Field) { r.List(f) }},
		"an unknown type":             {[]byte{0x1e, 0}, (*Reader).Skip},
		"deep nesting":                {append(bytes.Repeat([]byte{0x1c}, 100), make([]byte, 101)...), (*Reader).Skip},
	} {
		r, f := NewReader(c.data, 0), Field{}
		r.Next(&f)
		if c.read(&r, f); r.Err() == nil || r.Next(&f) {
			t.Errorf("%s was read", name)
		}
	}
}

package unsnap

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/klauspost/compress/snappy"

	"github.com/unshuffle-go/unshuffle/internal/slow"
)

// sample returns numbers of some width, which repeat at some distances.
func sample(r *rand.Rand, size int) []byte {
	var data []byte
	width, values, period := 1+r.IntN(12), uint64(1)<<r.IntN(40), 1+r.IntN(70)
	for len(data) < size {
		value := binary.LittleEndian.AppendUint64(make([]byte, 0, 16), r.Uint64N(values))[:width]
		data = append(data, bytes.Repeat(value, 1+r.IntN(2)*r.IntN(4))...)
		for range r.IntN(20) / 19 * r.IntN(200) {
			data = append(data, data[max(len(data)-period, 0)])
		}
	}
	return data
}

// agree decodes between guards, and wants what the reference's format gives.
func agree(t *testing.T, block []byte) {
	const guard = 128
	size, err := snappy.DecodedLen(block)
	if err != nil || size > 1<<20 {
		return
	}
	want, wantErr := snappy.DecodeStrict(nil, block)
	buffer := bytes.Repeat([]byte{0xA5}, size+2*guard)
	err = Decode(buffer[guard:guard+size], block)
	if wantErr == nil && (err != nil || !bytes.Equal(buffer[guard:guard+size], want)) {
		t.Fatalf("a block of %d bytes decodes to something else (error: %v)", size, err)
	}
	if _, lenient := snappy.Decode(nil, block); lenient != nil && err == nil {
		t.Fatalf("a corrupt block of %d bytes was accepted", size)
	}
	if untouched := bytes.Repeat([]byte{0xA5}, guard); !bytes.HasPrefix(buffer, untouched) || !bytes.HasSuffix(buffer, untouched) {
		t.Fatalf("decoding %d bytes wrote outside them", size)
	}
}

func TestDecodeAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range slow.Cases(1500) {
		block := snappy.Encode(nil, sample(r, r.IntN(1<<r.IntN(18))))
		agree(t, block)
		agree(t, block[:r.IntN(len(block))])
		block[r.IntN(len(block))] = byte(r.Uint32())
		agree(t, block)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(snappy.Encode(nil, sample(rand.New(rand.NewPCG(1, 1)), 1000)))
	f.Fuzz(agree)
}

package pages

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

func TestUnpackAtEveryWidthAndOffset(t *testing.T) {
	const n = 45
	r := rand.New(rand.NewPCG(1, 1))
	packed := make([]byte, 4*n+padding)
	for i := range packed {
		packed[i] = byte(r.Uint32())
	}
	for width := range 33 {
		for start := range 9 {
			got := make([]uint32, n-start)
			unpack(got, packed, uint(start*width), uint(width))
			for i, value := range got {
				var want uint32
				for bit := range width {
					if bitutil.BitIsSet(packed, (start+i)*width+bit) {
						want |= 1 << bit
					}
				}
				if value != want {
					t.Fatalf("width %d from %d: value %d is %d, want %d", width, start, i, value, want)
				}
			}
		}
	}
}

// randomLevels encodes runs of both kinds, shorter and longer than a word.
func randomLevels(r *rand.Rand) (data []byte, levels []bool) {
	for range 12 {
		length := 1 + r.IntN(1<<r.IntN(9))
		if r.IntN(2) == 0 {
			value := byte(r.IntN(2))
			data = append(binary.AppendUvarint(data, uint64(length<<1)), value)
			levels = append(levels, slices.Repeat([]bool{value == 1}, length)...)
			continue
		}
		groups := (length + 7) / 8
		data = binary.AppendUvarint(data, uint64(groups<<1|1))
		for range groups {
			data = append(data, byte(r.Uint32()))
			for bit := range 8 {
				levels = append(levels, data[len(data)-1]>>bit&1 == 1)
			}
		}
	}
	return data, levels
}

// padded follows bytes with padding whose bits are set, so that a read of it shows.
func padded(data []byte) []byte {
	return slices.Concat(data, bytes.Repeat([]byte{0xff}, padding))[:len(data)]
}

func TestBitsAtEveryOffset(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for round := range 500 {
		data, levels := randomLevels(r)
		// The bits before the start are an earlier page's, and those after it are left from an earlier batch.
		start, stale := round%17, round%2 == 0
		want := slices.Concat(slices.Repeat([]bool{stale}, start), levels)
		bitmap := padded(make([]byte, (len(want)+7)/8))
		bitutil.SetBitsTo(bitmap, 0, int64(len(want)), stale)
		d := hybrid{data: padded(data), width: 1}
		for at := start; at < len(want); {
			n := min(1+r.IntN(200), len(want)-at)
			set, err := d.bits(bitmap, at, n)
			if wantSet := slice.CountTrue(want[at : at+n]); err != nil || set != wantSet {
				t.Fatalf("round %d: %d of %d bits from %d are set, want %d; error %v", round, set, n, at, wantSet, err)
			}
			at += n
		}
		for i := range want {
			if bitutil.BitIsSet(bitmap, i) != want[i] {
				t.Fatalf("round %d: bit %d is not %v", round, i, want[i])
			}
		}
	}
}

func TestBitsRefusesDamagedLevels(t *testing.T) {
	for name, data := range map[string][]byte{
		"no run":                 {},
		"too few levels":         {8 << 1, 1},
		"a run with no value":    {9 << 1},
		"a packed run cut short": {2<<1 | 1, 0xff},
		"a level of two":         {9 << 1, 2},
	} {
		d := hybrid{data: padded(data), width: 1}
		if set, err := d.bits(padded(make([]byte, 2)), 0, 9); err == nil {
			t.Errorf("%s: %d bits are set, want an error", name, set)
		}
	}
}

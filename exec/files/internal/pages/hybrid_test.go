package pages

import (
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/bitutil"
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

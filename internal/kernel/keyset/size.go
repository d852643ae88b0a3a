package keyset

import "math"

const (
	// headerBytes holds a list's or a set's form, count and bounds.
	headerBytes = 16
	// fewKeys is the most that are kept exactly however far apart they lie.
	fewKeys = 1024
	// A bitmap is used up to smallBitmap bits, which stay in the cache, or beyond that while it takes no more than the keys would.
	smallBitmap, bitmapBitsPerKey = 1 << 23, 64
	// bloomBitsPerKey lets about one absent key in 200 pass.
	bloomBitsPerKey, bloomFalsePositives = 12, 0.005
	hashSpan                             = 1 << 32
)

func fitsBitmap(keys, span float64) bool { return span <= max(smallBitmap, bitmapBitsPerKey*keys) }

// EstimateList returns the bytes of a [List] of keys that are spread over a span of integers, or hashed if span is 0.
func EstimateList(keys, span float64) float64 {
	if span == 0 {
		span = hashSpan
	}
	gapBytes := max(1, (math.Log2(max(span/max(keys, 1), 1))+3.5)/7)
	return headerBytes + min(keys*gapBytes, span/8)
}

// EstimateSet returns the bytes of a [Set] of such keys, and the share of absent keys that pass it.
func EstimateSet(keys, span float64) (bytes, falsePositives float64) {
	if keys <= fewKeys || span > 0 && fitsBitmap(keys, span) {
		return EstimateList(keys, span), 0
	}
	return headerBytes + keys*bloomBitsPerKey/8, bloomFalsePositives
}

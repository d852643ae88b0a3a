//go:build !amd64 || purego

package unsnap

import "github.com/klauspost/compress/snappy"

// Decode fills dst, which must have exactly the block's decoded size.
func Decode(dst, src []byte) error {
	if size, err := snappy.DecodedLen(src); err != nil || size != len(dst) {
		return ErrCorrupt
	}
	if _, err := snappy.Decode(dst, src); err != nil {
		return ErrCorrupt
	}
	return nil
}

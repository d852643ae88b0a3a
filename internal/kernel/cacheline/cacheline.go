// Package cacheline brings memory into the processor's cache ahead of its use.
package cacheline

import "runtime"

// Size is the bytes in a line.
const Size = 64

// Touch reads a byte of every line of b.
func Touch(b []byte) {
	var sum byte
	for i := 0; i < len(b); i += Size {
		sum += b[i]
	}
	runtime.KeepAlive(sum)
}

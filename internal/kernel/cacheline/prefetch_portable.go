//go:build !amd64 || purego

package cacheline

// Prefetch is Touch, since Go cannot ask for memory without waiting for it.
func Prefetch(b []byte) { Touch(b) }

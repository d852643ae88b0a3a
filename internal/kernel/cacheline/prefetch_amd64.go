//go:build !purego

package cacheline

// Prefetch asks for b without waiting for it, which Go cannot say.
//
//go:noescape
func Prefetch(b []byte)

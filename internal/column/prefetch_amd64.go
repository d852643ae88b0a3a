//go:build !purego

package column

// prefetch asks for b without waiting for it, which Go cannot say.
//
//go:noescape
func prefetch(b []byte)

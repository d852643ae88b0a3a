//go:build !amd64 || purego

package column

func prefetch(b []byte) { touch(b) }

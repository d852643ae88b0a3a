//go:build !amd64 || purego

package hash

var fastestMurmur3 = portableMurmur3

//go:build !amd64 || purego

package hash

var fastestMurmur3, fastestXXH64 = portableMurmur3, portableXXH64

//go:build !amd64 || purego

package keyset

func (b bloom) probe(kept, rows []int32, hashes []uint32) int {
	return b.probePortable(kept, rows, hashes)
}

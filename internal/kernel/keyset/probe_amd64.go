//go:build !purego

package keyset

import "golang.org/x/sys/cpu"

func (b bloom) probe(kept, rows []int32, hashes []uint32) int {
	n := len(hashes)
	if n == 0 || !cpu.X86.HasAVX2 {
		return b.probePortable(kept, rows, hashes)
	}
	return probeAVX2(&kept[:n][0], &rows[:n][0], &hashes[0], n, &b[0], len(b), &salts)
}

//go:build !purego

package exchange

// search is searchPortable in assembly, which Go needs to keep eight searches in registers.
func (t tree) search(ids []int32, words []uint64) {
	n := len(words) &^ 7
	if n == 0 || len(t.nodes) == 1 {
		n = 0
	} else {
		searchEights(&ids[:n][0], &words[0], n, &t.nodes[0], len(t.nodes), int(t.words))
	}
	t.searchPortable(ids[n:], words[n:])
}

// searchEights needs n to be a positive multiple of 8, and size to be at least 2.
//
//go:noescape
func searchEights(ids *int32, words *uint64, n int, nodes *uint64, size, limit int)

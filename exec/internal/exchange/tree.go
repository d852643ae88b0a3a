package exchange

import (
	"math"
	"math/bits"
	"slices"
)

// A tree is sorted words laid out for a search without branches. Node k has the greater words below
// node 2k and the lesser below 2k+1, so a step is k = 2k + (word < nodes[k]): a compare, and an add
// with carry. It is padded to a full tree with the greatest word.
type tree struct {
	nodes []uint64 // the root is at 1
	words int32
}

func newTree(words []uint64) tree {
	size := uint(1) << bits.Len(uint(len(words)))
	t := tree{nodes: slices.Repeat([]uint64{math.MaxUint64}, int(size)), words: int32(len(words))}
	for i, w := range words {
		// The trailing zeros of a word's rank, counted from the greatest, are its height in the tree.
		rank := size - 1 - uint(i)
		t.nodes[(size|rank)>>(bits.TrailingZeros(rank)+1)] = w
	}
	return t
}

// searchPortable writes to ids how many of the tree's words are at most each of words.
// Four searches advance together, so that each one's loads overlap the others'.
func (t tree) searchPortable(ids []int32, words []uint64) {
	nodes, size := t.nodes, uint64(len(t.nodes))
	step := func(k, word uint64) uint64 {
		_, less := bits.Sub64(word, nodes[k], 0)
		return 2*k + less
	}
	leaf := func(k uint64) int32 { return min(int32(2*size-1-k), t.words) }
	for ; len(words) >= 4; words, ids = words[4:], ids[4:] {
		var a, b, c, d uint64 = 1, 1, 1, 1
		for a < size {
			a, b, c, d = step(a, words[0]), step(b, words[1]), step(c, words[2]), step(d, words[3])
		}
		ids[0], ids[1], ids[2], ids[3] = leaf(a), leaf(b), leaf(c), leaf(d)
	}
	for i, word := range words {
		k := uint64(1)
		for k < size {
			k = step(k, word)
		}
		ids[i] = leaf(k)
	}
}

//go:build !amd64 || purego

package exchange

func (t tree) search(ids []int32, words []uint64) { t.searchPortable(ids, words) }

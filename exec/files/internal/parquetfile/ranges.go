package parquetfile

import "github.com/unshuffle-go/unshuffle/exec/files/internal/store"

// Ranges lists, for each row group in turn, the bytes that reading some columns of blocks from to to-1 needs.
func (f *File) Ranges(from, to int, columns []int) (groups [][]store.Range) {
	for b := from; b < to; b++ {
		g := f.blocks[b].group
		if b > from && g == f.blocks[b-1].group {
			continue
		}
		var ranges []store.Range
		for _, column := range columns {
			for _, leaf := range f.leaves[column] {
				c := &f.groups[g].chunks[leaf]
				ranges = append(ranges, store.Range{Offset: c.offset, Size: c.compressed})
			}
		}
		groups = append(groups, ranges)
	}
	return groups
}

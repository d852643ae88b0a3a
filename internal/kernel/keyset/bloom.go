package keyset

//go:generate go run -C internal/asmgen . -out ../../probe_gen_amd64.s -stubs ../../probe_gen_amd64.go -pkg keyset

// A bloom is a split block Bloom filter (Putze, Sanders and Singler, 2007): a key sets one bit in each word of one
// block, so a probe touches one cache line.
type bloom [][8]uint32

// salts are odd, so each picks its bit by multiply-shift hashing. They are those of Parquet's Bloom filters.
var salts = [8]uint32{0x47b6137b, 0x44974d91, 0x8824ad5b, 0xa2b7289d, 0x705495c7, 0x2df1424b, 0x9efc4947, 0x5c6bfb31}

func newBloom(keys int) bloom { return make(bloom, keys*bloomBitsPerKey/256+1) }

func (b bloom) block(hash uint32) *[8]uint32 { return &b[uint64(hash)*uint64(len(b))>>32] }

func (b bloom) add(hash uint32) {
	block := b.block(hash)
	for w := range block {
		block[w] |= 1 << (hash * salts[w] >> 27)
	}
}

// probePortable writes to kept the rows whose hashes may have been added, and counts them. kept may be rows.
func (b bloom) probePortable(kept, rows []int32, hashes []uint32) (n int) {
	for i, hash := range hashes {
		block, all := b.block(hash), uint32(1)
		for w := range block {
			all &= block[w] >> (hash * salts[w] >> 27)
		}
		kept[n] = rows[i]
		n += int(all)
	}
	return n
}

// mix hashes an integer key. Keys often come in equal steps, which one multiplication would keep.
func mix(word int64) uint32 {
	const golden = 0x9e3779b97f4a7c15
	h := uint64(word) * golden
	return uint32((h ^ h>>32) * golden >> 32)
}

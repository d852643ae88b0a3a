package hash_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/hash"
)

func ExampleMurmur3() {
	b := array.NewInt32Builder(memory.DefaultAllocator)
	b.AppendValues([]int32{1, 0}, []bool{true, false})
	keys := b.NewArray()
	defer keys.Release()

	hashes := slices.Repeat([]uint32{hash.Seed}, keys.Len())
	if err := hash.Murmur3(hashes, keys); err != nil {
		log.Print(err)
	}
	ids := make([]int32, len(hashes))
	if err := hash.PartitionIDs(ids, hashes, 200); err != nil {
		log.Print(err)
	}
	fmt.Println(int32(hashes[0]), int32(hashes[1]), ids)
	// Output: -559580957 42 [43 42]
}

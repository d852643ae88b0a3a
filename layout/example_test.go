package layout_test

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/layout"
)

// An engine that buckets by the key itself makes that a layout. plan.ByBucket puts it on a table, and the plan language
// spells it once it is among a dsl.Catalog's HashFunctions.
func ExampleHashFunction() {
	modulo := &layout.HashFunction{
		Name:  "modulo",
		Alike: func(a, b arrow.DataType) bool { return a.ID() == arrow.UINT32 && b.ID() == arrow.UINT32 },
		Hash: func(hashes []uint32, keys []arrow.Array) error {
			for i, key := range keys[0].(*array.Uint32).Uint32Values() {
				if hashes[i] = key; keys[0].IsNull(i) {
					hashes[i] = 0
				}
			}
			return nil
		},
	}
	six, _ := layout.NewBucket(modulo, 6, arrow.PrimitiveTypes.Uint32)
	three, _ := layout.NewBucket(modulo, 3, arrow.PrimitiveTypes.Uint32)
	spark, _ := layout.NewHash(3, arrow.PrimitiveTypes.Uint32)

	r := layout.Relate(six, three)
	fmt.Println(six)
	fmt.Println(r.Kind, r.Mapping.SourcesOf(1))
	fmt.Println(layout.Relate(six, spark).Kind)
	// Output:
	// bucket(uint32) into 6 using modulo
	// SourceFiner [1 4]
	// Unproven
}

// Asmgen writes the vector kernels of package hash. It is a module of its own so
// that importers of the library do not depend on avo.
package main

import (
	"flag"

	. "github.com/mmcloughlin/avo/build"
)

func main() {
	xxh64 := flag.Bool("xxh64", false, "write XXH64's kernels in place of Murmur3's")
	flag.Parse()
	ConstraintExpr("!purego")
	if *xxh64 {
		xxh64Kernels()
	} else {
		murmur3Kernels()
	}
	Generate()
}

func murmur3Kernels() {
	denseKernel("murmurIntsAVX2", 4)
	denseKernel("murmurLongsAVX2", 8)
	runKernel("murmurIntRunsAVX", 4)
	runKernel("murmurLongRunsAVX", 8)
	locateKernel("locateAVX2", false)
	locateKernel("locateAtAVX2", true)
	bytesKernel()
}

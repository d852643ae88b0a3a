// Asmgen writes the vector kernels of package hash. It is a module of its own so
// that importers of the library do not depend on avo.
package main

import . "github.com/mmcloughlin/avo/build"

func main() {
	ConstraintExpr("!purego")
	denseKernel("murmurIntsAVX2", 4)
	denseKernel("murmurLongsAVX2", 8)
	runKernel("murmurIntRunsAVX", 4)
	runKernel("murmurLongRunsAVX", 8)
	locateKernel("locateAVX2", false)
	locateKernel("locateAtAVX2", true)
	bytesKernel()
	Generate()
}

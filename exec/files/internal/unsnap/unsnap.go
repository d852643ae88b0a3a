// Package unsnap decodes Snappy blocks, on which a scan of Parquet spends most of its time.
//
// A page of numbers compresses to literals and copies of a few bytes each, in no pattern, so a decoder that branches
// on their kind mispredicts about once for each value. On amd64 this one has a loop that does not, as the C++ library does.
package unsnap

import "errors"

// ErrCorrupt reports a block that is not Snappy, or not of the size expected.
var ErrCorrupt = errors.New("the Snappy block is corrupt")

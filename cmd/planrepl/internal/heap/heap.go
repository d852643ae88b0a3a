// Package heap prepares the heap when it is imported. It depends on so little that it does so before
// the large libraries are initialized, which would otherwise set off a collection.
package heap

import "github.com/unshuffle-go/unshuffle/internal/kernel/recycle"

func init() { recycle.PrepareHeap() }

package estimate

import (
	"runtime"
	"sync"
	"weak"

	"github.com/unshuffle-go/unshuffle/plan"
)

// A memo keeps what has been worked out from one table's sample. That takes as long as planning a small query does,
// and each phase of planning asks the same again. It is safe for concurrent use.
type memo struct {
	passed  cache[[]int32]
	seen    cache[seen]
	tallies cache[tally]
}

// memos has a memo for each table with a sample, for as long as the table lives.
var memos sync.Map

func memoOf(t *plan.Table) *memo {
	key := weak.Make(t)
	m, loaded := memos.LoadOrStore(key, &memo{})
	if !loaded {
		runtime.AddCleanup(t, func(key weak.Pointer[plan.Table]) { memos.Delete(key) }, key)
	}
	return m.(*memo)
}

type cache[V any] struct {
	mutex  sync.Mutex
	values map[fingerprint]V
}

// How many entries a cache holds: of lists of rows, and of a few numbers each.
const mostLists, mostSummaries = 128, 4096

// get computes what is not known. A full cache starts over, which bounds its memory.
func (c *cache[V]) get(key fingerprint, most int, compute func() V) V {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	value, ok := c.values[key]
	if !ok {
		if value = compute(); c.values == nil || len(c.values) == most {
			c.values = map[fingerprint]V{}
		}
		c.values[key] = value
	}
	return value
}

package exchange

import (
	"sort"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Range routes a row by the split points of a range layout.
type Range struct {
	Keys     KeyFunc
	Ordering layout.Ordering
	// Points has an array for each key, of its type, with a row for each split point.
	Points []arrow.Array
	// Sorted says that every input is in the order of the keys.
	Sorted bool

	mu       sync.Mutex
	locators map[span]*locator
}

func (g *Range) router(_ int, targets span) router {
	if g.Sorted {
		return routeByKeys(g.Keys, g.cutter(targets))
	}
	locator := g.locatorFor(targets)
	return routeByKeys(g.Keys, func(cols []arrow.Array, r *routes) error {
		ids := sized(&r.targets, cols[0].Len())
		if err := locator.locate(ids, cols); err != nil {
			return err
		}
		r.group(ids, targets.count)
		return nil
	})
}

// locatorFor returns a search over only the points that lie between an input's targets.
func (g *Range) locatorFor(targets span) *locator {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.locators[targets] == nil {
		if g.locators == nil {
			g.locators = map[span]*locator{}
		}
		from, to := g.crossing(targets)
		g.locators[targets] = newLocator(g.Ordering, g.Points, from, to)
	}
	return g.locators[targets]
}

// crossing returns which points separate the targets. Sampling may have found too few.
func (g *Range) crossing(targets span) (from, to int) {
	return targets.first, min(targets.first+targets.count-1, g.Points[0].Len())
}

// cutter cuts the batches of a sorted input where they cross a point. It copies no row, and lets
// each target end as soon as the keys have passed it.
func (g *Range) cutter(targets span) func([]arrow.Array, *routes) error {
	first, end := g.crossing(targets)
	next := first // the first point that no row has reached
	return func(cols []arrow.Array, r *routes) error {
		compare, err := keys.NewComparator(cols, g.Points, g.Ordering)
		if err != nil {
			return err
		}
		for from, rows := 0, cols[0].Len(); from < rows; {
			next += sort.Search(end-next, func(i int) bool { return compare(from, next+i) < 0 })
			to := rows
			if next < end {
				to = from + 1 + sort.Search(rows-from-1, func(i int) bool { return compare(from+1+i, next) >= 0 })
			}
			r.cuts = append(r.cuts, cut{int32(next - first), int32(from), int32(to)})
			from = to
		}
		r.passed = next - first
		return nil
	}
}

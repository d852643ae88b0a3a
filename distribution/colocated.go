package distribution

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/layout"
)

// A union of very many inputs tries the layouts of only the first few.
const mostOwnTargets = 12

type targets []target

func (a *analysis) sameTarget(x, y target) bool {
	return x.layout.Partitions() == y.layout.Partitions() && slices.Equal(x.slots, y.slots) &&
		(x.layout == y.layout || a.relate(x.layout, y.layout, len(x.slots)).Kind == layout.Equal)
}

func (a *analysis) addTarget(list targets, t target) targets {
	if slices.ContainsFunc(list, func(known target) bool { return a.sameTarget(known, t) }) {
		return list
	}
	return append(list, t)
}

// aligned is for keys that repeat, as in a.x = b.x and a.x = b.y. A view of the first side then fits several
// positions equally well, so it is also stated at those where the other sides have a like layout.
func aligned(sides []viewed) []viewed {
	first := sides[0]
	for _, v := range first.views[:min(len(first.views), mostOwnTargets)] {
		choices, repeats := make([][]slot, len(v.slots)), false
		for i, at := range v.slots {
			choices[i] = first.slotsLike(at)
			repeats = repeats || len(choices[i]) > 1
		}
		if !repeats {
			continue
		}
		for _, s := range sides[1:] {
			choices = s.narrow(choices, v.layout)
		}
		moved := v
		moved.slots = make([]slot, len(choices))
		for i := range choices {
			moved.slots[i] = choices[i][0]
		}
		if !slices.Equal(moved.slots, v.slots) {
			sides[0].views = append(slices.Clip(sides[0].views), moved)
		}
	}
	return sides
}

// slotsLike lists a slot, and then the other positions that have its term.
func (k keyset) slotsLike(at slot) []slot {
	like := []slot{at}
	for p, core := range k.cores {
		if other := (slot{position: p}); other != at && core == k.coreAt(at) {
			like = append(like, other)
		}
	}
	return like
}

// narrow keeps, of each slot's choices, those that fit the side's first view that leaves every slot one.
func (s viewed) narrow(choices [][]slot, like layout.Layout) [][]slot {
	for _, w := range s.views {
		if len(w.slots) != len(choices) || !sameStyle(like, w.layout) {
			continue
		}
		kept := make([][]slot, len(choices))
		for i := range choices {
			kept[i] = slices.DeleteFunc(slices.Clone(choices[i]), func(at slot) bool { return s.coreAt(at) != s.coreAt(w.slots[i]) })
		}
		if !slices.ContainsFunc(kept, func(left []slot) bool { return len(left) == 0 }) {
			return kept
		}
	}
	return choices
}

// ownTargets adds the layouts that the sides have.
func (a *analysis) ownTargets(list targets, sides []viewed) targets {
	limit := len(list) + mostOwnTargets
	for _, s := range sides {
		for _, v := range s.views {
			if len(list) >= limit {
				return list
			}
			if t, ok := a.asTarget(v); ok {
				list = a.addTarget(list, t)
			}
		}
	}
	return list
}

// commonTargets adds, for each layout that the first side has, what it has in common with like layouts of all
// the others: the coarsening to which all can be grouped and, if asked, the refinement into which all can be split.
func (a *analysis) commonTargets(list targets, sides []viewed, refine bool) targets {
	if len(sides) < 2 {
		return list
	}
	for _, v := range sides[0].views[:min(len(sides[0].views), mostOwnTargets)] {
		layouts := []layout.Layout{v.layout}
		for _, s := range sides[1:] {
			i := slices.IndexFunc(s.views, func(w view) bool {
				return !w.isPartial() && len(w.slots) == len(v.slots) && s.sharedKeys(&w, v.target) == len(v.slots) && sameStyle(v.layout, w.layout)
			})
			if i >= 0 && !slices.Contains(layouts, s.views[i].layout) {
				layouts = append(layouts, s.views[i].layout)
			}
		}
		if len(layouts) == 1 || v.isPartial() {
			continue
		}
		if coarse := layout.Coarsen(layouts...); coarse.Partitions() > 1 {
			list = a.addTarget(list, target{layout: coarse, slots: v.slots})
		}
		if !refine {
			continue
		}
		if fine, ok := layout.Refine(layouts...); ok {
			list = a.addTarget(list, target{layout: fine, slots: v.slots})
		}
	}
	return list
}

func sameStyle(x, y layout.Layout) bool {
	if r, ok := x.(*layout.Range); ok {
		other, ok := y.(*layout.Range)
		return ok && slices.Equal(r.Ordering(), other.Ordering())
	}
	h, ok1 := x.(*layout.Hash)
	other, ok2 := y.(*layout.Hash)
	return ok1 && ok2 && slices.EqualFunc(h.KeyTypes(), other.KeyTypes(), layout.HashAlike)
}

// A sharedTarget is a layout that several inputs all have, with no row moved.
type sharedTarget struct {
	target
	stray bool
}

func (a *analysis) sharedTargets(sides []side) []sharedTarget {
	inputs := a.viewAll(sides)
	var shared []sharedTarget
	for _, t := range a.commonTargets(a.ownTargets(nil, inputs), inputs, false) {
		found, holds := sharedTarget{target: t}, t.layout.Partitions() == sides[0].partitions
		for i := 0; holds && i < len(inputs); i++ {
			r := a.bestRoute(inputs[i], t)
			holds, found.stray = r.mapping.IsIdentity(), found.stray || r.stray
		}
		if holds {
			shared = append(shared, found)
		}
	}
	return shared
}

// colocated reports whether rows with equal keys, from any of the sides, are all in partitions with one id.
func (a *analysis) colocated(sides []side) bool {
	if slices.ContainsFunc(sides, func(s side) bool { return s.partitions != sides[0].partitions }) {
		return false
	}
	inUse := 0
	for p := 0; p < sides[0].partitions && inUse < 2; p++ {
		if slices.ContainsFunc(sides, func(s side) bool { return !s.isEmpty(p) }) {
			inUse++
		}
	}
	if inUse < 2 {
		return true
	}
	sides = slices.DeleteFunc(slices.Clone(sides), func(s side) bool { return s.occupied() == 0 })
	if len(sides) == 1 && slices.ContainsFunc(sides[0].claims, sides[0].clusteredBy) {
		return true
	}
	inputs := a.viewAll(sides)
	meets := func(t target) bool { return a.meetAt(inputs, t) }
	return slices.ContainsFunc(a.ownTargets(nil, inputs), meets) || slices.ContainsFunc(a.commonTargets(nil, inputs, false), meets)
}

// clusteredBy reports whether the wanted keys fix a claim's keys, and so a row's partition.
func (s side) clusteredBy(c claim) bool {
	return len(c.keys) > 0 && all(c.keys, func(key *term) bool { return key.fixedBy(s.cores) && (!c.stray || s.neverNull(key)) })
}

// meetAt reports whether each partition of a target can only draw on partitions with one id. A key has one
// target partition, so its rows then share that id.
func (a *analysis) meetAt(inputs []viewed, t target) bool {
	drawsOn := slices.Repeat([]int{-1}, t.layout.Partitions())
	for _, s := range inputs {
		m := a.bestRoute(s, t).mapping
		if m.Channels() > m.Targets() {
			return false
		}
		for source := range m.Sources() {
			for _, p := range m.TargetsOf(source) {
				if drawsOn[p] >= 0 && drawsOn[p] != source {
					return false
				}
				drawsOn[p] = source
			}
		}
	}
	return true
}

package proof

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A union of very many inputs tries the layouts of only the first few.
const MostOwnTargets = 12

func (a *Analysis) SameTarget(x, y Target) bool {
	return x.Layout.Partitions() == y.Layout.Partitions() && slices.Equal(x.Keys, y.Keys) &&
		(x.Layout == y.Layout || a.Relate(x.Layout, y.Layout, len(x.Keys)).Kind == layout.Equal)
}

func (a *Analysis) AddTarget(list []Target, t Target) []Target {
	if slices.ContainsFunc(list, func(known Target) bool { return a.SameTarget(known, t) }) {
		return list
	}
	return append(list, t)
}

// Aligned is for keys that repeat, as in a.x = b.x and a.x = b.y. A view of the first side then fits several
// positions equally well, so it is also stated at those where the other sides have a like layout.
func Aligned(sides []Side) []Side {
	first := sides[0]
	if len(first.Cores) < 2 && !slices.ContainsFunc(first.Views, func(v view) bool { return len(v.Keys) > 1 }) {
		return sides
	}
	sides = slices.Clone(sides)
	for _, v := range first.Views[:min(len(first.Views), MostOwnTargets)] {
		choices, repeats := make([][]Slot, len(v.Keys)), false
		for i, at := range v.Keys {
			choices[i] = first.slotsLike(at)
			repeats = repeats || len(choices[i]) > 1
		}
		if !repeats {
			continue
		}
		for _, s := range sides[1:] {
			choices = s.narrow(choices, v.Layout)
		}
		moved := v
		moved.Keys = make([]Slot, len(choices))
		for i := range choices {
			moved.Keys[i] = choices[i][0]
		}
		if !slices.Equal(moved.Keys, v.Keys) {
			sides[0].Views = append(slices.Clip(sides[0].Views), moved)
		}
	}
	return sides
}

// slotsLike lists a slot, and then the other positions that have its term.
func (k Keyset) slotsLike(at Slot) []Slot {
	like := []Slot{at}
	for p, core := range k.Cores {
		if other := (Slot{Position: p}); other != at && core == k.coreAt(at) {
			like = append(like, other)
		}
	}
	return like
}

// narrow keeps, of each slot's choices, those that fit the side's first view that leaves every slot one.
func (s Side) narrow(choices [][]Slot, like layout.Layout) [][]Slot {
	for _, w := range s.Views {
		if len(w.Keys) != len(choices) || !layout.Similar(like, w.Layout) {
			continue
		}
		kept := make([][]Slot, len(choices))
		for i := range choices {
			kept[i] = slices.DeleteFunc(slices.Clone(choices[i]), func(at Slot) bool { return s.coreAt(at) != s.coreAt(w.Keys[i]) })
		}
		if !slices.ContainsFunc(kept, func(left []Slot) bool { return len(left) == 0 }) {
			return kept
		}
	}
	return choices
}

// OwnTargets adds the layouts that the sides have.
func (a *Analysis) OwnTargets(list []Target, sides []Side) []Target {
	limit := len(list) + MostOwnTargets
	for _, s := range sides {
		for _, v := range s.Views {
			if len(list) >= limit {
				return list
			}
			if t, ok := a.asTarget(v); ok {
				list = a.AddTarget(list, t)
			}
		}
	}
	return list
}

// CommonTargets adds, for each layout that the first side has, what it has in common with like layouts of all
// the others: the coarsening to which all can be grouped and, if asked, the refinement into which all can be split.
func (a *Analysis) CommonTargets(list []Target, sides []Side, refine bool) []Target {
	if len(sides) < 2 {
		return list
	}
	for _, v := range sides[0].Views[:min(len(sides[0].Views), MostOwnTargets)] {
		layouts := []layout.Layout{v.Layout}
		for _, s := range sides[1:] {
			i := slices.IndexFunc(s.Views, func(w view) bool {
				return !w.isPartial() && len(w.Keys) == len(v.Keys) && s.sharedKeys(&w, v.Target) == len(v.Keys) && layout.Similar(v.Layout, w.Layout)
			})
			if i >= 0 && !slices.Contains(layouts, s.Views[i].Layout) {
				layouts = append(layouts, s.Views[i].Layout)
			}
		}
		if len(layouts) == 1 || v.isPartial() {
			continue
		}
		if coarse := layout.Coarsen(layouts...); coarse.Partitions() > 1 {
			list = a.AddTarget(list, Target{Layout: coarse, Keys: v.Keys})
		}
		if !refine {
			continue
		}
		if fine, ok := layout.Refine(layouts...); ok {
			list = a.AddTarget(list, Target{Layout: fine, Keys: v.Keys})
		}
	}
	return list
}

// SharedTargets lists the layouts that all of the sides have, with no row moved.
func (a *Analysis) SharedTargets(sides []Side) []Target {
	inputs := Aligned(sides)
	var shared []Target
	for _, t := range a.CommonTargets(a.OwnTargets(nil, inputs), inputs, false) {
		found, holds := t, t.Layout.Partitions() == sides[0].Partitions
		for i := 0; holds && i < len(inputs); i++ {
			r := a.BestRoute(inputs[i], t)
			holds, found.stray = r.Mapping.IsIdentity(), found.stray || r.Stray
		}
		if holds {
			shared = append(shared, found)
		}
	}
	return shared
}

// Colocated reports whether rows with equal keys, from any of the sides, are all in partitions with one id.
func (a *Analysis) Colocated(sides []Side) bool {
	if slices.ContainsFunc(sides, func(s Side) bool { return s.Partitions != sides[0].Partitions }) {
		return false
	}
	inUse := 0
	for p := 0; p < sides[0].Partitions && inUse < 2; p++ {
		if slices.ContainsFunc(sides, func(s Side) bool { return !s.isEmpty(p) }) {
			inUse++
		}
	}
	if inUse < 2 {
		return true
	}
	if isVoid := func(s Side) bool { return s.Occupied() == 0 }; slices.ContainsFunc(sides, isVoid) {
		sides = slices.DeleteFunc(slices.Clone(sides), isVoid)
	}
	if len(sides) == 1 && slices.ContainsFunc(sides[0].Claims, sides[0].clusteredBy) {
		return true
	}
	inputs := Aligned(sides)
	meets := func(t Target) bool { return a.meetAt(inputs, t) }
	return slices.ContainsFunc(a.OwnTargets(make([]Target, 0, 2), inputs), meets) || slices.ContainsFunc(a.CommonTargets(nil, inputs, false), meets)
}

// clusteredBy reports whether the wanted keys fix a claim's keys, and so a row's partition.
func (s Side) clusteredBy(c Claim) bool {
	return len(c.Keys) > 0 && slice.Every(c.Keys, func(key *term) bool { return key.fixedBy(s.Cores) && (!c.stray || s.neverNull(key)) })
}

// meetAt reports whether each partition of a target can only draw on partitions with one id. A key has one
// target partition, so its rows then share that id.
func (a *Analysis) meetAt(inputs []Side, t Target) bool {
	drawsOn := slices.Repeat([]int{-1}, t.Layout.Partitions())
	for _, s := range inputs {
		m := a.BestRoute(s, t).Mapping
		if m.Channels() > m.Targets() {
			return false
		}
		for source := range m.Sources() {
			for i := range m.Fanout(source) {
				p := m.Target(source, i)
				if drawsOn[p] >= 0 && drawsOn[p] != source {
					return false
				}
				drawsOn[p] = source
			}
		}
	}
	return true
}

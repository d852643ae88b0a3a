package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// A fan is a set of sources that all have the same targets. Drawing fans, and
// only the first and last of them, keeps a picture small at any size.
type fan struct {
	sources, targets []int
}

const (
	fanLimit  = 8  // partitions shown on one side of a fan
	headLines = 20 // of fans from the first source on
	tailLines = 4  // of fans from the last source back
)

func (f fan) lines() int { return len(ends(max(len(f.sources), len(f.targets)), fanLimit)) }

func fanOf(m layout.Mapping, source int) fan {
	targets := m.TargetsOf(source)
	if len(targets) == 0 {
		return fan{sources: []int{source}}
	}
	// Targets are evenly spaced, so their first, last and number identify them.
	ofLast := m.SourcesOf(targets[len(targets)-1])
	sources := slices.DeleteFunc(slices.Clone(m.SourcesOf(targets[0])), func(s int) bool {
		_, found := slices.BinarySearch(ofLast, s)
		return !found || m.Fanout(s) != len(targets)
	})
	return fan{sources, targets}
}

// pickFans returns the fans to show, and the number of sources between them that are left out.
func pickFans(m layout.Mapping) (head, tail []fan, hidden int) {
	shown := make([]bool, m.Sources())
	hidden = m.Sources()
	collect := func(source, step, lines int) (fans []fan) {
		for ; lines > 0 && hidden > 0; source += step {
			if shown[source] {
				continue
			}
			f := fanOf(m, source)
			for _, s := range f.sources {
				shown[s] = true
			}
			fans, lines, hidden = append(fans, f), lines-f.lines(), hidden-len(f.sources)
		}
		return fans
	}
	head, tail = collect(0, 1, headLines), collect(m.Sources()-1, -1, tailLines)
	slices.Reverse(tail)
	return head, tail, hidden
}

// labels describes the partitions on one side of a fan, keyed by partition, with gap for those left out.
func labels(l layout.Layout, partitions []int) (ids []int, texts []string) {
	kept := ends(len(partitions), fanLimit)
	for _, i := range kept {
		if i == gap {
			ids, texts = append(ids, gap), append(texts, fmt.Sprintf("… %d more", len(partitions)-len(kept)+1))
		} else {
			ids, texts = append(ids, partitions[i]), append(texts, describePartition(l, partitions[i]))
		}
	}
	return ids, texts
}

func (p Printer) drawFans(source, target layout.Layout, m layout.Mapping) []string {
	head, tail, hidden := pickFans(m)
	fans := slices.Concat(head, tail)
	width := 0
	for _, f := range fans {
		_, texts := labels(source, f.sources)
		for _, label := range texts {
			width = max(width, uniseg.StringWidth(label))
		}
	}
	var lines []string
	for i, f := range fans {
		if i == len(head) && hidden > 0 {
			lines = append(lines, "  … "+text.Count(hidden, "more source"))
		}
		_, left := labels(source, f.sources)
		_, right := labels(target, f.targets)
		style := Green
		if len(right) > 1 {
			style = Yellow
		}
		for row := range max(len(left), len(right)) {
			from, to := "", ""
			if row < len(left) {
				from = left[row]
			}
			if row < len(right) {
				to = right[row]
			}
			padding := strings.Repeat(" ", width-uniseg.StringWidth(from))
			wires := p.Paint(style, wires(row, len(left), len(right)))
			lines = append(lines, strings.TrimRight("  "+from+padding+" "+wires+" "+to, " "))
		}
	}
	return lines
}

// wires draws one row of a fan: the sources join a bus, which forks to the targets.
func wires(row, sources, targets int) string {
	if targets == 0 {
		return "(no channel)"
	}
	branch := func(count int, only, first, middle, last, none string) string {
		switch {
		case row >= count:
			return none
		case count == 1:
			return only
		case row == 0:
			return first
		case row == count-1:
			return last
		}
		return middle
	}
	return branch(sources, "───", "─┬─", "─┤ ", "─┘ ", "   ") + branch(targets, "──▶", "┬─▶", "├─▶", "└─▶", "")
}

func relationshipGraph(source, target Side, r layout.Relationship) *graph {
	g := &graph{
		title:     []string{r.Kind.String(), channelSummary(r.Mapping)},
		direction: "LR",
		groups:    []group{{title: text.Shorten(source.Title, 50)}, {title: text.Shorten(target.Title, 50)}},
	}
	add := func(side int, l look, label string) int {
		id := g.add(l, strings.TrimSpace(label))
		g.groups[side].boxes = append(g.groups[side].boxes, id)
		return id
	}
	targetBoxes := map[int]int{}
	head, tail, hidden := pickFans(r.Mapping)
	for i, f := range slices.Concat(head, tail) {
		if i == len(head) && hidden > 0 {
			g.edges = append(g.edges, edge{from: add(0, operatorLook, "… "+text.Count(hidden, "more source")), to: add(1, operatorLook, "…")})
		}
		var to []int
		ids, texts := labels(target.Layout, f.targets)
		for j, id := range ids {
			if _, drawn := targetBoxes[id]; !drawn || id == gap {
				targetBoxes[id] = add(1, operatorLook, texts[j])
			}
			to = append(to, targetBoxes[id])
		}
		_, texts = labels(source.Layout, f.sources)
		for _, label := range texts {
			from := add(0, sourceLook, label)
			for _, id := range to {
				g.edges = append(g.edges, edge{from: from, to: id, routed: len(to) > 1})
			}
		}
	}
	return g
}

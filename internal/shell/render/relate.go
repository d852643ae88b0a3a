package render

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// maxListedChannels bounds the JSON of a relationship, which lists every channel twice.
const maxListedChannels = 10_000_000

// Side is one of two related layouts, with the title to show over it.
type Side struct {
	Title  string
	Layout layout.Layout
}

var kindMeanings = map[layout.Kind]string{
	layout.Equal:       "every key is in the same partition of both",
	layout.SourceFiner: "each source lies within one target, so inputs are grouped whole",
	layout.TargetFiner: "each target lies within one source, so only crossed inputs are split",
	layout.Unproven:    "neither layout refines the other; rows move only along these channels",
}

// Relationship writes how two layouts relate.
func (p Printer) Relationship(source, target Side, r layout.Relationship) error {
	switch p.Format {
	case JSON:
		return p.relationshipJSON(r)
	case DOT, Mermaid:
		return p.graph(relationshipGraph(source, target, r))
	}
	m := r.Mapping
	lines := []string{
		p.Paint(Bold, r.Kind.String()) + ": " + kindMeanings[r.Kind],
		"source " + text.Escape(source.Title),
		"target " + text.Escape(target.Title),
	}
	lines = append(lines, p.drawFans(source.Layout, target.Layout, m)...)
	return p.fitted(append(lines,
		"source to targets: "+listMapping(m.Sources(), m.TargetsOf),
		"target to sources: "+listMapping(m.Targets(), m.SourcesOf),
		channelSummary(m))...)
}

func (p Printer) relationshipJSON(r layout.Relationship) error {
	m := r.Mapping
	if m.Channels() > maxListedChannels {
		return fmt.Errorf("the mapping has %d channels, and JSON lists at most %d; the table format summarizes it", m.Channels(), maxListedChannels)
	}
	forward, backward := make([][]int, m.Sources()), slices.Repeat([][]int{{}}, m.Targets())
	for s := range forward {
		forward[s] = append([]int{}, m.TargetsOf(s)...)
		for _, t := range forward[s] {
			backward[t] = append(backward[t], s)
		}
	}
	return writeJSON(p.Out, struct {
		Kind            string  `json:"kind"`
		Channels        int     `json:"channels"`
		SourceToTargets [][]int `json:"source_to_targets"`
		TargetToSources [][]int `json:"target_to_sources"`
	}{r.Kind.String(), m.Channels(), forward, backward})
}

func channelSummary(m layout.Mapping) string {
	return fmt.Sprintf("%s of %d; %d of %s with more than one target",
		text.Count(m.Channels(), "channel"), m.Sources()*m.Targets(), layoutinfo.Routed(m), text.Count(m.Sources(), "source"))
}

// gap stands in a list of partitions for those left out.
const gap = -1

// ends returns the numbers below n, or the first and last few with a gap between.
func ends(n, limit int) []int {
	var kept []int
	for i := 0; i < n; i++ {
		if n > limit && i == limit/2 {
			kept, i = append(kept, gap), n-limit/4
		}
		kept = append(kept, i)
	}
	return kept
}

func listMapping(n int, partners func(int) []int) string {
	var entries []string
	for _, i := range ends(n, 8) {
		if i == gap {
			entries = append(entries, "…")
			continue
		}
		all := partners(i)
		var shown []string
		for _, j := range ends(len(all), 4) {
			if j == gap {
				shown = append(shown, "…")
			} else {
				shown = append(shown, strconv.Itoa(all[j]))
			}
		}
		entries = append(entries, fmt.Sprintf("%d→[%s]", i, strings.Join(shown, " ")))
	}
	return strings.Join(entries, " ")
}

// describePartition gives a partition's number and the keys that it holds.
func describePartition(l layout.Layout, i int) string {
	return fmt.Sprintf("%*d %s", len(strconv.Itoa(l.Partitions()-1)), i, keysHeld(l, i))
}

func keysHeld(l layout.Layout, i int) string {
	switch l := l.(type) {
	case *layout.Range:
		return text.Escape(interval(l, i))
	case layout.Hashed:
		return fmt.Sprintf("hash mod %d = %d", l.Partitions(), i)
	case *layout.Product:
		var parts []string
		for f, field := range l.Fields() {
			parts = append(parts, keysHeld(field, l.Coordinate(i, f)))
		}
		return strings.Join(parts, " * ")
	}
	return "any key"
}

func interval(r *layout.Range, i int) string {
	point := func(p layout.Point) string { return text.Shorten(p.String(), 34) }
	order, points := r.Ordering()[0], r.Points()
	from, to := "(-∞", "+∞)"
	if order.Descending {
		from, to = "(+∞", "-∞)"
	}
	if i > 0 {
		from = "[" + point(points[i-1])
	}
	if i < len(points) {
		to = point(points[i]) + ")"
	}
	description := from + ", " + to
	if r.Bounds() == nil {
		if r.Keys() == 1 && r.Locate(layout.Point{layout.Null()}) == i {
			description += " or null"
		}
		return description
	}
	switch bounds := r.Bounds()[i]; {
	case bounds.Empty:
		description += " empty"
	case bounds.First != nil && bounds.Last != nil:
		description += " holds " + point(bounds.First) + " to " + point(bounds.Last)
	}
	return description
}

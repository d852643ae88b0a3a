package render

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	lineLength = 1000 // of a node in text; an "or" of thousands of terms helps no reader
	boxLength  = 44   // of a line in a picture
	boxLines   = 4
)

// Explanation is a plan, and what is known of it.
type Explanation struct {
	Root    plan.Node
	Logical bool
	// Baseline is nil, or the same query planned with layout relationships off.
	Baseline plan.Node
	// Stats is nil unless the plan has run.
	Stats func(plan.Node) exec.Stats
	// RowsOnly leaves out the measurements that differ from run to run.
	RowsOnly bool
	// Spark is nil unless the plan is for Spark.
	Spark    *SparkJob
	Rewrites []Rewrite
}

// Rewrite says why a rule has left the plan looking unlike its query.
type Rewrite struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Explain writes a plan.
func (p Printer) Explain(e Explanation) error {
	switch p.Format {
	case JSON:
		root := e.json(e.Root)
		root.Rewrites = e.Rewrites
		if root.Spark = e.Spark; e.Spark != nil && e.Spark.Rows != nil {
			root.Rows, root.ShuffleBytes = e.Spark.Rows, e.Spark.ShuffleBytes
		}
		return writeJSON(p.Out, root)
	case DOT, Mermaid:
		g := &graph{direction: "BT", title: e.summary()}
		e.draw(g, e.Root)
		return p.graph(g)
	}
	var lines []string
	var write func(n plan.Node, indent string)
	write = func(n plan.Node, indent string) {
		line := p.Paint(lookOf(n).terminal, text.Escape(text.Shorten(n.String(), lineLength)))
		if e.Stats != nil {
			line += "  " + p.Paint(Faint, "("+e.measurements(n)+")")
		} else if measured := e.Spark.measurements(); measured != "" && n == e.Root {
			line += "  " + p.Paint(Faint, "("+measured+")")
		}
		lines = append(lines, indent+line)
		for _, input := range n.Inputs() {
			write(input, indent+"  ")
		}
	}
	write(e.Root, "")
	for _, rewrite := range e.Rewrites {
		lines = append(lines, p.Paint(Faint, text.Escape(text.Shorten(rewrite.Rule+": "+rewrite.Reason, lineLength))))
	}
	if !e.Logical {
		lines = append(lines, p.Paint(Bold, strings.Join(e.summary(), "; ")))
	}
	return p.Lines(append(lines, p.sparkLines(e.Spark)...)...)
}

func lookOf(n plan.Node) look {
	switch n := n.(type) {
	case *plan.Exchange:
		return exchangeLooks[n.Spec().Kind]
	case *plan.Scan:
		return tableLook
	}
	return operatorLook
}

func (e Explanation) summary() []string {
	switch {
	case e.Logical:
		return nil
	case e.Baseline == nil:
		return []string{movement(e.Root)}
	}
	return []string{movement(e.Root), "with layout_relationships off: " + movement(e.Baseline)}
}

func movement(root plan.Node) string {
	exchanges, channels, routed := 0, 0, 0
	for n := range plan.Walk(root) {
		if x, ok := n.(*plan.Exchange); ok {
			exchanges, channels, routed = exchanges+1, channels+x.Channels(), routed+x.RoutedInputs()
		}
	}
	return text.Count(exchanges, "exchange") + ", " + text.Count(channels, "channel") + ", " + text.Count(routed, "routed input")
}

func (e Explanation) measurements(n plan.Node) string {
	stats := e.Stats(n)
	parts := []string{text.Count(stats.Rows, "row")}
	if _, ok := n.(*plan.Exchange); ok {
		parts = append(parts, fmt.Sprint(stats.RowsRouted, " routed"))
	}
	if !e.RowsOnly {
		parts = append(parts, humanize.IBytes(uint64(stats.Bytes)))
		if stats.Spills > 0 {
			parts = append(parts, text.Count(stats.Spills, "spill")+" of "+humanize.IBytes(uint64(stats.SpilledBytes))+" in all")
		}
		parts = append(parts, Duration(stats.Time))
	}
	return strings.Join(parts, ", ")
}

// Duration spells a measured time.
func Duration(d time.Duration) string {
	if d < time.Second {
		return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func (e Explanation) draw(g *graph, n plan.Node) int {
	op, detail, _ := strings.Cut(n.String(), " ")
	lines := append([]string{op}, wrap(detail)...)
	if x, ok := n.(*plan.Exchange); ok {
		spec := x.Spec()
		lines = append([]string{
			fmt.Sprintf("%s %d → %d", strings.ToUpper(string(spec.Kind)), spec.Mapping.Sources(), spec.Mapping.Targets()),
			text.Count(x.Channels(), "channel") + ", " + text.Count(x.RoutedInputs(), "routed input"),
		}, wrap(spec.Reason)...)
	}
	if e.Stats != nil {
		lines = append(lines, e.measurements(n))
	} else if measured := e.Spark.measurements(); measured != "" && n == e.Root {
		lines = append(lines, measured)
	}
	id := g.add(lookOf(n), lines...)
	for _, input := range n.Inputs() {
		link := edge{from: e.draw(g, input), to: id}
		if !e.Logical {
			link.label = " " + text.Count(plan.Partitions(input), "partition")
		}
		if x, ok := n.(*plan.Exchange); ok {
			link.routed = x.RoutedInputs() > 0
		}
		g.edges = append(g.edges, link)
	}
	return id
}

// wrap breaks text into the few short lines that fit a box.
func wrap(s string) (lines []string) {
	for word := range strings.FieldsSeq(text.Shorten(s, boxLength*boxLines)) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+len(word) < boxLength {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}

type nodeJSON struct {
	Op string `json:"op"`
	*scanJSON
	*exchangeJSON
	Partitions   int    `json:"partitions,omitzero"`
	Rows         *int64 `json:"rows,omitempty"`
	ShuffleBytes *int64 `json:"shuffle_bytes,omitempty"`
	*statsJSON
	Text     string     `json:"text"`
	Spark    *SparkJob  `json:"spark,omitempty"`
	Rewrites []Rewrite  `json:"rewrites,omitempty"`
	Children []nodeJSON `json:"children"`
}

type scanJSON struct {
	Table          string `json:"table"`
	PartitionsRead int    `json:"partitions_read"`
}

type exchangeJSON struct {
	Kind         plan.ExchangeKind `json:"kind"`
	Channels     int               `json:"channels"`
	RoutedInputs int               `json:"routed_inputs"`
	Reason       string            `json:"reason"`
	RowsRouted   *int64            `json:"rows_routed,omitempty"`
}

type statsJSON struct {
	Bytes        int64   `json:"bytes"`
	Spills       int64   `json:"spills"`
	SpilledBytes int64   `json:"spilled_bytes"`
	Seconds      float64 `json:"seconds"`
}

func (e Explanation) json(n plan.Node) nodeJSON {
	out := nodeJSON{Text: n.String(), Children: []nodeJSON{}}
	out.Op, _, _ = strings.Cut(out.Text, " ")
	if !e.Logical {
		out.Partitions = plan.Partitions(n)
	}
	switch n := n.(type) {
	case *plan.Scan:
		out.scanJSON = &scanJSON{n.Table().Name(), n.PartitionsRead()}
	case *plan.Exchange:
		out.exchangeJSON = &exchangeJSON{Kind: n.Spec().Kind, Channels: n.Channels(), RoutedInputs: n.RoutedInputs(), Reason: n.Spec().Reason}
	}
	if e.Stats != nil {
		stats := e.Stats(n)
		out.Rows, out.statsJSON = &stats.Rows, &statsJSON{stats.Bytes, stats.Spills, stats.SpilledBytes, stats.Time.Seconds()}
		if out.exchangeJSON != nil {
			out.RowsRouted = &stats.RowsRouted
		}
	}
	for _, input := range n.Inputs() {
		out.Children = append(out.Children, e.json(input))
	}
	return out
}

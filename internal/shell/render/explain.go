package render

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	lineLength    = 1000 // of a node in text; an "or" of thousands of terms helps no reader
	boxLength     = 44   // of a line in a picture
	boxLines      = 4
	captionLength = 100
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
	// Workers is the number that rows moved are counted for.
	Workers int
	// Terse leaves out the notes on what was assumed and on what moves most.
	Terse bool
	// Checked says whether the claims of a table that has data are known to hold. ChecksOff says that they never will be.
	Checked   func(*plan.Table) bool
	ChecksOff bool

	estimates *distribution.Estimates
}

// Rewrite says why a rule has left the plan looking unlike its query.
type Rewrite struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Explain writes a plan.
func (p Printer) Explain(e Explanation) error {
	e = e.estimated()
	switch p.Format {
	case JSON:
		root := e.rootJSON()
		root.Rewrites = e.Rewrites
		if root.Spark = e.Spark; e.Spark != nil && e.Spark.Rows != nil {
			root.Rows, root.ShuffleBytes = e.Spark.Rows, e.Spark.ShuffleBytes
		}
		return writeJSON(p.Out, root)
	case DOT, Mermaid:
		g := &graph{direction: "BT", title: e.summary()}
		if !e.Logical {
			g.title = slices.Concat(g.title, wrapAt(e.notes(), captionLength), []string{e.movedLine()})
		}
		e.draw(g, e.Root)
		return p.graph(g)
	}
	lines := e.tree(p, e.Root, "")
	for _, rewrite := range e.Rewrites {
		lines = append(lines, p.Paint(Faint, text.Escape(text.Shorten(rewrite.Rule+": "+rewrite.Reason, lineLength))))
	}
	if e.Logical {
		return p.fitted(lines...)
	}
	lines = append(append(lines, strings.Join(e.summary(), "; ")), p.sparkLines(e.Spark)...)
	lines = append(lines, slice.Map(e.notes(), text.Escape)...)
	return p.fitted(append(lines, p.Paint(Bold, e.movedLine()))...)
}

// tree returns a line for each node, indented below its consumer.
func (e Explanation) tree(p Printer, root plan.Node, margin string) (lines []string) {
	var write func(n plan.Node, indent string)
	write = func(n plan.Node, indent string) {
		line := p.Paint(lookOf(n).terminal, text.Escape(text.Shorten(n.String(), lineLength)))
		line += "  " + p.Paint(Faint, "("+e.measurements(n)+")")
		lines = append(lines, indent+line)
		for _, input := range n.Inputs() {
			write(input, indent+"  ")
		}
	}
	write(root, margin)
	return lines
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
	expected := e.estimates.Output(n).Rows
	if e.Stats == nil {
		if measured := e.Spark.measurements(); measured != "" && n == e.Root {
			return measured + ", estimated " + about(expected)
		}
		return aboutRows(expected)
	}
	stats := e.Stats(n)
	parts := []string{text.Count(stats.Rows, "row"), "estimated " + about(expected)}
	if _, ok := n.(*plan.Exchange); ok {
		parts = append(parts, fmt.Sprint(stats.RowsRouted, " routed"))
	}
	if !e.RowsOnly {
		parts = append(parts, humanize.IBytes(uint64(stats.Bytes)))
		if stats.FilterBytes > 0 {
			parts = append(parts, "sent "+humanize.IBytes(uint64(stats.FilterBytes)))
		}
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
	id := g.add(lookOf(n), append(lines, e.measurements(n))...)
	for _, input := range n.Inputs() {
		link := edge{from: e.draw(g, input), to: id}
		if !e.Logical {
			link.weight = e.outputBytes(input)
			link.label = " " + text.Count(plan.Partitions(input), "partition") + ", " + bytesText(link.weight)
		}
		if x, ok := n.(*plan.Exchange); ok {
			link.routed = x.RoutedInputs() > 0
		}
		g.edges = append(g.edges, link)
	}
	return id
}

// wrap breaks text into the few short lines that fit a box.
func wrap(s string) []string { return wrapAt([]string{text.Shorten(s, boxLength*boxLines)}, boxLength) }

func wrapAt(paragraphs []string, length int) (lines []string) {
	for _, paragraph := range paragraphs {
		first := len(lines)
		for word := range strings.FieldsSeq(paragraph) {
			if last := len(lines) - 1; last >= first && len(lines[last])+len(word) < length {
				lines[last] += " " + word
			} else {
				lines = append(lines, word)
			}
		}
	}
	return lines
}

type nodeJSON struct {
	Op string `json:"op"`
	*scanJSON
	*exchangeJSON
	Partitions    int     `json:"partitions,omitzero"`
	EstimatedRows float64 `json:"estimated_rows"`
	Rows          *int64  `json:"rows,omitempty"`
	ShuffleBytes  *int64  `json:"shuffle_bytes,omitempty"`
	*statsJSON
	Filter      string `json:"filter,omitempty"`
	Subplan     string `json:"subplan,omitempty"`
	FilterBytes *int64 `json:"filter_bytes,omitempty"`
	*movedJSON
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
	out := nodeJSON{Text: n.String(), EstimatedRows: math.Round(e.estimates.Output(n).Rows)}
	out.Op, _, _ = strings.Cut(out.Text, " ")
	if !e.Logical {
		out.Partitions = plan.Partitions(n)
	}
	switch n := n.(type) {
	case *plan.Scan:
		out.scanJSON = &scanJSON{n.Table().Name(), n.PartitionsRead()}
	case *plan.Exchange:
		out.exchangeJSON = &exchangeJSON{Kind: n.Spec().Kind, Channels: n.Channels(), RoutedInputs: n.RoutedInputs(), Reason: n.Spec().Reason}
	case *plan.SendFilter:
		out.Filter = n.Spec().Filter.Name
	case *plan.ApplyFilter:
		out.Filter = n.Spec().Filter.Name
	case *plan.Shared:
		out.Subplan = n.Subplan().Name
	}
	if e.Stats != nil {
		stats := e.Stats(n)
		out.Rows, out.statsJSON = &stats.Rows, &statsJSON{stats.Bytes, stats.Spills, stats.SpilledBytes, stats.Time.Seconds()}
		if _, sends := n.(*plan.SendFilter); sends {
			out.FilterBytes = &stats.FilterBytes
		}
		if out.exchangeJSON != nil {
			out.RowsRouted = &stats.RowsRouted
		}
	}
	out.Children = slice.Map(n.Inputs(), e.json)
	return out
}

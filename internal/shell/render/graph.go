package render

import (
	"fmt"
	"math"
	"strings"
	"unicode"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// graph is a picture that can be written as DOT or as Mermaid.
type graph struct {
	title     []string
	direction string // "BT" or "LR"
	boxes     []box
	edges     []edge
	groups    []group
}

type box struct {
	lines []string
	look  look
}

type edge struct {
	from, to int
	label    string
	routed   bool    // rows are looked at one by one
	weight   float64 // the bytes that flow, or 0
}

type group struct {
	title string
	boxes []int
}

// look tells kinds of boxes apart by shape as well as by colour.
type look struct {
	fill, dotShape, mermaidOpen, mermaidClose string
	terminal                                  Style
}

var (
	operatorLook = look{"#ffffff", "box", "[", "]", Plain}
	tableLook    = look{"#eceff1", "cylinder", "[(", ")]", Plain}
	sourceLook   = look{"#eceff1", "box", "[", "]", Plain}

	exchangeLooks = map[plan.ExchangeKind]look{
		plan.ExchangeGroup:      {"#a5d6a7", "trapezium", "[/", `\]`, Green},
		plan.ExchangeSplit:      {"#fff59d", "invtrapezium", `[\`, "/]", Yellow},
		plan.ExchangeRange:      {"#ffcc80", "parallelogram", "[/", "/]", Red},
		plan.ExchangeHash:       {"#ef9a9a", "hexagon", "{{", "}}", Red},
		plan.ExchangeRoundRobin: {"#80deea", "oval", "([", "])", Cyan},
		plan.ExchangeBroadcast:  {"#ce93d8", "box3d", "[[", "]]", Magenta},
		plan.ExchangeGather:     {"#90caf9", "octagon", "(", ")", Blue},
		plan.ExchangeMerge:      {"#9fa8da", "cds", ">", "]", Blue},
	}
)

func (g *graph) add(l look, lines ...string) int {
	g.boxes = append(g.boxes, box{lines, l})
	return len(g.boxes) - 1
}

func (g *graph) heaviest() (weight float64) {
	for _, a := range g.edges {
		weight = max(weight, a.weight)
	}
	return weight
}

// lineWidth goes by the square root, so that a flow a hundred times smaller can still be told from none.
func lineWidth(weight, heaviest float64) float64 { return 1 + 7*math.Sqrt(weight/heaviest) }

func (p Printer) graph(g *graph) error {
	if p.Format == DOT {
		return p.Lines(g.dot()...)
	}
	return p.Lines(g.mermaid()...)
}

func (g *graph) dot() []string {
	lines := []string{
		"digraph {",
		fmt.Sprintf(`  graph [rankdir=%s, fontname="Helvetica", labelloc=b, label=%s];`, g.direction, dotText(g.title...)),
		`  node [fontname="Helvetica", fontsize=11, style=filled];`,
		`  edge [fontname="Helvetica", fontsize=10];`,
	}
	if len(g.groups) > 0 { // two tall columns read best with straight arrows between them
		lines = append(lines, "  graph [splines=false, ranksep=2, nodesep=0.12]; node [height=0.3, width=1.6]; edge [tailport=e, headport=w];")
	}
	for i, b := range g.boxes {
		lines = append(lines, fmt.Sprintf(`  n%d [label=%s, shape=%s, fillcolor="%s"];`, i, dotText(b.lines...), b.look.dotShape, b.look.fill))
	}
	for i, group := range g.groups {
		lines = append(lines, fmt.Sprintf("  subgraph cluster%d {", i), "    label="+dotText(group.title)+"; labelloc=t; color=gray;")
		for _, id := range group.boxes {
			lines = append(lines, fmt.Sprintf("    n%d;", id))
		}
		lines = append(lines, "  }")
	}
	heaviest := g.heaviest()
	for _, a := range g.edges {
		style := ""
		if a.routed {
			style = `, style=dashed, color="#c62828"`
		}
		if a.weight > 0 {
			style += fmt.Sprintf(", penwidth=%.1f", lineWidth(a.weight, heaviest))
		}
		lines = append(lines, fmt.Sprintf("  n%d -> n%d [label=%s%s];", a.from, a.to, dotText(a.label), style))
	}
	return append(lines, "}")
}

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func dotText(lines ...string) string {
	escaped := slice.Map(lines, func(line string) string { return dotEscaper.Replace(text.Escape(line)) })
	return `"` + strings.Join(escaped, `\n`) + `"`
}

func (g *graph) mermaid() []string {
	lines := []string{"flowchart " + g.direction, `  %%{init: {"flowchart": {"wrappingWidth": 500, "nodeSpacing": 20}}}%%`}
	for i, b := range g.boxes {
		lines = append(lines,
			fmt.Sprintf("  n%d%s%s%s", i, b.look.mermaidOpen, mermaidText(b.lines...), b.look.mermaidClose),
			fmt.Sprintf("  style n%d fill:%s,stroke:#455a64,color:#000", i, b.look.fill))
	}
	for i, group := range g.groups {
		lines = append(lines, fmt.Sprintf("  subgraph g%d[%s]", i, mermaidText(group.title)))
		for _, id := range group.boxes {
			lines = append(lines, fmt.Sprintf("    n%d", id))
		}
		lines = append(lines, "  end", fmt.Sprintf("  style g%d fill:none,stroke:#bbb", i))
	}
	heaviest := g.heaviest()
	for i, a := range g.edges {
		link := "-->"
		if a.routed {
			link = "-.->"
		}
		if a.label != "" {
			link += "|" + mermaidText(a.label) + "|"
		}
		lines = append(lines, fmt.Sprintf("  n%d %s n%d", a.from, link, a.to))
		if a.weight > 0 {
			lines = append(lines, fmt.Sprintf("  linkStyle %d stroke-width:%.1fpx", i, lineWidth(a.weight, heaviest)))
		}
	}
	if len(g.title) > 0 {
		lines = append(lines, "  caption["+mermaidText(g.title...)+"]", "  style caption fill:none,stroke:none")
	}
	return lines
}

// mermaidText spells as an entity every character that Mermaid, Markdown or HTML might read as markup.
func mermaidText(lines ...string) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteString("<br>")
		}
		for _, r := range text.Escape(line) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" ,.()=…∞→", r) {
				out.WriteRune(r)
			} else {
				fmt.Fprintf(&out, "#%d;", r)
			}
		}
	}
	return `"` + out.String() + `"`
}

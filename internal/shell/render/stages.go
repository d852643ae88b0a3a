package render

import (
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/internal/layoutinfo"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Stages writes a plan's stages. Of e it takes all but the root.
func (p Printer) Stages(g *stages.Graph, e Explanation) error {
	explain := func(s *stages.Stage) Explanation {
		e.Root = s.Plan
		return e.estimated()
	}
	var notes []string
	if g.Write != nil {
		notes = append(notes, "Then: "+g.Write.String())
	}
	for _, dropped := range g.Dropped {
		notes = append(notes, "Dropped "+dropped)
	}
	switch p.Format {
	case JSON:
		out := stagesJSON{Dropped: g.Dropped}
		if g.Write != nil {
			out.Write = g.Write.Path()
		}
		for _, s := range g.Stages {
			out.Stages = append(out.Stages, stageJSONOf(s, explain(s)))
		}
		return writeJSON(p.Out, out)
	case DOT, Mermaid:
		return p.graph(drawStages(g, wrapAt(notes, captionLength)))
	}
	var lines []string
	add := func(style Style, indent, line string) {
		lines = append(lines, indent+p.Paint(style, text.Escape(text.Shorten(line, lineLength))))
	}
	for _, s := range g.Stages {
		add(Bold, "", stageTitle(s))
		for _, in := range s.Inputs {
			add(Plain, "  ", fmt.Sprintf("reads %s of stage %d: %s", carried(in.Filter), in.Stage, sourcesText(in)))
		}
		for _, out := range s.Outputs {
			add(exchangeLooks[out.Kind].terminal, "  ", "writes "+carried(out.Filter)+" "+outputText(out))
		}
		lines = append(lines, explain(s).tree(p, s.Plan, "  ")...)
	}
	for _, note := range notes {
		add(Faint, "", note)
	}
	return p.fitted(lines...)
}

func stageTitle(s *stages.Stage) string {
	title := fmt.Sprintf("Stage %d: %s", s.ID, text.Count(s.Tasks(), "task"))
	if idle := slice.CountTrue(layoutinfo.Idle(s.Outputs[0].Mapping)); idle > 0 {
		title += fmt.Sprintf(", %d with no rows", idle)
	}
	return title
}

func carried(filter *plan.RuntimeFilter) string {
	if filter == nil {
		return "the rows"
	}
	return "filter " + filter.Name
}

func outputText(out stages.Output) string {
	parts := " [" + text.Count(out.Mapping.Channels(), "part") + "]"
	switch out.Kind {
	case "":
		return "where they are" + parts
	case plan.ExchangeBroadcast:
		return "for every reader" + parts
	}
	return "to " + out.Target.String() + parts
}

// sourcesText says which tasks the first few partitions of an input read.
func sourcesText(in *stages.Input) string {
	const shown = 4
	m := in.Mapping
	if m.Channels() == m.Sources()*m.Targets() && m.Sources() > 1 {
		return "every task, for " + text.Count(m.Targets(), "partition")
	}
	var pairs []string
	for partition := range min(m.Targets(), shown) {
		tasks := m.SourcesOf(partition)
		list := strings.Trim(fmt.Sprint(tasks[:min(len(tasks), shown)]), "[]")
		if len(tasks) == 0 {
			list = "none"
		} else if len(tasks) > shown {
			list += " …"
		}
		pairs = append(pairs, fmt.Sprintf("%d <- %s", partition, list))
	}
	if m.Targets() > shown {
		pairs = append(pairs, "… "+text.Count(m.Channels(), "channel")+" in all")
	}
	return strings.Join(pairs, "; ")
}

func drawStages(g *stages.Graph, notes []string) *graph {
	const mostOperators = 8
	picture, boxes, byID := &graph{direction: "BT", title: notes}, map[int]int{}, map[int]*stages.Stage{}
	for _, s := range g.Stages {
		lines := []string{stageTitle(s)}
		for n := range plan.Walk(s.Plan) {
			if _, projects := n.(*plan.Project); !projects {
				lines = append(lines, text.Shorten(n.String(), boxLength))
			}
		}
		if len(lines) > mostOperators+2 {
			lines = append(lines[:mostOperators+1], fmt.Sprintf("and %d more", len(lines)-mostOperators-1))
		}
		boxes[s.ID], byID[s.ID] = picture.add(operatorLook, lines...), s
		for _, in := range s.Inputs {
			out := byID[in.Stage].Outputs[in.Output]
			label := text.Count(in.Mapping.Channels(), "channel")
			if out.Kind != "" {
				label = string(out.Kind) + ", " + label
			}
			if in.Filter != nil {
				label = carried(in.Filter) + ", " + label
			}
			picture.edges = append(picture.edges, edge{from: boxes[in.Stage], to: boxes[s.ID], label: " " + label, routed: out.Kind != "" && len(out.Target.Keys) > 0})
		}
	}
	return picture
}

type stagesJSON struct {
	Stages  []stageJSON `json:"stages"`
	Write   string      `json:"write,omitempty"`
	Dropped []string    `json:"dropped_filters,omitempty"`
}

type stageJSON struct {
	ID      int          `json:"id"`
	Tasks   int          `json:"tasks"`
	Inputs  []inputJSON  `json:"inputs"`
	Outputs []outputJSON `json:"outputs"`
	Files   [][]string   `json:"files,omitempty"`
	Plan    nodeJSON     `json:"plan"`
}

type inputJSON struct {
	Stage      int    `json:"stage"`
	Output     int    `json:"output"`
	Filter     string `json:"filter,omitempty"`
	Broadcast  bool   `json:"broadcast,omitempty"`
	Partitions int    `json:"partitions"`
	Channels   int    `json:"channels"`
	// Sources lists the tasks that each partition reads. It is left out if that is all of them.
	Sources [][]int `json:"sources,omitempty"`
}

type outputJSON struct {
	Kind   plan.ExchangeKind `json:"kind,omitempty"`
	Filter string            `json:"filter,omitempty"`
	Layout string            `json:"layout"`
	Parts  int               `json:"parts"`
}

func filterName(filter *plan.RuntimeFilter) string {
	if filter == nil {
		return ""
	}
	return filter.Name
}

func stageJSONOf(s *stages.Stage, e Explanation) stageJSON {
	out := stageJSON{ID: s.ID, Tasks: s.Tasks(), Inputs: []inputJSON{}, Plan: e.json(s.Plan)}
	for _, in := range s.Inputs {
		m := in.Mapping
		j := inputJSON{in.Stage, in.Output, filterName(in.Filter), in.Broadcast, m.Targets(), m.Channels(), nil}
		for p := 0; p < m.Targets() && m.Channels() < m.Sources()*m.Targets(); p++ {
			j.Sources = append(j.Sources, m.SourcesOf(p))
		}
		out.Inputs = append(out.Inputs, j)
	}
	for _, o := range s.Outputs {
		out.Outputs = append(out.Outputs, outputJSON{o.Kind, filterName(o.Filter), o.Target.String(), o.Mapping.Channels()})
	}
	if !inspect.Has(s.Plan, scansFiles) {
		return out
	}
	for task := range s.Tasks() {
		files := []string{}
		for _, scan := range s.Task(task).Scans {
			files = append(files, scan.Files...)
		}
		out.Files = append(out.Files, files)
	}
	return out
}

func scansFiles(n plan.Node) bool {
	scan, ok := n.(*plan.Scan)
	if ok {
		_, ok = scan.Table().Source().(interface{ Files(partition int) []string })
	}
	return ok
}

package render

import (
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// estimated returns the explanation with its estimates made.
func (e Explanation) estimated() Explanation {
	e.estimates = distribution.Estimate(e.Root, e.Workers)
	return e
}

// movedBy returns what one node moved if the plan has run, and otherwise its estimate.
func (e Explanation) movedBy(n plan.Node) distribution.Volume {
	if e.Stats == nil {
		return e.estimates.MovedBy(n)
	}
	stats := e.Stats(n)
	moved := distribution.Volume{Rows: float64(stats.FilterBytes / estimate.FilterBytesPerRow), Bytes: float64(stats.FilterBytes)}
	if x, ok := n.(*plan.Exchange); ok && stats.Rows > 0 && !facts.Replicated(x) {
		rows := float64(stats.Rows)
		if estimate.MovesOnlyRouted(x, e.Workers) {
			rows = float64(stats.RowsRouted)
		}
		moved.Rows, moved.Bytes = moved.Rows+rows, moved.Bytes+math.Round(float64(stats.Bytes)*rows/float64(stats.Rows))
	}
	return moved
}

func (e Explanation) moved() (total distribution.Volume) {
	for n := range plan.Walk(e.Root) {
		moved := e.movedBy(n)
		total.Rows, total.Bytes = total.Rows+moved.Rows, total.Bytes+moved.Bytes
	}
	return total
}

// outputBytes returns the size of what a node gave, or is expected to.
func (e Explanation) outputBytes(n plan.Node) float64 {
	if e.Stats != nil && !e.RowsOnly {
		return float64(e.Stats(n).Bytes)
	}
	return e.estimates.Output(n).Bytes
}

// movedLine ends an explanation.
func (e Explanation) movedLine() string {
	expected := aboutVolume(e.estimates.Moved())
	if e.Stats != nil {
		moved := e.moved()
		actual := text.Count(int64(moved.Rows), "row")
		if !e.RowsOnly {
			actual += ", " + bytesText(moved.Bytes)
		}
		return "Moved " + actual + "; estimated " + expected
	}
	if e.Baseline != nil {
		if other := aboutVolume(distribution.Estimate(e.Baseline, e.Workers).Moved()); other != expected {
			return "Moves " + expected + "; with layout_relationships off: " + other
		}
	}
	return "Moves " + expected
}

func aboutVolume(v distribution.Volume) string {
	if v.Rows == 0 {
		return "0 rows, 0 B"
	}
	return aboutRows(v.Rows) + ", " + bytesText(v.Bytes)
}

func aboutRows(rows float64) string {
	if spelled := about(rows); spelled != "~1" {
		return spelled + " rows"
	}
	return "~1 row"
}

// about spells an estimate to three digits, as more would mean nothing.
func about(rows float64) string {
	if rows >= 1e15 {
		return fmt.Sprintf("~%.0e", rows)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(rows, 'e', 2, 64), 64) // it reads what it wrote
	return "~" + humanize.Comma(int64(math.Round(rounded)))
}

func bytesText(bytes float64) string {
	if bytes >= 1<<63 {
		return fmt.Sprintf("%.0e B", bytes)
	}
	return humanize.IBytes(uint64(bytes))
}

// movedJSON is on the root of a physical plan.
type movedJSON struct {
	EstimatedRows  float64  `json:"estimated_rows_moved"`
	EstimatedBytes float64  `json:"estimated_bytes_moved"`
	Rows           *float64 `json:"rows_moved,omitempty"`
	Bytes          *float64 `json:"bytes_moved,omitempty"`
	Notes          []string `json:"notes,omitempty"`
}

func (e Explanation) rootJSON() nodeJSON {
	root := e.json(e.Root)
	if e.Logical {
		return root
	}
	expected := e.estimates.Moved()
	root.movedJSON = &movedJSON{EstimatedRows: math.Round(expected.Rows), EstimatedBytes: math.Round(expected.Bytes), Notes: e.notes()}
	if e.Stats != nil {
		moved := e.moved()
		root.movedJSON.Rows, root.movedJSON.Bytes = &moved.Rows, &moved.Bytes
	}
	return root
}

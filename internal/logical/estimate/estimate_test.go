package estimate

import (
	"math"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

func rowsOf(node plan.Node) float64 {
	var inputs []float64
	for _, input := range node.Inputs() {
		inputs = append(inputs, rowsOf(input))
	}
	return Rows(node, inputs)
}

func TestRows(t *testing.T) {
	var catalog dsl.Catalog
	for name, rows := range map[string]int64{"orders": 1000, "items": 4000, "none": 0, "unknown": -1} {
		table, err := plan.NewTable(name, arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.PrimitiveTypes.Int64}}, nil))
		if err != nil {
			t.Fatal(err)
		}
		catalog.Tables = append(catalog.Tables, table.WithRows(rows))
	}
	const tenth = "(scan orders | filter k = 1 | project k as id)"
	for text, want := range map[string]float64{
		"scan unknown":                                          UnknownRows,
		"scan none | filter k > 1":                              0,
		"scan none | aggregate count(*) as n":                   1,
		"scan orders | limit 2 | filter k = 1":                  1,
		"scan orders | filter k = 1 or k = 2":                   190,
		"scan orders | union (scan items)":                      5000,
		"scan orders | cross join (scan items)":                 4e6,
		"scan orders | join (scan items) on orders.k = items.k": 4000,
		"scan items | join " + tenth + " on k = id":             400,
		"scan items | semi join " + tenth + " on k = id":        400,
		"scan items | anti join " + tenth + " on k = id":        3600,
		"scan items | left join " + tenth + " on k = id":        4000,
	} {
		logical, err := dsl.ParsePipeline(text, catalog)
		if err != nil {
			t.Fatal(err)
		}
		if got := rowsOf(logical); math.Abs(got-want) > 1e-6 {
			t.Errorf("%s: got %v rows, want %v", text, got, want)
		}
	}
}

package manifest

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// columnRecord holds what Parquet's footers do not.
type columnRecord struct {
	Type      string          `json:"type"`
	Distinct  int64           `json:"distinct"`
	NullShare float64         `json:"null_share,omitempty"`
	Width     float64         `json:"width,omitempty"`
	Frequent  []frequentValue `json:"frequent,omitempty"`
	Histogram []*string       `json:"histogram,omitempty"`
}

type frequentValue struct {
	Value *string `json:"value"`
	Share float64 `json:"share"`
}

// longestValue keeps the record small. A longer frequent value is left out, and a longer bound is cut short.
const longestValue = 64

// SetStatistics records the statistics of the stored columns.
func (r *Record) SetStatistics(schema *arrow.Schema, s plan.Statistics) (err error) {
	columns := map[string]columnRecord{}
	for _, field := range schema.Fields() {
		c := s.Columns[field.Name]
		out := columnRecord{Type: plan.TypeName(field.Type), Distinct: c.Distinct, NullShare: c.NullShare, Width: c.Width}
		for _, f := range c.Frequent {
			if len(f.Value.Text()) <= longestValue {
				out.Frequent = append(out.Frequent, frequentValue{formatValue(f.Value), f.Share})
			}
		}
		for _, v := range c.Histogram {
			if text := v.Text(); len(text) > longestValue && v.Kind() == layout.KindString {
				v = layout.String(strings.ToValidUTF8(text[:longestValue], ""))
			} else if len(text) > longestValue {
				v = layout.Binary([]byte(text[:longestValue]))
			}
			out.Histogram = append(out.Histogram, formatValue(v))
		}
		columns[field.Name] = out
	}
	r.Statistics, err = json.Marshal(columns)
	return err
}

// ColumnStatistics returns what was recorded of the columns that are read as they were stored. column finds one by
// its stored name, or gives nil. No result depends on statistics, so what cannot be read is left out.
func (r *Record) ColumnStatistics(column func(name string) *plan.Column) map[*plan.Column]plan.ColumnStatistics {
	var stored map[string]columnRecord
	if json.Unmarshal(r.Statistics, &stored) != nil {
		return nil
	}
	found := map[*plan.Column]plan.ColumnStatistics{}
	for name, record := range stored {
		c := column(name)
		if c == nil || plan.TypeName(c.Type()) != record.Type {
			continue
		}
		out := plan.ColumnStatistics{Distinct: record.Distinct, NullShare: record.NullShare, Width: record.Width}
		for _, f := range record.Frequent {
			if v, err := parseValue(f.Value, c.Type()); err == nil {
				out.Frequent = append(out.Frequent, plan.FrequentValue{Value: v, Share: f.Share})
			}
		}
		for _, text := range record.Histogram {
			if v, err := parseValue(text, c.Type()); err == nil {
				out.Histogram = append(out.Histogram, v)
			}
		}
		slices.SortFunc(out.Histogram, layout.Value.Compare) // cutting may have disordered it
		found[c] = out
	}
	return found
}

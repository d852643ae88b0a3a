package estimate

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// table holds what is worked out from one table's statistics, for all its scans.
type table struct {
	*plan.Table
	id      fingerprint
	rows    float64
	columns []*Column
	equated equalities
	memo    *memo // nil without a sample
	// scans has the rows of each scan by its first column, which it keeps however it is rewritten.
	scans smallmap.Map[*plan.Column, *Relation]
}

// TableRows estimates the rows of a table.
func TableRows(t *plan.Table) float64 {
	if rows, known := t.Rows(); known {
		return float64(rows)
	}
	return UnknownRows
}

func (e *Estimator) scan(s *plan.Scan) *Relation {
	t := e.tables.Get(s.Table())
	if t == nil {
		t = &table{Table: s.Table(), id: fingerprintOf(s.Table()), rows: TableRows(s.Table()), columns: make([]*Column, len(s.TableColumns()))}
		if t.Statistics().Sample != nil {
			t.memo = memoOf(t.Table)
		}
		e.tables.Set(s.Table(), t)
	}
	if len(s.TableColumns()) == 0 {
		return t.scan(s)
	}
	r := t.scans.Get(s.TableColumns()[0])
	if r == nil {
		r = t.scan(s)
		t.scans.Set(s.TableColumns()[0], r)
	}
	return r
}

func (t *table) scan(s *plan.Scan) *Relation {
	from := &source{id: t.id, rows: t.rows, table: t}
	r := newRelation(t.rows, t.id, func(c *plan.Column) *Column {
		position := slices.Index(s.TableColumns(), c)
		if position < 0 {
			return nil
		}
		out := *t.column(position)
		out.origins = []origin{{from, position, max(t.rows, 1)}}
		return &out
	})
	if batch := t.Statistics().Sample; batch != nil && batch.NumRows() > 0 {
		r.sample = &sample{batch: batch, memo: t.memo, columns: s.TableColumns(), whole: t.isWhollySampled()}
	}
	const smallRows = 1e6
	r.dimension = r.sample != nil || t.rows <= smallRows
	return r
}

func (t *table) isWhollySampled() bool {
	batch := t.Statistics().Sample
	return batch != nil && float64(batch.NumRows()) >= t.rows
}

func (t *table) column(position int) *Column {
	if t.columns[position] != nil {
		return t.columns[position]
	}
	c := t.Columns()[position]
	stated := t.Statistics().Columns[c.Name()]
	distinct, k := t.rows, unknown
	if stated.Distinct > 0 {
		distinct, k = min(t.rows*(1-stated.NullShare), float64(stated.Distinct)), measured
	} else if slices.ContainsFunc(t.UniqueKeys(), func(key []*plan.Column) bool { return len(key) == 1 && key[0] == c }) {
		distinct, k = t.rows*(1-stated.NullShare), measured
	}
	low, high := stated.Min, stated.Max
	if n := len(stated.Histogram); n >= 2 {
		low, high = stated.Histogram[0], stated.Histogram[n-1]
	}
	s := evenShape(c.Type(), low, high, distinct, k)
	if s.frequent = stated.Frequent; len(stated.Histogram) >= 2 {
		s.histogram = stated.Histogram
	}
	width, fixed := widthOf(c.Type())
	if !fixed && stated.Width > 0 {
		width = offsetBytes + stated.Width
	}
	t.columns[position] = newColumn(t.id.with(fingerprint(position)), s, stated.NullShare, width)
	return t.columns[position]
}

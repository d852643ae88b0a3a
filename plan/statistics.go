package plan

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Statistics describes a table's rows, for estimates. Any part may be left out. They only choose among sound plans:
// stale or false ones may give a slow plan, but never a wrong row.
type Statistics struct {
	// PartitionRows is nil, or the rows of each partition.
	PartitionRows []int64
	// Columns is keyed by name.
	Columns map[string]ColumnStatistics
	// Sample is nil, or some or all of the rows, in random order. It has the table's schema, and is never released.
	Sample arrow.RecordBatch
}

// ColumnStatistics describes one column. A field's zero value means that it is not known.
type ColumnStatistics struct {
	// Distinct counts the values other than null.
	Distinct int64
	// NullShare is the share of the rows that are null, from 0 to 1.
	NullShare float64
	Min, Max  layout.Value
	// Width is the mean length in bytes of a string, binary or nested value.
	Width float64
	// Frequent lists the most common values, the commonest first.
	Frequent []FrequentValue
	// Histogram is ascending, starts with the least value and ends with the greatest. Equally many rows lie between
	// each value and the next.
	Histogram []layout.Value
}

// FrequentValue is a value, and its share of the rows that are not null.
type FrequentValue struct {
	Value layout.Value
	Share float64
}

// Statistics returns what is known or claimed of the table's rows. The caller must not change it.
// A table that was given none has those of its source, if that has the method StoredStatistics() Statistics.
func (t *Table) Statistics() Statistics {
	if t.statistics != nil {
		return *t.statistics
	}
	if source, ok := t.source.(interface{ StoredStatistics() Statistics }); ok {
		return source.StoredStatistics()
	}
	return Statistics{}
}

// WithStatistics replaces the table's statistics. It keeps s, which must not change afterwards.
func (t Table) WithStatistics(s Statistics) (*Table, error) {
	if n := t.partitioning.Layout.Partitions(); s.PartitionRows != nil && (len(s.PartitionRows) != n || slices.Min(s.PartitionRows) < 0) {
		return nil, fmt.Errorf("table %s has %s, and needs a row count of 0 or more for each", quoteName(t.name), text.Count(n, "partition"))
	}
	sameType := func(a, b arrow.Field) bool { return typesEqual(a.Type, b.Type) }
	if s.Sample != nil && !slices.EqualFunc(s.Sample.Schema().Fields(), t.schema.Fields(), sameType) {
		return nil, fmt.Errorf("the sample of table %s has other columns than the table", quoteName(t.name))
	}
	for _, name := range slices.Sorted(maps.Keys(s.Columns)) {
		if !t.schema.HasField(name) {
			return nil, fmt.Errorf("table %s has no column %s to have statistics", quoteName(t.name), quoteName(name))
		}
		if err := s.Columns[name].check(); err != nil {
			return nil, fmt.Errorf("statistics of column %s: %w", quoteName(name), err)
		}
	}
	t.statistics = &s
	return &t, nil
}

func (c ColumnStatistics) check() error {
	isShare := func(x float64) bool { return x >= 0 && x <= 1 }
	switch {
	case c.Distinct < 0 || !(c.Width >= 0 && c.Width <= math.MaxInt32):
		return errors.New("a distinct count must be 0 or more, and a width from 0 to 2 GiB")
	case !isShare(c.NullShare) || slices.ContainsFunc(c.Frequent, func(f FrequentValue) bool { return !isShare(f.Share) }):
		return errors.New("a share of the rows must be from 0 to 1")
	case !c.Max.IsNull() && c.Min.Compare(c.Max) > 0:
		return fmt.Errorf("the minimum %v is above the maximum %v", c.Min, c.Max)
	case !slices.IsSortedFunc(c.Histogram, layout.Value.Compare) || len(c.Histogram) > 0 && c.Histogram[0].IsNull():
		return errors.New("a histogram must be ascending, and have no null")
	}
	return nil
}

package advice

import (
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// smallRows is the size up to which a table may keep fewer partitions than there are workers.
const smallRows = 100_000

// A table is one whose layout may be chosen.
type table struct {
	*plan.Table
	index   int
	size    distribution.Volume
	scan    *plan.Scan
	rows    *estimate.Relation // of scan
	queries []*query
	keys    []*key
	// today is the layout that the workload is compared with. fallback is today, unless that has a flaw.
	today, fallback *variant
	flaw            flaw
	variants        int
}

// A flaw is why a large table must not keep its layout, however few rows that moves.
type flaw uint8

const (
	noFlaw flaw = iota
	tooFewPartitions
	lopsided
	// undeclared is for a table with no data in one partition, which says only that no layout was stated.
	undeclared
)

// A variant is a table under one layout.
type variant struct {
	*plan.Table
	of *table
	id int
	// key is nil if the layout is on nothing that the workload uses. scheme is nil too for a layout that the table has.
	key      *key
	scheme   *scheme
	largest  float64 // the share of the rows in the largest partition
	rewrites bool
}

func newTable(t *plan.Table, index int) *table {
	scan, e := plan.NewScan(t, ""), estimate.New()
	return &table{Table: t, index: index, scan: scan, rows: e.Of(scan), size: distribution.Volume{Rows: e.TotalRows(scan), Bytes: e.TotalBytes(scan)}}
}

func (t *table) isLarge() bool { return t.size.Rows > smallRows }

func (t *table) add(v *variant) *variant {
	t.variants++
	v.of, v.id = t, t.variants
	return v
}

// settle judges the layout that the table has, once its keys are known.
func (t *table) settle(workers int) error {
	p := t.Partitioning()
	t.today = t.add(&variant{Table: t.Table, key: t.keyOf(p.Keys), largest: slices.Max(estimate.PartitionShares(t.scan))})
	if t.Statistics().PartitionRows == nil && len(p.Keys) > 0 {
		t.today.largest = max(t.today.largest, t.spreadOf(p.Keys).hottest)
	}
	_, single := p.Layout.(layout.Single)
	switch {
	case !t.isLarge() || len(t.queries) == 0 || workers == 1:
	case single && t.Source() == nil:
		t.flaw = undeclared
	case p.Layout.Partitions() < workers:
		t.flaw = tooFewPartitions
	case t.today.largest > max(mostShare(workers), 0.5):
		t.flaw = lopsided
	}
	if t.fallback = t.today; t.flaw == noFlaw {
		return nil
	}
	even, err := layout.NewRoundRobin(t.partitions(workers))
	if err != nil {
		return err
	}
	if t.fallback, err = t.under(plan.Partitioning{Layout: even}, nil); err != nil {
		return err
	}
	if t.flaw == undeclared {
		t.today = t.fallback
	}
	return nil
}

// partitions is how many a new layout has. A multiple of the workers groups into one for each without moving a row.
func (t *table) partitions(workers int) int {
	const mostBytes, mostEach = 4 << 30, 4
	n := workers
	if _, known := t.Rows(); known {
		for t.size.Bytes/float64(n) > mostBytes && n < mostEach*workers && 2*n <= layout.MaxPartitions {
			n *= 2
		}
	}
	return n
}

// under returns the table as it would be once rewritten. shares is nil, or the share of the rows in each partition.
func (t *table) under(p plan.Partitioning, shares []float64) (*variant, error) {
	v := &variant{largest: 1 / float64(p.Layout.Partitions()), rewrites: true}
	statistics := t.Statistics()
	statistics.PartitionRows = nil
	for _, share := range shares {
		v.largest = max(v.largest, share)
		statistics.PartitionRows = append(statistics.PartitionRows, int64(math.Round(share*min(t.size.Rows, 1<<62))))
	}
	var err error
	if v.Table, err = t.WithSource(nil).WithPartitioning(p); err != nil {
		return nil, err
	}
	if v.Table, err = v.WithOrder(); err != nil {
		return nil, err
	}
	if v.Table, err = v.WithStatistics(statistics); err != nil {
		return nil, err
	}
	return t.add(v), nil
}

package estimate

import (
	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// FilterBytesPerRow is how many bytes of a runtime filter count as one row moved.
const FilterBytesPerRow = 16

// MovesOnlyRouted reports whether an exchange moves just the rows that it routes by key. Whole partitions that
// pass along stay on their worker, unless there are then fewer partitions than workers.
func MovesOnlyRouted(x *plan.Exchange, workers int) bool {
	switch x.Spec().Kind {
	case plan.ExchangeGroup, plan.ExchangeSplit, plan.ExchangeRange, plan.ExchangeHash:
		return plan.Partitions(x) >= workers
	}
	return false
}

// output says where a node's rows are.
type output struct {
	// rows counts each copy of a broadcast row, and none in a pruned partition.
	rows   float64
	copies float64
	// shares is nil for an even spread, or else has a weight for each partition.
	shares []float64
}

// TotalRows returns a node's rows over all its partitions, as a run counts them.
func (e *Estimator) TotalRows(node plan.Node) float64 { return e.output(node).rows }

// TotalBytes returns the size of those rows.
func (e *Estimator) TotalBytes(node plan.Node) float64 {
	return e.TotalRows(node) * e.Of(node).Width(node.Columns())
}

// Moved returns the rows and bytes that leave a worker for one node: an exchange, or the sender of a runtime filter.
func (e *Estimator) Moved(node plan.Node, workers int) (rows, bytes float64) {
	switch n := node.(type) {
	case *plan.SendFilter:
		return n.Spec().EstimatedBytes / FilterBytesPerRow, n.Spec().EstimatedBytes
	case *plan.Exchange:
		if facts.Replicated(n) {
			return 0, 0
		}
		share := 1.0
		if MovesOnlyRouted(n, workers) {
			share = routedShare(n, e.output(n.Input()).shares)
		}
		return share * e.TotalRows(n), share * e.TotalBytes(n)
	}
	return 0, 0
}

func weight(shares []float64, partition int) float64 {
	if shares == nil {
		return 1
	}
	return shares[partition]
}

func routedShare(x *plan.Exchange, shares []float64) float64 {
	routed, all, m := 0.0, 0.0, x.Spec().Mapping
	for source := range m.Sources() {
		if m.Fanout(source) > 0 {
			all += weight(shares, source)
		}
		if m.Fanout(source) > 1 {
			routed += weight(shares, source)
		}
	}
	return ratio(routed, all)
}

func (e *Estimator) output(node plan.Node) output {
	out, ok := e.outputs[node]
	if !ok {
		out = e.findOutput(node)
		e.outputs[node] = out
	}
	return out
}

func (e *Estimator) findOutput(node plan.Node) output {
	out := output{rows: e.Of(node).Rows, copies: 1}
	switch n := node.(type) {
	case *plan.Scan:
		out.shares = PartitionShares(n)
		if n.PartitionsRead() < len(out.shares) {
			out.rows = bounded(out.rows * slice.Sum(out.shares))
		}
		return out
	case *plan.Exchange:
		return exchanged(n.Spec(), e.output(n.Input()))
	case *plan.Union:
		return out
	case *plan.Shared:
		if len(n.Inputs()) == 0 {
			return e.output(n.Subplan().Root)
		}
	}
	for i, input := range node.Inputs() {
		in := e.output(input)
		if i == 0 || in.copies < out.copies {
			out.copies = in.copies
		}
		if out.shares == nil && len(in.shares) == plan.Partitions(node) {
			out.shares = in.shares
		}
	}
	out.rows *= out.copies
	if len(node.Inputs()) == 1 {
		// A node never gives more than it is given, unless that is its job.
		if input := node.Inputs()[0]; e.Of(node).Rows <= e.Of(input).Rows {
			out.rows = min(out.rows, max(e.TotalRows(input), min(out.rows, 1)))
		}
	}
	return out
}

func exchanged(spec plan.ExchangeSpec, in output) output {
	const mostChannels = 1 << 16 // past which the spread is taken to be even
	out, m := output{rows: in.rows, copies: in.copies}, spec.Mapping
	if spec.Kind == plan.ExchangeBroadcast {
		for source := range m.Sources() {
			out.copies = max(out.copies, float64(m.Fanout(source)))
		}
		out.rows *= out.copies
		return out
	}
	if m.Channels() <= mostChannels {
		out.shares = make([]float64, m.Targets())
		for source := range m.Sources() {
			for i := range m.Fanout(source) {
				out.shares[m.Target(source, i)] += weight(in.shares, source) / float64(m.Fanout(source))
			}
		}
	}
	return out
}

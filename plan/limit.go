package plan

import (
	"fmt"
	"math"
)

// Limit skips the first rows of the whole result and keeps some of the rest.
// In a physical plan its input is in one partition.
type Limit struct {
	unary
	count, offset int64
}

// NewLimit returns a limit. For an offset alone, count is math.MaxInt64.
func NewLimit(input Node, count, offset int64) (*Limit, error) {
	if count < 0 || offset < 0 {
		return nil, fmt.Errorf("limit %d offset %d: neither may be negative", count, offset)
	}
	u, err := over("limit", input)
	if err != nil {
		return nil, err
	}
	return &Limit{u, count, offset}, nil
}

// Count returns the most rows that are kept.
func (l *Limit) Count() int64 { return l.count }

// Offset returns how many rows are skipped first.
func (l *Limit) Offset() int64 { return l.offset }

// End returns how many input rows the limit needs at most: offset plus count, or math.MaxInt64.
func (l *Limit) End() int64 { return l.offset + min(l.count, math.MaxInt64-l.offset) }

// WithInputs implements [Node].
func (l *Limit) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(l, inputs, func(input Node) (*Limit, error) { return NewLimit(input, l.count, l.offset) })
}

func (l *Limit) String() string {
	text := fmt.Sprintf("Limit %d", l.count)
	if l.count == math.MaxInt64 {
		text = "Limit all"
	}
	if l.offset > 0 {
		text += fmt.Sprintf(" offset %d", l.offset)
	}
	return text
}

// PartitionLimit keeps the first rows of each partition.
type PartitionLimit struct {
	unary
	count int64
}

// NewPartitionLimit returns a limit on each partition.
func NewPartitionLimit(input Node, count int64) (*PartitionLimit, error) {
	l, err := NewLimit(input, count, 0)
	if err != nil {
		return nil, err
	}
	return &PartitionLimit{l.unary, count}, nil
}

// Count returns the most rows that are kept of each partition.
func (l *PartitionLimit) Count() int64 { return l.count }

// WithInputs implements [Node].
func (l *PartitionLimit) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(l, inputs, func(input Node) (*PartitionLimit, error) { return NewPartitionLimit(input, l.count) })
}

func (l *PartitionLimit) String() string { return fmt.Sprintf("Limit %d%s", l.count, l.scope()) }

package plan

import (
	"errors"
	"fmt"
	"slices"
)

// GroupLimit drops rows that cannot be among the first of their group, judging by the other rows of their partition.
// It runs below the exchange of a [Window] whose rank is then filtered. It may keep any of the rows that it could drop,
// so an engine can leave it out. Rows keep their partitions and their order.
type GroupLimit struct {
	unary
	spec GroupLimitSpec
}

// GroupLimitSpec describes a [GroupLimit].
type GroupLimitSpec struct {
	PartitionBy []Expr
	OrderBy     []SortKey
	// Rank is RowNumber, Rank or DenseRank, and Count is the highest that is kept.
	Rank  MeasureFunc
	Count int64
}

// NewGroupLimit returns a limit on each group of each partition.
func NewGroupLimit(input Node, spec GroupLimitSpec) (*GroupLimit, error) {
	keys := slices.Concat(spec.PartitionBy, sortExprs(spec.OrderBy))
	u, err := over("a group limit", input, keys...)
	switch {
	case err != nil:
		return nil, err
	case slices.ContainsFunc(keys, IsVolatile):
		return nil, errors.New("a group limit's keys must be fixed by the row")
	case spec.Rank != RowNumber && spec.Rank != Rank && spec.Rank != DenseRank:
		return nil, fmt.Errorf("a group limit ranks by row_number, rank or dense_rank, not by %s", spec.Rank)
	case spec.Count < 0:
		return nil, fmt.Errorf("a group limit cannot keep %d rows", spec.Count)
	}
	spec.PartitionBy, spec.OrderBy = slices.Clone(spec.PartitionBy), slices.Clone(spec.OrderBy)
	return &GroupLimit{u, spec}, nil
}

// Spec returns the limit's description.
func (l *GroupLimit) Spec() GroupLimitSpec { return l.spec }

// Requirements implements [Requirer].
func (l *GroupLimit) Requirements() []Requirement { return []Requirement{{AnyPartitioning: true}} }

// WithInputs implements [Node].
func (l *GroupLimit) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(l, inputs, func(input Node) (*GroupLimit, error) { return NewGroupLimit(input, l.spec) })
}

func (l *GroupLimit) String() string {
	text := fmt.Sprintf("GroupLimit %s() <= %d", l.spec.Rank, l.spec.Count)
	if len(l.spec.PartitionBy) > 0 {
		text += " partition by " + join(l.spec.PartitionBy)
	}
	if len(l.spec.OrderBy) > 0 {
		text += " order by " + join(l.spec.OrderBy)
	}
	return text + l.scope()
}

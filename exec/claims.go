package exec

import (
	"context"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A claimant is an added operator that says what holds of its rows. The plan trusts that as it does a table's layout.
type claimant interface {
	Runner
	plan.Deriver
}

// checkEmptyClaims runs the partitions that an added operator calls empty, since the plan will not read them.
// The verifier accepts that claim only where the inputs have no rows.
func (q *query) checkEmptyClaims() error {
	claims, err := q.derive()
	for i := 0; err == nil && i < len(q.claimants); i++ {
		s := q.claimants[i]
		node, empty := s.node.(claimant), claims[s.node].Empty
		err = q.eachPartition(s.name, len(empty), func(ctx context.Context, p int) error {
			if !empty[p] {
				return nil
			}
			request := RunRequest{Partition: p, Allocator: q.Allocator}
			for _, input := range node.Inputs() {
				none := stream.ToReader(ctx, plan.Schema(input), stream.Of())
				defer none.Release()
				request.Inputs = append(request.Inputs, none)
			}
			reader, err := node.Run(ctx, request)
			if err != nil {
				return fmt.Errorf("%v: %w", node, err)
			}
			rows, err := s.checked(stream.FromReader(reader), p)
			if err != nil {
				return err
			}
			defer rows.Close()
			return stream.Each(ctx, rows, func(arrow.RecordBatch) error { return nil })
		})
	}
	return err
}

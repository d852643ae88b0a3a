package exec

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/exec/internal/spool"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// usesOf counts the uses of each shared subplan that a run of root has.
func usesOf(root plan.Node, definitions map[*plan.Subplan]plan.Node) map[*plan.Subplan]int {
	uses := map[*plan.Subplan]int{}
	var count func(plan.Node)
	count = func(n plan.Node) {
		shared, ok := n.(*plan.Shared)
		if !ok {
			for _, input := range n.Inputs() {
				count(input)
			}
		} else if uses[shared.Subplan()]++; uses[shared.Subplan()] == 1 {
			count(definitions[shared.Subplan()])
		}
	}
	count(root)
	return uses
}

// wireShared builds a subplan at the first of its uses, with a spool for each partition. Those of a broadcast have the same one,
// unless it merges its inputs, which buildOneCopy does not.
func (s *stage) wireShared(node *plan.Shared) error {
	q, subplan := s.query, node.Subplan()
	spools, built := q.spools[subplan]
	if !built {
		q.spools[subplan] = nil
		build, copies := q.build, 1
		if x := q.broadcastOf(node); x != nil && (len(x.Spec().Order) == 0 || x.Spec().InTurn) {
			build, copies = q.buildOneCopy, s.partitions
		}
		input, err := build(q.definitions()[subplan], s)
		if err != nil {
			return err
		}
		env, readers := spool.Env{Context: q.ctx, Budget: q.budget, Spill: s.spill}, q.uses()[subplan]*copies
		for p := range s.partitions / copies {
			spools = append(spools, spool.New(env, input.Open(p), readers))
			q.closers = append(q.closers, spools[p].Close)
		}
		spools = slices.Repeat(spools, copies)
		q.spools[subplan] = spools
	} else if spools == nil {
		return fmt.Errorf("subplan %s uses itself", subplan.Name)
	}
	schema, ordinals := plan.Schema(node), node.Ordinals()
	s.open = func(_ context.Context, p int) (stream.Stream, error) {
		return stream.Map(spools[p].Reader(), func(batch arrow.RecordBatch) (arrow.RecordBatch, error) {
			cols := slice.Map(ordinals, batch.Column)
			return array.NewRecordBatch(schema, cols, batch.NumRows()), nil
		}), nil
	}
	s.skip = func(p int) { spools[p].Reader().Close() }
	return nil
}

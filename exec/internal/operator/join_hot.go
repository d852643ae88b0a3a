package operator

import (
	"context"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/internal/keytable"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A semi, anti or mark join asks only whether a left row has a match. With a residual, testing every pair of
// one key would be quadratic, so on a hot key each left row is tested against a growing number of right rows, and
// drops out at its first match. The right rows are shuffled, or l.v < r.v over sorted inputs would find every match last.

// hotKeyRows is the most build rows of one key for which all pairs are simply listed.
const hotKeyRows = 32

// A search looks among right rows for a match of each left row. Build rows are given by their place in key order.
type search struct{ left, right []int32 }

// hotKeys is what one probe keeps of the hot keys that it has met.
type hotKeys struct {
	// built holds the build rows that still matter: unmatched left rows, or right rows worth testing.
	built map[int32][]int32
	// compared is the right column that the residual compares, if only its least and greatest value matter.
	compared *plan.Column
	random   *rand.Rand
}

func newHotKeys(node *plan.HashJoin) *hotKeys {
	return &hotKeys{built: map[int32][]int32{}, compared: comparedColumn(node), random: rand.New(rand.NewPCG(1, 1))}
}

// comparedColumn returns r.v if the residual reads the right side only in one test such as l.v < r.v or l.v <> r.v.
// If any right row passes that test, so does the one with the least or the greatest r.v.
func comparedColumn(node *plan.HashJoin) *plan.Column {
	readsRight := func(e plan.Expr) bool {
		return slices.ContainsFunc(plan.ColumnsOf(e), func(c *plan.Column) bool { return slices.Contains(node.Right().Columns(), c) })
	}
	residual := node.Spec().Residual
	tests := slices.DeleteFunc(plan.Conjuncts(residual), func(e plan.Expr) bool { return !readsRight(e) })
	if len(tests) != 1 || plan.IsVolatile(residual) {
		return nil
	}
	test, ok := tests[0].(*plan.Call)
	if !ok || !slices.Contains([]plan.Op{plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual, plan.OpNotEqual}, test.Op()) {
		return nil
	}
	for i, arg := range test.Args() {
		if cast, ok := arg.(*plan.Call); ok && cast.Op() == plan.OpCast && plan.Widens(cast.Args()[0].Type(), cast.Type()) {
			arg = cast.Args()[0]
		}
		if c, ok := arg.(*plan.Column); ok && !readsRight(test.Args()[1-i]) && !arrow.IsNested(c.Type().ID()) {
			return c
		}
	}
	return nil
}

// searchHotKeys marks the matches of the probe rows that have a hot key, and takes those rows out of ids.
func (j *join) searchHotKeys(ctx context.Context) error {
	searches, err := j.listSearches()
	matched := j.probeMatched
	if j.shape.buildsLeft {
		matched = j.buildMatched
	}
	for width := 1; err == nil; width = min(2*width, j.pairLimit) {
		for i, s := range searches {
			searches[i].left = slices.DeleteFunc(s.left, func(row int32) bool { return matched[row] })
		}
		searches = slices.DeleteFunc(searches, func(s search) bool { return len(s.left) == 0 || len(s.right) == 0 })
		if len(searches) == 0 {
			break
		}
		err = j.advance(ctx, searches, width)
	}
	return err
}

func (j *join) listSearches() ([]search, error) {
	probeRows := map[int32][]int32{}
	var ids []int32
	for row, id := range j.ids {
		if id == keytable.Missing {
			continue
		}
		if from, to := j.table.span(id); to-from > hotKeyRows {
			if probeRows[id] == nil {
				ids = append(ids, id)
			}
			probeRows[id], j.ids[row] = append(probeRows[id], int32(row)), keytable.Missing
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	worthTesting, err := j.rightRowChooser()
	if err != nil {
		return nil, err
	}
	searches := make([]search, len(ids))
	for i, id := range ids {
		built, met := j.hot.built[id]
		if !met {
			from, to := j.table.span(id)
			built = countFrom(from, make([]int32, to-from))
		}
		if j.shape.buildsLeft {
			built = slices.DeleteFunc(built, func(at int32) bool { return j.buildMatched[at] })
			searches[i] = search{slices.Clone(built), worthTesting(probeRows[id])}
		} else {
			if !met {
				built = worthTesting(built)
			}
			searches[i] = search{probeRows[id], built}
		}
		j.hot.built[id] = built
	}
	return searches, nil
}

// rightRowChooser returns a function that says which of a key's right rows to test, and in what order.
func (j *join) rightRowChooser() (func(rows []int32) []int32, error) {
	if j.hot.compared == nil {
		return func(rows []int32) []int32 {
			j.hot.random.Shuffle(len(rows), func(a, b int) { rows[a], rows[b] = rows[b], rows[a] })
			return rows
		}, nil
	}
	columns, rowAt := j.table.columns, j.table.rowAt
	if j.shape.buildsLeft {
		columns, rowAt = j.batch.Columns(), func(row int32) int { return int(row) }
	}
	values := columns[slices.Index(j.shape.node.Right().Columns(), j.hot.compared)]
	compare, err := keys.NewColumnComparator(values, values, keys.Order{})
	nulls, inOrder := keys.ValidityOf(values), func(a, b int32) int { return compare(rowAt(a), rowAt(b)) }
	return func(rows []int32) []int32 {
		if rows = slices.DeleteFunc(rows, func(at int32) bool { return nulls.IsNull(rowAt(at)) }); len(rows) <= 2 {
			return rows
		}
		return []int32{slices.MinFunc(rows, inOrder), slices.MaxFunc(rows, inOrder)}
	}, err
}

// advance tests the left rows of each search against its next right rows.
func (j *join) advance(ctx context.Context, searches []search, width int) error {
	left, right := &j.probeRows, &j.buildRows
	if j.shape.buildsLeft {
		left, right = right, left
	}
	*left, *right = (*left)[:0], (*right)[:0]
	flush := func() error {
		err := j.matchListed()
		if *left, *right = (*left)[:0], (*right)[:0]; err != nil {
			return err
		}
		return ctx.Err()
	}
	for i, s := range searches {
		next := s.right[:min(width, len(s.right))]
		searches[i].right = s.right[len(next):]
		for _, row := range s.left {
			if len(*left)+len(next) > j.pairLimit {
				if err := flush(); err != nil {
					return err
				}
			}
			for range next {
				*left = append(*left, row)
			}
			*right = append(*right, next...)
		}
	}
	return flush()
}

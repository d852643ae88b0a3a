package eval

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
	"github.com/unshuffle-go/unshuffle/plan"
)

func isFalse(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
	return keepBits(args[0], args[0].Data().Buffers()[1].Bytes(), rows, !want), nil
}

func isNull(c *call) (arrow.Array, error) {
	return c.trueAt(without(allRows(c.rows), keepValid(c.args[0], allRows(c.rows)))), nil
}

// connective computes and or or in three-valued logic.
func connective(f *frame, n *node) (arrow.Array, error) {
	decisive := n.op == plan.OpOr
	undecided, unknown := allRows(f.rows), make([]bool, f.rows)
	for _, arg := range n.args {
		if len(undecided) == 0 {
			break
		}
		arr, err := f.valueAt(arg, undecided)
		if err != nil {
			return nil, err
		}
		values, nulls, mask, kept := arr.(*array.Boolean), keys.ValidityOf(arr), maskOf(arr), 0
		for i, r := range undecided {
			null := nulls.IsNull(i & mask)
			unknown[r] = unknown[r] || null
			undecided[kept] = r
			kept += bit(null || values.Value(i&mask) != decisive)
		}
		undecided = undecided[:kept]
		arr.Release()
	}
	c := &call{mem: f.env.Allocator, typ: n.typ, rows: f.rows}
	defer c.release()
	for _, r := range undecided {
		if unknown[r] {
			c.setNull(int(r))
		}
	}
	if decisive {
		return c.trueAt(without(allRows(f.rows), undecided)), nil
	}
	return c.trueAt(undecided), nil
}

// A patchwork is a result whose rows come from several arrays.
type patchwork struct {
	pieces []arrow.Array
	length int
	source []int32 // for each row, its place in the pieces laid end to end
}

// add takes over arr as the values of the given rows, which a later piece may replace.
func (p *patchwork) add(arr arrow.Array, rows []int32) {
	mask := maskOf(arr)
	for i, r := range rows {
		p.source[r] = int32(p.length + i&mask)
	}
	p.pieces, p.length = append(p.pieces, arr), p.length+arr.Len()
}

func (p *patchwork) release() {
	releaseAll(p.pieces)
	recycle.Free(p.source)
}

func (p *patchwork) join(f *frame) (arrow.Array, error) {
	if len(p.pieces) == 1 {
		return retained(p.pieces[0]), nil
	}
	all, err := column.Concat(f.env.Allocator, p.pieces)
	if err != nil {
		return nil, err
	}
	defer all.Release()
	return column.TryTake(f.env.Allocator, all, p.source)
}

func choose(f *frame, n *node) (_ arrow.Array, err error) {
	result := patchwork{source: recycle.Dirty[int32](f.rows)}
	defer result.release()
	undecided, scratch := countUp(recycle.Dirty[int32](f.rows)), recycle.Dirty[int32](f.rows)
	defer recycle.Free(undecided)
	defer recycle.Free(scratch)
	for branch := range slices.Chunk(n.args, 2) {
		taken := append(scratch[:0], undecided...)
		if len(branch) == 2 {
			if taken, err = f.where(branch[0], taken); err != nil {
				return nil, err
			}
		}
		if len(taken) == 0 {
			continue
		}
		if len(taken) == f.rows {
			return f.value(branch[len(branch)-1])
		}
		arr, err := f.valueAt(branch[len(branch)-1], taken)
		if err != nil {
			return nil, err
		}
		result.add(arr, taken)
		undecided = without(undecided, taken)
	}
	return result.join(f)
}

func coalesce(f *frame, n *node) (arrow.Array, error) {
	result := patchwork{source: recycle.Make[int32](f.rows)}
	defer result.release()
	undecided := allRows(f.rows)
	for i := 0; i < len(n.args) && len(undecided) > 0; i++ {
		arr, err := f.valueAt(n.args[i], undecided)
		if err != nil {
			return nil, err
		}
		nulls, mask, count := keys.ValidityOf(arr), maskOf(arr), 0
		for k := range undecided {
			count += bit(nulls.IsNull(k & mask))
		}
		if count == len(undecided) && i < len(n.args)-1 {
			arr.Release()
			continue
		}
		result.add(arr, undecided)
		kept := 0
		for k, r := range undecided {
			undecided[kept] = r
			kept += bit(nulls.IsNull(k & mask))
		}
		undecided = undecided[:kept]
	}
	return result.join(f)
}

func nullIf(equal test) kernel {
	return func(c *call) (_ arrow.Array, err error) {
		hits := keepValid(c.args[1], keepValid(c.args[0], allRows(c.rows)))
		if len(hits) > 0 {
			if hits, err = equal(c.args, hits, true); err != nil {
				return nil, err
			}
		}
		if len(hits) == 0 {
			return retained(c.args[0]), nil
		}
		for _, row := range hits {
			c.setNull(int(row))
		}
		mask := maskOf(c.args[0])
		return c.picked(c.args[0], func(i int) int64 { return int64(i & mask) })
	}
}

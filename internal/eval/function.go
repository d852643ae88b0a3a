package eval

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func murmur3(c *call) (arrow.Array, error)  { return hashRows(c, hash.Murmur3) }
func xxhash64(c *call) (arrow.Array, error) { return hashRows(c, hash.XXH64) }

func hashRows[T uint32 | uint64](c *call, fold func([]T, ...arrow.Array) error) (arrow.Array, error) {
	cols, err := broadcastAll(c.mem, c.args, c.rows)
	if err != nil {
		return nil, err
	}
	defer releaseAll(cols)
	buf, hashes := newValues[T](c.mem, c.rows)
	for i := range hashes {
		hashes[i] = hash.Seed
	}
	if err := fold(hashes, cols...); err != nil {
		buf.Release()
		return nil, err
	}
	return c.result(buf), nil
}

func partitionID(f *frame, n *node) (arrow.Array, error) {
	return ArrayOf(f.env.Allocator, n.typ, []layout.Value{layout.Int(int64(f.env.Partition))})
}

func callFunction(f *frame, n *node) (arrow.Array, error) {
	values, err := f.values(n.args)
	if err != nil {
		return nil, err
	}
	defer releaseAll(values)
	args, err := broadcastAll(f.env.Allocator, values, f.rows)
	if err != nil {
		return nil, err
	}
	defer releaseAll(args)
	function := n.expr.(*plan.Call).Function()
	result, err := function.Eval(f.env.Allocator, args, f.rows)
	switch {
	case err != nil:
		return nil, fmt.Errorf("function %s: %w", function.Name, err)
	case result == nil:
		return nil, fmt.Errorf("function %s returned no array", function.Name)
	case result.Len() != f.rows || !arrow.TypeEqual(result.DataType(), n.typ):
		defer result.Release()
		return nil, fmt.Errorf("function %s returned %d rows of %s, not %d of %s",
			function.Name, result.Len(), plan.TypeName(result.DataType()), f.rows, plan.TypeName(n.typ))
	}
	return result, nil
}

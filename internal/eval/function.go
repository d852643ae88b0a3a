package eval

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/hash"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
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
	if result, err = Returned(function, result, err, f.rows, n.typ); err != nil || !function.Monotone {
		return result, err
	}
	if err := checkMonotone(function, args[0], result); err != nil {
		result.Release()
		return nil, err
	}
	return result, nil
}

// Returned checks what a planner's function gave. It releases a result that has the wrong length or type.
func Returned(function *plan.Function, result arrow.Array, err error, rows int, t arrow.DataType) (arrow.Array, error) {
	switch {
	case err != nil:
		return nil, fmt.Errorf("function %s: %w", function.Name, err)
	case result == nil:
		return nil, fmt.Errorf("function %s returned no array", function.Name)
	case result.Len() != rows || !arrow.TypeEqual(result.DataType(), t):
		defer result.Release()
		return nil, fmt.Errorf("function %s returned %d rows of %s, not %d of %s",
			function.Name, result.Len(), plan.TypeName(result.DataType()), rows, plan.TypeName(t))
	}
	return result, nil
}

// checkMonotone holds each row against the one before it, which costs no sort.
func checkMonotone(function *plan.Function, arg, result arrow.Array) error {
	byArg, argErr := keys.NewColumnComparator(arg, arg, keys.Order{})
	byResult, resultErr := keys.NewColumnComparator(result, result, keys.Order{})
	if err := errors.Join(argErr, resultErr); err != nil {
		return err
	}
	argNulls, resultNulls := keys.ValidityOf(arg), keys.ValidityOf(result)
	for i := range arg.Len() {
		if argNulls.IsNull(i) != resultNulls.IsNull(i) {
			return fmt.Errorf("function %s is said to be monotone, but gives %s for %s", function.Name, quoted(result, i), quoted(arg, i))
		}
		if i > 0 && byArg(i-1, i)*byResult(i-1, i) < 0 {
			return fmt.Errorf("function %s is said to be monotone, but gives %s for %s and %s for %s",
				function.Name, quoted(result, i-1), quoted(arg, i-1), quoted(result, i), quoted(arg, i))
		}
	}
	return nil
}

package eval

import (
	"math"

	"github.com/unshuffle-go/unshuffle/plan"
)

// kernels holds the functions that compute a value from their evaluated arguments.
var kernels = map[plan.Op]kernel{
	plan.OpIsNull: isNull, plan.OpCast: cast, plan.OpHash: murmur3, plan.OpXXHash64: xxhash64,

	"sqrt": partly(math.Sqrt, func(x float64) bool { return x < 0 }),

	plan.OpSubstring: substring, plan.OpLength: length, plan.OpLower: lower, plan.OpUpper: upper, plan.OpConcat: concat,

	plan.OpDateTrunc: dateTrunc, plan.OpDateBin: dateBin,

	plan.OpList: makeList, plan.OpStruct: makeStruct, plan.OpMap: makeMap, plan.OpField: field,
}

// tests holds the strict conditions, which narrow a list of rows.
var tests = map[plan.Op]test{
	plan.OpNot: isFalse, plan.OpLike: like,
	plan.OpStartsWith: textTest(plan.OpStartsWith), plan.OpEndsWith: textTest(plan.OpEndsWith), plan.OpContains: textTest(plan.OpContains),
}

// partly maps floats, and fails on those for which f is not defined.
func partly(f func(float64) float64, outside func(float64) bool) kernel {
	return unary(func(x float64) (float64, fault) { return f(x), undefined * fault(bit(outside(x))) })
}

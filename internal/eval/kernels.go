package eval

import (
	"crypto/md5"
	"crypto/sha256"
	"math"
	"strings"

	"github.com/unshuffle-go/unshuffle/plan"
)

// kernels holds the functions that compute a value from their evaluated arguments.
var kernels = map[plan.Op]kernel{
	plan.OpIsNull: isNull, plan.OpCast: cast, plan.OpHash: murmur3, plan.OpXXHash64: xxhash64,

	"greatest": extreme(true), "least": extreme(false),

	"sqrt": partly(math.Sqrt, isNegative), "cbrt": floats(math.Cbrt), "exp": floats(math.Exp), "power": floatPairs(math.Pow),
	"ln": partly(math.Log, isNotPositive), "log2": partly(math.Log2, isNotPositive), "log10": partly(log10, isNotPositive),
	"sin": partly(math.Sin, isInfinite), "cos": partly(math.Cos, isInfinite), "tan": partly(math.Tan, isInfinite),
	"asin": partly(math.Asin, exceedsOne), "acos": partly(math.Acos, exceedsOne), "atan": floats(math.Atan), "atan2": floatPairs(math.Atan2),
	"sinh": floats(math.Sinh), "cosh": floats(math.Cosh), "tanh": floats(math.Tanh), "sign": unary(sign),

	plan.OpSubstring: substring, plan.OpLength: length, plan.OpLower: lower, plan.OpUpper: upper, plan.OpConcat: concat,
	"trim": trimming(strings.Trim), "ltrim": trimming(strings.TrimLeft), "rtrim": trimming(strings.TrimRight),
	"left": left, "right": right, "lpad": padding(true), "rpad": padding(false), "repeat": repeat, "reverse": reverse,
	"replace": replace, "translate": translate, "strpos": strpos, "split_part": splitPart, "string_split": stringSplit,
	"concat_ws": concatWith, "ascii": ascii, "chr": chr, "md5": digest(md5.New), "sha256": digest(sha256.New),

	plan.OpDateTrunc: dateTrunc, plan.OpDateBin: dateBin,
	"epoch_us": relabel, "timestamp_micros": relabel, "make_date": makeDate, "interval_part": intervalPart, "interval_seconds": unary(intervalSeconds),

	plan.OpList: makeList, plan.OpStruct: makeStruct, plan.OpMap: makeMap, plan.OpField: field,
	"element_at": elementAt, "list_slice": listSlice, "list_contains": listContains, "map_extract_value": mapValue, "array_to_string": joinList,
}

// tests holds the strict conditions, which narrow a list of rows.
var tests = map[plan.Op]test{
	plan.OpNot: isFalse, plan.OpLike: like,
	"isnan": floatTest(math.IsNaN), "isinf": floatTest(isInfinite),
	plan.OpStartsWith: textTest(plan.OpStartsWith), plan.OpEndsWith: textTest(plan.OpEndsWith), plan.OpContains: textTest(plan.OpContains),
}

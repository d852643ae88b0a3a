package function

// A Scalar is a function of one row.
type Scalar struct {
	Name    string
	Aliases []string
	// Operator marks what is written with a syntax of its own, and not called by name.
	Operator bool
	Signature
	// Strict says that the result is null whenever an argument is.
	Strict bool
	Fails  Failure
	// Monotone says that, with the other arguments constant, the result never decreases as the last grows,
	// and is null only where that is.
	Monotone bool
	// Spark is the function that means just the same there, or SQL with $1, $2, … for the arguments. Without it,
	// package dialect spells the call out.
	Spark     string
	Substrait Substrait
}

// A Failure says when a call may raise an error. Running out of room is not counted.
type Failure uint8

// The kinds of failure.
const (
	Sometimes Failure = iota
	Never
	OnOverflow // unless the result's type has room for every result
	OnNegation // of the lowest integer, or an interval
	OnDivision // by 0 or -1
	OnQuotient // as both OnOverflow and OnDivision
	OnEscape   // only with a third argument
	OnCast
)

// Scalars lists every scalar function.
var Scalars = []Scalar{
	{Name: "+", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnOverflow, Substrait: checked("add")},
	{Name: "-", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnOverflow, Substrait: checked("subtract")},
	{Name: "*", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnOverflow, Substrait: checked("multiply")},
	{Name: "/", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnQuotient, Substrait: checked("divide")},
	{Name: "%", Operator: true, Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnDivision, Substrait: checked("modulus", "mod")},
	{Name: "div", Signature: typed(2, 2, Arithmetic), Strict: true, Fails: OnDivision, Substrait: checked("divide")},
	{Name: "negate", Operator: true, Signature: typed(1, 1, Unary), Strict: true, Fails: OnNegation, Substrait: standard("arithmetic", "negate", "negative")},
	{Name: "abs", Signature: typed(1, 1, Unary), Strict: true, Fails: OnNegation, Substrait: standard("arithmetic", "abs")},
	{Name: "floor", Signature: typed(1, 1, Unary), Strict: true, Fails: Never, Substrait: standard("rounding", "floor")},
	{Name: "ceil", Signature: typed(1, 1, Unary), Strict: true, Fails: Never, Substrait: standard("rounding", "ceil")},
	{Name: "round", Signature: typed(1, 2, Round), Strict: true, Substrait: standard("rounding", "round").with("rounding", "TIE_AWAY_FROM_ZERO")},
	{Name: "sqrt", Signature: gives(f64, 1, 1, f64), Strict: true, Spark: "if($1 < 0D, raise_error('sqrt is undefined below 0'), sqrt($1))", Substrait: standard("arithmetic", "sqrt")},

	comparison("=", "equal"), comparison("<>", "not_equal"), comparison("<", "lt"), comparison("<=", "lte"), comparison(">", "gt"), comparison(">=", "gte"),
	{Name: "is not distinct from", Operator: true, Signature: typed(2, 2, Comparison), Fails: Never, Substrait: standard("comparison", "is_not_distinct_from").over("any_any")},
	{Name: "in", Operator: true, Signature: typed(2, Many, Comparison), Fails: Never},
	{Name: "is null", Operator: true, Signature: gives(boolean, 1, 1), Fails: Never, Substrait: standard("comparison", "is_null").over("any")},
	{Name: "and", Operator: true, Signature: gives(boolean, 2, Many, boolean), Fails: Never, Substrait: standard("boolean", "and").over("bool")},
	{Name: "or", Operator: true, Signature: gives(boolean, 2, Many, boolean), Fails: Never, Substrait: standard("boolean", "or").over("bool")},
	{Name: "not", Operator: true, Signature: gives(boolean, 1, 1, boolean), Strict: true, Fails: Never, Substrait: standard("boolean", "not")},
	{Name: "case", Operator: true, Signature: typed(2, Many, Case), Fails: Never},
	{Name: "coalesce", Signature: typed(1, Many, Unify), Fails: Never, Spark: "coalesce", Substrait: standard("comparison", "coalesce", "nvl", "ifnull").over("any")},

	{Name: "like", Operator: true, Signature: gives(boolean, 2, 3, str), Strict: true, Fails: OnEscape, Substrait: standard("string", "like")},
	{Name: "substring", Signature: gives(str, 2, 3, str, i64), Strict: true, Fails: Never},
	{Name: "length", Signature: typed(1, 1, Length), Strict: true, Fails: Never, Substrait: extension("length", "char_length", "character_length")},
	{Name: "lower", Signature: gives(str, 1, 1, str), Strict: true, Fails: Never, Substrait: standard("string", "lower")},
	{Name: "upper", Signature: gives(str, 1, 1, str), Strict: true, Fails: Never, Substrait: standard("string", "upper")},
	{Name: "concat", Signature: gives(str, 1, Many, str), Strict: true, Fails: Never, Spark: "concat", Substrait: standard("string", "concat", "str_concat").over("str").with("null_handling", "ACCEPT_NULLS")},
	textTest("starts_with", "startswith"), textTest("ends_with", "endswith"), textTest("contains", "contains"),

	{Name: "year", Signature: typed(1, 1, TimePart), Strict: true, Fails: Never, Monotone: true, Substrait: extension("year")},
	timePart("quarter"), timePart("month"), timePart("day"), timePart("hour"), timePart("minute"), timePart("second"),
	{Name: "date_trunc", Signature: typed(2, 2, DateTrunc), Strict: true, Fails: Never, Monotone: true, Substrait: extension("date_trunc")},
	{Name: "date_bin", Signature: typed(2, 2, DateBin), Strict: true, Fails: Never, Monotone: true},

	{Name: "list", Signature: typed(0, Many, List), Fails: Never, Substrait: extension("make_array")},
	{Name: "struct", Signature: typed(0, Many, Struct), Fails: Never, Spark: "named_struct", Substrait: extension("named_struct")},
	{Name: "map", Signature: typed(0, Many, Map)},
	{Name: "field", Operator: true, Signature: typed(2, 2, Field), Strict: true, Fails: Never, Substrait: extension("get_field")},
	{Name: "hash", Signature: gives(i32, 1, Many), Fails: Never},
	{Name: "xxhash64", Signature: gives(i64, 1, Many), Fails: Never},
	{Name: "partition_id", Signature: gives(i32, 0, 0), Fails: Never},
	// These two have constructors of their own, and so no signature.
	{Name: "cast", Operator: true, Strict: true, Fails: OnCast},
	{Name: "function", Operator: true},
}

func checked(name string, also ...string) Substrait {
	return standard("arithmetic", name, also...).with("overflow", "ERROR")
}

func comparison(name, substrait string) Scalar {
	return Scalar{Name: name, Operator: true, Signature: typed(2, 2, Comparison), Strict: true, Fails: Never, Substrait: standard("comparison", substrait).over("any_any")}
}

func textTest(name, spark string) Scalar {
	return Scalar{Name: name, Signature: gives(boolean, 2, 2, str), Strict: true, Fails: Never, Spark: spark, Substrait: standard("string", name)}
}

func timePart(name string) Scalar {
	return Scalar{Name: name, Signature: typed(1, 1, TimePart), Strict: true, Fails: Never, Substrait: extension(name)}
}

var (
	scalars          = index(Scalars, func(f *Scalar) []string { return append(f.Aliases, f.Name) })
	substraitScalars = index(Scalars, func(f *Scalar) []string { return append(f.Substrait.Also, f.Substrait.Name) })
)

// ScalarNamed returns the function with this name or alias, or nil.
func ScalarNamed[Name ~string](name Name) *Scalar { return scalars[string(name)] }

// SubstraitScalar returns the function that has this name in Substrait, or nil.
func SubstraitScalar(name string) *Scalar { return substraitScalars[name] }

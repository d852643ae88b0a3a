package function

import "slices"

// A Scalar is a function of one row.
type Scalar struct {
	Name    string
	Aliases []string
	// Help gives the arguments in parentheses, and then the result.
	Help string
	// Operator marks what is written with a syntax of its own. Only its aliases are called by name.
	Operator bool
	Signature
	// Strict says that the result is null whenever an argument is.
	Strict bool
	Fails  Failure
	// Monotone says that, with the other arguments constant, the result never decreases as the last grows,
	// and is null only where that is.
	Monotone bool
	// Spark is the function that means just the same there, or SQL with $1, $2, … for the arguments; #2 is a position
	// cut down to 32 bits. Without it, package dialect spells the call out.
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
	OnPattern  // unless the second argument is a literal, and a good regular expression
	OnCast
)

// A Topic is a heading under which help lists functions.
type Topic struct {
	Name    string
	Scalars []Scalar
}

// Topics lists every scalar function, by topic.
var Topics = []Topic{{"Numbers", numbers}, {"Strings", texts}, {"Time", times}, {"Nested values", nested}, {"Other", general}}

// Scalars lists every scalar function.
var Scalars = slices.Concat(numbers, texts, times, nested, general)

var general = []Scalar{
	comparison("=", "equal"), comparison("<>", "not_equal"), comparison("<", "lt"), comparison("<=", "lte"), comparison(">", "gt"), comparison(">=", "gte"),
	{Name: "is not distinct from", Operator: true, Signature: typed(2, 2, Comparison), Fails: Never, Substrait: standard("comparison", "is_not_distinct_from").over("any_any")},
	{Name: "in", Operator: true, Signature: typed(2, Many, Comparison), Fails: Never},
	{Name: "is null", Operator: true, Signature: gives(boolean, 1, 1), Fails: Never, Substrait: standard("comparison", "is_null").over("any")},
	{Name: "and", Operator: true, Signature: gives(boolean, 2, Many, boolean), Fails: Never, Substrait: standard("boolean", "and").over("bool")},
	{Name: "or", Operator: true, Signature: gives(boolean, 2, Many, boolean), Fails: Never, Substrait: standard("boolean", "or").over("bool")},
	{Name: "not", Operator: true, Signature: gives(boolean, 1, 1, boolean), Strict: true, Fails: Never, Substrait: standard("boolean", "not")},
	{Name: "case", Operator: true, Signature: typed(2, Many, Case), Fails: Never},
	// These two have constructors of their own, and so no signature.
	{Name: "cast", Operator: true, Strict: true, Fails: OnCast},
	{Name: "function", Operator: true},

	{
		Name: "coalesce", Aliases: []string{"ifnull", "nvl"}, Help: "(x, …) the first that is not null", Signature: typed(1, Many, Unify),
		Fails: Never, Spark: "coalesce", Substrait: standard("comparison", "coalesce", "nvl", "ifnull").over("any"),
	},
	{Name: "nullif", Help: "(a, b) null if a = b, else a", Signature: typed(2, 2, Unify), Fails: Never, Spark: "if($1 = $2, NULL, $1)", Substrait: standard("comparison", "nullif").over("any_any")},
	macro("if", "(condition, a, b) a if the condition is true, else b", 3, 3, "iff", "iif"),
	macro("nvl2", "(x, a, b) a if x is not null, else b", 3, 3).read("nvl2"),
	{Name: "greatest", Help: "(x, …) the greatest that is not null", Signature: typed(1, Many, Unify), Fails: Never, Spark: "greatest", Substrait: standard("comparison", "greatest_skip_null").over("any")},
	{Name: "least", Help: "(x, …) the least that is not null", Signature: typed(1, Many, Unify), Fails: Never, Spark: "least", Substrait: standard("comparison", "least_skip_null").over("any")},
	{Name: "hash", Help: "(x, …) Spark's Murmur3", Signature: gives(i32, 1, Many), Fails: Never},
	{Name: "xxhash64", Help: "(x, …) Spark's XXH64", Signature: gives(i64, 1, Many), Fails: Never},
	{Name: "partition_id", Help: "() the row's partition, from 0", Signature: gives(i32, 0, 0), Fails: Never},
}

var nested = []Scalar{
	{Name: "list", Aliases: []string{"array", "list_value"}, Help: "(x, …) a list, as [x, …]", Signature: typed(0, Many, List), Fails: Never, Substrait: extension("make_array")},
	{Name: "struct", Aliases: []string{"named_struct"}, Help: "('name', value, …) a struct", Signature: typed(0, Many, Struct), Fails: Never, Spark: "named_struct", Substrait: extension("named_struct")},
	{Name: "map", Help: "(key, value, …) a map", Signature: typed(0, Many, Map)},
	{Name: "field", Operator: true, Signature: typed(2, 2, Field), Strict: true, Fails: Never, Substrait: extension("get_field")},
	total("element_at", "(list, i) element i, from 1 or from the end if negative, or null; also of a string or a map", typed(2, 2, Index),
		"try_element_at($1, if(#2 = 0, NULL, #2))", extension("array_element", "list_extract"), "list_extract", "array_extract", "list_element", "array_element"),
	total("list_slice", "(list, first, last) those elements, or characters of a string", typed(3, 3, Index),
		"if(#2 IS NULL OR #3 IS NULL, NULL, filter($1, (e, i) -> i + 1 BETWEEN if(#2 < 0, size($1) + #2 + 1, #2) AND if(#3 < 0, size($1) + #3 + 1, #3)))",
		extension("array_slice", "list_slice"), "array_slice"),
	total("list_contains", "(list, x) whether an element equals x", typed(2, 2, Search),
		"if($2 IS NULL, NULL, exists($1, e -> e <=> $2))", extension("array_has", "list_contains"), "array_contains", "list_has", "array_has"),
	total("map_extract_value", "(map, key) the key's value, or null", typed(2, 2, Search), "try_element_at(filter($1, e -> e.key = $2), 1).value", extension()),
	total("array_to_string", "(list, separator) the elements that are not null, joined", typed(2, 2, Join), "array_join", extension("array_to_string"), "array_join"),
}

func comparison(name, substrait string) Scalar {
	return Scalar{Name: name, Operator: true, Signature: typed(2, 2, Comparison), Strict: true, Fails: Never, Substrait: standard("comparison", substrait).over("any_any")}
}

// total is a strict function that never fails.
func total(name, help string, s Signature, spark string, substrait Substrait, aliases ...string) Scalar {
	return Scalar{Name: name, Aliases: aliases, Help: help, Signature: s, Strict: true, Fails: Never, Spark: spark, Substrait: substrait}
}

func macro(name, help string, least, most int, aliases ...string) Scalar {
	return Scalar{Name: name, Aliases: aliases, Help: help, Signature: typed(least, most, Macro)}
}

func (f Scalar) failing(when Failure) Scalar {
	f.Fails = when
	return f
}

func (f Scalar) monotone() Scalar {
	f.Monotone = true
	return f
}

// read gives the names under which Substrait's producers write a macro.
func (f Scalar) read(names ...string) Scalar {
	f.Substrait.Also = names
	return f
}

var (
	scalars          = index(Scalars, func(f *Scalar) []string { return append(f.Aliases, f.Name) })
	substraitScalars = index(Scalars, func(f *Scalar) []string { return append(f.Substrait.Also, f.Substrait.Name) })
)

// ScalarNamed returns the function with this name or alias, or nil.
func ScalarNamed[Name ~string](name Name) *Scalar { return scalars[string(name)] }

// SubstraitScalar returns the function that has this name in Substrait, or nil.
func SubstraitScalar(name string) *Scalar { return substraitScalars[name] }

package substrait

import (
	"cmp"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An overload is one signature of a function under ownURN, in the types of builtin.yaml, which a test writes from these.
type overload struct {
	args     []string
	variadic bool
	result   string
}

const (
	anyInterval  = "interval_compound<6>"
	anyTimestamp = "precision_timestamp<6>"
)

func takes(result string, args ...string) overload { return overload{args: args, result: result} }

func takesMany(result string) []overload {
	return []overload{{args: []string{"any"}, variadic: true, result: result}}
}

var (
	sameType   = []overload{takes("any1", "any1")}
	firstType  = []overload{takes("any1", "any1", "any")}
	secondType = []overload{takes("any1", "any", "any1")}
)

// overloads holds the functions whose result the function table does not fix, and those that it does not have.
// Of a function's overloads, a call has the first that fits.
var overloads = map[string][]overload{
	"add": firstType, "multiply": firstType, "modulus": firstType, "negate": sameType, "floor": sameType, "ceil": sameType,
	"subtract": slices.Concat([]overload{
		takes("i32", "date", "date"), takes(anyInterval, anyTimestamp, anyTimestamp),
		takes(anyInterval, "precision_timestamp_tz<6>", "precision_timestamp_tz<6>"),
	}, firstType),
	"length": {takes("i32", "any")}, "concat_ws": takesMany("string"), "array_to_string": {takes("string", "any", "any")},
	"date_trunc": secondType, "date_bin": secondType, "epoch_us": {takes("i64", "any")},
	"date_part": {takes("i64", "any", "any")}, "interval_part": {takes("i32", "any", "any")},
	"element_at": {takes("any1", "list<any1>", "any")}, "list_slice": {takes("any1", "any1", "any", "any")},
	"list_contains": {takes("boolean", "any", "any")}, "map_extract_value": {takes("any2", "map<any1, any2>", "any")},
	hashBucket: takesMany("i32"), namedBucket: takesMany("i32"), rangeBucket: takesMany("i32"), sampledBucket: takesMany("i32"), productBucket: takesMany("i32"),

	"min": sameType, "max": sameType, "sum": {takes("i64", "any")}, "avg": {takes("fp64", "any")},
	"quantile_cont": firstType, "quantile_disc": firstType, "distinct_sketch": {takes("binary", "any")},
}

var resultNames = map[string]string{
	"bool": "boolean", "int32": "i32", "int64": "i64", "float64": "fp64", "string": "string", "date": "date",
	"timestamp": anyTimestamp, "list<string>": "list<string?>",
}

// overloadsOf returns nil for a name that is not declared under ownURN.
func overloadsOf(name string) []overload {
	f := function.ScalarNamed(name)
	switch {
	case overloads[name] != nil:
		return overloads[name]
	case f == nil || f.Name != name:
		return nil
	case f.Typing == function.TimePart:
		return []overload{takes("i32", "any")}
	case f.Result == nil || f.Operator && name != "like" || f.Substrait.Family != "" && f.Least == f.Most:
		return nil
	case f.Most == function.Many && f.Substrait.Family == "":
		return takesMany(resultNames[plan.TypeName(f.Result)])
	}
	var all []overload
	for n := f.Least; n <= f.Most && f.Most != function.Many; n++ {
		all = append(all, takes(resultNames[plan.TypeName(f.Result)], slices.Repeat([]string{"any"}, n)...))
	}
	return all
}

var shortNames = map[string]string{"precision_timestamp": "pts", "precision_timestamp_tz": "ptstz", "any1": "any"}

func (o overload) shortArgs() []string {
	names := make([]string, len(o.args))
	for i, arg := range o.args {
		name, _, _ := strings.Cut(arg, "<")
		names[i] = cmp.Or(shortNames[name], name)
	}
	return names
}

// ownName turns a name with its arguments' types, as in hash:i32_str, into that of the overload which takes them: hash:any.
func ownName(called string) string {
	name, types, _ := strings.Cut(called, ":")
	given := strings.FieldsFunc(types, func(r rune) bool { return r == '_' })
	for _, o := range overloadsOf(name) {
		if o.variadic || slices.EqualFunc(o.shortArgs(), given, func(want, got string) bool { return want == "any" || want == got }) {
			return name + ":" + strings.Join(o.shortArgs(), "_")
		}
	}
	return called
}

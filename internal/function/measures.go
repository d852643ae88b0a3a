package function

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
)

// A Measure is a function of many rows. An aggregate skips each row whose first argument is null.
type Measure struct {
	Name    string
	Aliases []string
	// Help gives the arguments in parentheses, and then the result. Without it, the aggregate is only another's partial phase.
	Help string
	Signature
	// WindowOnly marks what is no aggregate.
	WindowOnly bool
	// Partials are the aggregates, of the same arguments, that make the partial phase. The final phase is this
	// aggregate over their columns. Without them it has one phase.
	Partials []string
	// Rollup is the aggregate that gives this one's value for a group from its values for parts of the group, if any does.
	Rollup string
	// IgnoresDuplicates says that repeating a row changes nothing.
	IgnoresDuplicates bool
	// Counts says that it gives 0 for no rows. Every other aggregate gives null.
	Counts bool
	// Ordered says that its arguments may be followed by sort keys: see plan.Measure.OrderedBy.
	Ordered bool
	// Varies says when two runs over the same rows may differ.
	Varies Variation
	// ComputedAs names another aggregate whose accumulator serves for this one.
	ComputedAs string
	// Spark names the function that means just the same there. Without it, package dialect spells the call out.
	Spark     string
	Substrait Substrait
}

// A Variation is how a measure depends on the order in which rows that tie arrive.
type Variation uint8

// The variations.
const (
	Exact Variation = iota
	InRounding
	WithOrder
)

// Measures lists every aggregate and window function.
var Measures = []Measure{
	{
		Name: "count", Help: "(*) the rows; count(x) those where x is not null", Signature: gives(i64, 0, 1),
		Counts: true, Partials: []string{"count"}, Rollup: "sum", Substrait: standard("aggregate_generic", "count", "count_star").over("any"),
	},
	{Name: "count_if", Aliases: []string{"countif"}, Help: "(condition) the rows where it is true", Signature: typed(1, 1, Macro)},
	{Name: "sum", Help: "(x) the total", Signature: typed(1, 1, Total), Partials: []string{"sum"}, Rollup: "sum", Varies: InRounding, Substrait: standard("arithmetic", "sum", "sum0")},
	{
		Name: "avg", Aliases: []string{"mean"}, Help: "(x) the mean", Signature: typed(1, 1, Total),
		Partials: []string{"sum", "count"}, Varies: InRounding, Substrait: standard("arithmetic", "avg", "mean"),
	},
	idempotent(Measure{Name: "min", Help: "(x) the least", Signature: typed(1, 1, Unify), Substrait: standard("arithmetic", "min")}),
	idempotent(Measure{Name: "max", Help: "(x) the greatest", Signature: typed(1, 1, Unify), Substrait: standard("arithmetic", "max")}),
	{Name: "any_value", Aliases: []string{"arbitrary"}, Help: "(x) some value that is not null", Signature: typed(1, 1, Macro), Substrait: extension("any_value")},
	idempotent(Measure{
		Name: "bool_or", Help: "(condition) whether it is ever true", Signature: gives(boolean, 1, 1, boolean),
		ComputedAs: "max", Spark: "bool_or", Substrait: standard("boolean", "bool_or").over("bool"),
	}),
	idempotent(Measure{
		Name: "bool_and", Aliases: []string{"every"}, Help: "(condition) whether it is never false", Signature: gives(boolean, 1, 1, boolean),
		ComputedAs: "min", Spark: "bool_and", Substrait: standard("boolean", "bool_and").over("bool"),
	}),
	spread("var_samp", "(x) the variance of a sample", standard("arithmetic", "variance", "var", "var_samp", "var_sample").with("distribution", "SAMPLE"), "variance"),
	spread("var_pop", "(x) the variance of a population", standard("arithmetic", "variance", "var_pop").with("distribution", "POPULATION")),
	spread("stddev_samp", "(x) the standard deviation of a sample", standard("arithmetic", "std_dev", "stddev", "stddev_samp").with("distribution", "SAMPLE"), "stddev", "std"),
	spread("stddev_pop", "(x) the standard deviation of a population", standard("arithmetic", "std_dev", "stddev_pop").with("distribution", "POPULATION")),
	{Name: "median", Help: "(x) quantile_cont(x, 0.5) of numbers and times, else quantile_disc", Signature: typed(1, 1, Macro), Substrait: extension("median")},
	{
		Name: "quantile_cont", Aliases: []string{"percentile_cont", "percentile"}, Help: "(x, fraction) the value that far up the order, interpolated",
		Signature: typed(2, 2, Quantile), Substrait: extension("quantile_cont", "percentile_cont"),
	},
	{
		Name: "quantile_disc", Aliases: []string{"percentile_disc", "quantile"}, Help: "(x, fraction) the first value at least that far up the order",
		Signature: typed(2, 2, Quantile), Substrait: extension("quantile_disc"),
	},
	{
		Name: "string_agg", Aliases: []string{"listagg", "group_concat"}, Help: "(x[, separator] [order by key, …]) the values joined, with ',' by default",
		Signature: typed(1, 2, StringAgg), Ordered: true, Varies: WithOrder, Substrait: standard("string", "string_agg", "listagg").over("str_str"),
	},
	{
		Name: "approx_count_distinct", Aliases: []string{"approx_distinct"}, Help: "(x) an estimate of count(distinct x), typically within 1%",
		Signature: gives(i64, 1, 1), Counts: true, Partials: []string{"distinct_sketch"}, IgnoresDuplicates: true, Varies: WithOrder,
		Substrait: standard("aggregate_approx", "approx_count_distinct", "approx_distinct").over("any"),
	},
	{Name: "distinct_sketch", Signature: gives(arrow.BinaryTypes.Binary, 1, 1), IgnoresDuplicates: true, Varies: WithOrder},

	window("row_number", "() the row's position, from 1", gives(i64, 0, 0), WithOrder, ""),
	window("rank", "() the position of the first row that ties with it", gives(i64, 0, 0), Exact, ""),
	window("dense_rank", "() rank, with no gaps", gives(i64, 0, 0), Exact, ""),
	window("percent_rank", "() (rank - 1) / (rows - 1)", gives(f64, 0, 0), Exact, ""),
	window("cume_dist", "() the share of rows before it or tied with it", gives(f64, 0, 0), Exact, ""),
	window("ntile", "(n) which of n even buckets holds the row", typed(1, 1, Counted), WithOrder, ""),
	window("lag", "(x[, n[, default]]) x, n rows earlier", typed(1, 3, Shift), WithOrder, "any_i32_any"),
	window("lead", "(x[, n[, default]]) x, n rows later", typed(1, 3, Shift), WithOrder, "any_i32_any"),
	window("first_value", "(x) x in the frame's first row", typed(1, 1, Unify), WithOrder, "any"),
	window("last_value", "(x) x in the frame's last row", typed(1, 1, Unify), WithOrder, "any"),
	window("nth_value", "(x, n) x in the frame's row n", typed(2, 2, Counted), WithOrder, "any_i32"),
}

func window(name, help string, s Signature, varies Variation, substraitTypes string) Measure {
	return Measure{Name: name, Help: help, Signature: s, WindowOnly: true, Varies: varies, Substrait: standard("arithmetic", name).over(substraitTypes)}
}

// spread is a variance or a deviation. Its partial phase keeps a mean and a variance, since sums of squares cancel badly.
func spread(name, help string, substrait Substrait, aliases ...string) Measure {
	return Measure{
		Name: name, Aliases: aliases, Help: help, Signature: gives(f64, 1, 1, f64),
		Partials: []string{"count", "avg", "var_pop"}, Varies: InRounding, Spark: name, Substrait: substrait,
	}
}

// idempotent completes an aggregate that, as min does, merges its own results.
func idempotent(m Measure) Measure {
	m.Partials, m.Rollup, m.IgnoresDuplicates = []string{m.Name}, m.Name, true
	return m
}

var measures = index(Measures, func(f *Measure) []string { return append(f.Aliases, f.Name) })

// OwnAggregate goes before the name of a planner's own aggregate, which is thus never taken for a built-in or for another.
const OwnAggregate = "aggregate "

// own is what is known of any such aggregate. Its plan.Function types it.
var own = Measure{Name: OwnAggregate, Signature: typed(1, Many, Macro), Partials: []string{OwnAggregate}, Varies: WithOrder}

// MeasureNamed returns the aggregate or window function with this name or alias, or nil.
func MeasureNamed[Name ~string](name Name) *Measure {
	if strings.HasPrefix(string(name), OwnAggregate) {
		return &own
	}
	return measures[string(name)]
}

// MeasureNames lists, in order, the names and aliases that a query may call.
func MeasureNames() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(measures)), func(name string) bool { return measures[name].Help == "" })
}

// SubstraitMeasure returns the aggregate or window function that has this name and these options in Substrait, or nil.
// An option that is left out has the value of the first entry with the name.
func SubstraitMeasure(name string, options map[string]string) *Measure {
	for i, m := range Measures {
		if s := m.Substrait; name != "" && s.Name == name && cmp.Or(options[s.Option], s.Value) == s.Value || slices.Contains(s.Also, name) {
			return &Measures[i]
		}
	}
	return nil
}

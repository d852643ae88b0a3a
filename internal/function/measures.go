package function

import (
	"maps"
	"slices"
)

// A Measure is a function of many rows. An aggregate skips each row whose first argument is null.
type Measure struct {
	Name    string
	Aliases []string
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
	{Name: "count", Signature: gives(i64, 0, 1), Partials: []string{"count"}, Rollup: "sum", Substrait: standard("aggregate_generic", "count", "count_star").over("any")},
	{Name: "sum", Signature: typed(1, 1, Total), Partials: []string{"sum"}, Rollup: "sum", Varies: InRounding, Substrait: standard("arithmetic", "sum", "sum0")},
	{Name: "avg", Signature: typed(1, 1, Total), Partials: []string{"sum", "count"}, Varies: InRounding, Substrait: standard("arithmetic", "avg", "mean")},
	idempotent(Measure{Name: "min", Signature: typed(1, 1, Unify), Substrait: standard("arithmetic", "min", "any_value", "bool_and")}),
	idempotent(Measure{Name: "max", Signature: typed(1, 1, Unify), Substrait: standard("arithmetic", "max")}),
	idempotent(Measure{Name: "bool_or", Signature: gives(boolean, 1, 1, boolean), ComputedAs: "max", Spark: "bool_or", Substrait: standard("boolean", "bool_or").over("bool")}),

	window("row_number", gives(i64, 0, 0), WithOrder, ""),
	window("rank", gives(i64, 0, 0), Exact, ""),
	window("dense_rank", gives(i64, 0, 0), Exact, ""),
	window("percent_rank", gives(f64, 0, 0), Exact, ""),
	window("cume_dist", gives(f64, 0, 0), Exact, ""),
	window("ntile", typed(1, 1, Counted), WithOrder, ""),
	window("lag", typed(1, 3, Shift), WithOrder, "any_i32_any"),
	window("lead", typed(1, 3, Shift), WithOrder, "any_i32_any"),
	window("first_value", typed(1, 1, Unify), WithOrder, "any"),
	window("last_value", typed(1, 1, Unify), WithOrder, "any"),
	window("nth_value", typed(2, 2, Counted), WithOrder, "any_i32"),
}

func window(name string, s Signature, varies Variation, substraitTypes string) Measure {
	return Measure{Name: name, Signature: s, WindowOnly: true, Varies: varies, Substrait: standard("arithmetic", name).over(substraitTypes)}
}

// idempotent completes an aggregate that, as min does, merges its own results.
func idempotent(m Measure) Measure {
	m.Partials, m.Rollup, m.IgnoresDuplicates = []string{m.Name}, m.Name, true
	return m
}

var (
	measures          = index(Measures, func(f *Measure) []string { return append(f.Aliases, f.Name) })
	substraitMeasures = index(Measures, func(f *Measure) []string { return append(f.Substrait.Also, f.Substrait.Name) })
)

// MeasureNamed returns the aggregate or window function with this name or alias, or nil.
func MeasureNamed[Name ~string](name Name) *Measure { return measures[string(name)] }

// MeasureNames lists the names and aliases, in order.
func MeasureNames() []string { return slices.Sorted(maps.Keys(measures)) }

// SubstraitMeasure returns the aggregate or window function that has this name in Substrait, or nil.
func SubstraitMeasure(name string) *Measure { return substraitMeasures[name] }

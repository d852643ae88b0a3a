package substrait

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/function"
)

var descriptions = map[string]string{
	"add": "A date plus days, or a time or an interval plus an interval.", "subtract": "A time or an interval less another, or a date less days.",
	"multiply": "An interval times an integer.", "modulus": "The remainder of floats, with the sign of the first.",
	"negate": "The opposite of a decimal or an interval.", "like": "like(s, pattern, escape).", "date_part": "date_part('part', t), in a portable plan.",
	hashBucket:    "hash_bucket(key, …) is Spark's Murmur3 of the keys, modulo the exchange's partitions.",
	namedBucket:   "The partition that a named hash function gives the keys.",
	rangeBucket:   "range_bucket(direction, key, …, split values…) is the range that holds the keys.",
	sampledBucket: "sampled_bucket(direction, key, …) is the range that holds the keys, among split points that are sampled at run time.",
	productBucket: "The partition in a product of layouts, each given by its number of partitions and its bucket.",
	"sum":         "The exact sum of integers. Its states have 38 digits, so that only the total can overflow.",
	"avg":         "The mean of integers or floats, as a float.", "distinct_sketch": "The HyperLogLog that approx_count_distinct merges.",
}

var intermediates = map[string]string{"min": "any1?", "max": "any1?", "sum": "decimal?<38, 0>", "avg": "struct<decimal<38, 0>, i64>", "distinct_sketch": "binary?"}

func orNull(t string) string {
	name, parameters, has := strings.Cut(t, "<")
	if has {
		return name + "?<" + parameters
	}
	return name + "?"
}

func extensionYAML() string {
	names := slices.Collect(maps.Keys(overloads))
	for _, f := range function.Scalars {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	var scalars, aggregates strings.Builder
	for _, name := range slices.Compact(names) {
		if overloadsOf(name) == nil {
			continue
		}
		out, help := &scalars, ""
		if m := function.MeasureNamed(name); m != nil {
			out, help = &aggregates, m.Help
		} else if f := function.ScalarNamed(name); f != nil {
			help = f.Help
		}
		fmt.Fprintf(out, "  - name: %q\n    description: %q\n    impls:\n", name, cmp.Or(descriptions[name], name+strings.Replace(help, ") ", "): ", 1)))
		for _, o := range overloadsOf(name) {
			args := make([]string, len(o.args))
			for i, arg := range o.args {
				args[i] = fmt.Sprintf("{value: %q}", arg)
			}
			fmt.Fprintf(out, "      - args: [%s]\n", strings.Join(args, ", "))
			if o.variadic {
				out.WriteString("        variadic: {min: 1, parameterConsistency: INCONSISTENT}\n")
			}
			if name == "partition_id" {
				out.WriteString("        deterministic: false\n")
			}
			if state := intermediates[name]; state != "" {
				fmt.Fprintf(out, "        decomposable: MANY\n        intermediate: %q\n", state)
			}
			fmt.Fprintf(out, "        nullability: DECLARED_OUTPUT\n        return: %q\n", orNull(o.result))
		}
	}
	return "%YAML 1.2\n---\n# The functions that exports use where Substrait has none with the same meaning. Written by go test ./plan/substrait -run ExtensionFile -update-yaml.\n" +
		"urn: " + ownURN + "\nscalar_functions:\n" + scalars.String() + "aggregate_functions:\n" + aggregates.String()
}

var update = flag.Bool("update-yaml", false, "rewrite builtin.yaml")

func TestExtensionFileIsCurrent(t *testing.T) {
	const path = "builtin.yaml"
	want := extensionYAML()
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(path)
	if err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("%s is out of date; -update-yaml rewrites it (%v)", path, err)
	}
}

func TestOwnNames(t *testing.T) {
	for called, want := range map[string]string{
		"hash:i32_str": "hash:any", "partition_id:": "partition_id:", "trim:str": "trim:any", "substring:str_i64_i64": "substring:any_any_any",
		"subtract:date_date": "subtract:date_date", "subtract:date_i32": "subtract:any_any", "element_at:list_i64": "element_at:list_any",
	} {
		if got := ownName(called); got != want {
			t.Errorf("%s is declared as %s, not %s", called, got, want)
		}
	}
}

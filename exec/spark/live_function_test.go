package spark_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestLiveFunctions runs the queries whose local results the goldens hold.
func TestLiveFunctions(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/plans/functions/*.plan")
	if len(paths) == 0 {
		t.Fatal("no goldens")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, _, _ := strings.Cut(strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n"), "\n----\n")
			queries := strings.Split(script, "\nselect ")
			s := live(t, queries[0])
			for _, query := range queries[1:] {
				if query, refused := strings.CutSuffix("select "+query, "; -- not on Spark"); refused {
					s.fails(query, "cannot run on Spark")
				} else {
					s.agree(strings.TrimSuffix(query, ";"), true)
				}
			}
		})
	}
}

// These hold the values at which Spark's own functions differ from the plan language's.
func init() {
	families = append(families, family{
		"float functions", "x float64, y float64, n int64",
		`('NaN', 1, 0), ('Infinity', '-0.0', 65279), ('-0.0', -1, 128512), (0, '-0.0', 1114111), (1, 'NaN', 65), (-1, 'Infinity', 233), (null, 0, null), (1, null, 1), ('-0.0', 0, 2)`,
		`sign(x); isnan(x); isinf(x); isfinite(x); power(x, y); round(atan2(x, y), 9); greatest(x, y) + 0; least(x, y) + 0; trunc(x); trunc(x, 1); sqrt(abs(x)); cbrt(x);
			list_contains([x, null], y); map(coalesce(x, 7), n)[y]; chr(n); ascii(chr(n)); chr(n) = 'A'; interval '1 month 1 day 23 hours' * (n % 1000)`,
		`sqrt(x); ln(abs(x)); log10(y); sin(x); acos(x); chr(-n); chr(n + 55296); make_date(2024, n, 1); lpad('a', n % 5, ''); interval '2000 months' * n`,
	}, family{
		"text functions", "s string, p string, n int64",
		`('a\Eb.c', '\E', 9223372036854775807), ('` + "\u00a0" + ` a.b` + "\t " + `', '.', -9223372036854775808), ('éK_k ſ
1', '', -1), ('😀a😀', '😀', 2), (null, null, null), ('', 'x', 1)`,
		`trim(s); rtrim(s, p); left(s, n); right(s, n); split_part(s, p, n); string_split(s, p); string_split(s, p)[n]; string_split(s, '')[n:2]; translate(s, p, 'é'); strpos(s, p);
			regexp_matches(s, '\b_'); regexp_matches(s, '(?m)^1$'); regexp_matches(s, '\s$'); regexp_extract_all(s, '[ks]', 0, 'i'); regexp_extract_all(s, '\b\w'); regexp_extract(s, '^.{2,}');
			regexp_replace(s, '\pL', '\07$\\', 'g'); regexp_replace(s, '$', '!'); regexp_replace(s, '[[:punct:]]|😀', '\0\0'); regexp_split_to_array(s, '[^a]')`,
		``,
	})
}

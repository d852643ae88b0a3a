package spark_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// A family is a table of awkward values, and expressions over it, separated by semicolons.
type family struct {
	name, columns, rows string
	// same holds expressions that have a value on every row. Each of failing fails on some row.
	same, failing string
}

// forEach repeats a template with each word in place of @.
func forEach(words, template string) string {
	var all []string
	for word := range strings.SplitSeq(words, "|") {
		all = append(all, strings.ReplaceAll(template, "@", word))
	}
	return strings.Join(all, ";") + ";"
}

const comparisons = "=|<>|<|<=|>|>=|is distinct from|is not distinct from"

var families = []family{
	{
		"integers", "a int8, b int16, c int32, d int64, e int64",
		`(-128, -32768, -2147483648, -9223372036854775808, 1), (127, 32767, 2147483647, 9223372036854775807, -1),
		(0, 0, 0, 0, 7), (-7, 15, -25, 9007199254740993, -2), (null, null, null, null, 0), (5, -5, 55, -150, null)`,
		forEach(comparisons, "a @ b; d @ e") + forEach("a|b|c|d", `@ % cast(-1 as int8); div(@, cast(3 as int8)); @ / 3; hash(@); xxhash64(@, e); cast(@ as string);
			cast(@ as float32); cast(@ as float64); cast(@ as bool); cast(@ as decimal(25, 3)); floor(@); round(@, 1); @ in (0, 5, null)`) +
			`a + b / 2; d % e; d / e; c * 2.5; round(div(d, 2), -2); round(div(a, cast(2 as int8)), -1); round(c, -30); abs(e); -e; coalesce(a, e);
			case when e <> 0 then 10 / e else -1 end; e <> 0 and 1 / e > 0; e = 0 or 1 / e > 0; a > 0 and e > 0; not (a > 0 or e > 0);
			c in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 55); d = -9223372036854775808; a = -128; null; null = null; coalesce(null, null); hash(null, a)`,
		`a + cast(1 as int8); d - e; -d; abs(a); c * c; 1 / e; 1 % e; div(1, e); div(d, -1); div(a, cast(-1 as int8)); cast(b as int8); cast(a as uint8); round(a, -1); cast(d as decimal(18, 0))`,
	},
	{
		"unsigned", "a uint8, b uint16, c uint32, d uint64, e uint64",
		`(255, 65535, 4294967295, 18446744073709551615, 1), (0, 0, 0, 0, 7), (128, 32768, 2147483648, 9223372036854775808, 3), (null, null, null, null, null), (7, 9, 11, 15, 15)`,
		forEach(comparisons, "d @ e; c @ 2147483648; d @ -1") + forEach("a|b|c|d", `@; -@; abs(@); @ - @; hash(@); xxhash64(@); cast(@ as string); cast(@ as float64); cast(@ as uint64); @ / 2; @ + 1; cast(@ as bool)`) +
			`div(d, e); d % e; div(b, cast(7 as uint16)); round(e, -1); e * e; [a, a]; cast([b] as list<uint64>)`,
		`a + a; b * b; c + c; d + e; d - e; d * d; div(e, d); cast(d as int64); cast(c as uint16); round(a, -1)`,
	},
	{
		"floats", "x float64, y float32, z float64",
		`('NaN', 'NaN', 1), ('Infinity', '-Infinity', 2.675), ('-0.0', '-0.0', 0), (0, 0, '-0.0'), (2.5, 2.675, -0.5), (-2.5, 0.1, 0.4), (null, null, null),
		(1e300, 3.4e38, 255.9), (2e23, 1e-5, 100), (5e-324, 16777216, 0.002), (1e16, 1e10, 123.456), (0.00001234, -1.5, 17), (9999999999999998, 1e16, 3)`,
		forEach(comparisons, "x @ z; y @ 0; x @ cast('NaN' as float64)") + forEach("x|y|z", `-@; abs(@); floor(@); ceil(@); round(@); round(@, 2); round(@, -1); @ * @; @ - @; @ % 2;
			hash(@); xxhash64(@); cast(@ as string); cast(@ as bool); [@] = [-@]; @ in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, cast('NaN' as float64))`) +
			`y / cast(3 as float32); cast(x as float32); cast(y as float64); cast(z as int16); cast(z as uint8); cast(z as uint64); cast(z as decimal(6, 2)); cast(z as int64);
			cast(abs(z) * 7e16 as uint64); cast(cast(x as string) as float64)`,
		`x / z; x % z; cast(x as int64); cast(y as decimal(38, 0)); cast(z + 1 as uint8); cast(z * 0 + 9223372036854775808e0 as int64); cast(z * cast('NaN' as float64) as decimal(5, 0))`,
	},
	{
		"decimals", "a decimal(5, 2), b decimal(38, 0), c decimal(38, 37), d decimal(20, 10)",
		`(999.99, 99999999999999999999999999999999999999, 1.0000000000000000000000000000000000001, 0.0000000001), (-2.5, -2, -2.0000000000000000000000000000000000001, -1234567890.1234567895),
		(0, 0, 0, 3), (0.05, 1, 1, -0.5), (null, null, null, null), (-0.45, 1, 1.0000000000000000000000000000000000001, 7)`,
		forEach(comparisons, "b @ c; a @ d; c @ d") + forEach("a|b|c|d", `-@; abs(@); floor(@); ceil(@); round(@, 1); hash(@); cast(@ as string); cast(@ as float64); cast(@ as float32); cast(@ as bool); @ % 7`) +
			forEach("+|-|*|/|%", "a @ d; c @ d; a @ 3; d @ 0.07; a @ cast(3 as int64)") + `round(a); round(a, -2); cast(a as int16); cast(d as decimal(12, 1)); cast(abs(a) as uint16); a in (0, 0.05); b in (c, 1)`,
		`b + 1; b * b; d / a; cast(a as decimal(4, 1)); cast(d as int16); cast(a as uint32)`,
	},
	{
		"strings", "s string, p string, n int64, b binary",
		`('', '', 0, x''), ('it''s \ ${env:HOME} %_', '%\%', 2, x'00ff'), ('straße İΣ ΟΔΟΣ ᾀ ŉ ǅ', '%Σ%', -3, x'41'), ('😀é', '_é', -5, x'c3a9'), (null, null, null, null),
		('a
b', 'a_b', 9223372036854775807, x'80'), ('a%!', 'a!%!!', -9223372036854775808, x'61'), ('ab', '!a!b', 1, x'6162')`,
		forEach(comparisons, "s @ p; b @ x'61'; s @ 'ｚ'") + `s like p; s like p escape '!'; s like '%\%'; s like '%#%%' escape '#'; s like 'a.%' escape '.'; s like '%\_' escape '\'; s not like '%_%';
			length(s); length(b); lower(s); upper(s); s || p; concat(s); starts_with(s, p); ends_with(s, '!'); contains(s, '\'); contains(s, ''); hash(s, b); xxhash64(s, b);
			substring(s, n); substring(s, n, 4); substring(s, 2, n); substring(s, 0, 2); substring(s, -1); substring(s, 2, -1); cast(s as binary); cast([b] as string);
			s || '''; drop table t; -- ${spark.master} \n \u0041 ` + "`\x01\t\u202e😀\U000e0001" + `'`,
		`cast(b as string); cast(s as int32)`,
	},
	{
		"parsing", "i string, f string, b string, m string",
		`(' 12 ', '1e3', 'T', '2024-01-31'), ('+7', ' -inf', ' no', '2024-1-2 3:4:5.678901234'), ('010', 'NaN', '1', '2024-03-10 02:30:00'), (null, null, null, null),
		('0', '.5', 'y', '2024-11-03T01:30:00Z'), ('255', '-0', 'FALSE', '1969-12-31 23:59:59 +05:30'), ('1', '5.', '0', '2024'), ('2', 'Infinity', 't', '2024-06-01 12:00:00 Asia/Tokyo')`,
		forEach("int16|int64|uint8|uint64|decimal(5, 1)|float32", "cast(i as @)") + `cast(f as float64); cast(f as float32); cast(b as bool);` +
			forEach("date|timestamp|timestamp('UTC')|timestamp('America/New_York')", "cast(m as @)"),
		`cast(i as int8); cast(i || '.0' as int32); cast(i || '.0' as uint32); cast(substring(i, 1, 2) || 'd' as float64); cast(i as bool); cast(substring(m, 1, 0) || 'today' as date); cast(substring(m, 1, 0) || '10:00:00' as timestamp('UTC'))`,
	},
	{
		"times", "d date, t timestamp, z timestamp('America/New_York'), k timestamp('+05:30'), n int32",
		`('2024-01-31', '2024-01-31 10:00:00.123456', '2024-11-03 01:30:10-04:00', '2024-01-01 00:10:00', 1), ('1969-12-31', '1969-12-31 23:59:59.999999', '2024-11-03 01:30:10-05:00', '1969-12-31 23:59:59.5', -400),
		('0001-01-01', '1582-10-10 00:00:00', '2024-03-09 02:30:00', '2024-02-29 12:00:00', 0), ('9999-12-31', '9999-12-31 23:00:00', '1880-01-01 00:00:00', '2000-01-01 05:30:00', 366),
		(null, null, null, null, null), ('2024-02-29', '2024-03-10 02:30:00', '2024-11-02 01:30:00', '2024-12-31 23:59:59', 29), ('2024-03-10', '2024-11-03 01:30:00', '2024-11-04 01:30:00', '2024-03-31 00:00:00', 1)`,
		forEach("d|t|z|k", `@; year(@); quarter(@); month(@); day(@); hour(@); minute(@); second(@); hash(@); xxhash64(@); cast(@ as string); @ - @; @ < t; @ = z; @ >= '2024-01-31';
			@ + interval '1 month'; @ - interval '1 day'; @ + interval '1 day'; @ + interval '13 months 1 day 90 minutes'; date_bin(interval '7 hours', @);
			cast(@ as date); cast(@ as timestamp); cast(@ as timestamp('Europe/Berlin')); cast(@ as timestamp('America/New_York'))`) +
			forEach("year|quarter|month|week|day|hour|minute|second|millisecond", "date_trunc('@', d); date_trunc('@', t); date_trunc('@', z); date_trunc('@', k)") +
			`d + n; d - n; d - date '2024-01-01'; t - z; z - k; -(z - k); (z - k) + interval '1 month 23 hours'; (t - z) - (z - k); t + (z - k); z - k > interval '1 day'; cast(z - k as string); cast(t - t as string); [z - k];
			hash(z - k); xxhash64([{i: (z - k) + interval '2 months'}, null])`,
		`d + (n - n + 2147483647)`,
	},
	{
		"nested", "l list<int32>, s struct<a: int32, A: string, \"b `.c\": float64>, m map<string, int32>, n map<string, int32>, deep list<struct<m: map<int32, list<uint8>>>>",
		`([1, null], struct('a', 1, 'A', 'x', 'b ` + "`" + `.c', 1e0), {'b': 1, 'a': 2}, {'a': 2, 'b': 1}, [{m: map(2, [1], 1, [255, null])}, null]),
		([], struct('a', null, 'A', null, 'b ` + "`" + `.c', null), map(), {'a': null}, []), (null, null, null, null, null), ([1, 2], null, {'a': 1}, {'a': 2}, [{m: null}])`,
		forEach(comparisons, "l @ [1, null]; l @ [1]; m @ n; s @ s; deep @ deep") + forEach("l|s|m|deep", `@; hash(@); xxhash64(@); cast(@ as string); @ is null; [@, null]; {f: @}; @ in (@, null); coalesce(@, @)`) +
			`length(l); length(m); s.a; s."A"; s."b ` + "`" + `.c"; {x: l}.x; map(1, l, 2, null); map(coalesce(m, map()), 1); []; cast(l as list<string>); cast(m as map<binary, float64>);
			cast(s as struct<x: int64, y: string, z: string>); case when l is null then m else n end; [null]`,
		`map(length(l), 1); map(coalesce(length(l), 0), 1, 2, 2)`,
	},
}

func split(list string) []string {
	// A semicolon in a string is followed by a word, and one between expressions never by "drop" or "--".
	parts := strings.Split(strings.NewReplacer("; drop", "\x00 drop", "; --", "\x00 --").Replace(list), ";")
	for i, part := range parts {
		parts[i] = strings.ReplaceAll(strings.TrimSpace(part), "\x00", ";")
	}
	return slices.DeleteFunc(parts, func(part string) bool { return part == "" })
}

// declare makes table sent, whose rows Spark interprets, and table stored, for which it generates code.
func (f family) declare(s session) {
	s.exec("table sent (%s) values %s", f.columns, f.rows)
	s.exec("table stored from '%s'", s.store("scan sent"))
}

func projection(table string, exprs []string) string {
	items := make([]string, len(exprs))
	for i, e := range exprs {
		items[i] = fmt.Sprintf("%s as e%d", e, i)
	}
	return fmt.Sprintf("scan %s | project %s", table, strings.Join(items, ", "))
}

// agreeOn narrows a failure down to the expressions that cause it.
func (s session) agreeOn(table string, exprs []string) {
	pipeline := projection(table, exprs)
	want, localErr := s.local(pipeline)
	var got [][]string
	err := localErr
	if err == nil {
		got, err = s.Rows(s.t.Context(), pipeline)
	}
	switch {
	case err != nil && len(exprs) > 1:
		s.agreeOn(table, exprs[:len(exprs)/2])
		s.agreeOn(table, exprs[len(exprs)/2:])
	case err != nil || len(got) != len(want):
		s.t.Errorf("%s of %s: %d rows, want %d: %v", exprs[0], table, len(got), len(want), err)
	default:
		for row := range want {
			for i, e := range exprs {
				if got[row][i] != want[row][i] {
					s.t.Errorf("%s of %s, row %d: Spark gives %q, want %q", e, table, row, got[row][i], want[row][i])
				}
			}
		}
	}
}

func TestLiveExpressions(t *testing.T) {
	for _, f := range families {
		t.Run(f.name, func(t *testing.T) {
			s := live(t, "")
			f.declare(s)
			for exprs := range slices.Chunk(split(f.same), 60) {
				s.agreeOn("sent", exprs)
				s.agreeOn("stored", exprs)
			}
			for _, e := range split(f.failing) {
				pipeline := projection("stored", []string{e})
				if _, err := s.local(pipeline); err == nil {
					t.Errorf("%s does not fail locally", e)
				}
				// A fault in our SQL would fail too, but at analysis.
				_, err := s.Rows(t.Context(), pipeline)
				if err == nil || !strings.HasPrefix(err.Error(), "on Spark: ") || strings.Contains(err.Error(), "[PARSE_") || strings.Contains(err.Error(), "[DATATYPE_") || strings.Contains(err.Error(), "[UNRESOLVED_") {
					t.Errorf("%s: got error %v, want one from running", e, err)
				}
			}
		})
	}
}

// Every column serves as each kind of key, and as the argument of each measure.
func TestLiveKeysAndMeasures(t *testing.T) {
	keys := map[string]string{
		"integers": "d", "unsigned": "d", "floats": "x|y|[z]", "decimals": "c", "strings": "s|b", "times": "z|z - k", "nested": "l|s|m|deep",
	}
	for _, f := range families {
		for key := range strings.SplitSeq(keys[f.name], "|") {
			if key == "" {
				continue
			}
			t.Run(f.name+" "+key, func(t *testing.T) {
				s := live(t, "")
				f.declare(s)
				if key == "m" {
					s.exec("let keyed = scan stored | project m as k | union (scan stored | project n)")
				} else {
					s.exec("let keyed = scan stored | project %s as k | union (scan stored | project %[1]s)", key)
				}
				// Which of two equal keys stands for both is open, so keys appear only through what is computed of them.
				s.agree(`scan keyed | repartition hash(k) into 3 | project k, partition_id() as p
					| window rank() as r, dense_rank() as d, count(distinct k) as seen order by k desc nulls last
					| join (scan keyed | aggregate count(*) as n by k) as g on keyed.k is not distinct from g.k
					| cross join (scan keyed | aggregate min(k) as lo, max(k) as hi, count(distinct k) as kinds)
					| project p, r, d, seen, n, g.k = lo as lowest, g.k = hi as highest, kinds`, false)
			})
		}
	}
}

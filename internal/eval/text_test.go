package eval_test

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func TestLikeAgreesWithRegexp(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	x, y := plan.NewColumn("", "x", stringType), plan.NewColumn("", "y", stringType)
	like := applier(must(plan.NewCall(plan.OpLike, x, y, plan.LiteralOf(layout.String("!")))), x, y)
	word := func(parts ...string) (s string) {
		for range r.IntN(7) {
			s += parts[r.IntN(len(parts))]
		}
		return s
	}
	asRegexp := strings.NewReplacer("!%", "%", "%", ".*", "_", ".")
	for range slow.Cases(2000) {
		pattern := word("a", "é", "%", "%", "_", "!%")
		reference := regexp.MustCompile("^" + asRegexp.Replace(pattern) + "$")
		for range 10 {
			text := word("a", "a", "é", "%")
			if got := must(like(layout.String(text), layout.String(pattern))); got.Bool() != reference.MatchString(text) {
				t.Fatalf("%q like %q is %v", text, pattern, got)
			}
		}
	}
}

func TestStrings(t *testing.T) {
	over(t, sliced(t, stringType, `"Größe", "ab", null`)).check(`
		length(a) => 5 | 2 | null
		length(cast(a as binary)) => 7 | 2 | null
		upper(a) => GRÖßE | AB | null
		lower(upper(a) || '@Z[') => größe@z[ | ab@z[ | null
		substring(a, 2, 3) => röß | b | null
		substring(a, 0, 1) => G | a | null
		substring(a, -3) => öße | ab | null
		substring(a, -3, 2) => öß | a | null
		length(substring(a, 1, -1)) => 0 | 0 | null
		length(substring(a, 9223372036854775807, 9223372036854775807)) => 0 | 0 | null
		starts_with(a, 'Gr') or ends_with(a, 'x') => true | false | null
		not contains(a, 'ö') => false | true | null
		a || '\' like '%b\' => false | true | null
		a like 'a' escape 'xy' => error: one character
		a in ('', 'a', 'b', 'c', 'd', 'e', 'f', 'g', 'h', 'ab') => false | true | null`)
}

func TestTimes(t *testing.T) {
	constants(t, `
		date '2024-01-31' + interval '1 month' => 2024-02-29
		date '2024-03-31' - interval '1 year 1 month 1 day' => 2023-02-27
		date '2024-03-01' - date '2024-02-01' => 29
		date '2024-03-01' - 1 => 2024-02-29
		date '2024-03-01' + 2147483647 => error: overflow
		date '2024-03-01' + interval '90 minutes' => 2024-03-01 01:30:00
		timestamp '2024-03-02 12:00:01' - timestamp '2024-03-01 00:00:00' => 1 day 12 hours 1 second
		timestamp '2024-03-02 12:00:01' - timestamp '2024-03-01 00:00:00' > interval '36 hours' => true
		timestamp '2024-03-01 00:00:00' + interval '300000 years' => error: overflow
		interval '1.5 hours' + cast('1 day 22:30:00' as interval) => 2 days
		cast('1.5 months' as interval) => error: cannot cast
		cast('3 fortnights' as interval) => error: cannot cast
		cast('2023-02-29' as date) => error: expected a date
		cast('2024-2-3T10:00' as date) => 2024-02-03
		cast('2024-02-03 24:00:00' as timestamp) => error: expected a time
		cast('2024-02-03 10:00:00.1234567' as timestamp) => 2024-02-03 10:00:00.123456
		cast('2024-02-03T10:00:00-0130' as timestamp('UTC')) => 2024-02-03 11:30:00Z
		cast('2024-07-03 10:00:00 Europe/Paris' as timestamp('+05:30')) => 2024-07-03 13:30:00+05:30
		cast(timestamp '1969-12-31 23:59:59.5' as date) => 1969-12-31
		second(timestamp '1969-12-31 23:59:59.5') + hour(date '2024-01-01') => 59
		year(date '0001-12-31') + quarter(date '2024-10-01') + month(date '2024-10-01') + day(date '1900-03-01') => 16
		date_trunc('week', date '1970-01-04') => 1969-12-29
		date_trunc('quarter', timestamp '2024-06-30 23:00:00') => 2024-04-01 00:00:00
		date_trunc('year', date '2024-12-31') => 2024-01-01
		date_bin(interval '15 minutes', timestamp '1969-12-31 23:59:00') => 1969-12-31 23:45:00`)
}

func TestDaylightSaving(t *testing.T) {
	const paris = "as timestamp('Europe/Paris'))"
	constants(t, strings.ReplaceAll(`
		cast('2024-03-31 02:30:00' PARIS => 2024-03-31 03:30:00+02:00
		cast('2024-10-27 02:30:00' PARIS => 2024-10-27 02:30:00+02:00
		cast('2024-03-30 12:00:00' PARIS + interval '1 day' => 2024-03-31 12:00:00+02:00
		cast('2024-03-31 00:00:00' PARIS + interval '3 hours' => 2024-03-31 04:00:00+02:00
		date_trunc('hour', cast('2024-10-27 01:30:00Z' PARIS) => 2024-10-27 02:00:00+01:00
		date_trunc('day', cast('2024-10-27 01:30:00Z' PARIS) => 2024-10-27 00:00:00+02:00
		cast(cast('2024-12-31 23:30:00Z' PARIS as timestamp) => 2025-01-01 00:30:00
		year(cast('2024-12-31 23:30:00Z' PARIS) => 2025`, "PARIS", paris))
}

func TestLargeValuesCombineButDoNotDouble(t *testing.T) {
	slow.Skip(t)
	over(t, sliced(t, stringType, `"`+strings.Repeat("x", 17<<20)+`"`)).check(`
		length(a || '!') => 17825793
		hash([a, 'b']) = hash(a, 'b') => true
		length(a || a) => error: limit of 16 MB
		hash([a, a]) => error: limit of 16 MB
		hash(map(1, a, 2, a)) => error: limit of 16 MB`)
}

package layout

import (
	"cmp"
	"math"
	"math/big"
	"strings"
)

// family groups the kinds whose values can be compared with each other.
func (k ValueKind) family() ValueKind {
	switch k {
	case KindFloat:
		return KindExact
	case KindBinary:
		return KindString
	case KindDate:
		return KindTimestamp
	}
	return k
}

// Compare returns -1, 0 or 1 as v is below, equal to or above w. Numbers compare by their exact value,
// whatever their types; -0.0 equals 0.0; NaN equals NaN and is above every other number; a date is its midnight.
// Values that have no common order, null among them, are ordered by kind, null first.
func (v Value) Compare(w Value) int { return compare(&v, &w) }

// compare takes pointers, since copying two values takes longer than comparing most.
func compare(v, w *Value) int {
	if v.kind != w.kind {
		return compareAcrossKinds(*v, *w)
	}
	switch v.kind {
	case KindExact:
		if v.scale != w.scale {
			return v.rat().Cmp(w.rat())
		}
		if v.hi != w.hi {
			return cmp.Compare(v.hi, w.hi)
		}
		return cmp.Compare(v.lo, w.lo)
	case KindFloat:
		// cmp.Compare puts NaN lowest, so mirror the number line.
		return cmp.Compare(-w.Float(), -v.Float())
	case KindString, KindBinary:
		return strings.Compare(v.text, w.text)
	case KindInterval:
		return cmp.Or(cmp.Compare(v.scale, w.scale), cmp.Compare(v.hi, w.hi), cmp.Compare(v.Int(), w.Int()))
	}
	return cmp.Compare(v.Int(), w.Int())
}

func compareAcrossKinds(v, w Value) int {
	if c := cmp.Compare(v.kind.family(), w.kind.family()); c != 0 {
		return c
	}
	switch v.kind {
	case KindFloat:
		if f := v.Float(); math.IsInf(f, -1) {
			return -1
		} else if math.IsInf(f, 1) || math.IsNaN(f) {
			return 1
		}
		return v.rat().Cmp(w.rat())
	case KindString:
		return strings.Compare(v.text, w.text)
	case KindDate:
		days, rest := floorDiv(w.Int(), microsPerDay)
		return cmp.Or(cmp.Compare(v.Int(), days), cmp.Compare(0, rest))
	}
	return -compareAcrossKinds(w, v)
}

func floorDiv(a, b int64) (quotient, remainder int64) {
	if quotient, remainder = a/b, a%b; remainder < 0 {
		return quotient - 1, remainder + b
	}
	return quotient, remainder
}

// rat returns an exact number or a finite float as a fraction.
func (v Value) rat() *big.Rat {
	if v.kind == KindFloat {
		return new(big.Rat).SetFloat64(v.Float())
	}
	unscaled, scale := v.Decimal()
	n := unscaled.BigInt()
	if scale < 0 {
		return new(big.Rat).SetInt(n.Mul(n, pow10(-scale)))
	}
	return new(big.Rat).SetFrac(n, pow10(scale))
}

func pow10(n int32) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

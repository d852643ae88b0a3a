// Package oracle checks the optimizer and the executor against a naive interpreter, on random plans.
//
// The interpreter works on one row at a time in one partition, with its own values, comparisons and arithmetic.
// It reads the plan's nodes and calls package hash, which is tested against Spark, and uses nothing else of the
// product. The generator runs it at each stage that it adds, so constants come from real values, and a stage that
// fails or has more than one right answer is drawn again. What is left must run, and give exactly these rows.
package oracle

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
)

type kind uint8

const (
	nullKind  kind = iota
	wholeKind      // a bool, the days of a date, or the microseconds of a timestamp
	exactKind
	floatKind
	textKind
	nestedKind // a list's elements, a struct's fields, or a map's entries as pairs
)

// value is one cell. The zero value is null.
type value struct {
	kind  kind
	whole int64
	exact *big.Rat
	float float64
	text  string
	items []value
	isMap bool
	// blurred marks a value that stands for several equal ones, such as a group's key of -0.0 and 0.0.
	blurred bool
}

type row []value

func whole(i int64) value         { return value{kind: wholeKind, whole: i} }
func exact(r *big.Rat) value      { return value{kind: exactKind, exact: r} }
func integer(i int64) value       { return exact(big.NewRat(i, 1)) }
func float(f float64) value       { return value{kind: floatKind, float: f} }
func text(s string) value         { return value{kind: textKind, text: s} }
func nested(items ...value) value { return value{kind: nestedKind, items: items} }

func boolean(b bool) value {
	if b {
		return whole(1)
	}
	return whole(0)
}

func (v value) isNull() bool { return v.kind == nullKind }
func (v value) isTrue() bool { return v.whole == 1 }

// sortedItems returns the items, with a map's in the order of their keys.
func (v value) sortedItems() []value {
	if !v.isMap {
		return v.items
	}
	return slices.SortedFunc(slices.Values(v.items), compare)
}

// compare orders two values of one type, null first.
func compare(a, b value) int {
	if a.kind != b.kind {
		return cmp.Compare(a.kind, b.kind)
	}
	switch a.kind {
	case exactKind:
		if a.exact.IsInt() && b.exact.IsInt() {
			return a.exact.Num().Cmp(b.exact.Num())
		}
		return a.exact.Cmp(b.exact)
	case floatKind:
		if math.IsNaN(a.float) || math.IsNaN(b.float) {
			return -cmp.Compare(a.float, b.float) // cmp puts NaN lowest
		}
		return cmp.Compare(a.float, b.float)
	case textKind:
		return strings.Compare(a.text, b.text)
	case nestedKind:
		return slices.CompareFunc(a.sortedItems(), b.sortedItems(), compare)
	}
	return cmp.Compare(a.whole, b.whole)
}

func compareKeys(a, b row, ordering layout.Ordering) int {
	for i, order := range ordering {
		c := compare(a[i], b[i])
		if hasNull := a[i].isNull() || b[i].isNull(); hasNull && !order.NullsFirst || !hasNull && order.Descending {
			c = -c
		}
		if c != 0 {
			return c
		}
	}
	return 0
}

// key is the same for rows that are equal as keys.
func (r row) key() string { return r.spell(false) }

func (r row) String() string { return r.spell(true) }

func (r row) spell(signedZero bool) string {
	return strings.Join(mapped(r, func(v value) string {
		switch v.kind {
		case wholeKind:
			return strconv.FormatInt(v.whole, 10)
		case exactKind:
			return v.exact.RatString()
		case floatKind:
			if v.float == 0 && !signedZero {
				return "0"
			}
			return strconv.FormatFloat(v.float, 'g', -1, 64)
		case textKind:
			return strconv.Quote(v.text)
		case nestedKind:
			return "[" + row(v.sortedItems()).spell(signedZero) + "]"
		}
		return "null"
	}), ", ")
}

// identical is stricter than equality: it tells -0.0 from 0.0.
func identical(a, b row) bool {
	return slices.EqualFunc(a, b, func(a, b value) bool {
		return compare(a, b) == 0 && math.Signbit(a.float) == math.Signbit(b.float) && a.blurred == b.blurred && identical(a.items, b.items)
	})
}

func mapped[T, U any](items []T, f func(T) U) []U {
	out := make([]U, len(items))
	for i, item := range items {
		out[i] = f(item)
	}
	return out
}

func powerOfTen(n int32) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil))
}

func fromDecimal(unscaled decimal128.Num, scale int32) value {
	r := new(big.Rat).SetInt(unscaled.BigInt())
	if scale == 0 {
		return exact(r)
	}
	return exact(r.Quo(r, powerOfTen(scale)))
}

func (v value) unscaled(scale int32) decimal128.Num {
	return decimal128.FromBigInt(new(big.Rat).Mul(v.exact, powerOfTen(scale)).Num())
}

func fromLayout(v layout.Value) value {
	switch v.Kind() {
	case layout.KindNull:
		return value{}
	case layout.KindExact:
		return fromDecimal(v.Decimal())
	case layout.KindFloat:
		return float(v.Float())
	case layout.KindString:
		return text(v.Text())
	case layout.KindInterval:
		return whole(int64(v.Interval().Days)*microsPerDay + v.Interval().Nanoseconds/1000)
	}
	return whole(v.Int())
}

// toLayout converts a scalar of type t.
func (v value) toLayout(t arrow.DataType) layout.Value {
	if v.isNull() {
		return layout.Null()
	}
	switch t := t.(type) {
	case *arrow.BooleanType:
		return layout.Bool(v.isTrue())
	case *arrow.Decimal128Type:
		return layout.Decimal(v.unscaled(t.Scale), t.Scale)
	case *arrow.Float32Type:
		return layout.Float32(float32(v.float))
	case *arrow.Float64Type:
		return layout.Float(v.float)
	case *arrow.StringType:
		return layout.String(v.text)
	case *arrow.Date32Type:
		return layout.Date(int32(v.whole))
	case *arrow.TimestampType:
		if t.TimeZone == "" {
			return layout.Timestamp(v.whole)
		}
		return layout.Instant(v.whole)
	}
	if v.kind != exactKind {
		panic(fmt.Sprintf("oracle: no scalar of type %v", t))
	}
	return layout.Decimal(v.unscaled(0), 0)
}

package oracle

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

// rejection is the panic by which the interpreter and the generator give up a stage: it does not type-check,
// fails, has several right answers, or is too large. attempt recovers it.
type rejection struct{ error }

var (
	errFails     = errors.New("the expression fails")
	errAmbiguous = errors.New("there is more than one right answer")
	errUnknown   = errors.New("the interpreter does not have this operation")
	errUnfit     = errors.New("the stage does not fit here")
)

func check(err error) {
	if err != nil {
		panic(rejection{err})
	}
}

func rejectIf(condition bool, reason error) {
	if condition {
		check(reason)
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}

// attempt returns the reason for which f gave up, if it did.
func attempt(f func()) (err error) {
	defer func() {
		switch p := recover().(type) {
		case nil:
		case rejection:
			err = p.error
		default:
			panic(p)
		}
	}()
	f()
	return nil
}

const (
	microsPerDay     = 24 * int64(time.Hour/time.Microsecond)
	unknownPartition = -1
)

// cursor is one row, and what is needed to read it.
type cursor struct {
	columns   []*plan.Column
	row       row
	partition int
}

func (c cursor) all(exprs []plan.Expr) row { return mapped(exprs, c.eval) }

// passes tests the conjuncts in order, and stops at the first that is not true.
func (c cursor) passes(condition plan.Expr) bool {
	if call, ok := condition.(*plan.Call); ok && call.Op() == plan.OpAnd {
		return !slices.ContainsFunc(call.Args(), func(e plan.Expr) bool { return !c.passes(e) })
	}
	return condition == nil || c.eval(condition).isTrue()
}

func (c cursor) eval(e plan.Expr) value {
	switch e := e.(type) {
	case *plan.Column:
		return c.row[slices.Index(c.columns, e)]
	case *plan.Literal:
		return fromLayout(e.Value())
	}
	call := e.(*plan.Call)
	switch args := call.Args(); call.Op() {
	case plan.OpAnd, plan.OpOr:
		decisive := call.Op() == plan.OpOr
		result := boolean(!decisive)
		for _, arg := range args {
			if v := c.eval(arg); v.isNull() {
				result = v
			} else if v.isTrue() == decisive {
				return v
			}
		}
		return result
	case plan.OpCase:
		for ; len(args) > 1; args = args[2:] {
			if c.eval(args[0]).isTrue() {
				return c.eval(args[1])
			}
		}
		return c.eval(args[0])
	case plan.OpCoalesce:
		for _, arg := range args {
			if v := c.eval(arg); !v.isNull() {
				return v
			}
		}
		return value{}
	case plan.OpPartitionID:
		rejectIf(c.partition == unknownPartition, errAmbiguous)
		return integer(int64(c.partition))
	}
	args := c.all(call.Args())
	result := apply(call, args)
	result.blurred = result.blurred || result.kind >= floatKind && slices.ContainsFunc(args, func(v value) bool { return v.blurred })
	return result
}

func apply(call *plan.Call, args row) value {
	switch call.Op() {
	case plan.OpIsNull:
		return boolean(args[0].isNull())
	case plan.OpNotDistinct:
		return boolean(compare(args[0], args[1]) == 0)
	case plan.OpIn:
		found := !args[0].isNull() && slices.ContainsFunc(args[1:], func(v value) bool { return compare(v, args[0]) == 0 })
		if found || !slices.ContainsFunc(args, value.isNull) {
			return boolean(found)
		}
		return value{}
	case "nullif":
		if compare(args[0], args[1]) == 0 {
			return value{}
		}
		return args[0]
	case "greatest", "least":
		return extremeOf(call.Op() == "greatest", args)
	case plan.OpList:
		return nested(args...)
	case plan.OpStruct:
		return nested(mapped(slices.Collect(slices.Chunk(args, 2)), func(pair row) value { return pair[1] })...)
	case plan.OpHash:
		rejectIf(slices.ContainsFunc(args, func(v value) bool { return v.blurred }), errAmbiguous)
		return integer(int64(int32(hashesOf(mapped(call.Args(), plan.Expr.Type), []row{args}, false)[0])))
	}
	if slices.ContainsFunc(args, value.isNull) {
		return value{}
	}
	return applyStrict(call, args)
}

func applyStrict(call *plan.Call, args row) value {
	a, b, t := args[0], args[len(args)-1], call.Type()
	switch op := call.Op(); op {
	case plan.OpEqual:
		return boolean(compare(a, b) == 0)
	case plan.OpNotEqual:
		return boolean(compare(a, b) != 0)
	case plan.OpLess:
		return boolean(compare(a, b) < 0)
	case plan.OpLessEqual:
		return boolean(compare(a, b) <= 0)
	case plan.OpGreater:
		return boolean(compare(a, b) > 0)
	case plan.OpGreaterEqual:
		return boolean(compare(a, b) >= 0)
	case plan.OpNot:
		return boolean(!a.isTrue())
	case plan.OpCast:
		return cast(a, call.Args()[0].Type(), t)
	case plan.OpField:
		i, _ := call.Args()[0].Type().(*arrow.StructType).FieldIdx(b.text)
		return a.items[i]
	case plan.OpLength:
		return integer(int64(len([]rune(a.text)) + len(a.items)))
	case plan.OpUpper:
		return text(strings.ToUpper(a.text))
	case plan.OpConcat:
		return text(a.text + b.text)
	case plan.OpStartsWith:
		return boolean(strings.HasPrefix(a.text, b.text))
	case plan.OpLike:
		return boolean(regexp.MustCompile("^" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(b.text)) + "$").MatchString(a.text))
	case plan.OpSubstring: // from the first character
		return text(string([]rune(a.text)[:min(len([]rune(a.text)), int(b.exact.Num().Int64()))]))
	case plan.OpYear:
		return integer(int64(clockOf(a, call.Args()[0].Type()).Year()))
	case plan.OpDay:
		return integer(int64(clockOf(a, call.Args()[0].Type()).Day()))
	case plan.OpDateTrunc:
		return fromClock(truncate(clockOf(b, t), a.text), t)
	case plan.OpDateBin:
		return whole(b.whole - (b.whole%a.whole+a.whole)%a.whole)
	default:
		if !slices.Contains([]plan.Op{plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide, plan.OpModulo, plan.OpQuotient, plan.OpNegate, plan.OpAbs}, op) {
			return applyOther(call, args)
		}
		rejectIf(a.kind != b.kind || a.kind != floatKind && a.kind != exactKind, errUnknown)
		if a.kind == floatKind {
			return floatOfType(floatArithmetic(op, a.float, b.float), t)
		}
		return fitted(exactArithmetic(op, a.exact, b.exact), t)
	}
}

func floatArithmetic(op plan.Op, a, b float64) float64 {
	switch op {
	case plan.OpAdd:
		return a + b
	case plan.OpSubtract:
		return a - b
	case plan.OpMultiply:
		return a * b
	case plan.OpNegate:
		return -a
	case plan.OpAbs:
		return math.Abs(a)
	}
	rejectIf(op != plan.OpDivide, errUnknown)
	rejectIf(b == 0, errFails)
	return a / b
}

func exactArithmetic(op plan.Op, a, b *big.Rat) *big.Rat {
	r := new(big.Rat)
	switch op {
	case plan.OpAdd:
		return r.Add(a, b)
	case plan.OpSubtract:
		return r.Sub(a, b)
	case plan.OpMultiply:
		return r.Mul(a, b)
	case plan.OpNegate:
		return r.Neg(a)
	case plan.OpAbs:
		return r.Abs(a)
	}
	rejectIf(b.Sign() == 0, errFails)
	r.Quo(a, b)
	switch op {
	case plan.OpQuotient:
		return towardZero(r)
	case plan.OpModulo:
		return r.Sub(a, r.Mul(towardZero(r), b))
	}
	rejectIf(op != plan.OpDivide, errUnknown)
	return r
}

func towardZero(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}

func floatOfType(f float64, t arrow.DataType) value {
	if t.ID() == arrow.FLOAT32 {
		return float(float64(float32(f)))
	}
	return float(f)
}

// fitted rounds a number to an exact type, and fails if it is out of range.
func fitted(r *big.Rat, t arrow.DataType) value {
	if d, ok := t.(*arrow.Decimal128Type); ok {
		unit := powerOfTen(d.Scale)
		scaled := new(big.Rat).Mul(r, unit)
		scaled = towardZero(scaled.Add(scaled, big.NewRat(int64(r.Sign()), 2)))
		rejectIf(new(big.Rat).Abs(scaled).Cmp(powerOfTen(d.Precision)) >= 0, errFails)
		return exact(scaled.Quo(scaled, unit))
	}
	r = towardZero(r)
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	if arrow.IsSignedInteger(t.ID()) {
		must(strconv.ParseInt(r.RatString(), 10, bits))
	} else {
		must(strconv.ParseUint(r.RatString(), 10, bits))
	}
	return exact(r)
}

func cast(v value, from, to arrow.DataType) value {
	toExact := arrow.IsInteger(to.ID()) || to.ID() == arrow.DECIMAL128
	switch {
	case isTime(from) && isTime(to):
		if isZoned(from) && isZoned(to) {
			return v
		}
		return fromClock(clockOf(v, from), to)
	case v.kind == exactKind && toExact:
		return fitted(v.exact, to)
	case v.kind == exactKind && to.ID() == arrow.FLOAT64:
		f, _ := v.exact.Float64()
		return float(f)
	case v.kind == floatKind && arrow.IsFloating(to.ID()):
		return floatOfType(v.float, to)
	case v.kind == floatKind && arrow.IsInteger(to.ID()):
		rejectIf(math.IsNaN(v.float) || math.IsInf(v.float, 0), errFails)
		return fitted(new(big.Rat).SetFloat64(v.float), to)
	case v.kind == floatKind && to.ID() == arrow.STRING:
		return text(spellFloat(v))
	case arrow.IsInteger(from.ID()) && to.ID() == arrow.STRING:
		return text(v.exact.RatString())
	case v.kind == textKind && arrow.IsInteger(to.ID()):
		return fitted(big.NewRat(must(strconv.ParseInt(v.text, 10, 64)), 1), to)
	}
	panic(rejection{errUnknown})
}

// spellFloat is the one way to tell -0.0 from 0.0. It knows only the floats whose spelling is beyond doubt.
func spellFloat(v value) string {
	rejectIf(v.blurred && v.float == 0, errAmbiguous)
	rejectIf(math.Abs(v.float) > 1e5 || !math.IsNaN(v.float) && math.Mod(v.float, 0.5) != 0, errUnknown)
	return fmt.Sprintf("%.1f", v.float)
}

func isTime(t arrow.DataType) bool { return t.ID() == arrow.DATE32 || t.ID() == arrow.TIMESTAMP }

func isZoned(t arrow.DataType) bool {
	ts, ok := t.(*arrow.TimestampType)
	return ok && ts.TimeZone != ""
}

func zoneOf(t arrow.DataType) *time.Location {
	if isZoned(t) {
		return must(t.(*arrow.TimestampType).GetZone())
	}
	return time.UTC
}

func clockOf(v value, t arrow.DataType) time.Time {
	if t.ID() == arrow.DATE32 {
		return time.UnixMicro(v.whole * microsPerDay).UTC()
	}
	return time.UnixMicro(v.whole).In(zoneOf(t))
}

// fromClock reads a wall clock in the zone of t.
func fromClock(c time.Time, t arrow.DataType) value {
	if t.ID() == arrow.DATE32 {
		return whole(time.Date(c.Year(), c.Month(), c.Day(), 0, 0, 0, 0, time.UTC).UnixMicro() / microsPerDay)
	}
	return whole(time.Date(c.Year(), c.Month(), c.Day(), c.Hour(), c.Minute(), c.Second(), c.Nanosecond(), zoneOf(t)).UnixMicro())
}

func truncate(c time.Time, unit string) time.Time {
	day := time.Date(c.Year(), c.Month(), c.Day(), 0, 0, 0, 0, time.UTC)
	switch unit {
	case "year":
		return day.AddDate(0, 0, 1-c.YearDay())
	case "month":
		return day.AddDate(0, 0, 1-c.Day())
	case "week":
		return day.AddDate(0, 0, -(int(c.Weekday())+6)%7)
	case "hour":
		return day.Add(time.Duration(c.Hour()) * time.Hour)
	}
	return day
}

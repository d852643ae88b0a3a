package rules

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// canFail reports whether a call may raise an error on some arguments. What is not listed may.
func canFail(c *plan.Call) bool {
	args := c.Args()
	switch op := c.Op(); op {
	case plan.OpIsNull, plan.OpAnd, plan.OpOr, plan.OpNot, plan.OpCase, plan.OpCoalesce,
		plan.OpSubstring, plan.OpLength, plan.OpLower, plan.OpUpper, plan.OpConcat,
		plan.OpStartsWith, plan.OpEndsWith, plan.OpContains,
		plan.OpYear, plan.OpQuarter, plan.OpMonth, plan.OpDay, plan.OpHour, plan.OpMinute, plan.OpSecond,
		plan.OpDateTrunc, plan.OpDateBin, plan.OpList, plan.OpStruct, plan.OpField,
		plan.OpHash, plan.OpXXHash64, plan.OpPartitionID, plan.OpFloor, plan.OpCeil:
		return false
	case plan.OpLike:
		return len(args) > 2 && !isNull(args[2]) // an escape may be misused
	case plan.OpCast:
		return castCanFail(args[0].Type(), c.Type())
	case plan.OpAdd, plan.OpSubtract, plan.OpMultiply:
		return !cannotOverflow(c.Type())
	case plan.OpNegate, plan.OpAbs:
		return !isFloat(c.Type()) && c.Type().ID() != arrow.DECIMAL128
	case plan.OpDivide:
		return !cannotOverflow(c.Type()) || !safeDivisor(args[1])
	case plan.OpModulo, plan.OpQuotient:
		return !safeDivisor(args[1])
	default:
		return !compares(op)
	}
}

// cannotOverflow holds for floats, which reach infinity, and for a decimal result whose digits were not capped.
func cannotOverflow(t arrow.DataType) bool {
	d, ok := t.(*arrow.Decimal128Type)
	return isFloat(t) || ok && d.Precision < decimal128.MaxPrecision
}

// safeDivisor rules out -1 as well as 0: the lowest integer has no opposite.
func safeDivisor(e plan.Expr) bool {
	l, ok := e.(*plan.Literal)
	return ok && l.Value().Compare(layout.Int(0)) != 0 && l.Value().Compare(layout.Int(-1)) != 0
}

func castCanFail(from, to arrow.DataType) bool {
	number := arrow.IsInteger(from.ID()) || isFloat(from) || from.ID() == arrow.DECIMAL128
	switch to.ID() {
	case arrow.FLOAT64, arrow.STRING, arrow.BOOL:
		if number {
			return false
		}
	case arrow.DATE32, arrow.TIMESTAMP:
		if from.ID() == arrow.DATE32 || from.ID() == arrow.TIMESTAMP {
			return false
		}
	}
	return !plan.Widens(from, to)
}

func isFloat(t arrow.DataType) bool { return arrow.IsFloating(t.ID()) }

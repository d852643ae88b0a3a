package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

const (
	maxExprDepth = 20_000
	maxExprSize  = 5_000_000
)

// Expr is a typed expression: a [*Column], a [*Literal] or a [*Call]. Any expression may be null.
type Expr interface {
	Type() arrow.DataType
	// String spells the expression as the plan language does.
	String() string
	isExpr()
}

// Column is a column that some node produces. The pointer is its identity; names are only for people.
type Column struct {
	qualifier, name string
	typ             arrow.DataType
}

// NewColumn returns a column distinct from every other. The type must be canonical (see [CanonicalType]).
// The qualifier, a table's alias, may be empty.
func NewColumn(qualifier, name string, t arrow.DataType) *Column {
	return &Column{qualifier: qualifier, name: name, typ: t}
}

// Qualifier returns the alias of the table that the column came from, if any.
func (c *Column) Qualifier() string { return c.qualifier }

// Name returns the column's bare name.
func (c *Column) Name() string { return c.name }

// Type returns the column's type.
func (c *Column) Type() arrow.DataType { return c.typ }

func (c *Column) String() string {
	if c.qualifier == "" {
		return quoteName(c.name)
	}
	return quoteName(c.qualifier) + "." + quoteName(c.name)
}

func (*Column) isExpr() {}

// Literal is a scalar constant, or a null of any type.
type Literal struct {
	value layout.Value
	typ   arrow.DataType
}

// NewLiteral returns v as a constant of type t, which must hold it exactly.
func NewLiteral(v layout.Value, t arrow.DataType) (*Literal, error) {
	t, err := CanonicalType(t)
	if err != nil {
		return nil, err
	}
	exact, ok := v.As(t)
	if !ok {
		return nil, fmt.Errorf("%v is not a value of type %s", v, TypeName(t))
	}
	return &Literal{value: exact, typ: t}, nil
}

// LiteralOf returns v as a constant of its natural type. As in Spark, an integer is an int32 where it fits,
// else an int64, else a decimal.
func LiteralOf(v layout.Value) *Literal { return &Literal{value: v, typ: naturalType(v)} }

func naturalType(v layout.Value) arrow.DataType {
	switch v.Kind() {
	case layout.KindBool:
		return boolType
	case layout.KindExact:
		if _, scale := v.Decimal(); scale == 0 {
			for _, t := range []arrow.DataType{int32Type, int64Type} {
				if _, ok := v.As(t); ok {
					return t
				}
			}
		}
		return tightestDecimal(v)
	case layout.KindFloat:
		return float64Type
	case layout.KindString:
		return stringType
	case layout.KindBinary:
		return arrow.BinaryTypes.Binary
	case layout.KindDate:
		return dateType
	case layout.KindTimestamp:
		return timestampType
	case layout.KindInstant:
		return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}
	case layout.KindInterval:
		return intervalType
	}
	return arrow.Null
}

func tightestDecimal(v layout.Value) arrow.DataType {
	unscaled, scale := v.Decimal()
	precision := max(scale, 1)
	for precision < maxPrecision && !unscaled.FitsInPrecision(precision) {
		precision++
	}
	return decimalType(precision, scale)
}

// Value returns the constant, in the scale of its type.
func (l *Literal) Value() layout.Value { return l.value }

// Type returns the constant's type.
func (l *Literal) Type() arrow.DataType { return l.typ }
func (l *Literal) String() string       { return l.value.String() }
func (*Literal) isExpr()                {}

// Call applies a built-in [Op] or a planner's own [Function] to arguments.
type Call struct {
	op          Op
	function    *Function
	args        []Expr
	typ         arrow.DataType
	depth, size int
	volatile    bool
}

func newCall(op Op, f *Function, t arrow.DataType, args []Expr) (Expr, error) {
	c := &Call{op: op, function: f, args: args, typ: t, depth: 1, size: 1, volatile: op == OpPartitionID || f != nil && f.Volatile}
	for _, arg := range args {
		if inner, ok := arg.(*Call); ok {
			c.depth, c.size, c.volatile = max(c.depth, inner.depth+1), c.size+inner.size, c.volatile || inner.volatile
		} else {
			c.size++
		}
	}
	if c.depth > maxExprDepth {
		return nil, fmt.Errorf("an expression is nested more than %d deep", maxExprDepth)
	}
	if c.size > maxExprSize {
		return nil, fmt.Errorf("an expression has more than %d parts", maxExprSize)
	}
	return c, nil
}

// Op returns the operation. It is [OpFunction] for a planner's own function.
func (c *Call) Op() Op { return c.op }

// Function returns the planner's own function, or nil for a built-in.
func (c *Call) Function() *Function { return c.function }

// Args returns the arguments, with every implicit cast written out.
func (c *Call) Args() []Expr { return c.args }

// Type returns the type of the result.
func (c *Call) Type() arrow.DataType { return c.typ }
func (*Call) isExpr()                {}

// WithArgs returns the call with other arguments of the same types. The result keeps its type.
func (c *Call) WithArgs(args ...Expr) (Expr, error) {
	if slices.Equal(args, c.args) {
		return c, nil
	}
	if err := present(args); err != nil {
		return nil, err
	}
	if !slices.EqualFunc(args, c.args, func(a, b Expr) bool { return typesEqual(a.Type(), b.Type()) }) {
		return nil, fmt.Errorf("%s takes (%s) here, not (%s)", c.op, typeList(c.args), typeList(args))
	}
	return newCall(c.op, c.function, c.typ, slices.Clone(args))
}

func present(exprs []Expr) error {
	for _, e := range exprs {
		if c, isColumn := e.(*Column); e == nil || isColumn && (c == nil || c.typ == nil) {
			return errors.New("an expression is missing")
		}
	}
	return nil
}

// Equal reports whether two expressions are the same, part for part. Either may be nil.
func Equal(a, b Expr) bool {
	if a == b {
		return true
	}
	switch a := a.(type) {
	case *Literal:
		b, ok := b.(*Literal)
		return ok && typesEqual(a.typ, b.typ) && a.value.Compare(b.value) == 0 &&
			(!isFloat(a.typ) || math.Signbit(a.value.Float()) == math.Signbit(b.value.Float()))
	case *Call:
		b, ok := b.(*Call)
		return ok && a.op == b.op && a.function == b.function && a.size == b.size &&
			typesEqual(a.typ, b.typ) && slices.EqualFunc(a.args, b.args, Equal)
	}
	return false
}

// IsVolatile reports whether e may give different values for equal inputs, as partition_id() does.
// Such an expression is never folded, copied or moved past a node that changes where rows are.
func IsVolatile(e Expr) bool {
	c, ok := e.(*Call)
	return ok && c.volatile
}

// Package function is the one table of built-in functions, aggregates and window functions.
//
// Typing, the rules, the engines and Substrait all read it. It lies below package plan, so it speaks in names:
// package trait answers the same questions of a plan's calls.
package function

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
)

// Many is the Most of a function that takes any number of arguments.
const Many = math.MaxInt32

// A Signature says what a function takes and gives.
type Signature struct {
	Least, Most int
	// Typing names the rule of package plan that types a call. Without one, arguments are widened to Params,
	// whose last repeats, or taken as they are if it is empty; and the call has the type Result.
	Typing Typing
	Params []arrow.DataType
	Result arrow.DataType
}

// A Typing is a rule for a call whose type depends on its arguments.
type Typing uint8

// The typing rules.
const (
	Fixed Typing = iota
	Arithmetic
	Unary
	Round
	Comparison
	Case
	Unify
	Length
	TimePart
	DateTrunc
	DateBin
	List
	Struct
	Map
	Field
	Total
	Shift
	Counted
	Instant
	IntervalPart
	Index
	Search
	Join
	Texts
	Quantile
	StringAgg
	// Macro is for shorthand, which package plan replaces by other calls. No consumer meets one.
	Macro
)

// Substrait is a function's spelling there.
type Substrait struct {
	// Family and Name give the standard function, for the types that it covers. Without them the function is our extension.
	Family, Name  string
	Signature     string // empty to list the arguments' types
	Option, Value string
	// Also lists other producers' names for just the same function.
	Also []string
}

var (
	boolean = arrow.FixedWidthTypes.Boolean
	i32     = arrow.PrimitiveTypes.Int32
	i64     = arrow.PrimitiveTypes.Int64
	f64     = arrow.PrimitiveTypes.Float64
	str     = arrow.BinaryTypes.String
)

func typed(least, most int, t Typing) Signature {
	return Signature{Least: least, Most: most, Typing: t}
}

func gives(result arrow.DataType, least, most int, params ...arrow.DataType) Signature {
	return Signature{Least: least, Most: most, Params: params, Result: result}
}

func standard(family, name string, also ...string) Substrait {
	return Substrait{Family: family, Name: name, Also: also}
}

func extension(also ...string) Substrait { return Substrait{Also: also} }

func (s Substrait) over(signature string) Substrait {
	s.Signature = signature
	return s
}

func (s Substrait) with(option, value string) Substrait {
	s.Option, s.Value = option, value
	return s
}

// index maps each of the names of each entry to it.
func index[T Scalar | Measure](entries []T, names func(*T) []string) map[string]*T {
	byName := map[string]*T{}
	for i := range entries {
		for _, name := range names(&entries[i]) {
			byName[name] = &entries[i]
		}
	}
	delete(byName, "")
	return byName
}

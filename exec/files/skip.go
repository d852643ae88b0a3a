package files

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// stats returns what is proven of a table's column in one block, in the table's type.
func (f *file) stats(block, column int) parquetfile.Stats {
	footer, ok := f.data.(*parquetfile.File)
	if !ok {
		return parquetfile.Stats{}
	}
	b := f.columns[column]
	s := footer.Stats(block, b.index)
	s.Min, s.Max = retype(s.Min, b.wanted), retype(s.Max, b.wanted)
	s.MayBeNaN = s.MayBeNaN && arrow.IsFloating(b.wanted.ID())
	return s
}

// retype keeps a bound only within one kind of value, where a conversion that succeeds keeps the order.
func retype(bound layout.Value, t arrow.DataType) layout.Value {
	if v, ok := bound.As(t); ok && v.Kind() == bound.Kind() {
		return v
	}
	return layout.Null()
}

// skipBlocks returns the parts of spans in which the filter may be true.
// Where it leaves nothing of a file it leaves an empty span, so that a change to the file is still noticed.
func skipBlocks(table *plan.Table, spans []span, filter plan.Expr) []span {
	var kept []span
	for _, at := range spans {
		run := span{file: at.file}
		for block := at.from; block < at.to; block++ {
			if !(blockStats{table, at.file, block}).mayBe(filter, true) {
				continue
			}
			if run.to != block {
				if run.from < run.to {
					kept = append(kept, run)
				}
				run.from = block
			}
			run.to = block + 1
		}
		kept = append(kept, run)
	}
	return kept
}

type blockStats struct {
	table *plan.Table
	file  *file
	block int
}

// of returns the statistics of a column, seen through any cast that changes no value.
func (b blockStats) of(e plan.Expr) (parquetfile.Stats, bool) {
	switch e := e.(type) {
	case *plan.Column:
		if i := slices.Index(b.table.Columns(), e); i >= 0 {
			return b.file.stats(b.block, i), true
		}
	case *plan.Call:
		if e.Op() == plan.OpCast && keepsValues(e.Args()[0].Type(), e.Type()) {
			return b.of(e.Args()[0])
		}
	}
	return parquetfile.Stats{}, false
}

func keepsValues(from, to arrow.DataType) bool {
	isExact := func(t arrow.DataType) bool { return arrow.IsInteger(t.ID()) || t.ID() == arrow.DECIMAL128 }
	return isExact(from) && isExact(to) && plan.Widens(from, to) || from.ID() == arrow.FLOAT32 && to.ID() == arrow.FLOAT64
}

// mayBe reports whether a condition may have the value want for some row. Null is neither value.
func (b blockStats) mayBe(e plan.Expr, want bool) bool {
	if s, ok := b.of(e); ok {
		return mayCompare(s, layout.Bool(want), equal)
	}
	call, ok := e.(*plan.Call)
	if !ok {
		return true
	}
	switch op, args := call.Op(), call.Args(); op {
	case plan.OpNot:
		return b.mayBe(args[0], !want)
	case plan.OpAnd, plan.OpOr:
		if (op == plan.OpAnd) == want { // every argument has to agree
			return !slices.ContainsFunc(args, func(arg plan.Expr) bool { return !b.mayBe(arg, want) })
		}
		return slices.ContainsFunc(args, func(arg plan.Expr) bool { return b.mayBe(arg, want) })
	case plan.OpIsNull:
		s, _ := b.of(args[0])
		return want && !s.NoNulls || !want && !s.AllNull
	case plan.OpIn:
		s, _ := b.of(args[0])
		return !want || slices.ContainsFunc(args[1:], func(option plan.Expr) bool {
			literal, ok := option.(*plan.Literal)
			return !ok || mayCompare(s, literal.Value(), equal)
		})
	default:
		outcomes, ok := comparisons[op]
		if !want {
			outcomes ^= less | equal | greater
		}
		return !ok || b.mayHave(args[0], args[1], outcomes) && b.mayHave(args[1], args[0], outcomes.mirrored())
	}
}

// outcomes is a set of the results of a comparison.
type outcomes uint8

const (
	less outcomes = 1 << iota
	equal
	greater
)

var comparisons = map[plan.Op]outcomes{
	plan.OpEqual: equal, plan.OpNotEqual: less | greater,
	plan.OpLess: less, plan.OpLessEqual: less | equal, plan.OpGreater: greater, plan.OpGreaterEqual: greater | equal,
}

func (o outcomes) mirrored() outcomes { return o&equal | o&less<<2 | o&greater>>2 }

func (b blockStats) mayHave(left, right plan.Expr, wanted outcomes) bool {
	literal, ok := right.(*plan.Literal)
	if !ok {
		return true
	}
	s, _ := b.of(left)
	return mayCompare(s, literal.Value(), wanted)
}

// mayCompare reports whether some value within the statistics compares to v with one of the wanted outcomes.
func mayCompare(s parquetfile.Stats, v layout.Value, wanted outcomes) bool {
	if s.AllNull || v.IsNull() {
		return false
	}
	low, high := -1, 1
	if !s.Min.IsNull() {
		low = s.Min.Compare(v)
	}
	if upper := s.Upper(); !upper.IsNull() {
		high = upper.Compare(v)
	}
	aboveNumbers := s.MayBeNaN && high > 0 && !s.Max.IsNull() && s.Max.Compare(v) < 0 // between the largest number and NaN
	return wanted&less != 0 && low < 0 || wanted&greater != 0 && high > 0 || wanted&equal != 0 && low <= 0 && high >= 0 && !aboveNumbers
}

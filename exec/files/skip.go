package files

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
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
	predicate := domain.Parse(filter)
	for _, at := range spans {
		run := span{file: at.file}
		for block := at.from; block < at.to; block++ {
			if !predicate.Possible(blockStats{table, at.file, block}.values) {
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

// values returns a set that holds every value of e in the block.
func (b blockStats) values(e plan.Expr) domain.Set {
	s, _ := b.of(e)
	if s.AllNull {
		return domain.Set{Null: true}
	}
	values := domain.Between(s.Min, s.Max)
	if s.MayBeNaN {
		values = domain.Union(values, domain.Between(s.Upper(), s.Upper()))
	}
	values.Null = !s.NoNulls
	return values
}

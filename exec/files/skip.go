package files

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/parquetfile"
	"github.com/unshuffle-go/unshuffle/exec/files/internal/snapshot"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// stats returns what is proven of a table's column in one block, in the table's type.
func (f *file) stats(block, column int) parquetfile.Stats {
	var s parquetfile.Stats
	var wanted arrow.DataType
	switch footer, isParquet := f.data.(*parquetfile.File); {
	case f.listing != nil:
		s, wanted = f.listing.stats(column), f.listing.dataset.Columns()[column].Type()
	case f.columns[column].index < 0:
		return snapshot.Identity(column, f.columns[column].constant).Narrow(s)
	case isParquet:
		s, wanted = footer.Stats(block, f.columns[column].index), f.columns[column].wanted
	default:
		return s
	}
	s.Min, s.Max = retype(s.Min, wanted), retype(s.Max, wanted)
	s.MayBeNaN = s.MayBeNaN && arrow.IsFloating(wanted.ID())
	for _, p := range f.partition {
		if p.Column == column {
			s = p.Narrow(s)
		}
	}
	return s
}

// retype keeps a bound only within one kind of value, where a conversion that succeeds keeps the order.
func retype(bound layout.Value, t arrow.DataType) layout.Value {
	if v, ok := bound.As(t); ok && v.Kind() == bound.Kind() {
		return v
	}
	return layout.Null()
}

// A skipper finds the blocks in which a filter may be true. A nil skipper keeps them all.
type skipper struct {
	table     *plan.Table
	predicate domain.Predicate
	hashes    map[int][]uint32 // by column: Iceberg's, of the values that the filter allows; nil if they cannot be listed
}

func newSkipper(table *plan.Table, filter plan.Expr) *skipper {
	if filter == nil {
		return nil
	}
	return &skipper{table: table, predicate: domain.Parse(filter), hashes: map[int][]uint32{}}
}

// skip returns the parts of spans that are worth reading. Where it leaves nothing of an opened file it leaves
// an empty span, so that a change to the file is still noticed.
func (k *skipper) skip(spans []span) []span {
	if k == nil {
		return spans
	}
	var kept []span
	for _, at := range spans {
		if at.file.listing != nil {
			if k.predicate.Possible(blockStats{k.table, at.file, 0}.values) && !slices.ContainsFunc(at.file.partition, k.rulesOutBucket) {
				kept = append(kept, at)
			}
			continue
		}
		run := span{file: at.file}
		for block := at.from; block < at.to; block++ {
			if !k.predicate.Possible(blockStats{k.table, at.file, block}.values) {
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

// rulesOutBucket serves where the layout does not: for a runtime filter, and for a file of an earlier spec.
func (k *skipper) rulesOutBucket(p snapshot.PartitionValue) bool {
	if p.Buckets == 0 {
		return false
	}
	hashes, known := k.hashes[p.Column]
	if !known {
		hashes = k.allowedHashes(k.table.Columns()[p.Column])
		k.hashes[p.Column] = hashes
	}
	return hashes != nil && !slices.ContainsFunc(hashes, func(h uint32) bool { return int(h)%p.Buckets == p.Bucket })
}

func (k *skipper) allowedHashes(c *plan.Column) []uint32 {
	values, listed := k.predicate.Of(c).Closed(c.Type()).Counted(c.Type()).Values()
	if !listed {
		return nil
	}
	keys, err := eval.ArrayOf(memory.NewGoAllocator(), c.Type(), values)
	hashes := make([]uint32, len(values))
	if err != nil || layout.IcebergBucket().Hash(hashes, []arrow.Array{keys}) != nil {
		return nil // which proves nothing
	}
	return hashes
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

// computed bounds an expression of partition values, such as lower(region), or one that never decreases, such as year(ts).
func (b blockStats) computed(e plan.Expr) (s parquetfile.Stats) {
	low, high := map[*plan.Column]plan.Expr{}, map[*plan.Column]plan.Expr{}
	constant := true
	for _, c := range plan.ColumnsOf(e) {
		own, _ := b.of(c)
		from, fromErr := plan.NewLiteral(own.Min, c.Type())
		to, toErr := plan.NewLiteral(own.Max, c.Type())
		// Statistics do not tell -0.0 from 0.0.
		if fromErr != nil || toErr != nil || arrow.IsFloating(c.Type().ID()) || !own.AllNull && (!own.NoNulls || own.Min.IsNull() || own.Max.IsNull()) {
			return s
		}
		low[c], high[c], constant = from, to, constant && own.Min == own.Max
	}
	if plan.IsVolatile(e) || !constant && !isMonotone(e) {
		return s
	}
	var ends [2]layout.Value
	for i, at := range []map[*plan.Column]plan.Expr{low, high} {
		bound, err := plan.Substitute(e, at)
		if err == nil {
			ends[i], err = eval.Constant(bound)
		}
		if err != nil || arrow.IsNested(e.Type().ID()) {
			return s
		}
	}
	return snapshot.PartitionValue{Min: ends[0], Max: ends[1]}.Narrow(s)
}

func isMonotone(e plan.Expr) bool {
	call, ok := e.(*plan.Call)
	return !ok || trait.Monotone(call) && isMonotone(call.Args()[len(call.Args())-1])
}

// values returns a set that holds every value of e in the block.
func (b blockStats) values(e plan.Expr) domain.Set {
	s, ok := b.of(e)
	if !ok && b.file.partition != nil {
		s = b.computed(e)
	}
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

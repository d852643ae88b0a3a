package oracle

import (
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

func init() { addStage(4, (*generator).window) }

func (g *generator) window(r *relation) *relation {
	var partitionBy []plan.Expr
	var orderBy []plan.SortKey
	if g.chance(0.7) {
		partitionBy = g.keys(r)
	}
	switch g.IntN(4) {
	case 0:
		orderBy = g.sortKeys(r)
	case 1:
		orderBy = []plan.SortKey{{Expr: g.columnNamed(r, pick(g, "id", "k2", "k", "x")), Order: g.usualOrder[1]}}
		rejectIf(!isScalar(orderBy[0].Expr), errUnfit)
	case 2:
		orderBy = g.withTieBreaks(r, g.sortKeys(r))
	}
	measures := mapped(make([]int, 1+g.IntN(2)), func(int) plan.Measure {
		m := g.windowMeasure(r)
		if g.chance(0.5) {
			m.Frame = g.frame(orderBy)
		}
		return m
	})
	return g.add(must(plan.NewWindow(r.node, partitionBy, orderBy, measures...)), r)
}

func (g *generator) windowMeasure(r *relation) plan.Measure {
	switch c := g.column(r); g.IntN(10) {
	case 0, 1:
		return must(plan.NewMeasure("n", pick(g, plan.RowNumber, plan.Rank, plan.DenseRank, plan.PercentRank, plan.CumeDist)))
	case 2:
		return must(plan.NewMeasure(nameOf(c), pick(g, plan.Lag, plan.Lead), c, intLiteral(g.IntN(3))))
	case 3:
		return must(plan.NewMeasure("n", plan.Ntile, intLiteral(1+g.IntN(5))))
	case 4:
		return must(plan.NewMeasure(nameOf(c), pick(g, plan.FirstValue, plan.LastValue), c))
	case 5:
		return must(plan.NewMeasure(nameOf(c), plan.NthValue, c, intLiteral(1+g.IntN(3))))
	}
	return g.measure(r)
}

func (g *generator) frame(orderBy []plan.SortKey) plan.Frame {
	unit := pick(g, plan.FrameRows, plan.FrameRange)
	offsets := []layout.Value{layout.Int(0), layout.Int(1), layout.Int(2), layout.Int(3), layout.Int(12)}
	if unit == plan.FrameRange && len(orderBy) == 1 {
		switch t := orderBy[0].Expr.Type(); {
		case isTime(t):
			offsets = mapped([]arrow.MonthDayNanoInterval{{Days: 1}, {Days: 3}, {Nanoseconds: 12 * 3600e9}, {Days: 1, Nanoseconds: 1000}}, layout.Interval)
		case isNumber(orderBy[0].Expr):
			offsets = append(offsets, layout.Decimal(decimal128.FromI64(15), 1), layout.Int(math.MaxInt64))
		}
	}
	kinds := []plan.BoundKind{plan.BoundKind(g.IntN(4)), plan.BoundKind(1 + g.IntN(4))}
	slices.Sort(kinds)
	bounds := mapped(kinds, func(kind plan.BoundKind) plan.FrameBound {
		if kind == plan.Preceding || kind == plan.Following {
			return plan.FrameBound{Kind: kind, Offset: pick(g, offsets...)}
		}
		return plan.FrameBound{Kind: kind}
	})
	return plan.Frame{Unit: unit, Start: bounds[0], End: bounds[1]}
}

func window(w *plan.Window, in *relation) (rows []row) {
	_, groups := in.groupBy(w.PartitionBy())
	for _, group := range groups {
		group.rows = group.sorted(w.OrderBy())
		columns := mapped(w.Measures(), func(m plan.Measure) []value { return windowColumn(m, w.OrderBy(), group) })
		for i, at := range group.rows {
			rows = append(rows, slices.Concat(at.row, mapped(columns, func(column []value) value { return column[i] })))
		}
	}
	return rows
}

func windowColumn(m plan.Measure, orderBy []plan.SortKey, peers *relation) []value {
	rows, args := peers.rows, peers.evaluate(m.Args)
	byPosition := m.Frame.Unit == plan.FrameRows ||
		slices.Contains([]plan.MeasureFunc{plan.RowNumber, plan.Ntile, plan.Lag, plan.Lead, plan.FirstValue, plan.LastValue, plan.NthValue}, m.Func)
	column, ranks := make([]value, len(rows)), 0
	for i, at := range rows {
		if at.rank == i {
			ranks++
		}
		rejectIf(byPosition && !identical(at.row, rows[at.rank].row), errAmbiguous)
		constant := func(position int) int { return int(args[i][position].exact.Num().Int64()) }
		nth := func(n func(frame []row) int) value {
			if frame := framed(args, i, m.Frame, orderBy, peers); n(frame) >= 1 && n(frame) <= len(frame) {
				return frame[n(frame)-1][0]
			}
			return value{}
		}
		switch m.Func {
		case plan.RowNumber:
			column[i] = integer(int64(i + 1))
		case plan.Rank:
			column[i] = integer(int64(at.rank + 1))
		case plan.DenseRank:
			column[i] = integer(int64(ranks))
		case plan.PercentRank:
			column[i] = float(float64(at.rank) / float64(max(len(rows)-1, 1)))
		case plan.CumeDist:
			column[i] = float(float64(len(framed(args, i, plan.Frame{}, orderBy, peers))) / float64(len(rows)))
		case plan.Ntile:
			var dealt []int64
			for k := range rows {
				dealt = append(dealt, int64(k%constant(0)+1))
			}
			slices.Sort(dealt)
			column[i] = integer(dealt[i])
		case plan.Lag, plan.Lead:
			shift := constant(1)
			if m.Func == plan.Lag {
				shift = -shift
			}
			if column[i] = args[i][2]; i+shift >= 0 && i+shift < len(rows) {
				column[i] = args[i+shift][0]
			}
		case plan.FirstValue:
			column[i] = nth(func([]row) int { return 1 })
		case plan.LastValue:
			column[i] = nth(func(frame []row) int { return len(frame) })
		case plan.NthValue:
			column[i] = nth(func([]row) int { return constant(1) })
		default:
			column[i] = measure(m, framed(args, i, m.Frame, orderBy, peers))
		}
	}
	return column
}

// framed returns the arguments of the rows that are in the frame of row i, by testing each.
func framed(args []row, i int, frame plan.Frame, orderBy []plan.SortKey, peers *relation) (inside []row) {
	if frame == (plan.Frame{}) {
		frame = plan.Frame{Unit: plan.FrameRange, End: plan.FrameBound{Kind: plan.CurrentRow}}
	}
	exprs, ordering := plan.SplitSortKeys(orderBy)
	keys := peers.evaluate(exprs)
	// side is negative for a row before a bound, and positive for one after it.
	side := func(k int, b plan.FrameBound) int {
		sign := map[plan.BoundKind]int{plan.Preceding: -1, plan.Following: 1}[b.Kind]
		switch {
		case b.Kind == plan.UnboundedPreceding:
			return 1
		case b.Kind == plan.UnboundedFollowing:
			return -1
		case frame.Unit == plan.FrameRows:
			return k - i - sign*int(b.Offset.Int())
		case b.Kind == plan.CurrentRow || keys[i][0].isNull():
			return compareKeys(keys[k], keys[i], ordering)
		case ordering[0].Descending:
			sign = -sign
		}
		t := exprs[0].Type()
		return compareKeys(row{moved(keys[k][0], t, b.Offset, 0)}, row{moved(keys[i][0], t, b.Offset, sign)}, ordering)
	}
	for k := range args {
		if side(k, frame.Start) >= 0 && side(k, frame.End) <= 0 {
			inside = append(inside, args[k])
		}
	}
	return inside
}

// moved adds an offset to a key so many times. A date becomes microseconds.
func moved(key value, t arrow.DataType, offset layout.Value, times int) value {
	by := fromLayout(offset)
	switch {
	case key.isNull():
		return key
	case key.kind == exactKind:
		return exact(new(big.Rat).Add(key.exact, new(big.Rat).Mul(by.exact, big.NewRat(int64(times), 1))))
	case key.kind == floatKind:
		distance, _ := by.exact.Float64()
		return float(key.float + float64(times)*distance)
	}
	rejectIf(offset.Kind() != layout.KindInterval, errUnknown)
	span := offset.Interval()
	return whole(clockOf(key, t).AddDate(0, 0, times*int(span.Days)).UnixMicro() + int64(times)*span.Nanoseconds/1000)
}

package oracle

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var (
	int32Type   = arrow.PrimitiveTypes.Int32
	int64Type   = arrow.PrimitiveTypes.Int64
	float64Type = arrow.PrimitiveTypes.Float64
	stringType  = arrow.BinaryTypes.String
	dateType    = arrow.FixedWidthTypes.Date32
	boolType    = arrow.FixedWidthTypes.Boolean
	pairType    = arrow.StructOf(arrow.Field{Name: "a", Type: int32Type, Nullable: true}, arrow.Field{Name: "b", Type: stringType, Nullable: true})

	numberTypes = []arrow.DataType{
		int64Type, int32Type, int64Type, int32Type, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Int16,
		arrow.PrimitiveTypes.Uint8, arrow.PrimitiveTypes.Uint32, arrow.PrimitiveTypes.Uint64, float64Type,
		&arrow.Decimal128Type{Precision: 9, Scale: 2}, &arrow.Decimal128Type{Precision: 20, Scale: 1}, &arrow.Decimal128Type{Precision: 38},
	}
	timeTypes = []arrow.DataType{timestamp(""), timestamp(""), dateType, timestamp("UTC"), timestamp("+05:30"), timestamp("America/New_York")}

	// The first keys of one plan's tables come from one family, so that they can be joined.
	families = [][]arrow.DataType{
		numberTypes, numberTypes, numberTypes[:4], numberTypes[:4], timeTypes, timeTypes,
		{float64Type, arrow.PrimitiveTypes.Float32}, {stringType},
		{arrow.ListOf(pairType)}, {arrow.ListOf(float64Type)}, {pairType}, {arrow.MapOf(stringType, int32Type)},
	}
	otherTypes = []arrow.DataType{int32Type, int64Type, int32Type, float64Type, stringType, boolType, dateType, numberTypes[10], pairType}
)

func timestamp(zone string) arrow.DataType {
	return &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: zone}
}

// valueOf draws from a small domain, so that keys meet each other and fall on split points.
func (g *generator) valueOf(t arrow.DataType) value {
	if g.chance(0.1) {
		return value{}
	}
	return g.nonNullOf(t)
}

func (g *generator) nonNullOf(t arrow.DataType) value {
	small := int64(g.IntN(11) - 2)
	switch t := t.(type) {
	case *arrow.BooleanType:
		return boolean(g.chance(0.5))
	case *arrow.Float32Type, *arrow.Float64Type:
		return float(pick(g, float64(small), float64(small), float64(small)/2, pick(g, 0, math.Copysign(0, -1)), pick(g, math.NaN(), math.NaN(), math.Inf(1), math.Inf(-1))))
	case *arrow.Decimal128Type:
		return fitted(big.NewRat(small, pick[int64](g, 1, 1, 2)), t)
	case *arrow.StringType:
		return text(pick(g, "", "a", "ab", "abc", "b", "ba", "B", "1", "2", "10", "é", "zz"))
	case *arrow.Date32Type:
		return whole(small - 3)
	case *arrow.TimestampType:
		// Around 1970-01-01, which opens a year, a month and every bin, and before which counts are negative.
		return whole((small-3)*microsPerDay + pick[int64](g, 0, 0, 0, 1, -1, microsPerDay/2, microsPerDay/48, microsPerDay*5/24))
	case *arrow.MapType:
		entries := mapped(g.Perm(2)[:g.IntN(3)], func(i int) value { return nested(text("ab"[i:]), integer(int64(g.IntN(2)))) })
		return value{kind: nestedKind, items: entries, isMap: true}
	case *arrow.ListType:
		return nested(mapped(make([]int, pick(g, 0, 1, 1, 2)), func(int) value { return g.valueOf(t.Elem()) })...)
	case *arrow.StructType:
		return nested(pick(g, integer(0), integer(1), value{}), pick(g, text("a"), text("b"), value{}))
	}
	bits := t.(arrow.FixedWidthDataType).BitWidth()
	if arrow.IsUnsignedInteger(t.ID()) {
		small = max(small, 0)
	} else {
		bits--
	}
	if g.chance(0.02) {
		return exact(new(big.Rat).SetUint64(math.MaxUint64>>(64-bits) - uint64(g.IntN(2))))
	}
	return integer(small)
}

// table is a plan.Source over generated rows.
type table struct {
	*plan.Table
	rows      []placedRow
	batchRows int
	// usesFilter makes the source skip every row that the scan's filter allows it to.
	usesFilter bool
}

func (g *generator) newTable() *table {
	types := []arrow.DataType{g.keyType, int32Type, int32Type, pick(g, otherTypes...), pick(g, otherTypes...)}
	if g.chance(0.25) {
		types[0] = pick(g, g.family...)
	}
	if g.chance(0.15) {
		types[1] = int64Type
	}
	var fields []arrow.Field
	for i, name := range []string{"k", "k2", "id", "x", "y"}[:3+g.IntN(3)] {
		fields = append(fields, arrow.Field{Name: name, Type: types[i], Nullable: name != "id"})
	}
	t := &table{batchRows: pick(g, 1, 3, 100, 100), usesFilter: g.chance(0.5)}
	t.Table = must(plan.NewTable(fmt.Sprintf("t%d", len(g.tables)), arrow.NewSchema(fields, nil)))
	all := &relation{node: plan.NewEmpty(t.Columns()...)}
	for id := range pick(g, 0, 1, 4, 8, 8, 12, 12, 12, 16, 16, 20, 24) {
		r := mapped(fields, func(f arrow.Field) value { return g.valueOf(f.Type) })
		if r[2] = integer(int64(id)); !r[1].isNull() {
			r[1] = integer(int64(g.IntN(4)))
		}
		all.rows = append(all.rows, unplaced(r))
	}
	g.risky = false
	partitioning := g.partitioning(all, false)
	if g.chance(0.35) {
		order := g.sortKeys(all)
		if keys := partitioning.SortKeys(); keys != nil && g.chance(0.6) {
			order = append(keys, order[:g.IntN(2)]...)
		}
		t.Table, all.rows = must(t.WithOrder(order...)), all.sorted(order)
	}
	keys := all.evaluate(partitioning.Keys)
	for i, partition := range place(partitioning.Layout, partitioning.Keys, keys) {
		if partition == unknownPartition {
			partition = g.IntN(partitioning.Layout.Partitions())
		}
		t.rows = append(t.rows, placedRow{row: all.rows[i].row, partition: partition})
	}
	if r, ok := partitioning.Layout.(*layout.Range); ok && g.chance(0.4) {
		partitioning.Layout = must(r.WithBounds(g.bounds(r, partitioning.Keys, keys, t.rows)))
	}
	if _, ok := partitioning.Layout.(*layout.Product); ok && g.chance(0.5) {
		partitioning = g.withFieldBounds(partitioning, all)
	}
	// No result may depend on the estimate, so it is often far from the truth.
	rows := pick(g, int64(len(t.rows)), int64(len(t.rows)), 1000, 1_000_000, 1_000_000, -1, 0)
	t.Table = must(t.WithPartitioning(partitioning)).WithRows(rows).WithSource(t)
	if g.chance(0.4) {
		t.Table = must(t.WithUnique(t.Columns()[2]))
	}
	t.Table = g.withKeys(t)
	t.Table = g.withStatistics(t)
	return t
}

func pointOf(key row, exprs []plan.Expr) layout.Point {
	point := make(layout.Point, len(key))
	for i, v := range key {
		point[i] = v.toLayout(exprs[i].Type())
	}
	return point
}

func (g *generator) bounds(r *layout.Range, exprs []plan.Expr, keys []row, rows []placedRow) []layout.Bounds {
	inOrder := func(a, b row) int { return compareKeys(a, b, r.Ordering()) }
	bounds := make([]layout.Bounds, r.Partitions())
	for partition := range bounds {
		var held []row
		for i, at := range rows {
			if at.partition == partition {
				held = append(held, keys[i])
			}
		}
		if len(held) == 0 {
			bounds[partition].Empty = g.chance(0.8)
			continue
		}
		known := func(key row) layout.Point { return pointOf(key, exprs)[:pick(g, len(key), len(key), len(key), 1, 0)] }
		bounds[partition] = layout.Bounds{First: known(slices.MinFunc(held, inOrder)), Last: known(slices.MaxFunc(held, inOrder))}
	}
	return bounds
}

// partitioning draws a layout for the rows of r. Only a repartition may be sampled.
func (g *generator) partitioning(r *relation, maySample bool) plan.Partitioning {
	if g.lake && g.chance(0.7) {
		return g.lakePartitioning(r)
	}
	style := g.style
	if g.chance(0.2) {
		style = g.IntN(styles)
	}
	switch n := pick(g, 1, 2, 2, 3, 4, 4, 6, 8); {
	case style == 0 && g.chance(0.4):
		return plan.Partitioning{Layout: layout.Single{}}
	case style == 0:
		return plan.Partitioning{Layout: must(layout.NewRoundRobin(n))}
	case style <= 3 || arrow.IsNested(g.keyType.ID()) && g.chance(0.7):
		return must(plan.ByHash(n, g.keys(r)...))
	case maySample && g.chance(0.25):
		exprs, ordering := plan.SplitSortKeys(g.sortKeys(r))
		return plan.Partitioning{Layout: must(layout.NewSampled(ordering, n)), Keys: exprs}
	}
	keys := g.sortKeys(r)
	return must(plan.ByRange(keys, g.splitPoints(keys, r)...))
}

// splitPoints takes most points from one list for the whole plan, so that layouts are often equal or nested.
func (g *generator) splitPoints(keys []plan.SortKey, r *relation) []layout.Point {
	exprs, ordering := plan.SplitSortKeys(keys)
	var points []row
	stride := pick(g, 1, 1, 2, 2, 4)
	for i := 0; i < len(g.points); i += stride {
		// A point that the keys' types cannot hold is left out.
		_ = attempt(func() {
			point := make(row, len(keys))
			for k, e := range exprs {
				point[k] = g.constantLike(r, e)
				if k < 2 && g.chance(0.95) {
					_ = attempt(func() { point[k] = converted(g.points[i][k], []arrow.DataType{g.keyType, int32Type}[k], e.Type()) })
				}
			}
			points = append(points, point)
		})
	}
	slices.SortFunc(points, func(a, b row) int { return compareKeys(a, b, ordering) })
	points = slices.CompactFunc(points, func(a, b row) bool { return compareKeys(a, b, ordering) == 0 })
	return mapped(points, func(point row) layout.Point { return pointOf(point, exprs) })
}

func converted(v value, from, to arrow.DataType) value {
	if v.isNull() || arrow.TypeEqual(from, to) {
		return v
	}
	return cast(v, from, to)
}

// Open implements plan.Source.
func (t *table) Open(_ context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	var rows []row
	for _, at := range t.rows {
		keep := at.partition == request.Partition
		if keep && t.usesFilter {
			_ = attempt(func() { keep = cursor{t.Columns(), at.row, at.partition}.passes(request.Filter) }) // a hint may be ignored
		}
		if keep {
			rows = append(rows, at.row)
		}
	}
	schema := arrow.NewSchema(mapped(request.Columns, t.Schema().Field), nil)
	var batches []arrow.RecordBatch
	for chunk := range slices.Chunk(rows, t.batchRows) {
		columns := mapped(request.Columns, func(i int) arrow.Array { return arrayOf(request.Allocator, t.Columns()[i].Type(), chunk, i, false) })
		batch := array.NewRecordBatch(schema, columns, int64(len(chunk)))
		defer batch.Release()
		for _, column := range columns {
			column.Release()
		}
		batches = append(batches, batch)
	}
	return array.NewRecordReader(schema, batches)
}

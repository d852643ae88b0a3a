package substrait

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var errMalformedNode = errors.New("the relation does not fit its enhancement")

// node imports a relation of a stage as the one physical node that it was.
func (im *stageImporter) node(rel *pb.Rel) (plan.Node, error) {
	name, body := variant(rel)
	common, ok := body.(interface{ GetCommon() *pb.RelCommon })
	if !ok {
		return nil, unsupportedVariant("relation", rel)
	}
	d, err := detailOf[nodeDetail](common.GetCommon().GetAdvancedExtension(), nodeType)
	if err = errors.Join(err, checkKnown(body)); err != nil {
		return nil, within(name, err)
	}
	var inputs []plan.Node
	for i, input := range inputsOf(rel) {
		node, err := im.node(input)
		if err != nil {
			return nil, within(name, withinItem("inputs", i, err))
		}
		inputs = append(inputs, node)
	}
	var node plan.Node
	switch {
	case d.Op == opUnion && len(inputs) > 0:
		node, err = stageUnion(d, inputs)
	case d.Op == opJoin && len(inputs) == 2:
		node, err = im.hashJoin(rel.GetJoin(), d, inputs[0], inputs[1])
	case len(inputs) == 1:
		node, err = im.unary(rel, d, inputs[0])
	default:
		node, err = im.leaf(rel.GetRead(), d)
	}
	if err == nil {
		err = im.spend(10 + len(node.Columns()))
	}
	return node, within(name, err)
}

func (im *stageImporter) leaf(rel *pb.ReadRel, d nodeDetail) (plan.Node, error) {
	if inputs := im.stage.Inputs; d.Op == opInput && d.Input > 0 && d.Input <= len(inputs) && inputs[d.Input-1].Filter == nil {
		return inputs[d.Input-1], nil
	}
	schema, err := im.baseSchema(rel.GetBaseSchema())
	switch {
	case err != nil:
		return nil, err
	case d.Op == opScan:
		return im.stageScan(rel, d, schema)
	case d.Op != opEmpty:
		return nil, errMalformedNode
	}
	types := slice.Map(schema, func(f arrow.Field) arrow.DataType { return f.Type })
	columns, err := newColumns(d.Names, types...)
	return plan.NewEmpty(columns...), err
}

func (im *stageImporter) stageScan(rel *pb.ReadRel, d nodeDetail, schema []arrow.Field) (plan.Node, error) {
	table, err := im.table(rel, schema)
	if err != nil {
		return nil, err
	}
	if rel.GetNamedTable() != nil && fingerprint(table) != d.Table {
		return nil, fmt.Errorf("table %s has other columns, another layout or order, or other files than the stage was planned for", text.Quote(table.Name()))
	}
	scan := plan.NewScan(table, d.Alias)
	var condition plan.Expr
	if rel.GetBestEffortFilter() != nil {
		if condition, err = im.over(scan).expression(rel.GetBestEffortFilter()); err != nil {
			return nil, err
		}
	}
	pruned := make([]bool, plan.Partitions(scan))
	for _, p := range d.Pruned {
		if p < 0 || p >= len(pruned) {
			return nil, errMalformedNode
		}
		pruned[p] = true
	}
	selected := slice.Map(rel.GetProjection().GetSelect().GetStructItems(), (*pb.Expression_MaskExpression_StructItem).GetField)
	columns, err := pick(scan.Columns(), selected)
	if err == nil {
		scan, err = scan.WithFilter(condition, pruned)
	}
	if err != nil {
		return nil, err
	}
	return scan.WithColumns(columns...)
}

func stageUnion(d nodeDetail, inputs []plan.Node) (plan.Node, error) {
	columns, err := newColumns(d.Names, slice.Map(inputs[0].Columns(), (*plan.Column).Type)...)
	if err != nil {
		return nil, err
	}
	union, err := plan.NewUnionOf(columns, inputs...)
	if err == nil && d.Interleaved {
		union = union.Interleave()
	}
	return union, err
}

// hashJoin takes the first conditions for the keys.
func (im *stageImporter) hashJoin(rel *pb.JoinRel, d nodeDetail, left, right plan.Node) (plan.Node, error) {
	condition, err := im.over(left, right).expression(rel.GetExpression())
	if err != nil {
		return nil, err
	}
	how, known := joinKinds[rel.GetType().String()]
	conditions, spec := plan.Conjuncts(condition), plan.JoinSpec{Kind: how.kind, BuildLeft: d.BuildLeft}
	if !known || how.mirrored || d.Count < 0 || d.Count > int64(len(conditions)) {
		return nil, errMalformedNode
	}
	for _, c := range conditions[:d.Count] {
		call, ok := c.(*plan.Call)
		if !ok || call.Op() != plan.OpEqual && call.Op() != plan.OpNotDistinct {
			return nil, errMalformedNode
		}
		spec.Keys = append(spec.Keys, plan.JoinKey{Left: call.Args()[0], Right: call.Args()[1], NullsMatch: call.Op() == plan.OpNotDistinct})
	}
	for _, order := range d.Sorted {
		spec.Sorted = append(spec.Sorted, layout.Order(order))
	}
	for _, name := range d.Names {
		spec.Mark = plan.NewColumn(name[0], name[1], arrow.FixedWidthTypes.Boolean)
	}
	if spec.Residual, err = plan.And(conditions[d.Count:]...); err != nil {
		return nil, err
	}
	return plan.NewHashJoin(left, right, spec)
}

//nolint:staticcheck // A fetch is written with the deprecated count and offset.
func (im *stageImporter) unary(rel *pb.Rel, d nodeDetail, input plan.Node) (plan.Node, error) {
	s := im.over(input)
	keys, keysErr := im.keys(d.Keys, input)
	order, orderErr := im.order(d.Order, input)
	filter, filterErr := im.filterAt(d.Filter)
	if err := errors.Join(keysErr, orderErr, filterErr); err != nil {
		return nil, err
	}
	count := rel.GetFetch().GetCount()
	if count == -1 {
		count = math.MaxInt64
	}
	switch d.Op {
	case opFilter, opProject:
		return im.rowwise(rel, d, input)
	case opAggregate:
		node, err := s.stageAggregate(rel.GetAggregate(), d, input)
		if aggregate, ok := node.(*plan.HashAggregate); ok && err == nil && d.Streams {
			return aggregate.Streamed()
		}
		return node, err
	case opWindow:
		return im.stageWindow(rel.GetWindow(), d, input)
	case opSort:
		order, err := s.sortKeys(rel.GetSort().GetSorts())
		if err != nil {
			return nil, err
		}
		return plan.NewPartitionSort(input, d.Count, order...)
	case opLimit:
		return plan.NewLimit(input, count, rel.GetFetch().GetOffset())
	case opPartitionLimit:
		return plan.NewPartitionLimit(input, count)
	case opGroupLimit:
		return plan.NewGroupLimit(input, plan.GroupLimitSpec{PartitionBy: keys, OrderBy: order, Rank: d.Rank, Count: d.Count})
	case opUnnest:
		return stageUnnest(d, keys, input)
	case opExchange:
		if d.Exchange == nil {
			break
		}
		spec, err := im.exchangeSpec(rel.GetExchange(), *d.Exchange, input)
		if err != nil {
			return nil, err
		}
		spec.Order, spec.InTurn = order, d.InTurn
		return plan.NewExchange(input, spec)
	case opSendFilter:
		im.sent[filter] = input
		return plan.NewSendFilter(input, plan.SendSpec{Filter: filter, Keys: keys})
	case opApplyFilter:
		if slices.ContainsFunc(im.stage.Inputs, func(in *stages.Input) bool {
			return in.Filter == filter && in.Mapping.Targets() != plan.Partitions(input)
		}) {
			break
		}
		return plan.NewApplyFilter(input, plan.ApplySpec{Filter: filter, Keys: keys, Senders: d.Senders, Steady: d.Steady, EstimatedShare: 1})
	}
	return nil, errMalformedNode
}

// rowwise builds a filter or a projection over no rows first: partition_id() may follow an input, as it did the exchange.
func (im *stageImporter) rowwise(rel *pb.Rel, d nodeDetail, input plan.Node) (node plan.Node, err error) {
	written := rel.GetProject().GetExpressions()
	if d.Op == opFilter {
		written = []*pb.Expression{rel.GetFilter().GetCondition()}
	}
	exprs, err := im.over(input).expressions("expressions", written)
	if err != nil {
		return nil, err
	}
	var projections []plan.Projection
	if none := plan.NewEmpty(input.Columns()...); d.Op == opFilter {
		node, err = plan.NewFilter(none, exprs[0])
	} else if projections, err = namedProjections(d.Names, exprs); err == nil {
		node, err = plan.NewProject(none, projections...)
	}
	if err != nil {
		return nil, err
	}
	return node.WithInputs(input)
}

// namedProjections passes a column on if it keeps its name.
func namedProjections(names [][2]string, exprs []plan.Expr) ([]plan.Projection, error) {
	columns, err := newColumns(names, slice.Map(exprs, plan.Expr.Type)...)
	projections, passed := make([]plan.Projection, len(columns)), map[*plan.Column]bool{}
	for i, c := range columns {
		if from, ok := exprs[i].(*plan.Column); ok && !passed[from] && from.String() == c.String() {
			c, passed[from] = from, true
		}
		projections[i] = plan.Projection{Column: c, Expr: exprs[i]}
	}
	return projections, err
}

func stageUnnest(d nodeDetail, keys []plan.Expr, input plan.Node) (plan.Node, error) {
	if len(keys) != 1 || keys[0].Type().ID() != arrow.LIST || len(d.Names) < 1 || len(d.Names) > 2 {
		return nil, errMalformedNode
	}
	columns, err := newColumns(d.Names, []arrow.DataType{keys[0].Type().(*arrow.ListType).Elem(), int64Type}[:len(d.Names)]...)
	if err != nil {
		return nil, err
	}
	return plan.NewUnnest(input, keys[0], columns[0], append(columns, nil)[1])
}

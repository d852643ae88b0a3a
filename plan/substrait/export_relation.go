package substrait

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// A demand is what the nodes above can see of a node besides its rows. A physical plan may rest on an order or
// a layout that none of its nodes makes, such as a sorted table's. Another reader could not know, so it is written out.
type demand struct {
	order     bool // the result, or a limit, depends on the order
	merged    bool // an exchange above keeps the order within each partition, so that alone may matter
	placement bool // partition_id() is read
	finished  bool // a final aggregate reads the rows
}

func (ex *exporter) relation(n plan.Node, d demand) *pb.Rel {
	if ex.stage != nil {
		return ex.stage.node(n)
	}
	if d.placement && ex.portable {
		ex.refuse("partition_id(), with no exchanges to place the rows,")
	}
	rel, ordered := ex.operator(n, d)
	known, s := ex.properties[n], positionsOf(n.Columns())
	if d.order && !ordered && len(known.Order) > 0 && (d.merged || inspect.MaySpanPartitions(n, known)) {
		rel = ex.sort(rel, known.Order, s)
	}
	switch n.(type) {
	case *plan.Scan, *plan.Empty, *plan.Exchange, *plan.Filter, *plan.Project:
	default:
		if d.placement {
			rel = ex.exchange(rel, s, placementOf(n, known), false)
		}
	}
	return rel
}

// under gives the demand on the input of a filter or project. A sort may move rows, so none goes below partition_id().
func (d demand) under(exprs ...plan.Expr) demand {
	if slices.ContainsFunc(exprs, readsPartitionID) {
		return demand{placement: true}
	}
	return d
}

func readsPartitionID(e plan.Expr) bool {
	return scalar.Calls(e, plan.OpPartitionID)
}

// placementOf returns a layout that puts each of n's rows where it is.
func placementOf(n plan.Node, known plan.Properties) plan.Partitioning {
	for _, p := range known.Partitionings {
		if len(p.Keys) > 0 && !p.StrayNulls {
			return p
		}
	}
	anywhere, _ := layout.NewRoundRobin(plan.Partitions(n)) // a node has a valid count
	return plan.Partitioning{Layout: anywhere}
}

// sorting is a sort, logical or physical.
type sorting interface {
	plan.Node
	Input() plan.Node
	Keys() []plan.SortKey
	Top() (int64, bool)
}

// operator also reports whether the relation already spells out whatever order the node has.
//
// A sort or limit of each partition becomes a plain one. That gives the same result, because the optimizer
// places them only where any division into partitions would do, and one partition is such a division.
func (ex *exporter) operator(n plan.Node, d demand) (_ *pb.Rel, ordered bool) {
	switch n := n.(type) {
	case *plan.Filter:
		d = d.under(n.Condition())
		filter := &pb.FilterRel{Input: ex.relation(n.Input(), d), Condition: ex.expression(n.Condition(), positionsOf(n.Columns()))}
		return &pb.Rel{RelType: &pb.Rel_Filter{Filter: filter}}, d.order
	case *plan.Project:
		d = d.under(n.Exprs()...)
		return ex.project(ex.relation(n.Input(), d), n.Input().Columns(), n.Exprs()), d.order
	case *plan.Limit:
		return fetch(ex.relation(n.Input(), demand{order: true}), n.Count(), n.Offset()), true
	case *plan.GroupLimit:
		return ex.relation(n.Input(), d), d.order // it is a hint
	case *plan.PartitionLimit:
		return fetch(ex.relation(n.Input(), demand{order: true, merged: d.merged}), n.Count(), 0), true
	case sorting:
		rel := ex.sort(ex.relation(n.Input(), demand{}), n.Keys(), positionsOf(n.Columns()))
		if top, ok := n.Top(); ok {
			rel = fetch(rel, top, 0)
		}
		return rel, true
	case *plan.Exchange:
		spec := n.Spec()
		passesOrder := spec.InTurn && len(spec.Order) == 0
		input := ex.relation(n.Input(), demand{finished: d.finished, order: d.order && passesOrder, merged: len(spec.Order) > 0 || d.merged && passesOrder})
		return ex.exchange(input, positionsOf(n.Columns()), spec.Target, spec.Kind == plan.ExchangeBroadcast), passesOrder
	case *plan.Union:
		set := &pb.SetRel{Op: pb.SetRel_SET_OP_UNION_ALL}
		for _, input := range n.Inputs() {
			set.Inputs = append(set.Inputs, ex.relation(input, demand{merged: d.merged, finished: d.finished}))
		}
		if len(set.Inputs) == 1 {
			return set.Inputs[0], false
		}
		return &pb.Rel{RelType: &pb.Rel_Set{Set: set}}, false
	case *plan.Scan:
		return ex.read(n), false
	case *plan.HashJoin:
		return ex.hashJoin(n), false
	case *plan.Join:
		return ex.join(n, plan.Conjuncts(n.Condition())), false
	case *plan.HashAggregate:
		if n.Phase() == plan.Partial && !d.finished {
			return ex.aggregate(ex.standingAlone(n), plan.Complete), false
		}
		return ex.aggregate(n, n.Phase()), false
	case *plan.Aggregate:
		return ex.aggregate(n, plan.Complete), false
	case *plan.Unnest:
		return ex.unnest(n), false
	case *plan.Repartition:
		return ex.relation(n.Input(), demand{}), false
	case *plan.Window:
		return ex.window(n), false
	}
	return ex.virtualTable(distinctlyNamed(plan.Schema(n).Fields()), nil), false
}

func (ex *exporter) virtualTable(fields []arrow.Field, rows [][]plan.Expr) *pb.Rel {
	table := &pb.ReadRel_VirtualTable{}
	for _, row := range rows {
		table.Expressions = append(table.Expressions, &pb.Expression_Nested_Struct{Fields: ex.expressions(row, nil)})
	}
	return &pb.Rel{RelType: &pb.Rel_Read{Read: &pb.ReadRel{BaseSchema: ex.namedStruct(fields), ReadType: &pb.ReadRel_VirtualTable_{VirtualTable: table}}}}
}

func (ex *exporter) read(scan *plan.Scan) *pb.Rel {
	table := scan.Table()
	source, virtual := table.Source().(*bind.Constants)
	if !virtual {
		source = &bind.Constants{}
	}
	rel := ex.virtualTable(table.Schema().Fields(), source.Rows)
	read := rel.GetRead()
	if !virtual {
		read.ReadType = &pb.ReadRel_NamedTable_{NamedTable: &pb.ReadRel_NamedTable{Names: []string{table.Name()}}}
	}
	if scan.Filter() != nil {
		read.BestEffortFilter = ex.expression(scan.Filter(), positionsOf(table.Columns()))
	}
	read.Projection = &pb.Expression_MaskExpression{Select: &pb.Expression_MaskExpression_StructSelect{}, MaintainSingularStruct: true}
	for _, i := range scan.Ordinals() {
		read.Projection.Select.StructItems = append(read.Projection.Select.StructItems, &pb.Expression_MaskExpression_StructItem{Field: int32(i)})
	}
	return rel
}

func (ex *exporter) project(input *pb.Rel, columns []*plan.Column, exprs []plan.Expr) *pb.Rel {
	emit := &pb.RelCommon_Emit{OutputMapping: slice.CountFrom(int32(len(columns)), make([]int32, len(exprs)))}
	common := &pb.RelCommon{EmitKind: &pb.RelCommon_Emit_{Emit: emit}}
	return &pb.Rel{RelType: &pb.Rel_Project{Project: &pb.ProjectRel{Common: common, Input: input, Expressions: ex.expressions(exprs, positionsOf(columns))}}}
}

func (ex *exporter) sort(input *pb.Rel, keys []plan.SortKey, s positions) *pb.Rel {
	return &pb.Rel{RelType: &pb.Rel_Sort{Sort: &pb.SortRel{Input: input, Sorts: ex.sortFields(keys, s)}}}
}

//nolint:staticcheck // substrait-go refuses the newer expressions, and DataFusion 44 silently skips them.
func fetch(input *pb.Rel, count, offset int64) *pb.Rel {
	if count == math.MaxInt64 {
		count = -1
	}
	rel := &pb.FetchRel{Input: input, OffsetMode: &pb.FetchRel_Offset{Offset: offset}, CountMode: &pb.FetchRel_Count{Count: count}}
	return &pb.Rel{RelType: &pb.Rel_Fetch{Fetch: rel}}
}

package substrait

import (
	"errors"
	"fmt"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// ExportStage encodes a stage as binary Substrait, for [ImportStage]. Each node is one relation, and what Substrait cannot
// say of it, or of the stage's inputs and outputs, is in enhancements. It refuses a node from another module.
func ExportStage(stage *stages.Stage) ([]byte, error) {
	if stage == nil || stage.Plan == nil {
		return nil, errors.New("there is no stage to export")
	}
	ex := newExporter(false)
	ex.stage = &stageExporter{exporter: ex, Stage: stage, tables: map[string]*plan.Table{}, sent: map[*plan.RuntimeFilter]positions{}}
	root := &pb.RelRoot{Input: ex.stage.node(stage.Plan), Names: appendNames(nil, plan.Schema(stage.Plan).Fields(), true)}
	ex.plan.AdvancedExtensions = enhancement(ex, stageType, ex.stage.detail())
	return ex.finish(root, proto.Marshal)
}

type stageExporter struct {
	*exporter
	*stages.Stage
	tables  map[string]*plan.Table
	filters []*plan.RuntimeFilter
	sent    map[*plan.RuntimeFilter]positions // the columns of each sender
}

func (ex *stageExporter) detail() stageDetail {
	d := stageDetail{ID: ex.ID}
	for _, in := range ex.Inputs {
		d.Inputs = append(d.Inputs, inputDetail{
			Stage: in.Stage, Output: in.Output, Types: packAll(ex.exporter, ex.fieldTypes(plan.Schema(in).Fields())), Names: namesOf(in.Fields...),
			Mapping: mappingBytes(in.Mapping), Broadcast: in.Broadcast, Merge: ex.order(in.Merge, in), Filter: ex.filter(in.Filter),
		})
	}
	ex.sent[nil] = positionsOf(ex.Plan.Columns())
	for _, out := range ex.Outputs {
		target := ex.exchange(nil, ex.sent[out.Filter], out.Target, false).GetExchange()
		d.Outputs = append(d.Outputs, outputDetail{out.Kind, ex.pack(target), out.Target.StrayNulls, mappingBytes(out.Mapping), ex.filter(out.Filter)})
	}
	for _, f := range ex.filters {
		d.Filters = append(d.Filters, filterDetail{f.Name, f.NullsMatch})
	}
	return d
}

func mappingBytes(m layout.Mapping) []byte {
	data, _ := m.MarshalBinary() // it never fails
	return data
}

func namesOf(columns ...*plan.Column) (names [][2]string) {
	for _, c := range columns {
		if c != nil {
			names = append(names, [2]string{c.Qualifier(), c.Name()})
		}
	}
	return names
}

func (ex *stageExporter) filter(f *plan.RuntimeFilter) int {
	if f != nil && !slices.Contains(ex.filters, f) {
		ex.filters = append(ex.filters, f)
	}
	return slices.Index(ex.filters, f) + 1
}

func (ex *stageExporter) keys(exprs []plan.Expr, over plan.Node) []packed {
	return packAll(ex.exporter, ex.expressions(exprs, positionsOf(over.Columns())))
}

func (ex *stageExporter) order(keys []plan.SortKey, over plan.Node) []packed {
	return packAll(ex.exporter, ex.sortFields(keys, positionsOf(over.Columns())))
}

func (ex *stageExporter) node(n plan.Node) *pb.Rel {
	rel, d := ex.described(n)
	commonOf(rel).AdvancedExtension = enhancement(ex.exporter, nodeType, d)
	return rel
}

func (ex *stageExporter) described(node plan.Node) (*pb.Rel, nodeDetail) {
	plain := func() *pb.Rel {
		rel, _ := ex.operator(node, demand{})
		return rel
	}
	extension := func() *pb.Rel {
		return &pb.Rel{RelType: &pb.Rel_ExtensionSingle{ExtensionSingle: &pb.ExtensionSingleRel{Input: ex.node(node.Inputs()[0])}}}
	}
	switch n := node.(type) {
	case *stages.Input:
		rel := plain()
		rel.GetRead().ReadType = &pb.ReadRel_ExtensionTable_{ExtensionTable: &pb.ReadRel_ExtensionTable{}}
		return rel, nodeDetail{Op: opInput, Input: slices.Index(ex.Inputs, n) + 1}
	case *plan.Scan:
		return plain(), ex.scan(n)
	case *plan.Empty:
		return plain(), nodeDetail{Op: opEmpty, Names: namesOf(n.Columns()...)}
	case *plan.Filter:
		return plain(), nodeDetail{Op: opFilter}
	case *plan.Project:
		return plain(), nodeDetail{Op: opProject, Names: namesOf(n.Columns()...)}
	case *plan.HashJoin:
		rel := plain()
		if n.Mark() != nil {
			rel = rel.GetProject().GetInput() // the enhancement says that the mark is never null
		}
		d := nodeDetail{Op: opJoin, Names: namesOf(n.Mark()), Count: int64(len(n.Spec().Keys)), BuildLeft: n.Spec().BuildLeft}
		for _, order := range n.Spec().Sorted {
			d.Sorted = append(d.Sorted, directionDetail(order))
		}
		return rel, d
	case *plan.HashAggregate:
		return ex.aggregate(n, n.Phase()), nodeDetail{Op: opAggregate, Names: namesOf(n.Columns()...), Phase: n.Phase(), Streams: n.Streams()}
	case *plan.Window:
		d := nodeDetail{Op: opWindow, Names: namesOf(n.Columns()[len(n.Input().Columns()):]...)}
		for _, m := range n.Measures() {
			start, end := m.Frame.Start, m.Frame.End
			offsets := ex.keys([]plan.Expr{plan.LiteralOf(start.Offset), plan.LiteralOf(end.Offset)}, n)
			d.Frames = append(d.Frames, frameDetail{m.Frame.Unit, [2]plan.BoundKind{start.Kind, end.Kind}, offsets})
		}
		return plain(), d
	case *plan.PartitionSort:
		top, limited := n.Top()
		if !limited {
			top = -1
		}
		return ex.sort(ex.node(n.Input()), n.Keys(), positionsOf(n.Columns())), nodeDetail{Op: opSort, Count: top}
	case *plan.Limit:
		return plain(), nodeDetail{Op: opLimit}
	case *plan.PartitionLimit:
		return plain(), nodeDetail{Op: opPartitionLimit}
	case *plan.GroupLimit:
		spec := n.Spec()
		return extension(), nodeDetail{Op: opGroupLimit, Keys: ex.keys(spec.PartitionBy, n), Order: ex.order(spec.OrderBy, n), Rank: spec.Rank, Count: spec.Count}
	case *plan.Union:
		set := &pb.SetRel{Op: pb.SetRel_SET_OP_UNION_ALL, Inputs: slice.Map(n.Inputs(), ex.node)}
		return &pb.Rel{RelType: &pb.Rel_Set{Set: set}}, nodeDetail{Op: opUnion, Names: namesOf(n.Columns()...), Interleaved: n.Interleaved()}
	case *plan.Unnest:
		return extension(), nodeDetail{Op: opUnnest, Names: namesOf(n.Element(), n.Position()), Keys: ex.keys([]plan.Expr{n.List()}, n)}
	case *plan.Exchange:
		spec := n.Spec()
		how := &outputDetail{Kind: spec.Kind, StrayNulls: spec.Target.StrayNulls, Mapping: mappingBytes(spec.Mapping)}
		return plain(), nodeDetail{Op: opExchange, Exchange: how, Order: ex.order(spec.Order, n), InTurn: spec.InTurn}
	case *plan.SendFilter:
		ex.sent[n.Spec().Filter] = positionsOf(n.Columns())
		return extension(), nodeDetail{Op: opSendFilter, Filter: ex.filter(n.Spec().Filter), Keys: ex.keys(n.Spec().Keys, n)}
	case *plan.ApplyFilter:
		spec := n.Spec()
		return extension(), nodeDetail{Op: opApplyFilter, Filter: ex.filter(spec.Filter), Keys: ex.keys(spec.Keys, n), Senders: spec.Senders, Steady: spec.Steady}
	}
	ex.refuse(inspect.Name(node))
	return ex.virtualTable(nil, nil), nodeDetail{}
}

func (ex *stageExporter) scan(n *plan.Scan) nodeDetail {
	table, d := n.Table(), nodeDetail{Op: opScan, Alias: n.Alias()}
	for p := range plan.Partitions(n) {
		if !n.Reads(p) {
			d.Pruned = append(d.Pruned, p)
		}
	}
	if _, virtual := table.Source().(*bind.Constants); virtual {
		return d
	}
	if other := ex.tables[table.Name()]; other != nil && other.Schema() != table.Schema() {
		ex.refuse(fmt.Sprintf("a stage with two tables named %s", text.Quote(table.Name())))
	}
	ex.tables[table.Name()], d.Table = table, fingerprint(table)
	return d
}

package substrait

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

var joinTypes = map[plan.JoinKind]pb.JoinRel_JoinType{
	plan.Inner: pb.JoinRel_JOIN_TYPE_INNER, plan.Left: pb.JoinRel_JOIN_TYPE_LEFT, plan.Right: pb.JoinRel_JOIN_TYPE_RIGHT,
	plan.Full: pb.JoinRel_JOIN_TYPE_OUTER, plan.Semi: pb.JoinRel_JOIN_TYPE_LEFT_SEMI, plan.Anti: pb.JoinRel_JOIN_TYPE_LEFT_ANTI,
	plan.Mark: pb.JoinRel_JOIN_TYPE_LEFT_MARK, plan.Single: pb.JoinRel_JOIN_TYPE_LEFT_SINGLE,
}

// joining is a join, logical or physical.
type joining interface {
	plan.Node
	Kind() plan.JoinKind
	Left() plan.Node
	Right() plan.Node
	Mark() *plan.Column
}

// hashJoin writes a JoinRel, because a HashJoinRel has no place for a residual condition or a computed key.
func (ex *exporter) hashJoin(n *plan.HashJoin) *pb.Rel {
	conditions, err := scalar.ConditionsOf(n.Spec())
	if err != nil {
		ex.refuse("a join whose condition is too large")
	}
	return ex.join(n, conditions)
}

func (ex *exporter) join(n joining, conditions []plan.Expr) *pb.Rel {
	var b builder
	condition := b.keep(plan.And(conditions...))
	if b.err != nil {
		ex.refuse("a join whose condition is too large")
	}
	rel := &pb.Rel{RelType: &pb.Rel_Join{Join: &pb.JoinRel{
		Left: ex.relation(n.Left(), demand{}), Right: ex.relation(n.Right(), demand{}), Type: joinTypes[n.Kind()],
		Expression: ex.expression(condition, positionsOf(slices.Concat(n.Left().Columns(), n.Right().Columns()))),
	}}}
	if n.Mark() == nil {
		return rel
	}
	// Substrait's mark is null where no condition is true and some is null.
	exprs := relation{fields: n.Columns()}.exprs()
	exprs[len(exprs)-1] = b.call(plan.OpCoalesce, n.Mark(), boolean(false))
	return ex.project(rel, n.Columns(), exprs)
}

// writtenOut returns the elements of an unnest's list if the plan names each, as it does for grouping sets.
func writtenOut(n *plan.Unnest) []plan.Expr {
	if list, ok := n.List().(*plan.Call); ok && list.Op() == plan.OpList && len(list.Args()) > 0 {
		return list.Args()
	}
	return nil
}

// unnest joins each row to the positions of its list.
func (ex *exporter) unnest(n *plan.Unnest) *pb.Rel {
	var b builder
	var rows [][]plan.Expr
	var choices []plan.Expr
	position := cmp.Or(n.Position(), plan.NewColumn("", "position", int64Type))
	for i, element := range writtenOut(n) {
		number := b.keep(plan.NewLiteral(layout.Int(int64(i+1)), int64Type))
		rows, choices = append(rows, []plan.Expr{number}), append(choices, b.call(plan.OpEqual, position, number), element)
	}
	exprs := append(relation{fields: n.Input().Columns()}.exprs(), b.call(plan.OpCase, choices...), position)
	if b.err != nil {
		ex.refuse("so long a list")
	}
	cross := &pb.CrossRel{Left: ex.relation(n.Input(), demand{}), Right: ex.virtualTable([]arrow.Field{{Name: "position", Type: int64Type}}, rows)}
	return ex.project(&pb.Rel{RelType: &pb.Rel_Cross{Cross: cross}}, append(slices.Clip(n.Input().Columns()), position), exprs[:len(n.Columns())])
}

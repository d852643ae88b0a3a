package substrait

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// joinKinds is keyed by name, as each of Substrait's four joins numbers the kinds in its own way.
var joinKinds = map[string]struct {
	kind     plan.JoinKind
	mirrored bool
}{
	"JOIN_TYPE_INNER":        {kind: plan.Inner},
	"JOIN_TYPE_LEFT":         {kind: plan.Left},
	"JOIN_TYPE_RIGHT":        {kind: plan.Right},
	"JOIN_TYPE_OUTER":        {kind: plan.Full},
	"JOIN_TYPE_LEFT_SEMI":    {kind: plan.Semi},
	"JOIN_TYPE_LEFT_ANTI":    {kind: plan.Anti},
	"JOIN_TYPE_LEFT_SINGLE":  {kind: plan.Single},
	"JOIN_TYPE_LEFT_MARK":    {kind: plan.Mark},
	"JOIN_TYPE_RIGHT_SINGLE": {kind: plan.Single, mirrored: true},
	"JOIN_TYPE_RIGHT_MARK":   {kind: plan.Mark, mirrored: true},
	"JOIN_TYPE_RIGHT_SEMI":   {kind: plan.Semi, mirrored: true},
	"JOIN_TYPE_RIGHT_ANTI":   {kind: plan.Anti, mirrored: true},
}

type joinRel interface {
	GetLeft() *pb.Rel
	GetRight() *pb.Rel
}

type keyedJoinRel interface {
	joinRel
	GetKeys() []*pb.ComparisonJoinKey
	GetLeftKeys() []*pb.Expression_FieldReference
	GetRightKeys() []*pb.Expression_FieldReference
	GetPostJoinFilter() *pb.Expression
}

type joinSpec struct {
	kind      string
	keys      []*pb.ComparisonJoinKey
	on, after *pb.Expression
}

func (im *importer) keyedJoin(rel keyedJoinRel, kind string) (relation, error) {
	spec := joinSpec{kind: kind, keys: rel.GetKeys(), after: rel.GetPostJoinFilter()}
	if left, right := rel.GetLeftKeys(), rel.GetRightKeys(); len(spec.keys) == 0 && len(left) == len(right) {
		for i := range left {
			spec.keys = append(spec.keys, &pb.ComparisonJoinKey{Left: left[i], Right: right[i]})
		}
	}
	if len(spec.keys) == 0 {
		return relation{}, errors.New("the join has no pairs of keys")
	}
	return im.join(rel, spec)
}

func (im *importer) join(rel joinRel, spec joinSpec) (relation, error) {
	how, ok := joinKinds[spec.kind]
	if !ok {
		return relation{}, unsupported("the join type " + spec.kind)
	}
	var sides [2]relation
	load := func(side int) (err error) {
		sides[side], err = im.input([]string{"left", "right"}[side], []*pb.Rel{rel.GetLeft(), rel.GetRight()}[side], keepNone)
		return err
	}
	for side := range sides {
		if err := load(side); err != nil {
			return relation{}, err
		}
	}
	condition, err := im.joinCondition(spec, sides[0], sides[1])
	if err != nil {
		return relation{}, err
	}
	kept, other := 0, 1
	if how.mirrored {
		kept, other = 1, 0
	}
	joined := relation{fields: slices.Concat(sides[0].fields, sides[1].fields)}
	switch how.kind {
	case plan.Mark:
		joined, err = im.markJoin(sides[kept], sides[other].node, condition, func() (plan.Node, plan.Expr, error) {
			if err := load(other); err != nil {
				return nil, nil, err
			}
			again, err := im.joinCondition(spec, sides[0], sides[1])
			return sides[other].node, again, err
		})
	case plan.Semi, plan.Anti:
		joined.fields = sides[kept].fields
		fallthrough
	default:
		joined.node, err = im.binder.Join(how.kind, sides[kept].node, sides[other].node, condition)
	}
	if err != nil || spec.after == nil {
		return joined, err
	}
	joined, err = im.filter(joined, spec.after)
	return joined, within("post_join_filter", err)
}

func (im *importer) joinCondition(spec joinSpec, left, right relation) (_ plan.Expr, err error) {
	conditions := make([]plan.Expr, len(spec.keys), len(spec.keys)+1)
	for i, key := range spec.keys {
		if conditions[i], err = im.joinKey(key, left, right); err != nil {
			return nil, withinItem("keys", i, err)
		}
	}
	if spec.on != nil {
		on, err := im.scope(relation{fields: slices.Concat(left.fields, right.fields)}).expression(spec.on)
		if err != nil {
			return nil, within("expression", err)
		}
		conditions = append(conditions, on)
	}
	return plan.And(conditions...)
}

// markJoin appends a mark that is true if the condition is true for some row, and else null if it is null for some.
// again imports the other side and the condition once more, with new columns.
func (im *importer) markJoin(kept relation, other plan.Node, condition plan.Expr, again func() (plan.Node, plan.Expr, error)) (relation, error) {
	var operands []plan.Expr
	var compared []plan.Projection
	var rest []plan.Expr
	for _, c := range plan.Conjuncts(condition) {
		if key, ok := scalar.KeyOf(c, kept.node.Columns(), other.Columns()); ok && !key.NullsMatch {
			operands, compared = append(operands, key.Left), append(compared, plan.As(key.Right, im.name("key")))
		} else {
			rest = append(rest, c)
		}
	}
	// DataFusion's mark is never null, and an export of ours reads a null one as false.
	twoValued := im.fromDataFusion() || im.producer == producer
	var b builder
	if !twoValued && operands != nil && !slices.ContainsFunc(rest, mayBeNull) {
		// This is "in", whose nulls the binder finds by hashing.
		rows, err := im.binder.Filter(other, b.keep(plan.And(rest...)))
		if err == nil {
			rows, err = im.binder.Project(rows, compared...)
		}
		if err != nil {
			return relation{}, err
		}
		if mark := b.keep(im.binder.Any(plan.OpEqual, operands, rows)); b.err == nil {
			return im.computed(kept.node, append(kept.exprs(), mark))
		}
		return relation{}, b.err
	}
	found := plan.NewColumn("", im.name("mark"), arrow.FixedWidthTypes.Boolean)
	node, err := im.binder.MarkJoin(kept.node, other, condition, found)
	if err != nil || twoValued || !mayBeNull(condition) {
		return relation{node: node, fields: append(slices.Clip(kept.fields), found)}, err
	}
	if other, condition, err = again(); err != nil {
		return relation{}, err
	}
	possible := plan.NewColumn("", im.name("mark"), found.Type())
	if node, err = im.binder.MarkJoin(node, other, b.call(plan.OpCoalesce, condition, boolean(true)), possible); err != nil {
		return relation{}, err
	}
	if mark := b.call(plan.OpOr, found, b.call(plan.OpAnd, possible, null(found.Type()))); b.err == nil {
		return im.computed(node, append(kept.exprs(), mark))
	}
	return relation{}, b.err
}

// mayBeNull is false for the conditions whose form shows that they are true or false.
func mayBeNull(condition plan.Expr) bool {
	switch c := condition.(type) {
	case *plan.Literal:
		return c.Value().IsNull()
	case *plan.Call:
		if op := c.Op(); op == plan.OpAnd || op == plan.OpOr || op == plan.OpNot {
			return slices.ContainsFunc(c.Args(), mayBeNull)
		}
		return c.Op() != plan.OpIsNull && c.Op() != plan.OpNotDistinct
	}
	return true
}

func (im *importer) joinKey(key *pb.ComparisonJoinKey, left, right relation) (plan.Expr, error) {
	op := plan.OpEqual
	switch simple := key.GetComparison().GetSimple(); {
	case simple == pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_IS_NOT_DISTINCT_FROM:
		op = plan.OpNotDistinct
	case simple != pb.ComparisonJoinKey_SIMPLE_COMPARISON_TYPE_EQ && key.GetComparison() != nil:
		return nil, unsupported("a join key that is compared neither by EQ nor by IS_NOT_DISTINCT_FROM")
	}
	l, err := im.scope(relation{fields: left.fields}).reference(key.GetLeft())
	if err != nil {
		return nil, within("left", err)
	}
	r, err := im.scope(relation{fields: right.fields}).reference(key.GetRight())
	if err != nil {
		return nil, within("right", err)
	}
	return plan.NewCall(op, l, r)
}

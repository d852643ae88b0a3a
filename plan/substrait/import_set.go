package substrait

import (
	"errors"
	"fmt"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (im *importer) set(rel *pb.SetRel) (_ relation, err error) {
	inputs := make([]relation, len(rel.GetInputs()))
	for i, input := range rel.GetInputs() {
		if inputs[i], err = im.relation(input, keepNone); err == nil && inputs[i].partial && rel.GetOp() != pb.SetRel_SET_OP_UNION_ALL {
			err = errUnfinished
		}
		if err != nil {
			return relation{}, withinItem("inputs", i, err)
		}
	}
	if slices.ContainsFunc(inputs, func(input relation) bool { return input.partial }) {
		return im.unionOfPartials(inputs)
	}
	if len(inputs) == 0 {
		return relation{}, errors.New("a set operation has no input")
	}
	return im.combine(rel.GetOp(), inputs)
}

func (im *importer) combine(op pb.SetRel_SetOp, inputs []relation) (_ relation, err error) {
	nodes, err := slice.TryMap(inputs, im.whole)
	if err != nil {
		return relation{}, err
	}
	node, err := im.combineNodes(op, nodes[0], nodes[1:])
	if err != nil {
		return relation{}, err
	}
	return relation{node: node, fields: node.Columns()}, nil
}

func (im *importer) combineNodes(op pb.SetRel_SetOp, primary plan.Node, others []plan.Node) (_ plan.Node, err error) {
	b := &im.binder
	all := op == pb.SetRel_SET_OP_UNION_ALL || op == pb.SetRel_SET_OP_MINUS_PRIMARY_ALL || op == pb.SetRel_SET_OP_INTERSECTION_MULTISET_ALL
	compare := b.Except
	switch op {
	case pb.SetRel_SET_OP_UNION_ALL, pb.SetRel_SET_OP_UNION_DISTINCT:
		if primary, err = b.Union(append([]plan.Node{primary}, others...)...); err != nil {
			return nil, err
		}
		others = nil
	case pb.SetRel_SET_OP_MINUS_PRIMARY, pb.SetRel_SET_OP_MINUS_PRIMARY_ALL:
	case pb.SetRel_SET_OP_INTERSECTION_MULTISET, pb.SetRel_SET_OP_INTERSECTION_MULTISET_ALL:
		compare = b.Intersect
	case pb.SetRel_SET_OP_INTERSECTION_PRIMARY, pb.SetRel_SET_OP_MINUS_MULTISET:
		if len(others) == 0 {
			return nil, errors.New(op.String() + " needs 2 inputs or more")
		}
		return im.compareWithAll(op, primary, others)
	default:
		return nil, unsupported("the set operation " + op.String())
	}
	if len(others) == 0 && !all {
		return b.Distinct(primary)
	}
	for _, other := range others {
		if primary, err = compare(primary, other, all); err != nil {
			return nil, err
		}
	}
	return primary, nil
}

// compareWithAll does the two operations that SQL lacks, which take the secondary inputs together.
func (im *importer) compareWithAll(op pb.SetRel_SetOp, primary plan.Node, others []plan.Node) (plan.Node, error) {
	if op == pb.SetRel_SET_OP_INTERSECTION_PRIMARY {
		inAny, err := im.binder.Union(others...)
		if err != nil {
			return nil, err
		}
		return im.binder.Intersect(primary, inAny, false)
	}
	inAll, err := im.combineNodes(pb.SetRel_SET_OP_INTERSECTION_MULTISET, others[0], others[1:])
	if err != nil {
		return nil, err
	}
	if have, want := len(inAll.Columns()), len(primary.Columns()); have != want {
		return nil, fmt.Errorf("the inputs of a set operation have %d and %d fields", want, have)
	}
	var b builder
	var conditions []plan.Expr
	for i, c := range primary.Columns() {
		conditions = append(conditions, b.call(plan.OpNotDistinct, c, inAll.Columns()[i]))
	}
	if same := b.keep(plan.And(conditions...)); b.err == nil {
		return im.binder.Join(plan.Anti, primary, inAll, same)
	}
	return nil, b.err
}

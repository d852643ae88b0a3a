package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// JoinKind says which rows a join keeps.
type JoinKind uint8

// The kinds of join. Semi and Anti are EXISTS and NOT EXISTS, and output only the left columns.
const (
	Inner JoinKind = iota
	Left
	Right
	Full
	Semi
	Anti
	// Mark outputs each left row once, with one more column: whether it has a match. That is true or false, never null.
	Mark
	// Single is a left join that fails if a left row has two matches, as a scalar subquery does. It guards nothing,
	// but what is below it guards it: its left input must never be given rows that it did not have.
	Single
)

func (k JoinKind) String() string {
	if k > Single {
		return fmt.Sprintf("JoinKind(%d)", uint8(k))
	}
	return [...]string{"inner", "left", "right", "full", "semi", "anti", "mark", "single"}[k]
}

// joined is the base of both joins.
type joined struct {
	base
	inputs [2]Node
	kind   JoinKind
	mark   *Column
}

// Inputs returns the left input and the right.
func (j *joined) Inputs() []Node { return j.inputs[:] }

// takes reports whether inputs can replace the join's own with no further check.
func (j *joined) takes(inputs []Node) bool { return slices.EqualFunc(inputs, j.inputs[:], standsFor) }

// Kind says which rows the join keeps.
func (j *joined) Kind() JoinKind { return j.kind }

// Mark returns the last column of a [Mark] join, and nil for any other.
func (j *joined) Mark() *Column { return j.mark }

// describeKind also names the column that the join defines.
func (j *joined) describeKind() string {
	if j.mark != nil {
		return fmt.Sprintf("%v as %v", j.kind, j.mark)
	}
	return j.kind.String()
}

// Left returns the first input.
func (j *joined) Left() Node { return j.inputs[0] }

// Right returns the second input.
func (j *joined) Right() Node { return j.inputs[1] }

// joinOf also returns the condition as a bool, or nil if it is always true.
func joinOf(kind JoinKind, mark *Column, inputs []Node, condition Expr) (joined, Expr, error) {
	if len(inputs) != 2 || slices.Contains(inputs, nil) {
		return joined{}, nil, errors.New("a join takes 2 inputs")
	}
	if kind > Single {
		return joined{}, nil, fmt.Errorf("unknown %v", kind)
	}
	if (kind == Mark) != (mark != nil) || mark != nil && !typesEqual(mark.typ, boolType) {
		return joined{}, nil, errors.New("a mark join, and no other, needs a bool column to define: see NewMarkJoin")
	}
	left := inputs[0].Columns()
	both := slices.Concat(left, inputs[1].Columns())
	in := scopeOf(both)
	if in.repeated() != nil {
		return joined{}, nil, errors.New("both inputs of a join have the same column: a self-join needs two scans")
	}
	j := joined{base: base{both, Partitions(inputs[0])}, inputs: [2]Node(inputs), kind: kind, mark: mark}
	if kind == Semi || kind == Anti {
		j.columns = left
	}
	if kind == Mark {
		if err := in.define([]*Column{mark}, func(int) bool { return false }); err != nil {
			return joined{}, nil, err
		}
		j.columns = append(slices.Clip(left), mark)
	}
	if len(Conjuncts(condition)) == 0 {
		return j, nil, nil
	}
	condition, err := asCondition(condition)
	if err != nil {
		return joined{}, nil, err
	}
	return j, condition, in.check("join", condition)
}

// Join is the logical join. Its output is the left columns, then the right.
type Join struct {
	joined
	condition Expr
}

// NewJoin returns a join on any condition. A nil condition pairs every row with every other.
func NewJoin(kind JoinKind, left, right Node, condition Expr) (*Join, error) {
	return newJoin(kind, nil, []Node{left, right}, condition)
}

// NewMarkJoin returns a [Mark] join that defines mark, a bool column.
func NewMarkJoin(left, right Node, condition Expr, mark *Column) (*Join, error) {
	return newJoin(Mark, mark, []Node{left, right}, condition)
}

func newJoin(kind JoinKind, mark *Column, inputs []Node, condition Expr) (*Join, error) {
	j, condition, err := joinOf(kind, mark, inputs, condition)
	if err != nil {
		return nil, err
	}
	return &Join{joined: j, condition: condition}, nil
}

// Condition returns the condition, or nil if there is none.
func (j *Join) Condition() Expr { return j.condition }

// With returns a join of the same kind, and with the same mark, over other inputs and on another condition.
func (j *Join) With(left, right Node, condition Expr) (*Join, error) {
	return newJoin(j.kind, j.mark, []Node{left, right}, condition)
}

// WithInputs implements [Node].
func (j *Join) WithInputs(inputs ...Node) (Node, error) {
	if j.takes(inputs) {
		next := *j
		next.inputs = [2]Node(inputs)
		return &next, nil
	}
	return asNode(newJoin(j.kind, j.mark, inputs, j.condition))
}

func (j *Join) String() string {
	if j.condition == nil {
		return fmt.Sprintf("Join %v on true", j.describeKind())
	}
	return fmt.Sprintf("Join %v on %v", j.describeKind(), j.condition)
}

// JoinKey is one equality of a join, between expressions of one type.
type JoinKey struct {
	Left, Right Expr
	// NullsMatch makes it "is not distinct from" rather than "=".
	NullsMatch bool
}

func (k JoinKey) String() string {
	op := OpEqual
	if k.NullsMatch {
		op = OpNotDistinct
	}
	return (&Call{op: op, args: []Expr{k.Left, k.Right}}).String()
}

// JoinSpec describes a [HashJoin].
type JoinSpec struct {
	Kind JoinKind
	Keys []JoinKey
	// Residual is nil, or a further condition for two rows to match.
	Residual Expr
	// BuildLeft holds the left input in memory and streams the right, rather than the other way round.
	BuildLeft bool
	// Mark is the column that a [Mark] join defines, and nil for any other.
	Mark *Column
	// Sorted, if set, makes it a merge join: each partition of both inputs must be sorted by the keys, in these directions.
	// The output is then sorted by the keys of the side that is not padded, unless it is a full join, or an outer one with a residual.
	Sorted layout.Ordering
}

// HashJoin joins each partition of the left with the same partition of the right, in no particular order.
// With no keys it compares every pair of rows, and prints as NestedLoopJoin. With [JoinSpec.Sorted] it prints as MergeJoin.
type HashJoin struct {
	joined
	spec JoinSpec
}

// NewHashJoin returns a physical join.
func NewHashJoin(left, right Node, spec JoinSpec) (*HashJoin, error) {
	if len(spec.Sorted) > 0 && len(spec.Sorted) != len(spec.Keys) {
		return nil, fmt.Errorf("a merge join on %s needs a direction for each, and has %d", text.Count(len(spec.Keys), "key"), len(spec.Sorted))
	}
	spec.Keys, spec.Sorted = slices.Clone(spec.Keys), slices.Clone(spec.Sorted)
	return newHashJoin([]Node{left, right}, spec)
}

func newHashJoin(inputs []Node, spec JoinSpec) (*HashJoin, error) {
	j, residual, err := joinOf(spec.Kind, spec.Mark, inputs, spec.Residual)
	if err != nil {
		return nil, err
	}
	spec.Residual = residual
	left, right := scopeOf(inputs[0].Columns()), scopeOf(inputs[1].Columns())
	for _, k := range spec.Keys {
		if err := errors.Join(left.check("a left join key", k.Left), right.check("a right join key", k.Right)); err != nil {
			return nil, err
		}
		if !typesEqual(k.Left.Type(), k.Right.Type()) || IsVolatile(k.Left) || IsVolatile(k.Right) {
			return nil, fmt.Errorf("join key %v must compare values of one type that the rows fix", k)
		}
	}
	return &HashJoin{joined: j, spec: spec}, nil
}

// Spec returns the join's description.
func (j *HashJoin) Spec() JoinSpec { return j.spec }

// WithInputs implements [Node].
func (j *HashJoin) WithInputs(inputs ...Node) (Node, error) {
	if j.takes(inputs) {
		next := *j
		next.inputs = [2]Node(inputs)
		return &next, nil
	}
	return asNode(newHashJoin(inputs, j.spec))
}

func (j *HashJoin) String() string {
	name, conditions := "NestedLoopJoin", []string(nil)
	for _, k := range j.spec.Keys {
		name, conditions = "HashJoin", append(conditions, k.String())
	}
	for _, condition := range Conjuncts(j.spec.Residual) {
		var p printer
		p.expr(condition, precedences[OpAnd])
		conditions = append(conditions, p.String())
	}
	if len(conditions) == 0 {
		conditions = []string{"true"}
	}
	if len(j.spec.Sorted) > 0 {
		name = "MergeJoin"
	}
	text := fmt.Sprintf("%s %v on %s", name, j.describeKind(), strings.Join(conditions, " and "))
	if j.spec.BuildLeft && len(j.spec.Sorted) == 0 {
		text += ", builds left"
	}
	return text
}

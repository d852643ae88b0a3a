package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Node is one operator of a plan. Another module may implement it, with a pointer type, and may add
// [Requirer], [Deriver], [ColumnUser], [Estimator] and [FilterPasser]. A node that adds none of them gets its
// inputs in one partition, claims nothing of its output, and has nothing pushed through it.
type Node interface {
	Inputs() []Node
	// Columns lists the output, in order.
	Columns() []*Column
	// WithInputs returns the same operator over other inputs.
	WithInputs(inputs ...Node) (Node, error)
	// String describes the node alone on one line, whose first word is the operator's name.
	String() string
}

// base holds what every built-in node has.
type base struct {
	columns    []*Column
	partitions int
}

// Inputs returns the nodes that feed this one.
func (*base) Inputs() []Node { return nil }

// Columns lists the output, in order.
func (b *base) Columns() []*Column { return b.columns }

func (b *base) partitionCount() int { return b.partitions }

// unary is the base of a node with one input.
type unary struct {
	base
	inputs [1]Node
}

// Inputs returns the nodes that feed this one.
func (u *unary) Inputs() []Node { return u.inputs[:] }

func (u *unary) asUnary() *unary { return u }

// Input returns the node that feeds this one.
func (u *unary) Input() Node { return u.inputs[0] }

// over returns the base of a node that keeps its input's partitions, after checking that it can read exprs.
func over(what string, input Node, exprs ...Expr) (unary, error) {
	if input == nil {
		return unary{}, fmt.Errorf("%s has no input", what)
	}
	u := unary{base{input.Columns(), Partitions(input)}, [1]Node{input}}
	if len(exprs) == 0 {
		return u, nil
	}
	return u, scopeOf(u.columns).check(what, exprs...)
}

// rebuild implements WithInputs for a node with one input.
func rebuild[T any, N interface {
	*T
	Node
	asUnary() *unary
}](n N, inputs []Node, construct func(Node) (N, error)) (Node, error) {
	if len(inputs) != 1 {
		return nil, inputCountError(inputs)
	}
	if !standsFor(inputs[0], n.asUnary().Input()) {
		return asNode(construct(inputs[0]))
	}
	next := N(new(*n))
	next.asUnary().inputs[0] = inputs[0]
	return next, nil
}

func inputCountError(inputs []Node) error {
	return fmt.Errorf("the node takes 1 input, not %d", len(inputs))
}

// standsFor reports whether a new input has the columns and the partitions of an old one. A node's checks read
// nothing else of it, and need not be made again.
func standsFor(input, old Node) bool {
	return input != nil && slices.Equal(input.Columns(), old.Columns()) && Partitions(input) == Partitions(old)
}

func asNode[N Node](n N, err error) (Node, error) {
	if err != nil {
		return nil, err
	}
	return n, nil
}

// Partitions returns the number of partitions that a physical node produces.
// A node from another module has as many as its first input or, if it is a leaf, as it claims as a [Deriver], or one.
func Partitions(n Node) int {
	if b, ok := n.(interface{ partitionCount() int }); ok {
		return b.partitionCount()
	}
	if inputs := n.Inputs(); len(inputs) > 0 {
		return Partitions(inputs[0])
	}
	d, ok := n.(Deriver)
	if !ok {
		return 1
	}
	claimed := d.Properties(nil)
	if len(claimed.Partitionings) > 0 && claimed.Partitionings[0].Layout != nil {
		return claimed.Partitionings[0].Layout.Partitions()
	}
	return max(len(claimed.Empty), 1)
}

// Schema returns the Arrow schema of a node's output. Columns that share a name are qualified.
func Schema(n Node) *arrow.Schema {
	uses := map[string]int{}
	for _, c := range n.Columns() {
		uses[c.name]++
	}
	fields := make([]arrow.Field, len(n.Columns()))
	for i, c := range n.Columns() {
		fields[i] = arrow.Field{Name: c.name, Type: c.typ, Nullable: true}
		if uses[c.name] > 1 && c.qualifier != "" {
			fields[i].Name = c.qualifier + "." + c.name
		}
	}
	return arrow.NewSchema(fields, nil)
}

// scope is the set of columns that a node's expressions may read.
type scope struct {
	columns []*Column
	index   map[*Column]int // nil while there are few
}

// fewColumns is the most columns for which searching a list is quicker than building a map.
const fewColumns = 64

func scopeOf(columns []*Column) scope {
	s := scope{columns: columns}
	if len(columns) > fewColumns {
		s.index = make(map[*Column]int, len(columns))
		for i, c := range columns {
			s.index[c] = i
		}
	}
	return s
}

// find returns the position of a column, or -1.
func (s scope) find(c *Column) int {
	if s.index == nil {
		return slices.Index(s.columns, c)
	}
	if i, ok := s.index[c]; ok {
		return i
	}
	return -1
}

func (s scope) has(c *Column) bool { return s.find(c) >= 0 }

// with adds the columns that e reads.
func (s scope) with(e Expr) scope {
	switch e := e.(type) {
	case *Call:
		for _, arg := range e.args {
			s = s.with(arg)
		}
	case *Column:
		if s.has(e) {
			break
		}
		if s.columns = append(s.columns, e); s.index == nil {
			return scopeOf(s.columns)
		}
		s.index[e] = len(s.columns) - 1
	}
	return s
}

// lacks returns a column that e reads and that is not in the scope, or nil.
func (s scope) lacks(e Expr) *Column {
	switch e := e.(type) {
	case *Call:
		for _, arg := range e.args {
			if c := s.lacks(arg); c != nil {
				return c
			}
		}
	case *Column:
		if !s.has(e) {
			return e
		}
	}
	return nil
}

// repeated returns a column that is listed twice, or nil.
func (s scope) repeated() *Column {
	if len(s.index) == len(s.columns) {
		return nil
	}
	for i, c := range s.columns {
		if s.find(c) != i {
			return c
		}
	}
	return nil
}

// check is reads for a node other than Filter and Project, above which an exchange could change partition_id().
func (s scope) check(what string, exprs ...Expr) error {
	if err := s.reads(what, exprs...); err != nil {
		return err
	}
	if usesPartitionID(exprs) {
		return fmt.Errorf("%s cannot use partition_id(): give it a name with project first", what)
	}
	return nil
}

func (s scope) reads(what string, exprs ...Expr) error {
	if err := present(exprs); err != nil {
		return fmt.Errorf("%s: %w", what, err)
	}
	for _, e := range exprs {
		if c := s.lacks(e); c != nil {
			return fmt.Errorf("%s reads column %v, which its input does not have", what, c)
		}
	}
	return nil
}

// define checks that a node's output has no column twice, and that those it computes are not its input's.
func (s scope) define(columns []*Column, passes func(i int) bool) error {
	twice := scopeOf(columns).repeated()
	for i, c := range columns {
		if c == nil || c.typ == nil {
			return errors.New("an output column is missing")
		}
		if c == twice || s.has(c) && !passes(i) {
			return fmt.Errorf("column %v is defined twice: give the second a new column", c)
		}
	}
	return nil
}

func usesPartitionID(exprs []Expr) bool {
	return slices.ContainsFunc(exprs, func(e Expr) bool {
		if !IsVolatile(e) {
			return false
		}
		for part := range WalkExpr(e) {
			if c, ok := part.(*Call); ok && c.op == OpPartitionID {
				return true
			}
		}
		return false
	})
}

// checkPartitionID allows partition_id() only where the optimizer has no say in where rows are.
func checkPartitionID(input Node, exprs ...Expr) error {
	if !usesPartitionID(exprs) {
		return nil
	}
	for {
		switch n := input.(type) {
		case *Scan, *Repartition, *Exchange, *Empty:
			return nil
		case *Filter, *Project:
			input = n.Inputs()[0]
		default:
			return errors.New("partition_id() is allowed only after scan or repartition, with only filter and project between")
		}
	}
}

package eval

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A node is one distinct part of the expressions: a column, a constant, or a call.
type node struct {
	id   uint32
	typ  arrow.DataType
	uses int // a node with several keeps its value for the rest of the frame

	column   int         // position in the batch, or -1
	constant arrow.Array // one row

	op   plan.Op
	args []*node
	expr plan.Expr // for messages
	// A call has one of these three.
	kernel kernel
	test   test
	steer  func(*frame, *node) (arrow.Array, error) // decides which rows each argument sees
}

// A kernel computes a call from its evaluated arguments.
type kernel func(c *call) (arrow.Array, error)

// A test keeps, in place, the rows at which a strict condition equals want. No argument is null at any of them.
type test func(args []arrow.Array, rows []int32, want bool) ([]int32, error)

type compiler struct {
	positions map[*plan.Column]int
	seen      map[plan.Expr]*node
	distinct  map[identity]*node
	nodes     uint32
}

// identity is equal for expressions that always have equal values.
type identity struct {
	op       plan.Op
	function *plan.Function
	typ      string
	args     string
	value    layout.Value
}

func newCompiler(input []*plan.Column) *compiler {
	c := &compiler{positions: make(map[*plan.Column]int, len(input)), seen: map[plan.Expr]*node{}, distinct: map[identity]*node{}}
	for i, col := range input {
		c.positions[col] = i
	}
	return c
}

func (c *compiler) newNode(t arrow.DataType) *node {
	c.nodes++
	return &node{id: c.nodes, typ: t, column: -1}
}

// use counts the uses of every node below the roots.
func use(nodes []*node) {
	for _, n := range nodes {
		if n.uses++; n.uses == 1 {
			use(n.args)
		}
	}
}

func (c *compiler) compileAll(exprs []plan.Expr) (_ []*node, err error) {
	return slice.TryMap(exprs, c.compile)
}

func (c *compiler) compile(e plan.Expr) (n *node, err error) {
	if n, ok := c.seen[e]; ok {
		return n, nil
	}
	switch e := e.(type) {
	case *plan.Column:
		position, ok := c.positions[e]
		if !ok {
			return nil, fmt.Errorf("column %v is not available here", e)
		}
		n = c.newNode(e.Type())
		n.column = position
	case *plan.Literal:
		n, err = c.literal(e.Value(), e.Type())
	case *plan.Call:
		n, err = c.call(e)
	default:
		return nil, fmt.Errorf("cannot evaluate %v", e)
	}
	if err == nil && !plan.IsVolatile(e) {
		c.seen[e] = n
	}
	return n, err
}

func (c *compiler) literal(v layout.Value, t arrow.DataType) (_ *node, err error) {
	id := identity{typ: plan.TypeName(t), value: v}
	if n, ok := c.distinct[id]; ok {
		return n, nil
	}
	n := c.newNode(t)
	if n.constant, err = ArrayOf(heap, t, []layout.Value{v}); err != nil {
		return nil, err
	}
	c.distinct[id] = n
	return n, nil
}

// heap holds a program's constants, so that a program needs no closing.
var heap = memory.NewGoAllocator()

func (c *compiler) call(e *plan.Call) (*node, error) {
	args, err := c.compileAll(e.Args())
	if err != nil {
		return nil, err
	}
	ids := make([]byte, 0, 4*len(args))
	for _, arg := range args {
		ids = binary.LittleEndian.AppendUint32(ids, arg.id)
	}
	id := identity{op: e.Op(), function: e.Function(), typ: plan.TypeName(e.Type()), args: string(ids)}
	if n, ok := c.distinct[id]; ok {
		return n, nil
	}
	n := c.newNode(e.Type())
	n.op, n.args, n.expr = e.Op(), args, e
	if err := c.bind(n); err != nil {
		return nil, err
	}
	if !plan.IsVolatile(e) {
		fold(n)
		c.distinct[id] = n
	}
	return n, nil
}

// fold computes a call of constants now. One that fails is left to fail if a row ever reaches it.
func fold(n *node) {
	for _, arg := range n.args {
		if arg.constant == nil {
			return
		}
	}
	f := newFrame(Env{Allocator: heap}, nil, 1)
	defer f.release()
	if arr, err := f.value(n); err == nil {
		*n = node{id: n.id, typ: n.typ, column: -1, constant: arr}
	}
}

// bind chooses how a call is computed.
func (c *compiler) bind(n *node) (err error) {
	switch n.op {
	case plan.OpAdd, plan.OpSubtract, plan.OpMultiply, plan.OpDivide, plan.OpModulo, plan.OpQuotient,
		plan.OpNegate, plan.OpAbs, plan.OpRound, plan.OpFloor, plan.OpCeil:
		n.kernel = arithmetic(n)
	case plan.OpEqual, plan.OpNotEqual, plan.OpLess, plan.OpLessEqual, plan.OpGreater, plan.OpGreaterEqual:
		n.test = comparison(n.op, n.args[0].typ, n.args[1].typ)
	case plan.OpNotDistinct:
		n.kernel = notDistinct(comparison(plan.OpEqual, n.args[0].typ, n.args[1].typ))
	case "nullif":
		n.kernel = nullIf(comparison(plan.OpEqual, n.typ, n.typ))
	case plan.OpIn:
		return c.bindIn(n)
	case plan.OpAnd, plan.OpOr:
		n.steer = connective
	case plan.OpCase:
		n.steer = choose
	case plan.OpCoalesce:
		n.steer = coalesce
	case "regexp_matches":
		n.test = new(patterns).matches
	case "regexp_replace":
		n.kernel = new(patterns).replace
	case "regexp_extract":
		n.kernel = new(patterns).extract
	case "regexp_extract_all":
		n.kernel = new(patterns).extractAll
	case "regexp_split_to_array":
		n.kernel = new(patterns).split
	case plan.OpPartitionID:
		n.steer = partitionID
	case plan.OpFunction:
		n.steer = callFunction
	default:
		if n.kernel, n.test = kernels[n.op], tests[n.op]; timeParts[n.op] != nil {
			n.kernel = timePart(n.op)
		}
	}
	if n.kernel == nil && n.test == nil && n.steer == nil {
		return fmt.Errorf("cannot evaluate %v", n.expr)
	}
	return nil
}

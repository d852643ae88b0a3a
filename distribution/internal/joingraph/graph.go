package joingraph

import (
	"cmp"
	"math"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Graph is a region whose conditions are sorted by the inputs that they read. It is the same however the joins were
// written, so whatever searches it makes the same choices.
type Graph struct {
	*Region
	Classes []*Class

	predicates   []*Predicate
	columns      map[*plan.Column]*Column
	values       [][]*Value // by their first input
	core         Set
	neighbors    []Set
	matches      map[matchKey]match
	combinations map[columnsKey]float64
}

// A Column is one that an input gives.
type Column struct {
	*plan.Column
	Input, Position int
	width           float64
	output          bool
	computed        bool // a value is computed from it
	value           *Value
	until           Set // nil, or the inputs of the conditions that read it, other than the equalities of its class
}

// A Value is an expression on which inputs are joined or laid out.
type Value struct {
	Expr   plan.Expr
	Inputs Set
	Class  *Class
	// Distinct counts its values in its input, Hot is the share of the most frequent, and Span is 0 or how many
	// integers lie from the least to the greatest.
	Distinct, Hot, Span float64

	columns []*Column
	rank    int // among the members of its class
}

// A Class is a value alone, or values of several core inputs that = makes equal, directly or through each other.
// Any two of those may be joined, and any one stands for the rest once they are.
type Class struct {
	ID      int
	Members []*Value
	// Inputs are those that have a member, or that are joined to one.
	Inputs Set
}

// A Predicate is any other condition of an inner join or a filter.
type Predicate struct {
	Expr        plan.Expr
	order       int // among the predicates, from the first that the written plan tests
	inputs      Set // those that it reads, and those that guard it
	key         Key // its sides are nil unless it is an equality
	selectivity float64
}

// A Key is an equality between the two sides of a join.
type Key struct {
	Left, Right *Value
	NullsMatch  bool
}

// attachment is what the graph knows of an attached input's join.
type attachment struct {
	keys   []Key
	needs  Set // the inputs that it reads, apart from keys for which any member of a class will do
	match  match
	growth float64            // the rows that it gives for each left row
	joined *estimate.Relation // the input's columns as they are after its join
}

// New sorts the region's inputs, largest first, and returns its graph.
func New(r *Region) *Graph {
	written := slices.Clone(r.Inputs)
	slices.SortStableFunc(r.Inputs, func(x, y *Input) int {
		if c := cmp.Compare(y.Estimate.Rows, x.Estimate.Rows); c != 0 {
			return c
		}
		return cmp.Compare(x.Name(), y.Name())
	})
	g := &Graph{Region: r, columns: map[*plan.Column]*Column{}, values: make([][]*Value, len(r.Inputs))}
	g.core, g.matches, g.combinations = g.newSet(), map[matchKey]match{}, map[columnsKey]float64{}
	for i, input := range r.Inputs {
		for position, c := range input.columns() {
			g.columns[c] = &Column{Column: c, Input: i, Position: position, width: 1}
			if c != input.Spec.Mark {
				g.columns[c].width = input.Estimate.Width([]*plan.Column{c})
			}
		}
		if g.neighbors = append(g.neighbors, g.newSet()); input.Spec.Kind == plan.Inner {
			g.core.add(i)
		}
	}
	for _, p := range r.Output {
		for _, c := range g.ColumnsOf(p.Expr) {
			c.output = true
		}
	}
	var rest []condition
	for _, c := range r.conditions {
		if !g.equate(c) {
			rest = append(rest, c)
		}
	}
	g.sortClasses()
	for _, c := range rest {
		g.addPredicate(c)
	}
	for i, input := range r.Inputs {
		if !g.core.Has(i) {
			g.addAttached(i, input)
		}
	}
	g.estimate(written)
	return g
}

// Name is how people know the input: by its first table.
func (i *Input) Name() string {
	node := i.Node
	for len(node.Inputs()) > 0 {
		node = node.Inputs()[0]
	}
	if scan, ok := node.(*plan.Scan); ok {
		return scan.Alias()
	}
	return inspect.Name(node)
}

func (g *Graph) newSet() Set { return newSet(len(g.Inputs)) }

// ColumnsOf lists the columns that expressions over the inputs read.
func (g *Graph) ColumnsOf(exprs ...plan.Expr) []*Column {
	var columns []*Column
	for _, c := range plan.ColumnsOf(exprs...) {
		columns = append(columns, g.columns[c])
	}
	return columns
}

// InputsOf returns the inputs that give the columns.
func (g *Graph) InputsOf(columns []*Column) Set {
	inputs := g.newSet()
	for _, c := range columns {
		inputs.add(c.Input)
	}
	return inputs
}

// ValuesOf lists the values that read one input alone.
func (g *Graph) ValuesOf(input int) []*Value {
	return slices.DeleteFunc(slices.Clone(g.values[input]), func(v *Value) bool { return v.Inputs.Len() != 1 })
}

// ValueOf returns the value of an expression over the inputs. A new one is in a class of its own.
func (g *Graph) ValueOf(e plan.Expr) *Value {
	if c, ok := e.(*plan.Column); ok && g.columns[c].value != nil {
		return g.columns[c].value
	}
	v := &Value{Expr: e, columns: g.ColumnsOf(e), Distinct: math.Inf(1)}
	v.Inputs = g.InputsOf(v.columns)
	first := max(v.Inputs.First(), 0)
	if i := slices.IndexFunc(g.values[first], func(known *Value) bool { return plan.Equal(known.Expr, e) }); i >= 0 {
		return g.values[first][i]
	}
	v.Class = &Class{ID: len(g.Classes), Members: []*Value{v}, Inputs: slices.Clone(v.Inputs)}
	g.values[first], g.Classes = append(g.values[first], v), append(g.Classes, v.Class)
	if input := g.Inputs[first]; v.Inputs.Len() == 1 && !slices.Contains(v.columns, g.columns[input.Spec.Mark]) {
		v.Distinct, v.Hot, v.Span = Statistics(input.Estimate, e)
	}
	if c, ok := e.(*plan.Column); ok {
		g.columns[c].value = v
		return v
	}
	for _, c := range v.columns {
		c.computed = true
	}
	return v
}

// equate puts the sides of an equality in one class. It does not if that would give an input two members, whose
// equality no join would then test.
func (g *Graph) equate(c condition) bool {
	k, ok := asEquality(c)
	if !ok || k.NullsMatch {
		return false
	}
	left, right := g.ValueOf(k.Left), g.ValueOf(k.Right)
	x, y := left.Class, right.Class
	if x == y {
		return len(x.Members) > 1 && left != right
	}
	if left.Inputs.Len() != 1 || right.Inputs.Len() != 1 || !x.Inputs.Within(g.core) || !y.Inputs.Within(g.core) || x.Inputs.Meets(y.Inputs) {
		return false
	}
	for _, v := range y.Members {
		v.Class = x
	}
	x.Members, y.Members = append(x.Members, y.Members...), nil
	x.Inputs.addAll(y.Inputs)
	return true
}

// sortClasses puts first in each class the member to keep after a join: one that is output anyway, if there is any.
func (g *Graph) sortClasses() {
	place := func(v *Value) (hidden, input, position int) {
		if len(v.columns) == 0 {
			return 0, 0, 0
		}
		if c := v.columns[0]; !c.output {
			hidden = 1
		}
		return hidden, v.columns[0].Input, v.columns[0].Position
	}
	before := func(v, w *Value) int {
		h, i, p := place(v)
		k, j, q := place(w)
		return cmp.Or(cmp.Compare(h, k), cmp.Compare(i, j), cmp.Compare(p, q))
	}
	g.Classes = slices.DeleteFunc(g.Classes, func(c *Class) bool { return c.Members == nil })
	for _, c := range g.Classes {
		slices.SortFunc(c.Members, before)
		g.connect(c.Inputs)
	}
	slices.SortStableFunc(g.Classes, func(x, y *Class) int { return before(x.Members[0], y.Members[0]) })
	for id, c := range g.Classes {
		c.ID = id
		for rank, v := range c.Members {
			v.rank = rank
		}
	}
}

func (g *Graph) connect(inputs Set) {
	for i := range inputs.All() {
		g.neighbors[i].addAll(inputs)
	}
}

func (g *Graph) keepUntil(columns []*Column, inputs Set) {
	for _, c := range columns {
		if c.until == nil {
			c.until = g.newSet()
		}
		c.until.addAll(inputs)
	}
}

func (g *Graph) addPredicate(c condition) {
	columns := g.ColumnsOf(c.Expr)
	p := &Predicate{Expr: c.Expr, order: len(g.predicates), inputs: g.InputsOf(columns)}
	if len(columns) == 0 {
		p.inputs.add(g.core.First())
	}
	if k, ok := asEquality(c); ok {
		if left, right := g.ValueOf(k.Left), g.ValueOf(k.Right); len(left.columns) > 0 && len(right.columns) > 0 {
			p.key = Key{left, right, k.NullsMatch}
			left.Class.Inputs.addAll(p.inputs)
			right.Class.Inputs.addAll(p.inputs)
		}
	}
	g.connect(p.inputs)
	for _, guard := range c.guards {
		p.inputs.add(slices.Index(g.Inputs, guard))
	}
	g.keepUntil(columns, p.inputs)
	g.predicates = append(g.predicates, p)
}

func (g *Graph) addAttached(i int, input *Input) {
	read := plan.Conjuncts(input.Spec.Residual)
	linked := g.newSet()
	for _, k := range input.Spec.Keys {
		key := Key{g.ValueOf(k.Left), g.ValueOf(k.Right), k.NullsMatch}
		input.keys, read = append(input.keys, key), append(read, k.Right)
		if key.Left.Class.Inputs.add(i); len(key.Left.Class.Members) == 1 {
			read = append(read, k.Left)
		}
		for _, v := range key.Left.Class.Members {
			linked.addAll(v.Inputs)
		}
	}
	columns := g.ColumnsOf(read...)
	input.needs = g.InputsOf(columns)
	input.needs.add(i)
	g.keepUntil(columns, input.needs)
	if linked.addAll(input.needs); linked.Len() == 1 {
		linked.addAll(g.core) // it reads nothing of its left side, so it may go anywhere
	}
	for _, k := range input.keys {
		k.Right.Class.Inputs.addAll(linked)
	}
	g.connect(input.needs)
	g.neighbors[i].addAll(linked)
	for other := range linked.All() {
		g.neighbors[other].add(i)
	}
}

// Has reports whether a column is a member.
func (c *Class) Has(column *Column) bool { return column.value != nil && column.value.Class == c }

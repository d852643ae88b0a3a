package plan

import (
	"errors"
	"slices"
)

// Window appends columns computed over the rows that share its partition keys. Each measure has its own [Frame].
// By default that runs from the first such row to the last that ties with the current one, so with no order it is all of them.
//
// In a physical plan its input arrives with each set of partition keys in one unbroken run, sorted by the
// order keys, and the rows keep their order.
type Window struct {
	unary
	partitionBy []Expr
	orderBy     []SortKey
	measures    []Measure
}

// NewWindow returns a window.
func NewWindow(input Node, partitionBy []Expr, orderBy []SortKey, measures ...Measure) (*Window, error) {
	u, err := over("window", input, slices.Concat(partitionBy, sortExprs(orderBy))...)
	if err != nil {
		return nil, err
	}
	for _, m := range measures {
		if err := errors.Join(m.check(), m.Frame.check(orderBy)); err != nil {
			return nil, err
		}
	}
	if slices.ContainsFunc(slices.Concat(partitionBy, sortExprs(orderBy)), IsVolatile) {
		return nil, errors.New("a window's keys must be fixed by the row: give a volatile one a name with project first")
	}
	in := scopeOf(u.columns)
	added, err := readMeasures(in, measures)
	if err != nil {
		return nil, err
	}
	u.columns = slices.Concat(u.columns, added)
	w := &Window{u, slices.Clone(partitionBy), slices.Clone(orderBy), slices.Clone(measures)}
	return w, in.define(added, func(int) bool { return false })
}

// PartitionBy returns the keys that set a row's peers.
func (w *Window) PartitionBy() []Expr { return w.partitionBy }

// OrderBy returns the order among a row's peers.
func (w *Window) OrderBy() []SortKey { return w.orderBy }

// Measures returns the appended columns.
func (w *Window) Measures() []Measure { return w.measures }

// WithInputs implements [Node].
func (w *Window) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(w, inputs, func(input Node) (*Window, error) { return NewWindow(input, w.partitionBy, w.orderBy, w.measures...) })
}

func (w *Window) String() string {
	text := "Window " + join(w.measures)
	if len(w.partitionBy) > 0 {
		text += " partition by " + join(w.partitionBy)
	}
	if len(w.orderBy) > 0 {
		text += " order by " + join(w.orderBy)
	}
	return text
}

// Package check tests claims about a partition's rows against the rows: where their keys belong,
// their order, and which columns have no nulls.
package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// A Checker holds the claims about all partitions of a table or a node. It is safe for concurrent use.
type Checker struct {
	ordinals []int
	schema   *arrow.Schema
	notNull  []int // positions in a batch
	layouts  []*placement
	order    *sorting
	empty    []bool
}

// Table returns the checker of what a table declares.
func Table(table *plan.Table) (*Checker, error) {
	orderKeys, _ := plan.SplitSortKeys(table.Order())
	claims := plan.Properties{Order: table.Order()}
	if p := table.Partitioning(); constrains(p.Layout) {
		claims.Partitionings = append(claims.Partitionings, p)
		orderKeys = append(orderKeys, p.Keys...)
	}
	needed := plan.ColumnsOf(orderKeys...)

	var ordinals, notNull []int
	var columns []*plan.Column
	var fields []arrow.Field
	for i, col := range table.Columns() {
		field := table.Schema().Field(i)
		if !field.Nullable {
			notNull = append(notNull, len(columns))
		} else if !slices.Contains(needed, col) {
			continue
		}
		ordinals, columns, fields = append(ordinals, i), append(columns, col), append(fields, field)
	}
	c, err := Node(columns, claims, nil)
	if err != nil {
		return nil, err
	}
	c.ordinals, c.notNull, c.schema = ordinals, notNull, arrow.NewSchema(fields, nil)
	return c, nil
}

// Node returns the checker of claims about batches of the given columns. For a sampled layout,
// sampled gives the points that were chosen, once there are rows.
func Node(columns []*plan.Column, claims plan.Properties, sampled func(plan.Partitioning) []arrow.Array) (*Checker, error) {
	c := &Checker{empty: claims.Empty}
	for _, p := range claims.Partitionings {
		if !constrains(p.Layout) {
			continue
		}
		placed, err := newPlacement(p, columns, sampled)
		if err != nil {
			return nil, err
		}
		c.layouts = append(c.layouts, placed)
	}
	if len(claims.Order) > 0 {
		exprs, ordering := plan.SplitSortKeys(claims.Order)
		program, err := eval.Compile(exprs, columns)
		if err != nil {
			return nil, err
		}
		c.order = &sorting{claims.Order, ordering, program}
	}
	return c, nil
}

// constrains reports whether any row could break a layout.
func constrains(l layout.Layout) bool {
	return layout.WithoutBounds(l) != l || l.Keys() > 0 && l.Partitions() > 1
}

// Columns returns the positions in the table of the columns that Check needs.
func (c *Checker) Columns() []int { return c.ordinals }

// Schema describes those columns.
func (c *Checker) Schema() *arrow.Schema { return c.schema }

// Trivial reports whether no row could break the claims.
func (c *Checker) Trivial() bool {
	return len(c.notNull) == 0 && len(c.layouts) == 0 && c.order == nil && !slices.Contains(c.empty, true)
}

// A Partition checks the batches of one partition, in order. It holds nothing that needs releasing.
type Partition struct {
	checker *Checker
	env     eval.Env
	tests   []func(keys []arrow.Array) error // one for each layout
	last    []arrow.Array                    // the order keys of the last row seen
}

// Partition starts to check a partition.
func (c *Checker) Partition(mem memory.Allocator, partition int) (*Partition, error) {
	p := &Partition{checker: c, env: eval.Env{Allocator: mem, Partition: partition}}
	for _, placed := range c.layouts {
		test, err := placed.tester(partition)
		if err != nil {
			return nil, err
		}
		p.tests = append(p.tests, test)
	}
	return p, nil
}

// Check returns an error that describes a row which breaks a claim, if the batch has one.
func (p *Partition) Check(batch arrow.RecordBatch) error {
	c := p.checker
	if batch.NumRows() == 0 {
		return nil
	}
	if p.env.Partition < len(c.empty) && c.empty[p.env.Partition] {
		return errEmpty(p.env.Partition)
	}
	for _, i := range c.notNull {
		if keys.ValidityOf(batch.Column(i)).HasNulls() {
			return fmt.Errorf("column %s is declared not null, but holds a null", plan.NewColumn("", c.schema.Field(i).Name, arrow.Null))
		}
	}
	for i, placed := range c.layouts {
		if err := p.withKeys(placed.program, batch, p.tests[i]); err != nil {
			return err
		}
	}
	if c.order == nil {
		return nil
	}
	return p.withKeys(c.order.program, batch, p.checkOrder)
}

func errEmpty(partition int) error {
	return fmt.Errorf("partition %d is declared empty, but has rows", partition)
}

func (p *Partition) withKeys(program *eval.Program, batch arrow.RecordBatch, test func([]arrow.Array) error) error {
	cols, err := program.Eval(p.env, batch)
	if err != nil {
		return err
	}
	defer column.Release(cols)
	return test(cols)
}

type sorting struct {
	keys     []plan.SortKey
	ordering layout.Ordering
	program  *eval.Program
}

func (p *Partition) checkOrder(cols []arrow.Array) error {
	order := p.checker.order
	if p.last != nil {
		compare, err := keys.NewComparator(p.last, cols, order.ordering)
		if err != nil {
			return err
		}
		if compare(0, 0) > 0 {
			return p.outOfOrder(keyText(p.last, 0), keyText(cols, 0))
		}
	}
	rows, err := keys.SortedRows(cols, order.ordering)
	if err != nil {
		return err
	}
	if rows < cols[0].Len() {
		return p.outOfOrder(keyText(cols, rows-1), keyText(cols, rows))
	}
	p.last = p.last[:0]
	for _, col := range cols {
		p.last = append(p.last, column.Take(memory.NewGoAllocator(), col, []int32{int32(rows - 1)}))
	}
	return nil
}

func (p *Partition) outOfOrder(before, after string) error {
	names := slice.Map(p.checker.order.keys, plan.SortKey.String)
	return fmt.Errorf("partition %d is not sorted by (%s): %s comes after %s", p.env.Partition, strings.Join(names, ", "), after, before)
}

// keyText spells one row's key, cutting long values short.
func keyText(cols []arrow.Array, row int) string {
	parts := make([]string, len(cols))
	for i, col := range cols {
		text := eval.Text(col, row)
		if !arrow.IsNested(col.DataType().ID()) {
			text = eval.ValueAt(col, row).String()
		}
		if parts[i] = fmt.Sprintf("%.80s", text); parts[i] != text {
			parts[i] += "…"
		}
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

package check

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// placement is the claim that rows are where a partitioning puts them. It uses plain comparison,
// not the exchange's routers, so that it can catch their faults.
type placement struct {
	plan.Partitioning
	program *eval.Program
	types   []arrow.DataType
	points  []arrow.Array
	fields  []*placement // of a product
	sampled func(plan.Partitioning) []arrow.Array
	// excusing is set for a field of a product, and holds all of the product's keys.
	excusing *[]arrow.Array
}

func newPlacement(p plan.Partitioning, columns []*plan.Column, sampled func(plan.Partitioning) []arrow.Array) (*placement, error) {
	program, err := eval.Compile(p.Keys, columns)
	if err != nil {
		return nil, err
	}
	placed := &placement{Partitioning: p, program: program, types: TypesOf(p.Keys), sampled: sampled}
	if r, ok := p.Layout.(*layout.Range); ok {
		placed.points, err = PointArrays(placed.types, r.Points())
	}
	if fields := p.Fields(); len(fields) > 1 {
		placed.fields, err = slice.TryMap(fields, func(field plan.Partitioning) (*placement, error) { return newPlacement(field, columns, nil) })
	}
	return placed, err
}

// TypesOf returns the type of each expression.
func TypesOf(exprs []plan.Expr) []arrow.DataType {
	return slice.Map(exprs, plan.Expr.Type)
}

// PointArrays returns an array for each key, with a row for each point. They need no releasing.
func PointArrays(types []arrow.DataType, points []layout.Point) ([]arrow.Array, error) {
	arrs, values := make([]arrow.Array, len(types)), make([]layout.Value, len(points))
	for k, t := range types {
		for i, point := range points {
			var ok bool
			if values[i], ok = point[k].As(t); !ok {
				return nil, fmt.Errorf("split point %v does not fit a key of type %s", point, plan.TypeName(t))
			}
		}
		var err error
		if arrs[k], err = eval.ArrayOf(memory.NewGoAllocator(), t, values); err != nil {
			return nil, err
		}
	}
	return arrs, nil
}

// tester returns the test of one partition's keys.
func (p *placement) tester(partition int) (func([]arrow.Array) error, error) {
	switch l := p.Layout.(type) {
	case *layout.Range:
		within, err := p.boundsTester(l, partition)
		return p.byExtremes(l.Ordering(), func(cols []arrow.Array) error {
			if err := p.testRange(cols, p.points, l.Ordering(), partition); err != nil {
				return err
			}
			return within(cols)
		}), err
	case *layout.Sampled:
		return func(cols []arrow.Array) error {
			points := p.sampled(p.Partitioning)
			if points == nil {
				return nil // its exchange saw no row, so these came from elsewhere, with null keys
			}
			return p.testRange(cols, points, l.Ordering(), partition)
		}, nil
	case layout.Hashed:
		return p.hashTester(l, partition), nil
	case *layout.Product:
		return p.productTester(l, partition)
	}
	return nil, fmt.Errorf("rows cannot be checked against %v", p.Partitioning)
}

// byExtremes tests only a batch's least and greatest keys: a range that has both has all between them.
// That fails where one of them may be a stray row, which is excused.
func (p *placement) byExtremes(ordering layout.Ordering, test func([]arrow.Array) error) func([]arrow.Array) error {
	if p.StrayNulls {
		return test
	}
	return func(cols []arrow.Array) error {
		first, last, err := keys.Extremes(cols, ordering)
		if err != nil {
			return err
		}
		ends := make([]arrow.Array, len(cols))
		for i, col := range cols {
			ends[i] = column.Take(memory.NewGoAllocator(), col, []int32{int32(first), int32(last)})
		}
		if test(ends) == nil {
			return nil
		}
		return test(cols) // names the first row at fault
	}
}

// productTester tests each field alone. A stray row is excused from all of them by a null in any.
func (p *placement) productTester(l *layout.Product, partition int) (func([]arrow.Array) error, error) {
	var all []arrow.Array
	tests := make([]func([]arrow.Array) error, len(p.fields))
	for i, shared := range p.fields {
		field := *shared
		field.excusing = &all
		var err error
		if tests[i], err = field.tester(l.Coordinate(partition, i)); err != nil {
			return nil, err
		}
	}
	return func(cols []arrow.Array) error {
		all = cols
		for i, field := range p.fields {
			if err := tests[i](cols[:len(field.Keys)]); err != nil {
				return fmt.Errorf("in field %d of the layout, %w", i+1, err)
			}
			cols = cols[len(field.Keys):]
		}
		return nil
	}, nil
}

func (p *placement) hashTester(l layout.Hashed, partition int) func([]arrow.Array) error {
	var ids []int32
	return func(cols []arrow.Array) error {
		ids = slices.Grow(ids[:0], cols[0].Len())[:cols[0].Len()]
		if err := keys.Locate(l, ids, cols...); err != nil {
			return err
		}
		excused := p.excused(cols)
		for row, id := range ids {
			if int(id) != partition && !excused(row) {
				return p.misplaced(cols, row, partition, int(id))
			}
		}
		return nil
	}
}

// excused returns whether a row may be anywhere.
func (p *placement) excused(cols []arrow.Array) func(row int) bool {
	var nulls []keys.Validity
	if p.excusing != nil {
		cols = *p.excusing
	}
	if p.StrayNulls {
		nulls = slice.Map(cols, keys.ValidityOf)
	}
	return func(row int) bool {
		return slices.ContainsFunc(nulls, func(v keys.Validity) bool { return v.IsNull(row) })
	}
}

func (p *placement) misplaced(cols []arrow.Array, row, found, belongs int) error {
	return fmt.Errorf("a row with key %s is in partition %d, but %v puts it in partition %d", keyText(cols, row), found, p.Partitioning, belongs)
}

func (p *placement) testRange(cols, points []arrow.Array, ordering layout.Ordering, partition int) error {
	compare, err := keys.NewComparator(cols, points, ordering)
	if err != nil {
		return err
	}
	n, excused := points[0].Len(), p.excused(cols)
	for row := range cols[0].Len() {
		inside := partition <= n && (partition == 0 || compare(row, partition-1) >= 0) && (partition == n || compare(row, partition) < 0)
		if inside || excused(row) {
			continue
		}
		belongs := 0
		for belongs < n && compare(row, belongs) >= 0 {
			belongs++
		}
		return p.misplaced(cols, row, partition, belongs)
	}
	return nil
}

func (p *placement) boundsTester(r *layout.Range, partition int) (func([]arrow.Array) error, error) {
	var bounds layout.Bounds
	if r.Bounds() != nil {
		bounds = r.Bounds()[partition]
	}
	ends := []struct {
		at      layout.Point
		outside int // the sign of a comparison with it that fails
		word    string
		arrs    []arrow.Array
	}{{at: bounds.First, outside: -1, word: "start"}, {at: bounds.Last, outside: 1, word: "end"}}
	for i, end := range ends {
		var err error
		if ends[i].arrs, err = PointArrays(p.types[:len(end.at)], []layout.Point{end.at}); err != nil {
			return nil, err
		}
	}
	return func(cols []arrow.Array) error {
		excused := p.excused(cols)
		for row := 0; bounds.Empty && row < cols[0].Len(); row++ {
			if !excused(row) {
				return errEmpty(partition)
			}
		}
		for _, end := range ends {
			if len(end.at) == 0 {
				continue
			}
			compare, err := keys.NewComparator(cols[:len(end.at)], end.arrs, r.Ordering()[:len(end.at)])
			if err != nil {
				return err
			}
			for row := range cols[0].Len() {
				if compare(row, 0)*end.outside > 0 && !excused(row) {
					return fmt.Errorf("a row with key %s is outside the bounds of partition %d, which %s at %v", keyText(cols, row), partition, end.word, end.at)
				}
			}
		}
		return nil
	}, nil
}

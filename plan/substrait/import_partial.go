package substrait

import (
	"maps"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

var errUnfinished = unsupported("a partial aggregate that its final phase does not follow")

// filterPartial puts a filter on a partial aggregate's keys below it, where it does not come between the phases.
func filterPartial(node plan.Node, condition plan.Expr) (plan.Node, error) {
	a, ok := node.(*plan.Aggregate)
	if !ok || len(a.Keys()) == 0 || plan.IsVolatile(condition) || !scalar.ReadsOnly(condition, a.Columns()[:len(a.Keys())]) {
		return nil, errUnfinished
	}
	keys := map[*plan.Column]plan.Expr{}
	for _, key := range a.Keys() {
		keys[key.Column] = key.Expr
	}
	condition, err := plan.Substitute(condition, keys)
	if err != nil {
		return nil, err
	}
	filter, err := plan.NewFilter(a.Input(), condition)
	if err != nil {
		return nil, err
	}
	return a.WithInputs(filter)
}

// unionOfPartials reads a union of like partial aggregates as one partial aggregate of a union.
func (im *importer) unionOfPartials(inputs []relation) (_ relation, err error) {
	first, _ := inputs[0].node.(*plan.Aggregate)
	differ := unsupported("a union of partial aggregates that differ")
	if first == nil {
		return relation{}, differ
	}
	n := len(inputs[0].fields) - len(first.Measures()) // the keys, of which two may be one column in some inputs
	alike := func(x, y plan.Measure) bool { return x.Func == y.Func && len(x.Args) == len(y.Args) && !x.Distinct }
	operands, read := make([]relation, len(inputs)), make([][]plan.Expr, len(inputs))
	for i, input := range inputs {
		a, ok := input.node.(*plan.Aggregate)
		if !ok || !input.partial || n < 0 || len(input.fields) < n || !slices.Equal(input.fields[n:], inspect.MeasureColumns(a.Measures())) ||
			!slices.EqualFunc(a.Measures(), first.Measures(), alike) {
			return relation{}, differ
		}
		keys := a.Columns()[:len(a.Keys())]
		if !maps.Equal(slice.Set(input.fields[:n]), slice.Set(keys)) {
			return relation{}, differ
		}
		for _, field := range input.fields[:n] {
			read[i] = append(read[i], a.Keys()[slices.Index(keys, field)].Expr)
		}
		for _, m := range a.Measures() {
			read[i] = append(read[i], m.Args...)
		}
		if operands[i], err = im.computed(a.Input(), read[i]); err != nil {
			return relation{}, err
		}
	}
	united, err := im.combine(pb.SetRel_SET_OP_UNION_ALL, operands)
	if err != nil {
		return relation{}, err
	}
	keys, args := plan.Keep(united.fields[:n]...), united.exprs()[n:]
	// The sum and the count of an average must still be seen to have one argument.
	for i := 1; i < len(args); i++ {
		if !slices.ContainsFunc(read, func(exprs []plan.Expr) bool { return !plan.Equal(exprs[n+i-1], exprs[n+i]) }) {
			args[i] = args[i-1]
		}
	}
	measures := make([]plan.Measure, len(first.Measures()))
	for i, m := range first.Measures() {
		if measures[i], err = newMeasure(m.Column.Name(), m.Func, m.Function, args[:len(m.Args)]); err != nil {
			return relation{}, err
		}
		args = args[len(m.Args):]
	}
	node, err := plan.NewAggregate(united.node, keys, measures...)
	if err != nil {
		return relation{}, err
	}
	return relation{node: node, fields: node.Columns(), partial: true}, nil
}

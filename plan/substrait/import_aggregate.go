package substrait

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// maxGroupingKeys bounds the keys of several grouping sets, which DataFusion numbers with a bit each.
const maxGroupingKeys = 62

// groupings returns the keys in output order, and the positions among them of each set's.
//
//nolint:staticcheck // Older producers write a set's keys only in the deprecated, inline form.
func (s *scope) groupings(rel *pb.AggregateRel) (keys []plan.Expr, sets [][]int, err error) {
	shared, err := s.expressions("grouping_expressions", rel.GetGroupingExpressions())
	if err != nil {
		return nil, nil, err
	}
	several := len(rel.GetGroupings()) > 1
	// DataFusion lists a key again for each set that has it, and still outputs it once.
	byReference := len(shared) > 0 && (!several || !s.im.fromDataFusion())
	if byReference {
		keys = shared
	}
	for i, grouping := range rel.GetGroupings() {
		var set []int
		members, err := pick(shared, grouping.GetExpressionReferences())
		if len(members) == 0 && err == nil {
			members, err = s.expressions("grouping_expressions", grouping.GetGroupingExpressions())
		}
		if err = cmp.Or(err, s.im.spend(1+len(members))); err != nil {
			return nil, nil, withinItem("groupings", i, err)
		}
		for k, member := range members {
			at := -1
			if byReference && k < len(grouping.GetExpressionReferences()) {
				at = int(grouping.GetExpressionReferences()[k])
			} else if several || byReference {
				at = scalar.Index(keys, member)
			}
			if at < 0 {
				at, keys = len(keys), append(keys, member)
			}
			if set = append(set, at); several && len(keys) > maxGroupingKeys {
				return nil, nil, unsupported(fmt.Sprintf("an aggregate with several grouping sets and over %d keys", maxGroupingKeys))
			}
		}
		sets = append(sets, set)
	}
	if len(sets) == 0 {
		sets = [][]int{nil}
	}
	return keys, sets, nil
}

func (im *importer) aggregate(rel *pb.AggregateRel) (relation, error) {
	input, err := im.relation(rel.GetInput(), keepNone)
	if err != nil {
		return relation{}, within("input", err)
	}
	s := im.scope(input)
	allKeys, sets, err := s.groupings(rel)
	if err != nil {
		return relation{}, err
	}
	var measures []plan.Measure
	var results []plan.Expr
	partial := false
	for i, m := range rel.GetMeasures() {
		measure, output, err := s.aggregateMeasure(m)
		if isPartial := m.GetMeasure().GetPhase() == pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE; i == 0 {
			partial = isPartial
		} else if isPartial != partial && err == nil {
			err = unsupported("an aggregate whose measures are in different phases")
		}
		if err != nil {
			return relation{}, withinItem("measures", i, err)
		}
		measures, results = append(measures, measure), append(results, output)
	}
	if len(sets) > 1 {
		if partial || input.partial {
			return relation{}, unsupported("an aggregate in phases with several grouping sets")
		}
		return im.groupingSets(s.node, allKeys, sets, measures, results)
	}
	outputs := slice.Map(allKeys, func(key plan.Expr) plan.Expr { return null(key.Type()) })
	keys, keyColumns := im.projections(s.node, slice.Pick(allKeys, sets[0]))
	for i, at := range sets[0] {
		outputs[at] = keyColumns[i]
	}
	if input.partial {
		if s.node, keys, err = firstPhaseKeys(s.node, keys); err != nil {
			return relation{}, err
		}
	}
	node, err := im.binder.Aggregate(s.node, keys, measures...)
	if err != nil {
		return relation{}, err
	}
	r, err := im.computed(node, append(outputs, results...))
	r.partial = partial
	return r, err
}

var errPhases = unsupported("a final aggregate that does not simply finish the partial one below it")

// firstPhaseKeys returns the input and keys of a partial aggregate, so that it and its final phase become one.
func firstPhaseKeys(node plan.Node, keys []plan.Projection) (plan.Node, []plan.Projection, error) {
	partial, ok := node.(*plan.Aggregate)
	if !ok || !slices.EqualFunc(keys, partial.Keys(), func(last, first plan.Projection) bool { return last.Column == first.Column }) {
		return nil, nil, errPhases
	}
	return partial.Input(), partial.Keys(), nil
}

// firstPhaseArgs returns the arguments of the partial measures that a final f merges: f itself, or the states
// that the function table gives it. Several of those come as a struct, as an average's sum and count do.
func firstPhaseArgs(node plan.Node, f plan.MeasureFunc, args []plan.Expr) ([]plan.Expr, error) {
	partial, ok := node.(*plan.Aggregate)
	if !ok || len(args) != 1 {
		return nil, errPhases
	}
	states := function.MeasureNamed(f).Partials
	if packed, ok := args[0].(*plan.Call); ok && packed.Op() == plan.OpStruct {
		args = nil
		for pair := range slices.Chunk(packed.Args(), 2) {
			args = append(args, pair[1])
		}
	}
	var first []plan.Expr
	for i, arg := range args {
		at := slices.IndexFunc(partial.Measures(), func(m plan.Measure) bool {
			isState := len(args) == len(states) && string(m.Func) == states[i] || len(args) == 1 && m.Func == f
			return m.Column == arg && isState && !m.Distinct && (i == 0 || slices.EqualFunc(m.Args, first, plan.Equal))
		})
		if at < 0 {
			return nil, errPhases
		}
		first = partial.Measures()[at].Args
	}
	return first, nil
}

// aggregateMeasure also returns the expression that gives the output from the measure's column.
func (s *scope) aggregateMeasure(m *pb.AggregateRel_Measure) (plan.Measure, plan.Expr, error) {
	call := m.GetMeasure()
	if call == nil {
		return plan.Measure{}, nil, errors.New("the measure is missing")
	}
	c, err := s.measureCall(call)
	if err != nil {
		return plan.Measure{}, nil, err
	}
	switch phase := call.GetPhase(); {
	case s.partial && phase == pb.AggregationPhase_AGGREGATION_PHASE_INTERMEDIATE_TO_RESULT && m.GetFilter() == nil && !c.distinct:
		c.args, err = firstPhaseArgs(s.node, c.function, c.args)
	case s.partial:
		err = errPhases
	case phase == pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_INTERMEDIATE:
		c.partial = true
	case !isWhole(phase):
		err = unsupported("the phase " + phase.String() + " with no partial aggregate below it")
	}
	if err == nil && function.MeasureNamed(c.function).Ordered {
		c.order, err = s.sortKeys(call.GetSorts())
	} else if err == nil && len(call.GetSorts()) > 0 && function.MeasureNamed(c.function).Typing == function.Quantile {
		err = unsupported("a quantile with a sort")
	}
	if err == nil && m.GetFilter() != nil {
		var condition plan.Expr
		if condition, err = s.expression(m.GetFilter()); err == nil {
			// Aggregates skip nulls, so a row that fails the filter is given one.
			c.args = append(c.args, integer(1))[:max(len(c.args), 1)]
			c.args[0], err = plan.NewCall(plan.OpCase, condition, c.args[0])
		}
		err = within("filter", err)
	}
	if err != nil {
		return plan.Measure{}, nil, err
	}
	return s.im.measure(c)
}

func isWhole(phase pb.AggregationPhase) bool {
	return phase == pb.AggregationPhase_AGGREGATION_PHASE_UNSPECIFIED || phase == pb.AggregationPhase_AGGREGATION_PHASE_INITIAL_TO_RESULT
}

type measureMessage interface {
	callMessage
	GetInvocation() pb.AggregateFunction_AggregationInvocation
	GetPhase() pb.AggregationPhase
}

type measureCall struct {
	invocation
	function          plan.MeasureFunc
	own               *plan.Function
	order             []plan.SortKey
	distinct, partial bool
}

func (s *scope) measureCall(m measureMessage) (c measureCall, err error) {
	if c.invocation, err = s.invocation(m); err != nil {
		return c, err
	}
	// Newer plans give the distribution as an argument. An exact median also answers for an approximate one.
	c.enums = slices.DeleteFunc(c.enums, func(enum string) bool {
		distribution := slices.Contains(behaviours["distribution"], enum)
		if distribution {
			c.options = map[string]string{"distribution": enum}
		}
		return distribution || c.name == "median" && (enum == "EXACT" || enum == "APPROXIMATE")
	})
	f := function.SubstraitMeasure(c.name, c.options)
	if c.urn == ownURN {
		f = function.MeasureNamed(c.name)
	}
	if c.urn == plannerURN || f == nil {
		at := slices.IndexFunc(s.im.catalog.Functions, func(own *plan.Function) bool { return own.State != nil && strings.EqualFold(own.Name, c.name) })
		if f = nil; at >= 0 {
			c.own = s.im.catalog.Functions[at]
			f = &function.Measure{Name: function.OwnAggregate + c.own.Name}
		}
	}
	if f == nil {
		return c, unsupported("the aggregate or window function " + c.quotedName())
	}
	c.function, c.distinct = plan.MeasureFunc(f.Name), m.GetInvocation() == pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT
	if m.GetInvocation() > pb.AggregateFunction_AGGREGATION_INVOCATION_DISTINCT || m.GetInvocation() < 0 {
		return c, unsupported("the invocation " + m.GetInvocation().String())
	}
	return c, c.checkPlain()
}

func (im *importer) measure(c measureCall) (plan.Measure, plan.Expr, error) {
	if c.function == plan.Count && len(c.args) == 1 && !c.distinct && !c.partial {
		if l, ok := c.args[0].(*plan.Literal); ok && l.Value().Kind() != layout.KindNull {
			c.args = nil
		}
	}
	m, err := newMeasure(im.name(strings.TrimPrefix(string(c.function), function.OwnAggregate)), c.function, c.own, c.args)
	if err != nil {
		return m, nil, err
	}
	m.Distinct = c.distinct
	if m, err = m.OrderedBy(c.order...); err != nil {
		return m, nil, err
	}
	output := plan.Expr(m.Column)
	if c.partial {
		return m, output, nil
	}
	if c.name == "sum0" {
		if output, err = plan.NewCall(plan.OpCoalesce, output, integer(0)); err != nil {
			return m, nil, err
		}
	}
	output, err = im.asOutput(output, c.output)
	return m, output, err
}

func newMeasure(name string, f plan.MeasureFunc, own *plan.Function, args []plan.Expr) (plan.Measure, error) {
	if own != nil {
		return own.Measure(name, args...)
	}
	return plan.NewMeasure(name, f, args...)
}

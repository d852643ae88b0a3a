package substrait

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// setColumn settles whether an aggregate with several grouping sets outputs the number of each row's set. Substrait
// says that it does. Isthmus has left it out, in plans that name no producer, so that every later field is one earlier.
// Such a plan is read both ways, and the second reading is taken if only that one fits.
type setColumn struct {
	omitted, mayBeOmitted bool
	// shiftSeen says that a project would emit just its expressions, if its input had fewer fields.
	shiftSeen bool
}

func (c *setColumn) noteEmit(mapping []int32, inputFields, exprs int) {
	if !c.mayBeOmitted || exprs == 0 || len(mapping) != exprs || int(mapping[0]) >= inputFields {
		return
	}
	for i, field := range mapping {
		if field != mapping[0]+int32(i) {
			return
		}
	}
	c.shiftSeen = true
}

// groupingSets outputs the keys, the results of the measures, and what tells the sets apart.
func (im *importer) groupingSets(input plan.Node, keyExprs []plan.Expr, sets [][]int, measures []plan.Measure, results []plan.Expr) (relation, error) {
	keys, outputs := make([]plan.Projection, len(keyExprs)), make([]plan.Expr, len(keyExprs))
	for i, e := range keyExprs {
		name := im.name("key")
		if c, ok := e.(*plan.Column); ok {
			name = c.Name()
		}
		keys[i] = plan.As(e, name)
		outputs[i] = keys[i].Column
	}
	number := bind.NewSetColumn()
	node, err := im.binder.GroupingSets(input, keys, sets, number, measures...)
	if err != nil {
		return relation{}, err
	}
	im.sets.mayBeOmitted = im.producer == "" || im.producer == "isthmus"
	switch {
	case im.fromDataFusion():
		absent, err := absentKeys(number, sets, len(keys))
		if err != nil {
			return relation{}, err
		}
		outputs = append(outputs, absent)
	case !im.sets.omitted:
		results = append(results, number)
	}
	return im.computed(node, append(outputs, results...))
}

// absentKeys is DataFusion's number for a set: a bit for each key that it lacks, the first key's the highest.
func absentKeys(number plan.Expr, sets [][]int, keys int) (plan.Expr, error) {
	var b builder
	var branches []plan.Expr
	for i, set := range sets {
		var bits int64
		for key := range keys {
			if bits *= 2; !slices.Contains(set, key) {
				bits++
			}
		}
		branches = append(branches, b.call(plan.OpEqual, number, integer(int64(i))), integer(bits))
	}
	return b.done(b.call(plan.OpCase, branches...))
}

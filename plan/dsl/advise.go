package dsl

import (
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Advise asks how to lay the tables out for some queries.
type Advise struct {
	place
	Workload []Workload
}

// Workload is one query, or a file, glob or folder of them.
type Workload struct {
	// One of Path and Plan is set.
	Path string
	Plan plan.Node
	// Weight is how often each query runs. It is above 0.
	Weight float64
}

type adviseSyntax struct {
	Workload []*workloadSyntax `parser:"'advise' @@ (',' @@)*"`
}

type workloadSyntax struct {
	Path   *path        `parser:"( @@"`
	Query  *inputSyntax `parser:"| @@ )"`
	Weight *expr        `parser:"('weight' @@)?"`
}

func (b *binder) advise(here place, s *adviseSyntax) (_ Statement, err error) {
	advise := &Advise{place: here}
	for _, syntax := range s.Workload {
		w := Workload{Weight: 1}
		if syntax.Path != nil {
			w.Path = b.catalog.resolve(*syntax.Path)
		} else if w.Plan, err = b.rootPipeline(syntax.Query.Pipeline); err != nil {
			return nil, err
		}
		if syntax.Weight != nil {
			v, err := newConstantBinder(b.catalog).value(syntax.Weight, arrow.PrimitiveTypes.Float64)
			if err != nil {
				return nil, locate(syntax.Weight.start(), err)
			}
			if w.Weight = v.Float(); !(w.Weight > 0) {
				return nil, errorAt(syntax.Weight.start(), "the weight is %v; expected a number above 0", v)
			}
		}
		advise.Workload = append(advise.Workload, w)
	}
	return advise, nil
}

package rules_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/rules"
)

// opaque outputs its input's first column, and says nothing of what it reads.
type opaque struct {
	input  plan.Node
	column *plan.Column
}

func (o *opaque) Inputs() []plan.Node     { return []plan.Node{o.input} }
func (o *opaque) Columns() []*plan.Column { return []*plan.Column{o.column} }
func (o *opaque) String() string          { return "Foreign" }

func (o *opaque) WithInputs(inputs ...plan.Node) (plan.Node, error) {
	return &opaque{inputs[0], o.column}, nil
}

// frugal is opaque, but says that it reads nothing else.
type frugal struct{ opaque }

func (*frugal) UsedColumns() []*plan.Column { return nil }

func (f *frugal) WithInputs(inputs ...plan.Node) (plan.Node, error) {
	return &frugal{opaque{inputs[0], f.column}}, nil
}

func TestOnlyWhatAForeignNodeAllowsPassesIt(t *testing.T) {
	input := parse(t, "scan t | sort k")
	k := input.Columns()[0]
	for scan, foreign := range map[string]plan.Node{"Scan t": &opaque{input, k}, "Scan t [k]": &frugal{opaque{input, k}}} {
		logical := must(plan.NewFilter(must(plan.NewSort(foreign, plan.SortKey{Expr: k})), must(plan.NewCall(plan.OpIsNull, k))))
		want := "Sort t.k\n  Filter t.k is null\n    Foreign\n      Sort t.k\n        " + scan + "\n"
		if diff := cmp.Diff(want, plan.Format(must(rules.Rewrite(t.Context(), logical, rules.Options{})))); diff != "" {
			t.Error(diff)
		}
	}
}

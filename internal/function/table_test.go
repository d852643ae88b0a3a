package function_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/exec/spark"
	"github.com/unshuffle-go/unshuffle/internal/eval"
	"github.com/unshuffle-go/unshuffle/internal/function"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
)

func TestNamesAreUnique(t *testing.T) {
	var names []string
	for _, f := range function.Scalars {
		names = append(append(names, f.Name), f.Aliases...)
	}
	for _, f := range function.Measures {
		names = append(append(names, f.Name), f.Aliases...)
	}
	slices.Sort(names)
	for i := 1; i < len(names); i++ {
		if names[i] == names[i-1] {
			t.Errorf("two functions are named %s", names[i])
		}
	}
}

func callsOf(f function.Scalar) []plan.Expr {
	if f.Name == string(plan.OpCast) {
		return wellTyped(function.Signature{Most: 2}, func(args ...plan.Expr) (plan.Expr, error) {
			if len(args) < 2 {
				return plan.NewCall(plan.OpCast)
			}
			return plan.NewCast(args[0], args[1].Type())
		})
	}
	return wellTyped(f.Signature, func(args ...plan.Expr) (plan.Expr, error) { return plan.NewCall(plan.Op(f.Name), args...) })
}

// TestScalars holds each entry to its claims, and every consumer to each entry.
func TestScalars(t *testing.T) {
	slow.Skip(t)
	scan, _ := extremes()
	for _, f := range function.Scalars {
		if f.Name == string(plan.OpFunction) {
			continue
		}
		t.Run(f.Name, func(t *testing.T) {
			calls := callsOf(f)
			if len(calls) == 0 {
				t.Fatal("no operands make a call")
			}
			if f.Typing == function.Macro {
				calls = few(calls)
			}
			for _, e := range calls {
				if c, ok := e.(*plan.Call); ok {
					checkClaims(t, c)
				}
			}
			var nodes []plan.Node
			for _, e := range few(calls) {
				nodes = append(nodes, must(plan.NewProject(scan, plan.As(e, "result"))))
			}
			checkConsumers(t, nodes)
		})
	}
}

func canFail(e plan.Expr) bool {
	c, ok := e.(*plan.Call)
	return ok && (trait.CanFail(c) || slices.ContainsFunc(c.Args(), canFail))
}

func checkClaims(t *testing.T, c *plan.Call) {
	scan, batch := extremes()
	program, err := eval.Compile(append([]plan.Expr{c}, c.Args()...), scan.Columns())
	if err != nil {
		t.Fatal(err)
	}
	values, err := program.Eval(eval.Env{}, batch)
	if err != nil {
		if !canFail(c) {
			t.Errorf("%v is said never to fail, but: %v", c, err)
		}
		return
	}
	isNull := func(arr arrow.Array, row int) bool { return arr.DataType().ID() == arrow.NULL || arr.IsNull(row) }
	result, args := values[0], values[1:]
	for row := range result.Len() {
		if c.Op().IsStrict() && !isNull(result, row) && slices.ContainsFunc(args, func(arg arrow.Array) bool { return isNull(arg, row) }) {
			t.Fatalf("%v is said to be strict, but gives a value for a null", c)
		}
	}
	if !trait.Monotone(c) {
		return
	}
	var points [][2]layout.Value
	for row := range result.Len() {
		x, y := eval.ValueAt(args[len(args)-1], row), eval.ValueAt(result, row)
		if x.IsNull() != y.IsNull() {
			t.Fatalf("%v is said to be monotone, but gives %v for %v", c, y, x)
		} else if !x.IsNull() {
			points = append(points, [2]layout.Value{x, y})
		}
	}
	slices.SortFunc(points, func(a, b [2]layout.Value) int { return a[0].Compare(b[0]) })
	if !slices.IsSortedFunc(points, func(a, b [2]layout.Value) int { return a[1].Compare(b[1]) }) {
		t.Errorf("%v is said to be monotone, but gives %v", c, slices.Compact(points))
	}
}

// checkConsumers wants every plan to come back from Substrait with its type, and some to be written for Spark.
func checkConsumers(t *testing.T, nodes []plan.Node) {
	scan, _ := extremes()
	var refusals []error
	for _, node := range nodes {
		if _, err := spark.Compile(t.Context(), node, spark.Options{}); err != nil {
			refusals = append(refusals, err)
		}
		data, err := substrait.Export(node)
		if err != nil {
			t.Fatalf("%v: %v", node, err)
		}
		checkDeclared(t, data)
		back, err := substrait.Import(data, substrait.Catalog{Tables: []*plan.Table{scan.Table()}})
		if err != nil {
			t.Fatalf("%v: %v", node, err)
		}
		if !plan.Schema(back).Equal(plan.Schema(node)) {
			t.Errorf("%v came back from Substrait as %v", node, plan.Format(back))
		}
	}
	if len(refusals) == len(nodes) {
		t.Errorf("Spark's dialect writes no call: %v", refusals[0])
	}
}

func TestMeasures(t *testing.T) {
	scan, _ := extremes()
	for _, f := range function.Measures {
		if f.Help == "" {
			continue // it is tested as another's partial phase
		}
		t.Run(f.Name, func(t *testing.T) {
			var nodes []plan.Node
			for _, m := range few(wellTyped(f.Signature, func(args ...plan.Expr) (plan.Measure, error) {
				return plan.NewMeasure("result", plan.MeasureFunc(f.Name), args...)
			})) {
				if f.WindowOnly {
					nodes = append(nodes, must(plan.NewWindow(scan, nil, nil, m)))
					continue
				}
				whole := plan.NewHashAggregate(must(plan.NewAggregate(scan, nil, m)))
				if nodes = append(nodes, whole); f.Partials != nil {
					nodes = append(nodes, must(whole.Split()))
				}
			}
			if len(nodes) == 0 {
				t.Fatal("no operands make a call")
			}
			for _, node := range nodes {
				rows := must(exec.Run(t.Context(), node, exec.Options{}))
				for rows.Next() {
				}
				if err := rows.Err(); err != nil && !strings.Contains(err.Error(), "overflow") && !strings.Contains(err.Error(), "cannot cast") {
					t.Errorf("%v: %v", node, err)
				}
				rows.Release()
			}
			checkConsumers(t, nodes)
		})
	}
}

var extensionFile = string(must(os.ReadFile("../../plan/substrait/builtin.yaml")))

// checkDeclared wants each function that an export takes from our extension to be in the extension's file.
func checkDeclared(t *testing.T, data []byte) {
	var exported pb.Plan
	if err := proto.Unmarshal(data, &exported); err != nil {
		t.Fatal(err)
	}
	for _, declaration := range exported.GetExtensions() {
		f := declaration.GetExtensionFunction()
		if f == nil || !strings.Contains(extensionFile, "urn: "+exported.GetExtensionUrns()[f.GetExtensionUrnReference()-1].GetUrn()+"\n") {
			continue
		}
		name, types, _ := strings.Cut(f.GetName(), ":")
		if !strings.Contains(extensionFile, `name: "`+name+`"`) || types != "" && !strings.Contains(types, "any") && name != "subtract" {
			t.Errorf("builtin.yaml does not declare %s", f.GetName())
		}
	}
}

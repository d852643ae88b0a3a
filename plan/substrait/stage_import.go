package substrait

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/distribution/stages"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// ImportStage decodes what [ExportStage] wrote. The plan stays physical, with its partial and final aggregates as they were.
// Each table in the catalog must have the columns, layout, order and file names that the stage was planned for.
func ImportStage(data []byte, catalog Catalog) (*stages.Stage, error) {
	p, err := decode(data)
	if err != nil {
		return nil, err
	}
	d, err := detailOf[stageDetail](p.GetAdvancedExtensions(), stageType)
	if err != nil {
		return nil, err
	}
	root, err := rootOf(p)
	if err != nil {
		return nil, err
	}
	p.AdvancedExtensions = nil
	im := &stageImporter{stage: &stages.Stage{ID: d.ID}, filters: []*plan.RuntimeFilter{nil}, sent: map[*plan.RuntimeFilter]plan.Node{}}
	if im.importer, err = newImporter(p, catalog); err != nil {
		return nil, err
	}
	for _, f := range d.Filters {
		im.filters = append(im.filters, &plan.RuntimeFilter{Name: f.Name, NullsMatch: f.NullsMatch})
	}
	for i, in := range d.Inputs {
		if err := im.addInput(in); err != nil {
			return nil, withinItem("inputs", i, err)
		}
	}
	if im.stage.Plan, err = im.node(root.GetInput()); err != nil {
		return nil, within("root", err)
	}
	im.sent[nil] = im.stage.Plan
	for i, out := range d.Outputs {
		if err := im.addOutput(out); err != nil {
			return nil, withinItem("outputs", i, err)
		}
	}
	if len(d.Outputs) == 0 {
		return nil, errors.New("the stage has no output")
	}
	return im.stage, nil
}

type stageImporter struct {
	*importer
	stage   *stages.Stage
	filters []*plan.RuntimeFilter
	sent    map[*plan.RuntimeFilter]plan.Node
}

func (im *stageImporter) filterAt(number int) (*plan.RuntimeFilter, error) {
	if number < 0 || number >= len(im.filters) {
		return nil, fmt.Errorf("the stage has no filter %d", number)
	}
	return im.filters[number], nil
}

func (im *stageImporter) addInput(d inputDetail) error {
	in := &stages.Input{Stage: d.Stage, Output: d.Output, Broadcast: d.Broadcast}
	im.stage.Inputs = append(im.stage.Inputs, in)
	declared, err := unpackAll[pb.Type](d.Types...)
	if err != nil {
		return err
	}
	types, err := im.types(declared)
	if err != nil {
		return err
	}
	if in.Fields, err = newColumns(d.Names, types...); err != nil {
		return err
	}
	if in.Merge, err = im.order(d.Merge, in); err != nil {
		return err
	}
	if in.Filter, err = im.filterAt(d.Filter); err != nil {
		return err
	}
	if err = in.Mapping.UnmarshalBinary(d.Mapping); err == nil && in.Mapping.Targets() == 0 {
		return errors.New("the input has no partition")
	}
	return err
}

func (im *stageImporter) addOutput(d outputDetail) error {
	filter, err := im.filterAt(d.Filter)
	if err != nil {
		return err
	}
	if im.sent[filter] == nil || (filter == nil) != (len(im.stage.Outputs) == 0) {
		return errors.New("the first output must be the stage's rows, and each other a filter that it sends")
	}
	target, err := unpackAll[pb.ExchangeRel](d.Target)
	if err != nil {
		return err
	}
	spec, err := im.exchangeSpec(target[0], d, im.sent[filter])
	if m := spec.Mapping; err == nil && (m.Sources() != im.stage.Tasks() || m.Targets() != spec.Target.Layout.Partitions()) {
		return fmt.Errorf("%d tasks write %v by a mapping from %d to %d", im.stage.Tasks(), spec.Target, m.Sources(), m.Targets())
	}
	im.stage.Outputs = append(im.stage.Outputs, stages.Output{Kind: d.Kind, Target: spec.Target, Mapping: spec.Mapping, Filter: filter})
	return err
}

func (im *stageImporter) exchangeSpec(rel *pb.ExchangeRel, d outputDetail, over plan.Node) (spec plan.ExchangeSpec, err error) {
	if spec.Target, err = im.over(over).exchangeTarget(rel); err != nil {
		return spec, err
	}
	var m layout.Mapping
	err = m.UnmarshalBinary(d.Mapping)
	spec.Kind, spec.Mapping, spec.Target.StrayNulls = d.Kind, m, d.StrayNulls
	return spec, err
}

func newColumns(names [][2]string, types ...arrow.DataType) ([]*plan.Column, error) {
	if len(names) != len(types) {
		return nil, fmt.Errorf("there are %d names for %d columns", len(names), len(types))
	}
	columns := make([]*plan.Column, len(names))
	for i, name := range names {
		columns[i] = plan.NewColumn(name[0], name[1], types[i])
	}
	return columns, nil
}

// over returns the scope of the columns of some nodes.
func (im *stageImporter) over(nodes ...plan.Node) *scope {
	var fields []*plan.Column
	for _, n := range nodes {
		fields = slices.Concat(fields, n.Columns())
	}
	return im.scope(relation{fields: fields})
}

func (im *stageImporter) keys(all []packed, over ...plan.Node) ([]plan.Expr, error) {
	exprs, err := unpackAll[pb.Expression](all...)
	if err != nil {
		return nil, err
	}
	return im.over(over...).expressions("keys", exprs)
}

func (im *stageImporter) order(all []packed, over plan.Node) ([]plan.SortKey, error) {
	sorts, err := unpackAll[pb.SortField](all...)
	if err != nil {
		return nil, err
	}
	return im.over(over).sortKeys(sorts)
}

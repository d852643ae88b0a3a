package substrait

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"github.com/substrait-io/substrait-protobuf/go/substraitpb/extensions"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

const (
	producer = "unshuffle"
	// ownURN declares the built-in operations that Substrait has no function for, and plannerURN a planner's own.
	ownURN     = "extension:io.github.unshuffle-go:builtin"
	plannerURN = "extension:io.github.unshuffle-go:planner"
	// minorVersion is that of the Substrait messages in use.
	minorVersion = 85
)

var partitionID = declaration{ownURN, string(plan.OpPartitionID)}

// Export encodes an optimized, physical plan as binary Substrait. It refuses a write, and a node from another module.
func Export(root plan.Node) ([]byte, error) { return encode(root, false, proto.Marshal) }

// ExportJSON is [Export] in Substrait's JSON form.
func ExportJSON(root plan.Node) ([]byte, error) { return encode(root, false, marshalJSON) }

// ExportPortable encodes a logical plan, such as rules.Rewrite gives, for an engine that plans its own execution.
// It has no exchange and no aggregate in phases, and uses the forms that most readers know.
func ExportPortable(root plan.Node) ([]byte, error) { return encode(root, true, proto.Marshal) }

// ExportPortableJSON is [ExportPortable] in Substrait's JSON form.
func ExportPortableJSON(root plan.Node) ([]byte, error) { return encode(root, true, marshalJSON) }

func marshalJSON(m proto.Message) ([]byte, error) {
	data, err := protojson.Marshal(m)
	if err != nil {
		return nil, err
	}
	// protojson varies its spaces from build to build.
	var stable bytes.Buffer
	if json.Compact(&stable, data) != nil {
		return nil, errTooDeep
	}
	return append(stable.Bytes(), '\n'), nil
}

func encode(root plan.Node, portable bool, marshal func(proto.Message) ([]byte, error)) (_ []byte, err error) {
	if root == nil {
		return nil, errors.New("there is no plan to export")
	}
	if !portable {
		// Substrait has no runtime filters, and few readers follow a reference to another relation.
		if root, _, err = inline.Plan(root); err != nil {
			return nil, err
		}
	}
	for n := range plan.Walk(root) {
		if err := checkExportable(n, portable); err != nil {
			return nil, err
		}
	}
	ex := newExporter(portable)
	if !portable {
		if ex.properties, err = distribution.Derive(root); err != nil {
			return nil, err
		}
	}
	rel := &pb.RelRoot{Input: ex.relation(root, demand{order: true}), Names: appendNames(nil, plan.Schema(root).Fields(), true)}
	fillCommon(rel.GetInput())
	return ex.finish(rel, marshal)
}

func newExporter(portable bool) *exporter {
	return &exporter{
		plan:     &pb.Plan{Version: &pb.Version{MinorNumber: minorVersion, Producer: producer}},
		portable: portable, urns: map[string]uint32{}, functions: map[declaration]uint32{}, variations: map[string]uint32{},
	}
}

func (ex *exporter) finish(rel *pb.RelRoot, marshal func(proto.Message) ([]byte, error)) ([]byte, error) {
	if ex.err != nil {
		return nil, ex.err
	}
	ex.plan.Relations = []*pb.PlanRel{{RelType: &pb.PlanRel_Root{Root: rel}}}
	data, err := marshal(ex.plan)
	if err == nil {
		_, err = decode(data) // a plan too deep to read back is better refused now
	}
	if err != nil {
		return nil, fmt.Errorf("cannot export the plan: %w", err)
	}
	return data, nil
}

// fillCommon gives every relation its common part, which some readers take to be there.
func fillCommon(rel *pb.Rel) {
	commonOf(rel)
	for _, input := range inputsOf(rel) {
		fillCommon(input)
	}
}

// commonOf returns the part that every kind of relation has, and first adds one if it is missing.
func commonOf(rel *pb.Rel) *pb.RelCommon {
	m := bodyOf(rel).ProtoReflect()
	field := m.Descriptor().Fields().ByName("common")
	if !m.Has(field) {
		direct := &pb.RelCommon{EmitKind: &pb.RelCommon_Direct_{Direct: &pb.RelCommon_Direct{}}}
		m.Set(field, protoreflect.ValueOfMessage(direct.ProtoReflect()))
	}
	return m.Get(field).Message().Interface().(*pb.RelCommon)
}

func inputsOf(rel *pb.Rel) []*pb.Rel {
	switch body := bodyOf(rel).(type) {
	case interface{ GetInput() *pb.Rel }:
		return []*pb.Rel{body.GetInput()}
	case joinRel:
		return []*pb.Rel{body.GetLeft(), body.GetRight()}
	}
	return rel.GetSet().GetInputs()
}

func checkExportable(n plan.Node, portable bool) error {
	advice := ""
	switch n := n.(type) {
	case *plan.Scan, *plan.Empty, *plan.Filter, *plan.Project, *plan.Limit, *plan.Window, *plan.Union:
		return nil
	case *plan.HashJoin, *plan.HashAggregate, *plan.PartitionSort, *plan.PartitionLimit, *plan.GroupLimit, *plan.Exchange:
		if !portable {
			return nil
		}
		advice = ": it is physical, and a portable export takes the logical plan"
	case *plan.Join, *plan.Aggregate, *plan.Sort, *plan.Repartition:
		if portable {
			return nil
		}
		advice = ": it is logical, so optimize the plan first"
	case *plan.Unnest:
		if writtenOut(n) != nil {
			return nil
		}
		advice = ", which has no relation for a list that is not written out"
	case *plan.Write:
		advice = ": export the rows without the write"
	}
	return fmt.Errorf("%s cannot be exported to Substrait%s", inspect.Name(n), advice)
}

// An exporter builds a plan's messages, declaring extensions as they are first used, and keeps its first error.
type exporter struct {
	plan       *pb.Plan
	portable   bool
	stage      *stageExporter // nil unless a stage is exported
	properties map[plan.Node]plan.Properties
	urns       map[string]uint32
	functions  map[declaration]uint32
	variations map[string]uint32
	err        error
}

func (ex *exporter) refuse(what string) {
	if ex.err == nil {
		ex.err = errors.New(what + " cannot be exported to Substrait")
	}
}

// anchor numbers keys from 1, calling declare for each new one.
func anchor[K comparable](anchors map[K]uint32, key K, declare func(anchor uint32)) uint32 {
	if anchors[key] == 0 {
		anchors[key] = uint32(len(anchors) + 1)
		declare(anchors[key])
	}
	return anchors[key]
}

func (ex *exporter) urn(urn string) uint32 {
	return anchor(ex.urns, urn, func(a uint32) {
		ex.plan.ExtensionUrns = append(ex.plan.ExtensionUrns, &extensions.SimpleExtensionURN{ExtensionUrnAnchor: a, Urn: urn})
	})
}

func (ex *exporter) declare(urn, name string) uint32 {
	if urn == ownURN {
		name = ownName(name)
	}
	return anchor(ex.functions, declaration{urn, name}, func(a uint32) {
		f := &extensions.SimpleExtensionDeclaration_ExtensionFunction{ExtensionUrnReference: ex.urn(urn), FunctionAnchor: a, Name: name}
		ex.plan.Extensions = append(ex.plan.Extensions, &extensions.SimpleExtensionDeclaration{
			MappingType: &extensions.SimpleExtensionDeclaration_ExtensionFunction_{ExtensionFunction: f},
		})
	})
}

// variation keeps anchor 1 for unsigned, which is how DataFusion reads it.
func (ex *exporter) variation(name string) uint32 {
	if ex.variations[name] != 0 {
		return ex.variations[name]
	}
	a := uint32(len(ex.variations) + 2)
	if name == unsignedVariation {
		a = 1
	}
	ex.variations[name] = a
	v := &extensions.SimpleExtensionDeclaration_ExtensionTypeVariation{ExtensionUrnReference: ex.urn(ownURN), TypeVariationAnchor: a, Name: name}
	ex.plan.Extensions = append(ex.plan.Extensions, &extensions.SimpleExtensionDeclaration{
		MappingType: &extensions.SimpleExtensionDeclaration_ExtensionTypeVariation_{ExtensionTypeVariation: v},
	})
	return a
}

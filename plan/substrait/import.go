// Package substrait converts between Substrait plans and those of package plan.
//
// [Import] reads a binary or JSON plan over the caller's tables and gives a logical plan, ready to optimize.
// What it cannot read faithfully it refuses, naming the construct and its place. [Export] writes an
// optimized plan, with its exchanges, such that a reader which ignores them still gets the right rows.
package substrait

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// Catalog holds what a plan may refer to. A name matches exactly, else ignoring case if that is unique.
type Catalog struct {
	Tables []*plan.Table
	// Functions are a planner's own, for the calls that are not to built-in functions.
	Functions []*plan.Function
	// HashFunctions are an engine's own, for the exchanges that name one.
	HashFunctions []*layout.HashFunction
}

// Import decodes a binary or JSON Substrait plan, and returns it as a logical plan with new columns.
func Import(data []byte, catalog Catalog) (plan.Node, error) {
	p, err := decode(data)
	if err != nil {
		return nil, err
	}
	root, err := rootOf(p)
	if err != nil {
		return nil, err
	}
	im, err := newImporter(p, catalog)
	if err != nil {
		return nil, err
	}
	other := *im
	node, err := im.root(root)
	if im.sets.mayBeOmitted && (err != nil || im.sets.shiftSeen) {
		other.sets.omitted = true
		if second, err := other.root(root); err == nil && !other.sets.shiftSeen {
			return second, nil
		}
	}
	return node, err
}

func (im *importer) root(root *pb.RelRoot) (plan.Node, error) {
	r, err := im.input("root", root.GetInput(), keepKeyed)
	if err != nil {
		return nil, err
	}
	return im.named(r, root.GetNames())
}

// rootOf returns the one relation that is the plan's result. The others are there to be referred to.
func rootOf(p *pb.Plan) (*pb.RelRoot, error) {
	var roots []*pb.RelRoot
	for _, r := range p.GetRelations() {
		if r.GetRoot() != nil {
			roots = append(roots, r.GetRoot())
		} else if len(p.GetRelations()) == 1 {
			roots = append(roots, &pb.RelRoot{Input: r.GetRel()})
		}
	}
	if len(roots) != 1 {
		return nil, fmt.Errorf("a Substrait plan needs one root relation, and this has %d", len(roots))
	}
	return roots[0], nil
}

// maxWork bounds the relations, fields and expressions of a plan once its shared parts are written out.
const maxWork = 5_000_000

type importer struct {
	catalog    Catalog
	plan       *pb.Plan
	producer   string // in lower case
	functions  map[uint32]declaration
	variations map[uint32]string
	// replaces is set for DuckDB's early plans, in which a project outputs only its expressions.
	replaces        bool
	usesPartitionID bool
	depth, work     int
	names           int

	binder bind.Binder
	// enclosing holds the fields that each subquery around the current relation may read, the outermost first.
	enclosing [][]*plan.Column
	sets      setColumn
}

// A declaration is a function as the plan's extensions name it, without its signature.
type declaration struct{ urn, name string }

func newImporter(p *pb.Plan, catalog Catalog) (*importer, error) {
	if err := checkExtension(p.GetAdvancedExtensions()); err != nil {
		return nil, err
	}
	im := &importer{
		catalog: catalog, plan: p, producer: strings.ToLower(p.GetVersion().GetProducer()),
		functions: make(map[uint32]declaration, len(p.GetExtensions())), variations: map[uint32]string{},
	}
	urns := map[uint32]string{}
	for _, u := range p.GetExtensionUrns() {
		urns[u.GetExtensionUrnAnchor()] = u.GetUrn()
	}
	for _, e := range p.GetExtensions() {
		if v := e.GetExtensionTypeVariation(); v != nil {
			im.variations[v.GetTypeVariationAnchor()] = v.GetName()
		}
		f := e.GetExtensionFunction()
		if f == nil {
			continue
		}
		d := declaration{urn: urns[f.GetExtensionUrnReference()], name: f.GetName()}
		if at := strings.LastIndexByte(d.name, ':'); at >= 0 {
			d.name = d.name[:at]
		}
		if earlier, ok := im.functions[f.GetFunctionAnchor()]; ok && earlier != d {
			return nil, fmt.Errorf("function anchor %d is declared as both %s and %s", f.GetFunctionAnchor(), text.Quote(earlier.name), text.Quote(d.name))
		}
		im.functions[f.GetFunctionAnchor()] = d
		im.usesPartitionID = im.usesPartitionID || d == partitionID
	}
	im.replaces = im.producer == "duckdb" && !contains(p, func(m proto.Message) bool {
		project, ok := m.(*pb.ProjectRel)
		return ok && project.GetCommon().GetEmit() != nil
	})
	return im, nil
}

func (im *importer) fromDataFusion() bool { return im.producer == "datafusion" }

func (im *importer) spend(work int) error {
	if im.work += work; im.work > maxWork {
		return fmt.Errorf("the plan has more than %d relations, fields and expressions", maxWork)
	}
	return nil
}

// name makes up a column name, as Substrait has none inside a plan.
func (im *importer) name(stem string) string {
	im.names++
	return stem + "_" + strconv.Itoa(im.names)
}

// A relation is a node and the columns that stand at Substrait's field positions. A column may stand at several, or none.
type relation struct {
	node   plan.Node
	fields []*plan.Column
	// partial marks the first phase of an aggregate, which only its last phase may read.
	partial bool
}

// exactly returns a node whose columns are the given expressions, in order. Where names is nil, columns keep theirs.
func (im *importer) exactly(r relation, exprs []plan.Expr, names []string) (plan.Node, error) {
	projections, uses := make([]plan.Projection, len(exprs)), map[string]int{}
	if names == nil {
		for i := range exprs {
			names = append(names, r.fields[i].Name())
		}
	}
	for _, name := range names {
		uses[name]++
	}
	for i, e := range exprs {
		if c, ok := e.(*plan.Column); ok && c.Name() == names[i] && uses[names[i]] == 1 {
			projections[i] = plan.Projection{Column: c, Expr: c}
		} else {
			projections[i] = plan.As(e, names[i])
		}
	}
	if slices.EqualFunc(projections, r.node.Columns(), func(p plan.Projection, c *plan.Column) bool { return p.Column == c }) {
		return r.node, nil
	}
	return im.binder.Project(r.node, projections...)
}

// whole returns a node whose columns are the fields.
func (im *importer) whole(r relation) (plan.Node, error) { return im.exactly(r, r.exprs(), nil) }

func (r relation) exprs() []plan.Expr {
	return inspect.AsExprs(r.fields)
}

// named gives the result the root's names, which list the fields of nested structs too, depth first.
func (im *importer) named(r relation, names []string) (plan.Node, error) {
	if len(names) == 0 {
		return im.whole(r)
	}
	types := slice.Map(r.fields, (*plan.Column).Type)
	fields, err := nameFields(types, names)
	if err != nil {
		return nil, within("root", err)
	}
	exprs, names := r.exprs(), make([]string, len(fields))
	for i, f := range fields {
		if exprs[i], err = plan.NewCast(exprs[i], f.Type); err != nil {
			return nil, within("root", err)
		}
		names[i] = f.Name
	}
	return im.exactly(r, exprs, names)
}

// find returns the position of the one of n names that matches.
func find(kind, name string, n int, nameAt func(int) string) (int, error) {
	for i := range n {
		if nameAt(i) == name {
			return i, nil
		}
	}
	found, matches := -1, 0
	for i := range n {
		if strings.EqualFold(nameAt(i), name) {
			found, matches = i, matches+1
		}
	}
	if matches == 1 {
		return found, nil
	}
	candidates := make([]string, n)
	for i := range candidates {
		candidates[i] = nameAt(i)
	}
	return -1, errors.New("unknown " + kind + " " + text.Quote(name) + text.Hint(name, candidates))
}

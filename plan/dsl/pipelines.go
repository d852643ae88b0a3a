package dsl

import (
	"cmp"
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/internal/bind"
)

// binder turns the syntax of one statement into plans.
type binder struct {
	catalog Catalog
	// alsoKnownAs leads from a column to one whose qualified name it also answers to.
	alsoKnownAs map[*plan.Column]*plan.Column
	plans       bind.Binder
	// enclosing and commonTables are the names that hold around the query being bound.
	enclosing    *scope
	commonTables *commonTable
	files        map[string]*plan.Table // by path
	unnamed      map[string]int         // how many measures of each function had no name
	// constantsOnly is set where there is no node that a subquery could be joined to.
	constantsOnly bool

	stages, terms, depth, exprDepth, subqueries, cells int // so far, to hold against the limits
}

func newBinder(catalog Catalog) *binder {
	return &binder{catalog: catalog, alsoKnownAs: map[*plan.Column]*plan.Column{}, files: map[string]*plan.Table{}, unnamed: map[string]int{}}
}

func newConstantBinder(catalog Catalog) *binder {
	b := newBinder(catalog)
	b.constantsOnly = true
	return b
}

// grow counts towards the limits on a plan's size.
func (b *binder) grow(at, stages, terms int) error {
	b.stages, b.terms = b.stages+stages, b.terms+terms
	switch {
	case b.stages > maxPlanStages:
		return errorAt(at, "the plan is too large: with every let and with expanded, it passes the limit of %d stages", maxPlanStages)
	case b.terms > maxPlanTerms:
		return errorAt(at, "the plan is too large: with every let and with expanded, it passes the limit of %d columns and expression terms", maxPlanTerms)
	case b.depth > maxNesting:
		return errorAt(at, "pipelines nest deeper than the limit of %d", maxNesting)
	}
	return nil
}

// rootPipeline binds the one pipeline of a statement that may end in a write.
func (b *binder) rootPipeline(p *pipelineSyntax) (plan.Node, error) {
	last := len(p.Stages) - 1
	if last < 0 || p.Stages[last].Write == nil {
		return b.pipeline(p, nil)
	}
	rows, write := *p, p.Stages[last]
	rows.Stages = p.Stages[:last]
	input, err := b.pipeline(&rows, nil)
	if err != nil {
		return nil, err
	}
	node, err := plan.NewWrite(input, b.catalog.resolve(write.Write.Folder), write.Write.Overwrite)
	return node, locate(write.Pos.Offset, err)
}

// pipeline binds a pipeline, and qualifies its output by alias unless that is nil.
func (b *binder) pipeline(p *pipelineSyntax, alias *name) (plan.Node, error) {
	b.depth++
	defer func() { b.depth-- }()
	if err := b.grow(p.Pos.Offset, 1, 0); err != nil {
		return nil, err
	}
	startAlias := p.Alias
	if startAlias == nil && len(p.Stages) == 0 {
		startAlias, alias = alias, nil
	}
	node, err := b.start(p, startAlias)
	if err != nil {
		return nil, locate(p.Pos.Offset, err)
	}
	if err := b.grow(p.Pos.Offset, 0, len(node.Columns())); err != nil {
		return nil, err
	}
	home := ""
	if named := cmp.Or(startAlias, p.Scan); named != nil {
		home = named.text
	}
	for _, stage := range p.Stages {
		if node, err = b.stage(node, stage); err != nil {
			return nil, locate(stage.Pos.Offset, err)
		}
		if err := b.grow(stage.Pos.Offset, 1, len(node.Columns())); err != nil {
			return nil, err
		}
		if stage.Join != nil {
			home = ""
		}
		b.adopt(node.Columns(), home)
	}
	if outer := bind.Outer(node); b.depth == 1 && outer != nil {
		return nil, errorAt(p.Pos.Offset, "%s is used before it is computed", text.Quote(outer[0].Name()))
	}
	if alias == nil {
		return node, nil
	}
	return b.qualify(node, alias.text, false)
}

// adopt lets the columns computed from one table answer to its alias, as b.total does after "scan b | aggregate".
func (b *binder) adopt(columns []*plan.Column, alias string) {
	for _, c := range columns {
		if alias != "" && c.Qualifier() == "" && b.alsoKnownAs[c] == nil {
			b.alsoKnownAs[c] = plan.NewColumn(alias, c.Name(), c.Type())
		}
	}
}

func (b *binder) start(p *pipelineSyntax, alias *name) (node plan.Node, err error) {
	var common *commonTable
	if p.Scan != nil {
		if common = b.commonTableNamed(*p.Scan); common == nil {
			err = b.resolve(&p.resolved, *p.Scan)
		}
	}
	switch table := p.resolved.table; {
	case err != nil:
	case p.SQL != nil:
		node, err = b.query(p.SQL)
	case common != nil:
		node, err = b.expandCommonTable(common)
		alias = cmp.Or(alias, &common.Name)
	case table != nil && alias != nil:
		return plan.NewScan(table, alias.text), nil
	case table != nil:
		return plan.NewScan(table, ""), nil
	case p.resolved.let != nil:
		node, err = b.expand(p.resolved.let, p.Scan.at)
	case b.catalog.ImportSubstrait == nil:
		err = errors.New("this program does not import Substrait plans")
	default:
		node, err = b.importPlan(*p.Substrait)
	}
	switch {
	case err != nil:
		return nil, err
	case alias != nil:
		return b.qualify(node, alias.text, false)
	case p.resolved.let != nil:
		return b.qualify(node, p.resolved.let.Name, true)
	}
	return node, nil
}

func (b *binder) resolve(r *resolved, n name) (err error) {
	if *r == (resolved{}) {
		r.table, r.let, err = b.lookUp(n)
	} else if r.table != nil {
		r.table = b.catalog.analyzed(r.table)
	}
	return err
}

func (b *binder) importPlan(file path) (plan.Node, error) {
	node, err := b.catalog.ImportSubstrait(b.catalog.resolve(file))
	if err != nil {
		return nil, locate(file.at, err)
	}
	for n := range plan.Walk(node) {
		if err := b.grow(file.at, 1, len(n.Columns())); err != nil {
			return nil, err
		}
	}
	return node, nil
}

// lookUp returns either a table or a let.
func (b *binder) lookUp(n name) (*plan.Table, *Let, error) {
	for _, table := range b.catalog.Tables {
		if table.Name() == n.text {
			return table, nil, nil
		}
	}
	names := append(slice.Map(b.catalog.Tables, (*plan.Table).Name), slice.Map(b.catalog.Lets, func(l *Let) string { return l.Name })...)
	known := slices.Clip(names)
	for table := b.commonTables; table != nil; table = table.previous {
		known = append(known, table.Name.text)
	}
	positions := slice.Indices[int](len(names))
	nameAt := func(i int) string { return names[i] }
	switch found := matching(n, positions, nameAt); {
	case len(known) == 0:
		return nil, nil, errorAt(n.at, "unknown table %s; no table is declared", text.Quote(n.text))
	case len(found) == 0:
		return nil, nil, errorAt(n.at, "unknown table %s%s", text.Quote(n.text), text.Hint(n.text, known))
	case len(found) > 1:
		return nil, nil, errorAt(n.at, "table %s is ambiguous; expected %s", text.Quote(n.text), text.Or(slice.Map(found[:2], nameAt)))
	case found[0] < len(b.catalog.Tables):
		return b.catalog.Tables[found[0]], nil, nil
	default:
		return nil, b.catalog.Lets[found[0]-len(b.catalog.Tables)], nil
	}
}

// expand binds a let's pipeline afresh, so that two uses share no column.
func (b *binder) expand(let *Let, at int) (plan.Node, error) {
	if let.pipeline == nil {
		return nil, errorAt(at, "let %s did not come from a script", text.Quote(let.Name))
	}
	defer b.within(nil)()
	catalog, commonTables := b.catalog, b.commonTables
	b.catalog, b.commonTables = let.catalog, nil
	b.catalog.current = slices.Concat(catalog.Tables, catalog.current)
	node, err := b.pipeline(let.pipeline, nil)
	b.catalog, b.commonTables = catalog, commonTables
	if e, ok := errors.AsType[*offsetError](err); ok {
		e.at = at // its own offset is in another statement, perhaps of another script
	}
	return node, err
}

// qualify gives a node's columns an alias. Those that share a name stay apart: they are
// left as they are with keepShared, and otherwise take their qualified spelling as their name.
func (b *binder) qualify(node plan.Node, alias string, keepShared bool) (plan.Node, error) {
	projections, schema, changed := plan.Keep(node.Columns()...), plan.Schema(node), false
	for i, c := range node.Columns() {
		name := schema.Field(i).Name
		if c.Qualifier() == alias || keepShared && name != c.Name() {
			continue
		}
		renamed := plan.NewColumn(alias, name, c.Type())
		projections[i].Column, b.alsoKnownAs[renamed], changed = renamed, c, true
	}
	if !changed {
		return node, nil
	}
	return b.plans.Project(node, projections...)
}

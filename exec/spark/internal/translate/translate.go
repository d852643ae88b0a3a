// Package translate turns a verified physical plan into one query of Spark SQL.
//
// A node is written in one of two ways. Whole, it is the logical operator over all of its rows, and Spark
// adds the shuffles that it needs. Cut, it is a UNION ALL of branches: each is the operator over the rows of a
// few partitions, held in one task, so that Spark has nothing to shuffle. Both give the plan's rows because the
// verifier has shown that rows which must meet share a partition, and so share a branch.
//
// SQL keeps neither an order nor a partition id from one operator to the next. Where the plan needs one,
// it travels in extra columns from the node that establishes it.
package translate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/internal/logical/estimate"
	"github.com/unshuffle-go/unshuffle/internal/logical/inline"
	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// maxDepth keeps Spark's parser and analyzer within their stacks.
const maxDepth = 100

// Options says how to translate.
type Options struct {
	// Branches is the most branches that one operator is cut into. 0 chooses from the tables' sizes.
	Branches int
	// CheckBranches makes each branch fail on a row that belongs in another.
	CheckBranches bool
	// Storage says where a table's rows are.
	Storage func(*plan.Table) (*Storage, error)
}

// Program is a plan in Spark's terms.
type Program struct {
	Views []*View
	// Query gives the root's columns in order. For a write it gives the stored columns, then IDColumn.
	Query    string
	IDColumn string
	// EmptyQuery gives a write's stored columns, and no rows.
	EmptyQuery string
	// Notes say, for people, where a shuffle is saved and where one is left to Spark.
	Notes []string
}

type translator struct {
	*dialect.Writer
	options    Options
	properties map[plan.Node]plan.Properties
	facts      map[plan.Node]*facts
	estimates  *estimate.Estimator
	storages   map[*plan.Table]*Storage
	views      map[viewKey]*View
	broadcasts map[plan.Node]string
	reductions map[plan.Node][]*reduction
	ctes       []string
	program    Program
}

// request says which of a node's rows are wanted, and with what beside its columns.
type request struct {
	// cut asks for only the rows of parts, ascending, with no shuffle.
	cut   bool
	parts []int
	// order asks for columns that put the rows in the plan's order. With byPartition that is so even if
	// they have no order within a partition.
	order, byPartition bool
	id                 bool
	// limit, if positive, says that only so many of the first rows are used.
	limit int64
}

// rows is the same request for a node that passes nothing on.
func (r request) rows() request { return request{cut: r.cut, parts: r.parts} }

// Translate returns the program for a plan, or says what in it Spark cannot run.
func Translate(root plan.Node, options Options) (*Program, error) {
	filtered := root
	root, plain, err := inline.Plan(root)
	if err != nil {
		return nil, err
	}
	if err := checkNodes(root, 1); err != nil {
		return nil, err
	}
	properties, err := distribution.Derive(root) // which also verifies
	if err == nil && filtered != root {
		err = distribution.Verify(filtered)
	}
	if err != nil {
		return nil, err
	}
	t := &translator{
		Writer: dialect.NewWriter(), options: options, properties: properties, facts: map[plan.Node]*facts{}, estimates: estimate.New(),
		storages: map[*plan.Table]*Storage{}, views: map[viewKey]*View{}, broadcasts: map[plan.Node]string{},
		reductions: map[plan.Node][]*reduction{},
	}
	for scan := range inspect.Scans(root) {
		if t.storages[scan.Table()] == nil {
			if t.storages[scan.Table()], err = options.Storage(scan.Table()); err != nil {
				return nil, err
			}
		}
	}
	t.planReductions(filtered, plain)
	var q query
	if write, ok := root.(*plan.Write); ok {
		q = t.write(write)
	} else {
		q = t.result(root)
	}
	t.program.Query = q.String()
	if len(t.ctes) > 0 {
		t.program.Query = "WITH " + strings.Join(t.ctes, ",\n") + "\n" + t.program.Query
	}
	return &t.program, t.Err()
}

func checkNodes(n plan.Node, depth int) error {
	if depth > maxDepth {
		return fmt.Errorf("a plan more than %d operators deep cannot run on Spark", maxDepth)
	}
	switch n.(type) {
	case *plan.Scan, *plan.Empty, *plan.Filter, *plan.Project, *plan.Limit, *plan.PartitionLimit, *plan.GroupLimit, *plan.PartitionSort,
		*plan.Window, *plan.Unnest, *plan.Union, *plan.HashJoin, *plan.HashAggregate, *plan.Exchange, *plan.Write:
	case *plan.Join, *plan.Aggregate, *plan.Sort, *plan.Repartition:
		return fmt.Errorf("%s is a logical operator: optimize the plan before running it on Spark", inspect.Name(n))
	default:
		return fmt.Errorf("operator %s cannot run on Spark", inspect.Name(n))
	}
	for _, input := range n.Inputs() {
		if err := checkNodes(input, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func (t *translator) note(n plan.Node, format string, args ...any) {
	const shown = 80
	name := []rune(n.String())
	if len(name) > shown {
		name = append(name[:shown], '…')
	}
	if text := string(name) + ": " + fmt.Sprintf(format, args...); !slices.Contains(t.program.Notes, text) {
		t.program.Notes = append(t.program.Notes, text)
	}
}

// result puts the root's rows in partition order. Spark returns the branches of a union in turn, so a root
// that can be cut needs only a sort within each.
func (t *translator) result(root plan.Node) query {
	finish := func(r relation, keyword string) query {
		q := r.selecting(t.Columns(root.Columns())...)
		q.tail = clause(keyword, r.orderTerms())
		return q
	}
	if groups := t.groupsOf(root); groups != nil && t.hasOrder(root) {
		return t.branches(groups, func(parts []int) query {
			r := t.emit(root, request{cut: true, parts: parts, order: true, byPartition: true})
			r.query = r.inOneTask()
			return finish(r, "SORT BY")
		}, root)
	}
	return finish(t.emit(root, request{order: true}), "ORDER BY")
}

// emit writes one node.
func (t *translator) emit(n plan.Node, r request) relation {
	if l, ok := n.(*plan.GroupLimit); ok {
		return t.emit(l.Input(), r) // Spark adds its own, from the filter on the rank
	}
	if !r.cut && needsRowsTogether(n) {
		if groups := t.groupsOf(n); groups != nil {
			return t.cutInto(groups, n, r, func(q query) query { return q })
		}
		t.note(n, "left to Spark's shuffle, because %s", t.whyWhole(n))
	}
	below := r
	var id string
	if r.id {
		if id = t.idOf(n, r); id != "" {
			below.id = false
		} else if !passesID(n) {
			return t.numbered(n, r)
		}
	}
	var order []orderColumn
	if r.order && !inheritsOrder(n) {
		below.order, below.byPartition = false, false
		order = t.orderOf(n, r)
	}

	rel := t.operator(n, below, r)
	rel.query = t.reduced(n, rel.query)
	var items []string
	if id != "" {
		rel.id = t.Fresh("partition")
		items = append(items, id+" AS "+rel.id)
	}
	for _, o := range order {
		name := t.Fresh("order")
		rel.order = append(rel.order, orderColumn{name, o.direction})
		items = append(items, o.name+" AS "+name)
	}
	rel.query = rel.adding(items...)
	return rel
}

// operator writes n for a request that is left when n's own part of the original one is taken out.
func (t *translator) operator(n plan.Node, r, original request) relation {
	switch n := n.(type) {
	case *plan.Scan:
		return relation{query: t.scan(n, r, original.id || original.order || t.options.CheckBranches)}
	case *plan.Empty:
		return relation{query: t.empty(n.Columns())}
	case *plan.Filter:
		return t.filter(n, r)
	case *plan.Project:
		return t.project(n, r)
	case *plan.Limit:
		return t.limit(n, r)
	case *plan.PartitionLimit:
		return t.firstOfEach(n, n.Count(), r)
	case *plan.PartitionSort:
		if top, ok := n.Top(); ok {
			return t.firstOfEach(n, top, r)
		}
		// Whatever needs the order sorts for itself.
		r.limit = 0
		return t.emit(n.Input(), r)
	case *plan.Window:
		return t.window(n, r)
	case *plan.Unnest:
		return t.unnest(n, r)
	case *plan.HashAggregate:
		return relation{query: t.aggregate(n, r.rows())}
	case *plan.HashJoin:
		return relation{query: t.join(n, r.rows())}
	case *plan.Union:
		return relation{query: t.union(n, r.rows())}
	case *plan.Exchange:
		return t.exchange(n, r, original)
	}
	t.Refuse("%s below the root of a plan", inspect.Name(n))
	return relation{}
}

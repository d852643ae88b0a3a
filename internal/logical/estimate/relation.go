package estimate

import (
	"hash/maphash"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/domain"
	"github.com/unshuffle-go/unshuffle/internal/smallmap"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Relation is the estimate of some rows. Its columns are estimated when they are first asked for, since most never are.
type Relation struct {
	// Rows is at least 1, unless there are none for certain.
	Rows float64

	// id is equal for relations that were derived alike.
	id fingerprint
	// derive returns nil for a column that the relation does not have.
	derive  func(*plan.Column) *Column
	columns smallmap.Map[*plan.Column, *Column]
	// widths leads straight to the relations that define the columns, without estimating what happens to their values.
	widths [2]*Relation
	// sample is set while the rows are those of one table, filtered.
	sample *sample
	// dimension is set while they are those of a small table, or of one with a sample.
	dimension bool
	// reduction is set if the rows are what a semi join left of a dimension.
	reduction *reduction
	trials    *trials
	equated   equalities
	// derived remembers the operators that have been estimated with these rows as their first input.
	derived *derivation
	// placed lists the sets of columns that each decide a row's partition.
	placed [][]*plan.Column
	// taken is set once these are the rows of some node, and so have their place.
	taken bool
	// merged is what a partial aggregate comes to once it is merged by all its keys.
	merged     *Relation
	mergedKeys int
}

func newRelation(rows float64, id fingerprint, derive func(*plan.Column) *Column) *Relation {
	return &Relation{Rows: bounded(rows), id: id, derive: derive}
}

func bounded(rows float64) float64 {
	if rows == 0 {
		return 0
	}
	if !(rows >= 1) { // NaN too
		return 1
	}
	return min(rows, mostRows)
}

func (r *Relation) find(c *plan.Column) *Column {
	found, ok := r.columns.Lookup(c)
	if !ok {
		if found = r.derive(c); found != nil {
			found = found.atMost(r.Rows, r.id)
		}
		r.columns.Set(c, found)
	}
	return found
}

// Width returns the mean bytes that a row of these columns takes.
func (r *Relation) Width(columns []*plan.Column) (bytes float64) {
	for _, c := range columns {
		width, fixed := widthOf(c.Type())
		if !fixed {
			if found := r.definition(c); found != nil {
				width = found.Width
			}
		}
		bytes += width
	}
	return bytes
}

func (r *Relation) definition(c *plan.Column) *Column {
	if r.widths[0] == nil {
		return r.find(c)
	}
	if right := r.widths[1]; right != nil {
		if found := right.definition(c); found != nil {
			return found
		}
	}
	return r.widths[0].definition(c)
}

// opaque returns rows of which nothing else is known.
func opaque(rows float64, columns []*plan.Column) *Relation {
	return newRelation(0, 0, func(*plan.Column) *Column { return nil }).appended(rows, columns)
}

// appended returns so many rows with r's columns, and with others of which nothing is known.
func (r *Relation) appended(rows float64, columns []*plan.Column) *Relation {
	return newRelation(rows, r.id, func(c *plan.Column) *Column {
		if found := r.find(c); found != nil || !slices.Contains(columns, c) {
			return found
		}
		return unknownColumn(c, rows)
	})
}

// Project returns the rows with other columns.
func (r *Relation) Project(projections []plan.Projection) *Relation {
	out := newRelation(r.Rows, r.id, func(c *plan.Column) *Column {
		if i := slices.IndexFunc(projections, func(p plan.Projection) bool { return p.Column == c }); i >= 0 {
			return r.Column(projections[i].Expr)
		}
		return nil
	})
	out.sample, out.dimension = r.sample.renamed(projections), r.dimension
	return out
}

// Limit returns at most so many of the rows.
func (r *Relation) Limit(rows float64) *Relation {
	if rows >= r.Rows {
		return r
	}
	id := r.id.with(fingerprintOf(rows))
	out := newRelation(rows, id, func(c *plan.Column) *Column { return r.find(c).thinned(r.Rows, rows/r.Rows, id) })
	out.widths, out.sample = [2]*Relation{r}, r.sample.thin()
	return out
}

func union(u *plan.Union, in []*Relation) *Relation {
	rows, id := 0.0, fingerprint(0)
	for _, input := range in {
		rows, id = rows+input.Rows, id.with(input.id)
	}
	return newRelation(rows, id, func(c *plan.Column) *Column {
		position := slices.Index(u.Columns(), c)
		if position < 0 {
			return nil
		}
		parts := make([]*Column, len(in))
		for i, input := range in {
			parts[i] = input.Column(u.Inputs()[i].Columns()[position])
		}
		return mixed(c, parts, in, max(rows, 1))
	})
}

// mixed returns the column that holds the rows of several. Where their bounds overlap, they are taken to share a universe.
func mixed(c *plan.Column, parts []*Column, in []*Relation, rows float64) *Column {
	out := Column{id: parts[0].id, cuts: parts[0].cuts, located: true}
	sets, disjoint, knowledge := make([]domain.Set, len(parts)), 0.0, measured
	described := false
	for i, part := range parts {
		out.NullShare += part.NullShare * in[i].Rows / rows
		out.Width += part.Width * in[i].Rows / rows
		if sets[i] = part.bounds(); part.NullShare == 1 {
			sets[i] = domain.Set{}
			continue
		}
		if i > 0 && sets[i].Intersect(sets[0]).IsEmpty() {
			disjoint += part.universe
		} else {
			out.universe = max(out.universe, part.universe)
		}
		out.origins, described = sharedOrigins(out.origins, part.origins, described), true
		knowledge, out.located = min(knowledge, part.shape.knowledge), out.located && part.located
		out.cuts = slices.DeleteFunc(slices.Clone(out.cuts), func(x cut) bool { return !part.wasCutBy(x.id) })
	}
	out.universe, out.values = max(out.universe+disjoint, 1), domain.NotNull
	out.Min, out.Max = hull(domain.Union(sets...))
	out.shape = evenShape(c.Type(), out.Min, out.Max, out.universe, knowledge)
	return out.settled()
}

// sharedOrigins adds one more input of a union. Each input scans its own copy of a table, and the first stands for all.
func sharedOrigins(known, next []origin, described bool) (shared []origin) {
	if !described {
		return next
	}
	for _, o := range known {
		if i := slices.IndexFunc(next, func(n origin) bool { return n.source.id == o.source.id && n.position == o.position }); i >= 0 {
			o.rows = min(o.rows+next[i].rows, max(o.source.rows, 1))
			shared = append(shared, o)
		}
	}
	return shared
}

// A fingerprint tells derivations apart. It is only ever compared, so estimates do not depend on the seed.
type fingerprint uint64

var seed = maphash.MakeSeed()

func fingerprintOf[T comparable](value T) fingerprint {
	return fingerprint(maphash.Comparable(seed, value))
}

func (f fingerprint) with(next fingerprint) fingerprint {
	return fingerprintOf([2]fingerprint{f, next})
}

// formOf goes by the names of columns, so that two scans of one table under one filter are alike.
func formOf(e plan.Expr) fingerprint {
	return formBy(e, func(c *plan.Column) fingerprint { return fingerprintOf(c.Name()) })
}

func formBy(e plan.Expr, column func(*plan.Column) fingerprint) fingerprint {
	switch e := e.(type) {
	case *plan.Column:
		return column(e)
	case *plan.Literal:
		return fingerprintOf(e.Value())
	case *plan.Call:
		f := fingerprintOf(e.Op())
		if e.Op() == plan.OpCast {
			f = fingerprintOf(e.Type().Fingerprint())
		}
		for _, arg := range e.Args() {
			f = f.with(formBy(arg, column))
		}
		return f
	}
	return 0
}

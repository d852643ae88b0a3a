package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
)

// scope is what the expressions of one stage can refer to.
type scope struct {
	*binder
	columns []*plan.Column
	byName  map[string][]*plan.Column // by the name in lower case

	// outer is the scope of the query around this one, if any.
	outer *scope

	// These are for SQL. merged has the columns that are not visible, which answer only to their alias.
	selection    *selection
	visible      []*plan.Column
	merged       map[*plan.Column]bool
	takesWindows bool

	// measures is set where aggregate or window functions may stand, and collects them.
	measures *measureList
	// Only filter and project can compute partition_id(). Other stages read it from a column added below them.
	hoistsPartitionID bool
	partitionID       *plan.Column
}

func (b *binder) scopeOf(columns []*plan.Column) *scope {
	s := &scope{binder: b, outer: b.enclosing, columns: columns, byName: make(map[string][]*plan.Column, len(columns))}
	for _, c := range columns {
		key := strings.ToLower(c.Name())
		s.byName[key] = append(s.byName[key], c)
	}
	return s
}

// matching returns the items that n names: those that it spells exactly or, failing that, ignoring case.
func matching[T any](n name, items []T, nameOf func(T) string) []T {
	var exact, folded []T
	for _, item := range items {
		if candidate := nameOf(item); candidate == n.text {
			exact = append(exact, item)
		} else if !n.quoted && strings.EqualFold(candidate, n.text) {
			folded = append(folded, item)
		}
	}
	if exact != nil {
		return exact
	}
	return folded
}

func (s *scope) named(n name) []*plan.Column {
	candidates := s.byName[strings.ToLower(n.text)]
	if s.merged != nil {
		candidates = slices.DeleteFunc(slices.Clone(candidates), func(c *plan.Column) bool { return s.merged[c] })
	}
	return matching(n, candidates, (*plan.Column).Name)
}

// column returns one of the scope's own columns.
func (s *scope) column(n name) (*plan.Column, error) {
	found := s.named(n)
	if found == nil {
		return nil, s.unknownColumn(n)
	}
	// In a pipeline, a column that no alias can single out owns its bare name.
	if len(found) > 1 && s.visible == nil {
		if bare := slices.DeleteFunc(slices.Clone(found), func(c *plan.Column) bool { return s.spelling(c).Qualifier() != "" }); len(bare) == 1 {
			return bare[0], nil
		}
	}
	return s.only(n, found)
}

func (s *scope) unknownColumn(n name) error {
	if !n.quoted && token.IsAmong(n.text, clockNames) {
		return errorAt(n.at, "%s is not supported, as no result depends on the clock; expected a literal such as date '2024-01-31'", n.text)
	}
	var names []string
	for outer := s; outer != nil; outer = outer.outer {
		names = append(names, slice.Map(outer.columns, (*plan.Column).Name)...)
	}
	if s.selection != nil {
		for _, item := range s.selection.items {
			if item.isAlias {
				names = append(names, item.name)
			}
		}
	}
	if n.quoted && s.selection != nil {
		if _, near := text.Closest(n.text, names); !near {
			return errorAt(n.at, "unknown column %s; a string needs single quotes", text.Quote(n.text))
		}
	}
	return errorAt(n.at, "unknown column %s%s", text.Quote(n.text), text.Hint(n.text, slices.Compact(names)))
}

// reference binds a bare name, to a column of the innermost query that has one so named. An alias in a select list
// counts next after that query's columns in the clauses that follow it, and elsewhere only if nothing else does.
func (s *scope) reference(n name) (plan.Expr, error) {
	for outer := s; outer != nil; outer = outer.outer {
		q, found := outer.selection, outer.named(n)
		if q != nil && q.lateClause && (found == nil || q.measures != nil && q.isGrouped() && !slices.Contains(plan.ColumnsOf(q.keys...), found[0])) {
			if item, err := q.itemNamed(n, true); item != nil || err != nil {
				return item, err
			}
		}
		if found != nil {
			c, err := outer.column(n)
			return outer.mention(c, n), err
		}
	}
	if s.selection != nil {
		if item, err := s.selection.itemNamed(n, true); item != nil || err != nil {
			return item, err
		}
	}
	return nil, s.unknownColumn(n)
}

// qualifiedReference binds alias.n. It gives nil if alias is rather a value, whose field n may be.
func (s *scope) qualifiedReference(alias, n name) (plan.Expr, error) {
	for outer := s; outer != nil; outer = outer.outer {
		if found := outer.qualified(alias, n); len(found) > 0 {
			c, err := outer.only(n, found)
			return outer.mention(c, alias), err
		}
		if outer.named(alias) != nil {
			return nil, nil
		}
	}
	for outer := s; outer != nil; outer = outer.outer {
		if columns, err := outer.ofAlias(alias); err == nil {
			return nil, errorAt(n.at, "unknown column %s in %s%s", text.Quote(n.text), text.Quote(alias.text), text.Hint(n.text, slice.Map(columns, (*plan.Column).Name)))
		}
	}
	if s.selection != nil {
		if item, err := s.selection.itemNamed(alias, true); item != nil || err != nil {
			return nil, err
		}
	}
	_, err := s.ofAlias(alias)
	return nil, err
}

// mention notes where a column is named, in case it turns out to have no one value in a group.
func (s *scope) mention(c *plan.Column, n name) *plan.Column {
	if q := s.selection; q != nil && (s.measures != nil || q.mentionedAt[c] == 0) {
		q.mentionedAt[c] = n.at
	}
	return c
}

// spelling returns c, or for a computed column the qualified name that it alone answers to.
func (s *scope) spelling(c *plan.Column) *plan.Column {
	if other := s.alsoKnownAs[c]; c.Qualifier() == "" && other != nil {
		if found := s.qualified(name{text: other.Qualifier()}, name{text: other.Name()}); len(found) == 1 && found[0] == c {
			return other
		}
	}
	return c
}

func (s *scope) only(n name, found []*plan.Column) (*plan.Column, error) {
	if len(found) == 1 {
		return found[0], nil
	}
	spellings := slices.Compact(slice.Map(found[:min(len(found), 6)], func(c *plan.Column) string { return s.spelling(c).String() }))
	if len(spellings) == 1 {
		return nil, errorAt(n.at, `column %s is ambiguous: %d columns are named so; tell them apart with "as"`, text.Quote(n.text), len(found))
	}
	return nil, errorAt(n.at, "column %s is ambiguous; expected %s", text.Quote(n.text), text.Shorten(text.Or(spellings), 200))
}

// qualified returns the columns that alias.n names.
func (s *scope) qualified(alias, n name) []*plan.Column {
	ofAlias := matching(alias, s.byName[strings.ToLower(n.text)], (*plan.Column).Qualifier)
	if found := matching(n, ofAlias, (*plan.Column).Name); found != nil {
		return found
	}
	// Where nothing else has that name, a column answers to an alias that it had, or that its pipeline had.
	candidates := s.byName[strings.ToLower(n.text)]
	if candidates == nil {
		candidates = s.columns // one may have been renamed to tell it from another
	}
	return slices.DeleteFunc(slices.Clone(candidates), func(c *plan.Column) bool {
		for old := s.alsoKnownAs[c]; old != nil; old = s.alsoKnownAs[old] {
			if one := []*plan.Column{old}; matching(n, matching(alias, one, (*plan.Column).Qualifier), (*plan.Column).Name) != nil {
				return false
			}
		}
		return true
	})
}

// ofAlias returns the columns that alias.* stands for.
func (s *scope) ofAlias(alias name) ([]*plan.Column, error) {
	if found := matching(alias, s.columns, (*plan.Column).Qualifier); found != nil {
		return found, nil
	}
	aliases := slices.DeleteFunc(slices.Compact(slice.Map(s.columns, (*plan.Column).Qualifier)), func(a string) bool { return a == "" })
	return nil, errorAt(alias.at, "unknown alias %s%s", text.Quote(alias.text), text.Hint(alias.text, aliases))
}

// supply returns the stage's input, with partition_id() as a column if the stage reads it.
func (s *scope) supply(input plan.Node) (plan.Node, error) {
	if s.partitionID == nil {
		return input, nil
	}
	id, err := plan.NewCall(plan.OpPartitionID)
	if err != nil {
		return nil, err
	}
	return s.plans.Project(input, append(plan.Keep(input.Columns()...), plan.Projection{Column: s.partitionID, Expr: id})...)
}

// build makes a stage's node over its input, after its expressions are bound.
func (s *scope) build(input plan.Node, construct func(input plan.Node) (plan.Node, error)) (plan.Node, error) {
	input, err := s.supply(input)
	if err != nil {
		return nil, err
	}
	node, err := construct(input)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(node.Columns(), s.partitionID); i >= 0 {
		return s.plans.Project(node, plan.Keep(slices.Delete(slices.Clone(node.Columns()), i, i+1)...)...)
	}
	return node, nil
}

package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// scope is what the expressions of one stage can refer to.
type scope struct {
	*binder
	columns []*plan.Column
	byName  map[string][]*plan.Column // by the name in lower case

	// measures is set where aggregate or window functions may stand, and collects them.
	measures *measureList
	// Only filter and project can compute partition_id(). Other stages read it from a column added below them.
	hoistsPartitionID bool
	partitionID       *plan.Column
}

func (b *binder) scopeOf(columns []*plan.Column) *scope {
	s := &scope{binder: b, columns: columns, byName: make(map[string][]*plan.Column, len(columns))}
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

func namesOf[T any](items []T, nameOf func(T) string) []string {
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = nameOf(item)
	}
	return names
}

func (s *scope) named(n name) []*plan.Column {
	return matching(n, s.byName[strings.ToLower(n.text)], (*plan.Column).Name)
}

func (s *scope) column(n name) (*plan.Column, error) {
	found := s.named(n)
	if found == nil {
		names := slices.Compact(namesOf(s.columns, (*plan.Column).Name))
		return nil, errorAt(n.at, "unknown column %s%s", text.Quote(n.text), text.Hint(n.text, names))
	}
	// A column that no alias can single out owns its bare name.
	if len(found) > 1 {
		if bare := slices.DeleteFunc(slices.Clone(found), func(c *plan.Column) bool { return s.spelling(c).Qualifier() != "" }); len(bare) == 1 {
			return bare[0], nil
		}
	}
	return s.only(n, found)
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
	spellings := slices.Compact(namesOf(found[:min(len(found), 6)], func(c *plan.Column) string { return s.spelling(c).String() }))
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
	aliases := slices.DeleteFunc(slices.Compact(namesOf(s.columns, (*plan.Column).Qualifier)), func(a string) bool { return a == "" })
	return nil, errorAt(alias.at, "unknown alias %s%s", text.Quote(alias.text), text.Hint(alias.text, aliases))
}

// unknownQualified explains why alias.n names nothing.
func (s *scope) unknownQualified(alias, n name) error {
	columns, err := s.ofAlias(alias)
	if err != nil {
		return err
	}
	return errorAt(n.at, "unknown column %s in %s%s", text.Quote(n.text), text.Quote(alias.text), text.Hint(n.text, namesOf(columns, (*plan.Column).Name)))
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
	return plan.NewProject(input, append(plan.Keep(input.Columns()...), plan.Projection{Column: s.partitionID, Expr: id})...)
}

// build makes a stage's node over its input, after its expressions are bound.
func build[N plan.Node](s *scope, input plan.Node, construct func(input plan.Node) (N, error)) (plan.Node, error) {
	input, err := s.supply(input)
	if err != nil {
		return nil, err
	}
	node, err := construct(input)
	if err != nil {
		return nil, err
	}
	if i := slices.Index(node.Columns(), s.partitionID); i >= 0 {
		return plan.NewProject(node, plan.Keep(slices.Delete(slices.Clone(node.Columns()), i, i+1)...)...)
	}
	return node, nil
}

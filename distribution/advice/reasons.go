package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

func (s *search) reason(t *table) string {
	v := s.chosen[t.index]
	var parts []string
	switch t.flaw {
	case noFlaw, undeclared:
	case tooFewPartitions:
		parts = append(parts, fmt.Sprintf("it has %s for %d workers", text.Count(t.Partitioning().Layout.Partitions(), "partition"), s.workers))
	case lopsided:
		parts = append(parts, fmt.Sprintf("one partition has %.0f%% of it today", 100*t.today.largest))
	}
	switch {
	case len(t.queries) == 0:
		return "no query reads it"
	case v.key != nil:
		parts = append(parts, s.usesOf(v.key)...)
	case t.isLarge():
		parts = append(parts, "no balanced key was found to move fewer rows")
	default:
		parts = append(parts, "it is small, and no layout was found to move fewer rows")
	}
	if sc := v.scheme; sc != nil {
		if v.Partitioning().SortKeys() != nil && sc.model != t {
			parts = append(parts, "split where "+sc.model.Name()+" would be")
		}
		parts = append(parts, fmt.Sprintf("its largest partition holds about %.2g%%", 100*v.largest))
	}
	if k := s.passedOver(t); k != nil {
		parts = append(parts, fmt.Sprintf("%s is too skewed, with %.0f%% in one partition", spell(k.exprs), 100*min(k.spread.largest(s.workers), 1)))
	}
	if v.rewrites && len(t.Order()) > 0 {
		parts = append(parts, "its sort order is not kept")
	}
	return strings.Join(parts, "; ")
}

func (s *search) usesOf(k *key) (parts []string) {
	var partners []string
	for _, p := range k.partners {
		if s.chosen[p.of.index].key == p && !slices.Contains(partners, p.of.Name()) {
			partners = append(partners, p.of.Name())
		}
	}
	for _, r := range []struct {
		role role
		verb string
	}{{joined, "joined"}, {grouped, "grouped"}, {filtered, "filtered"}} {
		n := 0
		for _, u := range k.uses {
			if u.roles&r.role != 0 {
				n++
			}
		}
		switch {
		case n == 0:
		case parts == nil:
			parts = append(parts, fmt.Sprintf("%s by %s in %s", r.verb, spell(k.exprs), text.CountOf(n, "query", "queries")))
		default:
			parts[0] += fmt.Sprintf(", %s in %d", r.verb, n)
		}
	}
	if partners != nil {
		parts = append(parts, "shares the key with "+some(partners))
	}
	return parts
}

// passedOver returns a large table's most used key, if skew is why it was not chosen.
func (s *search) passedOver(t *table) (most *key) {
	for _, k := range t.keys {
		if most == nil || k.worth > most.worth {
			most = k
		}
	}
	if most == nil || !t.isLarge() || most == s.chosen[t.index].key || most.spread.largest(s.workers) <= mostShare(s.workers) {
		return nil
	}
	return most
}

func (s *search) notes() (notes []string) {
	note := func(format string, applies func(*table) bool) {
		var names []string
		for _, t := range s.tables {
			if len(t.queries) > 0 && applies(t) {
				names = append(names, t.Name())
			}
		}
		if names != nil {
			notes = append(notes, fmt.Sprintf(format, some(names)))
		}
	}
	if s.workers == 1 {
		return []string{"With one worker there is nothing to gain. Set target_partitions to the number of workers."}
	}
	counted := func(t *table) bool {
		return !slices.ContainsFunc(t.keys, func(k *key) bool {
			return slices.ContainsFunc(plan.ColumnsOf(k.exprs...), func(c *plan.Column) bool {
				stated := t.Statistics().Columns[c.Name()]
				unique := slices.ContainsFunc(t.UniqueKeys(), func(key []*plan.Column) bool { return len(key) == 1 && key[0] == c })
				return k == s.chosen[t.index].key && stated.Distinct == 0 && !unique
			})
		})
	}
	note("Not analyzed, so skew cannot be seen: %s. Run analyze first.", func(t *table) bool {
		return t.Source() != nil && t.isLarge() && t.Statistics().Sample == nil && (!counted(t) || s.chosen[t.index].key == nil)
	})
	note("Assumed an even key for %s, as no distinct count is stated.", func(t *table) bool { return t.Source() == nil && !counted(t) })
	note("Assumed a billion rows for %s.", func(t *table) bool { _, known := t.Rows(); return !known })
	note("Assumed a round robin today for %s, as no layout is declared.", func(t *table) bool { return t.flaw == undeclared })
	note("Some workers sit idle on %s today, which moves few rows but is slow. So more may move after than before.", func(t *table) bool {
		return t.flaw == tooFewPartitions || t.flaw == lopsided
	})
	return notes
}

func spell(exprs []plan.Expr) string {
	return strings.Join(slice.Map(exprs, plan.Expr.String), " and ")
}

func some(names []string) string {
	const most = 4
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), len(names)-most+1)
	}
	return strings.Join(names, ", ")
}

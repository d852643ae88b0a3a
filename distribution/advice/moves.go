package advice

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/slice"
)

// A move gives some tables a variant each.
type move []*variant

func (m move) id() string {
	ids := slice.Map(m, func(v *variant) [2]int { return [2]int{v.of.index, v.id} })
	slices.SortFunc(ids, func(a, b [2]int) int { return cmp.Compare(a[0], b[0]) })
	return fmt.Sprint(ids)
}

// with adds a variant, unless it is nil or the move has one for its table.
func (m move) with(v *variant) move {
	if v == nil || slices.ContainsFunc(m, func(other *variant) bool { return other.of == v.of }) {
		return m
	}
	return append(slices.Clip(m), v)
}

// changes leaves out what is chosen already.
func (s *search) changes(m move) move {
	return slices.DeleteFunc(slices.Clone(m), func(v *variant) bool { return s.chosen[v.of.index] == v })
}

// whole gives each of a family's tables its most used key under a scheme.
func (f *family) whole(sc *scheme) (m move) {
	for _, k := range f.keys {
		m = m.with(sc.variants[k])
	}
	return m
}

// widest returns the first of the schemes that suit most of what the family is used for, or nil.
func (f *family) widest() (best *scheme) {
	most := 0.0
	for _, sc := range f.schemes {
		worth := slice.SumOf(f.whole(sc), func(v *variant) float64 { return v.key.worth })
		if worth > most {
			best, most = sc, worth
		}
	}
	return best
}

// guess lays every table out at once, by the keys' uses alone: the most used family takes its tables, then the next.
func (s *search) guess() (m move) {
	for {
		var best move
		most := 0.0
		for _, f := range s.families {
			sc := f.widest()
			if sc == nil {
				continue
			}
			free := slices.DeleteFunc(f.whole(sc), func(v *variant) bool { return len(m.with(v)) == len(m) })
			if promise := s.promise(free); promise > most {
				best, most = free, promise
			}
		}
		if best == nil {
			return m
		}
		m = append(m, best...)
	}
}

// promise is a rough bound on what the keys of a move could save.
func (s *search) promise(m move) float64 {
	return slice.SumOf(s.queries, func(q *query) float64 { return s.stake(q, m) })
}

func (s *search) stake(q *query, m move) float64 {
	rows := 0.0
	for _, v := range m {
		if v.key != nil {
			rows += v.key.uses[q].rows
		}
	}
	return min(q.weight*rows, s.price(q))
}

// moves lists what may be worth trying, the most promising first.
func (s *search) moves() []move {
	least := s.bother()
	var moves []move
	var promises []float64
	seen := map[string]bool{}
	for _, f := range s.families {
		for _, m := range s.movesOf(f) {
			m = s.changes(m)
			if id := m.id(); !seen[id] {
				seen[id], moves, promises = true, append(moves, m), append(promises, s.promise(m))
			}
		}
	}
	var order []int
	for i, promise := range promises {
		if promise > least {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(promises[b], promises[a]) })
	return slice.Pick(moves, order)
}

// movesOf lists a family's moves. A table gains little by a join's key until its partner has it too, so tables
// move in pairs and all together, and not only alone.
func (s *search) movesOf(f *family) (moves []move) {
	var using []*key
	for _, k := range f.keys {
		if s.chosen[k.of.index].key == k {
			using = append(using, k)
		}
	}
	var inUse []*scheme
	for _, sc := range f.schemes {
		var converted move
		for _, k := range using {
			converted = converted.with(sc.variants[k])
		}
		if len(s.changes(converted)) < len(converted) {
			inUse = append(inUse, sc)
		}
		moves = append(moves, converted)
	}
	// Which scheme suits a family is asked only once it is in use.
	if sc := f.widest(); sc != nil && inUse == nil {
		inUse = append(inUse, sc)
	}
	for _, sc := range inUse {
		moves = append(moves, f.whole(sc))
	}
	for _, k := range f.keys {
		schemes := inUse
		if len(k.partners) == 0 {
			schemes = f.schemes
		}
		moves = append(moves, k.moves(schemes, f.schemes)...)
	}
	return moves
}

// moves gives the key to its table alone, and with each partner: under the preferred schemes, or else the first other that suits.
func (k *key) moves(preferred, others []*scheme) (moves []move) {
	for _, partner := range append([]*key{k}, k.partners...) {
		found := len(moves)
		for i, sc := range slices.Concat(preferred, others) {
			if sc.variants[k] != nil && sc.variants[partner] != nil && (i < len(preferred) || len(moves) == found) {
				moves = append(moves, move{sc.variants[k]}.with(sc.variants[partner]))
			}
		}
	}
	return moves
}

// affected returns the queries that read a move's tables, and the most that each may be hoped to gain.
// Those that use the new keys alternate with those that use the old ones, which are the likeliest to lose.
func (s *search) affected(m move) (queries []*query, hopes []float64) {
	var hopeful, others []*query
	atRisk, seen := map[*query]float64{}, map[*query]bool{}
	uses := func(q *query) bool {
		return slices.ContainsFunc(m, func(v *variant) bool { return v.key != nil && v.key.uses[q].roles != 0 })
	}
	for _, v := range m {
		for _, q := range v.of.queries {
			if old := s.chosen[v.of.index].key; old != nil {
				atRisk[q] += q.weight * old.uses[q].rows
			}
			switch {
			case seen[q]:
			case uses(q):
				hopeful = append(hopeful, q)
			default:
				others = append(others, q)
			}
			seen[q] = true
		}
	}
	slices.SortStableFunc(hopeful, func(a, b *query) int { return cmp.Compare(s.price(b), s.price(a)) })
	slices.SortStableFunc(others, func(a, b *query) int { return cmp.Compare(atRisk[b], atRisk[a]) })
	for i := range max(len(hopeful), len(others)) {
		if i < len(hopeful) {
			queries, hopes = append(queries, hopeful[i]), append(hopes, s.price(hopeful[i]))
		}
		if i < len(others) {
			queries, hopes = append(queries, others[i]), append(hopes, 0)
		}
	}
	return queries, hopes
}

package translate

import (
	"fmt"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/logical/inspect"
	"github.com/unshuffle-go/unshuffle/internal/logical/joinkind"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// mostHashedRows is the largest build side of a branch that is joined by hash. Spark cannot spill a hash table.
const mostHashedRows = 2e6

var joinWords = map[plan.JoinKind]string{
	plan.Inner: "JOIN", plan.Left: "LEFT JOIN", plan.Right: "RIGHT JOIN", plan.Full: "FULL JOIN",
	plan.Semi: "LEFT SEMI JOIN", plan.Anti: "LEFT ANTI JOIN", plan.Single: "LEFT JOIN",
}

func (t *translator) join(j *plan.HashJoin, r request) query {
	if r.cut && len(r.parts) == 0 {
		return t.empty(j.Columns())
	}
	var q query
	var sides [2]query
	var aliases, from [2]string
	for i, input := range j.Inputs() {
		aliases[i] = t.Fresh("side")
		switch {
		case inspect.IsBroadcast(input):
			sides[i], q.hint = t.broadcast(input), "BROADCAST("+aliases[i]+")"
		case needsRowsTogether(j):
			sides[i] = t.together(input, r).query
		default:
			sides[i] = t.emit(input, r).query
		}
	}
	if r.cut && q.hint == "" && len(j.Spec().Keys) > 0 {
		q.hint = t.joinHint(j, r, aliases)
	}
	finish := func(q query) query { return q }
	if j.Kind() == plan.Single {
		finish = t.countMatches(j, &sides)
	}
	for i, side := range sides {
		if side = side.open(); side.hint != "" || len(side.where) > 0 {
			side = side.nested()
		}
		from[i] = side.from + " " + aliases[i]
	}
	if j.Kind() == plan.Mark {
		// Spark turns this into its own mark join, and takes the hint along.
		q.from, q.where = from[1], []string{t.joinCondition(j.Spec())}
		mark := "EXISTS " + parenthesized(q.selecting("1").String()) + " AS " + t.Column(j.Mark())
		return query{from: from[0]}.selecting(append(t.Columns(j.Left().Columns()), mark)...)
	}
	q.from = fmt.Sprintf("%s %s %s ON %s", from[0], joinWords[j.Kind()], from[1], t.joinCondition(j.Spec()))
	// Listing the columns drops any extra ones, whose names both sides may have.
	return finish(q).selecting(t.Columns(j.Columns())...)
}

func (t *translator) joinHint(j *plan.HashJoin, r request, aliases [2]string) string {
	build := 1
	if kind := j.Kind(); j.Spec().BuildLeft && !joinkind.TestsExistence(kind) {
		build = 0
	}
	if t.factsOf(j.Inputs()[build]).rows*float64(len(r.parts))/float64(max(len(t.live(j)), 1)) > mostHashedRows {
		return "MERGE(" + aliases[build] + ")"
	}
	return "SHUFFLE_HASH(" + aliases[build] + ")"
}

func (t *translator) joinCondition(spec plan.JoinSpec) string {
	var conditions []string
	for _, key := range spec.Keys {
		op := " = "
		if key.NullsMatch {
			op = " <=> "
		}
		conditions = append(conditions, t.Key(key.Left)+op+t.Key(key.Right))
	}
	if spec.Residual != nil {
		conditions = append(conditions, t.Expr(spec.Residual))
	}
	if len(conditions) == 0 {
		return "true"
	}
	return strings.Join(conditions, " AND ")
}

// countMatches makes a left join single: it prepares a side, and returns what fails the join on a second match.
// Where keys alone decide, the right rows of each key are counted. Otherwise the pairs of each left row are.
func (t *translator) countMatches(j *plan.HashJoin, sides *[2]query) func(query) query {
	matches := t.Fresh("matches")
	counted := func(q query, by []string) query {
		return q.adding("count(*) OVER (" + clause("PARTITION BY", by) + ") AS " + matches)
	}
	checked := func(q query) query {
		return q.filtered("CASE WHEN " + matches + " > 1 THEN raise_error('a scalar subquery gives more than one row') IS NULL ELSE true END")
	}
	if j.Spec().Residual == nil {
		keys := slice.Map(j.Spec().Keys, func(key plan.JoinKey) string { return t.Key(key.Right) })
		sides[1] = counted(sides[1], keys)
		return checked
	}
	row := t.Fresh("row")
	sides[0] = sides[0].adding("monotonically_increasing_id() AS " + row)
	return func(q query) query {
		return checked(counted(q.selecting(append(t.Columns(j.Columns()), row)...), []string{row}))
	}
}

package translate

import (
	"fmt"

	"github.com/unshuffle-go/unshuffle/exec/spark/internal/dialect"
	"github.com/unshuffle-go/unshuffle/plan"
)

// write gives each partition's rows to one task, in their order, so that Spark makes one file of them.
func (t *translator) write(w *plan.Write) query {
	input := w.Input()
	rel := t.inTasks(input, w.Partitioning())
	schema := plan.Schema(input)
	t.program.IDColumn = "partition"
	for schema.HasField(t.program.IDColumn) {
		t.program.IDColumn += "_"
	}
	var items []string
	for i, c := range input.Columns() {
		items = append(items, t.Stored(c)+" AS "+t.Identifier(schema.Field(i).Name))
	}
	t.program.EmptyQuery = t.empty(input.Columns()).selecting(items...).String()
	// Sorting comes first, where only our own names are in scope.
	sorted := rel.open()
	sorted.tail = clause("SORT BY", append([]string{rel.id}, t.SortKeys(w.Order())...))
	return sorted.selecting(append(items, rel.id+" AS "+t.Identifier(t.program.IDColumn))...)
}

// inTasks returns n's rows with ids that agree with the layout to be recorded, and all the rows of an id in one task.
func (t *translator) inTasks(n plan.Node, recorded plan.Partitioning) relation {
	source, computed := t.idSource(n)
	switch groups := t.groupsOf(n); {
	case groups != nil && (computed || len(t.live(source)) <= mostUnsized):
		return t.cutInto(groups, n, request{id: true}, query.inOneTask)
	case t.dealtBySpark(n):
		return t.emit(n, request{id: true})
	case dialect.CanPlace(recorded.Layout):
		rel := t.emit(n, request{})
		rel.id = t.Fresh("partition")
		rel.query = rel.adding(t.PartitionOf(recorded, nil) + " AS " + rel.id)
		rel.query = rel.hinted(fmt.Sprintf("REPARTITION(%d, %s)", plan.Partitions(n), rel.id)).nested()
		return rel
	}
	return t.deal(recorded, t.emit(n, request{}))
}

package plan

// Requirement is what a node needs of one input. The zero Requirement asks for a single partition, in any order.
type Requirement struct {
	// AnyPartitioning accepts the input wherever its rows are. Only a node with one input may ask for it.
	AnyPartitioning bool
	// Keys asks that rows with equal keys, nulls included, be in one partition. When a node has several
	// inputs, each must give keys of the same types, and equal keys are then in the same partition of each.
	Keys []Expr
	// Order asks that each partition be sorted.
	Order []SortKey
}

// Requirer is a node that says how its inputs must be partitioned and sorted.
type Requirer interface {
	Node
	// Requirements returns one requirement for each input.
	Requirements() []Requirement
}

// Properties is what is proven of a physical node's output.
type Properties struct {
	// Partitionings all hold at once.
	Partitionings []Partitioning
	// Order holds within each partition.
	Order []SortKey
	// Empty is nil, or says of each partition whether it is proven to have no rows.
	Empty []bool
	// Replicated means that every partition holds all of the rows.
	Replicated bool
}

// Deriver is a node that says what holds of its output, so that exchanges and sorts above it can be left out.
// A false claim gives wrong results.
type Deriver interface {
	Node
	// Properties is given those of the inputs. Claims about columns that the node does not output are ignored.
	Properties(inputs []Properties) Properties
}

// ColumnUser is a node that says which input columns it reads, so that the others can be pruned below it.
// The input columns that it also outputs are kept as well.
type ColumnUser interface {
	Node
	UsedColumns() []*Column
}

package plan

// Requirement is what a node needs of one input. The zero Requirement asks for a single partition, in any order.
type Requirement struct {
	// AnyPartitioning accepts the input wherever its rows are. A node's inputs still have equally many partitions,
	// so one that has another number is dealt out, and one beside the zero Requirement is gathered.
	AnyPartitioning bool
	// Keys asks that rows with equal keys, nulls included, be in one partition. When a node has several
	// inputs, those that give keys must give the same types, and equal keys are then in the same partition of each.
	Keys []Expr
	// Order asks that each partition be sorted.
	Order []SortKey
	// Broadcast asks for all of the input's rows in every partition, in place of AnyPartitioning or Keys.
	// The other inputs set the number of partitions.
	Broadcast bool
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
// A leaf has as many partitions as its claims do. The verifier refuses a claim that cannot hold, such as a layout
// of another number of partitions, and a run checks the rest against the rows unless its layout checks are off.
type Deriver interface {
	Node
	// Properties is given those of the inputs. Claims about columns that the node does not output are ignored,
	// and so is a claim that a partition is empty where an input may have rows.
	Properties(inputs []Properties) Properties
}

// ColumnUser is a node that says which input columns it reads, so that the others can be pruned below it.
// The input columns that it also outputs are kept as well.
type ColumnUser interface {
	Node
	UsedColumns() []*Column
}

// Estimator is a node that guesses how many rows it gives. No result depends on the guess.
type Estimator interface {
	Node
	// EstimateRows is given the estimate of each input, over all its partitions.
	EstimateRows(inputs []float64) float64
}

// FilterPasser is a node that lets filters through to its inputs, runtime filters included.
type FilterPasser interface {
	Node
	// PassedColumns lists input columns that the node also outputs. It promises that filtering an input on them
	// gives the same rows as filtering the output. Nothing can check that promise.
	PassedColumns() []*Column
}

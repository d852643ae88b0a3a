// Package exec runs physical plans over Arrow batches.
//
// [Run] executes a plan that package rules or distribution has produced. Its partitions run in
// parallel, and its rows come back as a stream, in partition order. Tables bring their own
// [plan.Source]: [MemoryTable] makes one from batches, and package files from files. [NewExchange]
// repartitions Arrow streams with no plan at all.
package exec

import (
	"context"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Options says how to run. The zero Options is ready to use.
type Options struct {
	// Allocator supplies the memory of batches. Nil means Arrow's default.
	Allocator memory.Allocator
	// MemoryLimit bounds, in bytes, the rows that exchanges, sorts, joins and aggregates hold.
	// Past it operators spill. 0 means no limit.
	MemoryLimit int64
	// SpillDir is where rows are spilled. Empty means the system's temporary folder.
	SpillDir string
	// Parallelism is how many partitions each stage of the plan works on at once. 0 means GOMAXPROCS,
	// or fewer under a small MemoryLimit.
	Parallelism int
	// CheckLayouts says which claims about where rows are get tested against the rows.
	CheckLayouts LayoutCheck
	// Sink stores the rows of a [plan.Write].
	Sink Sink

	trustKeys bool // in the query that checks them
}

// LayoutCheck says how far claims of layout, order, unique and not null are trusted.
// A false claim that goes unchecked gives wrong results.
type LayoutCheck uint8

const (
	// CheckScan checks what each scanned table declares against all of its rows, those of pruned
	// partitions included, before any row is returned. It checks what an added operator claims as its rows pass.
	CheckScan LayoutCheck = iota
	// CheckAll also checks what is derived of every node against each batch that it produces.
	CheckAll
	// CheckOff trusts every claim.
	CheckOff
)

// Stats is what one node did, summed over its partitions.
type Stats struct {
	// Rows and Bytes measure the node's output, or what a write stored.
	Rows, Bytes int64
	// RowsRouted counts the rows that an exchange placed by their keys.
	RowsRouted int64
	// Spills counts the batches written to disk, and SpilledBytes their size.
	Spills, SpilledBytes int64
	// Time is spent in the node itself, not in its inputs or in waiting for them.
	Time time.Duration
	// FilterBytes counts what left a partition for a [plan.SendFilter]: the parts collected, and each receiver's copy.
	FilterBytes int64
}

// A Sink stores the rows of a [plan.Write], all or nothing.
type Sink interface {
	// Begin starts a write, or refuses it, before any of its rows is computed.
	Begin(ctx context.Context, write *plan.Write) (Transaction, error)
}

// A Transaction is one write in progress. It ends with a Commit that succeeds, or with Abort.
type Transaction interface {
	// WritePartition is called once for every partition, empty ones included, from several goroutines
	// at once. It reads rows to their end, and does not release them.
	WritePartition(ctx context.Context, partition int, rows array.RecordReader) error
	// Commit makes the partitions visible, once all are written.
	Commit(ctx context.Context) error
	// Abort discards what was written. It follows any failure, that of Commit included.
	Abort()
}

// A LayoutChecker is a source that can check its table more cheaply than by having it read,
// from statistics for example, or that can say more about a fault.
type LayoutChecker interface {
	plan.Source
	// CheckLayout returns an error unless every row keeps the table's partitioning, with its bounds,
	// its order, and its columns that are not nullable.
	CheckLayout(ctx context.Context, table *plan.Table) error
}

// A Runner is a node from another module that says how it runs.
type Runner interface {
	plan.Node
	// Run returns the rows of one partition, in the node's columns. It may be called from several
	// goroutines at once. The caller releases the reader, and after it the request's inputs.
	Run(ctx context.Context, request RunRequest) (array.RecordReader, error)
}

// RunRequest is one partition's work for a [Runner].
type RunRequest struct {
	Partition int
	// Inputs holds the same partition of each of the node's inputs.
	Inputs    []array.RecordReader
	Allocator memory.Allocator
}

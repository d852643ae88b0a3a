// Package datafile states what a table needs from a file, whatever its format.
package datafile

import (
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
)

// File is what was learned by opening a file. It holds no handle, and is safe for concurrent use.
type File interface {
	// Schema lists the file's columns.
	Schema() *arrow.Schema
	// Blocks gives the row count of each block: a run of rows at which reading can start. No block is empty.
	Blocks() []int64
	// Read reads the given columns of blocks from to to-1.
	Read(r io.ReaderAt, from, to int, columns []int, mem memory.Allocator) (Reader, error)
}

// Reader gives the rows of a run of blocks.
type Reader interface {
	// Next returns the next rows, which the caller releases, or io.EOF.
	Next() (Batch, error)
	// Close releases what the reader holds.
	Close()
}

// Deferring is a reader that can leave columns undecoded until their rows are known to be wanted.
// Its methods are those of sieve.Source, and take the place of Next.
type Deferring interface {
	Advance() (rows int, err error)
	Decode(column int, rows []int32) (arrow.Array, error)
	Dictionary(column int) (arrow.Array, error)
	Codes(dst []int32, column int, rows []int32) ([]int32, error)
}

// Batch is some rows of the requested columns. A column's type may be another encoding of the type in the schema.
type Batch struct {
	Columns []arrow.Array
	Rows    int
}

// Release releases the columns that have been set.
func (b Batch) Release() {
	column.Release(b.Columns)
}

// A batch is cut at whichever of these it reaches first, where the format allows.
const (
	BatchRows  = 16 << 10
	BatchBytes = 2 << 20
)

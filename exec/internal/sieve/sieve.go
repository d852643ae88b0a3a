// Package sieve applies the filters above a scan while its rows are decoded (late materialization).
//
// Each test sees only the columns that it reads, of the rows that passed the tests before it, and the other columns
// are decoded only for the rows that pass them all. A test of one dictionary-encoded column runs once on the
// dictionary, and each row then costs a look-up.
package sieve

import (
	"context"
	"errors"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/recycle"
)

// A Source gives batches whose columns are decoded when they are asked for.
type Source interface {
	// Advance moves to the next batch, and returns its number of rows, or io.EOF.
	Advance(ctx context.Context) (int, error)
	// Decode returns some ascending rows of one column of the batch, or all for nil. A column is decoded at most once.
	Decode(column int, rows []int32) (arrow.Array, error)
	// Dictionary returns the values from which all of the column's rows are drawn, or nil. It stays the source's.
	Dictionary(column int) (arrow.Array, error)
	// Codes is Decode for a column with a dictionary. It gives places in that, and -1 for a null.
	// They take the place of dst, which is from package recycle.
	Codes(dst []int32, column int, rows []int32) ([]int32, error)
	// Verify is called before rows are output, and returns an error if what was decoded cannot be trusted.
	Verify() error
	Close()
}

// A Deferrer is a table's reader that can be read as a [Source] instead, which then takes it over.
// The source passes its errors, other than io.EOF, through blame.
type Deferrer interface {
	Deferred(blame func(error) error) Source
}

// A Test is one condition, at one partition.
type Test struct {
	// Columns are the positions of those that Select reads.
	Columns []int
	// Select returns the rows that pass, ascending. It may write them to a buffer, which has room for all.
	Select func(batch arrow.RecordBatch, buffer []int32) ([]int32, error)
	// Harmless says that Select may be given values that no row has.
	Harmless bool
	// Rests, if set, says whether to let so many rows pass untested.
	Rests func(rows int) bool
	// Tested is told how many rows were tested, and how many of them passed.
	Tested func(rows, passed int)
}

// Sift returns the rows of a source that pass the tests, and takes the source over.
// A column that the schema gives the null type is not wanted.
func Sift(source Source, schema *arrow.Schema, tests []Test, mem memory.Allocator) stream.Stream {
	s := &sifter{source: source, schema: schema, tests: tests, mem: mem, verdicts: make([]verdicts, len(tests)), columns: make([]held, schema.NumFields())}
	for i, test := range tests {
		for _, c := range test.Columns {
			s.columns[c].lastUse = i
		}
	}
	for c := range s.columns {
		if schema.Field(c).Type.ID() != arrow.NULL {
			s.columns[c].lastUse = len(tests)
		}
	}
	return s
}

type sifter struct {
	source   Source
	schema   *arrow.Schema
	tests    []Test
	verdicts []verdicts
	mem      memory.Allocator

	count   int     // of the batch's rows that are left
	rows    []int32 // which they are; empty while they are all
	columns []held
	kept    []int32
}

// held is what has been decoded of a column. The rows that are left are values at places, or all of them if there are no places.
type held struct {
	values  arrow.Array
	places  []int32
	lastUse int // the last test that reads it, or one more if it is output
}

// verdicts says whether null, and then each entry of a dictionary, passes a test.
type verdicts struct {
	dictionary arrow.Array // only to be compared
	passes     []uint8
}

func (s *sifter) Close() {
	s.source.Close()
	recycle.Free(s.rows)
	recycle.Free(s.kept)
	for _, c := range s.columns {
		recycle.Free(c.places)
	}
	s.rows, s.kept, s.columns = nil, nil, nil
}

func (s *sifter) buffer(rows int) []int32 {
	s.kept = recycle.Reserve(s.kept[:0], rows)[:rows]
	return s.kept
}

func (s *sifter) Read(ctx context.Context) (_ arrow.RecordBatch, err error) {
	defer s.dropBefore(len(s.tests) + 1)
	for {
		if s.count, err = s.source.Advance(ctx); err != nil {
			return nil, err
		}
		s.rows = s.rows[:0]
		for i := 0; i < len(s.tests) && s.count > 0; i++ {
			if err := s.apply(i); err != nil {
				return nil, err
			}
		}
		if s.count > 0 {
			return s.output()
		}
		s.dropBefore(len(s.tests) + 1)
	}
}

func (s *sifter) dropBefore(test int) {
	for i := range s.columns {
		if c := &s.columns[i]; c.values != nil && c.lastUse < test {
			c.values.Release()
			c.values, c.places = nil, c.places[:0]
		}
	}
}

func (s *sifter) apply(i int) error {
	test := s.tests[i]
	if test.Rests != nil && test.Rests(s.count) {
		return nil
	}
	kept, err := s.run(test, &s.verdicts[i])
	if err != nil {
		return err
	}
	test.Tested(s.count, len(kept))
	if s.dropBefore(i + 1); len(kept) == s.count {
		return nil
	}
	s.count, s.rows = len(kept), narrowed(s.rows, kept)
	for i := range s.columns {
		if c := &s.columns[i]; c.values != nil {
			c.places = narrowed(c.places, kept)
		}
	}
	return nil
}

// narrowed keeps some ascending entries of a list, in place. An empty list stands for 0, 1, 2 and so on.
func narrowed(list, kept []int32) []int32 {
	if len(list) == 0 {
		return append(recycle.Reserve(list, len(kept)), kept...)
	}
	for i, at := range kept {
		list[i] = list[at]
	}
	return list[:len(kept)]
}

func (s *sifter) picks() []int32 {
	if len(s.rows) == 0 {
		return nil
	}
	return s.rows
}

func (s *sifter) run(test Test, known *verdicts) ([]int32, error) {
	if test.Harmless && len(test.Columns) == 1 && s.columns[test.Columns[0]].values == nil {
		dictionary, err := s.source.Dictionary(test.Columns[0])
		if err != nil {
			return nil, err
		}
		// Judging the dictionary pays over the batches of a whole chunk, but not for a few rows of each.
		if dictionary != nil && (dictionary == known.dictionary || dictionary.Len() <= 2*s.count) {
			return s.runOnCodes(test, known, dictionary)
		}
	}
	batch := view{rows: s.count, columns: make([]arrow.Array, len(s.columns))}
	for _, c := range test.Columns {
		var err error
		if batch.columns[c], err = s.column(c); err != nil {
			return nil, err
		}
	}
	return test.Select(batch, s.buffer(batch.rows))
}

var errCode = errors.New("a row refers to a value that its column's dictionary does not have")

func (s *sifter) runOnCodes(test Test, known *verdicts, dictionary arrow.Array) (_ []int32, err error) {
	if known.dictionary != dictionary {
		if known.passes, err = s.judge(test, dictionary); err != nil {
			return nil, err
		}
		known.dictionary = dictionary
	}
	c := &s.columns[test.Columns[0]]
	if c.places, err = s.source.Codes(c.places[:0], test.Columns[0], s.picks()); err != nil {
		return nil, err
	}
	dictionary.Retain()
	c.values = dictionary
	n := selectCodes(s.buffer(s.count), c.places, known.passes)
	if n < 0 {
		return nil, errCode
	}
	return s.kept[:n], nil
}

// selectCodes returns how many rows it has kept, or -1 for a code that is out of range.
func selectCodes(kept, codes []int32, passes []uint8) (n int) {
	for i, code := range codes {
		at := uint(int(code) + 1)
		if at >= uint(len(passes)) {
			return -1
		}
		kept[n] = int32(i)
		n += int(passes[at])
	}
	return n
}

func (s *sifter) judge(test Test, dictionary arrow.Array) ([]uint8, error) {
	null := column.Nulls(s.mem, dictionary.DataType(), 1)
	defer null.Release()
	passes := make([]uint8, 1+dictionary.Len())
	for first, values := range []arrow.Array{null, dictionary} {
		batch := view{rows: values.Len(), columns: make([]arrow.Array, len(s.columns))}
		batch.columns[test.Columns[0]] = values
		kept, err := test.Select(batch, s.buffer(batch.rows))
		if err != nil {
			return nil, err
		}
		for _, row := range kept {
			passes[first+int(row)] = 1
		}
	}
	return passes, nil
}

// column lends the rows that are left of a column.
func (s *sifter) column(i int) (_ arrow.Array, err error) {
	c := &s.columns[i]
	if c.values == nil {
		c.places = c.places[:0]
		c.values, err = s.source.Decode(i, s.picks())
	} else if len(c.places) > 0 {
		defer c.values.Release()
		c.values, err = column.TryTake(s.mem, c.values, c.places)
		c.places = c.places[:0]
	}
	return c.values, err
}

func (s *sifter) output() (_ arrow.RecordBatch, err error) {
	columns := make([]arrow.Array, len(s.columns))
	for i := range s.columns {
		if s.schema.Field(i).Type.ID() == arrow.NULL {
			columns[i] = array.NewNull(s.count)
		} else if columns[i], err = s.column(i); err != nil {
			return nil, err
		}
	}
	if err := s.source.Verify(); err != nil {
		return nil, err
	}
	return array.NewRecordBatch(s.schema, columns, int64(s.count)), nil
}

// view is as much of a batch as an expression reads.
type view struct {
	arrow.RecordBatch
	rows    int
	columns []arrow.Array
}

func (v view) NumRows() int64           { return int64(v.rows) }
func (v view) Column(i int) arrow.Array { return v.columns[i] }

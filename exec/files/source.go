package files

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/csvfile"
	"github.com/unshuffle-go/unshuffle/exec/internal/stream"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Source is the source of a table that [Dataset.Table] returned. It is an [exec.LayoutChecker].
type Source struct {
	dataset    *Dataset
	partitions [][]span
	proven     plan.Partitioning // set if the layout was made from the files' partition values, and so needs no check
	notes      []string
	summed     sync.Once
	statistics plan.Statistics
	checked    atomic.Pointer[plan.Table] // the last table whose claims were found true
}

// Format returns the format of the files.
func (s *Source) Format() Format {
	if s.dataset.snapshotSchema != nil {
		return Parquet
	}
	return s.dataset.files[0].format
}

// TableFormat returns Delta, Iceberg or Hive, or nothing for plain files.
func (s *Source) TableFormat() string { return s.dataset.tableFormat }

// Notes says, a line for each, where the files were read or placed in a way that may not be what was meant, and how to say otherwise.
func (s *Source) Notes() []string {
	notes := slices.Clone(s.notes)
	for _, f := range s.dataset.files {
		if survey, ok := f.data.(*csvfile.File); ok {
			for _, note := range survey.Notes() {
				notes = append(notes, f.path+": "+note)
			}
		}
	}
	return notes
}

// StoredSchema returns the columns of the first file as it stores them, before they are matched to the table's and converted.
// For a table whose files are opened only when read, it returns the columns of its metadata.
func (s *Source) StoredSchema() *arrow.Schema {
	if s.dataset.snapshotSchema != nil {
		return s.dataset.snapshotSchema
	}
	return s.dataset.files[0].data.Schema()
}

// Files returns the paths of a partition's files, in the order in which they are read.
func (s *Source) Files(partition int) []string {
	var paths []string
	for _, at := range s.partitions[partition] {
		paths = append(paths, at.file.path)
	}
	return paths
}

// Shares reports whether a partition holds only part of one of its files. That happens under a round robin alone.
func (s *Source) Shares(partition int) bool {
	return slices.ContainsFunc(s.partitions[partition], func(at span) bool { return at != at.file.whole() })
}

// Open implements [plan.Source]. It leaves out the files and row groups whose metadata rules out the request's filter.
func (s *Source) Open(ctx context.Context, request plan.ScanRequest) (array.RecordReader, error) {
	table := s.dataset.base
	if err := s.serves(request.Table); err != nil {
		return nil, err
	}
	if err := s.checkRequest(request.Partition, request.Columns); err != nil {
		return nil, err
	}
	if request.Allocator == nil {
		request.Allocator = memory.DefaultAllocator
	}
	skipper := newSkipper(table, request.Filter)
	rows := newScan(table, skipper.skip(s.partitions[request.Partition]), request.Columns, request.Allocator)
	rows.skipper = skipper
	reader := stream.ToReader(ctx, rows.schema, rows)
	if s.Format() == Parquet {
		return siftable{reader, rows}, nil
	}
	return reader, nil
}

// serves refuses a table that this source was moved to, or that was given another number of partitions: rows would be lost.
func (s *Source) serves(table *plan.Table) error {
	if table == nil {
		return nil
	}
	if table.Schema() != s.dataset.base.Schema() || table.Partitioning().Layout.Partitions() != len(s.partitions) {
		return fmt.Errorf("table %s has other columns or partitions than its files were opened with; get it from Dataset.Table", table.Name())
	}
	return nil
}

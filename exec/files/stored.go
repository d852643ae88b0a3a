package files

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/exec/files/internal/store"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// StoredFile says how a file holds some of a table's columns, for an engine that reads the file itself.
type StoredFile struct {
	// Path is absolute, or starts with s3://.
	Path string
	// Fields has each column under the file's name and type. The parts of a nested one match the table's by position.
	// A field with no Type is not stored, and has the same one of Values in every row.
	Fields []arrow.Field
	Values []layout.Value
}

func (s *Source) checkRequest(partition int, columns []int) error {
	if partition < 0 || partition >= len(s.partitions) {
		return fmt.Errorf("there is no partition %d among %d", partition, len(s.partitions))
	}
	n := len(s.dataset.Columns())
	if i := slices.IndexFunc(columns, func(c int) bool { return c < 0 || c >= n }); i >= 0 {
		return fmt.Errorf("there is no column %d among %d", columns[i], n)
	}
	return nil
}

// StoredFiles lists once each file of some partitions, leaving out any that a table's metadata shows to have no row
// for which a filter is true. The filter, which may be nil, and the columns are as in a [plan.ScanRequest].
func (s *Source) StoredFiles(ctx context.Context, partitions, columns []int, filter plan.Expr) ([]StoredFile, error) {
	var files []*file
	skipper := newSkipper(s.dataset.base, filter)
	for _, p := range partitions {
		if err := s.checkRequest(p, columns); err != nil {
			return nil, err
		}
		for _, at := range skipper.skip(s.partitions[p]) {
			files = append(files, at.file)
		}
	}
	seen := map[*file]bool{}
	files = slices.DeleteFunc(files, func(f *file) (again bool) {
		again, seen[f] = seen[f], true
		return again
	})
	if len(files) == 0 {
		return nil, nil
	}
	stored := make([]StoredFile, len(files))
	return stored, inParallelBy(ctx, store.Parallelism(files[0].path), len(files), func(i int) error {
		f, err := files[i].load(ctx)
		if err != nil {
			return err
		}
		stored[i] = StoredFile{Path: f.object.Path, Fields: make([]arrow.Field, len(columns)), Values: make([]layout.Value, len(columns))}
		for k, c := range columns {
			switch b := f.columns[c]; {
			case b.index < 0:
				stored[i].Values[k] = b.constant
			case b.projection.reorders:
				return fmt.Errorf("%s: the fields of column %q have been added to, dropped or moved since it was written, which only the local engine reads",
					f.path, s.dataset.Columns()[c].Name())
			default:
				stored[i].Fields[k] = f.data.Schema().Field(b.index)
			}
		}
		return nil
	})
}

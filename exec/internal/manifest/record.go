// Package manifest holds the record that a write leaves in its folder, and publishes such a folder all or nothing.
// It knows nothing of Parquet, so an engine that writes the files elsewhere can use it too.
// docs/files.md specifies the format.
package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Name is the record's file name. Spark, Arrow and Hadoop pass over names that start with an underscore.
const Name = "_unshuffle.json"

const version = 1

// Record says which files a folder holds, and how their rows are laid out.
type Record struct {
	Version int `json:"version"`
	// Kind is range, sampled, hash or round_robin.
	Kind   string      `json:"layout"`
	Keys   []key       `json:"keys,omitempty"`
	Splits [][]*string `json:"splits,omitempty"`
	Order  []key       `json:"sorted_by,omitempty"`
	// Partitions lists the files of each partition, in the order of their rows.
	Partitions [][]File `json:"partitions"`
	// Others are files that the writer left beside the data, such as checksums.
	Others []File `json:"other_files,omitempty"`
	// Statistics is read on its own, so that a fault in it cannot keep the folder from opening.
	Statistics json.RawMessage `json:"statistics,omitempty"`
}

// File is one file in the folder.
type File struct {
	Name  string `json:"name"`
	Bytes int64  `json:"bytes"`
}

type key struct {
	expression
	Descending bool `json:"descending,omitempty"`
	NullsFirst bool `json:"nulls_first,omitempty"`
}

const (
	kindRange      = "range"
	kindSampled    = "sampled"
	kindHash       = "hash"
	kindRoundRobin = "round_robin"
)

// Describe returns the record of a write, whose partitions hold the named files.
func Describe(w *plan.Write, partitions [][]string) *Record {
	names, schema := map[*plan.Column]string{}, plan.Schema(w.Input())
	for i, column := range w.Input().Columns() {
		names[column] = schema.Field(i).Name
	}
	return New(w.Partitioning(), w.Order(), names, partitions)
}

// New returns the record of a layout and an order, over columns that are stored under the given names.
// What cannot be recorded exactly is left out: that costs a later reader an exchange, never a row.
func New(p plan.Partitioning, order []plan.SortKey, names map[*plan.Column]string, partitions [][]string) *Record {
	r := &Record{Version: version, Kind: kindRoundRobin, Order: encodeKeys(order, names), Partitions: make([][]File, len(partitions))}
	for i, files := range partitions {
		r.Partitions[i] = make([]File, len(files))
		for j, name := range files {
			r.Partitions[i][j].Name = name
		}
	}
	sortKeys := p.SortKeys()
	if sortKeys == nil {
		for _, e := range p.Keys {
			sortKeys = append(sortKeys, plan.SortKey{Expr: e})
		}
	}
	keys := encodeKeys(sortKeys, names)
	if len(keys) < len(p.Keys) || p.StrayNulls {
		return r
	}
	switch l := p.Layout.(type) {
	case *layout.Hash:
		r.Kind, r.Keys = kindHash, keys
	case *layout.Sampled:
		r.Kind, r.Keys = kindSampled, keys
	case *layout.Range:
		if splits, ok := encodePoints(l.Points(), p.Keys); ok {
			r.Kind, r.Keys, r.Splits = kindRange, keys, splits
		}
	}
	return r
}

// IsSampled reports whether the record is of a range whose split points are not known.
func (r *Record) IsSampled() bool { return r.Kind == kindSampled }

// Read returns the record in a folder, or nil if it has none.
func Read(folder string) (*Record, error) {
	path := filepath.Join(folder, Name)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse decodes a record. Its errors name the path.
func Parse(path string, data []byte) (*Record, error) {
	var r Record
	err := json.Unmarshal(data, &r) // a later version may have changed the other fields
	switch {
	case r.Version > version:
		return nil, fmt.Errorf("%s has version %d, and this release reads version %d", path, r.Version, version)
	case err != nil:
		return nil, fmt.Errorf("%s is corrupt: %w", path, err)
	case r.Version < 1 || len(r.Partitions) == 0:
		return nil, fmt.Errorf("%s is corrupt: it has no version or no partitions", path)
	}
	seen := map[string]bool{Name: true}
	for _, f := range r.files() {
		if seen[f.Name] || !filepath.IsLocal(f.Name) || filepath.Base(f.Name) != f.Name {
			return nil, fmt.Errorf("%s is corrupt: it lists %q twice, or that is not a file in its folder", path, f.Name)
		}
		seen[f.Name] = true
	}
	return &r, nil
}

func (r *Record) files() []*File {
	var all []*File
	for _, files := range append([][]File{r.Others}, r.Partitions...) {
		for i := range files {
			all = append(all, &files[i])
		}
	}
	return all
}

// Bind returns the recorded layout and order over a table's columns. column finds one by its stored name, or gives nil.
// A claim on a column that is missing, or is read as another type, is dropped. The layout may be a [layout.Sampled]:
// a range whose points the reader has to recover from the rows.
func (r *Record) Bind(column func(name string) *plan.Column) (plan.Partitioning, []plan.SortKey, error) {
	order, err := decodeKeys(r.Order, column)
	if err != nil {
		return plan.Partitioning{}, nil, err
	}
	keys, err := decodeKeys(r.Keys, column)
	if err != nil {
		return plan.Partitioning{}, nil, err
	}
	p, err := r.partitioning(keys)
	return p, order, err
}

func (r *Record) partitioning(keys []plan.SortKey) (plan.Partitioning, error) {
	n := len(r.Partitions)
	exprs, ordering := plan.SplitSortKeys(keys)
	switch {
	case r.Kind == kindRoundRobin || len(keys) < len(r.Keys):
		l, err := layout.NewRoundRobin(n)
		return plan.Partitioning{Layout: l}, err
	case r.Kind == kindHash:
		return plan.ByHash(n, exprs...)
	case r.Kind == kindSampled:
		l, err := layout.NewSampled(ordering, n)
		return plan.Partitioning{Layout: l, Keys: exprs}, err
	case r.Kind != kindRange:
		return plan.Partitioning{}, fmt.Errorf("the layout %q is unknown", r.Kind)
	case len(r.Splits) != n-1:
		return plan.Partitioning{}, fmt.Errorf("%d split points cannot make %d partitions", len(r.Splits), n)
	}
	points, err := decodePoints(r.Splits, exprs)
	if err != nil {
		return plan.Partitioning{}, err
	}
	return plan.ByRange(keys, points...)
}

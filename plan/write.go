package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/layout"
)

// Write stores its input, one file for each partition. It is the root of its plan, and has no columns and no rows.
type Write struct {
	unary
	path      string
	overwrite bool
	stored    Partitioning
	order     []SortKey
}

// NewWrite returns a write. The input's columns are stored under the names that [Schema] gives them.
func NewWrite(input Node, path string, overwrite bool) (*Write, error) {
	u, err := over("write", input)
	if err != nil {
		return nil, err
	}
	if path == "" || len(u.columns) == 0 {
		return nil, errors.New("write needs a folder and at least one column")
	}
	schema := Schema(input)
	for _, f := range schema.Fields() {
		if len(schema.FieldIndices(f.Name)) > 1 {
			return nil, fmt.Errorf("write has two columns named %s: rename one with project", quoteName(f.Name))
		}
	}
	unknown, err := layout.NewRoundRobin(u.partitions)
	u.columns = nil
	return &Write{unary: u, path: path, overwrite: overwrite, stored: Partitioning{Layout: unknown}}, err
}

// Path returns the folder.
func (w *Write) Path() string { return w.path }

// Overwrite reports whether an earlier write's contents may be replaced.
func (w *Write) Overwrite() bool { return w.overwrite }

// Partitioning returns the layout to record, over the input's columns. It is a round robin where nothing is proven.
func (w *Write) Partitioning() Partitioning { return w.stored }

// Order returns the order within each partition to record, over the input's columns.
func (w *Write) Order() []SortKey { return w.order }

// WithLayout returns the write with the layout and order that enforcement has proven of its input.
func (w Write) WithLayout(p Partitioning, order []SortKey) (_ *Write, err error) {
	if w.stored, err = p.checked(); err != nil {
		return nil, err
	}
	if p.Layout.Partitions() != w.partitions {
		return nil, fmt.Errorf("write has %s, not the %d of %v", text.Count(w.partitions, "partition"), p.Layout.Partitions(), p)
	}
	w.order = slices.Clone(order)
	return &w, scopeOf(w.Input().Columns()).check("write", slices.Concat(p.Keys, sortExprs(order))...)
}

// WithInputs implements [Node]. The recorded layout and order are dropped, as they were the old input's.
func (w *Write) WithInputs(inputs ...Node) (Node, error) {
	if len(inputs) != 1 {
		return nil, inputCountError(inputs)
	}
	return asNode(NewWrite(inputs[0], w.path, w.overwrite)) // what it records holds only of the old input
}

func (w *Write) String() string {
	text := "Write " + layout.String(w.path).String()
	if w.overwrite {
		text += " overwrite"
	}
	if len(w.stored.Keys) > 0 {
		text += " as " + w.stored.String()
	}
	if len(w.order) > 0 {
		text += " sorted by (" + join(w.order) + ")"
	}
	return text
}

package dsl

import (
	"slices"
	"strings"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/plan"
)

// windowGroup is the window functions of a select that share their keys, and so one node.
type windowGroup struct {
	partitionBy []plan.Expr
	orderBy     []plan.SortKey
	measures    []plan.Measure
	at          int
}

// windowCall binds a call with over, and returns the column that will hold its value.
func (s *scope) windowCall(e *expr, name string) (plan.Expr, error) {
	q := s.selection
	if q == nil {
		return nil, errorAt(e.at, "over is for SQL; expected a window stage, such as window sum(x) partition by k")
	}
	if !s.takesWindows {
		return nil, errorAt(e.at, "a window function cannot stand here; expected it in the select list, qualify or order by, outside other such functions")
	}
	s.takesWindows = false
	defer func() { s.takesWindows = true }()
	over, err := inherit(e.clauses.over, q.syntax.Windows)
	if err != nil {
		return nil, err
	}
	m, err := s.newMeasure(e, name)
	if err != nil {
		return nil, err
	}
	if m.Frame, err = s.frame(over.Frame); err != nil {
		return nil, err
	}
	group := &windowGroup{at: e.at}
	if group.partitionBy, err = s.exprs(exprsOf(over.PartitionBy)); err != nil {
		return nil, err
	}
	if group.orderBy, err = s.sortKeys(keysOf(over.OrderBy)); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(q.windows, group.hasKeysOf); i >= 0 {
		group = q.windows[i]
	} else {
		q.windows = append(q.windows, group)
	}
	return include(&group.measures, m), nil
}

func (w *windowGroup) hasKeysOf(other *windowGroup) bool {
	return slices.EqualFunc(w.partitionBy, other.partitionBy, plan.Equal) &&
		slices.EqualFunc(w.orderBy, other.orderBy, func(a, b plan.SortKey) bool { return a.Order == b.Order && plan.Equal(a.Expr, b.Expr) })
}

// inherit completes a window from the named one that it builds on, which may only build on one before it.
func inherit(over *overSyntax, named []*namedWindowSyntax) (*overSyntax, error) {
	whole := *over
	for whole.Base != nil {
		n, nameOf := whole.Base.name, func(w *namedWindowSyntax) string { return w.Name.text }
		found := matching(n, named, nameOf)
		if found == nil {
			return nil, errorAt(n.at, "unknown window %s%s", text.Quote(n.text), text.Hint(n.text, slice.Map(named, nameOf)))
		}
		if len(found) > 1 {
			return nil, errorAt(found[1].Name.at, "two windows are named %s", text.Quote(n.text))
		}
		base := found[0].Spec
		if whole.PartitionBy != nil && base.PartitionBy != nil || whole.OrderBy != nil && base.OrderBy != nil || whole.Frame != nil && base.Frame != nil {
			return nil, errorAt(n.at, "a clause of window %s is given again; expected only those that it lacks", text.Quote(n.text))
		}
		whole.PartitionBy, whole.OrderBy = slices.Concat(whole.PartitionBy, base.PartitionBy), slices.Concat(whole.OrderBy, base.OrderBy)
		if base.Frame != nil {
			whole.Frame = base.Frame
		}
		whole.Base, named = base.Base, named[:slices.Index(named, found[0])]
	}
	return &whole, nil
}

func (b *binder) frame(f *frameSyntax) (frame plan.Frame, err error) {
	if f == nil {
		return frame, nil
	}
	if frame.Unit = frameUnits[strings.ToLower(f.Unit)]; frame.Unit == 0 {
		return frame, errorAt(f.Pos.Offset, "a frame of groups is not supported; expected rows or range")
	}
	start, end := f.Start, f.End
	if f.Only != nil {
		start, end = f.Only, &boundSyntax{Current: true}
	}
	if frame.Start, err = b.bound(start); err == nil {
		frame.End, err = b.bound(end)
	}
	if frame == (plan.Frame{}).OrDefault() {
		frame = plan.Frame{}
	}
	return frame, err
}

var frameUnits = map[string]plan.FrameUnit{"rows": plan.FrameRows, "range": plan.FrameRange}

func (b *binder) bound(syntax *boundSyntax) (bound plan.FrameBound, err error) {
	switch {
	case syntax.Current:
		return plan.FrameBound{Kind: plan.CurrentRow}, nil
	case syntax.Offset == nil && syntax.Following:
		return plan.FrameBound{Kind: plan.UnboundedFollowing}, nil
	case syntax.Offset == nil:
		return plan.FrameBound{Kind: plan.UnboundedPreceding}, nil
	case syntax.Following:
		bound.Kind = plan.Following
	default:
		bound.Kind = plan.Preceding
	}
	bound.Offset, err = b.constant(syntax.Offset)
	return bound, locate(syntax.Offset.start(), err)
}

func (s *scope) window(input plan.Node, w *windowSyntax) (plan.Node, error) {
	measures, outputs, err := s.measureItems(w.Functions, true)
	if err != nil {
		return nil, err
	}
	partitionBy, err := s.exprs(w.PartitionBy.items)
	if err != nil {
		return nil, err
	}
	orderBy, err := s.sortKeys(w.OrderBy)
	if err != nil {
		return nil, err
	}
	frame, err := s.frame(w.Frame)
	if err != nil {
		return nil, err
	}
	for i := range measures {
		measures[i].Frame = frame
	}
	node, err := s.build(input, func(in plan.Node) (plan.Node, error) { return s.plans.Window(in, partitionBy, orderBy, measures...) })
	if err != nil {
		return nil, err
	}
	return s.finishMeasures(node, input.Columns(), outputs)
}

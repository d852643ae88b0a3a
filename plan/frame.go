package plan

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

// Frame says which rows of its partition a window's aggregate, first_value, last_value or nth_value reads for a row.
// Other functions ignore it. The zero Frame is SQL's default: from the first row to the last that ties with the current one.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
}

// ReadsFrame reports whether f's value in a [Window] depends on its [Frame].
func (f MeasureFunc) ReadsFrame() bool {
	return f.IsAggregate() || f == FirstValue || f == LastValue || f == NthValue
}

// FrameUnit says what a frame's offsets measure.
type FrameUnit uint8

const (
	// FrameRows counts rows.
	FrameRows FrameUnit = iota + 1
	// FrameRange measures along the window's one order key: a number by a number, a date or a timestamp by an interval,
	// and a date also by a number of days. Its current row includes the rows that tie with it. For a row whose key
	// is null, a bound with an offset is the current row.
	FrameRange
)

// FrameBound is one end of a frame, and lies inside it.
type FrameBound struct {
	Kind BoundKind
	// Offset is the distance of a Preceding or Following bound, and is not negative.
	Offset layout.Value
}

// BoundKind says where a [FrameBound] lies.
type BoundKind uint8

// The kinds of bound, in the order of the rows.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// OrDefault returns the frame, with the zero Frame spelled out.
func (f Frame) OrDefault() Frame {
	if f == (Frame{}) {
		return Frame{Unit: FrameRange, End: FrameBound{Kind: CurrentRow}}
	}
	return f
}

func (f Frame) String() string {
	unit := "range"
	if f = f.OrDefault(); f.Unit == FrameRows {
		unit = "rows"
	}
	return fmt.Sprintf("%s between %v and %v", unit, f.Start, f.End)
}

func (b FrameBound) String() string {
	switch b.Kind {
	case UnboundedPreceding:
		return "unbounded preceding"
	case Preceding:
		return b.Offset.String() + " preceding"
	case CurrentRow:
		return "current row"
	case Following:
		return b.Offset.String() + " following"
	case UnboundedFollowing:
		return "unbounded following"
	}
	return fmt.Sprintf("BoundKind(%d)", b.Kind)
}

func (f Frame) check(orderBy []SortKey) error {
	switch f = f.OrDefault(); {
	case f.Unit != FrameRows && f.Unit != FrameRange || f.End.Kind > UnboundedFollowing:
		return errors.New("a frame needs a unit, rows or range, and known bounds")
	case f.Start.Kind > f.End.Kind || f.Start.Kind == UnboundedFollowing || f.End.Kind == UnboundedPreceding:
		return fmt.Errorf("a frame cannot run from %v to %v", f.Start, f.End)
	}
	for _, b := range []FrameBound{f.Start, f.End} {
		if b.Kind != Preceding && b.Kind != Following {
			continue
		}
		if err := checkOffset(f.Unit, b.Offset, orderBy); err != nil {
			return err
		}
	}
	return nil
}

func checkOffset(unit FrameUnit, offset layout.Value, orderBy []SortKey) error {
	kind, span := offset.Kind(), offset.Interval()
	_, whole := offset.As(int64Type)
	whole = whole && kind == layout.KindExact
	switch {
	case kind == layout.KindExact && offset.Compare(layout.Int(0)) >= 0:
	case kind == layout.KindFloat && offset.Float() >= 0 && !math.IsInf(offset.Float(), 1):
	case kind == layout.KindInterval && span.Months >= 0 && span.Days >= 0 && span.Nanoseconds >= 0:
	default:
		return fmt.Errorf("a frame's offset must be a number or an interval of 0 or more, not %v", offset)
	}
	if unit == FrameRows {
		if !whole {
			return fmt.Errorf("a rows frame needs a whole number of rows, not %v", offset)
		}
		return nil
	}
	if len(orderBy) != 1 {
		return fmt.Errorf("a range frame with an offset needs exactly 1 order key, not %d", len(orderBy))
	}
	key := orderBy[0].Expr
	switch t := key.Type(); {
	case kind == layout.KindInterval && isTime(t), kind == layout.KindExact && isNumber(t), kind == layout.KindFloat && isFloat(t):
	case whole && t.ID() == arrow.DATE32:
	default:
		return fmt.Errorf("a range frame cannot measure %s, which is %s, by %v", brief(key), TypeName(t), offset)
	}
	return nil
}

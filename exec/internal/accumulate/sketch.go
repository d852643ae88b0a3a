package accumulate

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/axiomhq/hyperloglog"
	"github.com/cespare/xxhash/v2"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
)

const (
	denseSketchBytes = 1 << 14
	emptySketchBytes = 256
	// A sketch is sparse at first, and then takes about this much for each value.
	sparseEntryBytes = 8
)

// sketches holds a HyperLogLog for each group. It gives estimates or, in the Partial phase, the sketches themselves.
type sketches struct {
	output
	merges bool
	groups []sketch
	bytes  int64
}

type sketch struct {
	*hyperloglog.Sketch // nil while it has no value
	bytes               int
}

// grown returns a group's sketch, and counts it as some bytes larger.
func (s *sketches) grown(id int32, by int) *hyperloglog.Sketch {
	g := &s.groups[id]
	if g.Sketch == nil {
		g.Sketch, by = hyperloglog.New14(), by+emptySketchBytes
	}
	by = min(by, denseSketchBytes-g.bytes)
	g.bytes, s.bytes = g.bytes+by, s.bytes+int64(by)
	return g.Sketch
}

func (s *sketches) Add(groups int, ids []int32, args []arrow.Array) error {
	s.groups = append(s.groups, make([]sketch, groups-len(s.groups))...)
	// Values that are equal as keys, such as 0.0 and -0.0, have one encoding.
	encode, err := keys.NewEncoder(args, nil)
	nulls := keys.ValidityOf(args[0])
	var key []byte
	for i := 0; i < len(ids) && err == nil; i++ {
		switch {
		case nulls.IsNull(i):
		case s.merges:
			err = s.merge(ids[i], args[0].(*array.Binary).Value(i))
		default:
			key = encode(key[:0], i)
			s.grown(ids[i], sparseEntryBytes).InsertHash(xxhash.Sum64(key))
		}
	}
	return err
}

func (s *sketches) merge(id int32, encoded []byte) error {
	var part hyperloglog.Sketch
	if err := part.UnmarshalBinary(encoded); err != nil {
		return fmt.Errorf("%s cannot read its partial phase: %w", s.measure.Func, err)
	}
	return s.grown(id, 2*len(encoded)).Merge(&part)
}

func (s *sketches) Result(from, to int) (arrow.Array, error) {
	if s.measure.Column.Type().ID() == arrow.INT64 {
		estimates := make([]int64, to-from)
		for i, g := range s.groups[from:to] {
			if g.Sketch != nil {
				estimates[i] = int64(g.Estimate())
			}
		}
		return copyOf(s.output, estimates, nil)
	}
	encoded := array.NewBinaryBuilder(s.mem, arrow.BinaryTypes.Binary)
	defer encoded.Release()
	for _, g := range s.groups[from:to] {
		if g.Sketch == nil {
			encoded.AppendNull()
			continue
		}
		data, err := g.MarshalBinary()
		if err != nil {
			return nil, err
		}
		encoded.Append(data)
	}
	return encoded.NewArray(), nil
}

func (s *sketches) Bytes() int64 { return s.bytes + 16*int64(cap(s.groups)) }

func (s *sketches) Release() { s.groups = nil }

func (s *sketches) carry([]bool) error {
	return fmt.Errorf("%s cannot be computed in a window", s.measure.Func)
}

package layout

import (
	"encoding/binary"
	"errors"
)

// MarshalBinary encodes the mapping in a few bytes for each source, however many pairs there are.
func (m Mapping) MarshalBinary() ([]byte, error) {
	data := binary.AppendUvarint(binary.AppendUvarint(nil, uint64(m.targets)), uint64(max(m.stride, 1)))
	for _, sp := range m.spans {
		data = binary.AppendUvarint(binary.AppendUvarint(data, uint64(sp.first)), uint64(sp.count))
	}
	return data, nil
}

// UnmarshalBinary decodes what MarshalBinary gave.
func (m *Mapping) UnmarshalBinary(data []byte) error {
	malformed := errors.New("the bytes are not a mapping of partitions")
	var numbers []int
	for len(data) > 0 {
		n, size := binary.Uvarint(data)
		if size <= 0 || n > MaxPartitions {
			return malformed
		}
		numbers, data = append(numbers, int(n)), data[size:]
	}
	if len(numbers) < 2 || len(numbers)%2 != 0 || numbers[1] == 0 {
		return malformed
	}
	targets, stride, spans := numbers[0], numbers[1], make([]span, len(numbers)/2-1)
	regular, previous := true, span{}
	for s := range spans {
		first, count := numbers[2*s+2], numbers[2*s+3]
		if count == 0 {
			continue
		}
		if first+(count-1)*stride >= targets {
			return malformed
		}
		sp := span{int32(first), int32(count)}
		if stride > 1 {
			regular = regular && first == s%stride && count*stride == targets
		} else {
			regular = regular && sp.first >= previous.first && sp.first+sp.count >= previous.first+previous.count
		}
		spans[s], previous = sp, sp
	}
	if regular {
		*m = newMapping(spans, targets, stride)
	} else {
		*m = scatteredMapping(spans, targets, stride)
	}
	return nil
}

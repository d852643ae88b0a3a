package layout

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/hash"
)

// Hashed is a layout that takes a hash of its keys modulo its partitions.
type Hashed interface {
	Layout
	KeyTypes() []arrow.DataType
	// Alike reports whether equal values of two types are proven to have equal hashes.
	Alike(a, b arrow.DataType) bool
	// Locate sets ids[i] to the partition of row i of the keys, whose maps must be sorted.
	Locate(ids []int32, keys []arrow.Array) error

	into(n int) Layout
}

// Hash places a row in partition pmod(Murmur3(keys), n), as Spark does.
type Hash struct {
	types []arrow.DataType
	n     int
}

// NewHash returns a hash layout of n partitions. The key types are part of the layout, because equal
// numbers of different types may hash differently.
func NewHash(n int, keyTypes ...arrow.DataType) (*Hash, error) {
	if len(keyTypes) == 0 {
		return nil, errNoKeys
	}
	if slices.Contains(keyTypes, nil) {
		return nil, errors.New("a hash key has no type")
	}
	if err := checkCount(n); err != nil {
		return nil, err
	}
	return &Hash{types: slices.Clone(keyTypes), n: n}, nil
}

// KeyTypes returns the types of the keys. The caller must not change them.
func (h *Hash) KeyTypes() []arrow.DataType { return h.types }

// Partitions returns the modulus.
func (h *Hash) Partitions() int { return h.n }

// Keys returns the number of keys.
func (h *Hash) Keys() int { return len(h.types) }

func (h *Hash) String() string { return h.Spell([]string{join(h.types)}, false) }

// Spell implements [Layout].
func (h *Hash) Spell(keys []string, _ bool) string {
	return fmt.Sprintf("hash(%s) into %d", strings.Join(keys, ", "), h.n)
}

// Alike is [HashAlike].
func (*Hash) Alike(a, b arrow.DataType) bool { return HashAlike(a, b) }

// Locate implements [Hashed].
func (h *Hash) Locate(ids []int32, keys []arrow.Array) error {
	hashes := arrow.GetData[uint32](arrow.GetBytes(ids))
	for done := copy(hashes, []uint32{hash.Seed}); done < len(hashes); done *= 2 {
		copy(hashes[done:], hashes[:done])
	}
	if err := hash.Murmur3(hashes, keys...); err != nil {
		return err
	}
	return hash.PartitionIDs(ids, hashes, h.n)
}

func (h *Hash) into(n int) Layout { return &Hash{types: h.types, n: n} }

func (*Hash) placement() placement { return fixed }

func (h *Hash) resembles(other Layout) bool {
	o, ok := other.(*Hash)
	return ok && slices.EqualFunc(h.types, o.types, HashAlike)
}

func (h *Hash) relate(target Layout, keys int) (Relationship, bool) {
	return byModulus(h, target, keys)
}

// byModulus rests on a hash that is i modulo n being i modulo every divisor of n too.
func byModulus(source Hashed, target Layout, keys int) (Relationship, bool) {
	if keys < source.Keys() || !source.resembles(target) {
		return Relationship{}, false
	}
	n, m := source.Partitions(), target.Partitions()
	g := gcd(n, m)
	return Relationship{Kind: kindOf(g == m, g == n), Mapping: congruent(n, m, g)}, true
}

// HashAlike reports whether equal values of the two types are proven to have equal hashes:
// int16 and int32 do, and int32 and int64 do not.
func HashAlike(a, b arrow.DataType) bool {
	if x, ok := hashedNumber(a); ok {
		y, ok := hashedNumber(b)
		return ok && x == y
	}
	if a.ID() != b.ID() {
		return arrow.IsBaseBinary(a.ID()) && arrow.IsBaseBinary(b.ID())
	}
	switch a := a.(type) {
	case *arrow.TimestampType:
		return (a.TimeZone == "") == (b.(*arrow.TimestampType).TimeZone == "")
	case *arrow.ListType, *arrow.StructType, *arrow.MapType:
		return slices.EqualFunc(a.(arrow.NestedType).Fields(), b.(arrow.NestedType).Fields(), func(x, y arrow.Field) bool {
			return (x.Name == y.Name || a.ID() != arrow.STRUCT) && HashAlike(x.Type, y.Type)
		})
	}
	return arrow.TypeEqual(a, b)
}

// numberEncoding is the form in which Spark hashes an exact number: its unscaled value, in so many bytes.
type numberEncoding struct {
	bytes int // 0 for the shortest big-endian form
	scale int32
}

func hashedNumber(t arrow.DataType) (numberEncoding, bool) {
	switch t.ID() {
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.UINT8, arrow.UINT16:
		return numberEncoding{bytes: 4}, true
	case arrow.INT64, arrow.UINT32:
		return numberEncoding{bytes: 8}, true
	case arrow.UINT64:
		return numberEncoding{}, true
	}
	d, ok := t.(arrow.DecimalType)
	if !ok {
		return numberEncoding{}, false
	}
	if d.GetPrecision() <= 18 {
		return numberEncoding{bytes: 8, scale: d.GetScale()}, true
	}
	return numberEncoding{scale: d.GetScale()}, true
}

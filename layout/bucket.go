package layout

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/hash"
)

// HashFunction is an engine's own way to put rows in buckets. Two layouts relate only if they point to the same one.
// It must not be changed once it is in a layout.
type HashFunction struct {
	// Name is a word, by which the plan language spells the layout: bucket(KEY, …) into N using NAME.
	Name string
	// Hash sets hashes[i] from row i of the keys, and the row goes to bucket hashes[i] % n whatever n is.
	// Equal keys must have equal hashes: null equals null, -0.0 equals 0.0, and NaN equals NaN.
	// It may be called from several goroutines at once.
	Hash func(hashes []uint32, keys []arrow.Array) error
	// Alike reports whether equal values of two types have equal hashes, and is false for a type that Hash refuses.
	// If it is nil, every type is accepted, and is alike only to itself.
	Alike func(a, b arrow.DataType) bool
}

var icebergBucket = &HashFunction{Name: "iceberg", Alike: icebergAlike, Hash: func(hashes []uint32, keys []arrow.Array) error {
	err := hash.Iceberg(hashes, keys[0])
	for i := range hashes {
		hashes[i] &^= 1 << 31
	}
	return err
}}

// IcebergBucket returns the function of Iceberg's bucket transform, which takes one key.
// Iceberg keeps null keys apart from every bucket; here they are in bucket 0.
func IcebergBucket() *HashFunction { return icebergBucket }

func icebergAlike(a, b arrow.DataType) bool {
	long := func(t arrow.DataType) bool { return arrow.IsSignedInteger(t.ID()) }
	switch a := a.(type) {
	case *arrow.Decimal128Type:
		other, ok := b.(*arrow.Decimal128Type)
		return ok && a.Scale == other.Scale
	case *arrow.StringType, *arrow.BinaryType, *arrow.Date32Type, *arrow.TimestampType:
		return HashAlike(a, b)
	}
	return long(a) && long(b)
}

// Bucket is [Hash] with another function than Spark's.
type Bucket struct {
	function *HashFunction
	types    []arrow.DataType
	n        int
}

var word = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// NewBucket returns a layout of n buckets.
func NewBucket(function *HashFunction, n int, keyTypes ...arrow.DataType) (*Bucket, error) {
	if function == nil || !word.MatchString(function.Name) || function.Hash == nil {
		return nil, errors.New("a hash function needs a Hash, and a Name of letters, digits and underscores")
	}
	h, err := NewHash(n, keyTypes...)
	if err != nil {
		return nil, err
	}
	if function == icebergBucket && len(keyTypes) > 1 {
		return nil, fmt.Errorf("an Iceberg bucket takes one key, not %d; multiply a layout for each", len(keyTypes))
	}
	b := &Bucket{function: function, types: h.types, n: n}
	for _, t := range keyTypes {
		if !b.Alike(t, t) {
			return nil, fmt.Errorf("hash function %s cannot take a key of type %v", function.Name, t)
		}
	}
	return b, nil
}

// Function returns the hash function.
func (b *Bucket) Function() *HashFunction { return b.function }

// KeyTypes returns the types of the keys. The caller must not change them.
func (b *Bucket) KeyTypes() []arrow.DataType { return b.types }

// Partitions returns the modulus.
func (b *Bucket) Partitions() int { return b.n }

// Keys returns the number of keys.
func (b *Bucket) Keys() int      { return len(b.types) }
func (b *Bucket) String() string { return b.Spell([]string{join(b.types)}, false) }

// Spell implements [Layout].
func (b *Bucket) Spell(keys []string, _ bool) string {
	text := fmt.Sprintf("bucket(%s) into %d", strings.Join(keys, ", "), b.n)
	if b.function != icebergBucket {
		text += " using " + b.function.Name
	}
	return text
}

// Alike implements [Hashed].
func (b *Bucket) Alike(x, y arrow.DataType) bool {
	if b.function.Alike == nil {
		return arrow.TypeEqual(x, y)
	}
	return b.function.Alike(x, y)
}

// Locate implements [Hashed].
func (b *Bucket) Locate(ids []int32, keys []arrow.Array) error {
	clear(ids)
	hashes, n := arrow.GetData[uint32](arrow.GetBytes(ids)), uint32(b.n)
	if err := b.function.Hash(hashes, keys); err != nil {
		return fmt.Errorf("hash function %s: %w", b.function.Name, err)
	}
	for i := range hashes {
		hashes[i] %= n
	}
	return nil
}

func (b *Bucket) into(n int) Layout { return &Bucket{function: b.function, types: b.types, n: n} }

func (*Bucket) placement() placement { return fixed }

func (b *Bucket) resembles(other Layout) bool {
	o, ok := other.(*Bucket)
	return ok && b.function == o.function && slices.EqualFunc(b.types, o.types, b.Alike)
}

func (b *Bucket) relate(target Layout, keys int) (Relationship, bool) {
	return byModulus(b, target, keys)
}

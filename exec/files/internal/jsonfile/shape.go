package jsonfile

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/tidwall/gjson"
)

const (
	maxDepth = 64
	maxParts = 10_000
)

// kinds is a set of the kinds of JSON value other than null.
type kinds uint8

const (
	boolean kinds = 1 << iota
	number
	text
	list
	object
)

// shape is what the values at one place in the objects have in common.
type shape struct {
	declared arrow.DataType // nil if none is
	kinds    kinds

	whole, fraction      int // the most digits
	exponent, beyondInts bool

	item    *shape // of a list, or of an object that is declared a map
	names   []string
	members map[string]*shape
}

func (s *shape) isMap() bool { return s.declared != nil && s.declared.ID() == arrow.MAP }

func (s *shape) itemShape() *shape {
	if s.item == nil {
		s.item = &shape{}
		switch t := s.declared.(type) {
		case *arrow.MapType:
			s.item.declared = t.ItemType()
		case *arrow.ListType:
			s.item.declared = t.Elem()
		}
	}
	return s.item
}

// member returns nil for a member that a declaration leaves out.
func (s *shape) member(name string) *shape {
	if m := s.members[name]; m != nil {
		return m
	}
	m := &shape{}
	if t, ok := s.declared.(*arrow.StructType); ok {
		i := fieldIndex(t, name)
		if i < 0 {
			return nil
		}
		if exact := t.Field(i).Name; exact != name {
			return s.member(exact)
		}
		m.declared = t.Field(i).Type
	}
	if s.members == nil {
		s.members = map[string]*shape{}
	}
	name = strings.Clone(name)
	s.names, s.members[name] = append(s.names, name), m
	return m
}

// fieldIndex finds a field exactly, or else ignoring case; it gives -1 if there is none.
func fieldIndex(t *arrow.StructType, name string) int {
	if i, ok := t.FieldIdx(name); ok {
		return i
	}
	for i := range t.NumFields() {
		if strings.EqualFold(t.Field(i).Name, name) {
			return i
		}
	}
	return -1
}

func kindOf(v gjson.Result) kinds {
	switch {
	case v.IsObject():
		return object
	case v.IsArray():
		return list
	case v.IsBool():
		return boolean
	case v.Type == gjson.Number:
		return number
	case v.Type == gjson.String:
		return text
	}
	return 0
}

// add takes one value. parts counts the distinct members of the file.
func (s *shape) add(v gjson.Result, depth int, parts *int) (err error) {
	kind := kindOf(v)
	s.kinds |= kind
	switch {
	case kind == number:
		digits := strings.TrimPrefix(v.Raw, "-")
		whole, fraction, _ := strings.Cut(digits, ".")
		s.whole, s.fraction, s.exponent = max(s.whole, len(whole)), max(s.fraction, len(fraction)), s.exponent || strings.ContainsAny(digits, "eE")
		if len(whole) > 18 {
			_, err := strconv.ParseInt(v.Raw, 10, 64)
			s.beyondInts = s.beyondInts || err != nil
		}
	case kind < list || s.declared != nil && !arrow.IsNested(s.declared.ID()):
	case depth == maxDepth:
		return fmt.Errorf("its values are nested more than %d deep", maxDepth)
	default:
		v.ForEach(func(key, value gjson.Result) bool {
			known := len(s.names)
			if kind == list || s.isMap() {
				err = s.itemShape().add(value, depth+1, parts)
			} else if m := s.member(key.Str); m != nil {
				err = m.add(value, depth+1, parts)
			}
			if *parts += len(s.names) - known; *parts > maxParts && err == nil {
				err = fmt.Errorf("the objects have more than %d different members; declare the columns, with a map where the names are data", maxParts)
			}
			return err == nil
		})
	}
	return err
}

func (s *shape) merge(o *shape) {
	s.kinds, s.whole, s.fraction = s.kinds|o.kinds, max(s.whole, o.whole), max(s.fraction, o.fraction)
	s.exponent, s.beyondInts = s.exponent || o.exponent, s.beyondInts || o.beyondInts
	if o.item != nil {
		s.itemShape().merge(o.item)
	}
	for _, name := range o.names {
		s.member(name).merge(o.members[name])
	}
}

// dataType returns the type in which the values are read, from which the table converts them to a declared one.
// Values of several kinds are read as text, as in Spark.
func (s *shape) dataType() arrow.DataType {
	structure, isStruct := s.declared.(*arrow.StructType)
	switch {
	case isStruct && s.kinds&^object == 0:
		fields := structure.Fields()
		for i, f := range fields {
			fields[i] = arrow.Field{Name: f.Name, Type: s.member(f.Name).dataType(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	case s.kinds == 0:
		return arrow.Null
	case s.declared != nil && arrow.IsBaseBinary(s.declared.ID()):
	case s.kinds == boolean:
		return arrow.FixedWidthTypes.Boolean
	case s.kinds == number:
		return s.numberType()
	case s.kinds == list:
		return arrow.ListOf(s.itemShape().dataType())
	case s.kinds == object && s.isMap():
		return arrow.MapOf(arrow.BinaryTypes.String, s.itemShape().dataType())
	case s.kinds == object && len(s.names) > 0:
		fields := make([]arrow.Field, len(s.names))
		for i, name := range s.names {
			fields[i] = arrow.Field{Name: name, Type: s.members[name].dataType(), Nullable: true}
		}
		return arrow.StructOf(fields...)
	}
	return arrow.BinaryTypes.String
}

func (s *shape) numberType() arrow.DataType {
	const floatWholeDigits = 15 // the most that a float64 always holds
	wantsExact := s.whole > floatWholeDigits || s.declared != nil && !arrow.IsFloating(s.declared.ID())
	switch {
	case !s.exponent && s.fraction == 0 && !s.beyondInts:
		return arrow.PrimitiveTypes.Int64
	case !s.exponent && wantsExact && s.whole+s.fraction <= decimal128.MaxPrecision:
		return &arrow.Decimal128Type{Precision: decimal128.MaxPrecision, Scale: int32(s.fraction)}
	}
	return arrow.PrimitiveTypes.Float64
}

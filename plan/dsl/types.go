package dsl

import (
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2/lexer"
	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/text"
	"github.com/unshuffle-go/unshuffle/internal/token"
)

const maxPrecision = 38

var utcTimestamp = &arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}

var simpleTypes = map[string]arrow.DataType{
	"bool": arrow.FixedWidthTypes.Boolean, "boolean": arrow.FixedWidthTypes.Boolean,
	"int8": arrow.PrimitiveTypes.Int8, "tinyint": arrow.PrimitiveTypes.Int8,
	"int16": arrow.PrimitiveTypes.Int16, "smallint": arrow.PrimitiveTypes.Int16,
	"int32": arrow.PrimitiveTypes.Int32, "int": arrow.PrimitiveTypes.Int32, "integer": arrow.PrimitiveTypes.Int32,
	"int64": arrow.PrimitiveTypes.Int64, "bigint": arrow.PrimitiveTypes.Int64,
	"uint8": arrow.PrimitiveTypes.Uint8, "uint16": arrow.PrimitiveTypes.Uint16,
	"uint32": arrow.PrimitiveTypes.Uint32, "uint64": arrow.PrimitiveTypes.Uint64,
	"float32": arrow.PrimitiveTypes.Float32, "float": arrow.PrimitiveTypes.Float32, "real": arrow.PrimitiveTypes.Float32,
	"float64": arrow.PrimitiveTypes.Float64, "double": arrow.PrimitiveTypes.Float64,
	"string": arrow.BinaryTypes.String, "varchar": arrow.BinaryTypes.String, "text": arrow.BinaryTypes.String,
	"char": arrow.BinaryTypes.String, "character": arrow.BinaryTypes.String,
	"blob": arrow.BinaryTypes.Binary, "bytea": arrow.BinaryTypes.Binary, "varbinary": arrow.BinaryTypes.Binary,
	"timestamptz": utcTimestamp, "datetime": &arrow.TimestampType{Unit: arrow.Microsecond},
	"binary":   arrow.BinaryTypes.Binary,
	"date":     arrow.FixedWidthTypes.Date32,
	"interval": arrow.FixedWidthTypes.MonthDayNanoInterval,
}

// typeSyntax parses itself so that it can count its depth, which brackets do not show.
type typeSyntax struct {
	dataType arrow.DataType
}

func (t *typeSyntax) Parse(tokens *lexer.PeekingLexer) (err error) {
	t.dataType, err = cursor{tokens}.dataType(0)
	return err
}

func (c cursor) dataType(depth int) (arrow.DataType, error) {
	t, err := c.namedType(depth)
	for at := c.offset(); err == nil && c.acceptAll("[", "]"); t = arrow.ListOf(t) {
		if depth++; depth > maxTypeDepth {
			return nil, errorAt(at, "the type %w of %d", errTooDeep, maxTypeDepth)
		}
	}
	return t, err
}

func (c cursor) namedType(depth int) (arrow.DataType, error) {
	t := c.Next()
	if t.Type != wordToken {
		return nil, unexpected(t, productions["typesyntax"])
	}
	if depth > maxTypeDepth {
		return nil, errorAt(t.Pos.Offset, "the type %w of %d", errTooDeep, maxTypeDepth)
	}
	switch word := strings.ToLower(t.Value); word {
	case "decimal", "numeric":
		return c.decimalType()
	case "timestamp":
		return c.timestampType()
	case "list", "array", "map", "struct":
		if err := c.expect("<"); err != nil {
			return nil, err
		}
		nested, err := c.nestedType(word, depth+1)
		if err != nil {
			return nil, err
		}
		return nested, c.expect(">")
	default:
		if simple, ok := simpleTypes[word]; ok {
			return simple, c.typeSuffix(word)
		}
		return nil, errorAt(t.Pos.Offset, "unknown type %s%s", text.Quote(t.Value), text.Hint(word, token.Types))
	}
}

// typeSuffix reads the rest of SQL's longer spellings. A string's length is not kept, and cuts nothing.
func (c cursor) typeSuffix(word string) error {
	switch word {
	case "double":
		c.accept("precision")
	case "char", "character", "varchar":
		if c.accept("varying"); c.accept("(") {
			if new(count).Parse(c.PeekingLexer) != nil {
				return unexpected(c.Peek(), productions["count"])
			}
			return c.expect(")")
		}
	}
	return nil
}

func (c cursor) nestedType(kind string, depth int) (arrow.DataType, error) {
	if kind == "struct" {
		return c.structType(depth)
	}
	first, err := c.dataType(depth)
	if err != nil {
		return nil, err
	}
	if kind != "map" {
		return arrow.ListOf(first), nil
	}
	if err := c.expect(","); err != nil {
		return nil, err
	}
	item, err := c.dataType(depth)
	if err != nil {
		return nil, err
	}
	return arrow.MapOf(first, item), nil
}

func (c cursor) structType(depth int) (arrow.DataType, error) {
	var fields []arrow.Field
	seen := map[string]bool{}
	for more := true; more; more = c.accept(",") {
		field, err := c.anyName()
		if err != nil {
			return nil, err
		}
		if seen[field.text] {
			return nil, errorAt(field.at, "the struct has two fields named %s", text.Quote(field.text))
		}
		seen[field.text] = true
		c.accept(":")
		fieldType, err := c.dataType(depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, arrow.Field{Name: field.text, Type: fieldType, Nullable: true})
	}
	return arrow.StructOf(fields...), nil
}

func (c cursor) decimalType() (arrow.DataType, error) {
	var precision, scale count
	if !c.at("(") {
		return &arrow.Decimal128Type{Precision: 18, Scale: 3}, nil
	}
	if !c.accept("(") || precision.Parse(c.PeekingLexer) != nil || c.accept(",") && scale.Parse(c.PeekingLexer) != nil {
		return nil, unexpected(c.Peek(), expectation{what: "a precision and a scale, as in decimal(15, 2)"})
	}
	if precision.value < 1 || precision.value > maxPrecision {
		return nil, errorAt(precision.at, "the precision is %d; expected 1 to %d", precision.value, maxPrecision)
	}
	if scale.value > precision.value {
		return nil, errorAt(scale.at, "the scale is %d; expected at most the precision, %d", scale.value, precision.value)
	}
	return &arrow.Decimal128Type{Precision: int32(precision.value), Scale: int32(scale.value)}, c.expect(")")
}

// zonedTypes saves loading a zone again for each of many literals.
var zonedTypes sync.Map

func (c cursor) timestampType() (arrow.DataType, error) {
	timestamp := &arrow.TimestampType{Unit: arrow.Microsecond}
	if c.acceptAll("with", "time", "zone") {
		return utcTimestamp, nil
	}
	if c.acceptAll("without", "time", "zone") || !c.accept("(") {
		return timestamp, nil
	}
	zone := c.Next()
	if zone.Type != stringToken {
		return nil, unexpected(zone, expectation{what: "a time zone, as in timestamp('UTC')"})
	}
	timestamp.TimeZone = token.Unquote(zone.Value)
	if known, ok := zonedTypes.Load(timestamp.TimeZone); ok {
		return known.(arrow.DataType), c.expect(")")
	}
	if _, err := timestamp.GetZone(); err != nil || timestamp.TimeZone == "Local" {
		return nil, errorAt(zone.Pos.Offset, "unknown time zone %s; expected a name such as 'Europe/Paris' or an offset such as '+02:00'", text.Quote(timestamp.TimeZone))
	}
	zonedTypes.Store(timestamp.TimeZone, timestamp)
	return timestamp, c.expect(")")
}

package render

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/internal/eval"
)

func jsonSyntax(schema *arrow.Schema) rowSyntax {
	header := []byte(`{"columns":[`)
	for i, name := range fieldNames(schema) {
		if i > 0 {
			header = append(header, ',')
		}
		header = appendJSONString(header, name)
	}
	return rowSyntax{header: append(header, `],"rows":[`...), openRow: "[", closeRow: "]", between: ",", final: "]}\n", column: jsonValues}
}

func appendJSONString(dst []byte, s string) []byte {
	encoded := bytes.NewBuffer(dst)
	_ = writeJSON(encoded, s) // a string always encodes, and a buffer always takes it
	return bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
}

// jsonStrings quotes what spell gives.
func jsonStrings(spell appender) appender {
	return func(dst []byte, row int) []byte {
		start := len(dst) + 1
		dst = spell(append(dst, '"'), row)
		if slices.ContainsFunc(dst[start:], func(b byte) bool { return b < ' ' || b > '~' || b == '"' || b == '\\' }) {
			return appendJSONString(dst[:start-1], string(dst[start:]))
		}
		return append(dst, '"')
	}
}

func jsonValues(values arrow.Array) appender { return orNull(values, "null", validJSONValues(values)) }

func validJSONValues(values arrow.Array) appender {
	switch values := values.(type) {
	case *array.Map:
		keys, items := jsonStrings(eval.NewFormatter(values.Keys())), jsonValues(values.Items())
		return jsonEntries(values, '{', '}', func(dst []byte, i int) []byte { return items(append(keys(dst, i), ':'), i) })
	case *array.List:
		return jsonEntries(values, '[', ']', jsonValues(values.ListValues()))
	case *array.Struct:
		return jsonStructs(values)
	}
	spell := eval.NewFormatter(values)
	switch id := values.DataType().ID(); {
	case arrow.IsInteger(id), id == arrow.BOOL:
		return spell
	case arrow.IsFloating(id):
		quoted := jsonStrings(spell)
		return func(dst []byte, row int) []byte {
			if number := spell(dst, row); number[len(number)-1] <= '9' {
				return number
			}
			return quoted(dst, row) // NaN and the infinities end in a letter
		}
	}
	return jsonStrings(spell)
}

func jsonEntries(lists array.ListLike, opener, closer byte, entry appender) appender {
	return func(dst []byte, row int) []byte {
		dst = append(dst, opener)
		start, end := lists.ValueOffsets(row)
		for i := start; i < end; i++ {
			if i > start {
				dst = append(dst, ',')
			}
			dst = entry(dst, int(i))
		}
		return append(dst, closer)
	}
}

func jsonStructs(structs *array.Struct) appender {
	keys, fields := make([][]byte, structs.NumField()), make([]appender, structs.NumField())
	for i, field := range structs.DataType().(*arrow.StructType).Fields() {
		if i > 0 {
			keys[i] = []byte(",")
		}
		keys[i], fields[i] = append(appendJSONString(keys[i], field.Name), ':'), jsonValues(structs.Field(i))
	}
	return func(dst []byte, row int) []byte {
		dst = append(dst, '{')
		for i, field := range fields {
			dst = field(append(dst, keys[i]...), row)
		}
		return append(dst, '}')
	}
}

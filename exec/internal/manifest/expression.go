package manifest

import (
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// expression is a column, a call, or else a literal.
type expression struct {
	Column *string      `json:"column,omitempty"`
	Op     plan.Op      `json:"op,omitempty"`
	Args   []expression `json:"args,omitempty"`
	Value  *string      `json:"value,omitempty"`
	Type   string       `json:"type"`
}

// maxParts keeps a recorded key far below the nesting that a JSON decoder accepts.
const maxParts = 500

var errUnbound = errors.New("a key's column is missing or has another type")

// encodeKeys encodes the leading keys that decode to exactly what they were.
func encodeKeys(keys []plan.SortKey, names map[*plan.Column]string) []key {
	columns := map[string]*plan.Column{}
	for column, name := range names {
		if utf8.ValidString(name) {
			columns[name] = column
		}
	}
	var encoded []key
	for _, k := range keys {
		parts := maxParts
		e := encode(k.Expr, names, &parts)
		back, err := e.decode(func(name string) *plan.Column { return columns[name] })
		if err != nil || parts < 0 || !plan.Equal(back, k.Expr) {
			break
		}
		encoded = append(encoded, key{e, k.Order.Descending, k.Order.NullsFirst})
	}
	return encoded
}

func encode(e plan.Expr, names map[*plan.Column]string, parts *int) expression {
	if *parts--; *parts < 0 {
		return expression{}
	}
	out := expression{Type: plan.TypeName(e.Type())}
	switch e := e.(type) {
	case *plan.Column:
		out.Column = new(names[e])
	case *plan.Literal:
		out.Value = formatValue(e.Value())
	case *plan.Call:
		out.Op = e.Op()
		for _, arg := range e.Args() {
			out.Args = append(out.Args, encode(arg, names, parts))
		}
	}
	return out
}

// decodeKeys decodes the leading keys whose columns are there.
func decodeKeys(keys []key, column func(string) *plan.Column) ([]plan.SortKey, error) {
	var decoded []plan.SortKey
	for _, k := range keys {
		e, err := k.decode(column)
		if errors.Is(err, errUnbound) {
			break
		}
		if err != nil {
			return nil, err
		}
		decoded = append(decoded, plan.SortKey{Expr: e, Order: layout.Order{Descending: k.Descending, NullsFirst: k.NullsFirst}})
	}
	return decoded, nil
}

func (e expression) decode(column func(string) *plan.Column) (plan.Expr, error) {
	if e.Column != nil {
		if c := column(*e.Column); c != nil && plan.TypeName(c.Type()) == e.Type {
			return c, nil
		}
		return nil, errUnbound
	}
	args, err := slice.TryMap(e.Args, func(arg expression) (plan.Expr, error) { return arg.decode(column) })
	if err != nil {
		return nil, err
	}
	if e.Op != "" && e.Op != plan.OpCast {
		call, err := plan.NewCall(e.Op, args...)
		if err == nil && plan.TypeName(call.Type()) != e.Type {
			return nil, errUnbound
		}
		return call, err
	}
	t, err := parseType(e.Type)
	if err != nil {
		return nil, err
	}
	if e.Op == plan.OpCast {
		if len(args) != 1 {
			return nil, fmt.Errorf("a cast has %d arguments", len(args))
		}
		return plan.NewCast(args[0], t)
	}
	v, err := parseValue(e.Value, t)
	if err != nil {
		return nil, err
	}
	return plan.NewLiteral(v, t)
}

func encodePoints(points []layout.Point, keys []plan.Expr) ([][]*string, bool) {
	encoded := make([][]*string, len(points))
	for i, point := range points {
		for k, v := range point {
			text := formatValue(v)
			if back, err := parseValue(text, keys[k].Type()); err != nil || back.Compare(v) != 0 {
				return nil, false
			}
			encoded[i] = append(encoded[i], text)
		}
	}
	return encoded, true
}

func decodePoints(encoded [][]*string, keys []plan.Expr) ([]layout.Point, error) {
	points := make([]layout.Point, len(encoded))
	for i, texts := range encoded {
		if len(texts) != len(keys) {
			return nil, fmt.Errorf("split point %d has %d values for %d keys", i+1, len(texts), len(keys))
		}
		for k, text := range texts {
			v, err := parseValue(text, keys[k].Type())
			if err != nil {
				return nil, fmt.Errorf("split point %d: %w", i+1, err)
			}
			points[i] = append(points[i], v)
		}
	}
	return points, nil
}

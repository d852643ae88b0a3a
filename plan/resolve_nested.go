package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/layout"
)

func resolveList(op Op, args []Expr) (arrow.DataType, error) {
	t, err := unify(op, args)
	if err != nil {
		return nil, err
	}
	return arrow.ListOf(t), nil
}

func resolveMap(op Op, args []Expr) (arrow.DataType, error) {
	if len(args)%2 != 0 {
		return nil, errors.New("map takes keys and values in pairs")
	}
	key, keyErr := unifyAt(op, args, func(i int) bool { return i%2 == 0 })
	value, valueErr := unifyAt(op, args, func(i int) bool { return i%2 == 1 })
	if err := errors.Join(keyErr, valueErr); err != nil {
		return nil, err
	}
	return arrow.MapOf(key, value), nil
}

func resolveStruct(_ Op, args []Expr) (arrow.DataType, error) {
	var fields []arrow.Field
	seen := map[string]bool{}
	for pair := range slices.Chunk(args, 2) {
		name, ok := constantOf(pair[0], layout.KindString)
		if !ok || len(pair) < 2 {
			return nil, errors.New("struct takes constant names and values in pairs")
		}
		if seen[name.Text()] {
			return nil, fmt.Errorf("a struct has two fields named %s", quoteName(name.Text()))
		}
		seen[name.Text()] = true
		fields = append(fields, arrow.Field{Name: name.Text(), Type: pair[1].Type(), Nullable: true})
	}
	return arrow.StructOf(fields...), nil
}

// resolveField matches the name exactly, else ignoring case if that is unique, and leaves the exact name in the call.
func resolveField(_ Op, args []Expr) (arrow.DataType, error) {
	name, named := constantOf(args[1], layout.KindString)
	s, ok := args[0].Type().(*arrow.StructType)
	if !ok || !named {
		return nil, fmt.Errorf("%s is %s, not a struct with a field %s", brief(args[0]), TypeName(args[0].Type()), brief(args[1]))
	}
	matches, _ := s.FieldsByName(name.Text())
	if len(matches) == 0 {
		matches = slices.DeleteFunc(s.Fields(), func(f arrow.Field) bool { return !strings.EqualFold(f.Name, name.Text()) })
	}
	if len(matches) != 1 {
		return nil, fmt.Errorf("%s has %d fields named %s: it is %s", brief(args[0]), len(matches), quoteName(name.Text()), TypeName(s))
	}
	args[1] = LiteralOf(layout.String(matches[0].Name))
	return matches[0].Type, nil
}

// elementOf checks that the first argument is a list, and returns the type of its elements.
func elementOf(op Op, args []Expr) (arrow.DataType, error) {
	switch t := args[0].Type().(type) {
	case *arrow.ListType:
		return t.Elem(), nil
	case *arrow.NullType:
		return t, castAll(args[:1], arrow.ListOf(t))
	}
	return nil, fmt.Errorf("%s needs a list, but %s is %s", op, brief(args[0]), TypeName(args[0].Type()))
}

// resolveIndex types a list with one position, which gives an element, or two, which give a list.
func resolveIndex(op Op, args []Expr) (arrow.DataType, error) {
	t, err := elementOf(op, args)
	for i := 1; i < len(args) && err == nil; i++ {
		args[i], err = asArgument(string(op), i, args[i], int64Type)
	}
	if len(args) == 3 {
		t = args[0].Type()
	}
	return t, err
}

// resolveSearch gives a list's elements, or a map's keys, one type with the value that is sought.
func resolveSearch(op Op, args []Expr) (arrow.DataType, error) {
	m, isMap := args[0].Type().(*arrow.MapType)
	result := arrow.DataType(boolType)
	if op == "list_contains" {
		if _, err := elementOf(op, args); err != nil {
			return nil, err
		}
	} else if isMap {
		result = m.ItemType()
	} else {
		return nil, fmt.Errorf("%s needs a map, but %s is %s", op, brief(args[0]), TypeName(args[0].Type()))
	}
	parts := childTypes(args[0].Type())
	t, err := commonTypeOf(op, []Expr{NewColumn("", "", parts[0]), args[1]}, adapts)
	if err != nil {
		return nil, err
	}
	parts[0] = t
	return result, errors.Join(castAll(args[:1], withChildTypes(args[0].Type(), parts)), castAll(args[1:], t))
}

func resolveJoin(op Op, args []Expr) (arrow.DataType, error) {
	_, err := elementOf(op, args)
	if err == nil {
		args[1], err = asArgument(string(op), 1, args[1], stringType)
	}
	if err != nil {
		return nil, err
	}
	return stringType, castAll(args[:1], arrow.ListOf(stringType))
}

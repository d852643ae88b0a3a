package eval

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/unshuffle-go/unshuffle/internal/kernel/column"
	"github.com/unshuffle-go/unshuffle/internal/kernel/keys"
	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// fewOptions is the most options for which a scan beats a hash table.
const fewOptions = 8

// bindIn makes n a lookup in the set of its constant options, or else the or of that and an equality for each other option.
func (c *compiler) bindIn(n *node) error {
	x := n.args[0]
	condition := func(op plan.Op, t test, args ...*node) *node {
		part := c.newNode(n.typ)
		part.op, part.test, part.args, part.expr = op, t, args, n.expr
		return part
	}
	var constants []arrow.Array
	var parts []*node
	hasNull := false
	for _, option := range n.args[1:] {
		switch {
		case option.constant == nil:
			parts = append(parts, condition(plan.OpEqual, comparison(plan.OpEqual, x.typ, option.typ), x, option))
		case isAllNull(option.constant):
			hasNull = true
		default:
			constants = append(constants, option.constant)
		}
	}
	if hasNull {
		null, err := c.literal(layout.Null(), n.typ)
		if err != nil {
			return err
		}
		parts = append(parts, null)
	}
	if len(constants) > 0 {
		member, err := memberOf(constants)
		if err != nil {
			return err
		}
		if len(parts) == 0 {
			n.test, n.args = member, n.args[:1]
			return nil
		}
		parts = slices.Insert(parts, 0, condition(plan.OpIn, member, x))
	}
	either := condition(plan.OpOr, nil, parts...)
	either.steer = connective
	n.args, n.steer = []*node{x, either}, lastOfTwo
	return nil
}

// lastOfTwo evaluates the first argument, so that the frame knows it wherever the second uses it.
func lastOfTwo(f *frame, n *node) (arrow.Array, error) {
	both, err := f.values(n.args)
	if err != nil {
		return nil, err
	}
	both[0].Release()
	return both[1], nil
}

func memberOf(constants []arrow.Array) (test, error) {
	options, err := column.Concat(heap, constants)
	if err != nil {
		return nil, err
	}
	switch options.DataType().ID() {
	case arrow.INT32, arrow.UINT32, arrow.DATE32:
		return memberOfWords[uint32](options), nil
	case arrow.INT64, arrow.UINT64, arrow.TIMESTAMP:
		return memberOfWords[uint64](options), nil
	case arrow.STRING, arrow.BINARY:
		return memberOfTexts(options), nil
	}
	return memberOfKeys(options)
}

func memberOfWords[T uint32 | uint64](options arrow.Array) test {
	list := keys.Values[T](options)
	set, least := slice.Set(list), slices.Min(list)
	var near uint64 // a bit for each option, if all are within 64 of the least, as months and grouping sets are
	for _, option := range list {
		near |= 1 << (option - least)
	}
	allNear := slices.Max(list)-least < 64
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		values, mask := operand[T](args[0])
		kept := 0
		for _, r := range rows {
			v, found := values[int(r)&mask], 0
			switch {
			case allNear:
				found = int(near >> (v - least) & 1)
			case len(list) > fewOptions:
				found = bit(set[v])
			default:
				for _, option := range list {
					found |= bit(v == option)
				}
			}
			rows[kept] = r
			kept += found ^ bit(!want)
		}
		return rows[:kept], nil
	}
}

func memberOfTexts(options arrow.Array) test {
	list, texts := make([]string, options.Len()), textsOf(options)
	var starts [256]uint64 // for each first byte, the lengths modulo 64 of the options that have it
	for i := range list {
		if list[i] = texts.at(i); list[i] != "" {
			starts[list[i][0]] |= 1 << (len(list[i]) & 63)
		}
	}
	set := slice.Set(list)
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		values, kept := textsOf(args[0]), 0
		for _, r := range rows {
			v, found := values.at(int(r)), false
			switch {
			case v != "" && starts[v[0]]>>(len(v)&63)&1 == 0:
			case len(list) > fewOptions:
				found = set[v]
			default:
				found = slices.Contains(list, v)
			}
			rows[kept] = r
			kept += bit(found == want)
		}
		return rows[:kept], nil
	}
}

func memberOfKeys(options arrow.Array) (test, error) {
	encode, err := keys.NewEncoder([]arrow.Array{options}, nil)
	if err != nil {
		return nil, err
	}
	set := make(map[string]bool, options.Len())
	for i := range options.Len() {
		set[string(encode(nil, i))] = true
	}
	return func(args []arrow.Array, rows []int32, want bool) ([]int32, error) {
		encode, err := keys.NewEncoder(args, nil)
		if err != nil {
			return nil, err
		}
		var key []byte
		mask := maskOf(args[0])
		return keepIf(rows, want, func(row int) bool {
			key = encode(key[:0], row&mask)
			return set[string(key)]
		}), nil
	}, nil
}

func keepIf(rows []int32, want bool, holds func(row int) bool) []int32 {
	kept := 0
	for _, r := range rows {
		rows[kept] = r
		kept += bit(holds(int(r)) == want)
	}
	return rows[:kept]
}

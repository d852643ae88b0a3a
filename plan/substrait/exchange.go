package substrait

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The functions that give the partition of a row, for the layouts that Substrait has no exchange for.
const (
	hashBucket    = "hash_bucket"    // (key, ...)
	rangeBucket   = "range_bucket"   // (direction, key, ..., then the values of each split point in turn)
	sampledBucket = "sampled_bucket" // (direction, key, ...)
	namedBucket   = "named_bucket"   // (hash function's name, key, ...)
	productBucket = "product_bucket" // (a field's partitions, the call for that field, ...)
)

// exchange changes no row, so it is imported only where its layout can be seen.
func (im *importer) exchange(rel *pb.ExchangeRel, keep placement) (relation, error) {
	r, err := im.relation(rel.GetInput(), keepNone)
	if err != nil {
		return relation{}, within("input", err)
	}
	if rel.GetMultiTarget() != nil || rel.GetExchangeKind() == nil {
		return relation{}, unsupportedVariant("exchange", rel)
	}
	if keep == keepNone || r.partial {
		return r, nil
	}
	target, err := im.scope(relation{fields: r.fields}).exchangeTarget(rel)
	if err != nil || keep == keepKeyed && len(target.Keys) == 0 {
		return r, err
	}
	r.node, err = im.binder.Repartition(r.node, target)
	return r, err
}

func (s *scope) exchangeTarget(rel *pb.ExchangeRel) (p plan.Partitioning, err error) {
	n := max(int(rel.GetPartitionCount()), 1)
	var keys []plan.Expr
	for i, field := range rel.GetScatterByFields().GetFields() {
		key, err := s.reference(field)
		if err != nil {
			return p, withinItem("fields", i, err)
		}
		keys = append(keys, key)
	}
	if len(keys) > 0 {
		return plan.ByHash(n, keys...)
	}
	if call := rel.GetSingleTarget().GetExpression().GetScalarFunction(); call != nil && s.im.functions[call.GetFunctionReference()].urn == ownURN {
		p, err = s.bucketLayout(call, n)
		return p, within("single_target", err)
	}
	if p.Layout = (layout.Single{}); n > 1 {
		p.Layout, err = layout.NewRoundRobin(n)
	}
	return p, err
}

func (s *scope) productLayout(args []*pb.FunctionArgument, n int) (p plan.Partitioning, err error) {
	var fields []plan.Partitioning
	for ; len(args) >= 2 && args[1].GetValue().GetScalarFunction() != nil; args = args[2:] {
		if p, err = s.bucketLayout(args[1].GetValue().GetScalarFunction(), int(args[0].GetValue().GetLiteral().GetI32())); err != nil {
			return p, err
		}
		fields = append(fields, p)
	}
	if p, err = plan.ByProduct(fields...); err == nil && (len(args) > 0 || p.Layout.Partitions() != n) {
		err = errors.New(productBucket + " does not describe a layout")
	}
	return p, err
}

func (s *scope) namedLayout(c invocation, n int) (plan.Partitioning, error) {
	name, ok := c.args[0].(*plan.Literal)
	for _, f := range append(slices.Clip(s.im.catalog.HashFunctions), layout.IcebergBucket()) {
		if ok && f.Name == name.Value().Text() {
			return plan.ByBucket(f, n, c.args[1:]...)
		}
	}
	return plan.Partitioning{}, fmt.Errorf("the catalog has no hash function %.60q", c.args[0])
}

func (s *scope) bucketLayout(call *pb.Expression_ScalarFunction, n int) (p plan.Partitioning, err error) {
	if s.im.functions[call.GetFunctionReference()].name == productBucket {
		return s.productLayout(call.GetArguments(), n)
	}
	c, err := s.invocation(call)
	switch {
	case err != nil:
		return p, err
	case c.name == hashBucket:
		return plan.ByHash(n, c.args...)
	case c.name == namedBucket && len(c.args) > 0:
		return s.namedLayout(c, n)
	}
	malformed := errors.New(c.quotedName() + " does not describe a layout")
	width := len(c.enums)
	if width == 0 || len(c.args) < width || len(c.args)%width != 0 {
		return p, malformed
	}
	keys := make([]plan.SortKey, width)
	for i, direction := range c.enums {
		order, ok := directions[pb.SortField_SortDirection(pb.SortField_SortDirection_value[direction])]
		if keys[i] = (plan.SortKey{Expr: c.args[i], Order: order}); !ok {
			return p, malformed
		}
	}
	if c.name == sampledBucket {
		exprs, ordering := plan.SplitSortKeys(keys)
		sampled, err := layout.NewSampled(ordering, n)
		return plan.Partitioning{Layout: sampled, Keys: exprs}, err
	}
	var flat layout.Point
	for _, arg := range c.args[width:] {
		l, ok := arg.(*plan.Literal)
		if !ok {
			return p, malformed
		}
		flat = append(flat, l.Value())
	}
	if c.name != rangeBucket || len(flat) != (n-1)*width {
		return p, malformed
	}
	return plan.ByRange(keys, slices.Collect(slices.Chunk(flat, width))...)
}

func (ex *exporter) exchange(input *pb.Rel, s positions, target plan.Partitioning, broadcast bool) *pb.Rel {
	rel := &pb.ExchangeRel{Input: input, PartitionCount: int32(target.Layout.Partitions())}
	fields := slice.Map(target.Keys, func(key plan.Expr) *pb.Expression_FieldReference { return ex.expression(key, s).GetSelection() })
	switch _, hashed := target.Layout.(*layout.Hash); {
	case broadcast:
		rel.ExchangeKind = &pb.ExchangeRel_Broadcast_{Broadcast: &pb.ExchangeRel_Broadcast{}}
	case len(fields) == 0:
		rel.ExchangeKind = &pb.ExchangeRel_RoundRobin_{RoundRobin: &pb.ExchangeRel_RoundRobin{}}
	case hashed && !slices.Contains(fields, nil):
		rel.ExchangeKind = &pb.ExchangeRel_ScatterByFields{ScatterByFields: &pb.ExchangeRel_ScatterFields{Fields: fields}}
	default:
		rel.ExchangeKind = &pb.ExchangeRel_SingleTarget{SingleTarget: &pb.ExchangeRel_SingleBucketExpression{Expression: ex.bucketCall(target, s)}}
	}
	return &pb.Rel{RelType: &pb.Rel_Exchange{Exchange: rel}}
}

// bucketCall returns the call that gives a row's partition under a layout that has keys.
func (ex *exporter) bucketCall(target plan.Partitioning, s positions) *pb.Expression {
	var name string
	var args []*pb.FunctionArgument
	constant := func(v layout.Value, t arrow.DataType) {
		args = append(args, valueArgument(literalExpression(ex.literal(v, t))))
	}
	for _, key := range target.SortKeys() {
		args = append(args, enumArgument(directionOf(key.Order).String()), valueArgument(ex.expression(key.Expr, s)))
	}
	switch l := target.Layout.(type) {
	case *layout.Hash:
		name, args = hashBucket, ex.arguments(target.Keys, s)
	case *layout.Bucket:
		constant(layout.String(l.Function().Name), arrow.BinaryTypes.String)
		name, args = namedBucket, append(args, ex.arguments(target.Keys, s)...)
	case *layout.Sampled:
		name = sampledBucket
	case *layout.Range:
		name = rangeBucket
		for _, point := range l.Points() {
			for k, v := range point {
				// A layout that is proven of a cast keeps the points of what was cast.
				typed, ok := v.As(target.Keys[k].Type())
				if !ok {
					ex.refuse("an exchange to " + target.String())
				}
				constant(typed, target.Keys[k].Type())
			}
		}
	case *layout.Product:
		name = productBucket
		for _, field := range target.Fields() {
			constant(layout.Int(int64(field.Layout.Partitions())), arrow.PrimitiveTypes.Int32)
			args = append(args, valueArgument(ex.bucketCall(field, s)))
		}
	default:
		ex.refuse("an exchange to " + target.String())
	}
	return ex.scalarFunction(ownURN, name+":any", int32Type, args)
}

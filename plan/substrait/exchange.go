package substrait

import (
	"errors"
	"slices"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"

	"github.com/unshuffle-go/unshuffle/layout"
	"github.com/unshuffle-go/unshuffle/plan"
)

// The functions that give the partition of a row, for the layouts that Substrait has no exchange for.
const (
	hashBucket    = "hash_bucket"    // (key, ...)
	rangeBucket   = "range_bucket"   // (direction, key, ..., then the values of each split point in turn)
	sampledBucket = "sampled_bucket" // (direction, key, ...)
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
	r.node, err = plan.NewRepartition(r.node, target)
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
		bucket, err := s.invocation(call)
		if err == nil {
			p, err = bucketLayout(bucket, n)
		}
		return p, within("single_target", err)
	}
	if p.Layout = (layout.Single{}); n > 1 {
		p.Layout, err = layout.NewRoundRobin(n)
	}
	return p, err
}

func bucketLayout(c invocation, n int) (p plan.Partitioning, err error) {
	if c.name == hashBucket {
		return plan.ByHash(n, c.args...)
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
	bucket := func(name string, args []*pb.FunctionArgument) {
		call := ex.scalarFunction(ownURN, name+":any", int32Type, args)
		rel.ExchangeKind = &pb.ExchangeRel_SingleTarget{SingleTarget: &pb.ExchangeRel_SingleBucketExpression{Expression: call}}
	}
	var ordered []*pb.FunctionArgument
	for _, key := range target.SortKeys() {
		ordered = append(ordered, enumArgument(directionOf(key.Order).String()), valueArgument(ex.expression(key.Expr, s)))
	}
	switch l := target.Layout.(type) {
	case *layout.Hash:
		var fields []*pb.Expression_FieldReference
		for _, key := range target.Keys {
			fields = append(fields, ex.expression(key, s).GetSelection())
		}
		rel.ExchangeKind = &pb.ExchangeRel_ScatterByFields{ScatterByFields: &pb.ExchangeRel_ScatterFields{Fields: fields}}
		if slices.Contains(fields, nil) {
			bucket(hashBucket, ex.arguments(target.Keys, s))
		}
	case *layout.Sampled:
		bucket(sampledBucket, ordered)
	case *layout.Range:
		for _, point := range l.Points() {
			for k, v := range point {
				ordered = append(ordered, valueArgument(literalExpression(ex.literal(v, target.Keys[k].Type()))))
			}
		}
		bucket(rangeBucket, ordered)
	case layout.RoundRobin, layout.Single:
		rel.ExchangeKind = &pb.ExchangeRel_RoundRobin_{RoundRobin: &pb.ExchangeRel_RoundRobin{}}
		if broadcast {
			rel.ExchangeKind = &pb.ExchangeRel_Broadcast_{Broadcast: &pb.ExchangeRel_Broadcast{}}
		}
	}
	return &pb.Rel{RelType: &pb.Rel_Exchange{Exchange: rel}}
}

package substrait_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/shell/interp"
	"github.com/unshuffle-go/unshuffle/internal/slow"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

var mutants = flag.Uint64("mutants", 2000, "how many altered plans to import")

// seedPlans returns binary plans of every kind, and the tables that they read.
func seedPlans(tb testing.TB) (seeds [][]byte, catalog substrait.Catalog) {
	catalog = smallCatalog(tb)
	s := interp.New(interp.Options{Tables: catalog.Tables})
	for _, pipeline := range slices.Concat(unorderedPipelines, orderedPipelines) {
		seeds = append(seeds, must(substrait.Export(must(s.Physical(tb.Context(), pipeline)))))
	}
	for _, c := range accepted {
		var p pb.Plan
		if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(jsonPlan(c.producer, c.rel)), &p) == nil {
			seeds = append(seeds, must(proto.Marshal(&p)))
		}
	}
	for _, path := range must(filepath.Glob("testdata/datafusion/*.pb")) {
		seeds = append(seeds, must(os.ReadFile(path)))
	}
	for _, table := range stored() {
		catalog.Tables = append(catalog.Tables, table.table)
	}
	return seeds, catalog
}

// checkImport checks that whatever is imported can be optimized, exported and imported again.
func checkImport(t *testing.T, data []byte, catalog substrait.Catalog) (imported bool) {
	logical, err := substrait.Import(data, catalog)
	if err != nil {
		return false
	}
	physical, err := rules.Optimize(t.Context(), logical, rules.Options{Distribution: distribution.Options{TargetPartitions: 3}})
	if err != nil {
		t.Errorf("%v\n%s", err, plan.Format(logical))
		return true
	}
	again, err := substrait.Export(physical)
	if err == nil {
		logical, err = substrait.Import(again, catalog)
	}
	if err != nil || len(logical.Columns()) != len(physical.Columns()) {
		t.Errorf("%v\n%s", err, plan.Format(physical))
	}
	return true
}

func FuzzImport(f *testing.F) {
	seeds, catalog := seedPlans(f)
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Add([]byte(jsonPlan("", accepted[0].rel)))
	f.Fuzz(func(t *testing.T, data []byte) { checkImport(t, data, catalog) })
}

func messagesOf(data []byte) (all []protoreflect.Message) {
	p := &pb.Plan{}
	must(p, proto.Unmarshal(data, p))
	must(p, protorange.Options{Stable: true}.Range(p.ProtoReflect(), func(path protopath.Values) error {
		if m, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			all = append(all, m)
		}
		return nil
	}, nil))
	return all
}

// TestAlteredPlans changes whole fields and messages, which reaches further than changing bytes does.
func TestAlteredPlans(t *testing.T) {
	slow.Skip(t)
	seeds, catalog := seedPlans(t)
	spares := map[protoreflect.FullName][]proto.Message{}
	for _, seed := range seeds {
		for _, m := range messagesOf(seed) {
			spares[m.Descriptor().FullName()] = append(spares[m.Descriptor().FullName()], m.Interface())
		}
	}
	imported := uint64(0)
	for i := range *mutants {
		r := rand.New(rand.NewPCG(i, 0))
		messages := messagesOf(seeds[r.IntN(len(seeds))])
		for range 1 + r.IntN(2) {
			m := messages[r.IntN(len(messages))]
			if kin := spares[m.Descriptor().FullName()]; r.IntN(2) == 0 || m.Descriptor().Fields().Len() == 0 {
				proto.Reset(m.Interface())
				proto.Merge(m.Interface(), kin[r.IntN(len(kin))])
			} else {
				alter(r, m, m.Descriptor().Fields().Get(r.IntN(m.Descriptor().Fields().Len())))
			}
		}
		if checkImport(t, must(proto.Marshal(messages[0].Interface())), catalog) {
			imported++
		}
	}
	if imported < *mutants/10 || imported > *mutants*9/10 {
		t.Errorf("%d of %d altered plans were imported: too few or too many to test both outcomes", imported, *mutants)
	}
}

func alter(r *rand.Rand, m protoreflect.Message, field protoreflect.FieldDescriptor) {
	n := r.Int32N(12) - 1
	switch kind := field.Kind(); {
	case field.IsList():
		list := m.Mutable(field).List()
		if list.Truncate(r.IntN(list.Len() + 1)); n < 2 {
			list.Append(list.NewElement())
		}
	case kind == protoreflect.Int32Kind:
		m.Set(field, protoreflect.ValueOfInt32(n))
	case kind == protoreflect.Int64Kind:
		m.Set(field, protoreflect.ValueOfInt64(int64(n)<<r.IntN(64)))
	case kind == protoreflect.Uint32Kind:
		m.Set(field, protoreflect.ValueOfUint32(uint32(n)))
	case kind == protoreflect.EnumKind:
		m.Set(field, protoreflect.ValueOfEnum(protoreflect.EnumNumber(n)))
	case m.Has(field):
		m.Clear(field)
	default:
		m.Set(field, m.NewField(field))
	}
}

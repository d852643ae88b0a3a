package substrait_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	pb "github.com/substrait-io/substrait-protobuf/go/substraitpb"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/interp"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/substrait"
	"github.com/unshuffle-go/unshuffle/rules"
)

// FuzzImport checks that no input panics, and that whatever is imported can be optimized, exported and imported again.
func FuzzImport(f *testing.F) {
	catalog := smallCatalog(f)
	s := interp.New(interp.Options{Tables: catalog.Tables})
	for _, pipeline := range slices.Concat(unorderedPipelines, orderedPipelines) {
		f.Add(must(substrait.Export(must(s.Physical(f.Context(), pipeline)))))
	}
	for _, c := range accepted {
		// A changed byte of a binary plan is far more often another plan than one of JSON is.
		var p pb.Plan
		if (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(jsonPlan(c.producer, c.rel)), &p) == nil {
			f.Add(must(proto.Marshal(&p)))
		}
	}
	f.Add([]byte(jsonPlan("", accepted[0].rel)))
	for _, path := range must(filepath.Glob("testdata/datafusion/*.pb")) {
		f.Add(must(os.ReadFile(path)))
	}
	for _, table := range stored() {
		catalog.Tables = append(catalog.Tables, table.table)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		logical, err := substrait.Import(data, catalog)
		if err != nil {
			return
		}
		physical, err := rules.Optimize(context.Background(), logical, rules.Options{Distribution: distribution.Options{TargetPartitions: 3}})
		if err != nil {
			t.Fatalf("%v\n%s", err, plan.Format(logical))
		}
		again, err := substrait.Export(physical)
		if err == nil {
			logical, err = substrait.Import(again, catalog)
		}
		if err != nil || len(logical.Columns()) != len(physical.Columns()) {
			t.Fatalf("%v\n%s", err, plan.Format(physical))
		}
	})
}

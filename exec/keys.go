package exec

import (
	"context"
	"runtime"
	"sync"
	"weak"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/unshuffle-go/unshuffle/distribution"
	"github.com/unshuffle-go/unshuffle/internal/keycheck"
	"github.com/unshuffle-go/unshuffle/plan"
)

// keysHold has the tables whose keys were found true and whose rows cannot change unnoticed. It keeps none alive.
var keysHold sync.Map

// CheckKeys checks the unique keys of every table that a plan scans, unless options turn checks off. [Run] does so too,
// but a rewrite that trusts a key may drop its table from the plan: call this on the plan as it was written.
// A table of files or in memory is read only the first time.
func CheckKeys(ctx context.Context, root plan.Node, options Options) error {
	for node := range plan.Walk(root) {
		if scan, ok := node.(*plan.Scan); ok && options.CheckLayouts != CheckOff && scan.Table().Source() != nil {
			if err := checkKeys(ctx, scan.Table(), options); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkKeys(ctx context.Context, table *plan.Table, options Options) error {
	if len(table.UniqueKeys()) == 0 {
		return nil
	}
	if _, known := keysHold.Load(weak.Make(table)); known {
		return nil
	}
	options.trustKeys = true
	err := keycheck.Check(ctx, table, distribution.Options{}, func(query plan.Node) (array.RecordReader, error) {
		return Run(ctx, query, options)
	})
	switch table.Source().(type) {
	case LayoutChecker, *memorySource:
		if id := weak.Make(table); err == nil {
			keysHold.Store(id, true)
			runtime.AddCleanup(table, func(id weak.Pointer[plan.Table]) { keysHold.Delete(id) }, id)
		}
	}
	return err
}

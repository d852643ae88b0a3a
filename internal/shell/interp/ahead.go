package interp

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/unshuffle-go/unshuffle/internal/token"
	"github.com/unshuffle-go/unshuffle/plan"
	"github.com/unshuffle-go/unshuffle/plan/dsl"
)

// leadingTables counts the statements at the start of a script that declare tables with no inline rows.
func leadingTables(script string) (n int) {
	for t := token.At(script, 0); t.Is("table"); t = token.After(script, t) {
		for ; t.Text != ";"; t = token.After(script, t) {
			if t.Kind == token.End || t.Is("values") {
				return n
			}
		}
		n++
	}
	return n
}

// A parsed statement has not yet been carried out.
type parsed struct {
	statement dsl.Statement
	err       error
	// table and openErr are set if it declares local files, which were opened ahead.
	table   *plan.Table
	openErr error
}

// readAhead parses the next n statements, which must declare tables, and opens their files together: they do not depend
// on each other, and one table is too little work to share among threads. An error waits for its statement's turn.
func (s *Session) readAhead(ctx context.Context, n int, next func() (dsl.Statement, error)) []parsed {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	ahead := make([]parsed, 0, n)
	for len(ahead) < n {
		statement, err := next()
		if ahead = append(ahead, parsed{statement: statement, err: err}); err != nil {
			break
		}
		if files, ok := statement.(*dsl.FileTable); ok && !slices.ContainsFunc(files.Paths, isURL) {
			p := &ahead[len(ahead)-1]
			group.Go(func() error {
				p.table, p.openErr = s.openTable(ctx, files)
				return nil
			})
		}
	}
	_ = group.Wait()
	return ahead
}

// Package grammar has the parser built when it is imported, on a core that would idle while the large libraries are initialized.
package grammar

import "github.com/unshuffle-go/unshuffle/plan/dsl"

func init() {
	go func() { _, _ = dsl.ParseSQL("select 1", dsl.Catalog{}) }()
}

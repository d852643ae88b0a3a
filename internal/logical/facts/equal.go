package facts

import (
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/scalar"
	"github.com/unshuffle-go/unshuffle/plan"
)

// Equal returns e, and some of a node's columns that inner joins have made equal to it in every row.
func (p *Prover) Equal(node plan.Node, e plan.Expr) []plan.Expr {
	const most = 16
	equal := []plan.Expr{scalar.Uncast(e)}
	keys := p.innerKeys(node, nil)
	for i := 0; i < len(equal) && len(equal) < most; i++ {
		for _, k := range keys {
			for _, pair := range [2][2]plan.Expr{{k.Left, k.Right}, {k.Right, k.Left}} {
				if other := scalar.Uncast(pair[1]); scalar.Uncast(pair[0]) == equal[i] && !slices.Contains(equal, other) {
					equal = append(equal, other)
				}
			}
		}
	}
	return equal
}

// innerKeys collects the keys of the inner joins whose rows reach a node without being padded.
func (p *Prover) innerKeys(node plan.Node, keys []plan.JoinKey) []plan.JoinKey {
	const most = 256
	switch n := node.(type) {
	case *plan.Filter:
		return p.innerKeys(n.Input(), keys)
	case *plan.Join:
		if n.Kind() == plan.Inner && len(keys) < most {
			return p.innerKeys(n.Left(), p.innerKeys(n.Right(), append(keys, p.joinOf(n).Keys...)))
		}
	}
	return keys
}

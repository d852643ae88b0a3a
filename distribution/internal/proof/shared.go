package proof

import (
	"context"
	"fmt"

	"github.com/unshuffle-go/unshuffle/internal/slice"
	"github.com/unshuffle-go/unshuffle/plan"
)

// shared gives a use of a subplan all that is proven of the subplan, which is verified only once. Each use gets
// leaves of its own: where two uses are joined, a row of one says nothing of the row of the other.
func (a *Analysis) shared(ctx context.Context, use *plan.Shared) (State, error) {
	root := a.definitions[use.Subplan()]
	if root == nil {
		root = use.Subplan().Root
	}
	if inputs := use.Inputs(); len(inputs) > 0 && a.definitions != nil && inputs[0] != root {
		return State{}, fmt.Errorf("subplan %s is defined twice", use.Subplan().Name)
	}
	proven, err := a.subplan(ctx, root)
	if err != nil {
		return State{}, err
	}
	copies := map[*term]*term{}
	var own func(*term) *term
	own = func(t *term) *term {
		if t.literal != nil {
			return t
		}
		if copies[t] == nil && t.isOpen() {
			args := slice.Map(t.args, own)
			copies[t] = a.Terms.apply(t.call, args)
		} else if copies[t] == nil {
			copies[t] = a.Terms.leaf(t.typ)
		}
		return copies[t]
	}
	f, p := a.Terms.newFacts(len(use.Columns())), *proven.Props
	for i, c := range use.Columns() {
		f.values.Set(c, own(proven.values.Get(root.Columns()[use.Ordinals()[i]])))
	}
	p.restate(own)
	for t, copied := range copies {
		if proven.notNull.Has(t) {
			f.notNull.Add(copied)
		}
	}
	return State{p.within(f), f}, nil
}

func (a *Analysis) subplan(ctx context.Context, root plan.Node) (State, error) {
	if proven, begun := a.subplans[root]; begun {
		if proven.Props == nil {
			return proven, fmt.Errorf("the shared subplan under %v cannot run", root)
		}
		return proven, nil
	}
	a.subplans[root] = State{}
	proven, err := a.Verify(ctx, root)
	a.subplans[root] = proven
	return proven, err
}

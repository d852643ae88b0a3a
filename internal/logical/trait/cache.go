package trait

import (
	"hash/maphash"

	"github.com/unshuffle-go/unshuffle/plan"
)

// Traits is what rewrites ask of a whole expression again and again.
type Traits struct {
	Hash uint64
	// Weight counts calls and columns. Literals are free, so that a long "in" list is light.
	Weight int
	// Varies is false for an expression that reads no column and is not volatile.
	Varies  bool
	CanFail bool
	// Impure marks a planner's volatile function. Unlike partition_id(), it may notice which rows it is called on.
	Impure bool
}

// Cache remembers the traits of calls, which are immutable.
type Cache struct {
	seed  maphash.Seed
	known map[*plan.Call]Traits
}

// NewCache returns an empty cache.
func NewCache() *Cache { return &Cache{maphash.MakeSeed(), map[*plan.Call]Traits{}} }

// Of returns the traits of e.
func (c *Cache) Of(e plan.Expr) Traits {
	switch e := e.(type) {
	case *plan.Column:
		return Traits{Hash: maphash.Comparable(c.seed, e), Weight: 1, Varies: true}
	case *plan.Literal:
		return Traits{Hash: maphash.Comparable(c.seed, e.Value())}
	case *plan.Call:
		t, ok := c.known[e]
		if ok {
			return t
		}
		t = Traits{Hash: maphash.String(c.seed, string(e.Op())), Weight: 1, Varies: plan.IsVolatile(e), CanFail: CanFail(e)}
		t.Impure = e.Function() != nil && e.Function().Volatile
		for _, arg := range e.Args() {
			a := c.Of(arg)
			t = Traits{t.Hash*31 + a.Hash, t.Weight + a.Weight, t.Varies || a.Varies, t.CanFail || a.CanFail, t.Impure || a.Impure}
		}
		if t.CanFail && e.Op() == plan.OpCase {
			t.CanFail = c.caseCanFail(e.Args())
		}
		t.Hash = maphash.Comparable(c.seed, t.Hash)
		c.known[e] = t
		return t
	}
	return Traits{}
}

// Harmless reports whether e may be evaluated on any rows, any number of times.
func (c *Cache) Harmless(e plan.Expr) bool { return !plan.IsVolatile(e) && !c.Of(e).CanFail }

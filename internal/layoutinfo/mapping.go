package layoutinfo

import "github.com/unshuffle-go/unshuffle/layout"

// Routed counts the sources that have several targets, so that each of their rows must be looked at.
func Routed(m layout.Mapping) (n int) {
	if m.Targets() > 1 && m.Channels() == m.Sources()*m.Targets() {
		return m.Sources()
	}
	for source := range m.Sources() {
		if m.Fanout(source) > 1 {
			n++
		}
	}
	return n
}

// Idle marks the sources that have no target, as they are proven to have no rows.
func Idle(m layout.Mapping) []bool {
	idle := make([]bool, m.Sources())
	for source := range idle {
		idle[source] = m.Fanout(source) == 0
	}
	return idle
}

// ToOne returns the mapping from the same sources to one target. Idle sources stay idle.
func ToOne(m layout.Mapping) layout.Mapping { return layout.AllToAll(m.Sources(), 1).Without(Idle(m)) }

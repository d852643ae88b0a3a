package interp

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/unshuffle-go/unshuffle/exec"
	"github.com/unshuffle-go/unshuffle/plan"
)

// activity is what the current statement is doing.
type activity struct {
	started time.Time
	doing   string
	detail  string // replaces the hint at the end
	writes  bool
	root    plan.Node
	stats   func(plan.Node) exec.Stats // nil until rows flow
}

func (s *Session) begin() time.Time {
	now := time.Now()
	s.activity.Store(&activity{started: now, doing: "reading"})
	return now
}

func (s *Session) nowDoing(next activity) {
	if current := s.activity.Load(); current != nil {
		next.started, next.writes = current.started, next.writes || current.writes
		s.activity.Store(&next)
	}
}

// IsWriting reports whether the running statement is a write. It may be called while another method runs.
func (s *Session) IsWriting() bool {
	a := s.activity.Load()
	return a != nil && a.writes
}

// Status describes the running statement in a short line.
func (s *Session) Status() string {
	a := s.activity.Load()
	if a == nil {
		return ""
	}
	status := fmt.Sprintf("%s for %.1f s", a.doing, time.Since(a.started).Seconds())
	if a.stats != nil {
		var scanned int64
		for n := range plan.Walk(a.root) {
			if _, ok := n.(*plan.Scan); ok {
				scanned += a.stats(n).Rows
			}
		}
		status += ", " + humanize.Comma(scanned) + " rows scanned"
	}
	return status + cmp.Or(a.detail, "; Ctrl-C cancels")
}

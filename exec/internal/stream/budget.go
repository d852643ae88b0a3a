package stream

import (
	"fmt"
	"sync/atomic"
)

// A Budget counts the bytes that one query holds against its memory limit. It is safe for
// concurrent use.
//
// Bytes are spillable or pinned. Spillable bytes must fit beside everything else. Pinned bytes
// compete only with each other, so whether a join fits does not depend on how full the queues
// happen to be: those spill at their next batch.
type Budget struct {
	limit  int64
	used   atomic.Int64
	pinned atomic.Int64
}

// NewBudget returns a budget of limit bytes, or without limit for 0.
func NewBudget(limit int64) *Budget { return &Budget{limit: limit} }

// Limit returns the limit in bytes, or 0 if there is none.
func (b *Budget) Limit() int64 { return b.limit }

// Used returns the bytes now held.
func (b *Budget) Used() int64 { return b.used.Load() }

// Exceeded reports whether more is held than the limit.
func (b *Budget) Exceeded() bool { return b.limit > 0 && b.used.Load() > b.limit }

// TryHold counts n spillable bytes if they fit. Otherwise the caller should spill.
func (b *Budget) TryHold(n int64) bool {
	if b.used.Add(n) > b.limit && b.limit > 0 {
		b.used.Add(-n)
		return false
	}
	return true
}

// Hold counts n spillable bytes even past the limit, for the least that progress needs.
func (b *Budget) Hold(n int64) { b.used.Add(n) }

// Free returns bytes counted by TryHold or Hold.
func (b *Budget) Free(n int64) { b.used.Add(-n) }

// Pin counts n bytes that cannot spill. If they do not fit, its error names the setting, and follows the name of the operator.
func (b *Budget) Pin(n int64) error {
	if b.pinned.Add(n) > b.limit && b.limit > 0 {
		b.pinned.Add(-n)
		return fmt.Errorf("does not fit in memory_limit (%s) and cannot spill: raise memory_limit, or use more partitions", formatBytes(b.limit))
	}
	b.used.Add(n)
	return nil
}

// PinAnyway counts n bytes that cannot spill, even past the limit, and returns how many are now pinned.
func (b *Budget) PinAnyway(n int64) int64 {
	b.used.Add(n)
	return b.pinned.Add(n)
}

// Unpin returns bytes counted by Pin.
func (b *Budget) Unpin(n int64) {
	b.pinned.Add(-n)
	b.used.Add(-n)
}

func formatBytes(n int64) string {
	units := []string{" bytes", "KB", "MB", "GB"}
	for len(units) > 1 && n%1024 == 0 {
		n, units = n/1024, units[1:]
	}
	return fmt.Sprint(n, units[0])
}

package runtimefilter

import (
	"math"

	"github.com/unshuffle-go/unshuffle/internal/kernel/keyset"
)

// Delivery is how a filter gets from its sender to a receiver.
type Delivery uint8

const (
	// Whole collects the senders' parts, and gives every receiver a copy.
	Whole Delivery = iota
	// Sliced sends each key only to the partition in which the receiver's layout places it.
	Sliced
	// Colocated sends nothing: each receiver is on the worker of the only senders that it can match.
	Colocated
)

// A Transfer is a filter as estimated.
type Transfer struct {
	// Keys counts the sender's distinct keys, and Rows its rows.
	Keys, Rows float64
	// Span is how many values lie between the least key and the greatest, or 0 unless the key is one integer or date.
	Span               float64
	Senders, Receivers int
	// Clustered says that each key is in only one of the sender's partitions.
	Clustered bool
	Delivery  Delivery
}

// Price returns the bytes that a filter moves, and the share of the rows with no match that pass it all the same.
func (t Transfer) Price() (bytes, falsePositives float64) {
	whole, falsePositives := keyset.EstimateSet(t.Keys, t.Span)
	switch t.Delivery {
	case Whole:
		return t.PartBytes() + whole*float64(t.Receivers), falsePositives
	case Sliced:
		lists := min(t.Rows, t.Keys*float64(t.Senders), float64(t.Senders)*float64(t.Receivers))
		if t.Clustered {
			lists = min(lists, t.Keys)
		}
		return t.PartBytes() + max(lists-float64(t.Senders), 0)*keyset.EstimateList(0, t.Span), falsePositives
	}
	return 0, falsePositives
}

// PartBytes is the size of the keys of all the sender's partitions. Several receivers of a whole filter pay it once.
func (t Transfer) PartBytes() float64 {
	senders, keys := float64(max(t.Senders, 1)), max(t.Keys, 1)
	if t.Clustered {
		return keyset.EstimateList(keys, t.Span) + senders*keyset.EstimateList(0, t.Span)
	}
	// Of so many keys, those that occur among one partition's rows.
	each := -keys * math.Expm1(-max(t.Rows, keys)/senders/keys)
	return senders * keyset.EstimateList(each, t.Span)
}

package stages

import (
	"errors"
	"slices"

	"github.com/unshuffle-go/unshuffle/internal/logical/facts"
	"github.com/unshuffle-go/unshuffle/internal/logical/trait"
	"github.com/unshuffle-go/unshuffle/plan"
)

// An outline says where a plan is cut, and in what order the pieces can run.
type outline struct {
	definitions map[*plan.Subplan]plan.Node
	apart       map[plan.Node]bool // the senders that end a stage, so that a receiver need not wait for what is above them
	pieces      map[plan.Node]*piece
	senders     map[*plan.RuntimeFilter]sender
	order       []*piece
}

// A piece is the nodes of one stage.
type piece struct {
	root      plan.Node
	exchange  *plan.Exchange // above the root, or nil if the rows stay where they are
	reads     []*piece
	receivers []*plan.ApplyFilter
	state     visitState

	stage  *Stage // the one that runs the nodes, once it is built
	reader *Input
}

// top returns the node whose rows the piece's readers get.
func (p *piece) top() plan.Node {
	if p.exchange != nil {
		return p.exchange
	}
	return p.root
}

type visitState uint8

const (
	unvisited visitState = iota
	entered
	ordered
)

type sender struct {
	node  *plan.SendFilter
	piece *piece
	whole bool // each task has all of its rows
}

// outlineOf first leaves each sender in the stage above it. That stage may itself wait for a receiver, as when a join's
// unshuffled side filters its shuffled one. The sender then ends a stage of its own. The verifier has shown that no node
// waits for itself, so this breaks every cycle.
func outlineOf(root plan.Node) (*outline, error) {
	o := &outline{definitions: plan.Definitions(root), apart: map[plan.Node]bool{}}
	for {
		o.pieces, o.senders, o.order = map[plan.Node]*piece{}, map[*plan.RuntimeFilter]sender{}, nil
		last := &piece{root: root}
		o.assign(last, root, plan.Partitions(root) == 1)
		before := len(o.apart)
		if o.sort(last) == nil {
			return o, nil
		}
		if len(o.apart) == before {
			return nil, errors.New("the stages of the plan would wait for each other")
		}
	}
}

// moves reports whether rows leave their task.
func moves(x *plan.Exchange) bool {
	kind := x.Spec().Kind
	return kind != plan.ExchangeGroup && !facts.Replicated(x) && (kind != plan.ExchangeBroadcast || !wasBroadcast(x.Input()))
}

// wasBroadcast reports whether a node only hands on what a finished stage wrote for every task to read.
func wasBroadcast(node plan.Node) bool {
	switch n := node.(type) {
	case *Input:
		return n.Broadcast
	case *plan.SendFilter, *plan.ApplyFilter:
		return wasBroadcast(n.Inputs()[0])
	case *plan.Project:
		return !slices.ContainsFunc(n.Exprs(), plan.IsVolatile) && wasBroadcast(n.Input())
	}
	return false
}

// source returns the piece from which a node of p gets its rows, or nil if it is computed in p.
func (o *outline) source(p *piece, node plan.Node) *piece {
	switch n := node.(type) {
	case *plan.Exchange:
		if moves(n) {
			return o.pieceAt(n, n.Input(), n)
		}
	case *plan.SendFilter:
		if o.apart[n] && node != p.root {
			return o.pieceAt(n, n, nil)
		}
	case *plan.Shared:
		root := o.definitions[n.Subplan()]
		if x, ok := root.(*plan.Exchange); ok && moves(x) {
			return o.source(p, x)
		}
		return o.pieceAt(root, root, nil)
	}
	return nil
}

func (o *outline) pieceAt(top, root plan.Node, exchange *plan.Exchange) *piece {
	if o.pieces[top] == nil {
		o.pieces[top] = &piece{root: root, exchange: exchange}
		o.assign(o.pieces[top], root, plan.Partitions(root) == 1)
	}
	return o.pieces[top]
}

func (o *outline) assign(p *piece, node plan.Node, whole bool) {
	if from := o.source(p, node); from != nil {
		p.reads = append(p.reads, from)
		return
	}
	switch n := node.(type) {
	case *plan.Exchange:
		whole = whole || n.Spec().Kind == plan.ExchangeBroadcast
	case *plan.SendFilter:
		o.senders[n.Spec().Filter] = sender{n, p, whole}
	case *plan.ApplyFilter:
		p.receivers = append(p.receivers, n)
	}
	for _, input := range node.Inputs() {
		o.assign(p, input, whole)
	}
}

// senderOf returns the sender of a receiver in p, or else why the receiver is dropped.
func (o *outline) senderOf(p *piece, receiver *plan.ApplyFilter) (from sender, dropped string) {
	spec := receiver.Spec()
	from, sent := o.senders[spec.Filter]
	switch local := from.piece == p; {
	case !sent:
		return from, "it has no sender"
	case local && (from.whole || spec.Senders != nil):
		return from, ""
	case local:
		return from, "it needs the keys of the other tasks of its own stage"
	case spec.Senders != nil:
		return from, "it is co-located, and its sender is in another stage"
	}
	// The local engine switches a filter off if its keys fail. A task could only fail.
	traits := trait.NewCache()
	if slices.ContainsFunc(slices.Concat(from.node.Spec().Keys, spec.Slices.Keys), func(e plan.Expr) bool { return !traits.Harmless(e) }) {
		return from, "its keys can fail"
	}
	return from, ""
}

// sort lists p after all that it waits for. If it meets a cycle, it sets one sender on that apart, and returns the
// piece at which the cycle closes.
func (o *outline) sort(p *piece) (cycle *piece) {
	if p.state == entered {
		return p
	}
	if p.state == ordered {
		return nil
	}
	p.state = entered
	for _, from := range p.reads {
		if cycle = o.sort(from); cycle != nil {
			return cycle
		}
	}
	for _, receiver := range p.receivers {
		from, dropped := o.senderOf(p, receiver)
		if dropped != "" || from.piece == p {
			continue
		}
		before := len(o.apart)
		if cycle = o.sort(from.piece); cycle != nil {
			if len(o.apart) == before && from.piece.root != plan.Node(from.node) {
				o.apart[from.node] = true
			}
			return cycle
		}
	}
	p.state, o.order = ordered, append(o.order, p)
	return nil
}
